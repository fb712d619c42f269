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
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func of(app string) PodChange { return Labelled(AppLabel, app) }

func service(ns *Namespace, name string, selector map[string]string) *corev1.Service {
	return &corev1.Service{ObjectMeta: ns.Meta(name), Spec: corev1.ServiceSpec{
		Selector: selector, Ports: []corev1.ServicePort{{Port: 443}}, ClusterIP: corev1.ClusterIPNone,
	}}
}

// validator is a webhook that is never called, since no object has the label that it asks for.
func validator(behind *corev1.Service) admissionv1.ValidatingWebhook {
	return admissionv1.ValidatingWebhook{
		Name: behind.Name + ".example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
		ClientConfig:   admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: behind.Namespace, Name: behind.Name}},
		ObjectSelector: Selector("nothing"),
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"secrets"}},
		}},
	}
}

const convertedAndAggregated = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.%[1]s.example.com}
spec:
  group: %[1]s.example.com
  scope: Cluster
  names: {kind: Thing, plural: things}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: %[1]s, name: converter}}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.metrics.%[1]s.example.com}
spec: {group: metrics.%[1]s.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: %[1]s, name: aggregated}}
`

var _ = Describe("The pods that the API server calls", func() {
	var ns *Namespace
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })
	// register makes a Service and its mutating webhook.
	register := func(ctx context.Context, name string, selector map[string]string) *corev1.Service {
		GinkgoHelper()
		behind := service(ns, name, selector)
		like := validator(behind)
		env.Create(ctx, behind)
		env.CreateForSpec(ctx, &admissionv1.MutatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: ns.Name + "-" + name},
			Webhooks: []admissionv1.MutatingWebhook{{
				Name: like.Name, AdmissionReviewVersions: like.AdmissionReviewVersions, SideEffects: like.SideEffects,
				ClientConfig: like.ClientConfig, ObjectSelector: like.ObjectSelector, Rules: like.Rules,
			}},
		})
		return behind
	}

	It("and those in any requirement's dependsOn are admitted with the controller dead, as plan and explain say", func(ctx context.Context) {
		called := []string{"validator", "converter", "aggregated"}
		for _, name := range append(called, "uncalled") {
			env.Create(ctx, service(ns, name, map[string]string{AppLabel: name}), ns.Deployment(name, 0))
		}
		env.Create(ctx, ns.Deployment("issuer", 0))
		requirement, other := ns.Requirement(), ns.Requirement(Action(v1alpha1.ActionDisabled), func(s *spec) {
			s.Injector.DependsOn = []v1alpha1.Dependency{{Namespace: ns.Name, Selector: &v1alpha1.LabelSelector{
				MatchExpressions: []v1alpha1.LabelSelectorRequirement{
					{Key: AppLabel, Operator: metav1.LabelSelectorOpIn, Values: []v1alpha1.LabelValue{"issuer", "dns"}},
					{Key: "test", Operator: metav1.LabelSelectorOpDoesNotExist},
				},
			}}}
		})
		other.Name += "-other"
		env.Require(ctx, requirement, other)
		env.CreateForSpec(ctx, &admissionv1.ValidatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: ns.Name}, Webhooks: []admissionv1.ValidatingWebhook{validator(service(ns, "validator", nil))},
		})
		file := command.File(fmt.Sprintf(convertedAndAggregated, ns.Name))
		env.MustKubectl(ctx, "create", "-f", file)
		DeferCleanup(func(ctx context.Context) { env.MustKubectl(ctx, "delete", "-f", file) })
		exempt := append(called, "issuer")
		for _, name := range exempt {
			Eventually(ctx, admitting(ns, of(name))).Should(Succeed(), name)
		}
		Eventually(ctx, env.Live(requirement)).Should(HaveField("Status.NeverRefused", HaveLen(len(exempt))))

		env.KillController()
		cli := command.Runner{Env: []string{"KUBECONFIG=" + env.Kubeconfig}}
		plan := cli.Exits(ctx, 1, "plan", "-n", ns.Name)
		for _, name := range exempt {
			Expect(admitting(ns, of(name))(ctx)).To(Succeed())
			Expect(plan).To(MatchRegexp(`deployment/%s .* Uninjected\n`, name))
			Expect(cli.Exits(ctx, 0, "explain", "-n", ns.Name, "deployment/"+name)).To(ContainSubstring("its pods are never refused"))
		}
		Expect(admitting(ns, of("issuer"), Labelled("test", ""))(ctx)).To(BeRefusedBy(requirement))
		Expect(admitting(ns, of("uncalled"))(ctx)).To(BeRefusedBy(requirement))
		Expect(plan).To(MatchRegexp(`deployment/uncalled .* Blocked\n`))
		Expect(cli.Exits(ctx, 0, "explain", "-n", ns.Name, "deployment/uncalled")).To(ContainSubstring("Deny refuses"))
	})

	It("widen to their namespace where they would outgrow a policy, whose action can still be lowered", func(ctx context.Context) {
		crowded := ns.In(env.Namespace(ctx).Name)
		configuration := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}}
		for i := range 500 {
			in, name := crowded, fmt.Sprint("webhook-", i)
			if i < 100 {
				in = ns
			}
			behind := service(in, name, map[string]string{AppLabel: name, "app.kubernetes.io/instance": name, "app.kubernetes.io/component": "admission-webhook"})
			env.Create(ctx, behind)
			configuration.Webhooks = append(configuration.Webhooks, validator(behind))
		}
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		env.CreateForSpec(ctx, configuration)
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition("Ready", True, "Enforcing", "refuses nothing in namespace "+crowded.Name+","))
		Eventually(ctx, admitting(crowded)).Should(Succeed())
		last := []PodChange{of("webhook-99"), Labelled("app.kubernetes.io/instance", "webhook-99"), Labelled("app.kubernetes.io/component", "admission-webhook")}
		Expect(admitting(ns, last...)(ctx)).To(Succeed())
		Expect(admitting(ns, last[1:]...)(ctx)).To(BeRefusedBy(requirement))

		env.Update(ctx, requirement, func() { requirement.Spec.Admission.Action = v1alpha1.ActionWarn })
		Eventually(ctx, admitting(ns)).Should(Succeed())
		env.AwaitReady(ctx, requirement)
	})

	It("start under Deny with no injector named, are reported, and exempt nobody else", func(ctx context.Context) {
		tenant := ns.In(env.Namespace(ctx).Name)
		register(ctx, "unselecting", nil)
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		env.Create(ctx, ns.Deployment("injector", 1))
		Eventually(ctx, ns.Report("deployment-injector")).Should(HaveCondition("Compliant", False, "CreationBlocked"))

		register(ctx, "injector", map[string]string{AppLabel: "injector"})
		ns.AwaitPods(ctx, "injector", 1)
		Eventually(ctx, ns.Report("deployment-injector")).Should(HaveCondition("Compliant", False, "SidecarMissing"))

		env.KillController()
		Expect(admitting(ns, of("injector"))(ctx)).To(Succeed())
		Expect(admitting(ns, of("web"))(ctx)).To(BeRefusedBy(requirement))
		Expect(admitting(tenant, of("injector"))(ctx)).To(BeRefusedBy(requirement))
	})

	It("hold no verification up, are healed, and stay spared through a restart", Slow, func(ctx context.Context) {
		register(ctx, "injector", map[string]string{AppLabel: "injector"})
		webhook := ns.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool { return o.Labels[AppLabel] == "injector" }
		})
		env.Create(ctx, ns.Deployment("injector", 1), ns.Deployment("web", 1))
		requirement := ns.Requirement(ByDefault, Mode(v1alpha1.ModeAuto)) // Evict leaves a webhook's last ready pod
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
		register(ctx, "injector", map[string]string{AppLabel: "injector"})
		requirement := ns.Requirement(func(s *spec) { s.Target = v1alpha1.TargetDeployment })
		env.Require(ctx, requirement)
		Expect(env.DryRun(ctx, ns.AskingDeployment("web", 0))).To(BeRefusedBy(requirement))
		Eventually(ctx, env.DryRun).WithArguments(ns.AskingDeployment("injector", 0)).Should(Succeed())
	})

	It("cost few writes where someone keeps changing the Service, and leave the emergency label working", Slow, func(ctx context.Context) {
		DeferCleanup(env.KillController) // it has used up its prompt writes
		behind := register(ctx, "injector", map[string]string{AppLabel: "injector"})
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		requests := env.RequestsFromNow()
		const changes = 60
		for i := range changes {
			env.Update(ctx, behind, func() { behind.Spec.Selector[AppLabel] = fmt.Sprint("injector-", i+1) })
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
