{{- if and .Values.openReports.enabled .Values.rbac.create }}
# The further rights that --openreports needs (docs/openreports.md).
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sidecarguard-openreports
  {{- include "sidecarguard.marks" (dict "root" .) | nindent 2 }}
rules:
  - apiGroups: [openreports.io]
    resources: [reports]
    verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sidecarguard-openreports
  {{- include "sidecarguard.marks" (dict "root" .) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sidecarguard-openreports}
{{ include "sidecarguard.subjects" . }}
{{- end }}
{{- if and .Values.openReports.enabled .Values.selfRestraint.enabled }}
---
# Those rights cover other tools' Reports too, and RBAC cannot limit them to a prefix.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sidecarguard.self-restraint.openreports
  {{- include "sidecarguard.restraintMarks" . | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [openreports.io], apiVersions: ["*"], resources: [reports], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: own-account
      expression: request.userInfo.?username.orValue("") == "system:serviceaccount:{{ include "sidecarguard.namespace" . }}:{{ .Values.serviceAccount.name }}"
  validations:
    - expression: request.?name.orValue("").startsWith("sidecarguard-")
      message: sidecarguard's account may write only Reports whose names begin with sidecarguard-
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sidecarguard.self-restraint.openreports
  {{- include "sidecarguard.restraintMarks" . | nindent 2 }}
spec:
  policyName: sidecarguard.self-restraint.openreports
  validationActions: [{{ .Values.selfRestraint.action }}]
{{- end }}
