package stories_test

import (
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

const (
	checkout         = "deployment-checkout"
	replicas, budget = 3, 2
	// patience is how long the controller is given to do something wrong.
	patience = 5 * time.Second
)

var _ = Describe("The whole story", func() {
	for _, project := range upstream.Projects {
		if project.AsksByAccount {
			It("of "+project.Name+": up, down and back, with nothing refused", func(ctx context.Context) { unrefusedOutage(ctx, project) })
			continue
		}
		It("of "+project.Name+": up, down, back and upgraded", func(ctx context.Context) {
			s := newShop(ctx, project)
			injector := s.injectors[0]

			By("up: nothing is refused, and nothing is wrong")
			Expect(injector.Start(ctx)).To(Succeed())
			s.guard(ctx, Action("Deny"), Mode("Auto"))
			s.openCheckout(ctx)

			By("down: pods slip in while the requirement only warns")
			takeAway(ctx, injector)
			s.edit(ctx, Action("Warn"))
			s.recycle(ctx, injector)
			history := s.record(ctx, "checkout")

			By("down: pods are refused, and those that run are left alone")
			s.edit(ctx, Action("Deny"))
			Expect(env.DryRun(ctx, s.Pod("late", s.asking))).To(s.beRefused())
			Expect(env.DryRun(ctx, s.Pod("other", NotAsking, Labelled("sidecar.istio.io/inject", "false")))).To(Succeed())
			Expect(injector.Register(ctx)).To(Succeed())
			cart := s.ReplicaSet("cart", 2, s.asking)
			env.Create(ctx, cart)
			Eventually(ctx, s.Report("replicaset-cart")).Should(And(HaveCondition("Compliant", False, "CreationBlocked"), BeHeld("InjectorUnavailable")))
			Eventually(ctx, s.Report(checkout)).Should(And(HaveCondition("Compliant", False, "SidecarMissing"), BeHeld("InjectorUnavailable")))
			s.awaitRequirements(ctx, HaveCondition("InjectorAvailable", False, "NotInjecting"))
			Consistently(ctx, history).Should(beUntouched())
			awaitBackOff(ctx, cart)
			Expect(s.Pods("cart")(ctx)).To(BeEmpty())

			By("back: the blocked are woken, and the rest healed within their budget")
			Expect(injector.Start(ctx)).To(Succeed())
			Eventually(ctx, s.Pods("cart")).Should(HavePods(2, s.beServed()))
			Expect(env.Live(cart)(ctx)).To(HaveField("Annotations", HaveKey(v1alpha1.AnnotationRetryAt)))
			s.awaitCheckout(ctx)
			Expect(history(ctx)).To(beReplacedWithinBudget())
			s.awaitRequirements(ctx, And(HaveCondition("Compliant", True), HaveCondition("InjectorAvailable", True)))

			if project.AddsNoContainer {
				return
			}
			By("upgraded: old sidecars are reported, and replaced once that is asked for")
			history = s.record(ctx, "checkout")
			s.edit(ctx, onOutdated(v1alpha1.OutdatedReport))
			Expect(injector.Upgrade(ctx, "2.0.0", s.Name)).To(Succeed())
			Eventually(ctx, s.Report(checkout)).Should(HaveCondition("Compliant", False, "SidecarOutdated"))
			Consistently(ctx, history).Should(beUntouched())
			s.edit(ctx, onOutdated(v1alpha1.OutdatedHeal))
			s.awaitCheckout(ctx, haveSidecarsTagged("2.0.0"))
			Expect(history(ctx)).To(beReplacedWithinBudget())
		})
	}

	It("of all on one pod: no sidecar is gained at the cost of another", func(ctx context.Context) {
		s := newShop(ctx, upstream.Projects...)
		for _, injector := range s.injectors {
			Expect(injector.Start(ctx)).To(Succeed())
		}
		s.guard(ctx, Action("Warn"), Mode("Auto"))
		s.openCheckout(ctx)

		for n, first := range s.injectors {
			second := s.injectors[(n+1)%len(s.injectors)]
			By("pods lose the sidecar of " + first.Name + ", which returns while " + second.Name + " is away")
			takeAway(ctx, first)
			s.recycle(ctx, first)
			history := s.record(ctx, "checkout")
			Eventually(ctx, s.Report(checkout)).Should(BeHeld("InjectorUnavailable"))
			takeAway(ctx, second)
			bringBack(ctx, first)
			Consistently(ctx, history).WithTimeout(patience).Should(beUntouched())
			Eventually(ctx, s.Report(checkout)).Should(BeHeld("InjectorUnavailable"))

			bringBack(ctx, second)
			s.awaitCheckout(ctx)
			Expect(history(ctx)).To(beReplacedWithinBudget())
		}
	})

	It("of an Istio gateway: its placeholder is refused, or else healed", func(ctx context.Context) {
		s := newShop(ctx, upstream.Istio)
		takeAway(ctx, s.injectors[0])
		env.Create(ctx, s.Deployment("gateway", 2, gateway))
		s.AwaitPods(ctx, "gateway", 2)

		s.guard(ctx, Mode("Auto"), Action("Deny"))
		Expect(env.DryRun(ctx, s.Pod("late", gateway))).To(And(s.beRefused(),
			MatchError(ContainSubstring(`lacks container "istio-proxy" (it is declared, but still has the placeholder image "auto")`))))
		Eventually(ctx, s.Report("deployment-gateway")).Should(And(HaveCondition("Compliant", False, "SidecarMissing"), BeHeld("InjectorUnavailable")))

		bringBack(ctx, s.injectors[0])
		Eventually(ctx, s.Pods("gateway")).Should(HavePods(2, BeReady(), haveSidecarsTagged(upstream.FirstTag)))
		Eventually(ctx, s.Report("deployment-gateway")).Should(BeCompliant())
	})
})

// gateway declares Istio's proxy, and leaves its image to the injector.
func gateway(pod *corev1.PodTemplateSpec) {
	pod.Annotations = map[string]string{"inject.istio.io/templates": "gateway"}
	pod.Spec.Containers = []corev1.Container{{Name: "istio-proxy", Image: "auto"}}
}

// unrefusedOutage is the story where admission cannot see who asks.
func unrefusedOutage(ctx context.Context, project *upstream.Project) {
	s := newShop(ctx, project)
	injector := s.injectors[0]
	Expect(injector.Start(ctx)).To(Succeed())
	s.guard(ctx, Mode("Auto"))
	s.openCheckout(ctx)
	env.Create(ctx, s.Deployment("plain", 1, NotAsking))

	By("down: pods start without their volume, are reported, and are left alone")
	takeAway(ctx, injector)
	s.recycle(ctx, injector)
	history := s.record(ctx, "checkout")
	Eventually(ctx, s.Report(checkout)).Should(And(HaveCondition("Compliant", False, "SidecarMissing", "Volume "), BeHeld("InjectorUnavailable")))
	s.awaitRequirements(ctx, And(HaveCondition("Compliant", False), HaveCondition("InjectorAvailable", False)))
	Consistently(ctx, history).Should(beUntouched())
	Expect(s.ReportNames(ctx)).To(ConsistOf(checkout))

	By("back: they are healed within their budget")
	bringBack(ctx, injector)
	s.awaitCheckout(ctx)
	Expect(history(ctx)).To(beReplacedWithinBudget())
	s.awaitRequirements(ctx, And(HaveCondition("Compliant", True), HaveCondition("InjectorAvailable", True)))
}

func (s *shop) openCheckout(ctx context.Context) {
	GinkgoHelper()
	env.Create(ctx, s.Deployment("checkout", replicas, s.asking), s.Budget("checkout", budget))
	s.awaitCheckout(ctx, haveSidecarsTagged(upstream.FirstTag))
}

func (s *shop) awaitCheckout(ctx context.Context, each ...types.GomegaMatcher) {
	GinkgoHelper()
	Eventually(ctx, s.Pods("checkout")).Should(HavePods(replicas, append(each, s.beServed())...))
	Eventually(ctx, s.Report(checkout)).Should(BeCompliant())
}

func (s *shop) awaitRequirements(ctx context.Context, matcher types.GomegaMatcher) {
	GinkgoHelper()
	for _, requirement := range s.requirements {
		Eventually(ctx, env.Live(requirement)).Should(matcher)
	}
}

func (s *shop) beRefused() types.GomegaMatcher {
	var by []types.GomegaMatcher
	for _, requirement := range s.requirements {
		by = append(by, BeRefusedBy(requirement))
	}
	return Or(by...)
}

// takeAway leaves pods to be admitted without the injector, whatever its failure policy.
// Of one that fails closed it deletes the webhook configuration, as whoever is on call would.
func takeAway(ctx context.Context, injector *upstream.Injector) {
	GinkgoHelper()
	Expect(injector.Stop(ctx)).To(Succeed())
	if injector.FailsClosed() {
		Expect(injector.Unregister(ctx)).To(Succeed())
	}
}

func bringBack(ctx context.Context, injector *upstream.Injector) {
	GinkgoHelper()
	Expect(injector.Register(ctx)).To(Succeed())
	Expect(injector.Start(ctx)).To(Succeed())
}

// awaitBackOff returns just after a retry of Kubernetes' own, so that the next cannot pass for waking.
// Each refusal doubles the owner's wait, and the twelfth makes it 10 s.
func awaitBackOff(ctx context.Context, set *appsv1.ReplicaSet) {
	GinkgoHelper()
	Eventually(ctx, func(ctx context.Context) (refusals int32, err error) {
		var events corev1.EventList
		err = env.Client.List(ctx, &events, client.InNamespace(set.Namespace),
			client.MatchingFields{"involvedObject.uid": string(set.UID), "reason": "FailedCreate"})
		for _, event := range events.Items {
			refusals += event.Count
		}
		return refusals, err
	}).Should(BeNumerically(">=", 12))
}

func onOutdated(policy v1alpha1.OutdatedPolicy) specChange {
	return func(spec *v1alpha1.SidecarRequirementSpec) { spec.Remediation.OnOutdated = policy }
}

// haveSidecarsTagged matches a pod whose containers, but for its app, have images of that tag.
func haveSidecarsTagged(tag string) types.GomegaMatcher {
	return Satisfy(func(pod corev1.Pod) bool {
		return !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), func(c corev1.Container) bool {
			return c.Name != "app" && !strings.HasSuffix(c.Image, ":"+tag)
		})
	})
}
