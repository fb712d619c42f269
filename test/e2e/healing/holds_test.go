package healing

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// hold is a workload of ready violators that must be left as it is.
type hold struct {
	mode   v1alpha1.RemediationMode
	report string
	setUp  func(*scene)
	says   types.GomegaMatcher
}

func (s *scene) paused(replicas int) {
	deployment := s.Deployment("web", int32(replicas))
	s.run(deployment, replicas)
	s.update(deployment, func() { deployment.Spec.Paused = true })
}

var holdsByText = map[string]hold{
	"a one-replica StatefulSet": {
		"Auto", "statefulset-db", func(s *scene) { s.run(s.StatefulSet("db", 1), 1) },
		BeHeld("LastReadyPod", "db-0", "Add a replica"),
	},
	"a paused Deployment": {"Restart", web, func(s *scene) { s.paused(2) }, BeHeld("CannotRestart", "paused", "kubectl rollout resume")},
	"a crash-looping StatefulSet whose budget allows nothing": {
		"Auto", "statefulset-db", func(s *scene) {
			s.run(s.StatefulSet("db", 2), 2)
			s.steer(kubelet.Behavior{CrashWithout: Sidecar})
			s.podsEventually("db", haveReady(0))
			s.budget("quorum", "db", 1)
		},
		BeHeld("DisruptionBudget", "quorum", "Only a Deployment", "unhealthyPodEvictionPolicy"),
	},
	"two budgets on one pod": {
		"Auto", web, func(s *scene) {
			s.run(s.Deployment("web", 3), 3)
			s.budget("one", "web", 1)
			s.budget("two", "web", 1)
		},
		BeHeld("DisruptionBudget", "one and two", "Narrow their selectors"),
	},
	"a pod whose replacement would be of another revision": {
		"Auto", "statefulset-db", func(s *scene) {
			set := s.StatefulSet("db", 2)
			set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
			s.run(set, 2)
			s.update(set, func() { newImage(&set.Spec.Template) })
		},
		BeHeld("RolloutInProgress", "another revision"),
	},
	"a ReplicaSet whose template has moved on": {
		"Auto", "replicaset-web", func(s *scene) {
			set := s.ReplicaSet("web", 2)
			s.run(set, 2)
			s.update(set, func() { newImage(&set.Spec.Template) })
		},
		BeHeld("RolloutInProgress", "another revision"),
	},
	"a Deployment": {"Report", web, func(s *scene) { s.run(s.Deployment("web", 2), 2) }, BeHeld("ReportOnly", "remediation.mode")},
}

func newImage(pod *corev1.PodTemplateSpec) { pod.Spec.Containers[0].Image = "example.com/app:2" }

