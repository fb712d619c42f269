{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sidecarguard
  namespace: {{ include "sidecarguard.namespace" . | quote }}
  {{- include "sidecarguard.marks" (dict "root" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "sidecarguard.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    # No selector can name the kubelet.
    - ports: [{port: 8081, protocol: TCP}]
    {{- if .Values.metrics.enabled }}
    - ports: [{port: {{ .Values.metrics.port }}, protocol: TCP}]
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  egress:
    {{- .Values.networkPolicy.egress | default (list dict) | toYaml | nindent 4 }}
{{- end }}
