package beyond_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

const trustEnv, trustAnnotation = "TRUST_ANCHORS", "example.com/trust"

func trust(value string) types.GomegaMatcher {
	return HaveField("Spec.Containers", ContainElement(HaveField("Env", ContainElement(corev1.EnvVar{Name: trustEnv, Value: value}))))
}

func beNotCompared(message ...string) types.GomegaMatcher {
	return HaveCondition(v1alpha1.ConditionCompliant, Unknown, append([]string{v1alpha1.ReasonNotCompared}, message...)...)
}

var _ = Describe("A compared value", func() {
	var (
		ns      *Namespace
		webhook *injector.Injector
	)
	// give has the injector set the trust, beside a value that differs each time and one that names the pod.
	give := func(valueFor func(*injector.Object) string) {
		var calls atomic.Int64
		webhook.Update(func(c *injector.Config) {
			c.Mutate = func(pod *injector.Object, sidecar *corev1.Container) {
				value := valueFor(pod)
				sidecar.Env = []corev1.EnvVar{{Name: trustEnv, Value: value}, {Name: "TRUST_TOKEN", Value: fmt.Sprint("secret-", calls.Add(1))}, {Name: "TRUST_POD", Value: pod.Name}}
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, trustAnnotation, value)
			}
		})
	}
	rotate := func(value string) { give(func(*injector.Object) string { return value }) }
	start := func(ctx context.Context, changes ...func(*injector.Config)) {
		ns = env.Namespace(ctx)
		webhook = ns.Injector(ctx, injector.Up, changes...)
		rotate("secret-old")
	}
	requirement := func(policy v1alpha1.OutdatedPolicy, compare v1alpha1.Compare, changes ...func(*v1alpha1.SidecarRequirementSpec)) *v1alpha1.SidecarRequirement {
		return ns.Requirement(append(changes, Mode(v1alpha1.ModeAuto), func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Remediation.OnOutdated, spec.Remediation.Compare = policy, &compare
		})...)
	}
	anchors := v1alpha1.Compare{Env: []string{trustEnv}}

	It("has the pods with the old one replaced once, when a check finds it, and is shown nowhere", Slow, func(ctx context.Context) {
		start(ctx)
		controller := env.OnlyReplica(ctx)
		env.Create(ctx, ns.Deployment("web", 2), ns.StatefulSet("db", 2), ns.Budget("web", 1))
		ns.AwaitPods(ctx, "web", 2)
		ns.AwaitPods(ctx, "db", 2)
		web, db := ns.Record(ctx, "web"), ns.Record(ctx, "db")
		guard := requirement(v1alpha1.OutdatedHeal, v1alpha1.Compare{Env: []string{"TRUST_*"}, Annotations: []string{trustAnnotation}}, func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Injector.CheckInterval = &metav1.Duration{Duration: 5 * time.Second}
		})
		env.Require(ctx, guard)
		Consistently(ctx, env.Live(guard)).WithTimeout(3 * time.Second).Should(Not(HaveCondition(v1alpha1.ConditionCompliant, False)))

		rotate("secret-new")
		for _, name := range []string{"web", "db"} {
			Eventually(ctx, ns.Pods(name)).Should(HavePods(2, BeReady(), trust("secret-new")))
		}
		Eventually(ctx, env.Live(guard)).Should(BeCompliant())
		once := And(HaveField("LeastReady", 1), HaveField("Removed", HaveLen(2)))
		Consistently(ctx, web).Should(once)
		Expect(db(ctx)).To(once)

		shown := env.MustKubectl(ctx, "get", "sidecarreports,sidecarrequirements,events", "--namespace", ns.Name, "--output", "yaml") + controller.Logs() + Metrics(ctx, controller)
		Expect(shown).To(And(ContainSubstring("env "+trustEnv+" of container"), ContainSubstring("annotation "+trustAnnotation), Not(ContainSubstring("secret-"))))
	})

	It("stays reported across a restart, and an edit of compare condemns no current pod", func(ctx context.Context) {
		start(ctx)
		env.Create(ctx, ns.Deployment("old", 1))
		ns.AwaitPods(ctx, "old", 1)
		rotate("secret-new")
		env.Create(ctx, ns.Deployment("current", 1))
		ns.AwaitPods(ctx, "current", 1)
		guard := requirement(v1alpha1.OutdatedReport, anchors)
		env.Require(ctx, guard)
		outdated := And(beOutdated(trustEnv), BeHeld(v1alpha1.ReasonReportOnly, "sidecarguard heal deployment/old -n "+ns.Name))
		Eventually(ctx, ns.Report("deployment-old")).Should(outdated)

		env.KillController()
		requests := env.RequestsFromNow()
		env.EnsureController(ctx)
		Consistently(ctx, ns.Report("deployment-old")).WithTimeout(3 * time.Second).Should(outdated)
		Expect(requests().Writes().On("sidecarreports").In(ns.Name)).To(BeEmpty())

		env.Update(ctx, guard, func() { guard.Spec.Remediation.Compare = &v1alpha1.Compare{Annotations: []string{"example.com/tr*"}} })
		Eventually(ctx, ns.Report("deployment-old")).Should(beOutdated(trustAnnotation))
		Expect(ns.Events("Deployment", "current")(ctx)).NotTo(ContainElement(HaveField("Reason", v1alpha1.ReasonSidecarOutdated)))
		Expect(ns.Report("deployment-current")(ctx)).To(BeCompliant())
	})

	It("is told apart from a missing sidecar in the same workload", func(ctx context.Context) {
		start(ctx)
		env.Create(ctx, ns.Deployment("web", 2))
		ns.AwaitPods(ctx, "web", 2)
		Expect(webhook.SetMode(ctx, injector.Skipping)).To(Succeed())
		env.MustKubectl(ctx, "scale", "deployment/web", "--replicas=3", "--namespace", ns.Name)
		ns.AwaitPods(ctx, "web", 3)
		Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
		rotate("secret-new")
		guard := requirement(v1alpha1.OutdatedReport, anchors)
		guard.Spec.Remediation.Mode = v1alpha1.ModeReport
		env.Require(ctx, guard)
		Eventually(ctx, ns.Report("deployment-web")).Should(HaveCondition(v1alpha1.ConditionCompliant, False, v1alpha1.ReasonSidecarMissing, "missing from 1 pod", "outdated in 2 pods"))
	})

	It("costs one pod where real pods never get what probes get, and says why", func(ctx context.Context) {
		start(ctx)
		give(func(pod *injector.Object) string { return fmt.Sprint("secret-", pod.DryRun) })
		env.Create(ctx, ns.Deployment("web", 3))
		ns.AwaitPods(ctx, "web", 3)
		history := ns.Record(ctx, "web")
		guard := requirement(v1alpha1.OutdatedHeal, anchors)
		env.Require(ctx, guard)
		stopped := BeHeld(v1alpha1.ReasonBackingOff, "was admitted after a probe", trustEnv)
		Eventually(ctx, ns.Report("deployment-web")).Should(And(stopped, HaveField("Status.ViolatingPods", BeEquivalentTo(2))))
		env.KillController()
		env.EnsureController(ctx)
		Consistently(ctx, history).WithTimeout(3 * time.Second).Should(HaveField("Removed", HaveLen(1)))
		Expect(ns.Report("deployment-web")(ctx)).To(stopped)

		env.MustKubectl(ctx, "delete", "pods", "--all", "--wait=false", "--namespace", ns.Name)
		Eventually(ctx, ns.Report("deployment-web")).Should(beNotCompared("was admitted after a probe", trustEnv))
		Eventually(ctx, env.Live(guard)).Should(beNotCompared("Deployment web"))
	})

	It("costs a lone pod only once where real pods never get it, also after a new template", Slow, func(ctx context.Context) {
		start(ctx)
		give(func(pod *injector.Object) string { return fmt.Sprint("secret-", pod.DryRun) })
		env.Create(ctx, ns.StatefulSet("db", 1))
		ns.AwaitPods(ctx, "db", 1)
		requests, guard := env.RequestsFromNow(), requirement(v1alpha1.OutdatedHeal, anchors)
		guard.Spec.Remediation.Mode = v1alpha1.ModeEvict
		env.Require(ctx, guard)
		Eventually(ctx, ns.Report("statefulset-db")).Should(And(beNotCompared("db-0"), HaveField("Status.Healing.Attempts", ConsistOf(HaveField("Outcome", v1alpha1.OutcomeFailed)))))

		env.MustKubectl(ctx, "set", "env", "statefulset/db", "RELEASE=2", "--namespace", ns.Name)
		env.MustKubectl(ctx, "rollout", "status", "statefulset/db", "--namespace", ns.Name)
		Consistently(ctx, func() int { return len(requests().On("pods/eviction").In(ns.Name).Succeeded()) }).WithTimeout(5 * time.Second).Should(Equal(1))
		Expect(ns.Report("statefulset-db")(ctx)).To(beNotCompared("db-0"))
	})

	It("is still healed where a replacement meets an old replica of the injector", Slow, func(ctx context.Context) {
		start(ctx)
		env.Create(ctx, ns.Deployment("web", 2))
		ns.AwaitPods(ctx, "web", 2)
		history, requests := ns.Record(ctx, "web"), env.RequestsFromNow()
		env.Require(ctx, requirement(v1alpha1.OutdatedHeal, anchors, NoChecks))
		Eventually(ctx, func() int { return len(requests().DryRuns().In(ns.Name)) }).Should(BeNumerically(">=", 1))
		Consistently(ctx, ns.Report("deployment-web")).Should(BeCompliant())
		var replacements atomic.Int64
		give(func(pod *injector.Object) string {
			if !pod.DryRun && replacements.Add(1) == 1 {
				return "secret-old"
			}
			return "secret-new"
		})
		ns.Annotate(ctx, "example.com/touched", "true")
		Eventually(ctx, ns.Report("deployment-web")).Should(And(BeHeld(v1alpha1.ReasonBackingOff, "was admitted after a probe"), HaveField("Status.Healing.Failures", BeZero())))
		env.KillController()
		env.EnsureController(ctx)
		Eventually(ctx, ns.Pods("web")).WithTimeout(3 * time.Minute).Should(HavePods(2, BeReady(), trust("secret-new")))
		Expect(history(ctx)).To(And(HaveField("LeastReady", 1), HaveField("Removed", HaveLen(3))))
	})

	It("is taken from a canary, and a new workload shows that it has changed", Slow, func(ctx context.Context) {
		start(ctx, func(c *injector.Config) { c.OnlyControllers = true })
		env.Create(ctx, ns.Deployment("web", 2))
		ns.AwaitPods(ctx, "web", 2)
		history, requests := ns.Record(ctx, "web"), env.RequestsFromNow()
		env.Require(ctx, requirement(v1alpha1.OutdatedHeal, anchors, NoChecks, func(spec *v1alpha1.SidecarRequirementSpec) { spec.Injector.Probe = v1alpha1.ProbeCanary }))
		Eventually(ctx, func() int { return len(requests().DryRuns().In(ns.Name)) }).Should(BeNumerically(">=", 2))
		Consistently(ctx, ns.Report("deployment-web")).Should(BeCompliant())

		rotate("secret-new")
		env.Create(ctx, ns.Deployment("newcomer", 1))
		Eventually(ctx, ns.Pods("web")).Should(HavePods(2, BeReady(), trust("secret-new")))
		Expect(history(ctx).Removed).To(HaveLen(2))
	})

	It("is taken from the dry run, beside an injector that needs a canary", Slow, func(ctx context.Context) {
		start(ctx)
		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Container, c.OnlyControllers = "agent", true })
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		agent := ns.Requirement(func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.RequiredContainer.Name, spec.Injector.Probe = "agent", v1alpha1.ProbeCanary
		})
		agent.Name += "-agent"
		env.Require(ctx, agent, requirement(v1alpha1.OutdatedReport, v1alpha1.Compare{Annotations: []string{trustAnnotation}}))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeCompliant())
		Consistently(ctx, ns.Report("deployment-web")).WithTimeout(4 * time.Second).Should(BeCompliant())
		rotate("secret-new")
		ns.Annotate(ctx, "example.com/touched", "true")
		Eventually(ctx, ns.Report("deployment-web")).Should(beOutdated(trustAnnotation))
	})

	It("is healed under target Deployment", func(ctx context.Context) {
		start(ctx, func(c *injector.Config) { c.Deployments, c.Upgrades = true, true })
		webhook.Update(func(c *injector.Config) {
			c.Mutate = func(_ *injector.Object, sidecar *corev1.Container) {
				sidecar.Env = []corev1.EnvVar{{Name: trustEnv, Value: "old"}}
			}
		})
		env.Create(ctx, ns.AskingDeployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		webhook.Update(func(c *injector.Config) {
			c.Mutate = func(_ *injector.Object, sidecar *corev1.Container) {
				sidecar.Env = []corev1.EnvVar{{Name: trustEnv, Value: "new"}}
			}
		})
		env.Require(ctx, requirement(v1alpha1.OutdatedHeal, anchors, func(spec *v1alpha1.SidecarRequirementSpec) { spec.Target = v1alpha1.TargetDeployment }))
		Eventually(ctx, ns.Pods("web")).Should(HavePods(1, BeReady(), trust("new")))
		Eventually(ctx, ns.Report("deployment-web")).Should(And(BeCompliant(), HaveField("Status.Healing.Attempts", ConsistOf(HaveField("Outcome", v1alpha1.OutcomeHealed)))))
	})
})
