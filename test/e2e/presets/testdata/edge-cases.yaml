# A case is a pod (for jaeger, a Deployment) with the container app and what is listed here.
# "in" names its namespace, which has the labels of all the cases that share it.

dapr:
- name: mixed-case-true
  verdict: violation
  annotations: {dapr.io/enabled: "tRUE"}
- name: namespace-not-inherited
  verdict: not-requested
  namespaceAnnotations: {dapr.io/enabled: "true"}
- name: no-namespace-is-skipped
  verdict: violation
  in: "kube-public"
  annotations: {dapr.io/enabled: "true"}

otel-sidecar:
- name: instrumented-pod-hides-impossible-name
  verdict: violation
  annotations: {sidecar.opentelemetry.io/inject: "true", instrumentation.opentelemetry.io/inject-java: "Bad Name"}
  initContainers: [{name: opentelemetry-auto-instrumentation-ruby}]
- name: no-is-a-name
  verdict: violation
  annotations: {sidecar.opentelemetry.io/inject: "no"}
- name: upper-case-name-cannot-exist
  verdict: not-requested
  annotations: {sidecar.opentelemetry.io/inject: "MyCollector"}
- name: two-slashes
  verdict: not-requested
  annotations: {sidecar.opentelemetry.io/inject: "a/b/c"}
- name: pod-true-beats-namespace-false
  verdict: violation
  namespaceAnnotations: {sidecar.opentelemetry.io/inject: "false"}
  annotations: {sidecar.opentelemetry.io/inject: "True"}
- name: pod-true-takes-impossible-name
  verdict: not-requested
  namespaceAnnotations: {sidecar.opentelemetry.io/inject: "my collector"}
  annotations: {sidecar.opentelemetry.io/inject: "true"}
- name: pod-name-hides-impossible-name
  verdict: violation
  namespaceAnnotations: {sidecar.opentelemetry.io/inject: "my collector"}
  annotations: {sidecar.opentelemetry.io/inject: "mine"}
- name: impossible-instrumentation-costs-collector
  verdict: not-requested
  annotations: {sidecar.opentelemetry.io/inject: "true", instrumentation.opentelemetry.io/inject-go: " true"}
- name: bad-list-costs-collector
  verdict: not-requested
  annotations: {sidecar.opentelemetry.io/inject: "true", instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/container-names: "app, b"}
- name: bad-list-unread-without-instrumentation
  verdict: violation
  annotations: {sidecar.opentelemetry.io/inject: "true", instrumentation.opentelemetry.io/container-names: "app, b"}
- name: skipped-languages-keep-collector
  verdict: violation
  annotations: {sidecar.opentelemetry.io/inject: "true", instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/inject-python: "true"}
- name: host-network
  verdict: violation
  annotations: {sidecar.opentelemetry.io/inject: "true"}
  hostNetwork: true

otel-instrumentation:
- name: own-collector-hides-impossible-name
  verdict: violation
  annotations: {sidecar.opentelemetry.io/inject: "Bad Name", instrumentation.opentelemetry.io/inject-java: "true"}
  containers: [{name: otc-container}]
- name: unknown-python-platform-spares-other-kinds
  verdict: violation
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/otel-python-platform: alpine}
- name: go-is-off
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-go: "true"}
- name: nginx-is-off
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-nginx: "true"}
- name: go-is-no-second-kind
  verdict: violation
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/inject-go: "true"}
- name: false-is-no-second-kind
  verdict: violation
  namespaceAnnotations: {instrumentation.opentelemetry.io/inject-python: "true"}
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/inject-python: "false"}
- name: padded-true
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-java: "true "}
- name: impossible-collector-costs-instrumentation
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", sidecar.opentelemetry.io/inject: "My Collector"}
- name: common-list-serves-two-kinds
  verdict: violation
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/inject-python: "true", instrumentation.opentelemetry.io/container-names: "app"}
- name: one-of-two-lacks-targets
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/inject-python: "true", instrumentation.opentelemetry.io/java-container-names: "app"}
- name: targets-inherited
  verdict: not-requested
  namespaceAnnotations: {instrumentation.opentelemetry.io/container-names: "other"}
  annotations: {instrumentation.opentelemetry.io/inject-java: "true"}
