# Generated from charts/sidecarguard by `make generate`. DO NOT EDIT.
---
# Source: sidecarguard/templates/rbac/readers.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sidecarguard-view
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  # Requirements name workloads of every namespace. They are cluster-scoped, so
  # a tenant's RoleBinding does not reach them.
  - apiGroups: [sidecarguard.io]
    resources: [sidecarreports, sidecarrequirements]
    verbs: [get, list, watch]
  # By the leader's lease, `status` and `doctor` tell whether the controller is alive.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [sidecarguard]
    verbs: [get]
---
# Source: sidecarguard/templates/rbac/readers.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sidecarguard-edit
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  # Deleting a report resets its workload's back-off.
  - apiGroups: [sidecarguard.io]
    resources: [sidecarreports]
    verbs: [delete]
---
# Source: sidecarguard/templates/rbac/readers.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sidecarguard-metrics-reader
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
