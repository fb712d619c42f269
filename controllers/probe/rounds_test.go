package probe_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// compare asks which image a workload would get whose pods run v1, and returns the image once it is confirmed.
func (s *stage) compare(name string) string {
	r := request(name)
	r.Purpose, r.InARow, r.Every, r.Expected = model.ToCompare, 4, time.Hour, model.CurrentImages{guard: {"sidecar": "v1"}}
	s.Want(r.Workload, []model.ProbeRequest{r})
	if result := s.Results(r.Workload).Comparison(r.Owner, guard); result.Confirmed {
		return result.Present[guard]["sidecar"]
	}
	return ""
}

func (s *stage) compareAll(workloads int) (images []string) {
	for i := range workloads {
		images = append(images, s.compare(fmt.Sprint(i)))
	}
	return images
}

// cost returns how many probes were made since it was last called.
func (s *stage) cost() (probes int) {
	s.set(func() { probes, s.probes = s.probes, 0 })
	return probes
}

func TestAnUnchangedImageCostsOneProbeAnHourAndANewOneFour(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.set(func() { s.up = true })
		s.compareAll(20)
		time.Sleep(59 * time.Minute)
		g.Expect(s.compareAll(20)).To(HaveEach("v1"))
		g.Expect(s.cost()).To(Equal(20))
		time.Sleep(2 * time.Minute)
		g.Expect(s.cost()).To(Equal(20))

		s.set(func() { s.images = []string{"v2"} })
		s.Signal(guard)
		s.Signal(guard)
		time.Sleep(5 * time.Second)
		g.Expect(s.compareAll(20)).To(HaveEach("v2"))
		g.Expect(s.cost()).To(Equal(4 * 20))
	})
}

func TestNoImageIsNewWhileTwoVersionsAnswer(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.set(func() { s.up, s.images = true, []string{"v2", "v3"} })
		s.compare("web")
		time.Sleep(time.Minute)
		g.Expect(s.compare("web")).To(BeEmpty())
		g.Expect(s.Injector(guard).UnsettledUntil).To(BeTemporally(">", time.Now()))
		g.Expect(s.cost()).To(BeNumerically("<", 40))

		s.set(func() { s.images = []string{"v3"} })
		time.Sleep(15 * time.Second)
		g.Expect(s.compare("web")).To(Equal("v3"))
		g.Expect(s.Injector(guard).UnsettledUntil).To(BeTemporally("<", time.Now()))
	})
}

func TestComparingImagesInAnOutageCostsTheSameForAnyNumberOfWorkloads(t *testing.T) {
	cost := func(workloads int) (probes int) {
		play(t, func(g Gomega, s *stage) {
			s.compareAll(workloads)
			time.Sleep(time.Minute + 50*time.Millisecond)
			probes = s.cost()
			s.set(func() { s.up = true })
			time.Sleep(30 * time.Second)
			g.Expect(s.compareAll(workloads)).To(HaveEach("v1"))
		})
		return probes
	}
	NewWithT(t).Expect(cost(1000)).To(And(Equal(cost(10)), BeNumerically("<", 60)))
}

func TestComparingImagesHoldsUpNoHealing(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.set(func() { s.up = true })
		s.compareAll(1000)
		s.ask("violator")
		time.Sleep(50 * time.Millisecond)
		g.Expect(s.ask("violator").Has(guard)).To(BeTrue())
	})
}

var trusted = model.Compared{Annotations: cel.KeysOf("trust")}

// compareFor keeps asking for the comparisons of workloads whose pods were created at these times with the old value, and follows up each difference.
func (s *stage) compareFor(period time.Duration, created map[string]time.Time) (steady map[string]bool) {
	steady = map[string]bool{}
	pod := trusted.NewPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"trust": "old"}}})
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(time.Second) {
		for name, at := range created {
			r := request(name)
			r.Purpose, r.InARow, r.Every, r.Expected, r.NewestPod = model.ToCompare, 4, time.Hour, model.CurrentImages{guard: {"sidecar": "v1"}}, at
			result := s.Results(r.Workload).Comparison(r.Owner, guard)
			value, _ := result.Values[guard].Get(model.ValueName{Name: "trust"})
			if !value.Steady() && len(result.Values[guard].Differences(pod.View)) > 0 {
				r.NotBefore = result.Began.Add(max(value.Wait(), 1))
			}
			steady[name] = value.Steady() && value.Former != ""
			s.Want(r.Workload, []model.ProbeRequest{r})
		}
	}
	return steady
}

func oldWorkloads(n int) map[string]time.Time {
	created := map[string]time.Time{}
	for i := range n {
		created[fmt.Sprint(i)] = time.Time{}
	}
	return created
}

func TestOneCheckThatShowsARotationHasAllWorkloadsCompared(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		workloads := oldWorkloads(50)
		s.set(func() { s.up, s.trust = true, func() string { return "old" } })
		s.compareFor(time.Second, workloads)
		s.Watch(requirements(v1alpha1.ProbeDryRun).Get(guard))
		g.Expect(s.compareFor(10*time.Minute, workloads)).To(HaveEach(false))
		g.Expect(s.cost()).To(BeNumerically("<=", 50+11))

		s.set(func() { s.trust = func() string { return "new" } })
		g.Expect(s.compareFor(90*time.Second, workloads)).To(HaveEach(true))
		g.Expect(s.cost()).To(BeNumerically("<=", 5*50))
	})
}

func TestAValueThatAlwaysDiffersCostsOneProbeAnHourAndStartsNoRound(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		workloads, calls := oldWorkloads(20), 0
		s.set(func() { s.up, s.trust = true, func() string { calls++; return fmt.Sprint(calls) } })
		g.Expect(s.compareFor(2*time.Hour, workloads)).To(HaveEach(false))
		s.Signal(guard)
		s.compareFor(time.Minute, workloads)
		s.cost()
		s.compareFor(3*time.Hour, workloads)
		g.Expect(s.cost()).To(BeNumerically("<=", 3*20))

		s.set(func() { clear(s.probed) })
		for i := range 5 {
			workloads[fmt.Sprint("new-", i)] = time.Now()
			s.compareFor(5*time.Second, workloads)
		}
		s.set(func() { g.Expect(slices.Collect(maps.Keys(s.probed))).To(HaveEach(HavePrefix("new-"))) })
	})
}
