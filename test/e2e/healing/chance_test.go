package healing

import (
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("An injector that serves half of all calls", func() {
	// oneLacks runs a Deployment in which one pod lacks the sidecar, and then has the injector skip.
	oneLacks := func(s *scene, replicas int, skip func(*injector.Object) bool) {
		var calls atomic.Int64
		webhook := s.inject(injector.Up, func(c *injector.Config) { c.Skip = func(*injector.Object) bool { return calls.Add(1) == 1 } })
		s.run(maxUnavailable(s.Deployment("web", int32(replicas)), 0), replicas)
		Expect(s.pods("web")).To(haveSome(1, Not(HaveContainer(Sidecar))))
		webhook.Update(func(c *injector.Config) { c.Skip = skip })
	}
	neverMoreLack := func(s *scene, duration time.Duration) {
		GinkgoHelper()
		Eventually(s.ctx, func() int { return len(s.requests().DryRuns()) }).ShouldNot(BeZero())
		lacking := And(HaveField("ObjectMeta.DeletionTimestamp", BeNil()), Not(HaveContainer(Sidecar)))
		Consistently(s.ctx, s.Pods("web")).WithTimeout(duration).Should(Or(haveSome(0, lacking), haveSome(1, lacking)))
	}
	audit := Action(v1alpha1.ActionAudit)

	It("in turn, and so the first probe, brings no restart", play(func(s *scene) {
		var calls atomic.Int64
		oneLacks(s, 4, func(*injector.Object) bool { return calls.Add(1)%2 == 0 })
		s.require(Mode("Restart"), audit)
		neverMoreLack(s, 5*time.Second)
		s.holds(web, BeHeld("InjectorUnavailable"))
	}))

	for _, mode := range []v1alpha1.RemediationMode{"Restart", "Auto"} {
		It("by chance never leaves more than 1 pod of 20 without the sidecar, under "+string(mode), Slow, early, play(func(s *scene) {
			oneLacks(s, 20, injector.ByChance(0.5, GinkgoRandomSeed()))
			// It refuses every eviction, so that Auto too turns to a restart.
			s.budget("all", "web", 20)
			s.require(Mode(mode), audit)
			neverMoreLack(s, time.Minute)
		}))
	}

	noFailure := HaveField("Status.Healing.Attempts", Not(ContainElement(HaveField("Outcome", v1alpha1.OutcomeFailed))))

	It("fails no attempt whose replacement is refused at first, and then arrives", play(func(s *scene) {
		s.run(s.Deployment("web", 2), 2)
		var tries atomic.Int64
		webhook := s.inject(injector.Skipping, func(c *injector.Config) {
			// Kubernetes tries again after 5 ms, and doubles its wait, so the ninth try comes after a second.
			c.Skip = func(o *injector.Object) bool { return !o.DryRun && tries.Add(1) < 9 }
		})
		s.require(auto)
		s.turn(webhook, injector.Up)
		s.healed(web, 2)
		s.eventually(web, haveAttempts(attempt("Evict", "Healed"), attempt("Evict", "Healed")))
	}))

	It("by chance, under Deny, has all of 40 pods healed with no failed attempt", Slow, early, play(func(s *scene) {
		const workloads = 10
		for i := range workloads {
			s.run(s.Deployment(fmt.Sprint("app", i), 4), 4)
		}
		webhook := s.inject(injector.Skipping, func(c *injector.Config) { c.Skip = injector.ByChance(0.5, GinkgoRandomSeed()) })
		s.require(auto)
		s.turn(webhook, injector.Up)
		Eventually(s.ctx, s.reports).WithTimeout(150 * time.Second).Should(And(HaveLen(workloads), HaveEach(BeCompliant())))
		for i := range workloads {
			s.healed(fmt.Sprint("deployment-app", i), 4)
		}
		Expect(s.reports()).To(HaveEach(noFailure))
	}))
})
