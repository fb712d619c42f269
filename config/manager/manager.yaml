# Generated from charts/sidecarguard by `make generate`. DO NOT EDIT.
---
# Source: sidecarguard/templates/manager/priority.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: "sidecarguard"
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
value: 1000000000
preemptionPolicy: Never
description: Schedules sidecarguard ahead of applications in a recovering cluster, and preempts none of them.
---
# Source: sidecarguard/templates/manager/budget.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: sidecarguard
  namespace: "sidecarguard-system"
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
spec:
  maxUnavailable: 1
  # A broken controller must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/name: sidecarguard
---
# Source: sidecarguard/templates/manager/service.yaml
apiVersion: v1
kind: Service
metadata:
  name: sidecarguard-metrics
  namespace: "sidecarguard-system"
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
spec:
  # Headless: each replica is scraped, since only the leader has the requirements' metrics.
  clusterIP: None
  selector:
    app.kubernetes.io/component: controller
    app.kubernetes.io/name: sidecarguard
  ports:
    - {name: metrics, port: 8443, targetPort: metrics, protocol: TCP}
---
# Source: sidecarguard/templates/manager/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sidecarguard
  namespace: "sidecarguard-system"
  labels:
    app.kubernetes.io/name: sidecarguard
    app.kubernetes.io/version: 0.1.0
  annotations:
    sidecar.jaegertracing.io/inject: "false"
spec:
  replicas: 2
  revisionHistoryLimit: 3
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/component: controller
      app.kubernetes.io/name: sidecarguard
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/name: sidecarguard
        app.kubernetes.io/version: 0.1.0
        istio.io/dataplane-mode: none
        kuma.io/sidecar-injection: disabled
        sidecar.istio.io/inject: "false"
      annotations:
        consul.hashicorp.com/connect-inject: "false"
        dapr.io/enabled: "false"
        dynatrace.com/inject: "false"
        instrumentation.opentelemetry.io/inject-apache-httpd: "false"
        instrumentation.opentelemetry.io/inject-dotnet: "false"
        instrumentation.opentelemetry.io/inject-go: "false"
        instrumentation.opentelemetry.io/inject-java: "false"
        instrumentation.opentelemetry.io/inject-nginx: "false"
        instrumentation.opentelemetry.io/inject-nodejs: "false"
        instrumentation.opentelemetry.io/inject-python: "false"
        instrumentation.opentelemetry.io/inject-sdk: "false"
        linkerd.io/inject: disabled
        sidecar.opentelemetry.io/inject: "false"
        vault.hashicorp.com/agent-inject: "false"
    spec:
      serviceAccountName: "sidecarguard"
      automountServiceAccountToken: true
      enableServiceLinks: false
      priorityClassName: "sidecarguard"
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      tolerations:
        - key: CriticalAddonsOnly
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
        - effect: NoExecute
          key: node.kubernetes.io/not-ready
          operator: Exists
          tolerationSeconds: 60
        - effect: NoExecute
          key: node.kubernetes.io/unreachable
          operator: Exists
          tolerationSeconds: 60
      affinity:
        # Not a second spread constraint: the scheduler ignores both on nodes that have no zone.
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/component: controller
                    app.kubernetes.io/name: sidecarguard
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: controller
              app.kubernetes.io/name: sidecarguard
      containers:
        - name: controller
          image: "sidecarguard:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --exclude-namespaces=kube-system,kube-public,kube-node-lease
            - --log-level=info
            - --log-format=json
            - --health-probe-bind-address=:8081
            - --metrics-bind-address=:8443
            - --metrics-secure=true
          env:
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef: {fieldPath: metadata.namespace}
            - name: GOMEMLIMIT
              value: 460MiB
          ports:
            - {name: health, containerPort: 8081, protocol: TCP}
            - {name: metrics, containerPort: 8443, protocol: TCP}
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
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