- name: own-targets-beat-inherited
  verdict: violation
  namespaceAnnotations: {instrumentation.opentelemetry.io/container-names: "other"}
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/container-names: "app"}
- name: one-target-of-two-exists
  verdict: violation
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/container-names: "other,app"}
- name: kind-without-target-is-not-needed
  verdict: compliant
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/inject-python: "true", instrumentation.opentelemetry.io/java-container-names: "gone", instrumentation.opentelemetry.io/python-container-names: "app"}
  initContainers: [{name: "opentelemetry-auto-instrumentation-python"}]
- name: init-container-as-target
  verdict: violation
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/container-names: "migrate"}
  initContainers: [{name: "migrate"}]
- name: apache-skips-init-containers
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-apache-httpd: "true", instrumentation.opentelemetry.io/container-names: "migrate"}
  initContainers: [{name: "migrate"}]
- name: space-in-list
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/container-names: "app, other"}
- name: bad-list-of-a-kind-not-asked
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/inject-nginx-container-names: "a_b"}
- name: repeated-target
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/container-names: "app,app"}
- name: repeated-across-both-lists
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/container-names: "app", instrumentation.opentelemetry.io/java-container-names: "app"}
- name: empty-entries-may-repeat
  verdict: violation
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/container-names: ",app,"}
- name: only-a-comma
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-java: "true", instrumentation.opentelemetry.io/container-names: ","}
- name: instrumented-for-another-kind
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-java: "true"}
  initContainers: [{name: "opentelemetry-auto-instrumentation-nodejs"}]
- name: go-container-marks-it
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-java: "true"}
  containers: [{name: "opentelemetry-auto-instrumentation"}]
- name: variable-marks-it
  verdict: not-requested
  annotations: {instrumentation.opentelemetry.io/inject-java: "true"}
  containers: [{name: "worker", env: [{name: "OTEL_RESOURCE_ATTRIBUTES_NODE_NAME"}]}]
- name: variable-in-collector-does-not
  verdict: violation
  annotations: {instrumentation.opentelemetry.io/inject-java: "true"}
  containers: [{name: "otc-container", env: [{name: "OTEL_RESOURCE_ATTRIBUTES_NODE_NAME"}]}]

jaeger:
- name: instance-name
  verdict: violation
  annotations: {sidecar.jaegertracing.io/inject: "prod"}
- name: padded-true
  verdict: not-requested
  annotations: {sidecar.jaegertracing.io/inject: " true"}
- name: no-namespace-in-name
  verdict: not-requested
  annotations: {sidecar.jaegertracing.io/inject: "observability/prod"}
- name: empty-defers-to-namespace
  verdict: violation
  namespaceAnnotations: {sidecar.jaegertracing.io/inject: "prod"}
  annotations: {sidecar.jaegertracing.io/inject: ""}
- name: empty-alone
  verdict: not-requested
  annotations: {sidecar.jaegertracing.io/inject: ""}
- name: true-beats-namespace-false
  verdict: violation
  namespaceAnnotations: {sidecar.jaegertracing.io/inject: "false"}
  annotations: {sidecar.jaegertracing.io/inject: "true"}
- name: bound-to-the-named-instance
  verdict: violation
  labels: {sidecar.jaegertracing.io/injected: "prod"}
  annotations: {sidecar.jaegertracing.io/inject: "prod"}
- name: bound-to-the-only-instance
  verdict: violation
  labels: {sidecar.jaegertracing.io/injected: "simplest"}
  annotations: {sidecar.jaegertracing.io/inject: "true"}
- name: bound-to-other-than-namespace-names
  verdict: not-requested
  namespaceAnnotations: {sidecar.jaegertracing.io/inject: "prod"}
  labels: {sidecar.jaegertracing.io/injected: "staging"}
  annotations: {sidecar.jaegertracing.io/inject: "true"}
- name: bound-to-no-instance
  verdict: not-requested
  labels: {sidecar.jaegertracing.io/injected: ""}
  annotations: {sidecar.jaegertracing.io/inject: "true"}

istio:
- name: nothing-asks
  verdict: not-requested
