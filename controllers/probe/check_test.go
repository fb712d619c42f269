package probe_test

import (
	"fmt"
	mathrand "math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// checker is a stage whose injector is checked.
type checker struct {
	*stage
	requirement *model.Requirement
}

func (s *stage) checker(kind v1alpha1.Probe, workloads ...string) *checker {
	s.set(func() { s.up = true })
	s.offer(workloads...)
	return &checker{stage: s, requirement: requirements(kind).Get(guard)}
}

// pass returns the injector's state after a while. The checks begin with its first call.
func (c *checker) pass(d time.Duration) model.Injector {
	c.Watch(c.requirement)
	time.Sleep(d)
	return c.Injector(guard)
}

func numbered(n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(i))
	}
	return names
}

func TestTenMinutesAtRestCostOneProbeAnInterval(t *testing.T) {
	for kind, want := range map[v1alpha1.Probe]int{v1alpha1.ProbeDryRun: 10, v1alpha1.ProbeCanary: 1} {
		for _, size := range []int{10, 1000} {
			play(t, func(g Gomega, s *stage) {
				c := s.checker(kind, numbered(size)...)
				g.Expect(c.pass(10*time.Minute - time.Second).Injecting).To(BeTrue())
				s.set(func() {
					g.Expect(s.probes).To(Equal(want), "%s, %d workloads", kind, size)
					g.Expect(s.probed).To(HaveLen(want), "the workloads take turns")
				})
			})
		}
	}
}

func TestAnOutageThatNobodyWaitsOnCostsTheSameForAnyNumberOfWorkloads(t *testing.T) {
	for _, size := range []int{10, 1000} {
		play(t, func(g Gomega, s *stage) {
			c := s.checker(v1alpha1.ProbeDryRun, numbered(size)...)
			s.set(func() { s.up = false })
			g.Expect(c.pass(time.Second).NotInjecting).To(BeTrue())
			g.Expect(s.cost()).To(Equal(9), "the first check, with enough repeats to rule out chance, %d workloads", size)
			g.Expect(c.pass(time.Minute).NotInjecting).To(BeTrue())
			g.Expect(s.cost()).To(Equal(2*12), "two workloads every 5 s, %d workloads", size)
		})
	}
}

func TestACheckFindsAnInjectorThatAlternates(t *testing.T) {
	found := 0
	for seed := range uint64(100) {
		play(t, func(_ Gomega, s *stage) {
			c := s.checker(v1alpha1.ProbeDryRun, "a", "b", "c")
			c.pass(3 * time.Minute)
			s.set(func() { s.chance = mathrand.New(mathrand.NewPCG(seed, 0)) })
			if c.pass(6 * time.Minute).Intermittent {
				found++
			}
		})
	}
	NewWithT(t).Expect(found).To(BeNumerically(">=", 90))
}

func TestAnOutageThatHangsShowsWithinIntervalTimeoutAndFiveSeconds(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		c := s.checker(v1alpha1.ProbeDryRun, "a", "b", "c", "d")
		g.Expect(c.pass(time.Second).Injecting).To(BeTrue())
		s.set(func() { s.up, s.hangs = false, true })
		g.Expect(c.pass(time.Minute + 35*time.Second).NotInjecting).To(BeTrue())

		// Past the checks that still hang.
		s.set(func() { s.up = true })
		s.WebhookChanged(guard)
		g.Expect(c.pass(3 * time.Second).Injecting).To(BeTrue())
		g.Expect(c.pass(40 * time.Second).Injecting).To(BeTrue())
	})
}

func TestWorkloadsThatAreSkippedAreNoOutage(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		c := s.checker(v1alpha1.ProbeDryRun, "served", "a", "b", "c", "deleted")
		s.set(func() { s.skipped = map[string]bool{"a": true, "b": true, "c": true} })
		for range 600 {
			g.Expect(c.pass(time.Second)).To(And(HaveField("Injecting", true), HaveField("Intermittent", false)))
		}
	})
}

func TestGoodNewsDoesNotOutliveItsEvidence(t *testing.T) {
	for _, left := range [][]string{nil, {"deleted"}} {
		play(t, func(g Gomega, s *stage) {
			c := s.checker(v1alpha1.ProbeDryRun, "a")
			g.Expect(c.pass(time.Second).Injecting).To(BeTrue())
			s.remove("a")
			s.offer(left...)
			s.set(func() { s.gone = "a" })
			g.Expect(c.pass(70 * time.Second)).To(And(HaveField("Injecting", false), HaveField("NotInjecting", false), HaveField("Unchecked", Not(BeEmpty()))))
		})
	}
}

