package upstream

import (
	"context"
	"errors"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	istiodChart = "manifests/charts/istio-control/istio-discovery"
	meshFile    = "mesh"
)

// Istio is the injector of istiod's default revision.
var Istio = &Project{
	Name:    "istio",
	Presets: []string{"istio"},
	Service: types.NamespacedName{Namespace: "istio-system", Name: "istiod"},
	// The namespace's label asks.
	Ask:    func(*corev1.PodTemplateSpec) {},
	Served: hasContainers("istio-proxy"),

	port: 15017,
	install: func(ctx context.Context, i *Injector) (*registrationv1.MutatingWebhookConfiguration, error) {
		if err := i.write(meshFile, []byte("{}")); err != nil {
			return nil, err
		}
		return render[registrationv1.MutatingWebhookConfiguration](ctx, i, istiodChart, "templates/mutatingwebhook.yaml")
	},
	command: func(ctx context.Context, i *Injector) (env, args []string, err error) {
		settings, err := render[corev1.ConfigMap](ctx, i, istiodChart, "templates/istiod-injector-configmap.yaml",
			"--set", "global.hub=example.com/istio,global.tag="+i.tag)
		if err != nil {
			return nil, nil, err
		}
		// Without nodes to look at, it must be told what istiod finds from Kubernetes 1.33.
		return []string{"ENABLE_NATIVE_SIDECARS=true"},
			[]string{
				"-config", i.path("config"), "-values", i.path("values"), "-mesh", i.path(meshFile),
				"-cert", i.path(certificateFile), "-key", i.path(keyFile), "-address", i.address(),
			},
			errors.Join(i.write("config", []byte(settings.Data["config"])), i.write("values", []byte(settings.Data["values"])))
	},
	serve: func(ctx context.Context, i *Injector, namespace string) error {
		_, err := i.cluster.Kubectl(ctx, "label", "namespace", namespace, "istio-injection=enabled")
		return err
	},
	shipped: func(ctx context.Context, i *Injector) (*appsv1.Deployment, *corev1.Service, error) {
		deployment, err := render[appsv1.Deployment](ctx, i, istiodChart, "templates/deployment.yaml", "--set", "global.hub=example.com/istio")
		if err != nil {
			return nil, nil, err
		}
		service, err := render[corev1.Service](ctx, i, istiodChart, "templates/service.yaml")
		return deployment, service, err
	},
}

// IstioTracing is the mesh's address for traces. The maps beside it would show an order that is not stable.
var IstioTracing = &Setting{
	Variable: "PROXY_CONFIG",
	set: func(_ context.Context, i *Injector, _, value string) error {
		return i.write(meshFile, []byte(`defaultConfig:
  tracing: {zipkin: {address: "`+value+`.example.com:9411"}}
  proxyMetadata: {ISTIO_META_DNS_CAPTURE: "true", EXIT_ON_ZERO_ACTIVE_CONNECTIONS: "true", SECRET_TTL: 12h}
  runtimeValues: {a: "1", b: "2", c: "3"}
`))
	},
}
