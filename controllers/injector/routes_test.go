package injector_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func (w *world) relabel(name string, labels ...string) {
	w.change(name, func(s *injector.Sighting) { s.Next.Namespace = namespace(name, labels...) })
}

// withOldRevision has another webhook serve workloads 0 to old-1, and the named one the rest.
func withOldRevision(t *testing.T, size, old int) (w *world, isOld func(name string) bool) {
	t.Helper()
	w = atRest(t, size)
	for n := range size {
		w.relabel(fmt.Sprint(n), map[bool]string{true: "old", false: "new"}[n < old])
	}
	w.webhooks(selecting("injector", labelled("new", "true")), selecting("old", labelled("old", "true")))
	w.Expect(w.pass(5 * time.Second)).To(Satisfy(isGreen))
	w.TakeNews()
	return w, func(name string) bool { return w.sightings[name].Next.Namespace.Labels.Has("old") }
}

func missingWhere(misses func(name string) bool) func(string) answer {
	return func(name string) answer { return map[bool]answer{true: notMatched}[misses(name)] }
}

func TestARevisionThatStopsServingShowsThoughItsWebhookStays(t *testing.T) {
	w, isOld := withOldRevision(t, 1000, 10)
	w.answer = missingWhere(isOld)
	w.Expect(w.until(time.Hour, skipping(10))).To(BeNumerically("<=", 11*interval))
}

func TestOneWorkloadThatARevisionSkipsDoesNotSpeakForTheRest(t *testing.T) {
	w, _ := withOldRevision(t, 300, 200)
	w.answer = missingWhere(func(name string) bool { return name == "7" })
	for range 30 {
		w.own("7")
		w.getsPod("8")
		w.Expect(w.pass(20 * time.Second)).To(Satisfy(skipping(1)))
	}
	w.Expect(w.TakeNews()).To(ConsistOf(ref("7")))
}

func TestASuccessOnAnotherRouteClearsNoWorkloadOfThisOne(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*world)
		want int
	}{
		"a team's fix and its first pod are seen together": {want: 9, then: func(w *world) {
			w.change("1", func(s *injector.Sighting) { s.Next.Namespace, s.Served = namespace("1", "new"), w.pod(0) })
		}},
		"a good probe is under way as the label goes": {want: 11, then: func(w *world) {
			w.own("50")
			w.relabel("50", "old")
		}},
	} {
		w, isOld := withOldRevision(t, 100, 10)
		w.webhooks(selecting("injector", labelled("new", "true")))
		w.answer = missingWhere(isOld)
		w.Expect(w.pass(5 * time.Second)).To(Satisfy(skipping(10)))
		c.then(w)
		w.Expect(w.until(interval, func(i model.Injector) bool { return i.Skipped != c.want })).To(BeNumerically(">", interval), name)
	}
}

func TestABrokenReplicaOfOneRevisionStaysInSightWhileAnotherServesPods(t *testing.T) {
	for seed := range uint64(20) {
		w, isOld := withOldRevision(t, 20, 10)
		random := rand.New(rand.NewPCG(seed, 0))
		w.answer = missingWhere(func(name string) bool { return isOld(name) && random.IntN(2) == 0 })
		w.Expect(w.until(time.Hour, isIntermittent)).To(BeNumerically("<", time.Hour))
		for range 20 {
			w.getsPod("15")
			w.Expect(w.until(6*time.Second, isGreen)).To(BeNumerically(">", 6*time.Second), "seed %d", seed)
		}
	}
}

func TestAWebhookThatLeavesOutAllThatAreLeftIsDown(t *testing.T) {
	w := atRest(t, 13)
	w.narrow()
	w.pass(5 * time.Second)
	w.remove("0")
	w.Expect(w.pass(interval).NotInjecting).To(BeTrue())
}

func TestARouteThatCannotBeProbedCostsNothingAtRest(t *testing.T) {
	w := atRest(t, 100)
	w.relabel("0", "old")
	w.answer = func(name string) answer { return map[bool]answer{true: failed}[name == "0"] }
	w.webhooks(selecting("injector", &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "old", Operator: metav1.LabelSelectorOpDoesNotExist}}}))
	w.pass(interval)
	w.probed = nil
	w.Expect(w.pass(10 * interval)).To(Satisfy(isGreen))
	w.Expect(w.probed).To(HaveLen(10))
}

func TestACopyThatWasNeverServedCountsOnlyWhereItsNamespaceIsLeftOut(t *testing.T) {
	unsure := func(w *world, cause v1alpha1.Cause) {
		w.Observe(w.sightings["0"].Next, model.ProbeResult{
			Outcome: model.Admitted, Began: w.now, Unsure: []string{guard}, Causes: map[string]model.Diagnosis{guard: {Cause: cause}},
		}, w.now)
		w.pass(time.Second)
	}
	w := atRest(t, 3)
	unsure(w, "")
	w.Expect(w.status()).To(Satisfy(isGreen))
	unsure(w, v1alpha1.CauseNotMatched)
	w.Expect(w.skipped()).To(ConsistOf("0"))
	unsure(w, "")
	w.Expect(w.skipped()).To(ConsistOf("0"))
}

func TestAnotherWorkloadsCanaryClearsNoSkip(t *testing.T) {
	w := atRest(t, 3)
	w.skip("1")
	result := model.ProbeResult{Outcome: model.Admitted, Began: w.now, Present: model.CurrentImages{guard: nil}, Canary: true, CanaryBorrowed: true}
	w.Expect(w.Observe(w.sightings["1"].Next, result, w.now)).To(BeTrue())
	w.Expect(w.status()).To(Satisfy(skipping(1)))
}

func TestASkipKeepsItsCauseThroughAnOutage(t *testing.T) {
	w := atRest(t, 3)
	w.answer = only("0", notMatched)
	w.own("1")
	w.pass(5 * time.Second)
	w.goDown()
	w.own("1")
	w.pass(time.Second)
	w.Expect(w.Skipped()).To(HaveKeyWithValue(ref("1"), v1alpha1.CauseNotMatched))
}
