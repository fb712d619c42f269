package model_test

import (
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestCalled(t *testing.T) {
	const service = `{service: {namespace: a, name: b}}`
	for name, c := range map[string]struct {
		into   model.Object
		object string
		called bool
	}{
		"a mutating webhook":       {&admissionv1.MutatingWebhookConfiguration{}, `webhooks: [{clientConfig: ` + service + `}]`, true},
		"a validating webhook":     {&admissionv1.ValidatingWebhookConfiguration{}, `webhooks: [{clientConfig: ` + service + `}]`, true},
		"a Service's URL":          {&admissionv1.ValidatingWebhookConfiguration{}, `webhooks: [{clientConfig: {url: "https://b.a.svc.cluster.local:8443/x"}}]`, true},
		"another URL":              {&admissionv1.ValidatingWebhookConfiguration{}, `webhooks: [{clientConfig: {url: "https://b.a.example.com"}}]`, false},
		"a conversion webhook":     {&model.CRD{}, `spec: {conversion: {webhook: {clientConfig: ` + service + `}}}`, true},
		"a CRD without one":        {&model.CRD{}, `spec: {conversion: {strategy: None}}`, false},
		"an aggregated API":        {&model.APIService{}, `spec: ` + service, true},
		"the API server's own API": {&model.APIService{}, `spec: {service: null}`, false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(yaml.Unmarshal([]byte(c.object), c.into)).To(Succeed())
			var want []types.NamespacedName
			if c.called {
				want = append(want, types.NamespacedName{Namespace: "a", Name: "b"})
			}
			g.Expect(model.Called(c.into)).To(ConsistOf(want))
		})
	}
}
