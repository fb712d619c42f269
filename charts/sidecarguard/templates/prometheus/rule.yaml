{{- if .Values.metrics.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: sidecarguard
  namespace: {{ include "sidecarguard.namespace" . | quote }}
  {{- include "sidecarguard.marks" (dict "root" . "labels" .Values.metrics.prometheusRule.labels) | nindent 2 }}
{{- $rules := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- with $page := .Values.metrics.prometheusRule.runbookURL }}
{{- range $group := $rules.groups }}
{{- range $rule := $group.rules }}
{{- with $rule.alert }}{{ $_ := set $rule.annotations "runbook_url" (print $page "#" (lower .)) }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
spec:
  {{- toYaml $rules | nindent 2 }}
{{- end }}
