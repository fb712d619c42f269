{{- if and .Values.rbac.create .Values.rbac.aggregate }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sidecarguard-view
  {{- include "sidecarguard.marks" (dict "root" . "labels" (dict "rbac.authorization.k8s.io/aggregate-to-view" "true")) | nindent 2 }}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sidecarguard-edit
  {{- include "sidecarguard.marks" (dict "root" . "labels" (dict "rbac.authorization.k8s.io/aggregate-to-edit" "true")) | nindent 2 }}
rules:
  # Deleting a report resets its workload's back-off.
  - apiGroups: [sidecarguard.io]
    resources: [sidecarreports]
    verbs: [delete]
{{- end }}
{{- if and .Values.rbac.create .Values.metrics.enabled .Values.metrics.secure }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sidecarguard-metrics-reader
  {{- include "sidecarguard.marks" (dict "root" .) | nindent 2 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- with .Values.metrics.readers }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sidecarguard-metrics-reader
  {{- include "sidecarguard.marks" (dict "root" $) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sidecarguard-metrics-reader}
subjects:
  {{- range . }}
  - kind: ServiceAccount
    name: {{ .name | quote }}
    namespace: {{ .namespace | quote }}
  {{- end }}
{{- end }}
{{- end }}