- name: pod-label-alone
  verdict: violation
  labels: {sidecar.istio.io/inject: "true"}
- name: pod-label-capitalised
  verdict: not-requested
  labels: {sidecar.istio.io/inject: "True"}
- name: pod-revision-alone
  verdict: violation
  labels: {istio.io/rev: "canary"}
- name: empty-pod-revision-blocks-label
  verdict: not-requested
  labels: {istio.io/rev: "", sidecar.istio.io/inject: "true"}
- name: empty-namespace-revision-blocks-pod
  verdict: not-requested
  namespaceLabels: {istio.io/rev: ""}
  labels: {sidecar.istio.io/inject: "true"}
- name: empty-injection-label-blocks
  verdict: not-requested
  namespaceLabels: {istio-injection: ""}
  labels: {sidecar.istio.io/inject: "true"}
- name: label-false-beats-revision
  verdict: not-requested
  namespaceLabels: {istio.io/rev: "canary"}
  labels: {sidecar.istio.io/inject: "false"}
- name: annotation-false-beats-pod-revision
  verdict: not-requested
  labels: {istio.io/rev: "canary"}
  annotations: {sidecar.istio.io/inject: "false"}
- name: host-network
  verdict: not-requested
  namespaceLabels: {istio-injection: "enabled"}
  hostNetwork: true
- name: status-annotation-is-no-skip
  verdict: violation
  namespaceLabels: {istio-injection: "enabled"}
  annotations: {sidecar.istio.io/status: "{}"}
- name: sidecar-beats-ambient
  verdict: violation
  namespaceLabels: {istio-injection: "enabled", istio.io/dataplane-mode: "ambient"}
- name: sidecar-among-templates
  verdict: violation
  namespaceLabels: {istio-injection: "enabled"}
  annotations: {inject.istio.io/templates: "spire, sidecar"}
- name: grpc-agent-template
  verdict: violation
  namespaceLabels: {istio-injection: "enabled"}
  annotations: {inject.istio.io/templates: "grpc-agent"}
- name: own-template-only
  verdict: not-requested
  namespaceLabels: {istio-injection: "enabled"}
  annotations: {inject.istio.io/templates: "spire"}
- name: in-kube-system
  verdict: not-requested
  in: "kube-system"
  labels: {sidecar.istio.io/inject: "true"}
- name: in-kube-public
  verdict: not-requested
  in: "kube-public"
  labels: {sidecar.istio.io/inject: "true"}
- name: in-kube-node-lease
  verdict: not-requested
  in: "kube-node-lease"
  labels: {sidecar.istio.io/inject: "true"}
- name: in-local-path-storage
  verdict: not-requested
  in: "local-path-storage"
  labels: {sidecar.istio.io/inject: "true"}
- name: in-cert-manager
  verdict: violation
  in: "cert-manager"
  labels: {sidecar.istio.io/inject: "true"}

linkerd:
- name: ingress
  verdict: violation
  annotations: {linkerd.io/inject: "ingress"}
- name: empty-inherits
  verdict: violation
  namespaceAnnotations: {linkerd.io/inject: "ingress"}
  annotations: {linkerd.io/inject: ""}
- name: invalid-namespace-value-beats-pod
  verdict: not-requested
  namespaceAnnotations: {linkerd.io/inject: "true"}
  annotations: {linkerd.io/inject: "enabled"}
- name: injected-with-init
  verdict: compliant
  annotations: {linkerd.io/inject: "enabled"}
  containers: [{name: "linkerd-proxy"}]
  initContainers: [{name: "linkerd-init"}]
- name: native-istio-proxy
  verdict: not-requested
  annotations: {linkerd.io/inject: "enabled"}
  initContainers: [{name: "istio-proxy"}]
- name: istio-init
  verdict: not-requested
  annotations: {linkerd.io/inject: "enabled"}
  initContainers: [{name: "istio-init"}]
- name: linkerd-init-as-regular-container
  verdict: violation
  annotations: {linkerd.io/inject: "enabled"}
  containers: [{name: "linkerd-init"}]
- name: init-image-under-other-name
  verdict: not-requested
  annotations: {linkerd.io/inject: "enabled"}
  initContainers: [{name: "net", image: "cr.l5d.io/linkerd/proxy-init:v2"}]
