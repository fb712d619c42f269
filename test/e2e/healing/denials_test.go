package healing

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// denyEvictions has a webhook deny the namespace's evictions with a status code, until relent is called.
func (s *scene) denyEvictions(code int32) (relent func()) {
	var allowed atomic.Bool
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil {
			http.Error(w, "expected an AdmissionReview", http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: allowed.Load(), Result: &metav1.Status{Code: code, Message: "not during a backup"}}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) //nolint:errchkjson // a broken answer fails the spec
	}))
	webhook := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: s.Name}, Webhooks: []registrationv1.ValidatingWebhook{{
		Name: "evictions.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
		ClientConfig: registrationv1.WebhookClientConfig{
			URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
		},
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Name}},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/eviction"}},
		}},
	}}}
	s.create(webhook)
	s.atEnd(func() {
		env.Delete(s.ctx, webhook)
		server.Close()
	})
	Eventually(s.ctx, func() error {
		return env.Clientset.PolicyV1().Evictions(s.Name).Evict(s.ctx, &policyv1.Eviction{ObjectMeta: s.Meta("absent")})
	}).Should(MatchError(ContainSubstring("not during a backup")))
	return func() { allowed.Store(true) }
}

var _ = Describe("A webhook that denies evictions", func() {
	for _, code := range []int32{http.StatusForbidden, http.StatusTooManyRequests, http.StatusInternalServerError} {
		scenario(fmt.Sprintf("with status %d is quoted, and asked again until it relents", code), together, func(s *scene) {
			s.run(s.Deployment("web", 2), 2)
			relent := s.denyEvictions(code)
			s.inject(injector.Up)
			s.require(auto)
			s.eventually(web, And(BeHeld("DisruptionBudget", "not during a backup"), HaveField("Status.Healing.Attempts", BeEmpty())))
			relent()
			s.healed(web, 2)
		})
	}
})
