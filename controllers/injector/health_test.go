package injector_test

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	guard = "guard"
	// Each probe takes this long, unless it is held.
	moment = 10 * time.Millisecond
)

// script feeds a Health the results that a test names, in the order that the prober would.
type script struct {
	*injector.Health
	Gomega
	requirement *model.Requirement
	now         time.Time
	// latest has each workload's own latest result, and check the latest check with its result.
	latest map[string]model.ProbeResult
	check  injector.Observation
}

func newScript(t *testing.T, kind v1alpha1.Probe, references ...string) *script {
	t.Helper()
	all := model.CompileRequirements([]*v1alpha1.SidecarRequirement{{ObjectMeta: metav1.ObjectMeta{Name: guard}, Spec: v1alpha1.SidecarRequirementSpec{
		Annotation: &v1alpha1.AnnotationOptIn{Key: "inject"}, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
		Injector: v1alpha1.Injector{Probe: kind},
	}}}, cel.Scope{}, nil)
	s := &script{
		Health: injector.NewHealth(guard), Gomega: NewWithT(t), requirement: all.Get(guard),
		now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), latest: map[string]model.ProbeResult{},
	}
	for _, name := range references {
		s.Offer(request(name))
	}
	return s
}

func request(name string) model.ProbeRequest {
	return model.ProbeRequest{Workload: model.Ref{Name: name}, Owner: &model.Owner{UID: types.UID(name)}, Wants: []string{guard}}
}

// result is a probe that begins now. + gets the sidecar, - lacks it, ? fails, and ! is forbidden.
func (s *script) result(sign rune, workload string, earlier model.ProbeResult) model.ProbeResult {
	r := model.ProbeResult{Outcome: model.Admitted, Began: s.now, Ended: s.now.Add(moment), InARow: 1}
	switch sign {
	case '+':
		r.Present = model.CurrentImages{guard: nil}
	case '-':
		r.Lacking = map[string][]string{guard: nil}
		r.Causes = map[string]model.Diagnosis{guard: {Cause: v1alpha1.CauseNotMatched, Message: workload}}
	case '?':
		r.Outcome = model.Failed
	case '!':
		r.Outcome = model.Forbidden
	}
	if r.Outcome == earlier.Outcome && r.Has(guard) == earlier.Has(guard) {
		r.InARow += earlier.InARow
	}
	s.now = r.Ended
	return r
}

// own gives the results of a workload's own request.
func (s *script) own(name, signs string) {
	for _, sign := range signs {
		earlier := s.latest[name]
		s.latest[name] = s.result(sign, name, earlier)
		s.Observe(injector.Observation{Request: request(name), Result: s.latest[name], Earlier: earlier}, s.now)
	}
}

// references answers the references that the health asks for, which must be as many as there are signs. It returns their names.
func (s *script) references(signs string) (names []string) {
	for _, sign := range signs {
		reference, found := s.NextReference()
		s.Expect(found).To(BeTrue(), "a reference after %v", names)
		names = append(names, reference.Workload.Name)
		s.Observe(injector.Observation{Request: reference, Result: s.result(sign, reference.Workload.Name, model.ProbeResult{})}, s.now)
	}
	_, found := s.NextReference()
	s.Expect(found).To(BeFalse(), "a reference after %v", names)
	return names
}

func (s *script) beginCheck(turn ...string) {
	var requests []model.ProbeRequest
	for _, name := range turn {
		requests = append(requests, request(name))
	}
	s.check = injector.Observation{Request: s.BeginCheck(s.requirement, requests, s.now)}
}

// checked gives the results of the latest check, which must be repeated for just as long as there are signs.
func (s *script) checked(signs string) {
	c := &s.check
	for n, sign := range signs {
		c.Earlier, c.Result = c.Result, s.result(sign, c.Request.Workload.Name, c.Result)
		s.Observe(*c, s.now)
		s.Expect(s.Unsteady(c.Request, c.Result, s.now)).To(Equal(n < len(signs)-1), "a repeat after %s", signs[:n+1])
	}
}

