package objects

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/config"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func preset(name string) *v1alpha1.SidecarRequirement {
	GinkgoHelper()
	manifest, err := config.Presets.ReadFile("presets/" + name + ".yaml")
	Expect(err).NotTo(HaveOccurred())
	requirement := &v1alpha1.SidecarRequirement{}
	Expect(yaml.UnmarshalStrict(manifest, requirement)).To(Succeed())
	return requirement
}

var _ = Describe("What went wrong for others:", func() {
	It("instrumentation that is lost in each hibernation comes back, and never blocks the scale-up", func(ctx context.Context) {
		const key, agent = "instrumentation.opentelemetry.io/inject-java", "opentelemetry-auto-instrumentation-java"
		for _, name := range []string{"jaeger", "otel-sidecar"} {
			Expect(preset(name).Spec.Admission.Action).To(Equal(v1alpha1.ActionWarn))
		}
		ns, requirement := s.Namespace(ctx), preset("otel-instrumentation")
		requirement.Spec.Remediation.Mode = v1alpha1.ModeAuto
		operator := ns.Injector(ctx, injector.Refusing, func(c *injector.Config) { c.Annotation, c.Container, c.RunsOnce = key, agent, true })
		s.Require(ctx, requirement)
		web := ns.Deployment("web", 0, NotAsking, Annotated(key, "observability/java"))
		s.Create(ctx, web)
		for range 2 {
			Expect(operator.SetMode(ctx, injector.Refusing)).To(Succeed())
			s.Update(ctx, web, func() { web.Spec.Replicas = new(int32(2)) })
			Expect(ns.AwaitPods(ctx, "web", 2)).To(HaveEach(Not(HaveContainer(agent))))
			Eventually(ctx, ns.Report("deployment-web")).Should(HaveCondition(v1alpha1.ConditionCompliant, False, v1alpha1.ReasonSidecarMissing, agent))
			Eventually(ctx, ns.Events("Deployment", "web")).Should(ContainElement(HaveField("Message", ContainSubstring(agent))))

			Expect(operator.SetMode(ctx, injector.Up)).To(Succeed())
			Eventually(ctx, ns.Pods("web")).Should(HavePods(2, BeReady(), HaveContainer(agent)))
			Eventually(ctx, ns.Report("deployment-web")).Should(BeCompliant())
			s.Update(ctx, web, func() { web.Spec.Replicas = new(int32(0)) })
			ns.AwaitPods(ctx, "web", 0)
		}
	})

	It("a pod that a healthy injector skips is not blamed on an outage", func(ctx context.Context) {
		t := s.Broken(ctx)
		t.Webhook.Update(func(c *injector.Config) {
			c.Skip = func(pod *injector.Object) bool { return pod.Labels[AppLabel] == "solo" }
		})
		t.Switch(ctx, injector.Up)
		Eventually(ctx, t.Report("deployment-web")).Should(BeCompliant())
		Eventually(ctx, t.Report("statefulset-db")).Should(BeCompliant())
		s.Settle(ctx, v1alpha1.ReasonInjectorUnavailable)

		Eventually(ctx, s.Live(t.Rule)).Should(HaveCondition(v1alpha1.ConditionInjectorAvailable, True))
		report, err := t.Report("deployment-solo")(ctx)
		Expect(err).NotTo(HaveOccurred())
		Expect(report).To(BeHeld(v1alpha1.ReasonInjectorUnavailable, "accepts this workload"))
		blame := MatchRegexp(`(?i)\b(is down|outage|unreachable|is unavailable)\b`)
		Expect(report.Status.Conditions).NotTo(ContainElement(HaveField("Message", blame)))
		Expect(s.DryRun(ctx, t.Pod("solo"))).To(And(BeRefusedBy(t.Rule), Not(MatchError(blame))))
	})

	It("a second pass, by a new leader and under an edited requirement, restarts nothing and leaves no old policy", func(ctx context.Context) {
		t := s.Broken(ctx, Mode(v1alpha1.ModeRestart))
		t.Switch(ctx, injector.Up)
		s.Settle(ctx)
		s.ExpectDisruptions(0, 3)

		Expect(replica.Stop()).To(Succeed())
		requests := s.RequestsFromNow()
		s.Join(ctx)
		s.Update(ctx, t.Rule, func() { t.Rule.Spec.Remediation.MaxPodsPerMinute++ })
		s.Settle(ctx)
		Consistently(ctx, func() cluster.Requests { return requests().Writes().In(t.Name) }).Should(BeEmpty())

		By("asking by another annotation")
		s.Update(ctx, t.Rule, func() { t.Rule.Spec.Annotation.Key = "example.com/other" })
		t.Switch(ctx, injector.Refusing)
		s.Settle(ctx)
		for pod, outcome := range map[*corev1.Pod]OmegaMatcher{
			t.Pod("old"): Succeed(),
			t.Pod("new", Annotated("example.com/other", "true")): BeRefusedBy(t.Rule),
		} {
			Eventually(ctx, s.DryRun).WithArguments(pod).Should(outcome)
		}
		s.ExpectDisruptions(0, 3)
	})
})
