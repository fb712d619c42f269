# A cluster has one sidecarguard, so objects are named sidecarguard whatever the release is called.

# The controller's namespace. Default: the release's. No requirement applies in
# it, so a release in "default" gets a new namespace, sidecarguard-system.
namespaceOverride: ""

image:
  # Where you pushed the image (docs/install.md). A packaged chart names the image that was made with it.
  repository: sidecarguard
  # Default: the chart's appVersion.
  tag: ""
  # sha256:..., which is used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
# For example [{name: registry-login}].
imagePullSecrets: []

crds:
  # Install and upgrade the CRDs with the chart.
  enabled: true
  # Keep them on uninstall. Requirements then stay, and go on refusing pods.
  keep: true

rbac:
  create: true
  # The names of your SidecarRequirements, for example [vault]. The account may then write no other admission policy.
  # Delete a requirement before its name leaves this list. Without a list, the account may write any policy (docs/security.md).
  requirements: null
  # Grant nothing that creates, evicts or patches a tenant's objects. Admission
  # and reports work; probes and healing say Forbidden.
  readOnly: false
  # Grant the rights on MutatingAdmissionPolicies that a requirement's spec.inject needs.
  inject: false
  # Let the built-in role "view" read reports and requirements. Let the role "edit" also delete reports.
  aggregate: true

serviceAccount:
  create: true
  name: sidecarguard
  annotations: {}

# An admission policy that limits the controller to dry runs of pods and to its own annotations (docs/security.md).
selfRestraint:
  enabled: true
  # Deny, Warn or Audit.
  action: Deny
  # With rbac.requirements, a write of the controller's is refused if a webhook changes the workload in answer to it.
  # True allows that, as healing under target: Deployment needs. Whoever holds the account's token can then change workloads too.
  allowWebhookChanges: false

# No requirement applies in these namespaces, nor in the controller's own.
excludeNamespaces: [kube-system, kube-public, kube-node-lease]

openReports:
  # Also publish results as OpenReports Reports, and grant the rights for that (docs/openreports.md).
  enabled: false

log:
  # debug, info, warn or error.
  level: info
  # json or text.
  format: json

# One leads; the others wait with warm caches.
replicas: 2

# GOMEMLIMIT follows the memory limit. There is no CPU limit, so that a cold start is not throttled.
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

podDisruptionBudget:
  enabled: true
  maxUnavailable: 1

priorityClass:
  # Create a class that is scheduled ahead of applications and preempts none.
  # Set false to use an existing class, or none with an empty name.
  create: true
  name: sidecarguard
  value: 1000000000

nodeSelector:
  kubernetes.io/os: linux

tolerations:
  # A recovering cluster may have only its system nodes.
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  # Leave a lost node after one minute, not five.
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}

# If these two are empty, the replicas prefer different nodes and different zones.
affinity: {}
topologySpreadConstraints: []

# The image runs as 65532. No user is set here, so that OpenShift can assign one.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

metrics:
  enabled: true
  port: 8443
  # HTTPS, for callers that may get /metrics. False serves plain HTTP to anyone.
  secure: true
  # ServiceAccounts that may scrape, for example [{namespace: monitoring, name: prometheus}].
  readers: []
  # Name the workloads in trouble, in at most 1000 series, so that an alert can reach their team (docs/monitoring.md).
  workloads: false
  # These two need the Prometheus operator's CRDs.
  serviceMonitor:
    enabled: false
    labels: {}
    # Merged over the endpoint: interval, relabelings, authorization and so on.
    endpoint: {}
  prometheusRule:
    enabled: false
    labels: {}
    # Where you serve docs/monitoring.md. Each alert's runbook_url is this, a # and its name in lower case. Default: the project's own page.
    runbookURL: ""
  # A ConfigMap with the Grafana dashboard.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}

networkPolicy:
  # A NetworkPolicy for the controller's pods. It lets traffic in only to the health and metrics ports.
  enabled: false
  # Who may reach the metrics port, as a NetworkPolicy's peers. Default: anyone.
  metricsFrom: []
  # Egress rules. Default: everything, since no chart can know the API server's address, and the controller is dead without it.
  # It also uses DNS, and connects to each injector's webhook to read its certificate.
  egress: []

commonLabels: {}
commonAnnotations: {}
# The controller's pods opt out of the known injectors by labels and annotations. These two are merged over those.
podLabels: {}
podAnnotations: {}

extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
# Further manifests, installed as written.
extraObjects: []
