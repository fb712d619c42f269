package verification_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("The pods behind a mutating webhook", func() {
	var ns *Namespace
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })
	of := func(app string) PodChange { return Labelled(AppLabel, app) }
	// register makes a Service and its webhook. No object has the label that it asks for, so it is never called.
	register := func(ctx context.Context, name, resource string, selector map[string]string) *corev1.Service {
		GinkgoHelper()
		service := &corev1.Service{ObjectMeta: ns.Meta(name), Spec: corev1.ServiceSpec{Selector: selector, Ports: []corev1.ServicePort{{Port: 443}}}}
		env.Create(ctx, service)
		env.CreateForSpec(ctx, &admissionv1.MutatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: ns.Name + "-" + name},
			Webhooks: []admissionv1.MutatingWebhook{{
				Name: "never.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
				ClientConfig:   admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: ns.Name, Name: name}},
				ObjectSelector: Selector("nothing"),
				Rules: []admissionv1.RuleWithOperations{{
					Operations: []admissionv1.OperationType{admissionv1.Create},
					Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{resource}},
				}},
			}},
		})
		return service
	}

	It("start under Deny with no injector named, are reported, and exempt nobody else", func(ctx context.Context) {
		tenant := ns.In(env.Namespace(ctx).Name)
		register(ctx, "secrets", "secrets", map[string]string{AppLabel: "secrets"})
		register(ctx, "unselecting", "pods", nil)
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		env.Create(ctx, ns.Deployment("injector", 1))
		Eventually(ctx, ns.Report("deployment-injector")).Should(HaveCondition("Compliant", False, "CreationBlocked"))

		register(ctx, "injector", "pods", map[string]string{AppLabel: "injector"})
		ns.AwaitPods(ctx, "injector", 1)
		Eventually(ctx, ns.Report("deployment-injector")).Should(HaveCondition("Compliant", False, "SidecarMissing"))

		env.KillController()
		Expect(admitting(ns, of("injector"))(ctx)).To(Succeed())
		Expect(admitting(ns, of("secrets"))(ctx)).To(BeRefusedBy(requirement))
		Expect(admitting(tenant, of("injector"))(ctx)).To(BeRefusedBy(requirement))
	})

	It("hold no verification up, are healed, and stay spared through a restart", Slow, func(ctx context.Context) {
		register(ctx, "injector", "pods", map[string]string{AppLabel: "injector"})
		webhook := ns.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool { return o.Labels[AppLabel] == "injector" }
		})
		env.Create(ctx, ns.Deployment("injector", 1), ns.Deployment("web", 1))
		requirement := ns.Requirement(byDefault, Mode(v1alpha1.ModeEvict))
		env.Require(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(beDenying())

		env.KillController()
		requests := env.RequestsFromNow()
		env.EnsureController(ctx)
		Consistently(ctx, admitting(ns, of("injector"))).Should(Succeed())
		Expect(requests().Writes().On("validatingadmissionpolicies")).To(BeEmpty())

		webhook.Update(func(c *injector.Config) { c.Skip = nil })
		Eventually(ctx, ns.Pods("injector")).Should(HavePods(1, HaveContainer(Sidecar)))
	})

	It("are spared as a Deployment's template too", Slow, func(ctx context.Context) {
		register(ctx, "injector", "pods", map[string]string{AppLabel: "injector"})
		requirement := ns.Requirement(func(s *spec) { s.Target = v1alpha1.TargetDeployment })
		env.Require(ctx, requirement)
		Expect(env.DryRun(ctx, ns.AskingDeployment("web", 0))).To(BeRefusedBy(requirement))
		Eventually(ctx, env.DryRun).WithArguments(ns.AskingDeployment("injector", 0)).Should(Succeed())
	})

	It("cost few writes where someone keeps changing the Service, and leave the emergency label working", Slow, func(ctx context.Context) {
		DeferCleanup(env.KillController) // it has used up its prompt writes
		service := register(ctx, "injector", "pods", map[string]string{AppLabel: "injector"})
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		requests := env.RequestsFromNow()
		const changes = 60
		for i := range changes {
			env.Update(ctx, service, func() { service.Spec.Selector[AppLabel] = fmt.Sprint("injector-", i+1) })
			time.Sleep(50 * time.Millisecond)
		}
		Eventually(ctx, admitting(ns, of(fmt.Sprint("injector-", changes)))).Should(Succeed())
		Expect(len(requests().Writes().On("validatingadmissionpolicies"))).To(BeNumerically("<", changes/3))
		Expect(admitting(ns, of("injector"))(ctx)).To(BeRefusedBy(requirement))

		env.KillController()
		ns.Label(ctx, "sidecarguard.io/admission", "disabled")
		Eventually(ctx, admitting(ns)).Should(Succeed())
	})
})
