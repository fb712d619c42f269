package invariants

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

func trusting(second int, uid types.UID, trust string) change {
	c := good(second, uid, true)
	c.annotations[world.Stamp], c.editions = world.FirstStamp, map[string]Edition{fixture.Sidecar: {Trust: trust}}
	return c
}

// rotated is a story in which the trust of pod "a" is rotated at 5 s, under Heal, and nothing shows that.
func rotated() *story {
	s := newStory()
	s.spec().Remediation.OnOutdated = v1alpha1.OutdatedHeal
	s.with.changes = []change{trusting(0, "a", "old")}
	s.with.renewals = map[string]renewals{fixture.Sidecar: {{at(0), Edition{Trust: "old"}}, {at(5), Edition{Trust: "new"}}}}
	return s
}

func (s *story) restartInjector(second int) {
	s.spec().Injector.Service = &v1alpha1.ServiceReference{}
	c := good(second, "injector-0", true)
	c.app.name = "injector"
	s.then(c)
}

func (s *story) rotateAgain(second int) {
	s.with.renewals[fixture.Sidecar] = append(s.with.renewals[fixture.Sidecar], renewal{at(second), Edition{Trust: "newer"}})
}

func TestEditionsOf(t *testing.T) {
	got := editionsOf(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"trust.example.com/mesh-ANCHOR": "a", "trust.example.com/mesh-POD": "stray"}},
		Spec: corev1.PodSpec{
			Containers:     []corev1.Container{{Name: "mesh", Image: "1"}},
			InitContainers: []corev1.Container{{Name: "otel", Image: "2", Env: []corev1.EnvVar{{Name: "OTEL_TRUST_ANCHOR", Value: "b"}, {Name: "OTEL_TRUST_POD", Value: "stray"}}}},
		},
	})
	if got["mesh"] != (Edition{"1", "a"}) || got["otel"] != (Edition{"2", "b"}) {
		t.Errorf("got %v", got)
	}
}

func TestOneReplacementForOneRotation(t *testing.T) {
	const eviction, restart = 2, 5
	for name, c := range map[string]struct {
		trust  string
		change func(*past)
		want   string
	}{
		"stale pods":         {"old", func(*past) {}, ""},
		"a current pod":      {"new", func(p *past) { p.requests = p.requests[:eviction+1] }, "was current"},
		"a current workload": {"new", func(p *past) { p.requests = p.requests[eviction+1:] }, "no violator"},
		"a second restart":   {"old", func(p *past) { p.requests = append(p.requests, p.requests[restart]) }, "restarted already"},
	} {
		t.Run(name, func(t *testing.T) {
			p := goodPast()
			p.changes, p.renewals = []change{trusting(0, "a", c.trust), trusting(0, "b", c.trust)}, rotated().with.renewals
			c.change(&p)
			expectFault(t, p.disruptionFaults(), c.want)
		})
	}
}

func TestLeaks(t *testing.T) {
	p := goodPast()
	p.requests[0].Body = []byte(world.Secret) // A dry run is stored nowhere.
	expectFault(t, p.leaks("all is well"), "")
	expectFault(t, p.leaks("one\nvalue="+world.Secret), "the log gives away an injector's value: value=")
	p.requests = append(p.requests, request(300, "create", "events", world.Secret))
	expectFault(t, p.leaks(), "create events")
}