func (s *script) wait(d time.Duration) { s.now = s.now.Add(d) }

// held returns a probe that began now, and a function that observes it later.
func (s *script) held(name string, sign rune) func() {
	o := injector.Observation{Request: request(name), Result: s.result(sign, name, model.ProbeResult{})}
	return func() { s.Observe(o, s.now) }
}

func (s *script) goDown() {
	s.own("web", "-")
	s.references("-")
	s.Expect(s.State()).To(Equal(injector.Down))
}

func (s *script) flap() {
	s.own("web", "+-+-")
	s.Expect(s.State()).To(Equal(injector.Intermittent))
}

func (s *script) sample(signs string) {
	for _, sign := range signs {
		reference, found := s.Reference()
		s.Expect(found).To(BeTrue())
		s.Observe(injector.Observation{Request: reference, Result: s.result(sign, "", model.ProbeResult{})}, s.now)
	}
}

func TestStates(t *testing.T) {
	for name, c := range map[string]struct {
		play func(*script)
		want injector.State
	}{
		"nothing yet":                  {func(*script) {}, injector.Unknown},
		"a probe fails":                {func(s *script) { s.own("web", "?"); s.references("") }, injector.Unknown},
		"a probe gets the sidecar":     {func(s *script) { s.own("web", "+") }, injector.Injecting},
		"one workload lacks it so far": {func(s *script) { s.own("db", "+"); s.own("web", "-") }, injector.Injecting},
		"its reference gets it":        {func(s *script) { s.own("web", "-"); s.references("+") }, injector.Injecting},
		"its reference lacks it too":   {(*script).goDown, injector.Down},
		"the first reference is gone":  {func(s *script) { s.own("web", "-"); s.references("?+") }, injector.Injecting},
		"all references are gone":      {func(s *script) { s.own("web", "-"); s.references("??") }, injector.Down},
		"many lack it, and then a reference gets it": {func(s *script) {
			for _, name := range []string{"a", "b", "c", "d"} {
				s.own(name, "-")
			}
			s.references("+")
		}, injector.Injecting},
		"a success from before the doubt": {func(s *script) {
			late := s.held("db", '+')
			s.own("web", "-")
			late()
			s.references("-")
		}, injector.Down},
		"a miss from before a success": {func(s *script) {
			late := s.held("web", '-')
			s.own("db", "+")
			late()
			s.references("")
		}, injector.Injecting},

		"down, and any probe gets it":       {func(s *script) { s.goDown(); s.own("db", "+") }, injector.Injecting},
		"down, and more probes lack it":     {func(s *script) { s.goDown(); s.own("db", "-"); s.references("") }, injector.Down},
		"down, and an older probe got it":   {func(s *script) { late := s.held("db", '+'); s.goDown(); late() }, injector.Down},
		"down, and nothing would show more": {func(s *script) { s.goDown(); s.NobodyWaits(s.now) }, injector.Unknown},
		"down, and checks go on":            {func(s *script) { s.goDown(); s.beginCheck("a"); s.NobodyWaits(s.now) }, injector.Down},

		"a check, and one reference, lack it":  {func(s *script) { s.beginCheck("a", "b"); s.checked("-"); s.references("-+") }, injector.Injecting},
		"a check and both references lack it":  {func(s *script) { s.beginCheck("a", "b", "c"); s.checked("-"); s.references("--") }, injector.Down},
		"a check fails, and a reference lacks": {func(s *script) { s.beginCheck("a", "b"); s.checked("?"); s.references("-?") }, injector.Down},
		"checks are turned off meanwhile":      {func(s *script) { s.beginCheck("a", "b"); s.StopChecks(); s.checked("-"); s.references("+") }, injector.Injecting},
		"one check fails":                      {func(s *script) { s.own("a", "+"); s.failCheck() }, injector.Injecting},
		"two checks fail":                      {func(s *script) { s.own("a", "+"); s.failCheck(); s.failCheck() }, injector.Unknown},
		"two checks fail in an outage":         {func(s *script) { s.goDown(); s.failCheck(); s.failCheck(); s.NobodyWaits(s.now) }, injector.Unknown},
		"nothing to check for a while":         {func(s *script) { s.own("a", "+"); s.wait(50 * time.Second); s.NothingToCheck(s.requirement, s.now) }, injector.Injecting},
		"nothing to check for an interval":     {func(s *script) { s.own("a", "+"); s.wait(time.Minute); s.NothingToCheck(s.requirement, s.now) }, injector.Unknown},

		"a result alternates once":       {func(s *script) { s.own("web", "+-+") }, injector.Injecting},
		"it alternates twice":            {(*script).flap, injector.Intermittent},
		"twice, within five minutes":     {func(s *script) { s.own("web", "+-+"); s.wait(4 * time.Minute); s.own("web", "-+") }, injector.Intermittent},
		"twice, further apart":           {func(s *script) { s.own("web", "+-+"); s.wait(6 * time.Minute); s.own("web", "-+") }, injector.Injecting},
		"two workloads differ each time": {func(s *script) { s.own("a", "+"); s.own("b", "-"); s.own("a", "+"); s.own("b", "-"); s.own("a", "+") }, injector.Injecting},
		"a check alternates":             {func(s *script) { s.beginCheck("served"); s.checked("-+-") }, injector.Intermittent},
		"a check stays without":          {func(s *script) { s.beginCheck("served"); s.checked("---------"); s.references("-") }, injector.Down},
		"intermittent, and 15 good":      {func(s *script) { s.flap(); s.sample(strings.Repeat("+", 15)) }, injector.Intermittent},
		"intermittent, and 16 good":      {func(s *script) { s.flap(); s.sample(strings.Repeat("+", 16)) }, injector.Injecting},
		"intermittent, a run that breaks": {func(s *script) {
			s.flap()
			s.sample(strings.Repeat("+", 15) + "-" + strings.Repeat("+", 15))
		}, injector.Intermittent},
		"intermittent, and 16 without": {func(s *script) { s.flap(); s.sample(strings.Repeat("-", 15)) }, injector.Down},
		"intermittent, and all gone":   {func(s *script) { s.flap(); s.sample("???") }, injector.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, v1alpha1.ProbeDryRun, "older", "served")
			c.play(s)
			s.Expect(s.State()).To(Equal(c.want))
		})
	}
}

