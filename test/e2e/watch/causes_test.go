package watch_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/util/cert"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("With no pod being created", func() {
	BeforeEach(env.EnsureController)

	It("a change to the webhook, its Service or the requirement shows with its cause, and is kept on record", func(ctx context.Context) {
		s := newScene(ctx, checkedEvery(time.Hour))
		pods := s.AwaitPods(ctx, "web", 1)

		s.turn(ctx, injector.Unregistered)
		s.shows(ctx, failing("WebhookMissing", s.webhook.Config().Name))
		Expect(cli().Exits(ctx, 1, "doctor")).To(MatchRegexp(`^Problem +%s \(WebhookMissing\): .*Install it again`, s.Name))
		s.turn(ctx, injector.Up)
		s.shows(ctx, injecting())

		undo := s.edit(ctx, func(w *registrationv1.MutatingWebhook) { w.ObjectSelector = Selector("other") })
		s.shows(ctx, failing("NotMatched", "objectSelector", "app=other"))
		undo()
		s.shows(ctx, injecting())

		stranger, _, err := cert.GenerateSelfSignedCertKey("example.com", nil, nil)
		Expect(err).NotTo(HaveOccurred())
		undo = s.edit(ctx, func(w *registrationv1.MutatingWebhook) { w.ClientConfig.CABundle = stranger })
		s.shows(ctx, failing("CertificateInvalid", "unknown authority"))
		undo()
		s.shows(ctx, injecting())

		s.turn(ctx, injector.Refusing)
		s.shows(ctx, failing("NoEndpoints", "no ready endpoints"))
		s.turn(ctx, injector.TimingOut)
		s.shows(ctx, failing("TimedOut", "took 1s, the whole timeout"))
		s.turn(ctx, injector.Up)
		s.shows(ctx, injecting(), HaveField("Status.Outages", And(HaveEach(HaveField("End", Not(BeNil()))), HaveExactElements(
			HaveField("Cause", v1alpha1.CauseWebhookMissing), HaveField("Cause", v1alpha1.CauseNotMatched),
			HaveField("Cause", v1alpha1.CauseCertificateInvalid), HaveField("Cause", v1alpha1.CauseNoEndpoints)))))
		Expect(cli().Exits(ctx, 0, "doctor", s.Name)).To(MatchRegexp(`(?s)OUTAGE BEGAN.*NoEndpoints.*WebhookMissing`))
		Expect(s.AwaitPods(ctx, "web", 1)[0].UID).To(Equal(pods[0].UID))

		env.Update(ctx, s.requirement, func() { s.requirement.Spec.RequiredContainer.Name = "sidcar" })
		s.shows(ctx, failing("WrongName", "gains container sidecar, but not sidcar"))
		Eventually(ctx, s.Report("deployment-web")).Should(HaveCondition("Compliant", False, "SidecarMissing", "WrongName", "gains container sidecar"))
	})

	It("an injector that skips or alternates shows at the next check", Slow, func(ctx context.Context) {
		s := newScene(ctx, checkedEvery(5*time.Second))
		s.turn(ctx, injector.Skipping)
		s.shows(ctx, failing("Skipped", "probably called"))
		s.turn(ctx, injector.Up)
		s.shows(ctx, injecting())

		var calls atomic.Int32
		s.webhook.Update(func(c *injector.Config) { c.Skip = func(*injector.Object) bool { return calls.Add(1)%2 == 1 } })
		s.shows(ctx, failing("Intermittent", "some pods and not others"))
		s.webhook.Update(func(c *injector.Config) { c.Skip = nil })
		s.shows(ctx, injecting())
	})

	It("checks cost one dry run an interval and no write, and one workload that is skipped is no outage", Slow, func(ctx context.Context) {
		s := newScene(ctx, checkedEvery(5*time.Second))
		for n := range 10 {
			env.Create(ctx, s.Deployment(fmt.Sprint("idle-", n), 0))
		}
		s.shows(ctx, HaveField("Status.Workloads", int32(11)))
		Eventually(ctx, s.ReportNames).Should(HaveLen(11))
		since := env.RequestsFromNow()
		Eventually(ctx, func() cluster.Requests { return since().DryRuns() }).ShouldNot(BeEmpty())
		since = env.RequestsFromNow()
		dryRuns := func() cluster.Requests { return since().DryRuns() }
		Eventually(ctx, dryRuns).Should(HaveLen(3))
		checks := dryRuns()
		Expect(checks[2].Time.Sub(checks[0].Time)).To(BeNumerically(">", 9*time.Second))
		Expect(checks[0].Body).NotTo(Equal(checks[1].Body), "workloads take turns")

		Expect(since().Writes()).To(BeEmpty())

		var skipped atomic.Pointer[string]
		s.webhook.Update(func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool {
				skipped.CompareAndSwap(nil, new(o.Labels[AppLabel]))
				return o.Labels[AppLabel] == *skipped.Load()
			}
		})
		s.shows(ctx, skipping(1), HaveField("Status.Outages", BeEmpty()))
		Eventually(ctx, s.Report("deployment-"+*skipped.Load())).Should(haveNextPod("Blocked"))
	})

	It("a canary is made when a watched object changes, and not each interval", Slow, func(ctx context.Context) {
		s := newScene(ctx, checkedEvery(5*time.Second))
		s.webhook.Update(func(c *injector.Config) { c.OnlyControllers = true })
		env.Update(ctx, s.requirement, func() { s.requirement.Spec.Injector.Probe = v1alpha1.ProbeCanary })
		s.turn(ctx, injector.Unregistered)
		s.shows(ctx, failing("WebhookMissing"))
		s.turn(ctx, injector.Up)
		s.shows(ctx, injecting())
		since := env.RequestsFromNow()
		Consistently(ctx, func() cluster.Requests {
			return since().Writes().Where(func(r cluster.Request) bool { return r.Verb == "create" })
		}).WithTimeout(7 * time.Second).Should(BeEmpty())
	})
})