var _ = Describe("With a working injector, healing", func() {
	for text, h := range holdsByText {
		It("holds for "+text+" under "+string(h.mode), play(func(s *scene) {
			h.setUp(s)
			s.inject(injector.Up)
			s.require(Mode(h.mode))
			s.holds(h.report, h.says)
		}))
	}

	It("cannot restart a ReplicaSet, a ReplicationController or an Argo Rollout", play(func(s *scene) {
		s.run(s.ReplicaSet("set", 2), 2)
		s.run(s.ReplicationController("old", 2), 2)
		s.run(underRollout(s.ReplicaSet("web", 2)), 2)
		s.inject(injector.Up)
		s.require(Mode("Restart"))
		says := BeHeld("CannotRestart", "remediation.mode to Auto or Evict")
		s.eventually("replicaset-set", says)
		s.eventually("replicationcontroller-old", says)
		s.holds(s.rolloutReport(), says)
	}))

	It("evicts where it cannot restart: paused, OnDelete and a partition", play(func(s *scene) {
		s.paused(2)
		manual, staged := s.StatefulSet("manual", 2), s.StatefulSet("staged", 2)
		manual.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
		staged.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}
		s.run(manual, 2)
		s.run(staged, 2)
		s.inject(injector.Up)
		s.require(auto)
		s.healed(web, 2)
		s.healed("statefulset-manual", 2)
		s.healed("statefulset-staged", 2)
		Expect(s.disruptions()).To(HaveEach(HaveField("Resource", "pods/eviction")))
	}))

	It("goes on once a budget that held it has room", play(func(s *scene) {
		s.run(s.Deployment("web", 2), 2)
		budget := s.budget("strict", "web", 2)
		s.inject(injector.Up)
		s.require(evicting)
		s.holds(web, BeHeld("DisruptionBudget", "strict"))
		s.update(budget, func() { budget.Spec.MinAvailable.IntVal = 1 })
		s.healed(web, 2)
	}))

	It("tries no second restart after an owner reverts the first, nor does a new leader", Serial, Slow, play(func(s *scene) {
		deployment := s.Deployment("web", 1)
		history := s.run(deployment, 1)
		s.steerWhere(s.withSidecar, kubelet.Behavior{NeverReady: true})
		s.inject(injector.Up)
		s.require(auto)
		s.podsEventually("web", HaveLen(2))
		s.update(deployment, func() { delete(deployment.Spec.Template.Annotations, restartedAt) })
		says := BeHeld("CannotRestart", "reverted", "through that owner")
		s.eventually(web, says)

		s.probedByNewLeader()
		s.stays(web, says)
		Expect(s.disruptions()).To(HaveLen(1))
		Expect(history().LeastReady).To(Equal(1))
	}))

	Describe("during a user's rollout", func() {
		isNew := func(s *scene) kubelet.Match {
			return func(pod *corev1.Pod) bool {
				return pod.Namespace == s.Name && pod.Spec.Containers[0].Image == "example.com/app:2"
			}
		}

		for _, mode := range []v1alpha1.RemediationMode{"Restart", "Auto"} {
			It("leaves ready pods alone under "+string(mode)+", until it is undone", slowUnless(mode == "Auto"), play(func(s *scene) {
				deployment := s.Deployment("web", 2)
				s.run(deployment, 2)
				s.steerWhere(isNew(s), kubelet.Behavior{NeverReady: true})
				s.inject(injector.Up)
				s.update(deployment, func() { newImage(&deployment.Spec.Template) })
				s.podsEventually("web", HaveLen(3))
				s.require(Mode(mode))
				s.holds(web, BeHeld("RolloutInProgress", "Let it finish or undo it"))

				s.update(deployment, func() { deployment.Spec.Template = s.Template("web") })
				s.healed(web, 2)
			}))

			It("evicts the unready violator that holds it up, under "+string(mode), slowUnless(mode == "Restart"), play(func(s *scene) {
				deployment := s.Deployment("web", 2)
				history := s.run(deployment, 2)
				s.steerWhere(isNew(s), kubelet.Behavior{CrashWithout: Sidecar})
				s.update(deployment, func() { newImage(&deployment.Spec.Template) })
				s.podsEventually("web", HaveLen(3))
				s.inject(injector.Up)
				s.require(Mode(mode))
				s.healed(web, 2)
				Expect(history()).To(And(HaveField("LeastReady", 2), HaveField("Evicted", Equal(history().Created[:1]))))
			}))
		}

		It("leaves an Argo Rollout alone while it has two revisions", play(func(s *scene) {
			s.run(underRollout(s.ReplicaSet("stable", 2)), 2)
			s.run(underRollout(s.ReplicaSet("next", 1, newImage)), 1)
			s.inject(injector.Up)
			s.require(auto)
			s.holds(s.rolloutReport(), BeHeld("RolloutInProgress", "Rollout shop"))
		}))
	})

	It("says which right is missing, and goes on once it is granted", Serial, play(func(s *scene) {
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "sidecarguard"}}
		Expect(env.Client.Get(s.ctx, client.ObjectKeyFromObject(role), role)).To(Succeed())
		all := role.DeepCopy().Rules
		grant := func(but func(rbacv1.PolicyRule) bool) {
			s.update(role, func() { role.Rules = slices.DeleteFunc(slices.Clone(all), but) })
		}
		restore := func(ctx context.Context) { env.Update(ctx, role, func() { role.Rules = all }) }
		DeferCleanup(restore)
		s.run(s.Deployment("web", 2), 2)
		s.run(s.Deployment("api", 1), 1)
		s.inject(injector.Up)

		patches := func(rule rbacv1.PolicyRule) bool {
			return slices.Contains(rule.Resources, "deployments") && rule.Verbs[0] == "patch"
		}
		grant(func(rule rbacv1.PolicyRule) bool {
			return patches(rule) || slices.Contains(rule.Resources, "pods/eviction")
		})
		requirement := s.require(auto)
		Eventually(s.ctx, env.Live(requirement)).Should(HaveCondition("InjectorAvailable", Unknown, "Forbidden"))
		s.eventually("deployment-api", BeHeld("Forbidden"))
		s.holds(web, BeHeld("Forbidden", "Grant it that right"))

		grant(patches)
		s.healed(web, 2)
		s.eventually("deployment-api", BeHeld("Forbidden", "patch Deployment api"))

		restore(s.ctx)
		s.healed("deployment-api", 1)
	}))
})

// probedByNewLeader restarts the controller, and waits until the new one has looked at this namespace.
func (s *scene) probedByNewLeader(meanwhile ...func()) {
	GinkgoHelper()
	var before int
	s.withoutController(func() {
		for _, step := range meanwhile {
			step()
		}
		before = len(s.requests().DryRuns())
	})
	Eventually(s.ctx, func() int { return len(s.requests().DryRuns()) }).Should(BeNumerically(">", before))
}
