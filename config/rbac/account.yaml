# Generated from charts/sidecarguard by `make generate`. DO NOT EDIT.
---
# Source: sidecarguard/templates/rbac/account.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "sidecarguard"
  namespace: "sidecarguard-system"
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
---
# Source: sidecarguard/templates/rbac/account.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sidecarguard
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sidecarguard}
subjects:
  - kind: ServiceAccount
    name: "sidecarguard"
    namespace: "sidecarguard-system"
---
# Source: sidecarguard/templates/rbac/account.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sidecarguard
  namespace: "sidecarguard-system"
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sidecarguard}
subjects:
  - kind: ServiceAccount
    name: "sidecarguard"
    namespace: "sidecarguard-system"
