package healing

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("Slow start", func() {
	// It ends only where a spec ages the pods.
	const period = 5 * time.Minute
	soaking := HaveCondition("Healing", True, "Soaking")

	It("puts two pods at risk, and two more for each pair of survivors", early, play(func(s *scene) {
		apps := []string{"a", "b", "c", "d"}
		for _, app := range apps {
			s.run(s.Deployment(app, 2), 2)
		}
		s.run(s.Deployment("lone", 1), 1)
		s.inject(injector.Up)
		s.require(auto, Soak(period))
		// The restart goes last.
		for _, evictions := range []int{2, 6} {
			Eventually(s.ctx, s.disruptions).Should(HaveLen(evictions))
			Eventually(s.ctx, s.reports).Should(HaveEach(Or(soaking, BeCompliant())))
			Consistently(s.ctx, s.disruptions).Should(And(HaveLen(evictions), HaveEach(HaveField("Resource", "pods/eviction"))))
			s.Age(s.ctx, period)
		}
		s.healed("deployment-lone", 1)
		s.Age(s.ctx, period)
		for _, app := range apps {
			s.healed("deployment-"+app, 2)
		}
	}))

	It("ends by itself, also on a node whose clock is ahead", play(func(s *scene) {
		s.steer(kubelet.Behavior{ClockAhead: time.Hour})
		s.run(s.Deployment("web", 2), 2)
		s.inject(injector.Up)
		s.require(auto, Soak(4*time.Second))
		s.healed(web, 2)
		evictions := s.disruptions()
		Expect(evictions).To(HaveLen(2))
		Expect(evictions[1].Time.Sub(evictions[0].Time)).To(BeNumerically(">=", 4*time.Second))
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

	// afterOutage runs a pod that has long had the injector's sidecar, and then has the workloads start without it.
	afterOutage := func(s *scene, start func(healthy *appsv1.Deployment)) {
		webhook := s.inject(injector.Up)
		healthy := s.Deployment("web", 1)
		s.run(healthy, 1)
		s.Age(s.ctx, time.Hour)
		s.turn(webhook, injector.Skipping)
		start(healthy)
		s.turn(webhook, injector.Up)
	}
	scale := func(s *scene, d *appsv1.Deployment, replicas int) {
		s.update(d, func() { d.Spec.Replicas = new(int32(replicas)) })
		s.AwaitPods(s.ctx, d.Name, replicas)
	}
	crashNewSidecars := func(s *scene) {
		old := s.pods("web")
		s.steerWhere(func(pod *corev1.Pod) bool {
			return pod.Namespace == s.Name && !slices.ContainsFunc(old, func(p corev1.Pod) bool { return p.UID == pod.UID })
		}, kubelet.Behavior{CrashWith: Sidecar, CrashAfter: 3 * time.Second})
	}

	It("heals a lone violator among healthy pods at once", play(func(s *scene) {
		afterOutage(s, func(d *appsv1.Deployment) { scale(s, d, 2) })
		s.require(auto, Soak(period))
		s.healed(web, 2)
	}))

	It("takes no old healthy pod for proof: a sidecar that crashes darkens two of eight lone replicas", early, play(func(s *scene) {
		afterOutage(s, func(*appsv1.Deployment) {
			for i := range 8 {
				s.run(s.Deployment(fmt.Sprint("lone-", i), 1), 1)
			}
		})
		crashNewSidecars(s)
		s.require(auto, DefaultSoak)
		Eventually(s.ctx, s.reports).Should(ContainElements(beUnhealthy("lone"), beUnhealthy("lone")))
		Consistently(s.ctx, s.disruptions).Should(HaveLen(2))
	}))

	It("nor does it cost a Deployment with such a pod, and a generous budget, more than one", play(func(s *scene) {
		afterOutage(s, func(d *appsv1.Deployment) { scale(s, d, 12) })
		s.budget("web", "web", 6)
		crashNewSidecars(s)
		history := s.record("web")
		requirement := s.require(auto, DefaultSoak)
		s.stays(web, And(BeHeld("BackingOff"), HaveCondition("Compliant", False, "SidecarMissing", "has since restarted or stopped being ready")))
		Expect(history()).To(And(HaveField("LeastReady", 11), HaveField("Removed", HaveLen(1))))
		Eventually(s.ctx, env.Live(requirement)).Should(HaveField("Status.HealingFailedAt", Equal(s.healing(web).Attempts[0].FinishedAt)))
	}))

	It("takes back a restart whose sidecar crashes", early, play(func(s *scene) {
		deployment := maxUnavailable(s.Deployment("web", 8), 0)
		deployment.Spec.MinReadySeconds, deployment.Spec.Strategy.RollingUpdate.MaxSurge = 2, new(intstr.FromInt32(1))
		s.run(deployment, 8)
		s.steer(kubelet.Behavior{CrashWith: Sidecar, CrashAfter: 5 * time.Second})
		s.inject(injector.Up)
		s.require(Mode(v1alpha1.ModeRestart), Soak(period))
		s.eventually(web, And(BeHeld("BackingOff"), haveAttempts(And(attempt("Restart", "Failed"), HaveField("TakenBack", true)))))
		Eventually(s.ctx, env.Live(deployment)).Should(HaveField("Spec.Template", deployment.Spec.Template))
		Consistently(s.ctx, s.Pods("web")).Should(WithTransform(func(pods []corev1.Pod) int {
			return len(slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return s.withSidecar(&pod) }))
		}, BeNumerically(">=", 5)))
	}))

	It("takes neither a scale-up nor a drain for a failure", play(func(s *scene) {
		deployment := s.Deployment("web", 3)
		s.run(deployment, 3)
		s.inject(injector.Up)
		s.require(auto, Soak(period))
		s.eventually(web, soaking)
		undo := s.steer(kubelet.Behavior{StartDelay: time.Hour})
		s.update(deployment, func() { deployment.Spec.Replicas = new(int32(4)) })
		s.podsEventually("web", HaveLen(4))
		env.Delete(s.ctx, &corev1.Pod{ObjectMeta: s.Meta(s.healing(web).Replacements[0].Name)})
		s.eventually(web, HaveField("Status.Healing.Replacements", ConsistOf(HaveField("Unstaked", true))))
		undo()
		s.stays(web, And(soaking, haveAttempts(attempt("Evict", "Healed"), attempt("Evict", "Healed"))))
	}))

	evictedByItsNode := func(while func(*scene, func())) func(context.Context) {
		return play(func(s *scene) {
			s.run(s.Deployment("web", 3), 3)
			s.inject(injector.Up)
			s.require(auto, Soak(period))
			s.eventually(web, soaking)
			while(s, func() {
				replacement := &corev1.Pod{ObjectMeta: s.Meta(s.healing(web).Replacements[0].Name)}
				s.steer(kubelet.Behavior{Finish: corev1.PodFailed}, replacement.Name)
				Eventually(s.ctx, env.Live(replacement)).Should(HaveField("Status.Phase", corev1.PodFailed))
			})
			s.stays(web, And(BeHeld("BackingOff"), haveAttempts(attempt("Evict", "Failed"))))
		})
	}
	It("takes a replacement that its node evicts for a failure", evictedByItsNode(func(_ *scene, evict func()) { evict() }))
	It("does so too where no watch saw that eviction", Serial, Slow, evictedByItsNode((*scene).withoutController))

	It("goes on under a new leader, which neither invents survivors nor forgets them", Serial, Slow, play(func(s *scene) {
		s.run(s.Deployment("web", 8), 8)
		s.inject(injector.Up)
		s.require(auto, Soak(period))
		s.eventually(web, soaking)
		s.probedByNewLeader()
		s.stays(web, soaking)
		Expect(s.disruptions()).To(HaveLen(1))

		s.Age(s.ctx, period)
		s.eventually(web, And(soaking, HaveField("Status.Healing.Replacements", HaveLen(3))))
		s.withoutController(func() { s.Age(s.ctx, period) })
		Eventually(s.ctx, s.disruptions).Should(HaveLen(7))
		Consistently(s.ctx, s.disruptions).Should(HaveLen(7))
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