func TestACheckThatHangsHoldsUpNoNewerOne(t *testing.T) {
	for _, workloads := range [][]string{{"a"}, {"a", "b"}, {"a", "b", "c", "d"}} {
		for _, getsSidecar := range []bool{true, false} {
			play(t, func(g Gomega, s *stage) {
				c := s.checker(v1alpha1.ProbeDryRun, workloads...)
				s.offer("served")
				c.pass(299 * time.Second)
				s.set(func() { s.up, s.slow = getsSidecar, 20*time.Second })
				g.Expect(c.pass(5 * time.Second).Injecting).To(BeTrue())

				s.set(func() { s.up, s.slow = false, 0 })
				s.WebhookChanged(guard)
				for range 60 {
					g.Expect(c.pass(time.Second).NotInjecting).To(BeTrue(), "%v, the slow check gets the sidecar: %t", workloads, getsSidecar)
				}
			})
		}
	}
}

func TestChecksThatHangSideBySideAreNotFlapping(t *testing.T) {
	for _, timeout := range []time.Duration{5 * time.Second, 30 * time.Second} {
		for _, gap := range []time.Duration{250 * time.Millisecond, 1250 * time.Millisecond, 3 * time.Second} {
			play(t, func(g Gomega, s *stage) {
				c := s.checker(v1alpha1.ProbeDryRun, "a")
				s.offer("served")
				changeEndpoints := func() {
					for range 3 {
						s.Signal(guard)
						c.pass(gap)
					}
				}
				c.pass(250 * time.Second)
				s.set(func() { s.up, s.slow = false, timeout })
				changeEndpoints()
				g.Expect(c.pass(timeout+5*time.Second)).To(And(HaveField("NotInjecting", true), HaveField("FlappedAt", BeZero())), "%s, %s", timeout, gap)

				s.ask("web")
				changeEndpoints()
				s.set(func() { s.up, s.slow = true, 0 })
				g.Expect(c.pass(time.Minute)).To(And(HaveField("Injecting", true), HaveField("FlappedAt", BeZero())), "%s, %s", timeout, gap)
			})
		}
	}
}

// Whatever came before, the prober must come to tell a lasting state, and go on checking.
func TestAnyHistoryEndsInTheTruth(t *testing.T) {
	for seed := range uint64(200) {
		play(t, func(g Gomega, s *stage) {
			random := mathrand.New(mathrand.NewPCG(seed, 1))
			c := s.checker(v1alpha1.ProbeDryRun, numbered(1+random.IntN(4))...)
			disturbances := []func(){
				func() { s.set(func() { s.up = !s.up }) },
				func() {
					s.set(func() { s.slow = []time.Duration{0, 0, 4 * time.Second, 30 * time.Second}[random.IntN(4)] })
				},
				func() { s.set(func() { s.chance = mathrand.New(mathrand.NewPCG(seed, 2)) }) },
				func() { s.set(func() { s.skipped[fmt.Sprint(random.IntN(6))] = true }) },
				func() { s.set(func() { s.gone = fmt.Sprint(random.IntN(6)) }) },
				func() { s.Signal(guard) },
				func() { s.WebhookChanged(guard) },
				func() { s.ask(fmt.Sprint(random.IntN(6))) },
				func() { s.offer(fmt.Sprint(random.IntN(6))) },
				func() { s.Want(request(fmt.Sprint(random.IntN(6))).Workload, nil) },
			}
			for range 20 {
				disturbances[random.IntN(len(disturbances))]()
				c.pass(time.Duration(random.IntN(3000)) * time.Millisecond)
			}
			for _, up := range []bool{seed%2 == 0, seed%2 != 0} {
				s.set(func() { s.up, s.slow, s.chance, s.gone, s.skipped = up, 0, nil, "", nil })
				g.Expect(c.pass(100*time.Second)).To(And(HaveField("Injecting", up), HaveField("NotInjecting", !up), HaveField("Intermittent", false)), "seed %d", seed)
			}
		})
	}
}

func TestNoCheckIsAddedToTheProbesOfWorkloadsThatWait(t *testing.T) {
	cost := func(checked bool) (probes int) {
		play(t, func(g Gomega, s *stage) {
			c := s.checker(v1alpha1.ProbeDryRun, "a", "b")
			if checked {
				c.pass(time.Second)
			}
			s.set(func() { s.up = false })
			s.ask("web")
			time.Sleep(time.Second)
			s.cost()
			time.Sleep(10 * time.Minute)
			probes = s.cost()
			g.Expect(checked).To(Equal(time.Since(s.Injector(guard).Checked) < 2*time.Minute), "whether the checks count as up to date")
		})
		return probes
	}
	NewWithT(t).Expect(cost(true)).To(Equal(cost(false)))
}
