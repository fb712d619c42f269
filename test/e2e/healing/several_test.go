package healing

import (
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("With several requirements on one workload, healing", func() {
	both := func(pods int) types.GomegaMatcher {
		return HavePods(pods, BeReady(), HaveContainer(Sidecar), HaveContainer(proxy))
	}

	It("replaces each pod once, in the stronger way of Restart and Auto", play(func(s *scene) {
		asks, requires, injects := s.second()
		history := s.run(s.Deployment("web", 2, asks), 2)
		s.Annotate(s.ctx, v1alpha1.AnnotationDoNotHeal, "true")
		s.inject(injector.Up)
		s.inject(injector.Up, injects)
		s.declare(Mode("Restart"))
		s.declare(auto, requires)
		s.eventually(web, HaveField("Status.Requirements", HaveLen(2)))
		s.Annotate(s.ctx, v1alpha1.AnnotationDoNotHeal, "false")

		s.podsEventually("web", both(2))
		s.eventually(web, And(BeCompliant(), haveAttempts(attempt("Evict", "Healed"), attempt("Evict", "Healed"))))
		Expect(history().Removed).To(HaveLen(2))
	}))

	It("waits where another Deny requirement would refuse the replacement", play(func(s *scene) {
		asks, requires, injects := s.second()
		s.run(s.Deployment("web", 2, asks), 2)
		s.inject(injector.Up)
		other := s.inject(injector.Refusing, injects)
		denier := s.require(requires)
		s.require(auto)
		s.holds(web, BeHeld("InjectorUnavailable", denier.Name))

		s.turn(other, injector.Up)
		s.podsEventually("web", both(2))
	}))

	It("gains one sidecar while that of a Warn requirement is not to be had", play(func(s *scene) {
		asks, requires, _ := s.second()
		history := s.run(s.Deployment("web", 2, asks), 2)
		s.inject(injector.Up)
		other := s.require(auto, warn, requires)
		s.require(auto)
		s.podsEventually("web", HavePods(2, BeReady(), HaveContainer(Sidecar)))
		s.stays(web, BeHeld("InjectorUnavailable", other.Name))
		Expect(history().Removed).To(HaveLen(2))
	}))

	for text, guarded := range map[string]bool{"a Warn requirement": true, "no requirement": false} {
		It("does not trade one sidecar for another that "+text+" guards", play(func(s *scene) {
			asks, requires, injects := s.second()
			other := s.inject(injector.Up, injects)
			s.run(s.Deployment("web", 2, asks), 2)
			s.turn(other, injector.Refusing)
			s.inject(injector.Up)
			if guarded {
				s.require(warn, requires)
			}
			s.require(auto)
			s.holds(web, BeHeld("InjectorUnavailable", proxy))

			s.turn(other, injector.Up)
			s.podsEventually("web", both(2))
		}))
	}
})

var _ = Describe("A cold start", func() {
	const first, second, guard = "the injector", "the injector like Dapr's", "the guard"
	for _, order := range [][]string{
		{guard, first, second}, {guard, second, first}, {first, guard, second},
		{second, guard, first}, {first, second, guard}, {second, first, guard},
	} {
		// Five workloads come before each of the three and five after, so they too start in every place.
		It("ends fully injected in the order: "+strings.Join(order, ", "), Serial, Slow, play(func(s *scene) {
			asks, requires, injects := s.second()
			wants := map[string]types.GomegaMatcher{}
			fiveWorkloads := func() {
				name := func() string { return fmt.Sprint("app", len(wants)) }
				add := func(workload client.Object, pods int, containers ...string) {
					each := []types.GomegaMatcher{BeReady()}
					for _, container := range containers {
						each = append(each, HaveContainer(container))
					}
					wants[workload.GetName()] = HavePods(pods, each...)
					s.create(workload)
				}
				add(s.Deployment(name(), 1), 1, Sidecar)
				add(s.Deployment(name(), 1, NotAsking, asks), 1, proxy)
				add(s.Deployment(name(), 1, asks), 1, Sidecar, proxy)
				add(s.StatefulSet(name(), 2, asks), 2, Sidecar, proxy)
				add(s.ReplicaSet(name(), 2, NotAsking, asks), 2, proxy)
			}
			// What starts after the guard meets its policies, and may be blocked; what starts before it runs.
			settled := func(matcher types.GomegaMatcher) {
				Eventually(s.ctx, s.podsByApp).WithPolling(time.Second).Should(matcher)
			}
			start := func(steps []string, then func()) {
				for _, step := range steps {
					if step == first {
						s.inject(injector.Up)
					} else {
						s.inject(injector.Up, injects, likeDapr)
					}
					fiveWorkloads()
					then()
				}
			}
			at := slices.Index(order, guard)
			var requirements []*v1alpha1.SidecarRequirement
			s.withoutController(func() {
				running := func() { settled(HaveLen(len(wants))) }
				fiveWorkloads()
				running()
				start(order[:at], running)
				requirements = append(requirements, s.declare(auto), s.declare(auto, requires, canary))
			})
			for _, requirement := range requirements {
				env.AwaitReady(s.ctx, requirement)
			}
			reported := func() { Eventually(s.ctx, s.ReportNames).WithPolling(time.Second).Should(HaveLen(len(wants))) }
			fiveWorkloads()
			reported()
			start(order[at+1:], reported)

			Expect(wants).To(HaveLen(20))
			var all []types.GomegaMatcher
			for app, pods := range wants {
				all = append(all, HaveKeyWithValue(app, pods))
			}
			Eventually(s.ctx, s.podsByApp).WithPolling(time.Second).WithTimeout(5 * time.Minute).Should(And(all...))
			for _, requirement := range requirements {
				Eventually(s.ctx, env.Live(requirement)).Should(HaveCondition("Compliant", True, "AllCompliant"))
			}
			Eventually(s.ctx, s.canaries(requirements[1])).Should(BeEmpty())
		}))
	}
})

func (s *scene) podsByApp() (map[string][]corev1.Pod, error) {
	var list corev1.PodList
	err := env.Client.List(s.ctx, &list, client.InNamespace(s.Name))
	byApp := map[string][]corev1.Pod{}
	for _, pod := range list.Items {
		byApp[pod.Labels[AppLabel]] = append(byApp[pod.Labels[AppLabel]], pod)
	}
	return byApp, err
}
