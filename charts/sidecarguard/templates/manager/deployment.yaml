{{- $selector := include "sidecarguard.selector" . | fromYaml }}
{{- $optOuts := include "sidecarguard.optOuts" . | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sidecarguard
  namespace: {{ include "sidecarguard.namespace" . | quote }}
  {{- /* Jaeger's operator reads its opt-out on the Deployment. */}}
  {{- include "sidecarguard.marks" (dict "root" . "annotations" (dict "sidecar.jaegertracing.io/inject" "false")) | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  revisionHistoryLimit: 3
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      {{- $labels := mergeOverwrite $optOuts.labels .Values.podLabels $selector }}
      {{- $annotations := mergeOverwrite $optOuts.annotations .Values.podAnnotations }}
      {{- /* A new leader checks its rights, and so reports a name that has left the list. */}}
      {{- if include "sidecarguard.restricted" . }}
      {{- $_ := set $annotations "checksum/requirements" (.Values.rbac.requirements | sortAlpha | join "," | sha256sum) }}
      {{- end }}
      {{- include "sidecarguard.marks" (dict "root" . "labels" $labels "annotations" $annotations) | nindent 6 }}
    spec:
      serviceAccountName: {{ .Values.serviceAccount.name | quote }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      {{- with .Values.priorityClass.name }}
      priorityClassName: {{ quote . }}
      {{- end }}
      {{- range $field, $value := dict "imagePullSecrets" .Values.imagePullSecrets "nodeSelector" .Values.nodeSelector "securityContext" .Values.podSecurityContext "tolerations" .Values.tolerations "volumes" .Values.extraVolumes }}
      {{- with $value }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        # Not a second spread constraint: the scheduler ignores both on nodes that have no zone.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- toYaml $selector | nindent 20 }}
        {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- toYaml $selector | nindent 14 }}
        {{- end }}
      containers:
        - name: controller
          image: {{ include "sidecarguard.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --exclude-namespaces={{ join "," .Values.excludeNamespaces }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            - --health-probe-bind-address=:8081
            {{- if .Values.metrics.enabled }}
            - --metrics-bind-address=:{{ .Values.metrics.port }}
            - --metrics-secure={{ .Values.metrics.secure }}
            {{- end }}
            {{- if .Values.metrics.workloads }}
            {{- if not .Values.metrics.enabled }}{{ fail "metrics.workloads needs metrics.enabled" }}{{ end }}
            - --workload-metrics
            {{- end }}
            {{- if .Values.openReports.enabled }}
            - --openreports
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            {{- $names := list }}
            {{- range .Values.extraEnv }}{{ $names = append $names .name }}{{ end }}
            {{- if not (has "GOMEMLIMIT" $names) }}
            {{- include "sidecarguard.memoryLimit" . | nindent 12 }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: health, containerPort: 8081, protocol: TCP}
            {{- if .Values.metrics.enabled }}
            - {name: metrics, containerPort: {{ .Values.metrics.port }}, protocol: TCP}
            {{- end }}
          # Patient, because nodes are busiest just when this controller is needed.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range $field, $value := dict "resources" .Values.resources "securityContext" .Values.securityContext "volumeMounts" .Values.extraVolumeMounts }}
          {{- with $value }}
          {{ $field }}:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- end }}
