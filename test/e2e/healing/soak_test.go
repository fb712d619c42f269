package healing

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("The soak", func() {
	// It ends only where a spec ages the pods.
	const period = 5 * time.Minute
	soaking := HaveCondition("Healing", True, "Soaking")

	It("takes a pod each from two workloads, and no more until those have run for long enough", early, play(func(s *scene) {
		apps := []string{"a", "b", "c"}
		for _, app := range apps {
			s.run(s.Deployment(app, 2), 2)
		}
		s.run(s.Deployment("lone", 1), 1)
		s.inject(injector.Up)
		s.require(auto, Soak(period))
		Eventually(s.ctx, s.disruptions).Should(HaveLen(2))
		Eventually(s.ctx, s.reports).Should(HaveEach(soaking))
		Consistently(s.ctx, s.disruptions).Should(And(HaveLen(2), HaveEach(HaveField("Resource", "pods/eviction"))))

		s.Age(s.ctx, period)
		for _, app := range apps {
			s.podsEventually(app, ContainElement(And(BeReady(), HaveContainer(Sidecar))))
		}
		s.Age(s.ctx, period)
		for _, app := range apps {
			s.healed("deployment-"+app, 2)
		}
		s.healed("deployment-lone", 1)
	}))

	It("ends by itself", play(func(s *scene) {
		s.run(s.Deployment("web", 2), 2)
		s.inject(injector.Up)
		s.require(auto, Soak(4*time.Second))
		s.healed(web, 2)
		evictions := s.disruptions()
		Expect(evictions).To(HaveLen(2))
		// Readiness is stamped in whole seconds.
		Expect(evictions[1].Time.Sub(evictions[0].Time)).To(BeNumerically(">=", 3*time.Second))
	}))

	for text, behavior := range map[string]kubelet.Behavior{
		"crashes for good after it was ready": {CrashWith: Sidecar, CrashAfter: 3 * time.Second},
		"restarts while its pod stays ready":  {CrashWith: Sidecar, RestartEvery: 3 * time.Second},
	} {
		for place, native := range map[string]bool{"sidecar": false, "native sidecar": true} {
			It("makes a "+place+" that "+text+" cost one pod", slowUnless(native == (behavior.RestartEvery > 0)), play(func(s *scene) {
				history := s.run(s.Deployment("web", 3), 3)
				s.steer(behavior)
				s.inject(injector.Up, func(c *injector.Config) { c.Native = native })
				s.require(auto, Soak(period))
				s.stays(web, And(BeHeld("BackingOff"), haveAttempts(attempt("Evict", "Failed"))))
				Expect(history()).To(And(HaveField("LeastReady", 2), HaveField("Removed", HaveLen(1))))
			}))
		}
	}

	// halfInjected runs a pod that has long had the injector's sidecar, beside three without.
	halfInjected := func(s *scene) *injector.Injector {
		webhook := s.inject(injector.Up)
		deployment := s.Deployment("web", 1)
		s.run(deployment, 1)
		s.Age(s.ctx, period)
		s.turn(webhook, injector.Skipping)
		s.update(deployment, func() { deployment.Spec.Replicas = new(int32(4)) })
		s.AwaitPods(s.ctx, "web", 4)
		s.turn(webhook, injector.Up)
		return webhook
	}

	It("holds up no workload that has long had a pod with that sidecar", play(func(s *scene) {
		halfInjected(s)
		s.require(auto, Soak(period))
		s.healed(web, 4)
	}))

	It("takes a pod with another image of the sidecar for no proof", play(func(s *scene) {
		halfInjected(s).SetImage("example.com/sidecar:2")
		s.require(auto, Soak(period))
		s.stays(web, soaking)
		Expect(s.disruptions()).To(HaveLen(1))
	}))

	It("goes on under a new leader from the pods' own status", Serial, Slow, play(func(s *scene) {
		s.run(s.Deployment("web", 3), 3)
		s.inject(injector.Up)
		s.require(auto, Soak(period))
		s.eventually(web, soaking)
		s.probedByNewLeader()
		s.stays(web, soaking)
		Expect(s.disruptions()).To(HaveLen(1))

		s.withoutController(func() { s.Age(s.ctx, period) })
		s.healed(web, 3)
	}))

	It("holds up no StatefulSet whose members are all down until most have the sidecar", play(func(s *scene) {
		set := s.StatefulSet("ring", 3)
		set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
		s.run(set, 3)
		s.steer(kubelet.Behavior{CrashWithout: Sidecar, Quorum: 2})
		s.podsEventually("ring", haveReady(0))
		s.inject(injector.Up)
		s.require(auto, Soak(period))
		s.healed("statefulset-ring", 3)
	}))
})