- name: istio-image-under-other-name
  verdict: not-requested
  annotations: {linkerd.io/inject: "enabled"}
  containers: [{name: "envoy", image: "gcr.io/istio-release/proxyv2:1"}]
- name: mirrored-image-is-not-known
  verdict: violation
  annotations: {linkerd.io/inject: "enabled"}
  containers: [{name: "envoy", image: "docker.io/istio/proxyv2:1"}]
- name: cni-label
  verdict: not-requested
  labels: {linkerd.io/cni-resource: ""}
  annotations: {linkerd.io/inject: "enabled"}
- name: in-kube-system
  verdict: not-requested
  in: "kube-system"
  annotations: {linkerd.io/inject: "enabled"}
- name: in-cert-manager
  verdict: not-requested
  in: "cert-manager"
  annotations: {linkerd.io/inject: "enabled"}

consul:
- name: injected-with-mark
  verdict: compliant
  annotations: {consul.hashicorp.com/connect-inject: "true", consul.hashicorp.com/connect-inject-status: "injected"}
  containers: [{name: "consul-dataplane"}]
- name: empty-mark
  verdict: violation
  annotations: {consul.hashicorp.com/connect-inject: "true", consul.hashicorp.com/connect-inject-status: ""}
- name: one-dataplane-of-two
  verdict: violation
  annotations: {consul.hashicorp.com/connect-inject: "true", consul.hashicorp.com/connect-service: "web,admin"}
  containers: [{name: "consul-dataplane-web"}]
- name: plain-name-for-two-services
  verdict: violation
  annotations: {consul.hashicorp.com/connect-inject: "true", consul.hashicorp.com/connect-service: "web,admin"}
  containers: [{name: "consul-dataplane"}]
- name: monitoring-namespace
  verdict: not-requested
  namespaceLabels: {openshift.io/cluster-monitoring: "false"}
  annotations: {consul.hashicorp.com/connect-inject: "true"}
- name: in-kube-system
  verdict: not-requested
  in: "kube-system"
  annotations: {consul.hashicorp.com/connect-inject: "true"}
- name: in-kube-public
  verdict: not-requested
  in: "kube-public"
  annotations: {consul.hashicorp.com/connect-inject: "true"}
- name: in-local-path-storage
  verdict: not-requested
  in: "local-path-storage"
  annotations: {consul.hashicorp.com/connect-inject: "true"}
- name: in-openebs
  verdict: not-requested
  in: "openebs"
  annotations: {consul.hashicorp.com/connect-inject: "true"}
- name: in-gmp-system
  verdict: not-requested
  in: "gmp-system"
  annotations: {consul.hashicorp.com/connect-inject: "true"}
- name: in-gke-managed-cim
  verdict: not-requested
  in: "gke-managed-cim"
  annotations: {consul.hashicorp.com/connect-inject: "true"}

vault:
- name: injected-with-mark
  verdict: compliant
  annotations: {vault.hashicorp.com/agent-inject: "true", vault.hashicorp.com/agent-inject-status: "injected"}
  containers: [{name: "vault-agent"}]
  initContainers: [{name: "vault-agent-init"}]
- name: sidecar-without-init
  verdict: violation
  annotations: {vault.hashicorp.com/agent-inject: "true"}
  containers: [{name: "vault-agent"}]
- name: empty-pre-populate-is-false
  verdict: compliant
  annotations: {vault.hashicorp.com/agent-inject: "true", vault.hashicorp.com/agent-pre-populate: ""}
  containers: [{name: "vault-agent"}]
- name: empty-only-is-false
  verdict: violation
  annotations: {vault.hashicorp.com/agent-inject: "true", vault.hashicorp.com/agent-pre-populate-only: ""}
  initContainers: [{name: "vault-agent-init"}]
- name: both-switches
  verdict: not-requested
  annotations: {vault.hashicorp.com/agent-inject: "true", vault.hashicorp.com/agent-pre-populate: "0", vault.hashicorp.com/agent-pre-populate-only: "T"}
