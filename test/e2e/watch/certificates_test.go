package watch_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

var _ = Describe("A certificate near its end", func() {
	const day, year = 24 * time.Hour, 365 * 24 * time.Hour
	const servedEnd, caEnd = "Status.Injector.OverdueCertificateExpiresAt", "Status.Injector.CABundleExpiresAt"
	var (
		controller *cluster.Controller
		s          *scene
	)
	BeforeEach(func(ctx context.Context) {
		controller = env.OnlyReplica(ctx)
		s = newScene(ctx, checkedEvery(time.Hour))
	})

	issue := func(issuer *injector.Certificate, lifetime, left time.Duration) *injector.Certificate {
		return shell.Must(injector.NewCertificate(issuer, lifetime, left))
	}
	install := func(ctx context.Context, ca, served *injector.Certificate) {
		s.webhook.Serve(served)
		configuration := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: s.webhook.Config().Name}}
		env.Update(ctx, configuration, func() {
			for i := range configuration.Webhooks {
				configuration.Webhooks[i].ClientConfig.CABundle = ca.PEM()
			}
		})
	}
	endOf := func(field string, c *injector.Certificate) types.GomegaMatcher {
		return HaveField(field, HaveValue(HaveField("Time", BeTemporally("==", c.Leaf.NotAfter))))
	}
	exports := func(ctx context.Context, format string, values ...any) {
		GinkgoHelper()
		Eventually(ctx, func() string { return Metrics(ctx, controller) }).Should(ContainSubstring("\nsidecarguard_injector_"+format+"\n", values...))
	}
	read := func(ctx context.Context, c *injector.Certificate) {
		GinkgoHelper()
		exports(ctx, `certificate_expiry_timestamp_seconds{requirement=%q} %g`, s.Name, float64(c.Leaf.NotAfter.Unix()))
	}
	overdue := func(ctx context.Context, reason string, value int) {
		GinkgoHelper()
		exports(ctx, `renewal_overdue{reason=%q,requirement=%q} %d`, reason, s.Name, value)
	}

	It("gets a warning in the caBundle, as does the emergency label", func(ctx context.Context) {
		ca := issue(nil, year, 6*day)
		install(ctx, ca, issue(ca, year, year))
		inEmergency(ctx, s.Namespace)
		read(ctx, ca)
		s.shows(ctx, HaveField("Status.AdmissionDisabledNamespaces", ConsistOf(s.Name)), endOf(caEnd, ca), HaveField(servedEnd, BeNil()),
			HaveCondition("InjectorAvailable", True, "Injecting", "caBundle", "is valid only until"))
		overdue(ctx, "CABundleExpires", 1)
		overdue(ctx, "CertificateExpires", 0)
		Expect(cli().Run(ctx, "status", "-n", s.Name).Stdout).To(And(
			ContainSubstring("Nothing is refused in namespace "+s.Name), ContainSubstring("is valid only until")))
	})

	It("gets a warning where it is served, once it is overdue and until the injector's new pods serve another", func(ctx context.Context) {
		ca := issue(nil, year, year)
		served := issue(ca, day, day/20+5*time.Second)
		install(ctx, ca, served)
		s.shows(ctx, endOf(servedEnd, served), HaveCondition("InjectorAvailable", True, "Injecting", "webhook serves is valid only until"))
		overdue(ctx, "CertificateExpires", 1)
		overdue(ctx, "CABundleExpires", 0)
		Expect(cli().Exits(ctx, 0, "doctor", s.Name)).To(MatchRegexp(`Warning +%s \(CertificateExpires\)`, s.Name))

		By("changing the leader, which writes nothing")
		controller.Kill()
		since := env.RequestsFromNow()
		controller = env.OnlyReplica(ctx)
		read(ctx, served)
		Consistently(ctx, func() cluster.Requests { return since().Writes() }).Should(BeEmpty())

		s.webhook.Serve(issue(ca, day, day))
		Expect(s.webhook.SetEndpointReady(ctx, false)).To(Succeed())
		Expect(s.webhook.SetEndpointReady(ctx, true)).To(Succeed())
		Eventually(ctx, env.Live(s.requirement)).WithTimeout(15 * time.Second).Should(And(injecting(), HaveField(servedEnd, BeNil())))
		overdue(ctx, "CertificateExpires", 0)
	})

	It("gets a warning as an intermediate, and keeps it once it has expired", func(ctx context.Context) {
		ca := issue(nil, year, year)
		intermediate := issue(ca, year, 3*day)
		install(ctx, ca, issue(intermediate, day, day))
		s.shows(ctx, endOf(servedEnd, intermediate))

		ca = issue(nil, year, year)
		expired := issue(ca, day, -time.Minute)
		install(ctx, ca, expired)
		s.shows(ctx, endOf(servedEnd, expired), failing("CertificateInvalid", "has expired"))
	})

	It("gets no warning and costs no write where it is short-lived and renewed on time", func(ctx context.Context) {
		ca := issue(nil, 2*day, day)
		served := issue(ca, day, day/20+8*time.Second)
		install(ctx, ca, served)
		read(ctx, served)
		s.shows(ctx, endOf(caEnd, ca), injecting())

		since := env.RequestsFromNow()
		served = issue(ca, day, 20*time.Hour)
		s.webhook.Serve(served)
		read(ctx, served)
		Consistently(ctx, func() cluster.Requests { return since().Writes() }).Should(BeEmpty())
		overdue(ctx, "CABundleExpires", 0)
		Expect(cli().Exits(ctx, 0, "doctor", s.Name)).NotTo(ContainSubstring("valid only until"))
	})
})
