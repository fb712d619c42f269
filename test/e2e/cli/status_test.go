package cli_test

import (
	"context"
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("status", func() {
	var ns *Namespace
	BeforeEach(func(ctx context.Context) {
		env.EnsureController(ctx)
		ns = env.Namespace(ctx)
	})

	It("shows requirements and reports, worst first, and exits by what is in scope", func(ctx context.Context) {
		fine := ns.In(env.Namespace(ctx).Name)
		env.Create(ctx, ns.Deployment("a-good", 1, WithSidecar), ns.Deployment("b-one", 1), ns.Deployment("c-two", 2), fine.Deployment("good", 1, WithSidecar))
		ns.AwaitPods(ctx, "b-one", 1)
		ns.AwaitPods(ctx, "c-two", 2)
		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Namespaces = append(c.Namespaces, fine.Name) })
		requirement := ns.Requirement(Action(v1alpha1.ActionWarn))
		env.Require(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(And(HaveField("Status.Workloads", int32(4)), HaveField("Status.ViolatingPods", int32(3)),
			HaveCondition(v1alpha1.ConditionInjectorAvailable, True)))
		Eventually(ctx, ns.ReportNames).Should(HaveLen(3))
		Eventually(ctx, fine.ReportNames).Should(HaveLen(1))

		Expect(admin.Exits(ctx, 1, "status", "-n", ns.Name)).To(And(
			haveRow(ns.Name, "Enforcing", "Warn", "Report", "4", "2"),
			haveRow(ns.Name, "deployment/c-two", ns.Name, "SidecarMissing", "2", "ReportOnly", Sidecar),
			haveRow(ns.Name, "deployment/a-good", ns.Name, "SidecarPresent", "0", "-", "-"),
			contain("deployment/c-two", "deployment/b-one", "deployment/a-good"),
			HaveSuffix("Next: sidecarguard explain deployment/c-two -n "+ns.Name+"\n")))
		Expect(admin.Exits(ctx, 1, "status", "-A")).To(And(
			HavePrefix("Workloads that need attention: 2 of 4.\n"), haveRow(ns.Name, "deployment/b-one"), Not(ContainSubstring("good")),
			contain("deployment/b-one", "Workloads that are fine: 2. To list them: sidecarguard status -A --all\n", "Enforcing")))
		Expect(admin.Exits(ctx, 1, "status", "-A", "--all")).To(And(haveRow(ns.Name, "deployment/b-one"), haveRow(fine.Name, "deployment/good")))
		Expect(jsonOf(admin.Exits(ctx, 1, "status", "-A", "-o", "json"))).To(HaveKeyWithValue("reports", HaveLen(4)))
		Expect(admin.Exits(ctx, 1, "status")).To(contain("No workload in namespace default", "sidecarguard status -A"))
		Expect(admin.Exits(ctx, 0, "status", "-n", fine.Name)).NotTo(ContainSubstring("b-one"))

		var status map[string]any
		Expect(json.Unmarshal([]byte(admin.Exits(ctx, 1, "status", "-n", ns.Name, "-o", "json")), &status)).To(Succeed())
		Expect(status).To(HaveKeyWithValue("requirements", ConsistOf(And(
			HaveKeyWithValue("name", ns.Name), HaveKeyWithValue("violatingPods", 3.0), HaveKeyWithValue("ready", HaveKeyWithValue("status", "True"))))))
		Expect(status).To(HaveKeyWithValue("reports", ContainElement(And(
			HaveKeyWithValue("kind", "Deployment"), HaveKeyWithValue("name", "c-two"), HaveKeyWithValue("healing", HaveKeyWithValue("reason", "ReportOnly"))))))

		tenant := account(ctx, ns, false, mayList("sidecarreports"))
		Expect(tenant.Exits(ctx, 1, "status", "-n", ns.Name)).To(contain("deployment/c-two", "only reports are shown"))
	})

	It("does not call it fine when nothing is guarded", func(ctx context.Context) {
		Expect(admin.Run(ctx, "status", "-n", ns.Name)).To(And(HaveField("Code", 2), HaveField("Stderr", ContainSubstring("nothing is guarded"))))

		broken := ns.Requirement(func(spec *v1alpha1.SidecarRequirementSpec) { spec.When = "object.spec.nodeName == 'a'" })
		env.CreateForSpec(ctx, broken)
		Eventually(ctx, env.Live(broken)).Should(HaveCondition(v1alpha1.ConditionReady, False, v1alpha1.ReasonInvalidExpression))
		Expect(admin.Exits(ctx, 1, "status", "-n", ns.Name)).To(And(haveRow(ns.Name, "InvalidExpression"), ContainSubstring("nodeName")))
		Expect(admin.Exits(ctx, 1, "doctor")).To(ContainSubstring("(InvalidExpression)"))
	})

	It("exits as doctor does when the injector is down, though every pod has its sidecar", func(ctx context.Context) {
		webhook := ns.Injector(ctx, injector.Up)
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition(v1alpha1.ConditionInjectorAvailable, True))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeCompliant())
		commands := [][]string{{"doctor"}, {"status", "-A"}, {"status"}, {"status", "-n", ns.Name}}
		for _, args := range commands {
			Expect(admin.Exits(ctx, 0, args...)).To(ContainSubstring("Injecting"))
		}

		Expect(webhook.SetMode(ctx, injector.Unregistered)).To(Succeed())
		Eventually(ctx, env.Live(requirement)).Should(And(HaveCondition(v1alpha1.ConditionInjectorAvailable, False), HaveCondition(v1alpha1.ConditionCompliant, True)))
		for _, args := range commands {
			Expect(admin.Exits(ctx, 1, args...)).To(ContainSubstring("WebhookMissing"))
		}
		Expect(admin.Exits(ctx, 1, "status", "-A")).To(And(HavePrefix("Injection fails for: "+ns.Name+".\n"), HaveSuffix("Next: sidecarguard doctor "+ns.Name+"\n")))
		Expect(admin.Exits(ctx, 0, "scan", "--installed", "-n", ns.Name)).To(ContainSubstring("Every workload that asks has its sidecar"))
	})

	It("shows that the controller has not seen an edit", func(ctx context.Context) {
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		env.Controller.Kill()
		env.Update(ctx, requirement, func() { requirement.Spec.Admission.Action = v1alpha1.ActionWarn })
		Expect(admin.Exits(ctx, 2, "status", "-n", ns.Name)).To(And(haveRow(ns.Name, "Pending"), ContainSubstring("check that it is running")))
	})
})
