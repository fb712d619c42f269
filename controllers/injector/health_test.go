package injector_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func (w *world) goDown() {
	w.answer = always(bare)
	w.own("0")
	w.Expect(w.pass(time.Second).NotInjecting).To(BeTrue())
}

func hangingFor(timeout time.Duration) func(answer) time.Duration {
	return func(a answer) time.Duration {
		return map[bool]time.Duration{true: timeout, false: 10 * time.Millisecond}[a == bare]
	}
}

func TestEachMissGetsItsExplanation(t *testing.T) {
	for name, c := range map[string]struct {
		answer  func(string) answer
		then    func(*world)
		want    injector.State
		skipped []string
	}{
		"it is served":                       {answer: always(served), want: injector.Injecting},
		"nobody is served":                   {answer: always(bare), want: injector.Down},
		"others are served":                  {answer: allBut("1"), want: injector.Injecting, skipped: []string{"1"}},
		"it is served after all":             {answer: inTurn("-+"), want: injector.Intermittent},
		"it is served at the last repeat":    {answer: inTurn("-+-------+"), want: injector.Intermittent},
		"it is served after a change":        {answer: inTurn("-+"), then: func(w *world) { w.Changed(w.now) }, want: injector.Injecting},
		"it is served with another template": {answer: inTurn("-+"), then: func(w *world) { w.newTemplate("1") }, want: injector.Injecting},
		"it is deleted":                      {answer: allBut("1"), then: func(w *world) { w.remove("1") }, want: injector.Injecting},
		"no other can be probed":             {answer: func(name string) answer { return map[bool]answer{true: bare, false: failed}[name == "1"] }, want: injector.Down},
		"it cannot be probed again": {answer: allBut("1"), want: injector.Injecting, skipped: []string{"1"}, then: func(w *world) {
			w.answer = func(name string) answer { return map[bool]answer{true: failed}[name == "1"] }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := atRest(t, 5)
			w.answer = c.answer
			w.own("1")
			if c.then != nil {
				w.now = w.now.Add(time.Millisecond)
				c.then(w)
			}
			w.Expect(w.pass(2 * time.Second).Unexplained).To(BeFalse())
			w.Expect(w.State()).To(Equal(c.want))
			w.Expect(w.skipped()).To(Equal(c.skipped))
		})
	}
}

func (w *world) newTemplate(name string) {
	w.change(name, func(s *injector.Sighting) {
		owner := *s.Next.Owner
		owner.TemplateHash += "1"
		s.Next.Owner = &owner
	})
}

func TestAMissThatEndsAfterALaterProbeIsNotDropped(t *testing.T) {
	w := atRest(t, 3)
	w.answer, w.takes = inTurn("-+"), hangingFor(2*time.Second)
	w.own("1")
	w.pass(time.Second)
	w.own("1")
	w.Expect(w.pass(2 * time.Second).Intermittent).To(BeTrue())
}

func TestASuccessFromBeforeAnOutageDoesNotEndIt(t *testing.T) {
	w := atRest(t, 3)
	w.takes = func(a answer) time.Duration {
		return map[bool]time.Duration{true: 2 * time.Second, false: time.Millisecond}[a == served]
	}
	w.own("1")
	w.pass(tick)
	w.goDown()
	w.Expect(w.pass(2 * time.Second).NotInjecting).To(BeTrue())
}

func TestWithNoOtherWorkloadOneShowsAnOutage(t *testing.T) {
	w := atRest(t, 1)
	w.goDown()
	w.Expect(w.status().Diagnosis.Message).To(Equal("0"))
}

func TestAnOutageKeepsTheCauseOfTheWorkloadThatWasLastServed(t *testing.T) {
	w := atRest(t, 20)
	w.own("7")
	w.pass(time.Second)
	w.goDown()
	for range 60 {
		w.own("3")
		w.Expect(w.pass(time.Second).Diagnosis.Message).To(Equal("7"))
	}
	w.answer = always(served)
	w.Expect(w.until(interval, isGreen)).To(BeNumerically("<=", 5*time.Second+tick))
	w.Expect(w.status()).To(And(HaveField("Diagnosis", BeZero()), HaveField("Recovered", BeTemporally("~", w.now, time.Second)), HaveField("FlappedAt", BeZero())))
}

