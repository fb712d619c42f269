package stories_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("A pod whose replacement would be refused", func() {
	// staysPut has a lone pod start while Dapr is down, then brings Dapr back under the boldest mode.
	staysPut := func(ctx context.Context, s *shop, change PodChange, probe v1alpha1.Probe, refusal string) {
		GinkgoHelper()
		env.Create(ctx, s.Deployment("web", 1, s.asking, change))
		s.AwaitPods(ctx, "web", 1)
		history := s.record(ctx, "web")

		Expect(s.injectors[0].Start(ctx)).To(Succeed())
		s.guard(ctx, Action("Deny"), Mode("Evict"), func(spec *v1alpha1.SidecarRequirementSpec) { spec.Injector.Probe = probe })
		Eventually(ctx, s.Report("deployment-web")).Should(BeHeld("ReplacementRefused", refusal))
		Consistently(ctx, history).WithTimeout(patience).Should(And(beUntouched(), HaveField("LeastReady", 1)))
	}

	// Dapr then takes the pod's name for the id, and a ReplicaSet's pod has none yet.
	DescribeTable("stays where it has no dapr.io/app-id",
		func(ctx context.Context, probe v1alpha1.Probe, settings []string) {
			s := newShop(ctx, upstream.Dapr)
			s.injectors[0].Env = settings
			staysPut(ctx, s, withoutAppID, probe, "app-id")
		},
		Entry("under a canary", v1alpha1.ProbeCanary, nil),
		Entry("under a dry run that Dapr serves", v1alpha1.ProbeDryRun, []string{"ALLOWED_SERVICE_ACCOUNTS=" + cluster.Namespace + ":" + cluster.ServiceAccount}),
	)

	// By default daprd does not drop its capabilities.
	It("stays where daprd would fail Pod Security", func(ctx context.Context) {
		s := newShop(ctx, upstream.Dapr)
		s.Label(ctx, "pod-security.kubernetes.io/enforce", "restricted")
		staysPut(ctx, s, restricted, v1alpha1.ProbeCanary, "PodSecurity")
	})
})

func restricted(pod *corev1.PodTemplateSpec) {
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot:   new(true),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
}

// Dapr serves its pods since they have names, which a canary's has not.
var _ = It("A StatefulSet without dapr.io/app-id is healed", func(ctx context.Context) {
	s := newShop(ctx, upstream.Dapr)
	env.Create(ctx, s.StatefulSet("db", 2, s.asking, withoutAppID))
	s.AwaitPods(ctx, "db", 2)
	history := s.record(ctx, "db")
	Expect(s.injectors[0].Start(ctx)).To(Succeed())
	s.guard(ctx, Action("Deny"), Mode("Auto"))
	Eventually(ctx, s.Pods("db")).Should(HavePods(2, BeReady(), HaveContainer("daprd")))
	Expect(history(ctx)).To(And(HaveField("LeastReady", 1), HaveField("Evicted", HaveLen(2))))
})

var _ = It("A pod stays in a namespace that Dapr's webhook leaves out, although a canary gets daprd, and holds up no other", func(ctx context.Context) {
	s := newShop(ctx, upstream.Dapr)
	other := s.branch(ctx)
	env.Create(ctx, s.Deployment("web", 2, s.asking), other.Deployment("checkout", 2, s.asking))
	s.AwaitPods(ctx, "web", 2)
	other.AwaitPods(ctx, "checkout", 2)
	history := s.record(ctx, "web")
	configuration := s.injectors[0].Configuration()
	env.Update(ctx, configuration, func() {
		configuration.Webhooks[0].NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{s.Name}},
		}}
	})
	Expect(s.injectors[0].Start(ctx)).To(Succeed())
	s.guard(ctx, Action("Deny"), Mode("Auto"))
	Eventually(ctx, s.Report("deployment-web")).Should(BeHeld("InjectorUnavailable", "NotMatched", "namespaceSelector"))
	env.Create(ctx, s.Deployment("new", 1, s.asking))
	Eventually(ctx, s.Report("deployment-new")).Should(And(HaveCondition("Compliant", False, "CreationBlocked"), HaveCondition("NextPod", False, "Blocked", "NotMatched")))
	Eventually(ctx, other.Pods("checkout")).Should(HavePods(2, s.beServed()))
	Eventually(ctx, env.Live(s.requirements[0])).Should(And(HaveCondition("InjectorAvailable", True, "Injecting"), HaveField("Status.SkippedWorkloads", int32(2))))
	Consistently(ctx, history).WithTimeout(patience).Should(beUntouched())
})

func withoutAppID(pod *corev1.PodTemplateSpec) { delete(pod.Annotations, "dapr.io/app-id") }

// Dapr leaves such a pod alone, while a canary gets daprd.
var _ = It("A pod that declares its own daprd is not outdated", func(ctx context.Context) {
	s := newShop(ctx, upstream.Dapr)
	Expect(s.injectors[0].Start(ctx)).To(Succeed())
	env.Create(ctx, s.Deployment("own", 2, s.asking, func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "daprd", Image: "example.com/daprd:" + upstream.FirstTag})
	}))
	s.AwaitPods(ctx, "own", 2)
	history := s.record(ctx, "own")
	s.guard(ctx, Mode("Auto"), onOutdated(v1alpha1.OutdatedHeal))
	Consistently(ctx, history).WithTimeout(2 * patience).Should(beUntouched())
	Expect(s.Report("deployment-own")(ctx)).To(BeCompliant())
})
