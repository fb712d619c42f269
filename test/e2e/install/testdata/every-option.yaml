imagePullSecrets: [{name: login}]
rbac: {inject: true, requirements: [vault, "123"]}
serviceAccount: {name: guard, annotations: {example.com/role: guard}}
selfRestraint: {action: Warn, allowWebhookChanges: true}
excludeNamespaces: []
log: {level: debug, format: text}
replicas: 3
resources: {limits: {memory: 2Gi}}
podDisruptionBudget: {maxUnavailable: 50%}
priorityClass: {name: urgent, value: 5000000}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]
topologySpreadConstraints: [{topologyKey: rack, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
metrics:
  port: 9443
  workloads: true
  readers: [{namespace: "123", name: prometheus}]
  dashboard: {enabled: true}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{to: [{ipBlock: {cidr: 192.0.2.1/32}}], ports: [{port: 6443}]}]
commonLabels: {team: platform}
commonAnnotations: {owner: "true"}
podLabels: {tier: "1"}
podAnnotations: {note: '{{ .Values }}: "text" stays # text'}
extraArgs: [--leader-elect=true]
extraEnv: [{name: GOGC, value: "50"}]
extraVolumes: [{name: scratch, emptyDir: {}}]
extraVolumeMounts: [{name: scratch, mountPath: /tmp}]
extraObjects:
  - {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: extra}, spec: {podSelector: {}}}
global: {fromParent: true}
