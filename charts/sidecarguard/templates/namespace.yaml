{{- if and (eq .Release.Namespace "default") (not .Values.namespaceOverride) }}
# No Pod Security level and no injector opt-out belongs here: injectors must
# see canary pods in this namespace as they see any other pod.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "sidecarguard.namespace" . | quote }}
  {{- include "sidecarguard.marks" (dict "root" .) | nindent 2 }}
{{- end }}
