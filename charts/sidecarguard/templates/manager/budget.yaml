{{- if .Values.podDisruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sidecarguard
  namespace: {{ include "sidecarguard.namespace" . | quote }}
  {{- include "sidecarguard.marks" (dict "root" .) | nindent 2 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  # A broken controller must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "sidecarguard.selector" . | nindent 6 }}
{{- end }}
