package diagnose

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Webhook is one webhook of a configuration.
type Webhook struct {
	*admissionv1.MutatingWebhook
	Configuration string
	// Validating is set for one of a ValidatingWebhookConfiguration, whose fields a mutating one has too.
	Validating bool
}

// Kind is that of its configuration.
func (w Webhook) Kind() string {
	if w.Validating {
		return "ValidatingWebhookConfiguration"
	}
	return "MutatingWebhookConfiguration"
}

func (w Webhook) String() string {
	return fmt.Sprintf("webhook %s in %s %s", w.Name, w.Kind(), w.Configuration)
}

// FailsOpen tells whether a request goes on when the webhook cannot be called.
func (w Webhook) FailsOpen() bool {
	return ptr.Deref(w.FailurePolicy, admissionv1.Fail) == admissionv1.Ignore
}

// Timeout is how long the API server waits for its answer.
func (w Webhook) Timeout() time.Duration {
	return time.Duration(ptr.Deref(w.TimeoutSeconds, 10)) * time.Second
}

// Service is zero for a URL that names none.
func (w Webhook) Service() types.NamespacedName { return model.ServiceOf(w.ClientConfig) }

// ValidatingWebhooks lists those of a configuration.
func ValidatingWebhooks(c *admissionv1.ValidatingWebhookConfiguration) (hooks []Webhook) {
	for _, w := range c.Webhooks {
		hooks = append(hooks, Webhook{Configuration: c.Name, Validating: true, MutatingWebhook: &admissionv1.MutatingWebhook{
			Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy, TimeoutSeconds: w.TimeoutSeconds,
			NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchConditions: w.MatchConditions,
		}})
	}
	return hooks
}

// AllWebhooks keeps the order in which the API server calls them.
func AllWebhooks(configurations []*admissionv1.MutatingWebhookConfiguration) (hooks []Webhook) {
	for _, c := range configurations {
		for i := range c.Webhooks {
			hooks = append(hooks, Webhook{MutatingWebhook: &c.Webhooks[i], Configuration: c.Name})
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
		return injector.Service == nil || w.Service() != types.NamespacedName{Namespace: injector.Service.Namespace, Name: injector.Service.Name}
	})
}

// Concerns tells whether a configuration may be the injector's.
func Concerns(injector v1alpha1.Injector, c *admissionv1.MutatingWebhookConfiguration) bool {
	unnamed := injector.Service == nil && injector.WebhookConfiguration == ""
	return unnamed || c.Name == injector.WebhookConfiguration || len(Webhooks(injector, []*admissionv1.MutatingWebhookConfiguration{c})) > 0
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
