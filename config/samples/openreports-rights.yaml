# Generated from charts/sidecarguard by `make generate`. DO NOT EDIT.
---
# Source: sidecarguard/templates/rbac/openreports.yaml
# The further rights that --openreports needs (docs/openreports.md).
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sidecarguard-openreports
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
rules:
  - apiGroups: [openreports.io]
    resources: [reports]
    verbs: [get, list, watch, create, update, delete]
---
# Source: sidecarguard/templates/rbac/openreports.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sidecarguard-openreports
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sidecarguard-openreports}
subjects:
  - kind: ServiceAccount
    name: "sidecarguard"
    namespace: "sidecarguard-system"
---
# Source: sidecarguard/templates/rbac/openreports.yaml
# Those rights cover other tools' Reports too, and RBAC cannot limit them to a prefix.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: sidecarguard.self-restraint.openreports
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
  annotations:
    admissions.enforcer/disabled: "true"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [openreports.io], apiVersions: ["*"], resources: [reports], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - name: own-account
      expression: request.userInfo.?username.orValue("") == "system:serviceaccount:sidecarguard-system:sidecarguard"
  validations:
    - expression: request.?name.orValue("").startsWith("sidecarguard-")
      message: sidecarguard's account may write only Reports whose names begin with sidecarguard-
      reason: Forbidden
---
# Source: sidecarguard/templates/rbac/openreports.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: sidecarguard.self-restraint.openreports
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
  annotations:
    admissions.enforcer/disabled: "true"
spec:
  policyName: sidecarguard.self-restraint.openreports
  validationActions: [Deny]
