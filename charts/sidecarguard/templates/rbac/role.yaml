{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sidecarguard
  {{- include "sidecarguard.marks" (dict "root" .) | nindent 2 }}
rules:
  # Its own kinds, and the policies made from them.
  - apiGroups: [sidecarguard.io]
    resources: [sidecarrequirements]
    verbs: [get, list, watch]
  - apiGroups: [sidecarguard.io]
    resources: [sidecarrequirements/status]
    verbs: [update]
  - apiGroups: [sidecarguard.io]
    resources: [sidecarreports]
    verbs: [list, watch, create, update, delete]
  {{- $policies := "validatingadmissionpolicies, validatingadmissionpolicybindings" }}
  {{- if .Values.rbac.inject }}{{ $policies = print $policies ", mutatingadmissionpolicies, mutatingadmissionpolicybindings" }}{{ end }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [{{ $policies }}]
    verbs: [list, watch]
  {{- /* To RBAC, an empty list of names means every name. */}}
  {{- if or .Values.rbac.requirements (not (include "sidecarguard.restricted" .)) }}
  # They are created by server-side apply, so that resourceNames can limit this rule.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [{{ $policies }}]
    {{- with .Values.rbac.requirements }}
    resourceNames:
      {{- range . }}
      - {{ print "sidecarguard-" . | quote }}
      {{- end }}
    {{- end }}
    verbs: [get, create, patch, update, delete]
  {{- end }}
  # The CRD owns the bindings, so that deleting it ends enforcement.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [sidecarrequirements.sidecarguard.io]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]

  # What a verdict and a healing decision read.
  - apiGroups: [""]
    resources: [pods, nodes, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [namespaces, replicationcontrollers]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [get, list, watch]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list, watch]
  # Watched only while a requirement has serviceAccountAnnotation.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]

  # The Services that the API server calls, whose pods are never refused.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]

  # What an owner's latest pod met.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  {{- if not .Values.rbac.readOnly }}

  # Healing: dry runs of pods, evictions, and annotations that restart or wake an
  # owner. The policy sidecarguard.self-restraint holds the account to those uses.
  - apiGroups: [""]
    resources: [pods, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [patch]
  - apiGroups: [apps]
    resources: [deployments, replicasets, statefulsets, daemonsets]
    verbs: [patch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [patch]
  # Read before a disruption: where a pod's volumes let it run, and do-not-heal on an Argo Rollout.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get]
  {{- end }}
  {{- if and .Values.metrics.enabled .Values.metrics.secure }}

  # Callers of the metrics endpoint are authenticated and authorised.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sidecarguard
  namespace: {{ include "sidecarguard.namespace" . | quote }}
  {{- include "sidecarguard.marks" (dict "root" .) | nindent 2 }}
rules:
  # The leader's lease. RBAC cannot limit create to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [sidecarguard]
    verbs: [get, update]
  {{- if not .Values.rbac.readOnly }}

  # Canaries.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [create, delete]
  {{- end }}
{{- end }}