func TestTheEndOfALongOutageCostsFewProbes(t *testing.T) {
	w := atRest(t, 1000)
	w.goDown()
	w.pass(time.Hour)
	w.answer, w.probed = always(served), nil
	w.Expect(isGreen(w.pass(30 * time.Second))).To(BeTrue())
	w.Expect(len(w.probed)).To(BeNumerically("<=", 3))
}

// No selector shows that, so only probes can.
func TestAnInjectorThatServesOneOfManyIsNeverGreen(t *testing.T) {
	for _, size := range []int{13, 40} {
		for one := range size {
			w := atRest(t, size)
			w.answer = only(fmt.Sprint(one), bare)
			w.Expect(w.until(2*interval, func(i model.Injector) bool { return !isGreen(i) })).To(BeNumerically("<=", 2*interval))
			w.Expect(w.until(5*interval, isGreen)).To(BeNumerically(">", 5*interval))
			w.Expect(w.status()).To(Satisfy(skipping(size-1)), "workload %d of %d", one, size)
		}
	}
}

func TestABrokenReplicaShowsWithinSixIntervals(t *testing.T) {
	for name, takes := range map[string]time.Duration{"answers at once": 10 * time.Millisecond, "hangs": 10 * time.Second} {
		for _, size := range []int{10, 1000} {
			found := 0
			for seed := range uint64(100) {
				w, random := atRest(t, size), rand.New(rand.NewPCG(seed, uint64(size)))
				w.pass(time.Duration(random.Int64N(int64(interval))))
				w.answer, w.takes = byChance(0.5, random), hangingFor(takes)
				if w.until(6*interval, isIntermittent) <= 6*interval {
					found++
				}
			}
			t.Logf("a replica that %s, %d workloads: %d of 100", name, size, found)
			NewWithT(t).Expect(found).To(BeNumerically(">=", 95), "a replica that %s, %d workloads", name, size)
		}
	}
}

func TestABrokenReplicaStaysInSightUntilItIsMended(t *testing.T) {
	for _, share := range []float64{0.5, 0.2} {
		steady := 0
		for seed := range uint64(20) {
			w := atRest(t, 10)
			w.answer = byChance(share, rand.New(rand.NewPCG(seed, 0)))
			w.until(time.Hour, isIntermittent)
			w.probed = nil
			if w.until(interval, isGreen) > interval {
				steady++
			}
			w.Expect(len(w.probed)).To(BeNumerically("<=", 250))
			w.answer = always(served)
			w.Expect(w.until(interval, isGreen)).To(BeNumerically("<", 30*time.Second))
		}
		NewWithT(t).Expect(steady).To(BeNumerically(">=", 18), "share %v", share)
	}
}

func TestOneMissHoldsNoRestartBack(t *testing.T) {
	w := atRest(t, 1)
	w.answer = inTurn("-+")
	w.own("0")
	w.Expect(w.pass(time.Second)).To(And(HaveField("Intermittent", true), HaveField("FlappedAt", BeZero())))
	w.answer = inTurn("-+")
	w.Expect(w.pass(time.Second).FlappedAt).NotTo(BeZero())
}

func TestIntermittenceEnds(t *testing.T) {
	for name, c := range map[string]struct {
		answer answer
		want   injector.State
	}{
		"with a clean run":         {served, injector.Injecting},
		"in an outage":             {bare, injector.Down},
		"when probes show nothing": {failed, injector.Unknown},
	} {
		w := atRest(t, 3)
		w.answer = inTurn("-+")
		w.own("0")
		w.pass(time.Second)
		w.answer = always(c.answer)
		w.Expect(w.pass(2*time.Second).Intermittent).To(BeTrue(), name)
		w.pass(20 * time.Second)
		w.Expect(w.State()).To(Equal(c.want), name)
	}
}

