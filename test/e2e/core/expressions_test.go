package core_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("A faulty expression", func() {
	var ns *Namespace
	BeforeEach(env.EnsureController)
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

	It("is explained in its requirement's status, and harms no other requirement", func(ctx context.Context) {
		faulty := map[*v1alpha1.SidecarRequirement][]string{
			named("syntax", ns.Requirement(when("object.metadata.labels["))):      {"spec.when", "Syntax error"},
			named("type", ns.Requirement(when(`"yes"`))):                          {"spec.when", "bool"},
			named("field", ns.Requirement(when(`object.spec.nodeName == "one"`))): {"spec.when", "nodeName"},
			named("names", ns.Requirement(func(s *spec) {
				s.RequiredContainer = v1alpha1.RequiredContainer{NamesExpression: `"sidecar"`}
			})): {"spec.requiredContainer.namesExpression", "list"},
		}
		for requirement := range faulty {
			env.CreateForSpec(ctx, requirement)
		}
		env.Create(ctx, ns.Pod("old"))
		sound := ns.Requirement()
		env.Require(ctx, sound)

		for requirement, explanation := range faulty {
			Eventually(ctx, env.Live(requirement)).Should(And(
				HaveCondition("Ready", False, append([]string{"InvalidExpression"}, explanation...)...),
				HaveCondition("Stalled", True),
				HaveCondition("Compliant", Unknown, "NotReady"),
				LackCondition("Reconciling")))
			Expect(env.Exists(policyOf(requirement))(ctx)).To(BeFalse())
		}
		Expect(env.DryRun(ctx, ns.Pod("new"))).To(BeRefusedBy(sound))
		Eventually(ctx, ns.Report("pod-old")).Should(HaveField("Status.Requirements", ConsistOf(HaveField("Name", sound.Name))))
	})

	It("leaves the last good policy in force, repaired by a new controller and open to a change of action", func(ctx context.Context) {
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		env.Update(ctx, requirement, func() { requirement.Spec.When, requirement.Spec.RequiredContainer.Name = "nonsense(", "other" })
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition("Ready", False, "InvalidExpression"))
		Expect(env.DryRun(ctx, ns.Pod("a"))).To(BeRefusedBy(requirement))
		Expect(env.DryRun(ctx, ns.Pod("a", WithSidecar))).To(Succeed())

		By("losing the controller and then the policy")
		env.KillController()
		env.Delete(ctx, policyOf(requirement))
		Eventually(ctx, env.DryRun).WithArguments(ns.Pod("a")).Should(Succeed())
		env.EnsureController(ctx)
		Eventually(ctx, env.DryRun).WithArguments(ns.Pod("a")).Should(BeRefusedBy(requirement))

		By("changing the action")
		env.Update(ctx, requirement, func() { requirement.Spec.Admission.Action = "Warn" })
		listening, heard := env.ListeningClient()
		Eventually(ctx, listening.Create).WithArguments(ns.Pod("warned")).Should(Succeed())
		Expect(heard.Take()).To(ContainElement(ContainSubstring(`container "sidecar"`)))

		By("mending the expression")
		env.Update(ctx, requirement, func() { requirement.Spec.When, requirement.Spec.Admission.Action = "true", "Deny" })
		Eventually(ctx, env.Live(requirement)).Should(And(HaveCondition("Ready", True, "Enforcing"), LackCondition("Stalled")))
		Expect(env.DryRun(ctx, ns.Pod("a", WithSidecar))).To(BeRefusedBy(requirement))
	})

	It("stops healing until it is mended", func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		ns.Injector(ctx, injector.Up)
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		history := ns.Record(ctx, "web")

		env.Update(ctx, requirement, func() { requirement.Spec.When, requirement.Spec.Remediation.Mode = "nonsense(", "Evict" })
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition("Ready", False, "InvalidExpression"))
		Consistently(ctx, history).Should(HaveField("Removed", BeEmpty()))

		env.Update(ctx, requirement, func() { requirement.Spec.When = "" })
		Eventually(ctx, ns.Pods("web")).Should(HavePods(1, BeReady(), HaveContainer(Sidecar)))
	})

	It("admits a pod on which it fails, never heals it, and says so", func(ctx context.Context) {
		requirement := ns.Requirement(Mode("Evict"), when(`object.metadata.labels["tier"] == "web"`))
		env.Require(ctx, requirement)
		Expect(env.DryRun(ctx, ns.Pod("a", Labelled("tier", "web")))).To(BeRefusedBy(requirement))
		env.Create(ctx, ns.Deployment("untiered", 1))
		ns.AwaitPods(ctx, "untiered", 1)
		history := ns.Record(ctx, "untiered")
		ns.Injector(ctx, injector.Up)

		Eventually(ctx, ns.Report("deployment-untiered")).Should(HaveCondition("Compliant", Unknown, "EvaluationFailed", "tier"))
		Eventually(ctx, env.Live(requirement)).Should(And(HaveCondition("Compliant", Unknown, "EvaluationFailed"), HaveCondition("Ready", True)))
		Consistently(ctx, history).Should(HaveField("Removed", BeEmpty()))
	})
})
