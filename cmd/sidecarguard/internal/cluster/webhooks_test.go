package cluster

import (
	"maps"
	"slices"
	"testing"
)

// The names are those that the injectors register, under a release name where they take one.
func TestInjectorsAreKnownByTheirOwnNames(t *testing.T) {
	for name, want := range map[string][]string{
		"mutation.azure-workload-identity.io":               {"azure-workload-identity"},
		"mesh-consul-connect-injector.consul.hashicorp.com": {"consul"},
		"sidecar-injector.dapr.io":                          {"dapr"},
		"datadog.webhook.config":                            {"datadog"},
		"webhook.pod.dynatrace.com":                         {"dynatrace"},
		"pod-identity-webhook.amazonaws.com":                {"eks-pod-identity"},
		"iam-for-pods.amazonaws.com":                        {"eks-pod-identity"},
		"gcsfuse-sidecar-injector.csi.storage.gke.io":       {"gcs-fuse"},
		"rev.namespace.sidecar-injector.istio.io":           {"istio"},
		"namespace-kuma-injector.kuma.io":                   {"kuma"},
		"pods-kuma-injector.kuma.io":                        {"kuma"},
		"linkerd-proxy-injector.linkerd.io":                 {"linkerd"},
		"otel-opentelemetry-operator-webhook":               {"otel-instrumentation", "otel-sidecar"},
		"vault.hashicorp.com":                               {"vault"},
		// OpenTelemetry's webhook has this name, but so has Kueue's.
		"mpod.kb.io": nil,
	} {
		got := slices.DeleteFunc(slices.Sorted(maps.Keys(knownAs)), func(preset string) bool { return !knownAs[preset].MatchString(name) })
		if !slices.Equal(got, want) {
			t.Errorf("%s is known as %v, want %v", name, got, want)
		}
	}
}