// failCheck makes a check in which no probe has a verdict.
func (s *script) failCheck() {
	s.beginCheck("a")
	s.checked("?")
	s.references("?")
}

func TestWithNoReferenceOneWorkloadShowsAnOutage(t *testing.T) {
	s := newScript(t, v1alpha1.ProbeDryRun)
	s.own("web", "-")
	s.Expect(s.Status(s.now)).To(And(HaveField("NotInjecting", true), HaveField("Diagnosis.Message", "web")))
}

func TestAnOutageKeepsTheCauseOfAWorkloadThatWasServed(t *testing.T) {
	s := newScript(t, v1alpha1.ProbeDryRun, "served")
	s.goDown()
	s.own("db", "-")
	s.Expect(s.Status(s.now).Diagnosis.Message).To(Equal("served"))
	s.beginCheck("a", "b", "c")
	s.Expect(s.check.Request.Workload.Name).To(Equal("served"))
	s.checked("-")
	s.Expect(s.references("-")).To(Equal([]string{"a"}))

	s.wait(time.Minute)
	s.own("db", "-")
	s.Expect(s.Status(s.now).Diagnosis.Message).To(Equal("db"), "once the first is old")
	began := s.now
	s.own("db", "+")
	s.Expect(s.Status(s.now)).To(And(HaveField("Diagnosis", BeZero()), HaveField("Recovered", began)))
}

func TestAWorkloadThatIsSkippedIsNoLongerAReference(t *testing.T) {
	s := newScript(t, v1alpha1.ProbeDryRun, "older", "skipped")
	s.beginCheck("a", "b")
	s.checked("-")
	s.Expect(s.references("-+")).To(Equal([]string{"skipped", "b"}))
	s.own("web", "-")
	s.Expect(s.references("??")).To(Equal([]string{"b", "older"}))
}

