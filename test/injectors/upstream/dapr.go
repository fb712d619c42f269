package upstream

import (
	"context"
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const anchorsFile = "anchors.pem"

// Dapr is Dapr's sidecar injector.
var Dapr = &Project{
	Name:    "dapr",
	Presets: []string{"dapr"},
	Service: types.NamespacedName{Namespace: "dapr-system", Name: "dapr-sidecar-injector"},
	Ask: func(pod *corev1.PodTemplateSpec) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "dapr.io/enabled", "true")
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "dapr.io/app-id", pod.Labels["app"])
	},
	Served: hasContainers("daprd"),

	port: 4000,
	install: func(ctx context.Context, i *Injector) (*registrationv1.MutatingWebhookConfiguration, error) {
		if err := DaprTrustAnchors.set(ctx, i, "", "first"); err != nil {
			return nil, err
		}
		// The injector reads its Configuration for each pod.
		if _, err := i.cluster.Kubectl(ctx, "apply", "--server-side", "-f", i.built("module/charts/dapr/crds/configuration.yaml")); err != nil {
			return nil, err
		}
		return render[registrationv1.MutatingWebhookConfiguration](ctx, i,
			"charts/dapr", "charts/dapr_sidecar_injector/templates/dapr_sidecar_injector_webhook_config.yaml")
	},
	command: func(_ context.Context, i *Injector) (env, args []string, err error) {
		return []string{"SIDECAR_IMAGE=example.com/daprd:" + i.tag, "NAMESPACE=" + i.Service.Namespace, "KUBE_CLUSTER_DOMAIN=cluster.local"},
			[]string{"-cert", i.path(certificateFile), "-key", i.path(keyFile), "-trust-anchors", i.path(anchorsFile), "-port", fmt.Sprint(i.port)}, nil
	},
}

// DaprTrustAnchors is the bundle that Sentry would publish. The injector copies it without parsing it.
var DaprTrustAnchors = &Setting{
	Variable: "DAPR_TRUST_ANCHORS",
	set: func(_ context.Context, i *Injector, _, value string) error {
		return i.write(anchorsFile, []byte("-----BEGIN CERTIFICATE-----\n"+value+"\n-----END CERTIFICATE-----\n"))
	},
}
