package core_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func labelled(key, value string) func(*corev1.Namespace) {
	return func(n *corev1.Namespace) { metav1.SetMetaDataLabel(&n.ObjectMeta, key, value) }
}

func injectorIn(namespace string) func(*spec) {
	return func(s *spec) { s.Injector.Service = &v1alpha1.ServiceReference{Namespace: namespace, Name: "injector"} }
}

var _ = Describe("Exclusions", func() {
	var ns *Namespace
	BeforeEach(env.EnsureController)
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

	// excluded returns a violator in each place where the requirement must not look.
	excluded := func(ctx context.Context, requirement *v1alpha1.SidecarRequirement) []*corev1.Pod {
		listed := env.Namespace(ctx).Name
		requirement.Spec.ExcludeNamespaces = []string{listed}
		mirror := ns.Pod("mirror", Annotated(corev1.MirrorPodAnnotationKey, "hash"))
		mirror.Spec.NodeName = "node-1"
		pods := []*corev1.Pod{mirror}
		for _, name := range []string{cluster.Namespace, "kube-system", "kube-public", "kube-node-lease", listed} {
			pods = append(pods, ns.In(name).Pod(ns.Name))
		}
		return pods
	}

	It("neither refuse nor report our namespace, the system's, listed ones and mirror pods", func(ctx context.Context) {
		requirement := ns.Requirement()
		pods := excluded(ctx, requirement)
		env.Require(ctx, requirement)
		for _, pod := range pods {
			env.CreateForSpec(ctx, pod)
		}

		By("adding one violator that counts, after the rest")
		last := ns.Pod("last", NotAsking)
		env.Create(ctx, last)
		env.Update(ctx, last, func() { metav1.SetMetaDataAnnotation(&last.ObjectMeta, ns.Key, "true") })
		Eventually(ctx, env.Live(requirement)).Should(HaveField("Status.Violations", ContainElement(HaveField("Name", "last"))))
		refresh(ctx, requirement)
		Expect(requirement.Status.Violations).To(HaveLen(1))
		Expect(requirement.Status.ExcludedNamespaces).To(ConsistOf(
			cluster.Namespace, "kube-system", "kube-public", "kube-node-lease", requirement.Spec.ExcludeNamespaces[0]))
	})

	It("hold when a platform overwrites the policy's selectors", func(ctx context.Context) {
		unlessSkipped := &v1alpha1.LabelSelector{MatchExpressions: []v1alpha1.LabelSelectorRequirement{{Key: "skip", Operator: "DoesNotExist"}}}
		injectors := env.Namespace(ctx).Name
		requirement := ns.Requirement(injectorIn(injectors), func(s *spec) { s.Selector, s.NamespaceSelector = unlessSkipped, unlessSkipped })
		pods := append(excluded(ctx, requirement),
			ns.Pod("unselected", Labelled("skip", "yes")),
			ns.In(env.Namespace(ctx, labelled("skip", "yes")).Name).Pod("unselected"),
			ns.In(env.Namespace(ctx, labelled("sidecarguard.io/admission", "disabled")).Name).Pod("switched-off"),
			ns.In(env.Namespace(ctx, labelled("kubernetes.azure.com/managedby", "aks")).Name).Pod("managed"),
			ns.In(env.Namespace(ctx, labelled("control-plane", "true")).Name).Pod("control-plane"),
			ns.In(injectors).Pod("injector"))
		env.Require(ctx, requirement)
		env.KillController()

		policy := policyOf(requirement)
		env.Update(ctx, policy, func() {
			policy.Spec.MatchConstraints.NamespaceSelector, policy.Spec.MatchConstraints.ObjectSelector = nil, nil
			policy.Spec.Validations[0].Message, policy.Spec.Validations[0].MessageExpression = "the edit is loaded", ""
		})
		Eventually(ctx, env.DryRun).WithArguments(ns.Pod("violator")).Should(MatchError(ContainSubstring("the edit is loaded")))
		for _, pod := range pods {
			Expect(env.DryRun(ctx, pod)).To(Succeed())
		}
	})

	It("take in no namespace with another value of control-plane, as operators' have", func(ctx context.Context) {
		requirement := ns.Requirement()
		operator := ns.In(env.Namespace(ctx, labelled("control-plane", "controller-manager")).Name)
		env.Require(ctx, requirement)
		Expect(env.DryRun(ctx, operator.Pod("a"))).To(BeRefusedBy(requirement))
	})

	It("follow --exclude-namespaces, which cannot take in our own namespace", func(ctx context.Context) {
		env.KillController()
		env.Replica(ctx, cluster.ControllerOptions{Flags: []string{"--exclude-namespaces=" + ns.Name}})
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		Expect(env.DryRun(ctx, ns.Pod("a"))).To(Succeed())
		Expect(env.DryRun(ctx, ns.In(cluster.Namespace).Pod("a"))).To(Succeed())
		Expect(env.DryRun(ctx, ns.In("kube-public").Pod("a"))).To(BeRefusedBy(requirement))
	})

	It("spare the namespace of another requirement's injector while that requirement lasts, but report it", func(ctx context.Context) {
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		Expect(env.DryRun(ctx, ns.Pod("injector"))).To(BeRefusedBy(requirement))

		other := env.Namespace(ctx).Requirement(injectorIn(ns.Name))
		env.Require(ctx, other)
		Eventually(ctx, env.Client.Create).WithArguments(ns.Pod("injector")).Should(Succeed())
		Eventually(ctx, ns.Report("pod-injector")).Should(HaveCondition("Compliant", False, "SidecarMissing"))

		env.Delete(ctx, other)
		Eventually(ctx, env.DryRun).WithArguments(ns.Pod("later")).Should(BeRefusedBy(requirement))
	})

	It("leave verification to the other namespaces where one is labelled control-plane=true", func(ctx context.Context) {
		hidden := ns.In(env.Namespace(ctx, labelled("control-plane", "true")).Name)
		ns.Injector(ctx, injector.Up)
		env.Create(ctx, hidden.Deployment("web", 1), ns.Deployment("web", 1))
		hidden.AwaitPods(ctx, "web", 1)
		requirement := ns.Requirement(ByDefault)
		env.Require(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition("Ready", True, "Enforcing"))
		Eventually(ctx, hidden.Report("deployment-web")).Should(HaveCondition("Compliant", False, "SidecarMissing"))
		Expect(env.DryRun(ctx, hidden.Replica())).To(Succeed())
	})

	DescribeTable("spare a namespace, but report and heal it", func(ctx context.Context, key, value string) {
		ns.Label(ctx, key, value)
		webhook := ns.Injector(ctx, injector.Refusing)
		env.Require(ctx, ns.Requirement(Mode("Evict")))
		env.Create(ctx, ns.Deployment("web", 1))
		Eventually(ctx, ns.Report("deployment-web")).Should(And(HaveCondition("Compliant", False, "SidecarMissing"), BeHeld("InjectorUnavailable")))

		Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
		Eventually(ctx, ns.Pods("web")).Should(HavePods(1, BeReady(), HaveContainer(Sidecar)))
	},
		Entry("under the emergency label", "sidecarguard.io/admission", "disabled"),
		Entry("under control-plane=true", "control-plane", "true"),
		Entry("that AKS manages", Slow, "kubernetes.azure.com/managedby", "aks"),
	)
})
