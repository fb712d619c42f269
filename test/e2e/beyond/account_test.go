package beyond_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func byAccount(spec *v1alpha1.SidecarRequirementSpec) {
	anyOf(v1alpha1.Mark{Volume: "token-*"})(spec)
	spec.Annotation, spec.ServiceAccountAnnotation = nil, &v1alpha1.AccountOptIn{Key: spec.Annotation.Key}
	spec.Admission.Action = v1alpha1.ActionDisabled
}

func runningAs(account string) PodChange {
	return func(pod *corev1.PodTemplateSpec) { pod.Spec.ServiceAccountName = account }
}

var _ = Describe("A ServiceAccount that asks", func() {
	var ns *Namespace
	BeforeEach(func(ctx context.Context) {
		ns = env.Namespace(ctx)
		early := &corev1.ServiceAccount{ObjectMeta: ns.Meta("early")}
		early.Annotations = map[string]string{ns.Key: "role"}
		env.Create(ctx, early, ns.Deployment("web", 1, runningAs("early")))
	})

	It("has its pods healed, but for those that started before it asked", func(ctx context.Context) {
		late := &corev1.ServiceAccount{ObjectMeta: ns.Meta("late")}
		env.Create(ctx, late, ns.Deployment("old", 1, runningAs("late")))
		ns.AwaitPods(ctx, "web", 1)
		old := ns.AwaitPods(ctx, "old", 1)[0]
		requirement := ns.Requirement(byAccount, Mode(v1alpha1.ModeEvict))
		env.CreateForSpec(ctx, requirement)
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld(v1alpha1.ReasonInjectorUnavailable))
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition(v1alpha1.ConditionCompliant, False))
		Expect(ns.ReportNames(ctx)).To(ConsistOf("deployment-web"))

		Expect(asAdmin().Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name)).To(ContainSubstring(`is set on ServiceAccount early, which asks`))
		file := command.File(env.MustKubectl(ctx, "get", "sreq", requirement.Name, "-o", "yaml"))
		Expect(command.ParseScan(asAdmin().Exits(ctx, 1, "scan", "-f", file, "-o", "json")).Verdicts()).To(
			Equal(map[string]string{ns.Name + " Deployment/web " + ns.Name: "violation"}))

		Expect(asAdmin().Run(ctx, "plan", "-n", ns.Name, "-o", "json").Stdout).To(ContainSubstring(`"nextPod": "Uninjected"`))
		manifests := command.File(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: late, annotations: {` + ns.Key + `: role}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: new}, spec: {serviceAccountName: late, containers: [{name: app, image: app}]}}`)
		Expect(asAdmin().Run(ctx, "plan", "-n", ns.Name, "--from", manifests).Stdout).To(ContainSubstring("The manifests annotate ServiceAccount late"))

		// Two keys in one write, so that only the watch can tell when it began to ask.
		env.Update(ctx, late, func() { late.Annotations = map[string]string{ns.Key: "role", "example.com/team": "shop"} })
		ns.Injector(ctx, injector.Up, addsToken)
		Eventually(ctx, ns.Pods("web")).Should(HavePods(1, BeReady(), haveToken))
		Eventually(ctx, ns.Report("deployment-old")).Should(BeHeld(v1alpha1.ReasonOptInChanged))
		Expect(ns.Pods("old")(ctx)).To(HavePods(1, HaveField("UID", old.UID)))
	})

	It("is not taken for compliant by whoever may not list it", Slow, func(ctx context.Context) {
		ns.AwaitPods(ctx, "web", 1)
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "sidecarguard"}}
		rename := func(ctx context.Context, from, to string) {
			env.Update(ctx, role, func() {
				for _, rule := range role.Rules {
					if rule.Resources[0] == from {
						rule.Resources[0] = to
					}
				}
			})
		}
		env.KillController()
		rename(ctx, "serviceaccounts", "none")
		DeferCleanup(rename, "none", "serviceaccounts")
		requirement := ns.Requirement(byAccount)
		env.CreateForSpec(ctx, requirement)
		env.EnsureController(ctx)
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition(v1alpha1.ConditionCompliant, metav1.ConditionUnknown, v1alpha1.ReasonNotReady, "may not list ServiceAccounts"))

		asController := []string{"-n", ns.Name, "--as", "system:serviceaccount:sidecarguard-system:sidecarguard"}
		for _, words := range [][]string{{"scan"}, {"explain", "deploy/web"}} {
			Expect(asAdmin().Run(ctx, append(words, asController...)...).Stdout).To(ContainSubstring("Not checked, since you may not list ServiceAccounts"))
		}
		Expect(asAdmin().Run(ctx, append([]string{"plan", "--preset", "eks-pod-identity", "--preset", "dapr"}, asController...)...)).
			To(And(HaveField("Code", 2), HaveField("Stderr", ContainSubstring("not every requirement was checked"))))

		rename(ctx, "none", "serviceaccounts")
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition(v1alpha1.ConditionCompliant, False))
	})
})
