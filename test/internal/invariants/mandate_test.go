package invariants

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// ask requests the healing of web at 10 s.
func (s *story) ask() *world.Event {
	s.History = append(s.History, world.Event{Kind: world.Request, At: 10 * time.Second, Workload: s.web, Dating: world.Now})
	return &s.History[len(s.History)-1]
}

// TestMandate starts from a disruption at 30 s, of a bare pod under the mode Report.
func TestMandate(t *testing.T) {
	const want = "had no violator that"
	inNamespace := func(name string) func(*story) {
		return func(s *story) { e := s.ask(); e.Workload, e.Namespace = nil, name }
	}
	outdated := func(policy v1alpha1.OutdatedPolicy) func(*story) {
		return func(s *story) {
			s.with.changes[0], s.with.renewals = trusting(0, "a", "old"), rotated().with.renewals
			s.spec().Remediation.Mode, s.spec().Remediation.OnOutdated = v1alpha1.ModeAuto, policy
		}
	}
	edited := func(from, to v1alpha1.RemediationMode, second int) func(*story) {
		return func(s *story) {
			e := world.Event{Kind: world.EditRequirement, At: time.Duration(second) * time.Second, Injector: s.Injectors[0]}
			s.spec().Remediation.Mode, e.Spec.Remediation.Mode = from, to
			s.History = append(s.History, e)
		}
	}
	for name, c := range map[string]struct {
		change func(*story)
		want   string
	}{
		"no request":               {func(*story) {}, want},
		"one on the workload":      {func(s *story) { s.ask() }, ""},
		"on its namespace":         {inNamespace("shop"), ""},
		"on another namespace":     {inNamespace("data"), want},
		"on another workload":      {func(s *story) { s.ask().Workload = &world.Workload{Namespace: "shop"} }, want},
		"an expired one":           {func(s *story) { s.ask().Dating = world.Expired }, want},
		"one far ahead":            {func(s *story) { s.ask().Dating = world.FarAhead }, want},
		"an unreadable one":        {func(s *story) { s.ask().Dating = world.Unreadable }, want},
		"one that comes later":     {func(s *story) { s.ask().At = 40 * time.Second }, want},
		"a pod of the same second": {func(s *story) { s.ask(); s.with.changes[0].created = at(10) }, want},
		"a withdrawn one":          {func(s *story) { s.ask().Lasts = 5 * time.Second }, want},
		"one just withdrawn":       {func(s *story) { s.ask().Lasts = 18 * time.Second }, ""},
		"or while nobody led": {func(s *story) {
			s.ask().Lasts, s.moment = 5*time.Second, func(second int, m *Moment) { m.Led = second > 27 }
		}, ""},
		"an overwritten one":     {func(s *story) { s.ask(); e := s.ask(); e.At, e.Dating = 15*time.Second, world.Unreadable }, want},
		"outdated under Heal":    {outdated(v1alpha1.OutdatedHeal), ""},
		"outdated under Report":  {outdated(v1alpha1.OutdatedReport), want},
		"and requested":          {func(s *story) { outdated(v1alpha1.OutdatedReport)(s); s.ask() }, ""},
		"an edit to Auto":        {edited("", v1alpha1.ModeAuto, 29), ""},
		"an edit to Report":      {edited(v1alpha1.ModeAuto, "", 10), want},
		"one that was just made": {edited(v1alpha1.ModeAuto, "", 28), ""},
	} {
		for kind, disrupt := range map[string]func(*story){
			"eviction": func(s *story) { s.evict(30, "a") },
			"restart": func(s *story) {
				s.with.requests = append(s.with.requests, request(30, "patch", "deployments", `{"kubectl.kubernetes.io/restartedAt":"now"}`))
			},
		} {
			t.Run(kind+"/"+name, func(t *testing.T) {
				s := newStory()
				s.spec().Remediation.Mode, s.with.changes = "", []change{pod(0, "a", true, false)}
				c.change(s)
				disrupt(s)
				expectFault(t, s.trial(t).mandateFaults(), c.want)
			})
		}
	}
}

func TestARequestKeepsTheLastPod(t *testing.T) {
	for _, mode := range []v1alpha1.RemediationMode{v1alpha1.ModeReport, v1alpha1.ModeEvict} {
		s := newStory()
		s.spec().Remediation.Mode = mode
		s.ask()
		s.evict(30, "a")
		expectFault(t, s.trial(t).lastPods(), "last ready pod")
	}
}

// TestRequestsInTheEnd starts from a bare pod under the mode Report, whose report knows of a request.
func TestRequestsInTheEnd(t *testing.T) {
	const reportOnly, lastPod = v1alpha1.ReasonReportOnly, v1alpha1.ReasonLastReadyPod
	newer := func(_ *story, now *snapshot) { now.pods.Items[0].CreationTimestamp = metav1.NewTime(at(10)) }
	withdrawn := func(s *story, now *snapshot) {
		s.History[0].Lasts, now.reports.Items[0].Status.HealRequestedAt = time.Second, nil
	}
	recreates := func(s *story, _ *snapshot) { s.web.Traits = []world.Trait{world.Recreate} }
	for name, c := range map[string]struct {
		trusts []string
		held   string
		change func(*story, *snapshot)
		want   string
	}{
		"only reported":          {[]string{""}, reportOnly, func(*story, *snapshot) {}, "nor rightly held"},
		"as a newer pod is":      {[]string{""}, reportOnly, newer, ""},
		"but not one beside it":  {[]string{"", ""}, reportOnly, newer, "nor rightly held"},
		"unless that is held":    {[]string{"", ""}, reportOnly, func(s *story, now *snapshot) { newer(s, now); s.web.Traits = []world.Trait{world.EmptyDir} }, ""},
		"withdrawn":              {[]string{""}, reportOnly, withdrawn, ""},
		"held as under Auto":     {[]string{""}, lastPod, recreates, ""},
		"with no request":        {[]string{""}, lastPod, func(s *story, now *snapshot) { recreates(s, now); withdrawn(s, now) }, "nor rightly held"},
		"a report that is stale": {[]string{""}, reportOnly, func(s *story, _ *snapshot) { s.History[0].Lasts = time.Second }, "goes by a request"},
	} {
		t.Run(name, func(t *testing.T) {
			s, now := newStory(), running(c.trusts...).saying(int32(len(c.trusts)), metav1.ConditionFalse, v1alpha1.ReasonSidecarMissing, c.held)
			now.requirements.Items[0].Spec.Remediation.Mode, now.reports.Items[0].Status.HealRequestedAt = v1alpha1.ModeReport, new(metav1.NewTime(at(10)))
			s.ask()
			c.change(s, now)
			expectFault(t, s.end(t, now), c.want)
		})
	}
}
