package healing

import (
	"fmt"
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// denyEvictions has a webhook deny the namespace's evictions with a status code, until relent is called.
func (s *scene) denyEvictions(code int32) (relent func()) {
	var allowed atomic.Bool
	s.validatingWebhook("pods/eviction", s.here(), func(*admissionv1.AdmissionRequest) *metav1.Status {
		if allowed.Load() {
			return nil
		}
		return &metav1.Status{Code: code, Message: "not during a backup"}
	})
	Eventually(s.ctx, func() error {
		return env.Clientset.PolicyV1().Evictions(s.Name).Evict(s.ctx, &policyv1.Eviction{ObjectMeta: s.Meta("absent")})
	}).Should(MatchError(ContainSubstring("not during a backup")))
	return func() { allowed.Store(true) }
}

var _ = Describe("A webhook that denies evictions", func() {
	for _, code := range []int32{http.StatusForbidden, http.StatusTooManyRequests, http.StatusInternalServerError} {
		It(fmt.Sprintf("with status %d is quoted, and asked again until it relents", code), slowUnless(code == http.StatusTooManyRequests), play(func(s *scene) {
			s.run(s.Deployment("web", 2), 2)
			relent := s.denyEvictions(code)
			s.inject(injector.Up)
			s.require(auto)
			s.eventually(web, And(BeHeld("DisruptionBudget", "not during a backup"), HaveField("Status.Healing.Attempts", BeEmpty())))
			relent()
			s.healed(web, 2)
		}))
	}
})
