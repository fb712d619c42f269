package injector_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestANarrowedWebhookShowsInEveryWorkloadWithFewProbes(t *testing.T) {
	for _, size := range []int{13, 1000} {
		w := atRest(t, size)
		w.TakeNews()
		w.narrow()
		w.Expect(w.until(interval, skipping(size-1))).To(BeNumerically("<", 1500*time.Millisecond))
		w.Expect(len(w.TakeNews())).To(BeNumerically(">=", size-1))
		w.Expect(w.until(interval, func(i model.Injector) bool { return !skipping(size - 1)(i) })).To(BeNumerically(">", interval))
		w.Expect(len(w.probed)).To(BeNumerically("<=", 10))
		w.pass(10 * interval)
		w.Expect(w.TakeNews()).To(BeEmpty(), "no report is rewritten")

		w.webhooks(selecting("injector", nil))
		w.Expect(w.status()).To(Satisfy(isGreen))
	}
}

func TestAWebhookThatIsGoneSkipsNobody(t *testing.T) {
	w := atRest(t, 1000)
	w.webhooks()
	w.Changed(w.now)
	w.answer = always(notMatched)
	w.Expect(w.until(5*interval, func(i model.Injector) bool { return i.Skipped > 0 })).To(BeNumerically(">", 5*interval))
	w.Expect(w.status().NotInjecting).To(BeTrue())
}

func TestWorkloadsThatAnotherWebhookServesAreNotSkippedUntilItGoes(t *testing.T) {
	w := atRest(t, 100)
	for n := 1; n <= 50; n++ {
		w.change(fmt.Sprint(n), func(s *injector.Sighting) { s.Next.Namespace = namespace(fmt.Sprint(n), "old-revision") })
	}
	w.narrow(selecting("old", labelled("old-revision", "true")))
	w.answer = func(name string) answer {
		return map[bool]answer{false: notMatched}[name == "0" || w.sightings[name].Next.Namespace.Labels.Has("old-revision")]
	}
	w.Expect(w.pass(3 * time.Second)).To(Satisfy(skipping(49)))

	// The configuration that goes is not the one that the requirement names, so no check is made.
	w.webhooks(selecting("injector", labelled(corev1.LabelMetadataName, "0")))
	w.answer = only("0", notMatched)
	w.Expect(w.until(3*time.Second, func(i model.Injector) bool { return i.Skipped < 49 })).To(BeNumerically(">", 3*time.Second))
	w.Expect(w.status()).To(Satisfy(skipping(99)))
}

func TestANamespacesLabelsDecideWithNoFurtherProbe(t *testing.T) {
	w := atRest(t, 3)
	w.relabel("0", "inject")
	w.relabel("1", "inject")
	w.webhooks(selecting("injector", labelled("inject", "true")))
	w.answer = func(name string) answer { return map[bool]answer{true: notMatched}[name == "2"] }
	w.pass(3 * time.Second)
	w.Expect(w.skipped()).To(Equal([]string{"2"}))

	w.relabel("1")
	w.Expect(w.skipped()).To(Equal([]string{"1", "2"}))
	w.relabel("2", "inject")
	w.Expect(w.skipped()).To(Equal([]string{"1"}))
}

func (w *world) skip(names ...string) {
	w.answer = allBut(names...)
	for _, name := range names {
		w.own(name)
	}
	w.pass(5 * time.Second)
	w.Expect(w.skipped()).To(ConsistOf(names))
}

func TestASkipEnds(t *testing.T) {
	for name, c := range map[string]struct {
		then   func(*world)
		within time.Duration
	}{
		"with a pod that has the sidecar": {then: func(w *world) { w.getsPod("1") }},
		"with the workload":               {then: func(w *world) { w.remove("1") }},
		"with its own probe":              {then: func(w *world) { w.own("1") }, within: tick},
		"after a change of the injector":  {then: func(w *world) { w.Changed(w.now) }, within: 2 * time.Second},
		"after a new template":            {then: func(w *world) { w.newTemplate("1") }, within: 2 * time.Second},
		"with no sign, in its turn":       {then: func(*world) {}, within: interval},
	} {
		t.Run(name, func(t *testing.T) {
			w := atRest(t, 1000)
			w.skip("1")
			w.answer = always(served)
			c.then(w)
			w.Expect(w.until(2*interval, isGreen)).To(BeNumerically("<=", c.within))
		})
	}
}

func TestASkipOutlasts(t *testing.T) {
	for name, then := range map[string]func(*world){
		"a new template": func(w *world) { w.newTemplate("1") },
		"others' pods":   func(w *world) { w.getsPod("2") },
		"an outage":      func(w *world) { w.goDown(); w.answer = allBut("1") },
	} {
		t.Run(name, func(t *testing.T) {
			w := atRest(t, 10)
			w.skip("1")
			then(w)
			w.Expect(w.until(5*interval, func(i model.Injector) bool { return i.Skipped != 1 })).To(BeNumerically(">", 5*interval))
			w.Expect(w.status()).To(Satisfy(skipping(1)))
		})
	}
}

func TestSkippedWorkloadsCostOneMoreProbeAnIntervalAndAreMendedTogether(t *testing.T) {
	w := atRest(t, 300)
	var names []string
	for n := range 200 {
		names = append(names, fmt.Sprint(n))
	}
	w.skip(names...)
	w.pass(interval)
	w.probed = nil
	w.pass(10 * interval)
	w.Expect(w.probed).To(HaveLen(20))
	w.answer = allBut("7", "70")
	w.Expect(w.pass(interval + 5*time.Second)).To(Satisfy(skipping(2)))
}

func TestAnInjectorThatSkipsAllThatAreLeftIsDown(t *testing.T) {
	w := atRest(t, 2)
	w.skip("1")
	w.remove("0")
	w.Expect(w.pass(interval).NotInjecting).To(BeTrue())
}

func TestANewLeaderKeepsWhatReportsSayUntilItHasProbed(t *testing.T) {
	for _, mended := range []bool{false, true} {
		w := newWorld(t, v1alpha1.ProbeDryRun, 1)
		for n := 1; n <= 100; n++ {
			w.add(fmt.Sprint(n), func(s *injector.Sighting) { s.Skipped = v1alpha1.CauseSkipped })
		}
		w.Expect(w.status().Skipped).To(Equal(100))
		if !mended {
			w.answer = only("0", bare)
		}
		w.Watch(w.requirement, w.now)
		w.Expect(w.pass(5 * time.Second)).To(Satisfy(skipping(map[bool]int{false: 100}[mended])))
		w.Expect(mended || len(w.probed) < 10).To(BeTrue())
	}
}

func TestAWorkloadWhoseRealPodsAloneAreRefusedHoldsUpNoOther(t *testing.T) {
	w := atRest(t, 3)
	w.change("1", func(s *injector.Sighting) { s.Refused = true })
	w.Expect(w.pass(2 * time.Second).Contradiction).To(Equal(model.PodsRefused))
	w.getsPod("2")
	w.Expect(w.pass(5 * interval)).To(Satisfy(skipping(1)))
	w.Expect(slices.Contains(w.skipped(), "1")).To(BeTrue())
	w.change("1", func(s *injector.Sighting) { s.Refused = false })
	w.Expect(w.status()).To(Satisfy(isGreen))
}
