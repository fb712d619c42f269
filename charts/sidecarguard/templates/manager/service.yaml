{{- if .Values.metrics.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: sidecarguard-metrics
  namespace: {{ include "sidecarguard.namespace" . | quote }}
  {{- include "sidecarguard.marks" (dict "root" . "labels" (include "sidecarguard.selector" . | fromYaml)) | nindent 2 }}
spec:
  # Headless: each replica is scraped, since only the leader has the requirements' metrics.
  clusterIP: None
  selector:
    {{- include "sidecarguard.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics, protocol: TCP}
{{- end }}
