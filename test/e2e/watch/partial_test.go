package watch_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// addWorkloads adds Deployments app-0 and up, and waits for their reports.
func (s *scene) addWorkloads(ctx context.Context, count int, replicas int32) {
	GinkgoHelper()
	for n := range count {
		env.Create(ctx, s.Deployment(fmt.Sprint("app-", n), replicas))
	}
	for n := range count {
		s.AwaitPods(ctx, fmt.Sprint("app-", n), int(replicas))
	}
	Eventually(ctx, s.ReportNames).Should(HaveLen(count + 1))
	s.shows(ctx, BeCompliant(), HaveField("Status.Workloads", int32(count+1)))
}

// appReports lists the reports of all but web.
func (s *scene) appReports(ctx context.Context) (reports []*v1alpha1.SidecarReport, err error) {
	var list v1alpha1.SidecarReportList
	err = env.Client.List(ctx, &list, client.InNamespace(s.Name))
	for i := range list.Items {
		if list.Items[i].Name != "deployment-web" {
			reports = append(reports, &list.Items[i])
		}
	}
	return reports, err
}

func skipping(workloads int) types.GomegaMatcher {
	return And(injecting(), HaveField("Status.SkippedWorkloads", int32(workloads)))
}

func haveNextPod(reason string, message ...string) types.GomegaMatcher {
	return HaveCondition("NextPod", False, append([]string{reason}, message...)...)
}

func onlyWeb(w *registrationv1.MutatingWebhook) { w.ObjectSelector = Selector("web") }

