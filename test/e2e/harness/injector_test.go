package harness_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("The injector", func() {
	var ns *Namespace
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

	admitted := func(ctx context.Context, pod *corev1.Pod) corev1.Pod {
		GinkgoHelper()
		Expect(env.Client.Create(ctx, pod, client.DryRunAll)).To(Succeed())
		return *pod
	}

	It("is in each mode as soon as the switch returns, and its endpoint follows", func(ctx context.Context) {
		webhook := ns.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.Service = types.NamespacedName{Namespace: ns.Name, Name: "injector"}
		})
		endpoint := env.Live(&discoveryv1.EndpointSlice{ObjectMeta: ns.Meta("injector")})
		for _, outage := range injector.Outages {
			By(string(outage))
			Expect(webhook.SetMode(ctx, outage)).To(Succeed())
			Expect(admitted(ctx, ns.Pod("a"))).NotTo(HaveContainer(Sidecar))
			Expect(endpoint(ctx)).To(HaveField("Endpoints", ConsistOf(HaveField("Conditions.Ready", HaveValue(Equal(outage != injector.Refusing))))))
			Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
			Expect(admitted(ctx, ns.Pod("a"))).To(HaveContainer(Sidecar))
		}
		env.Create(ctx, ns.Pod("a"))
		By("counting the calls that reached it")
		Expect(webhook.Counts()).To(Equal(injector.Counts{Calls: 9, DryRuns: 8, Injected: 1}))
	})

	It("inherits, skips, refuses, upgrades and fails closed as configured", func(ctx context.Context) {
		webhook := ns.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.InheritFromNamespace, c.Native, c.FailurePolicy = true, true, registrationv1.Fail
			c.Skip = func(o *injector.Object) bool { return o.Name == "skipped" }
			c.Refuse = func(o *injector.Object) string { return o.Labels["refusal"] }
		})
		Expect(admitted(ctx, ns.Pod("a", NotAsking))).NotTo(HaveContainer(Sidecar))
		ns.Annotate(ctx, ns.Key, "true")
		webhook.SetImage("example.com/sidecar:2")
		Expect(admitted(ctx, ns.Pod("a", NotAsking)).Spec.InitContainers).To(ConsistOf(HaveField("Image", "example.com/sidecar:2")))
		Expect(admitted(ctx, ns.Pod("skipped"))).NotTo(HaveContainer(Sidecar))
		Expect(env.DryRun(ctx, ns.Pod("a", Labelled("refusal", "no-thanks")))).To(MatchError(ContainSubstring("no-thanks")))
		Expect(webhook.SetMode(ctx, injector.Refusing)).To(Succeed())
		Expect(env.DryRun(ctx, ns.Pod("a"))).To(MatchError(ContainSubstring("connection refused")))
	})

	It("can serve only Kubernetes' own controllers", func(ctx context.Context) {
		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.OnlyControllers = true })
		Expect(admitted(ctx, ns.Pod("a"))).NotTo(HaveContainer(Sidecar))
		env.Create(ctx, ns.Deployment("web", 1))
		Expect(ns.AwaitPods(ctx, "web", 1)).To(HaveEach(HaveContainer(Sidecar)))
	})

	It("can rewrite Deployments, on update too", func(ctx context.Context) {
		webhook := ns.Injector(ctx, injector.Unregistered, func(c *injector.Config) { c.Deployments = true })
		web := ns.AskingDeployment("web", 0)
		env.Create(ctx, web)
		Expect(web.Spec.Template.Spec.Containers).To(HaveLen(1))
		Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
		env.Update(ctx, web, func() { web.Annotations["touched"] = "yes" })
		Expect(web.Spec.Template.Spec.Containers).To(ContainElement(HaveField("Name", Sidecar)))
	})
})
