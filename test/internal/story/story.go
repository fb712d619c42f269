// Package story plays the product's main job, for suites that differ only in how it was installed.
package story

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// Requirement is the name of the one that Outage applies.
const Requirement = "story"

// Outage lets pods start while their injector is down. It expects new ones to be
// refused, and the running ones to be reported and then healed without a gap.
func Outage(ctx context.Context, env *fixture.Env, probe v1alpha1.Probe) *fixture.Namespace {
	GinkgoHelper()
	ns := env.Namespace(ctx)
	webhook := ns.Injector(ctx, injector.Refusing, func(c *injector.Config) { c.OnlyControllers = probe == v1alpha1.ProbeCanary })
	env.Create(ctx, ns.Deployment("pair", 2), ns.Budget("pair", 1), ns.Deployment("lone", 1))
	Expect(ns.AwaitPods(ctx, "pair", 2)).NotTo(ContainElement(fixture.HaveContainer(fixture.Sidecar)))
	ns.AwaitPods(ctx, "lone", 1)
	pair, lone := ns.Record(ctx, "pair"), ns.Record(ctx, "lone")

	requirement := ns.Requirement(fixture.Mode(v1alpha1.ModeAuto))
	requirement.Name, requirement.Spec.Injector.Probe = Requirement, probe
	env.Require(ctx, requirement)
	Expect(env.DryRun(ctx, ns.Pod("bare"))).To(fixture.BeRefusedBy(requirement))
	env.Create(ctx, ns.Deployment("late", 1))
	Eventually(ctx, ns.Report("deployment-pair")).Should(fixture.BeHeld(v1alpha1.ReasonInjectorUnavailable))
	Eventually(ctx, ns.Report("deployment-late")).Should(fixture.HaveCondition(v1alpha1.ConditionCompliant, fixture.False, v1alpha1.ReasonCreationBlocked))

	Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
	for app, replicas := range map[string]int{"pair": 2, "lone": 1, "late": 1} {
		Eventually(ctx, ns.Pods(app)).Should(fixture.HavePods(replicas, fixture.BeReady(), fixture.HaveContainer(fixture.Sidecar)), app)
		Eventually(ctx, ns.Report("deployment-"+app)).Should(fixture.BeCompliant())
	}
	Eventually(ctx, env.Live(requirement)).Should(fixture.BeCompliant()) // its sums trail the reports
	Expect(pair(ctx)).To(And(HaveField("Evicted", HaveLen(2)), HaveField("LeastReady", 1)))
	Expect(lone(ctx)).To(And(HaveField("Evicted", BeEmpty()), HaveField("LeastReady", 1)))
	return ns
}