var _ = Describe("In a partial outage", func() {
	BeforeEach(env.EnsureController)

	It("a webhook that misses 12 of 13 workloads shows in each of them, before any pod meets it", func(ctx context.Context) {
		s := newScene(ctx, func(spec *v1alpha1.SidecarRequirementSpec) { spec.Contact = "#mesh" })
		s.addWorkloads(ctx, 12, 1)
		since := env.RequestsFromNow()
		undo := s.edit(ctx, onlyWeb)
		s.shows(ctx, skipping(12), HaveCondition("InjectorAvailable", True, "Injecting", "skips 12 workloads"), HaveField("Status.Outages", BeEmpty()),
			HaveField("Status.Skipped", And(HaveLen(12), HaveEach(HaveField("Reason", "NotMatched")))))
		Eventually(ctx, s.appReports).Should(HaveEach(And(BeCompliant(), haveNextPod("Blocked", "NotMatched", "objectSelector", "would be refused", "#mesh"))))
		Expect(s.Report("deployment-web")(ctx)).To(LackCondition("NextPod"))
		Expect(len(since().DryRuns())).To(BeNumerically("<=", 10))
		Eventually(ctx, s.Events("Deployment", "app-0")).Should(ContainElement(HaveField("Reason", "Blocked")))
		Expect(cli().Exits(ctx, 1, "doctor", s.Name)).To(ContainSubstring("app-0"))
		Expect(cli().Exits(ctx, 1, "status", "-n", s.Name)).To(ContainSubstring("app-11"))

		By("telling the truth: the next pod is refused")
		env.Delete(ctx, &s.AwaitPods(ctx, "app-3", 1)[0])
		Eventually(ctx, s.Report("deployment-app-3")).Should(And(haveNextPod("Blocked"), HaveCondition("Compliant", False, "CreationBlocked", "The NextPod condition says what to do")))
		s.shows(ctx, skipping(12), HaveField("Status.BlockedWorkloads", int32(1)))

		By("staying so under a new leader, with no write")
		env.KillController()
		since = env.RequestsFromNow()
		env.EnsureController(ctx)
		Eventually(ctx, func() cluster.Requests { return since().DryRuns() }).ShouldNot(BeEmpty())
		Consistently(ctx, env.Live(s.requirement)).WithTimeout(3 * time.Second).Should(skipping(12))
		Expect(since().Writes().On("sidecarreports").Where(func(r cluster.Request) bool { return r.Name != "deployment-app-3" })).To(BeEmpty())

		By("following the action")
		env.Update(ctx, s.requirement, func() { s.requirement.Spec.Admission.Action = v1alpha1.ActionWarn })
		Eventually(ctx, s.appReports).Should(HaveEach(haveNextPod("Uninjected", "would start without it")))

		undo()
		s.shows(ctx, skipping(0), HaveField("Status.Skipped", BeEmpty()))
		Eventually(ctx, s.appReports).Should(HaveEach(LackCondition("NextPod")))
	})

	It("a namespace that loses the webhook's label shows at once, and a total outage writes no report", func(ctx context.Context) {
		s := newScene(ctx, checkedEvery(time.Hour))
		other := s.In(env.Namespace(ctx).Name)
		s.Label(ctx, AppLabel, s.Name)
		other.Label(ctx, AppLabel, s.Name)
		s.edit(ctx, func(w *registrationv1.MutatingWebhook) { w.NamespaceSelector = Selector(s.Name) })
		env.Create(ctx, other.Deployment("shop", 1))
		other.AwaitPods(ctx, "shop", 1)
		s.shows(ctx, skipping(0), HaveField("Status.Workloads", int32(2)), BeCompliant())

		other.Label(ctx, AppLabel, "none")
		Eventually(ctx, other.Report("deployment-shop")).Should(haveNextPod("Blocked", "namespaceSelector"))
		other.Label(ctx, AppLabel, s.Name)
		Eventually(ctx, other.Report("deployment-shop")).Should(LackCondition("NextPod"))

		since := env.RequestsFromNow()
		s.turn(ctx, injector.Unregistered)
		s.shows(ctx, failing("WebhookMissing"))
		Consistently(ctx, env.Live(s.requirement)).WithTimeout(2 * time.Second).Should(HaveField("Status.SkippedWorkloads", BeZero()))
		Expect(since().Writes().On("sidecarreports")).To(BeEmpty())
	})

	It("workloads that the injector itself skips are found, and a real pod clears its own at no cost", Slow, func(ctx context.Context) {
		s := newScene(ctx, checkedEvery(time.Hour))
		s.addWorkloads(ctx, 12, 0)
		s.webhook.Update(func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool { return o.Labels[AppLabel] != "web" }
		})
		s.edit(ctx, func(w *registrationv1.MutatingWebhook) { w.TimeoutSeconds = new(int32(9)) })
		s.shows(ctx, skipping(12))
		Eventually(ctx, s.appReports).Should(HaveEach(haveNextPod("Blocked", "Skipped", "probably called")))

		By("serving real pods alone, so that no probe can clear it")
		dryRuns := func() int { return s.webhook.Counts().DryRuns }
		Eventually(ctx, func() bool { before := dryRuns(); time.Sleep(2 * time.Second); return dryRuns() == before }).Should(BeTrue())
		s.webhook.Update(func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool { return o.DryRun && o.Labels[AppLabel] != "web" }
		})
		env.MustKubectl(ctx, "scale", "deployment/app-5", "--replicas=1", "-n", s.Name)
		Eventually(ctx, s.Report("deployment-app-5")).Should(And(BeCompliant(), LackCondition("NextPod")))
		s.shows(ctx, skipping(11))
	})

	It("one broken replica of two shows among 200 workloads", Slow, func(ctx context.Context) {
		s := newScene(ctx, checkedEvery(5*time.Second))
		s.addWorkloads(ctx, 199, 0)
		// Each check meets the broken one, and the probe after it the other.
		var calls atomic.Int32
		s.webhook.Update(func(c *injector.Config) { c.Skip = func(*injector.Object) bool { return calls.Add(1)%2 == 1 } })
		Eventually(ctx, calls.Load).ShouldNot(BeZero())
		Eventually(ctx, env.Live(s.requirement)).WithTimeout(4 * time.Second).Should(failing("Intermittent", "Check each of its replicas"))
		Consistently(ctx, env.Live(s.requirement)).WithTimeout(6 * time.Second).Should(And(failing("Intermittent"), HaveField("Status.SkippedWorkloads", BeZero())))
		s.webhook.Update(everyCall)
		s.shows(ctx, skipping(0), HaveField("Status.Outages", HaveLen(1)))
	})

	It("an injector like Dapr's that leaves out one namespace holds up no other", func(ctx context.Context) {
		s := newScene(ctx, checkedEvery(time.Hour))
		s.turn(ctx, injector.Skipping)
		env.Update(ctx, s.requirement, func() { s.requirement.Spec.Admission.Action = v1alpha1.ActionWarn })
		env.AwaitReady(ctx, s.requirement)
		env.Create(ctx, s.Deployment("old", 2))
		s.AwaitPods(ctx, "old", 2)
		s.shows(ctx, failing("Skipped"))
		s.webhook.Update(func(c *injector.Config) { c.OnlyControllers = true })
		s.turn(ctx, injector.Up)
		env.Update(ctx, s.requirement, func() {
			s.requirement.Spec.Admission.Action, s.requirement.Spec.Injector.Probe = v1alpha1.ActionDeny, v1alpha1.ProbeCanary
		})
		env.AwaitReady(ctx, s.requirement)
		other := s.In(env.Namespace(ctx).Name)
		env.Create(ctx, other.Deployment("shop", 1))
		Eventually(ctx, other.Report("deployment-shop")).Should(And(haveNextPod("Blocked", "namespaceSelector"), BeHeld("InjectorUnavailable", "NotMatched")))
		s.shows(ctx, skipping(1))

		env.Update(ctx, s.requirement, func() { s.requirement.Spec.Remediation.Mode = v1alpha1.ModeAuto })
		Eventually(ctx, s.Pods("old")).Should(HavePods(2, BeReady(), HaveContainer(Sidecar)))
		s.shows(ctx, skipping(1), HaveField("Status.Outages", Not(ContainElement(HaveField("Cause", v1alpha1.CauseIntermittent)))))
	})

	It("an injector that takes 8 s of its 10 is called slow, and no report calls it unavailable", Slow, func(ctx context.Context) {
		s := newScene(ctx, Action(v1alpha1.ActionWarn), checkedEvery(time.Hour))
		s.turn(ctx, injector.Skipping)
		env.Create(ctx, s.Deployment("old", 1))
		s.AwaitPods(ctx, "old", 1)
		s.shows(ctx, failing("Skipped"))
		s.turn(ctx, injector.Up)
		s.shows(ctx, injecting())
		s.webhook.Update(func(c *injector.Config) {
			c.Skip = func(*injector.Object) bool { time.Sleep(8 * time.Second); return false }
		})
		env.Update(ctx, s.requirement, func() { s.requirement.Spec.Remediation.Mode = v1alpha1.ModeEvict })
		Eventually(ctx, s.Pods("old")).WithTimeout(time.Minute).Should(HavePods(1, BeReady(), HaveContainer(Sidecar)))
		s.shows(ctx, skipping(0), HaveCondition("InjectorAvailable", True, "Injecting", "It is slow"))
		Expect(s.Events("Deployment", "old")(ctx)).To(And(
			ContainElement(HaveField("Reason", "RateLimited")), Not(ContainElement(HaveField("Reason", "InjectorUnavailable")))))
	})
})