func TestACheckThatHangsHasItsReferencesProbedAtOnce(t *testing.T) {
	s := newScript(t, v1alpha1.ProbeDryRun, "served")
	s.beginCheck("a", "b", "c")
	s.Hangs(s.check.Request, s.now)
	var names []string
	for reference, found := s.NextReference(); found; reference, found = s.NextReference() {
		names = append(names, reference.Workload.Name)
	}
	s.Expect(names).To(Equal([]string{"served", "b"}))
}

func TestACheckThatHungPastARecoveryIsNoFlapping(t *testing.T) {
	s := newScript(t, v1alpha1.ProbeDryRun, "served")
	s.goDown()
	s.beginCheck("a")
	hung := injector.Observation{Request: s.check.Request, Result: s.result('-', "served", model.ProbeResult{})}
	s.wait(5 * time.Second)
	hung.Result.Ended = s.now.Add(time.Second)
	s.beginCheck("a")
	s.checked("+++++++++")
	s.Observe(hung, s.now)
	s.Expect(s.Status(s.now)).To(And(HaveField("Injecting", true), HaveField("FlappedAt", BeZero())))
}

func TestTwoChecksThatShowOneRecoveryAreNoFlapping(t *testing.T) {
	s := newScript(t, v1alpha1.ProbeDryRun, "served")
	s.goDown()
	s.beginCheck("a")
	for range 2 {
		s.Observe(injector.Observation{Request: s.check.Request, Result: s.result('+', "served", model.ProbeResult{})}, s.now)
	}
	s.Expect(s.Status(s.now).FlappedAt).To(BeZero())
}

func TestChecksThatAreForbiddenSaySo(t *testing.T) {
	s := newScript(t, v1alpha1.ProbeDryRun)
	s.beginCheck("a")
	s.checked("!")
	s.Expect(s.Status(s.now)).To(And(HaveField("Forbidden", true), HaveField("Unchecked", ContainSubstring("could not be probed"))))
	s.beginCheck("a")
	s.checked("+")
	s.Expect(s.Status(s.now)).To(And(HaveField("Forbidden", false), HaveField("Unchecked", ""), HaveField("Checked", s.now)))
}

func TestWhenTheNextCheckIsDue(t *testing.T) {
	const never = -1
	change := func(s *script) { s.Changed(s.now) }
	for name, c := range map[string]struct {
		kind                v1alpha1.Probe
		then                func(*script)
		underWay, waitedFor bool
		// want counts from the start of the latest check, which was a minute after any change before it.
		want time.Duration
	}{
		"at rest":                        {want: time.Minute},
		"at rest, by canary":             {kind: v1alpha1.ProbeCanary, want: model.CanaryInterval},
		"while one is under way":         {underWay: true, want: never},
		"while its references are":       {then: func(s *script) { s.checked("-") }, want: never},
		"after a change":                 {then: change, want: injector.SettleTime},
		"after a change, past a hang":    {then: change, underWay: true, want: injector.SettleTime},
		"after a change, by canary":      {kind: v1alpha1.ProbeCanary, then: func(s *script) { s.wait(time.Second); change(s) }, want: time.Second + injector.SettleTime},
		"after an edit":                  {then: func(s *script) { s.requirement.Generation++ }},
		"in an outage":                   {then: (*script).goDown, want: 5 * time.Second},
		"in an outage that others probe": {then: (*script).goDown, waitedFor: true, want: time.Minute},
		"in an outage, by canary":        {kind: v1alpha1.ProbeCanary, then: (*script).goDown, want: model.CanaryInterval},
		"after one that failed":          {then: func(s *script) { s.checked("?"); s.references("?") }, want: 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScript(t, c.kind, "served")
			change(s)
			s.wait(time.Minute)
			began := s.now
			s.beginCheck("a")
			if c.then != nil {
				c.then(s)
			}
			want := began.Add(c.want)
			if c.want == never {
				want = time.Time{}
			}
			s.Expect(s.CheckDue(s.requirement, c.underWay, c.waitedFor, s.now)).To(Equal(want))
		})
	}
}
