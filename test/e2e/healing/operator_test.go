package healing

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func evictPodSets(spec *v1alpha1.SidecarRequirementSpec) {
	spec.Remediation.EvictOwners = []v1alpha1.OwnerKind{PodSet}
}

// operatorReport waits for the one report of the namespace, and returns its name.
func (s *scene) operatorReport() (name string) {
	GinkgoHelper()
	Eventually(s.ctx, func(ctx context.Context) ([]string, error) {
		names, err := s.ReportNames(ctx)
		name = strings.Join(names, ",")
		return names, err
	}).Should(HaveExactElements(HavePrefix("podset-kafka-")))
	return name
}

var _ = Describe("An operator's pods", func() {
	It("are one workload, and are evicted one at a time only under evictOwners", play(func(s *scene) {
		s.Operate(s.ctx, 3)
		history := s.record("kafka")
		s.inject(injector.Up)
		requirement := s.require(auto)
		report := s.operatorReport()
		s.holds(report, And(BeHeld("UnknownController", "evictOwners"), HaveField("Status.ViolatingPods", BeEquivalentTo(3))))

		s.update(requirement, func() { evictPodSets(&requirement.Spec) })
		s.podsEventually("kafka", HavePods(3, BeReady(), HaveContainer(Sidecar)))
		s.eventually(report, BeCompliant())
		Expect(history()).To(HaveField("LeastReady", 2))
		Expect(s.disruptions()).To(And(HaveLen(3), HaveEach(HaveField("Resource", HavePrefix("pods")))))
	}))

	It("are healed although the API server has merged matchLabelKeys into their selectors", play(func(s *scene) {
		s.Operate(s.ctx, 2, Labelled("revision", "1"), func(pod *corev1.PodTemplateSpec) {
			keys := []string{"revision"}
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
				{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: Selector("kafka"), MatchLabelKeys: keys},
			}
			pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
				{Weight: 1, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: Selector("kafka"), MatchLabelKeys: keys}},
			}}}
		})
		s.inject(injector.Up)
		s.require(auto, evictPodSets)
		s.podsEventually("kafka", HavePods(2, BeReady(), HaveContainer(Sidecar)))
	}))

	It("each go on a copy of their own, so a head that the injector skips stays", play(func(s *scene) {
		s.Operate(s.ctx, 3, Labelled("role", "head"))
		history := s.record("kafka")
		// A worker is the newest pod, and the only one to have the sidecar.
		s.nextSecond()
		s.inject(injector.Up, func(c *injector.Config) { c.Skip = func(o *injector.Object) bool { return o.Labels["role"] == "head" } })
		env.Delete(s.ctx, &corev1.Pod{ObjectMeta: s.Meta("kafka-2")})
		s.podsEventually("kafka", haveSome(1, And(BeReady(), HaveContainer(Sidecar))))
		requirement := s.require(auto, evictPodSets)

		s.podsEventually("kafka", haveSome(2, And(BeReady(), HaveContainer(Sidecar))))
		s.stays(s.operatorReport(), BeHeld("InjectorUnavailable", "A copy of pod kafka-0"))
		Expect(history()).To(HaveField("Evicted", ConsistOf("kafka-1")))
		Expect(env.Live(requirement)(s.ctx)).To(And(HaveCondition("InjectorAvailable", True), HaveField("Status.Outages", BeEmpty())))
	}))

	It("are not evicted further while one has not come back", play(func(s *scene) {
		s.Operate(s.ctx, 3).Store(false)
		s.inject(injector.Up)
		s.require(auto, evictPodSets)
		report := s.operatorReport()
		s.podsEventually("kafka", HavePods(2))
		s.stays(report, HaveCondition("Healing", metav1.ConditionTrue, "Evicting"))
		Expect(s.disruptions()).To(HaveLen(1))
	}))

	It("are CreationBlocked once one is lost in an outage, also past the last, until the injector is back", play(func(s *scene) {
		webhook := s.inject(injector.Up)
		s.Operate(s.ctx, 2)
		s.require(Action(v1alpha1.ActionDeny))
		report := s.operatorReport()
		s.eventually(report, BeCompliant())
		Eventually(s.ctx, func() cluster.Requests {
			return s.requests().Succeeded().Where(func(r cluster.Request) bool { return r.Resource == "pods" && r.Verb == "create" })
		}).ShouldNot(BeEmpty(), "a copy is probed while all is well")

		s.turn(webhook, injector.Refusing)
		blocked := HaveCondition("Compliant", metav1.ConditionFalse, "CreationBlocked", "scaled down")
		for _, pod := range s.pods("kafka") {
			env.Delete(s.ctx, &pod)
			s.eventually(report, blocked)
		}
		s.podsEventually("kafka", BeEmpty())
		s.stays(report, blocked)

		s.turn(webhook, injector.Up)
		s.podsEventually("kafka", HavePods(2, HaveContainer(Sidecar)))
		s.eventually(report, BeCompliant())
		Expect(s.requests().Writes().Where(func(r cluster.Request) bool { return r.Verb == "patch" && r.Resource != "events" })).To(BeEmpty())
	}))
})