func TestAnOutageThatHangsShowsWithinItsTimeoutAndFiveSeconds(t *testing.T) {
	for _, timeout := range []time.Duration{time.Second, 3 * time.Second, 10 * time.Second, 30 * time.Second} {
		for _, size := range []int{1, 20} {
			w := atRest(t, size)
			w.answer, w.takes = always(bare), hangingFor(timeout)
			w.own("0")
			w.Expect(w.until(2*interval, isDown)).To(BeNumerically("<=", timeout+5*time.Second), "%s, %d workloads", timeout, size)
		}
	}
}

func TestASlowInjectorWorksAndCostsNoMore(t *testing.T) {
	w := atRest(t, 20)
	w.takes = func(answer) time.Duration { return 8 * time.Second }
	w.Expect(w.until(2*interval, func(i model.Injector) bool { return !isGreen(i) })).To(BeNumerically(">", 2*interval))
	w.probed = nil
	w.Expect(w.pass(10 * interval).Slow).To(BeTrue())
	w.Expect(w.probed).To(HaveLen(10))
	w.takes = hangingFor(0)
	w.Expect(w.pass(interval).Slow).To(BeFalse())
}

func TestACanaryThatHadNoTurnIsNoMiss(t *testing.T) {
	w := atRest(t, 3)
	w.Observe(w.sightings["0"].Next, model.ProbeResult{Outcome: model.Admitted, Began: w.now, Lacking: map[string][]string{guard: nil}, CanaryOmitted: true}, w.now)
	w.Expect(w.status()).To(Satisfy(isGreen))
}

func TestChecksThatShowNothingSaySo(t *testing.T) {
	w := atRest(t, 5)
	w.answer = always(failed)
	w.Expect(w.until(interval, func(model.Injector) bool { return len(w.probed) == 3 })).To(BeNumerically("<", interval))
	w.Expect(w.pass(time.Second).Injecting).To(BeTrue(), "after one check")
	w.Expect(w.pass(5 * time.Second)).To(And(HaveField("Injecting", false), HaveField("Unchecked", ContainSubstring("could not be probed"))))
	w.answer = always(forbidden)
	w.Expect(w.pass(interval).Forbidden).To(BeTrue())
	w.answer = always(served)
	w.Expect(w.pass(interval)).To(And(Satisfy(isGreen), HaveField("Forbidden", false), HaveField("Unchecked", ""), HaveField("Checked", BeTemporally("~", w.now, interval))))
}

func TestAnOutageIsNotClaimedOnceNothingWouldShowItsEnd(t *testing.T) {
	for checks, want := range map[bool]injector.State{true: injector.Down, false: injector.Unknown} {
		w := newWorld(t, v1alpha1.ProbeDryRun, 3)
		if checks {
			w.Watch(w.requirement, w.now)
			w.pass(time.Second)
		}
		w.goDown()
		w.NobodyWaits()
		w.Expect(w.State()).To(Equal(want))
	}
}

func TestWhenChecksAreMade(t *testing.T) {
	change := func(w *world) { w.Changed(w.now) }
	for name, c := range map[string]struct {
		kind v1alpha1.Probe
		then func(*world)
		// want counts the probes in the next 30 s, from 10 s after a check.
		want int
	}{
		"at rest":                   {},
		"after a change":            {then: change, want: 2},
		"after a change, by canary": {kind: v1alpha1.ProbeCanary, then: change, want: 1},
		"after an edit":             {then: func(w *world) { w.requirement.Generation++; w.Watch(w.requirement, w.now) }, want: 1},
		"in an outage":              {then: func(w *world) { w.goDown(); w.pass(time.Second) }, want: 2 * 6},
		"in an outage, by canary":   {kind: v1alpha1.ProbeCanary, then: (*world).goDown},
		"after a bare pod without the sidecar": {want: 1, then: func(w *world) {
			w.See(ref("bare"), injector.Sighting{Missed: w.pod(0).Created}, w.now)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.kind, 5)
			w.Watch(w.requirement, w.now)
			w.pass(10 * time.Second)
			if c.then != nil {
				c.then(w)
			}
			w.probed = nil
			w.pass(30 * time.Second)
			w.Expect(w.probed).To(HaveLen(c.want))
		})
	}
}

