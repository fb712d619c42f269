{{- $known := dict }}
{{- range $path, $_ := .Files.Glob "files/*.yaml" }}
{{- $preset := $.Files.Get $path | fromYaml }}
{{- $_ := set $known $preset.metadata.name $preset.spec }}
{{- end }}

{{- $specs := deepCopy (.Values.requirements | default dict) }}
{{- range $name, $choice := .Values.presets }}
{{- if not (hasKey $known $name) }}
{{- fail (printf "presets.%s: there is no such preset; choose from %s, or write it under requirements" $name (keys $known | sortAlpha | join ", ")) }}
{{- end }}
{{- if $choice.enabled }}
{{- if hasKey $specs $name }}
{{- fail (printf "requirements.%s has the name of an enabled preset: rename it, or change the preset with presets.%s.spec" $name $name) }}
{{- end }}
{{- $spec := mergeOverwrite (get $known $name) (deepCopy ($choice.spec | default dict)) }}
{{- if and (or $choice.injectorNamespace $choice.injectorService) (not $spec.injector.service) }}
{{- fail (printf "presets.%s names no Service to change: write presets.%s.spec.injector.service" $name $name) }}
{{- end }}
{{- with $choice.action }}{{ $_ := set $spec.admission "action" . }}{{ end }}
{{- with $choice.giveWayAfter }}{{ $_ := set $spec.admission "giveWayAfter" . }}{{ end }}
{{- with $choice.mode }}{{ $_ := set $spec.remediation "mode" . }}{{ end }}
{{- with $choice.injectorNamespace }}
{{- $test := "metadata.namespace == '%s'" }}
{{- if $spec.when }}{{ $_ := set $spec "when" (replace (printf $test $spec.injector.service.namespace) (printf $test .) $spec.when) }}{{ end }}
{{- $_ := set $spec.injector.service "namespace" . }}
{{- end }}
{{- with $choice.injectorService }}{{ $_ := set $spec.injector.service "name" . }}{{ end }}
{{- $_ := set $specs $name $spec }}
{{- end }}
{{- end }}

{{- range $name, $spec := $specs }}
{{- with $.Values.windows }}
{{- $remediation := $spec.remediation | default dict }}
{{- $_ := set $spec "remediation" (set $remediation "windows" (concat ($remediation.windows | default list) .)) }}
{{- end }}
---
apiVersion: sidecarguard.io/v1alpha1
kind: SidecarRequirement
metadata:
  name: {{ quote $name }}
  {{- with $.Values.commonLabels }}
  labels:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with $.Values.commonAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
