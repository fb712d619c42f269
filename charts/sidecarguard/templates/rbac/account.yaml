{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Values.serviceAccount.name | quote }}
  namespace: {{ include "sidecarguard.namespace" . | quote }}
  {{- include "sidecarguard.marks" (dict "root" . "annotations" .Values.serviceAccount.annotations) | nindent 2 }}
{{- end }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sidecarguard
  {{- include "sidecarguard.marks" (dict "root" .) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sidecarguard}
{{ include "sidecarguard.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sidecarguard
  namespace: {{ include "sidecarguard.namespace" . | quote }}
  {{- include "sidecarguard.marks" (dict "root" .) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sidecarguard}
{{ include "sidecarguard.subjects" . }}
{{- end }}