- name: switch-does-not-parse
  verdict: not-requested
  annotations: {vault.hashicorp.com/agent-inject: "true", vault.hashicorp.com/agent-pre-populate-only: "yes"}
- name: mixed-case-true
  verdict: not-requested
  annotations: {vault.hashicorp.com/agent-inject: "tRUE"}
- name: own-pod
  verdict: not-requested
  labels: {app.kubernetes.io/name: "vault-agent-injector"}
  annotations: {vault.hashicorp.com/agent-inject: "true"}
- name: in-kube-system
  verdict: not-requested
  in: "kube-system"
  annotations: {vault.hashicorp.com/agent-inject: "true"}
- name: in-kube-public
  verdict: not-requested
  in: "kube-public"
  annotations: {vault.hashicorp.com/agent-inject: "true"}

kuma:
- name: namespace-yes-is-never-called
  verdict: not-requested
  namespaceLabels: {kuma.io/sidecar-injection: "yes"}
- name: pod-true-in-enabled-namespace
  verdict: violation
  namespaceLabels: {kuma.io/sidecar-injection: "enabled"}
  labels: {kuma.io/sidecar-injection: "true"}
- name: pod-value-does-not-parse
  verdict: not-requested
  namespaceLabels: {kuma.io/sidecar-injection: "enabled"}
  labels: {kuma.io/sidecar-injection: "Enabled"}
- name: pod-value-empty
  verdict: not-requested
  namespaceLabels: {kuma.io/sidecar-injection: "enabled"}
  labels: {kuma.io/sidecar-injection: ""}
- name: deployer-pod
  verdict: not-requested
  namespaceLabels: {kuma.io/sidecar-injection: "enabled"}
  labels: {openshift.io/deployer-pod-for.name: "web-1"}
- name: host-network
  verdict: violation
  namespaceLabels: {kuma.io/sidecar-injection: "enabled"}
  hostNetwork: true
- name: in-kube-system
  verdict: not-requested
  in: "kube-system"
  namespaceLabels: {kuma.io/sidecar-injection: "false"}
  labels: {kuma.io/sidecar-injection: "enabled"}
- name: in-own-namespace
  verdict: not-requested
  in: "kuma-system"
  namespaceLabels: {kuma.io/sidecar-injection: "false"}
  labels: {kuma.io/sidecar-injection: "enabled"}
- name: zone-proxy-in-own-namespace
  verdict: violation
  in: "kuma-system"
  namespaceLabels: {kuma.io/sidecar-injection: "false"}
  labels: {kuma.io/sidecar-injection: "enabled", kuma.io/mesh: "default", k8s.kuma.io/zone-proxy-type: "ingress"}

datadog:
- {name: in-own-namespace, verdict: not-requested, in: datadog, labels: {admission.datadoghq.com/enabled: "true"}}
- {name: variable-set-by-hand, verdict: violation, labels: {admission.datadoghq.com/enabled: "true"}, containers: [{name: b, env: [{name: DD_AGENT_HOST}]}]}

dynatrace:
- {name: every-container-opts-out, verdict: not-requested, namespaceLabels: &dynakube {dynakube.internal.dynatrace.com/instance: a}, annotations: {container.inject.dynatrace.com/app: "false"}}
- {name: one-container-opts-out, verdict: violation, namespaceLabels: *dynakube, annotations: {container.inject.dynatrace.com/app: "false"}, containers: [{name: b}]}
- {name: debug-pod, verdict: not-requested, namespaceLabels: *dynakube, annotations: {debug.openshift.io/source-container: a, debug.openshift.io/source-resource: b}}
- {name: half-a-debug-pod, verdict: violation, namespaceLabels: *dynakube, annotations: {debug.openshift.io/source-container: a}}
- {name: both-features-off, verdict: not-requested, namespaceLabels: *dynakube, annotations: {oneagent.dynatrace.com/inject: "false", metadata-enrichment.dynatrace.com/inject: "0"}}
- {name: only-oneagent-off, verdict: violation, namespaceLabels: *dynakube, annotations: {oneagent.dynatrace.com/inject: "false"}}
- {name: only-enrichment-off, verdict: violation, namespaceLabels: *dynakube, annotations: {metadata-enrichment.dynatrace.com/inject: "false"}}
