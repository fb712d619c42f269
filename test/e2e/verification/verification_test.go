package verification_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

var _ = Describe("With nothing set, a requirement", func() {
	var ns *Namespace
	var webhook *injector.Injector
	// The injector passes these over, so they stand for any pod that it misses.
	missed := Labelled("missed", "true")
	BeforeEach(func(ctx context.Context) {
		ns = env.Namespace(ctx)
		webhook = ns.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool { return o.Labels["missed"] != "" }
		})
	})
	deploy := func(ctx context.Context, name string, changes ...PodChange) {
		GinkgoHelper()
		env.Create(ctx, ns.Deployment(name, 1, changes...))
		ns.AwaitPods(ctx, name, 1)
	}
	verified := func(ctx context.Context, changes ...func(*spec)) *v1alpha1.SidecarRequirement {
		GinkgoHelper()
		requirement := ns.Requirement(append(changes, ByDefault)...)
		env.CreateForSpec(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(beDenying())
		return requirement
	}
	fillQuota := func(ctx context.Context, pods string) {
		GinkgoHelper()
		env.Create(ctx, &corev1.ResourceQuota{ObjectMeta: ns.Meta("pods"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse(pods)}}})
		Eventually(ctx, admitting(ns)).Should(MatchError(ContainSubstring("exceeded quota")))
	}

	It("with a wrong name or a loose when refuses nothing, and names what it would block", func(ctx context.Context) {
		controller := env.OnlyReplica(ctx)
		env.Create(ctx, ns.Deployment("web", 1), ns.Deployment("plain", 0, NotAsking), ns.CronJob("nightly"))
		wrong, loose := ns.Requirement(ByDefault, misnamed), ns.Requirement(ByDefault, func(s *spec) {
			s.Annotation, s.When = nil, fmt.Sprintf("object.metadata.namespace == %q", ns.Name)
		})
		loose.Name += "-loose"
		env.Require(ctx, wrong, loose)
		Eventually(ctx, env.Live(wrong)).Should(beVerifying("Warn", "would block 2 workloads", "CronJob "+ns.Name+"/nightly", "Deployment "+ns.Name+"/web"))
		Eventually(ctx, env.Live(loose)).Should(beVerifying("Warn", "would block 1 workload: Deployment "+ns.Name+"/plain."))
		Expect(Metrics(ctx, controller)).To(ContainSubstring("sidecarguard_unverified_workloads{requirement=%q} 2\n", wrong.Name))
		listening, heard := env.ListeningClient()
		Expect(listening.Create(ctx, ns.Replica(missed), client.DryRunAll)).To(Succeed())
		Expect(heard.Take()).To(HaveLen(2))

		By("staying Ready while it comes to refuse, once nothing would be blocked")
		env.Delete(ctx, ns.Deployment("plain", 0))
		Eventually(ctx, func(ctx context.Context) any {
			live := shell.Must(env.Live(loose)(ctx))
			Expect(live).To(HaveCondition("Ready", True))
			return live
		}).Should(beDenying())
		Expect(admitting(ns, missed)(ctx)).To(BeRefusedBy(loose))
		Expect(admitting(ns)(ctx)).To(Succeed())

		By("saying that it has begun to")
		Expect(Metrics(ctx, controller)).To(And(
			ContainSubstring("sidecarguard_unverified_workloads{requirement=%q} 0\n", loose.Name),
			ContainSubstring("sidecarguard_refusing{requirement=%q} 1\n", loose.Name),
			ContainSubstring("sidecarguard_refusing{requirement=%q} 0\n", wrong.Name)))
		Eventually(ctx, ns.In("default").Events("SidecarRequirement", loose.Name)).Should(HaveExactElements(
			And(HaveField("Reason", "Enforcing"), HaveField("Message", ContainSubstring("Every workload was seen to get the sidecar")))))
		Expect(ns.In("default").Events("SidecarRequirement", wrong.Name)(ctx)).To(BeEmpty())
		Eventually(controller.Logs).Should(MatchRegexp(`Now refusing.*` + loose.Name))
	})

	It("that is right refuses through an outage, an edit and a restart", func(ctx context.Context) {
		const contact = `#mesh "Jürgen" \ " + object.kind + " 100%s`
		deploy(ctx, "web")
		requirement := verified(ctx, func(s *spec) { s.Contact = contact })
		Expect(webhook.SetMode(ctx, injector.Refusing)).To(Succeed())
		Expect(admitting(ns)(ctx)).To(And(BeRefusedBy(requirement), MatchError(HaveSuffix("then try again. Contact: "+contact))))

		By("editing it to a wrong name, and to more pods")
		env.Update(ctx, requirement, func() {
			misnamed(&requirement.Spec)
			requirement.Spec.Annotation.Values = []string{"true", "false"}
		})
		refusesWhatBothWould := func(ctx context.Context) {
			GinkgoHelper()
			Expect(admitting(ns)(ctx)).To(BeRefusedBy(requirement))
			Expect(admitting(ns, WithSidecar)(ctx)).To(Succeed())
			Expect(admitting(ns, Annotated(ns.Key, "false"))(ctx)).To(Succeed())
		}
		Eventually(ctx, func(ctx context.Context) (any, error) {
			refusesWhatBothWould(ctx)
			return env.Live(requirement)(ctx)
		}).Should(beVerifying("Deny", "Deployment "+ns.Name+"/web"))

		By("restarting the controller, and losing the policy meanwhile")
		env.KillController()
		env.MustKubectl(ctx, "delete", "validatingadmissionpolicy", "sidecarguard-"+requirement.Name)
		Eventually(ctx, admitting(ns)).Should(Succeed())
		env.EnsureController(ctx)
		Eventually(ctx, admitting(ns)).Should(BeRefusedBy(requirement))
		refusesWhatBothWould(ctx)
		Eventually(ctx, ns.Report("deployment-web")).Should(HaveCondition("Compliant", False, "SidecarMissing", contact))
	})

	It("refuses by an edit once that is verified, and then stops probing for it", Slow, func(ctx context.Context) {
		deploy(ctx, "web")
		requirement := verified(ctx, func(s *spec) { s.Annotation.Values = []string{"true"} })
		yes := Annotated(ns.Key, "yes")
		deploy(ctx, "skipped", yes, missed)
		env.Update(ctx, requirement, func() { requirement.Spec.Annotation.Values = nil })
		Eventually(ctx, env.Live(requirement)).Should(beVerifying("Deny", "1 workload: Deployment "+ns.Name+"/skipped."))
		Expect(admitting(ns, yes, missed)(ctx)).To(Succeed())

		env.Delete(ctx, ns.Deployment("skipped", 1))
		Eventually(ctx, env.Live(requirement)).Should(beDenying())
		Expect(admitting(ns, yes, missed)(ctx)).To(BeRefusedBy(requirement))
		requests := env.RequestsFromNow()
		for i := range 5 {
			deploy(ctx, fmt.Sprint("later-", i))
		}
		// One may be the check of the injector.
		Consistently(func() int { return len(requests().DryRuns().In(ns.Name)) }).Should(BeNumerically("<=", 1))
	})

	It("does not blame an edit that refuses nothing for pods that a quota holds back", Slow, func(ctx context.Context) {
		deploy(ctx, "web")
		requirement := verified(ctx)
		env.Update(ctx, requirement, func() { misnamed(&requirement.Spec) })
		Eventually(ctx, env.Live(requirement)).Should(beVerifying("Deny", "would block"))
		fillQuota(ctx, "1")
		env.Create(ctx, ns.Deployment("late", 1, WithSidecar))
		Eventually(ctx, ns.Report("deployment-late")).Should(HaveCondition("Compliant", True))
		Consistently(ctx, ns.Report("deployment-late"), 4*time.Second).ShouldNot(HaveCondition("Compliant", False, "CreationBlocked"))
	})

	It("waits for a first workload, and for the end of an outage", Slow, func(ctx context.Context) {
		Expect(webhook.SetMode(ctx, injector.Refusing)).To(Succeed())
		requirement := ns.Requirement(ByDefault)
		env.Require(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(beVerifying("Warn", "No workload has been seen"))
		for i := range 12 {
			env.Create(ctx, ns.Deployment(fmt.Sprint("web-", i), 0))
		}
		Eventually(ctx, env.Live(requirement)).Should(beVerifying("Warn", "would block 12 workloads", "and 2 more"))
		Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
		Eventually(ctx, env.Live(requirement)).Should(beDenying())
	})

	It("goes by the newest pod where a quota refuses the probe", Slow, func(ctx context.Context) {
		deploy(ctx, "web")
		env.Create(ctx, ns.Deployment("idle", 0, missed))
		fillQuota(ctx, "1")
		verified(ctx)
	})

	It("goes by the newest pod where only controllers are served", Slow, func(ctx context.Context) {
		webhook.Update(func(c *injector.Config) { c.OnlyControllers = true })
		deploy(ctx, "web")
		requirement := verified(ctx, func(s *spec) { s.Injector.Probe = v1alpha1.ProbeCanary })
		Expect(admitting(ns)(ctx)).To(BeRefusedBy(requirement))
	})

	It("verifies an injector that rewrites Deployments, and an edit under it", Slow, func(ctx context.Context) {
		env.Create(ctx, ns.AskingDeployment("early", 0))
		rewriter := ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Deployments = true })
		requirement := verified(ctx, func(s *spec) { s.Target = v1alpha1.TargetDeployment })
		Expect(rewriter.SetMode(ctx, injector.Skipping)).To(Succeed())
		env.Update(ctx, requirement, func() { misnamed(&requirement.Spec) })
		Eventually(ctx, env.Live(requirement)).Should(beVerifying("Deny", "early"))
		Expect(env.DryRun(ctx, ns.AskingDeployment("new", 0))).To(BeRefusedBy(requirement))
		Expect(env.DryRun(ctx, ns.AskingDeployment("new", 0, WithSidecar))).To(Succeed())
	})

	It("keeps refusing through an edit that does not compile, but starts from Warn after Warn", Slow, func(ctx context.Context) {
		deploy(ctx, "web")
		requirement := verified(ctx)
		Expect(webhook.SetMode(ctx, injector.Refusing)).To(Succeed())
		env.Update(ctx, requirement, func() { requirement.Spec.When = "nonsense(" })
		Eventually(ctx, env.Live(requirement)).Should(And(HaveCondition("Ready", False, "InvalidExpression"), HaveField("Status.AdmissionAction", v1alpha1.ActionDeny)))
		Consistently(ctx, admitting(ns)).Should(BeRefusedBy(requirement))

		env.Update(ctx, requirement, func() { requirement.Spec.When, requirement.Spec.Admission.Action = "", v1alpha1.ActionWarn })
		env.AwaitReady(ctx, requirement)
		env.Update(ctx, requirement, func() { ByDefault(&requirement.Spec) })
		Eventually(ctx, env.Live(requirement)).Should(beVerifying("Warn", "would block"))
		Expect(admitting(ns)(ctx)).To(Succeed())
	})

	It("that refused under version 0.1 goes on refusing when its preset is upgraded in an outage", Slow, func(ctx context.Context) {
		asking := Annotated("vault.hashicorp.com/agent-inject", "true")
		deploy(ctx, "web", asking)
		preset := command.Runner{}.Exits(ctx, 0, "preset", "vault")
		earlier := strings.NewReplacer("action: DenyOnceVerified", "action: Deny", "!= 'injected'", "!= 'done'").Replace(preset)
		Expect(earlier).To(ContainSubstring("!= 'done'"))
		vault := &v1alpha1.SidecarRequirement{}
		Expect(yaml.UnmarshalStrict([]byte(earlier), vault)).To(Succeed())
		env.Require(ctx, vault)

		By("leaving of its status only what that version wrote")
		env.KillController()
		env.MustKubectl(ctx, "patch", "sidecarrequirement", "vault", "--subresource=status", "--type=merge", "--patch", `{"status": {"admissionAction": null, "lastDenySpec": null}}`)
		env.MustKubectl(ctx, "apply", "--server-side", "--force-conflicts", "-f", command.File(preset))
		env.EnsureController(ctx)
		Eventually(ctx, func(ctx context.Context) (any, error) {
			Expect(admitting(ns, asking)(ctx)).To(BeRefusedBy(vault))
			return env.Live(vault)(ctx)
		}).Should(beVerifying("Deny", "Deployment "+ns.Name+"/web"))
		Consistently(ctx, admitting(ns, asking)).Should(BeRefusedBy(vault))
	})
})