func TestAWorkloadWithANewPodGoesToTheBackOfTheChecks(t *testing.T) {
	w := newWorld(t, v1alpha1.ProbeDryRun, 3)
	w.getsPod("0")
	w.pass(time.Second)
	w.Watch(w.requirement, w.now)
	w.pass(2*interval + time.Second)
	w.Expect(w.probed).To(Equal([]string{"1", "2", "0"}))
}

// A miss is explained once the injector has shown as down or intermittent, or its workload as skipped. A change can explain it too, if its workload is then served.
func TestNoHistoryEndsGreenAfterAMissThatNothingHasExplained(t *testing.T) {
	misses := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 1))
		size := 1 + random.IntN(12)
		w, someone := atRest(t, size), func() string { return fmt.Sprint(random.IntN(size)) }
		// missed has when each workload's latest unexplained miss began, and changed the latest event that could explain one.
		missed, servedAt, changed := map[string]time.Time{}, map[string]time.Time{}, time.Time{}
		wasDown := false
		w.observed = func(f flight) {
			name, status := f.request.Workload.Name, w.status()
			if wasDown || status.NotInjecting {
				changed = w.now
			}
			if f.result.Has(guard) {
				servedAt[name] = model.Later(servedAt[name], f.result.Began)
			} else if f.result.Lacks(guard) && !f.result.Began.Before(status.Recovered) {
				missed[name] = model.Later(missed[name], f.result.Began)
				misses++
			}
			for name, at := range missed {
				_, skipped := w.Skip(ref(name))
				if skipped || status.Intermittent || status.NotInjecting || !servedAt[name].Before(at) && at.Before(changed.Add(injector.SettleTime)) {
					delete(missed, name)
				}
			}
			wasDown = status.NotInjecting
			if len(missed) > 0 && isGreen(status) {
				t.Fatalf("seed %d is green at %s, after the misses %v", seed, w.now, missed)
			}
		}
		disturbances := []func(){
			func() { w.answer = always(served) },
			func() { w.answer = always(bare) },
			func() { w.answer = allBut(someone(), someone()) },
			func() { w.answer = only(someone(), bare) },
			func() { w.answer = byChance(random.Float64(), random) },
			func() { w.answer = inTurn("-+") },
			func() { w.takes = hangingFor(time.Duration(1+random.IntN(3)*random.IntN(10000)) * time.Millisecond) },
			func() { w.Changed(w.now); changed = w.now },
			func() { w.newTemplate(someone()); changed = w.now },
			func() { w.own(someone()) },
			func() { w.own(someone()); w.own(someone()) },
		}
		for range 30 {
			disturbances[random.IntN(len(disturbances))]()
			w.pass(time.Duration(random.IntN(4)*random.IntN(5000)) * time.Millisecond)
		}
		// Whatever came before, it comes to tell a lasting state.
		skipped := someone()
		w.answer = allBut(skipped)
		w.pass(time.Duration(size+2) * interval)
		if size > 1 {
			w.Expect(w.status()).To(Satisfy(skipping(1)), "seed %d", seed)
			w.Expect(w.skipped()).To(ConsistOf(skipped), "seed %d", seed)
		}
		w.answer = always(served)
		w.Expect(w.pass(2*interval)).To(Satisfy(isGreen), "seed %d", seed)
	}
	NewWithT(t).Expect(misses).To(BeNumerically(">", 10000))
}
