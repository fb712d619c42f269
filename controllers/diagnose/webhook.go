package diagnose

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Webhook is one webhook of a configuration.
type Webhook struct {
	*admissionv1.MutatingWebhook
	Configuration string
}

func (w Webhook) String() string {
	return fmt.Sprintf("webhook %s in MutatingWebhookConfiguration %s", w.Name, w.Configuration)
}

// AllWebhooks keeps the order in which the API server calls them.
func AllWebhooks(configurations []*admissionv1.MutatingWebhookConfiguration) (hooks []Webhook) {
	for _, c := range configurations {
		for i := range c.Webhooks {
			hooks = append(hooks, Webhook{&c.Webhooks[i], c.Name})
		}
	}
	slices.SortStableFunc(hooks, func(a, b Webhook) int { return cmp.Compare(a.Configuration, b.Configuration) })
	return hooks
}

// Webhooks returns those that a requirement names as its injector's.
func Webhooks(injector v1alpha1.Injector, configurations []*admissionv1.MutatingWebhookConfiguration) []Webhook {
	return slices.DeleteFunc(AllWebhooks(configurations), func(w Webhook) bool {
		if injector.WebhookConfiguration != "" {
			return w.Configuration != injector.WebhookConfiguration
		}
		return injector.Service == nil || !w.leadsTo(*injector.Service)
	})
}

// Concerns tells whether a configuration may be the injector's.
func Concerns(injector v1alpha1.Injector, c *admissionv1.MutatingWebhookConfiguration) bool {
	unnamed := injector.Service == nil && injector.WebhookConfiguration == ""
	return unnamed || c.Name == injector.WebhookConfiguration || len(Webhooks(injector, []*admissionv1.MutatingWebhookConfiguration{c})) > 0
}

func (w Webhook) leadsTo(service v1alpha1.ServiceReference) bool {
	if s := w.ClientConfig.Service; s != nil {
		return s.Namespace == service.Namespace && s.Name == service.Name
	}
	return w.ClientConfig.URL != nil && model.ServiceAt(*w.ClientConfig.URL) == types.NamespacedName{Namespace: service.Namespace, Name: service.Name}
}

// Address is where the webhook is called. Its certificate must be valid for the host.
func (w Webhook) Address() (host, port string) {
	switch c := w.ClientConfig; {
	case c.Service != nil && c.Service.Port != nil:
		port = fmt.Sprint(*c.Service.Port)
		fallthrough
	case c.Service != nil:
		host = c.Service.Name + "." + c.Service.Namespace + ".svc"
	case c.URL != nil:
		if u, err := url.Parse(*c.URL); err == nil {
			host, port = u.Hostname(), u.Port()
		}
	}
	return host, cmp.Or(port, "443")
}
