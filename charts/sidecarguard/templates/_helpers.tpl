{{/* Nothing is guarded in the controller's namespace, so it never lands in "default" by omission. */}}
{{- define "sidecarguard.namespace" -}}
{{ .Values.namespaceOverride | default (eq .Release.Namespace "default" | ternary "sidecarguard-system" .Release.Namespace) }}
{{- end }}

{{- define "sidecarguard.selector" -}}
app.kubernetes.io/component: controller
app.kubernetes.io/name: sidecarguard
{{- end }}

{{/* Labels and annotations of any object. Takes root, and optionally labels and annotations of its own. */}}
{{- define "sidecarguard.marks" -}}
{{- $own := dict "app.kubernetes.io/name" "sidecarguard" "app.kubernetes.io/version" .root.Chart.AppVersion -}}
labels:
  {{- mergeOverwrite dict .root.Values.commonLabels (.labels | default dict) $own | toYaml | nindent 2 }}
{{- with mergeOverwrite dict .root.Values.commonAnnotations (.annotations | default dict) }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "sidecarguard.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ .Values.serviceAccount.name | quote }}
    namespace: {{ include "sidecarguard.namespace" . | quote }}
{{- end }}

{{/* Not empty where rbac.requirements is a list, even an empty one. */}}
{{- define "sidecarguard.restricted" -}}
{{ if kindIs "slice" .Values.rbac.requirements }}true{{ end }}
{{- end }}

{{/* AKS adds exclusions to what lacks this annotation. The restraint must hold in its namespaces too. */}}
{{- define "sidecarguard.restraintMarks" -}}
{{ include "sidecarguard.marks" (dict "root" . "annotations" (dict "admissions.enforcer/disabled" "true")) }}
{{- end }}

{{- define "sidecarguard.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* Nine tenths of the limit, so that Go collects garbage before the kernel steps in. */}}
{{- define "sidecarguard.memoryLimit" -}}
{{- $limit := dig "limits" "memory" "" (.Values.resources | default dict) | toString -}}
{{- if regexMatch "^[0-9]+[MG]i$" $limit -}}
{{- $mebibytes := mul (regexFind "^[0-9]+" $limit | atoi) (hasSuffix "Gi" $limit | ternary 1024 1) -}}
- name: GOMEMLIMIT
  value: {{ div (mul $mebibytes 9) 10 }}MiB
{{- else if $limit -}}
- name: GOMEMLIMIT
  valueFrom:
    resourceFieldRef: {resource: limits.memory, divisor: "1"}
{{- end }}
{{- end }}

{{/* A sidecar here would make the guard depend on the injector that it watches. */}}
{{- define "sidecarguard.optOuts" -}}
labels:
  istio.io/dataplane-mode: none
  kuma.io/sidecar-injection: disabled
  sidecar.istio.io/inject: "false"
annotations:
  consul.hashicorp.com/connect-inject: "false"
  dapr.io/enabled: "false"
  dynatrace.com/inject: "false"
  linkerd.io/inject: disabled
  sidecar.opentelemetry.io/inject: "false"
  vault.hashicorp.com/agent-inject: "false"
  {{- range list "apache-httpd" "dotnet" "go" "java" "nginx" "nodejs" "python" "sdk" }}
  instrumentation.opentelemetry.io/inject-{{ . }}: "false"
  {{- end }}
{{- end }}
