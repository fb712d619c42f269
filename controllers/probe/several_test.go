package probe_test

import (
	"fmt"
	"maps"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// withSecond adds to a result what the second requirement's injector did.
func withSecond(result model.ProbeResult, up bool) (model.CurrentImages, map[string][]string) {
	present, lacking := model.CurrentImages{}, map[string][]string{}
	maps.Copy(present, result.Present)
	maps.Copy(lacking, result.Lacking)
	if up {
		present[second] = model.Images{"agent": "v1"}
	} else {
		lacking[second] = []string{"agent"}
	}
	return present, lacking
}

// askBoth asks for workloads that need both sidecars, and returns their results.
func (s *stage) askBoth(workloads int) (results []model.ProbeResult) {
	for i := range workloads {
		q := request(fmt.Sprint("both-", i))
		q.Wants, q.Needs = nil, []string{guard, second}
		s.Want(q.Workload, []model.ProbeRequest{q})
		results = append(results, s.Results(q.Workload)[q.Key()])
	}
	return results
}

func having(requirement string) OmegaMatcher {
	return Satisfy(func(r model.ProbeResult) bool { return r.Has(requirement) })
}

func TestOneInjectorsOutageHoldsUpOnlyTheWorkloadsThatNeedIt(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.set(func() { s.up = true })
		s.askBoth(100)
		time.Sleep(10 * time.Second)
		g.Expect(s.Injector(guard)).To(HaveField("Injecting", true))
		g.Expect(s.Injector(second)).To(HaveField("NotInjecting", true))
		g.Expect(s.askBoth(100)).To(HaveEach(HaveField("Lacking", And(HaveLen(1), HaveKey(second)))))

		s.injected(100)
		time.Sleep(time.Second)
		g.Expect(s.injected(100)).To(Equal(100))

		s.set(func() { s.secondUp = true })
		time.Sleep(4 * time.Second)
		g.Expect(s.askBoth(100)).To(HaveEach(And(having(guard), having(second))))
	})
}

func TestAWorkloadThatWantsEitherSidecarIsProbedWhileOneInjectorIsDown(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.set(func() { s.up = true })
		s.askBoth(100)
		time.Sleep(10 * time.Second)
		q := request("either")
		q.Wants = []string{guard, second}
		s.Want(q.Workload, []model.ProbeRequest{q})
		time.Sleep(100 * time.Millisecond)
		g.Expect(s.Results(q.Workload)[q.Key()]).To(having(guard))
	})
}

func TestTwoOutagesCostTheSameForAnyNumberOfWorkloads(t *testing.T) {
	cost := func(workloads int) (probes int) {
		play(t, func(g Gomega, s *stage) {
			s.askBoth(workloads)
			time.Sleep(time.Minute + 50*time.Millisecond)
			probes = s.cost()
			g.Expect(s.askBoth(workloads)).To(HaveEach(HaveField("Lacking", HaveLen(2))))
		})
		return probes
	}
	NewWithT(t).Expect(cost(1000)).To(And(Equal(cost(10)), BeNumerically("<", 2*60)))
}

func TestOneProbeWatchesBothInjectorsOfAWorkload(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.askBoth(1)
		time.Sleep(time.Minute + 50*time.Millisecond)
		g.Expect(s.cost()).To(BeNumerically("<", 60))
	})
}

func TestTwoInjectorsThatRecoverOneAfterTheOtherAreNotFlapping(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.askBoth(1)
		time.Sleep(10 * time.Second)
		s.set(func() { s.up = true })
		s.Signal(guard)
		time.Sleep(500 * time.Millisecond)
		s.set(func() { s.secondUp = true })
		s.Signal(second)
		time.Sleep(5 * time.Second)
		for _, name := range []string{guard, second} {
			g.Expect(s.Injector(name)).To(And(HaveField("Injecting", true), HaveField("FlappedAt", BeZero())), name)
		}
	})
}
