package diagnose

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

func bundle(t *testing.T, ends ...time.Time) (encoded []byte) {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	for _, end := range ends {
		template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: end}
		der, err := x509.CreateCertificate(nil, template, template, key.Public(), key)
		if err != nil {
			t.Fatal(err)
		}
		encoded = append(encoded, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return encoded
}

// meshWebhook takes the pods of namespaces with mesh=on.
func meshWebhook() *admissionv1.MutatingWebhookConfiguration {
	return &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "mesh"}, Webhooks: []admissionv1.MutatingWebhook{{
		Name:              "inject",
		ClientConfig:      admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "mesh", Name: "injector"}},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"mesh": "on"}}, ObjectSelector: &metav1.LabelSelector{},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
	}}}
}

func TestCanaryStandsFor(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}}
	in, out := Creating(pod, map[string]string{"mesh": "on"}), Creating(pod, nil)
	named := v1alpha1.Injector{Service: &v1alpha1.ServiceReference{Namespace: "mesh", Name: "injector"}}
	mesh := []*admissionv1.MutatingWebhookConfiguration{meshWebhook()}
	catchAll := meshWebhook()
	catchAll.Name, catchAll.Webhooks[0].ClientConfig.Service.Name, catchAll.Webhooks[0].NamespaceSelector = "other", "other", &metav1.LabelSelector{}
	for name, c := range map[string]struct {
		injector       v1alpha1.Injector
		configurations []*admissionv1.MutatingWebhookConfiguration
		pod            []Request
		want           bool
	}{
		"a pod that the webhook takes":          {named, mesh, []Request{in}, true},
		"a pod that it leaves out":              {named, mesh, []Request{out}, false},
		"though another webhook takes it":       {named, append(mesh[:1:1], catchAll), []Request{out}, false},
		"a pod that it takes once mutated":      {named, mesh, []Request{out, in}, true},
		"left out by all that the canary meets": {v1alpha1.Injector{}, mesh, []Request{out}, false},
		"taken by one that the canary meets":    {v1alpha1.Injector{}, mesh, []Request{in}, true},
		"no webhook is known":                   {named, nil, []Request{out}, true},
	} {
		if got := CanaryStandsFor(c.injector, c.configurations, in, c.pod...); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestDiagnose(t *testing.T) {
	type hook = admissionv1.MutatingWebhook
	now := time.Now()
	past, future := now.Add(-time.Hour), now.Add(time.Hour)
	others := &metav1.LabelSelector{MatchLabels: map[string]string{"team": "other"}}
	condition := func(expression string) func(*Evidence, *hook) {
		return func(_ *Evidence, w *hook) {
			w.MatchConditions = []admissionv1.MatchCondition{{Name: "only-some", Expression: expression}}
		}
	}
	badHandshake := func(Webhook) error { return errors.New("unknown authority") }
	for name, c := range map[string]struct {
		change func(*Evidence, *hook)
		cause  v1alpha1.Cause
		says   string
	}{
		"nothing to be seen":  {func(*Evidence, *hook) {}, "Skipped", "probably called webhook inject"},
		"another Service's":   {func(_ *Evidence, w *hook) { w.ClientConfig.Service.Name = "other" }, "WebhookMissing", "Service mesh/injector"},
		"a name that is gone": {func(e *Evidence, _ *hook) { e.Injector.WebhookConfiguration = "gone" }, "WebhookMissing", "gone does not exist"},
		"the Service by URL": {func(_ *Evidence, w *hook) {
			w.ClientConfig = admissionv1.WebhookClientConfig{URL: new("https://injector.mesh.svc:8443/x")}
		}, "Skipped", "probably"},
		"no right to look":         {func(e *Evidence, _ *hook) { e.Readable, e.Configurations = false, nil }, "Skipped", "list and watch"},
		"unnamed, and none at all": {func(e *Evidence, _ *hook) { e.Injector.Service, e.Configurations = nil, nil }, "WebhookMissing", "CREATE of pods"},
		"unnamed is not dialled":   {func(e *Evidence, _ *hook) { e.Injector.Service, e.Handshake = nil, badHandshake }, "Skipped", "Set spec.injector.service"},
		"rules":                    {func(_ *Evidence, w *hook) { w.Rules[0].Resources = []string{"services"} }, "NotMatched", "rules"},
		"namespaceSelector":        {func(_ *Evidence, w *hook) { w.NamespaceSelector = others }, "NotMatched", "namespaceSelector"},
		"objectSelector":           {func(_ *Evidence, w *hook) { w.ObjectSelector = others }, "NotMatched", "team=other"},
		"a false condition":        {condition(`object.metadata.labels.team == "other"`), "NotMatched", "only-some"},
		"a true condition":         {condition(`object.metadata.labels.team == "shop"`), "Skipped", ""},
		"a condition that errs":    {condition(`object.spec.dnsPolicy == "None"`), "Skipped", ""},
		"a condition on callers":   {condition(`request.userInfo.?username.orValue("") == "x"`), "Skipped", ""},
		"no endpoints":             {func(e *Evidence, _ *hook) { e.Service.NoEndpoints = true }, "NoEndpoints", "no ready endpoints"},
		"an expired bundle":        {func(_ *Evidence, w *hook) { w.ClientConfig.CABundle = bundle(t, past) }, "CertificateInvalid", "expired"},
		"a rotated bundle":         {func(_ *Evidence, w *hook) { w.ClientConfig.CABundle = bundle(t, past, future) }, "Skipped", ""},
		"a wrong CA":               {func(e *Evidence, _ *hook) { e.Handshake, e.Gained = badHandshake, []string{"x"} }, "CertificateInvalid", "unknown authority"},
		"the whole timeout":        {func(e *Evidence, _ *hook) { e.Took = 10 * time.Second }, "TimedOut", "10s"},
		"merely slow":              {func(e *Evidence, _ *hook) { e.Took = 9 * time.Second }, "Skipped", ""},
		"another name":             {func(e *Evidence, _ *hook) { e.Gained = []string{"proxy"} }, "WrongName", "gains container proxy, but not sidecar"},
		"failing closed":           {func(e *Evidence, _ *hook) { e.CallError = "connection refused" }, "Skipped", "connection refused"},
	} {
		configuration := meshWebhook()
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Labels: map[string]string{"team": "shop"}}}
		e := Evidence{
			Now: now, Injector: v1alpha1.Injector{Service: &v1alpha1.ServiceReference{Namespace: "mesh", Name: "injector"}},
			Configurations: []*admissionv1.MutatingWebhookConfiguration{configuration}, Readable: true,
			Request: Creating(pod, map[string]string{"mesh": "on"}), Missing: []string{"sidecar"},
		}
		c.change(&e, &configuration.Webhooks[0])
		if got := Diagnose(e); got.Cause != c.cause || !strings.Contains(got.Message, c.says) {
			t.Errorf("%s: got %+v, want %s with %q", name, got, c.cause, c.says)
		}
	}
}
