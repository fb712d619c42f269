package core_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("With the controller killed", func() {
	It("violators are still refused, all else works, and the label or deleting the requirement ends it", func(ctx context.Context) {
		env.EnsureController(ctx)
		ns := env.Namespace(ctx)
		doomed := ns.In(env.Namespace(ctx).Name)
		env.Create(ctx, doomed.Deployment("web", 1, WithSidecar))
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		Eventually(ctx, doomed.Report("deployment-web")).Should(BeCompliant())
		env.KillController()

		Expect(env.DryRun(ctx, ns.Pod("a"))).To(BeRefusedBy(requirement))
		env.Delete(ctx, doomed.Object())
		env.Create(ctx, ns.Deployment("compliant", 2, WithSidecar), ns.Deployment("silent", 2, NotAsking))
		ns.AwaitPods(ctx, "compliant", 2)
		ns.AwaitPods(ctx, "silent", 2)

		By("setting the emergency label, and taking it off")
		env.MustKubectl(ctx, "label", "namespace", ns.Name, "sidecarguard.io/admission=disabled")
		Eventually(ctx, env.DryRun).WithArguments(ns.Pod("a")).Should(Succeed())
		env.MustKubectl(ctx, "label", "namespace", ns.Name, "sidecarguard.io/admission-")
		Eventually(ctx, env.DryRun).WithArguments(ns.Pod("a")).Should(BeRefusedBy(requirement))

		By("deleting the requirement")
		env.MustKubectl(ctx, "delete", "sreq", requirement.Name, "--timeout=60s")
		Eventually(ctx, env.DryRun).WithArguments(ns.Pod("a")).Should(Succeed())
		Eventually(ctx, env.Exists(doomed.Object())).Should(BeFalse())

		By("sweeping up the inert binding when the controller is back")
		Expect(env.Exists(bindingOf(requirement))(ctx)).To(BeTrue())
		env.EnsureController(ctx)
		Eventually(ctx, env.Exists(bindingOf(requirement))).Should(BeFalse())
	})

	It("deleting the CRD ends enforcement, even straight after the install", Slow, func(ctx context.Context) {
		// Installed late, so that the garbage collector has not yet heard of requirements.
		own := NewEnv(ctx, cluster.Options{NoKubelet: true})
		Expect(own.Install(ctx)).To(Succeed())
		own.EnsureController(ctx)
		ns := own.Namespace(ctx)
		requirement := ns.Requirement()
		own.Create(ctx, requirement)
		own.AwaitReady(ctx, requirement)
		own.KillController()
		Expect(own.DryRun(ctx, ns.Pod("a"))).To(BeRefusedBy(requirement))

		own.MustKubectl(ctx, "delete", "crd", "sidecarrequirements.sidecarguard.io", "--timeout=60s")
		Eventually(ctx, own.DryRun).WithArguments(ns.Pod("a")).Should(Succeed())
	})
})
