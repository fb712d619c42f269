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

// reviewEvictions has a webhook answer the namespace's evictions.
func (s *scene) reviewEvictions(deny func() *metav1.Status) {
	const absent, loaded = "absent", "the webhook is loaded"
	s.validatingWebhook("pods/eviction", s.here(), func(request *admissionv1.AdmissionRequest) *metav1.Status {
		if request.Name == absent {
			return &metav1.Status{Message: loaded}
		}
		return deny()
	})
	Eventually(s.ctx, func() error {
		return env.Clientset.PolicyV1().Evictions(s.Name).Evict(s.ctx, &policyv1.Eviction{ObjectMeta: s.Meta(absent)})
	}).Should(MatchError(ContainSubstring(loaded)))
}

// denyEvictions has a webhook deny the namespace's evictions with a status code, until relent is called.
func (s *scene) denyEvictions(code int32) (relent func()) {
	var allowed atomic.Bool
	s.reviewEvictions(func() *metav1.Status {
		if allowed.Load() {
			return nil
		}
		return &metav1.Status{Code: code, Message: "not during a backup"}
	})
	return func() { allowed.Store(true) }
}

var _ = It("A group of evictions goes on after one of them has outlasted its probe", early, play(func(s *scene) {
	history := s.run(s.Deployment("web", 4), 4)
	s.budget("web", "web", 1)
	var evictions atomic.Int32
	ended := make(chan struct{})
	defer close(ended)
	s.reviewEvictions(func() *metav1.Status {
		if evictions.Add(1) == 2 {
			<-ended
		}
		return nil
	})
	s.inject(injector.Up)
	s.require(auto)
	s.healed(web, 4)
	Expect(evictions.Load()).To(BeNumerically(">", 4))
	Expect(history()).To(And(HaveField("LeastReady", BeNumerically(">=", 1)), HaveField("Evicted", HaveLen(4))))
}))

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
