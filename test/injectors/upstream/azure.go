package upstream

import (
	"context"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const azureTenant = "00000000-0000-0000-0000-000000000000"

// Azure is the webhook of Azure workload identity.
var Azure = &Project{
	Name:    "azure",
	Presets: []string{"azure-workload-identity"},
	Service: types.NamespacedName{Namespace: "azure-workload-identity-system", Name: "azure-wi-webhook-webhook-service"},
	Ask: func(pod *corev1.PodTemplateSpec) {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, "azure.workload.identity/use", "true")
	},
	Served:          hasVolume("azure-workload-identity-reserved-"),
	AddsNoContainer: true,

	// It has no flag for its port.
	port: 9443,
	install: func(ctx context.Context, i *Injector) (*registrationv1.MutatingWebhookConfiguration, error) {
		return render[registrationv1.MutatingWebhookConfiguration](ctx, i, "charts/workload-identity-webhook",
			"templates/azure-wi-webhook-mutating-webhook-configuration-mutatingwebhookconfiguration.yaml", "--set", "azureTenantID="+azureTenant)
	},
	command: func(_ context.Context, i *Injector) (env, args []string, err error) {
		return []string{"AZURE_TENANT_ID=" + azureTenant, "AZURE_ENVIRONMENT=AzurePublicCloud"},
			[]string{"--disable-cert-rotation", "--webhook-cert-dir", i.dir}, nil
	},
}

// AzureClient is the identity of a namespace's default ServiceAccount.
var AzureClient = &Setting{
	Variable: "AZURE_CLIENT_ID",
	set:      patching("serviceaccount/default", `metadata: {annotations: {azure.workload.identity/client-id: VALUE}}`),
}
