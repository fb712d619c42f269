# The further rights that spec.inject needs, for an install without Helm; the
# chart has rbac.inject. Whoever may write mutating policies can change any
# object as it is created, so grant them only if you use it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sidecarguard-inject
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings]
    verbs: [get, list, watch, create, patch, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sidecarguard-inject
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sidecarguard-inject}
subjects:
  - {kind: ServiceAccount, name: sidecarguard, namespace: sidecarguard-system}
