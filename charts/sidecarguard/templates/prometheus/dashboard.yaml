{{- if .Values.metrics.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: sidecarguard-dashboard
  namespace: {{ include "sidecarguard.namespace" . | quote }}
  {{- include "sidecarguard.marks" (dict "root" . "labels" .Values.metrics.dashboard.labels) | nindent 2 }}
data:
  sidecarguard.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
