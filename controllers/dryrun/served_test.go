package dryrun

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
)

// certificateScene asks as a requirement's reconciler does. Its handshakes are faked, and go to the replicas in turn.
type certificateScene struct {
	*WithT
	certificates *ServedCertificates
	hooks        []diagnose.Webhook
	replicas     []diagnose.Expiry
	changed      time.Time
	handshakes   int
}

func withCertificates(t *testing.T, play func(*certificateScene)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		hook := diagnose.Webhook{MutatingWebhook: &admissionv1.MutatingWebhook{
			ClientConfig: admissionv1.WebhookClientConfig{URL: new("https://127.0.0.1:1/"), CABundle: []byte("a")},
		}}
		s := &certificateScene{WithT: NewWithT(t), certificates: NewServedCertificates(t.Context(), false), hooks: []diagnose.Webhook{hook, hook}}
		s.certificates.shake = func(context.Context, endpoint) diagnose.Expiry {
			s.handshakes++
			return s.replicas[s.handshakes%len(s.replicas)]
		}
		play(s)
	})
}

func (s *certificateScene) serve(replicas ...diagnose.Expiry) { s.replicas = replicas }

func (s *certificateScene) ask() Served { return s.certificates.Of("vault", s.hooks, s.changed) }

func (s *certificateScene) settle() Served {
	s.ask()
	synctest.Wait()
	return s.ask()
}

// run lets time pass, and returns every answer.
func (s *certificateScene) run(d time.Duration) []Served {
	answers := []Served{s.settle()}
	for end := time.Now().Add(d); time.Now().Before(end); {
		time.Sleep(min(time.Until(answers[len(answers)-1].Next), time.Until(end)))
		answers = append(answers, s.ask(), s.settle())
	}
	return answers
}

func renewBy(in time.Duration) diagnose.Expiry {
	return diagnose.Expiry{RenewBy: time.Now().Add(in), End: time.Now().Add(in + time.Hour)}
}

var (
	unreachable = diagnose.Expiry{}
	warned      = HaveField("Overdue", true)
	unwarned    = HaveField("Overdue", false)
)

func TestAtRestAWebhookGetsAHandshakeInTenMinutes(t *testing.T) {
	withCertificates(t, func(s *certificateScene) {
		s.serve(renewBy(24 * time.Hour))
		s.Expect(s.run(time.Hour)).To(HaveEach(And(unwarned, HaveField("Expiry", s.replicas[0]))))
		s.Expect(s.handshakes).To(Equal(7))
	})
}

func TestAskingNeverWaitsForAHandshake(t *testing.T) {
	withCertificates(t, func(s *certificateScene) {
		answer := make(chan diagnose.Expiry)
		s.certificates.shake = func(context.Context, endpoint) diagnose.Expiry { return <-answer }
		var told []string
		s.certificates.Changed.Subscribe(context.Background(), func(name string) { told = append(told, name) })
		s.Expect(s.settle()).To(Equal(Served{Pending: true}))
		answer <- renewBy(-time.Minute)
		s.Expect(s.settle()).To(And(warned, HaveField("Pending", false)))
		s.Expect(told).To(Equal([]string{"vault"}))
	})
}

func TestARenewalBetweenTwoReadingsGetsNoWarning(t *testing.T) {
	withCertificates(t, func(s *certificateScene) {
		s.serve(renewBy(3 * time.Minute))
		s.settle()
		s.serve(renewBy(24 * time.Hour))
		s.Expect(s.run(time.Hour)).To(HaveEach(unwarned))
	})
}

func TestAWarningBeginsOnTimeAndEndsSoonAfterTheRenewal(t *testing.T) {
	withCertificates(t, func(s *certificateScene) {
		s.serve(renewBy(13 * time.Minute))
		s.Expect(s.run(13*time.Minute - time.Second)).To(HaveEach(unwarned))
		s.run(time.Second)
		s.Expect(s.ask()).To(warned)
		s.serve(renewBy(24 * time.Hour))
		s.run(30 * time.Second)
		s.Expect(s.ask()).To(unwarned)
	})
}

func TestOneReplicaThatMissedTheRenewalKeepsTheWarning(t *testing.T) {
	withCertificates(t, func(s *certificateScene) {
		s.serve(renewBy(time.Hour), renewBy(-time.Minute), renewBy(time.Hour))
		s.Expect(s.run(10 * time.Minute)).To(HaveEach(warned))
	})
}

func TestAChangeBringsAHandshakeAtOnce(t *testing.T) {
	for _, change := range []func(*certificateScene){
		func(s *certificateScene) { s.changed = time.Now() },
		func(s *certificateScene) { s.hooks[0].ClientConfig.CABundle = []byte("b") },
	} {
		withCertificates(t, func(s *certificateScene) {
			s.serve(renewBy(time.Hour))
			s.run(time.Second)
			s.serve(renewBy(-time.Minute))
			change(s)
			s.Expect(s.settle()).To(warned)

			s.run(time.Second)
			s.serve(unreachable)
			s.changed = time.Now()
			s.Expect(s.settle()).To(And(unwarned, HaveField("Expiry", BeZero())), "the reading was of pods that are gone")
		})
	}
}

func TestAHandshakeThatCannotBeMadeProvesNothing(t *testing.T) {
	withCertificates(t, func(s *certificateScene) {
		s.serve(renewBy(time.Minute))
		s.settle()
		s.serve(unreachable)
		s.Expect(s.run(time.Hour)).To(HaveEach(unwarned))
		s.Expect(s.handshakes).To(BeNumerically("<", 15))
	})
	withCertificates(t, func(s *certificateScene) {
		s.serve(renewBy(-time.Minute))
		s.settle()
		s.serve(unreachable)
		s.Expect(s.run(10 * time.Minute)).To(HaveEach(warned))
		s.run(10 * time.Minute)
		s.Expect(s.ask()).To(unwarned)
	})
}

func TestAWebhookThatTheControllerCannotNameIsNotTried(t *testing.T) {
	withCertificates(t, func(s *certificateScene) {
		s.certificates.inCluster = true // where loopback is the controller's own pod
		s.Expect(s.settle()).To(BeZero())
		s.Expect(s.handshakes).To(BeZero())
	})
}