func TestOutdatedIsNotGreen(t *testing.T) {
	const want = "had an outdated pod"
	checks := func(s *story) { s.spec().Injector.CheckInterval = &metav1.Duration{Duration: 5 * time.Second} }
	newPodOfDB := func(s *story) {
		c := trusting(8, "db-0", "new")
		c.app.name, s.Workloads = "db", append(s.Workloads, &world.Workload{Namespace: "shop", Name: "db", Kind: world.StatefulSet})
		s.then(c)
	}
	happens := func(s *story, e world.Event) {
		e.At = 8 * time.Second
		s.History = append(s.History, e)
	}
	for name, c := range map[string]struct {
		change func(*story)
		want   string
	}{
		"nothing shows it":           {func(*story) {}, ""},
		"the endpoints change":       {func(s *story) { s.restartInjector(8) }, want},
		"they did before":            {func(s *story) { s.restartInjector(3) }, ""},
		"or just now":                {func(s *story) { s.restartInjector(40) }, ""},
		"nobody watches them":        {func(s *story) { s.restartInjector(8); s.spec().Injector.Service = nil }, ""},
		"a new pod":                  {func(s *story) { s.then(trusting(8, "b", "new")) }, want},
		"one of another workload":    {newPodOfDB, want},
		"whose probe may be refused": {func(s *story) { newPodOfDB(s); s.Namespaces[0].Quota = true }, ""},
		"a periodic check":           {checks, want},
		"not by canary":              {func(s *story) { checks(s); s.spec().Injector.Probe = v1alpha1.ProbeCanary }, ""},
		"an edit":                    {func(s *story) { happens(s, world.Event{Kind: world.EditRequirement, Injector: s.Injectors[0]}) }, want},
		"one that changes nothing": {func(s *story) {
			happens(s, world.Event{Kind: world.EditRequirement, Injector: s.Injectors[0], Spec: *s.spec()})
		}, ""},
		"under Report":         {func(s *story) { checks(s); s.spec().Remediation.OnOutdated = v1alpha1.OutdatedReport }, want},
		"under Ignore":         {func(s *story) { checks(s); s.spec().Remediation.OnOutdated = v1alpha1.OutdatedIgnore }, ""},
		"of an older revision": {func(s *story) { checks(s); happens(s, world.Event{Kind: world.Roll, Workload: s.web}) }, ""},
		"an operator's":        {func(s *story) { checks(s); s.web.Kind = world.PodSet }, ""},
		"during an outage": {func(s *story) {
			checks(s)
			s.moment = func(_ int, m *Moment) { m.Faulty = []string{fixture.Sidecar} }
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := rotated()
			c.change(s)
			s.status = greenStatus
			expectFault(t, s.trial(t).greenFaults(), c.want)
		})
	}
}

// running is a cluster under Heal whose Deployment has a pod of each trust, or a bare one for none, and is reported as compliant.
func running(trusts ...string) *snapshot {
	now := healable()
	requirement, bare := &now.requirements.Items[0], now.pods.Items[0]
	requirement.Name, requirement.Spec.Remediation.OnOutdated = fixture.Sidecar, v1alpha1.OutdatedHeal
	now.policies.Items[0].Name, now.bindings.Items[0].Name = policyPrefix+requirement.Name, policyPrefix+requirement.Name
	now.reports.Items[0].Status.Requirements[0].Name, now.reports.Items[0].Status.Workload.Name = requirement.Name, "web"
	now.deployments.Items[0].Spec.Replicas, now.pods.Items = new(int32(len(trusts))), nil
	for _, trust := range trusts {
		pod := bare.DeepCopy()
		if trust != "" {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: fixture.Sidecar})
			pod.Annotations[world.InAnnotation.ValueName(fixture.Sidecar, world.AnchorName)] = trust
		}
		now.pods.Items = append(now.pods.Items, *pod)
	}
	return now.saying(0, fixture.True, v1alpha1.ReasonSidecarPresent, "")
}

// saying has the report and the requirement agree on a finding.
func (s *snapshot) saying(violators int32, compliant metav1.ConditionStatus, reason, held string) *snapshot {
	report, requirement := &s.reports.Items[0].Status, &s.requirements.Items[0].Status
	report.ViolatingPods, report.Requirements[0].ViolatingPods, report.Requirements[0].Reason = violators, violators, reason
	report.Conditions = []metav1.Condition{condition(v1alpha1.ConditionCompliant, compliant, reason)}
	requirement.ViolatingPods, requirement.ViolatingWorkloads, requirement.Conditions[1] = violators, 0, report.Conditions[0]
	if held != "" {
		report.Conditions, requirement.ViolatingWorkloads = append(report.Conditions, condition(v1alpha1.ConditionHealing, fixture.False, held)), 1
	}
	return s
}

