apiVersion: v1
kind: ServiceAccount
metadata:
  name: sidecarguard
  namespace: sidecarguard-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sidecarguard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sidecarguard}
subjects:
  - {kind: ServiceAccount, name: sidecarguard, namespace: sidecarguard-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sidecarguard
  namespace: sidecarguard-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sidecarguard}
subjects:
  - {kind: ServiceAccount, name: sidecarguard, namespace: sidecarguard-system}
