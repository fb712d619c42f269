package healing

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var podSet = v1alpha1.OwnerKind{APIGroup: "operators.example.com", Kind: "PodSet"}

func evictPodSets(spec *v1alpha1.SidecarRequirementSpec) {
	spec.Remediation.EvictOwners = []v1alpha1.OwnerKind{podSet}
}

// operate runs a small operator, which keeps the pods kafka-0 and so on while recreates is set.
func (s *scene) operate(pods int) (recreates *atomic.Bool) {
	GinkgoHelper()
	recreates = new(atomic.Bool)
	recreates.Store(true)
	template := s.Template("kafka")
	owner := metav1.OwnerReference{APIVersion: podSet.APIGroup + "/v1", Kind: podSet.Kind, Name: "kafka", UID: uuid.NewUUID(), Controller: new(true)}
	ctx, stop := context.WithCancel(s.ctx)
	DeferCleanup(stop)
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		existing, err := s.Pods("kafka")(ctx)
		for i := 0; i < pods && err == nil && len(existing) < pods && recreates.Load(); i++ {
			pod := &corev1.Pod{ObjectMeta: *template.ObjectMeta.DeepCopy(), Spec: *template.Spec.DeepCopy()}
			pod.Namespace, pod.Name, pod.OwnerReferences = s.Name, fmt.Sprint("kafka-", i), []metav1.OwnerReference{owner}
			_ = env.Client.Create(ctx, pod) // It exists, or is refused and tried again.
		}
	}, 300*time.Millisecond)
	s.AwaitPods(s.ctx, "kafka", pods)
	return recreates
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
		s.operate(3)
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

	It("are not evicted further while one has not come back", play(func(s *scene) {
		s.operate(3).Store(false)
		s.inject(injector.Up)
		s.require(auto, evictPodSets)
		report := s.operatorReport()
		s.podsEventually("kafka", HavePods(2))
		s.stays(report, HaveCondition("Healing", metav1.ConditionTrue, "Evicting"))
		Expect(s.disruptions()).To(HaveLen(1))
	}))

	It("are CreationBlocked once one is lost in an outage, also past the last, until the injector is back", play(func(s *scene) {
		webhook := s.inject(injector.Up)
		s.operate(2)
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