func TestOutdatedInTheEnd(t *testing.T) {
	outdated := func(violators int32, held string, trusts ...string) *snapshot {
		return running(trusts...).saying(violators, fixture.False, v1alpha1.ReasonSidecarOutdated, held)
	}
	notCompared := func() *snapshot {
		return running("old").saying(0, metav1.ConditionUnknown, v1alpha1.ReasonNotCompared, "")
	}
	with := func(now *snapshot, change func(*snapshot)) *snapshot { change(now); return now }
	reporting := func(now *snapshot) { now.requirements.Items[0].Spec.Remediation.OnOutdated = v1alpha1.OutdatedReport }
	ignoring := func(now *snapshot) { now.requirements.Items[0].Spec.Remediation.OnOutdated = v1alpha1.OutdatedIgnore }
	notAsking := func(now *snapshot) { now.deployments.Items[0].Spec.Template.Annotations = nil }
	notRequested := func(held string, trusts ...string) *snapshot {
		return running(trusts...).saying(0, fixture.False, v1alpha1.ReasonSidecarNotRequested, held)
	}
	unseen, seen := func(*story) {}, func(s *story) { s.restartInjector(8) }
	quota := func(s *story) { seen(s); s.Namespaces[0].Quota = true }
	for name, c := range map[string]struct {
		story func(*story)
		now   *snapshot
		want  string
	}{
		"healed":                       {seen, running("new"), ""},
		"green, with no cause to look": {unseen, running("old"), ""},
		"green, with cause":            {seen, running("old"), "counts 0 violators, but there are 1"},
		"a current pod is outdated":    {seen, outdated(1, v1alpha1.ReasonReportOnly, "new"), "counts 1 violators, but there are 0"},
		"only reported under Heal":     {unseen, outdated(1, v1alpha1.ReasonReportOnly, "old"), "nor rightly held"},
		"or under Report":              {seen, with(outdated(1, v1alpha1.ReasonReportOnly, "old"), reporting), ""},
		"a second rotation, unseen":    {func(s *story) { seen(s); s.rotateAgain(20) }, with(outdated(1, v1alpha1.ReasonReportOnly, "old", "new"), reporting), ""},
		"or seen":                      {func(s *story) { seen(s); s.rotateAgain(7) }, with(outdated(1, v1alpha1.ReasonReportOnly, "old", "new"), reporting), "but there are 2"},

		"not compared under a quota": {quota, notCompared(), ""},
		"green under a quota":        {quota, running("old"), "but there are 1"},
		"not compared, for no cause": {unseen, notCompared(), "nothing keeps it from that"},
		"while the requirement is green": {quota, with(notCompared(), func(now *snapshot) {
			now.requirements.Items[0].Status.Conditions[1].Status = fixture.True
		}), "disagree"},

		"not requested":           {unseen, with(notRequested(v1alpha1.ReasonReportOnly, "new", ""), notAsking), ""},
		"and green":               {unseen, with(running("new", ""), notAsking), "no report says just that"},
		"and about to be healed":  {unseen, with(notRequested(v1alpha1.ReasonSoaking, "new", ""), notAsking), "no report says just that"},
		"though it asks":          {unseen, notRequested(v1alpha1.ReasonReportOnly, "new"), "that is not so"},
		"though all pods have it": {unseen, with(notRequested(v1alpha1.ReasonReportOnly, "new", "new"), notAsking), "about no workload"},
		"or none":                 {unseen, with(notRequested(v1alpha1.ReasonReportOnly, "", ""), notAsking), "about no workload"},
		"or under Ignore":         {unseen, with(with(notRequested(v1alpha1.ReasonReportOnly, "new", ""), notAsking), ignoring), "about no workload"},
	} {
		t.Run(name, func(t *testing.T) {
			s := rotated()
			c.story(s)
			expectFault(t, s.end(t, c.now), c.want)
		})
	}
}
