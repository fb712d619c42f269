package core_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("The policy and its binding", func() {
	var ns *Namespace
	BeforeEach(env.EnsureController)
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

	It("have their owners, none of the requirement's metadata, and nothing that could hold the cluster up", func(ctx context.Context) {
		requirement := ns.Requirement()
		requirement.Labels = map[string]string{"app.kubernetes.io/instance": "gitops"}
		requirement.Annotations = map[string]string{"argocd.argoproj.io/tracking-id": "gitops"}
		env.Require(ctx, requirement)
		policy, binding := policyOf(requirement), bindingOf(requirement)

		for _, object := range []client.Object{policy, binding} {
			refresh(ctx, object)
			Expect(object.GetLabels()).To(Equal(map[string]string{"app.kubernetes.io/managed-by": "sidecarguard"}))
			Expect(object.GetAnnotations()).NotTo(HaveKey("argocd.argoproj.io/tracking-id"))
			Expect(object.GetFinalizers()).To(BeEmpty())
		}
		Expect(policy.OwnerReferences).To(ConsistOf(HaveField("UID", requirement.UID)))
		Expect(binding.OwnerReferences).To(ConsistOf(HaveField("Name", "sidecarrequirements.sidecarguard.io")))
		Expect(policy.Spec.ParamKind).To(BeNil())
		Expect(policy.Spec.FailurePolicy).To(HaveValue(Equal(admissionv1.Ignore)))
		Expect(env.Live(requirement)(ctx)).To(And(HaveField("Finalizers", BeEmpty()), LackCondition("Reconciling"), LackCondition("Stalled")))
		Expect(env.MustKubectl(ctx, "get", "validatingwebhookconfigurations,mutatingwebhookconfigurations", "-o", "name")).To(BeEmpty())

		By("going with the requirement")
		env.Delete(ctx, requirement)
		Eventually(ctx, env.Exists(policy)).Should(BeFalse())
		Eventually(ctx, env.Exists(binding)).Should(BeFalse())
	})

	DescribeTable("are repaired", func(ctx context.Context, damage func(context.Context, *admissionv1.ValidatingAdmissionPolicy, *admissionv1.ValidatingAdmissionPolicyBinding)) {
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		policy, binding := policyOf(requirement), bindingOf(requirement)
		refresh(ctx, policy)
		refresh(ctx, binding)

		damage(ctx, policy.DeepCopy(), binding.DeepCopy())
		Eventually(ctx, func(g Gomega) {
			g.Expect(env.Live(policy)(ctx)).To(And(HaveField("Spec", policy.Spec), HaveField("Labels", policy.Labels), HaveField("OwnerReferences", policy.OwnerReferences)))
			g.Expect(env.Live(binding)(ctx)).To(And(HaveField("Spec", binding.Spec), HaveField("OwnerReferences", binding.OwnerReferences)))
		}).Should(Succeed())
		Eventually(ctx, env.DryRun).WithArguments(ns.Pod("a")).Should(BeRefusedBy(requirement))
	},
		Entry("when deleted", func(ctx context.Context, p *admissionv1.ValidatingAdmissionPolicy, b *admissionv1.ValidatingAdmissionPolicyBinding) {
			env.Delete(ctx, p, b)
		}),
		Entry("when the policy is edited", func(ctx context.Context, p *admissionv1.ValidatingAdmissionPolicy, _ *admissionv1.ValidatingAdmissionPolicyBinding) {
			env.Update(ctx, p, func() {
				p.Spec.Validations[0].Expression = "true"
				p.Spec.MatchConditions = append(p.Spec.MatchConditions, admissionv1.MatchCondition{Name: "never", Expression: "false"})
			})
		}),
		Entry("when the binding is edited", func(ctx context.Context, _ *admissionv1.ValidatingAdmissionPolicy, b *admissionv1.ValidatingAdmissionPolicyBinding) {
			env.Update(ctx, b, func() {
				b.Spec.ValidationActions = []admissionv1.ValidationAction{admissionv1.Audit}
				b.Spec.MatchResources = &admissionv1.MatchResources{ObjectSelector: Selector("nothing")}
			})
		}),
		Entry("when stripped of label and owner", func(ctx context.Context, p *admissionv1.ValidatingAdmissionPolicy, _ *admissionv1.ValidatingAdmissionPolicyBinding) {
			env.Update(ctx, p, func() { p.Labels, p.OwnerReferences = nil, nil })
		}),
	)

	It("keep the exclusions that AKS adds to the selector", func(ctx context.Context) {
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		requests := env.RequestsFromNow()
		policy := policyOf(requirement)
		env.Update(ctx, policy, func() {
			selector := policy.Spec.MatchConstraints.NamespaceSelector
			selector.MatchExpressions = append(selector.MatchExpressions,
				metav1.LabelSelectorRequirement{Key: "control-plane", Operator: "NotIn", Values: []string{"true"}},
				metav1.LabelSelectorRequirement{Key: "kubernetes.azure.com/managedby", Operator: "NotIn", Values: []string{"aks"}})
		})
		Consistently(ctx, env.Live(policy)).WithTimeout(time.Second).Should(HaveField("Generation", policy.Generation))
		Expect(requests().Writes().On("validatingadmissionpolicies")).To(BeEmpty())

		By("but no other")
		env.Update(ctx, policy, func() {
			term := &policy.Spec.MatchConstraints.NamespaceSelector.MatchExpressions[1]
			term.Values = append(term.Values, "controller-manager")
		})
		Eventually(ctx, env.Live(policy)).Should(HaveField("Spec.MatchConstraints.NamespaceSelector.MatchExpressions", HaveLen(1)))
	})

	It("cost few writes against a platform that overwrites the selector after each", func(ctx context.Context) {
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		requests := env.RequestsFromNow()
		policy := policyOf(requirement)
		theirs := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "control-plane", Operator: "DoesNotExist"}}}

		// Answering each overwrite at once would come to some 200 writes in this time.
		Consistently(ctx, func(g Gomega) {
			refresh(ctx, policy)
			if !equality.Semantic.DeepEqual(policy.Spec.MatchConstraints.NamespaceSelector, theirs) {
				env.Update(ctx, policy, func() { policy.Spec.MatchConstraints.NamespaceSelector = theirs })
			}
			g.Expect(env.DryRun(ctx, ns.Pod("a"))).To(BeRefusedBy(requirement))
		}).WithTimeout(6 * time.Second).WithPolling(20 * time.Millisecond).Should(Succeed())

		Expect(len(requests().Writes().On("validatingadmissionpolicies"))).To(BeNumerically("<=", 15))
		Expect(len(requests().Writes().On("sidecarrequirements/status"))).To(BeNumerically("<=", 30))

		By("still taking an edit in the meantime")
		env.Update(ctx, requirement, func() { requirement.Spec.RequiredContainer.Name = "proxy" })
		env.AwaitReady(ctx, requirement)
		Expect(env.DryRun(ctx, ns.Pod("a", WithSidecar))).To(BeRefusedBy(requirement))
	})
})
