package beyond_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func anyOf(marks ...v1alpha1.Mark) func(*v1alpha1.SidecarRequirementSpec) {
	return func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.RequiredContainer, spec.RequiredAnyOf = v1alpha1.RequiredContainer{}, marks
	}
}

func addsToken(config *injector.Config) { config.Volume = "token-1f" }

var haveToken = HaveField("Spec.Volumes", ContainElement(HaveField("Name", "token-1f")))

func asAdmin() command.Runner { return command.Runner{Env: []string{"KUBECONFIG=" + env.Kubeconfig}} }

var _ = Describe("A webhook that adds no container", func() {
	token := anyOf(v1alpha1.Mark{Volume: "token-*"}, v1alpha1.Mark{Env: "TOKEN"})

	It("has its pods refused, reported, explained and healed", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		webhook := ns.Injector(ctx, injector.Skipping, addsToken)
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		requirement := ns.Requirement(token, Action(v1alpha1.ActionDeny), Mode(v1alpha1.ModeEvict))
		env.Require(ctx, requirement)

		Expect(env.DryRun(ctx, ns.Pod("new"))).To(MatchError(ContainSubstring(`lacks volume "token-*" or environment variable "TOKEN", which`)))
		Eventually(ctx, ns.Report("deployment-web")).Should(And(BeHeld(v1alpha1.ReasonInjectorUnavailable),
			HaveCondition(v1alpha1.ConditionCompliant, metav1.ConditionFalse, v1alpha1.ReasonSidecarMissing, "Volume token-* or environment variable TOKEN, which")))
		for _, printed := range []string{
			asAdmin().Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name),
			asAdmin().Exits(ctx, 1, "plan", "-n", ns.Name),
			asAdmin().Exits(ctx, 1, "scan", "-n", ns.Name, "-f", command.File(env.MustKubectl(ctx, "get", "sreq", requirement.Name, "-o", "yaml"))),
		} {
			Expect(printed).To(And(MatchRegexp(`lacks? volume token-\* or environment variable TOKEN`), Not(ContainSubstring("a container"))))
		}

		Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
		Eventually(ctx, ns.Pods("web")).Should(HavePods(1, BeReady(), haveToken))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeCompliant())
	})

	It("is probed by a canary, which gains a variable", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Env, c.OnlyControllers = "TOKEN", true })
		env.CreateForSpec(ctx, ns.Requirement(token, Mode(v1alpha1.ModeEvict), func(spec *v1alpha1.SidecarRequirementSpec) { spec.Injector.Probe = v1alpha1.ProbeCanary }))
		Eventually(ctx, ns.Pods("web")).Should(HavePods(1, HaveField("Spec.Containers", ConsistOf(HaveField("Env", ConsistOf(corev1.EnvVar{Name: "TOKEN"}))))))
	})

	It("keeps a pod from being replaced for another sidecar while that would lose its volume", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		webhook := ns.Injector(ctx, injector.Up, addsToken)
		env.Create(ctx, ns.Deployment("web", 1))
		pod := ns.AwaitPods(ctx, "web", 1)[0]
		Expect(webhook.SetMode(ctx, injector.Skipping)).To(Succeed())
		ns.Injector(ctx, injector.Up)
		watching := ns.Requirement(token, Action(v1alpha1.ActionDisabled))
		watching.Name += "-token"
		env.Require(ctx, watching)
		env.CreateForSpec(ctx, ns.Requirement(Mode(v1alpha1.ModeEvict)))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld(v1alpha1.ReasonInjectorUnavailable, "would lack volume token-*"))
		Expect(ns.Pods("web")(ctx)).To(HavePods(1, HaveField("UID", pod.UID)))
	})
})
