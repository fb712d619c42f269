{{- with .Values.metrics }}
{{- if .serviceMonitor.enabled }}
{{- if not .enabled }}{{ fail "metrics.serviceMonitor.enabled needs metrics.enabled" }}{{ end }}
{{- $endpoint := dict "port" "metrics" "path" "/metrics" "scheme" (ternary "https" "http" .secure) }}
{{- /* Otherwise Prometheus would put the controller's namespace in the place of a workload's. */}}
{{- $_ := set $endpoint "honorLabels" true }}
{{- if .secure }}
{{- /* The certificate is self-signed and made at each start. */}}
{{- $_ := set $endpoint "tlsConfig" (dict "insecureSkipVerify" true) }}
{{- if not .serviceMonitor.endpoint.authorization }}
{{- $_ := set $endpoint "bearerTokenFile" "/var/run/secrets/kubernetes.io/serviceaccount/token" }}
{{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: sidecarguard
  namespace: {{ include "sidecarguard.namespace" $ | quote }}
  {{- include "sidecarguard.marks" (dict "root" $ "labels" .serviceMonitor.labels) | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      {{- include "sidecarguard.selector" $ | nindent 6 }}
  endpoints:
    {{- mergeOverwrite $endpoint .serviceMonitor.endpoint | list | toYaml | nindent 4 }}
{{- end }}
{{- end }}
