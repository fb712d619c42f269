package healing

import (
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// Slow enough that a second disruption would overlap the first.
var sluggish = kubelet.Behavior{StartDelay: 500 * time.Millisecond, StopDelay: 200 * time.Millisecond}

var _ = Describe("Auto", func() {
	It("heals a lone replica with no moment without a ready pod", play(func(s *scene) {
		history := s.run(s.Deployment("web", 1), 1)
		undo := s.steerWhere(s.withSidecar, kubelet.Behavior{NeverReady: true})
		s.inject(injector.Up)
		s.require(auto)
		s.stays(web, HaveCondition("Healing", True, "Restarting"))
		undo()
		s.healed(web, 1)
		s.stays(web, haveAttempts(attempt("Restart", "Healed")))
		Expect(history()).To(And(HaveField("LeastReady", 1), HaveField("Evicted", BeEmpty())))
		Expect(s.disruptions()).To(HaveExactElements(HaveField("Resource", "deployments")))
		Eventually(s.ctx, s.Events("Deployment", "web")).Should(ContainElements(
			HaveField("Reason", "SidecarMissing"), HaveField("Reason", "Restarting"), HaveField("Reason", "SidecarPresent")))
	}))

	for kind, build := range map[string]func(*scene) client.Object{
		"Deployment":            func(s *scene) client.Object { return s.Deployment("web", 3) },
		"ReplicaSet":            func(s *scene) client.Object { return s.ReplicaSet("web", 3) },
		"ReplicationController": func(s *scene) client.Object { return s.ReplicationController("web", 3) },
		"DaemonSet":             func(s *scene) client.Object { return s.DaemonSet("web") },
	} {
		It("evicts the pods of a "+kind+" one by one", play(func(s *scene) {
			history := s.run(build(s), 3)
			s.steer(sluggish)
			s.inject(injector.Up)
			s.require(auto)
			s.healed(strings.ToLower(kind)+"-web", 3)
			Expect(history()).To(And(HaveField("LeastReady", 2), HaveField("Evicted", HaveLen(3)), HaveField("Created", HaveLen(3))))
		}))
	}

	It("evicts the pods under an Argo Rollout one by one, and reports on the Rollout", play(func(s *scene) {
		history := s.run(underRollout(s.ReplicaSet("web", 3)), 3)
		s.steer(sluggish)
		s.inject(injector.Up)
		s.require(auto)
		s.podsEventually("web", HavePods(3, BeReady(), HaveContainer(Sidecar)))
		s.eventually(s.rolloutReport(), And(BeCompliant(), HaveField("Status.Workload.Kind", "Rollout")))
		Expect(history()).To(And(HaveField("LeastReady", 2), HaveField("Evicted", HaveLen(3))))
	}))

	It("heals a StatefulSet with claims from the top down", play(func(s *scene) {
		history := s.run(s.StatefulSet("db", 3), 3)
		s.steer(sluggish)
		s.inject(injector.Up)
		s.require(auto)
		s.healed("statefulset-db", 3)
		Expect(history()).To(And(HaveField("LeastReady", 2), HaveField("Evicted", HaveExactElements("db-2", "db-1", "db-0"))))
	}))

	It("heals a crash-looping StatefulSet from the lowest ordinal up", play(func(s *scene) {
		history := s.run(s.StatefulSet("db", 3), 3)
		s.steer(kubelet.Behavior{CrashWithout: Sidecar})
		s.podsEventually("db", haveReady(0))
		s.inject(injector.Up)
		s.require(auto)
		s.healed("statefulset-db", 3)
		Expect(history().Evicted).To(HaveExactElements("db-0", "db-1", "db-2"))
		Expect(s.healing("statefulset-db").Attempts).To(HaveEach(HaveField("Pods", HaveLen(1))))
	}))

	It("evicts unready violators together", play(func(s *scene) {
		s.run(s.Deployment("web", 3), 3)
		s.steer(kubelet.Behavior{CrashWithout: Sidecar})
		s.podsEventually("web", haveReady(0))
		s.inject(injector.Up)
		s.require(auto)
		s.healed(web, 3)
		s.eventually(web, haveAttempts(And(attempt("Evict", "Healed"), HaveField("Pods", HaveLen(3)))))
	}))

	for text, crashing := range map[string]int{"wholly": 3, "partly": 2} {
		It("restarts a "+text+" crash-looping Deployment whose budget refuses every eviction", play(func(s *scene) {
			s.run(s.Deployment("web", 3), 3)
			for _, pod := range s.pods("web")[:crashing] {
				s.steer(kubelet.Behavior{CrashWithout: Sidecar}, pod.Name)
			}
			s.podsEventually("web", haveReady(3-crashing))
			s.budget("web", "web", 2)
			history := s.record("web")
			s.inject(injector.Up)
			s.require(auto)
			s.healed(web, 3)
			Expect(history()).To(And(HaveField("LeastReady", 3-crashing), HaveField("Evicted", BeEmpty())))
		}))
	}

	It("restarts a Deployment whose budget allows no disruption, and keeps that budget", play(func(s *scene) {
		history := s.run(s.Deployment("web", 2), 2)
		s.budget("web", "web", 2)
		s.steer(sluggish)
		s.inject(injector.Up)
		s.require(auto)
		s.healed(web, 2)
		Expect(history()).To(And(HaveField("LeastReady", 2), HaveField("Evicted", BeEmpty())))
	}))

	It("evicts, and does not restart, where a budget has room", play(func(s *scene) {
		history := s.run(s.Deployment("web", 3), 3)
		s.budget("web", "web", 2)
		s.inject(injector.Up)
		s.require(auto)
		s.healed(web, 3)
		Expect(history()).To(And(HaveField("LeastReady", 2), HaveField("Evicted", HaveLen(3))))
		Expect(s.disruptions()).To(HaveEach(HaveField("Resource", "pods/eviction")))
	}))

	It("uses all of a large workload's budget, and reads neither all its pods nor all budgets for each eviction", play(func(s *scene) {
		const pods, kept = 24, 18
		history := s.run(s.Deployment("web", pods), pods)
		s.budget("web", "web", kept)
		s.steer(sluggish)
		s.inject(injector.Up)
		s.require(auto)
		s.healed(web, pods)
		Expect(history()).To(And(HaveField("LeastReady", BeNumerically(">=", kept)), HaveField("Evicted", HaveLen(pods))))
		// On a slow API server, a group's first replacement is ready before its last pod has gone.
		Expect(s.healing(web).Attempts).To(ContainElement(HaveField("DisruptedPods", BeNumerically(">", 2))))

		wholeLists := s.requests().Where(func(r cluster.Request) bool { return r.Verb == "list" && r.Name == "" })
		Expect(wholeLists.On("poddisruptionbudgets")).To(BeEmpty())
		// Where its watch cannot be shown to be current, it does list the pods.
		Expect(len(wholeLists.On("pods"))).To(BeNumerically("<", len(s.healing(web).Attempts)))
	}))
})

var _ = Describe("Evict", func() {
	It("accepts the gap of a lone replica", play(func(s *scene) {
		history := s.run(s.StatefulSet("db", 1), 1)
		s.inject(injector.Up)
		s.require(evicting)
		s.healed("statefulset-db", 1)
		Expect(history().Evicted).To(HaveExactElements("db-0"))
	}))

	It("takes no second pod while the first is terminating", play(func(s *scene) {
		history := s.run(s.Deployment("web", 2), 2)
		undo := s.steer(kubelet.Behavior{StopDelay: time.Hour})
		s.inject(injector.Up)
		s.require(evicting)
		s.podsEventually("web", ContainElement(And(BeReady(), HaveContainer(Sidecar))))
		s.stays(web, HaveCondition("Healing", True, "Evicting"))
		Expect(history().Evicted).To(HaveLen(1))
		undo()
		s.healed(web, 2)
	}))

})

var _ = Describe("Restart", func() {
	for kind, build := range map[string]func(*scene) client.Object{
		"Deployment":  func(s *scene) client.Object { return maxUnavailable(s.Deployment("web", 3), 1) },
		"StatefulSet": func(s *scene) client.Object { return s.StatefulSet("web", 3) },
		"DaemonSet":   func(s *scene) client.Object { return s.DaemonSet("web") },
	} {
		It("rolls a "+kind+" once", play(func(s *scene) {
			history, report := s.run(build(s), 3), strings.ToLower(kind)+"-web"
			s.inject(injector.Up)
			s.require(Mode("Restart"))
			s.healed(report, 3)
			s.stays(report, haveAttempts(attempt("Restart", "Healed")))
			Expect(s.pods("web")).To(HaveEach(HaveField("ObjectMeta.Annotations", HaveKey(restartedAt))))
			Expect(history()).To(And(HaveField("LeastReady", BeNumerically(">=", 2)), HaveField("Evicted", BeEmpty())))
			Expect(s.disruptions()).To(HaveLen(1))
		}))
	}

	It("keeps to a budget, or says that it cannot", play(func(s *scene) {
		history := s.run(s.Deployment("surging", 2), 2)
		s.run(maxUnavailable(s.Deployment("web", 2), 1), 2)
		s.run(s.StatefulSet("db", 2), 2)
		for _, app := range []string{"surging", "web", "db"} {
			s.budget("keep-"+app, app, 2)
		}
		s.inject(injector.Up)
		s.require(Mode("Restart"))
		s.healed("deployment-surging", 2)
		s.eventually("statefulset-db", BeHeld("DisruptionBudget", "keep-db"))
		s.stays(web, BeHeld("DisruptionBudget", "keep-web"))
		Expect(s.disruptions()).To(HaveExactElements(HaveField("Name", "surging")))
		Expect(history().LeastReady).To(Equal(2))
	}))

	It("heals a crash-looping StatefulSet, whose rollout alone would wait for ever", play(func(s *scene) {
		s.run(s.StatefulSet("db", 2), 2)
		s.steer(kubelet.Behavior{CrashWithout: Sidecar})
		s.podsEventually("db", haveReady(0))
		s.inject(injector.Up)
		s.require(Mode("Restart"))
		s.healed("statefulset-db", 2)
	}))
})

var _ = Describe("target Deployment", func() {
	target := func(spec *v1alpha1.SidecarRequirementSpec) { spec.Target = v1alpha1.TargetDeployment }
	likeJaeger := func(c *injector.Config) { c.Deployments = true }

	for _, mode := range []v1alpha1.RemediationMode{"Restart", "Auto"} {
		It("sends the Deployment through the injector once it works, under "+string(mode), play(func(s *scene) {
			deployment := s.AskingDeployment("web", 1)
			history := s.run(deployment, 1)
			webhook := s.inject(injector.Refusing, likeJaeger)
			s.require(Mode(mode), target)
			s.holds(web, BeHeld("InjectorUnavailable"))

			s.turn(webhook, injector.Up)
			s.healed(web, 1)
			s.stays(web, haveAttempts(attempt("Reinject", "Healed")))
			Expect(env.Live(deployment)(s.ctx)).To(And(
				HaveField("ObjectMeta.Annotations", HaveKey(v1alpha1.AnnotationReinjectAt)),
				HaveField("Spec.Template.ObjectMeta.Annotations", BeEmpty())))
			Expect(s.disruptions()).To(HaveExactElements(HaveField("Resource", "deployments")))
			Expect(history().LeastReady).To(Equal(1))
		}))
	}

	It("counts that write as a restart, which Auto makes of no Recreate or protected Deployment", play(func(s *scene) {
		s.run(recreate(s.AskingDeployment("web", 2)), 2)
		s.run(s.AskingDeployment("api", 1, Annotated(v1alpha1.AnnotationDoNotHeal, "true")), 1)
		s.inject(injector.Up, likeJaeger)
		s.require(auto, target)
		s.eventually("deployment-api", BeHeld("Protected"))
		s.holds(web, BeHeld("LastReadyPod", "RollingUpdate"))
	}))

	It("frees a rollout whose new pods crash without the sidecar", play(func(s *scene) {
		deployment := s.AskingDeployment("web", 2)
		history := s.run(deployment, 2)
		s.steerWhere(kubelet.Labelled(s.Name, "edition", "2"), kubelet.Behavior{CrashWithout: Sidecar})
		s.update(deployment, func() { deployment.Spec.Template.Labels["edition"] = "2" })
		s.podsEventually("web", HaveLen(3))
		s.inject(injector.Up, likeJaeger)
		s.require(auto, target)
		s.healed(web, 2)
		Expect(history().LeastReady).To(Equal(2))
	}))

	It("backs off where the write gains nothing", play(func(s *scene) {
		s.run(s.AskingDeployment("web", 1), 1)
		s.inject(injector.Up, likeJaeger, onlyDryRuns)
		s.require(auto, target)
		s.stays(web, And(BeHeld("BackingOff", "without the sidecar"), haveAttempts(attempt("Reinject", "Failed"))))
	}))
})
