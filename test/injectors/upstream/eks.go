package upstream

import (
	"context"
	"fmt"
	"os"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"
)

const accountWithRole = "with-role"

// EKS is the webhook that gives a pod its ServiceAccount's IAM role.
var EKS = &Project{
	Name:            "eks",
	Presets:         []string{"eks-pod-identity"},
	Service:         types.NamespacedName{Namespace: "eks", Name: "pod-identity-webhook"},
	Ask:             func(pod *corev1.PodTemplateSpec) { pod.Spec.ServiceAccountName = accountWithRole },
	Served:          hasVolume("aws-iam-token"),
	AddsNoContainer: true,
	AsksByAccount:   true,

	port: 8443,
	install: func(_ context.Context, i *Injector) (*registrationv1.MutatingWebhookConfiguration, error) {
		text, err := os.ReadFile(i.built("module/deploy/mutatingwebhook.yaml"))
		if err != nil {
			return nil, err
		}
		var configuration registrationv1.MutatingWebhookConfiguration
		return &configuration, yaml.Unmarshal(text, &configuration)
	},
	// Both the variable and --compose-role-arn=false keep it from asking a metadata service.
	command: func(_ context.Context, i *Injector) (env, args []string, err error) {
		return []string{"AWS_EC2_METADATA_DISABLED=true"}, []string{
			"--in-cluster=false", "--compose-role-arn=false", "--kubeconfig", i.cluster.Kubeconfig,
			"--tls-cert", i.path(certificateFile), "--tls-key", i.path(keyFile), "--port", fmt.Sprint(i.port),
		}, nil
	},
	serve: func(ctx context.Context, i *Injector, namespace string) error {
		return i.create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: accountWithRole,
			Annotations: map[string]string{"eks.amazonaws.com/role-arn": "arn:aws:iam::000000000000:role/example"},
		}})
	},
}

// Associate gives EKS's webhook a Pod Identity association from the next Start on, in the file by which EKS does.
func (i *Injector) Associate(namespace, account string) error {
	const file = "associations.json"
	i.flags = []string{"--watch-container-credentials-config", i.path(file), "--container-credentials-full-uri", "http://agent.example.com/v1/credentials"}
	return i.write(file, fmt.Appendf(nil, `{"identities": [{"namespace": %q, "serviceAccount": %q}]}`, namespace, account))
}

// EKSRole is the role of the ServiceAccount that asks.
var EKSRole = &Setting{
	Variable: "AWS_ROLE_ARN",
	set:      patching("serviceaccount/"+accountWithRole, `metadata: {annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::000000000000:role/VALUE"}}`),
}
