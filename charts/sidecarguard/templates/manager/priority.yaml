{{- if .Values.priorityClass.create }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ required "priorityClass.create needs a priorityClass.name" .Values.priorityClass.name | quote }}
  {{- include "sidecarguard.marks" (dict "root" .) | nindent 2 }}
value: {{ int64 .Values.priorityClass.value }}
preemptionPolicy: Never
description: Schedules sidecarguard ahead of applications in a recovering cluster, and preempts none of them.
{{- end }}
