package cache

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Webhooks holds the cluster's MutatingWebhookConfigurations. Without the right to read them it is not Known.
type Webhooks = Store[*admissionv1.MutatingWebhookConfiguration]

// NewWebhooks returns an empty store.
func NewWebhooks(c client.WithWatch) *Webhooks {
	s := NewStore[*admissionv1.MutatingWebhookConfiguration](c, &admissionv1.MutatingWebhookConfigurationList{})
	s.Optional = true
	return s
}
