# An enabled preset becomes a SidecarRequirement of the same name. Each takes:
#
#   action             DenyOnceVerified, Deny, Warn, Audit or Disabled. Default: the preset's (`sidecarguard preset` lists them).
#   giveWayAfter       how long DenyOnceVerified may keep a workload mostly down before it starts without the sidecar.
#                      Default: 10m. 0s never gives way, and neither does Deny.
#   mode               Report, Evict, Restart or Auto. Default: Report.
#   injectorNamespace  where the injector runs, if not in its usual namespace
#   injectorService    the injector's Service, if it has another name
#   spec               further fields, merged over the preset's; a list replaces the preset's list.
#                      Exceptions go here: {exceptions: [{namespace: shop, until: "2030-01-13", reason: PAY-1234}]}
#                      So does what the injector needs in order to start: {injector: {dependsOn: [{namespace: cert-manager}]}}
#                      To report pods with an old sidecar, trust bundle or configuration: {remediation: {onOutdated: Report}}
#                      To compare other variables than the preset does: {remediation: {compare: {env: [PROXY_CONFIG]}}}
presets:
  azure-workload-identity: {enabled: false}
  consul: {enabled: false}
  dapr: {enabled: false}
  datadog: {enabled: false}
  dynatrace: {enabled: false}
  eks-pod-identity: {enabled: false}
  gcs-fuse: {enabled: false}
  istio: {enabled: false}
  jaeger: {enabled: false}
  kuma: {enabled: false}
  linkerd: {enabled: false}
  otel-instrumentation: {enabled: false}
  otel-sidecar: {enabled: false}
  vault: {enabled: false}

# Your own requirements, each a name and its spec:
#
#   log-shipper:
#     annotation: {key: logs.example.com/inject}
#     requiredContainer: {name: log-shipper}
requirements: {}

# Added to the remediation.windows of every requirement, such as a freeze for them all:
#
#   - {kind: Deny, schedule: "0 0 20 12 *", duration: 336h, timeZone: Europe/Berlin}
windows: []

commonLabels: {}
commonAnnotations: {}
