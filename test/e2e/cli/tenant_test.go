package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func mayRead(resources ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{Verbs: []string{"list", "get"}, APIGroups: []string{"*"}, Resources: resources}
}

var _ = Describe("With the cluster's own requirements", func() {
	var ns *Namespace
	BeforeEach(func(ctx context.Context) {
		env.EnsureController(ctx)
		ns = env.Namespace(ctx)
	})

	It("a tenant learns that its Deployment is blocked, whatever it may read", func(ctx context.Context) {
		reportsOnly, noReports := ns.In(env.Namespace(ctx).Name), ns.In(env.Namespace(ctx).Name)
		env.Require(ctx, ns.Requirement(Action(v1alpha1.ActionDeny)))
		env.Create(ctx, ns.Deployment("web", 1), ns.Deployment("good", 1, WithSidecar), ns.Deployment("quiet", 0, NotAsking), reportsOnly.Deployment("web", 1), noReports.Deployment("web", 1))
		for _, in := range []*Namespace{ns, reportsOnly, noReports} {
			Eventually(ctx, in.Report("deployment-web")).Should(HaveCondition(v1alpha1.ConditionCompliant, False, v1alpha1.ReasonCreationBlocked))
		}
		Eventually(ctx, ns.Report("deployment-good")).Should(BeCompliant())
		blocked := func(in *Namespace) OmegaMatcher {
			return And(HavePrefix("deployment/web in namespace "+in.Name+" is blocked"), Not(ContainSubstring("nothing to do")))
		}

		tenant := account(ctx, ns, false, mayRead("pods", "*"))
		Expect(tenant.Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name)).To(And(blocked(ns), contain("sidecarrequirements", "forbidden", "Report: CreationBlocked")))
		Expect(tenant.Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name, "--preset", "vault")).To(blocked(ns))
		Expect(tenant.Exits(ctx, 0, "explain", "deploy/good", "-n", ns.Name)).To(ContainSubstring("has the sidecar of " + ns.Name))
		Expect(tenant.Exits(ctx, 2, "explain", "deploy/quiet", "-n", ns.Name)).To(ContainSubstring("it has no report"))
		Expect(tenant.Exits(ctx, 1, "status", "-n", ns.Name)).To(And(haveRow(ns.Name, "deployment/web", ns.Name, "CreationBlocked"), ContainSubstring("may not list SidecarRequirements")))

		Expect(tenant.Fails(ctx, "status", "-A")).To(contain("forbidden", "pass -n"))

		By("a report that a dead controller has left compliant")
		stale := ns.Deployment("stale", 0)
		env.Create(ctx, stale)
		Eventually(ctx, ns.Report("deployment-stale")).Should(BeCompliant())
		env.Controller.Kill()
		env.Update(ctx, stale, func() { stale.Spec.Replicas = new(int32(1)) })
		Eventually(ctx, env.Live(stale)).Should(HaveField("Status.Conditions", ContainElement(HaveField("Reason", "FailedCreate"))))
		Expect(tenant.Exits(ctx, 1, "status", "-n", ns.Name)).To(haveRow(ns.Name, "deployment/stale", ns.Name, "CreationBlocked"))
		Expect(tenant.Exits(ctx, 1, "explain", "deploy/stale", "-n", ns.Name)).To(And(ContainSubstring("is blocked"), Not(ContainSubstring("SidecarPresent"))))

		Expect(account(ctx, reportsOnly, false, mayRead("sidecarreports")).Exits(ctx, 1, "explain", "deploy/web", "-n", reportsOnly.Name)).To(blocked(reportsOnly))
		tenant = account(ctx, noReports, false, mayRead("pods", "namespaces", "deployments", "replicasets", "poddisruptionbudgets"))
		Expect(tenant.Exits(ctx, 1, "explain", "deploy/web", "-n", noReports.Name)).To(And(blocked(noReports), contain("may not get the workload's SidecarReport", "Latest refusal")))
		Expect(tenant.Exits(ctx, 1, "status", "-n", noReports.Name)).To(And(haveRow(noReports.Name, "deployment/web", ns.Name, "CreationBlocked"), ContainSubstring("may not list SidecarReports")))
	})

	It("scan uses them on request, and explain folds those that do not apply", func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 1, WithSidecar))
		ns.AwaitPods(ctx, "web", 1)
		mistyped := ns.Requirement(Action(v1alpha1.ActionWarn), func(spec *v1alpha1.SidecarRequirementSpec) { spec.RequiredContainer.Name = "sidecra" })
		other := ns.Requirement(Action(v1alpha1.ActionWarn), func(spec *v1alpha1.SidecarRequirementSpec) { spec.Annotation.Key += "-other" })
		other.Name += "-other"
		env.Require(ctx, mistyped, other)

		Expect(admin.Exits(ctx, 0, "scan", "-n", ns.Name)).To(contain("did not use 2 SidecarRequirements of the cluster", "--installed"))
		Expect(admin.Exits(ctx, 1, "scan", "-n", ns.Name, "--installed")).To(And(
			haveRow(ns.Name, "deployment/web", ns.Name, "1/1", "lacks sidecra"), contain(`No scanned pod has "sidecra"`, `Did you mean "sidecar"?`),
			Not(ContainSubstring("did not use")), HaveSuffix("sidecarguard explain deployment/web -n "+ns.Name+"\n")))

		Eventually(ctx, env.Live(mistyped)).Should(HaveField("Status.Injector.Cause", v1alpha1.CauseWebhookMissing))
		Expect(admin.Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name)).To(And(
			contain("Injector: WebhookMissing.", "Install"),
			HavePrefix("deployment/web in namespace %s lacks the sidecar of %[1]s. Healing is held (ReportOnly).\n", ns.Name),
			ContainSubstring("Not requested: "+other.Name+"."), Not(ContainSubstring("is not set"))))
		Expect(admin.Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name, "--all")).To(ContainSubstring(ns.Key + "-other is not set"))
	})
})
