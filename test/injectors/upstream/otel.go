package upstream

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

// OpenTelemetry is the pod webhook of the OpenTelemetry operator.
var OpenTelemetry = &Project{
	Name:    "otel",
	Presets: []string{"otel-sidecar", "otel-instrumentation"},
	Service: types.NamespacedName{Namespace: "opentelemetry-operator-system", Name: "opentelemetry-operator-webhook-service"},
	Ask: func(pod *corev1.PodTemplateSpec) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "sidecar.opentelemetry.io/inject", "true")
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "instrumentation.opentelemetry.io/inject-java", "true")
	},
	Served: hasContainers("otc-container", "opentelemetry-auto-instrumentation-java"),

	port:    9444,
	install: installOpenTelemetry,
	shipped: shippedOpenTelemetry,
	command: func(_ context.Context, i *Injector) (env, args []string, err error) {
		return nil, []string{"-cert-dir", i.dir, "-host", i.ip, "-port", fmt.Sprint(i.port)}, nil
	},
	serve: func(ctx context.Context, i *Injector, namespace string) error {
		_, err := i.cluster.KubectlWithInput(ctx, OpenTelemetryResources(namespace, "mine", i.tag), "apply", "--server-side", "-f", "-")
		return err
	},
}

// InstrumentationEndpoint is where a namespace's Instrumentation has applications send to.
var InstrumentationEndpoint = &Setting{
	Variable: "OTEL_EXPORTER_OTLP_ENDPOINT",
	set: patching("instrumentation/mine", `
spec:
  exporter: {endpoint: "http://VALUE.example.com:4318"}
  propagators: [tracecontext, baggage, b3]
  sampler: {type: parentbased_traceidratio, argument: "0.25"}
  resource: {addK8sUIDAttributes: true}
  env: [{name: OTEL_METRICS_EXPORTER, value: none}]`),
}

// CollectorEndpoint is where a namespace's sidecar collector sends to.
var CollectorEndpoint = &Setting{
	Variable: "OTEL_CONFIG",
	set: patching("opentelemetrycollector/mine", `
spec:
  config:
    exporters: {otlp: {endpoint: "VALUE.example.com:4317", headers: {a: one, b: two, c: three}}}
    service: {pipelines: {traces: {exporters: [otlp]}, logs: {receivers: [otlp], exporters: [debug]}}}`),
}

func installOpenTelemetry(ctx context.Context, i *Injector) (*registrationv1.MutatingWebhookConfiguration, error) {
	for _, resource := range []string{"instrumentations", "opentelemetrycollectors"} {
		if _, err := i.cluster.Kubectl(ctx, "apply", "--server-side", "-f", i.built("module/config/crd/bases/opentelemetry.io_"+resource+".yaml")); err != nil {
			return nil, err
		}
		// kubectl wait fails on a CRD that has no conditions yet.
		err := await(ctx, func(ctx context.Context) error {
			_, err := i.cluster.Kubectl(ctx, "get", resource+".opentelemetry.io")
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	text, err := os.ReadFile(i.built("module/config/webhook/manifests.yaml"))
	if err != nil {
		return nil, err
	}
	// The mutating configuration is the file's first document.
	var configuration registrationv1.MutatingWebhookConfiguration
	if err := yaml.Unmarshal(text, &configuration); err != nil {
		return nil, err
	}
	configuration.Name = "opentelemetry-operator-" + configuration.Name
	// The others default the operator's own resources, and the host does not serve them.
	configuration.Webhooks = slices.DeleteFunc(configuration.Webhooks, func(w registrationv1.MutatingWebhook) bool { return w.Name != "mpod.kb.io" })
	return &configuration, nil
}

func shippedOpenTelemetry(ctx context.Context, i *Injector) (deployment *appsv1.Deployment, service *corev1.Service, err error) {
	all, err := output(ctx, filepath.Join(i.cluster.BinDir, "kubectl"), "kustomize", i.built("module/config/default"))
	for document := range strings.SplitSeq(all, "\n---\n") {
		switch {
		case strings.Contains(document, "\nkind: Deployment\n"):
			err = errors.Join(err, yaml.Unmarshal([]byte(document), &deployment))
		case strings.Contains(document, "\nkind: Service\n") && strings.Contains(document, "name: "+i.Service.Name):
			err = errors.Join(err, yaml.Unmarshal([]byte(document), &service))
		}
	}
	return deployment, service, err
}

// OpenTelemetryResources is YAML for a sidecar collector and an Instrumentation of one name.
func OpenTelemetryResources(namespace, name, tag string) string {
	return strings.NewReplacer("NAMESPACE", namespace, "NAME", name, "TAG", tag).Replace(`---
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata: {namespace: NAMESPACE, name: NAME}
spec:
  mode: sidecar
  image: example.com/collector:TAG
  config:
    receivers: {otlp: {protocols: {grpc: {}}}}
    exporters: {debug: {}}
    service: {pipelines: {traces: {receivers: [otlp], exporters: [debug]}}}
---
apiVersion: opentelemetry.io/v1alpha1
kind: Instrumentation
metadata: {namespace: NAMESPACE, name: NAME}
spec:
  java: {image: "example.com/java:TAG"}
  nodejs: {image: "example.com/nodejs:TAG"}
  python: {image: "example.com/python:TAG"}
  dotnet: {image: "example.com/dotnet:TAG"}
  apacheHttpd: {image: "example.com/apache:TAG"}
`)
}
