package probe_test

import (
	"cmp"
	"context"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/probe"
)

// These run on synctest's fake clock, which Ginkgo's goroutines cannot share.

// Most tests have only the first requirement.
const guard, second = "guard", "second"

// stage is a prober with an injector that the test steers.
type stage struct {
	*probe.Prober

	mu      sync.Mutex
	up      bool
	hangs   bool
	skipped map[string]bool
	probes  int
	// chance, if set, serves every other call or so.
	chance *mathrand.Rand
	// gone is a workload that can be probed no more than "deleted" can.
	gone string
	// images are given in turn.
	images []string
	// trust, if set, gives each probe a compared value.
	trust func() string
	// slow, if set, is how long each probe takes.
	slow time.Duration
	// secondUp is the state of the second requirement's injector.
	secondUp bool
	// probed has the workloads that have been probed.
	probed map[string]bool
	// offered belongs to the test's own goroutine.
	offered map[string]bool
}

func requirements(kind v1alpha1.Probe) *model.Requirements {
	requirement := func(name, container string) *v1alpha1.SidecarRequirement {
		return &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.SidecarRequirementSpec{
			Annotation: &v1alpha1.AnnotationOptIn{Key: name}, RequiredContainer: v1alpha1.RequiredContainer{Name: container},
			Target: v1alpha1.TargetPod, Injector: v1alpha1.Injector{Probe: kind},
		}}
	}
	return model.CompileRequirements([]*v1alpha1.SidecarRequirement{requirement(guard, "sidecar"), requirement(second, "agent")}, cel.Scope{}, nil)
}

func play(t *testing.T, script func(Gomega, *stage)) {
	t.Helper()
	c := requirements(v1alpha1.ProbeDryRun)
	synctest.Test(t, func(t *testing.T) {
		s := &stage{skipped: map[string]bool{}, probed: map[string]bool{}, offered: map[string]bool{}, images: []string{"v1"}}
		s.Prober = probe.NewProber(t.Context(), s.answer, func() *model.Requirements { return c })
		go func() { _ = s.Start(t.Context()) }()
		script(NewWithT(t), s)
	})
}

func (s *stage) answer(ctx context.Context, q model.ProbeRequest) model.ProbeResult {
	e, takes := model.ProbeResult{Outcome: model.Admitted, Began: time.Now(), Lacking: map[string][]string{guard: {"sidecar"}}}, 10*time.Millisecond
	s.set(func() {
		s.probes++
		s.probed[q.Workload.Name] = true
		switch {
		case q.Workload.Name == "deleted", q.Workload.Name == s.gone:
			e.Outcome, e.Lacking = model.Failed, nil
		case s.up && !s.skipped[q.Workload.Name] && (s.chance == nil || s.chance.IntN(2) == 0):
			e.Present, e.Lacking = model.CurrentImages{guard: {"sidecar": s.images[s.probes%len(s.images)]}}, nil
			if s.trust != nil {
				values := trusted.Probed(map[string]string{"trust": s.trust()}, &corev1.PodSpec{}, model.Instant(e.Began.Unix()), e.Began)
				e.Values = map[string]*model.Values{guard: values}
			}
		case q.Pod.Name != "":
			e.Lacking, e.Unsure = nil, []string{guard}
		case s.hangs:
			takes = 30 * time.Second
		}
		takes = cmp.Or(s.slow, takes)
		if slices.Contains(q.Requirements(), second) {
			e.Present, e.Lacking = withSecond(e, s.secondUp)
		}
	})
	select {
	case <-time.After(takes):
	case <-ctx.Done():
	}
	e.Ended = time.Now()
	return e
}

func (s *stage) set(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

func request(name string) model.ProbeRequest {
	return model.ProbeRequest{Workload: model.Ref{Name: name}, Owner: &model.Owner{UID: types.UID(name)}, Wants: []string{guard}}
}

func (s *stage) ask(name string) model.ProbeResult {
	q := request(name)
	s.Want(q.Workload, []model.ProbeRequest{q})
	return s.Results(q.Workload)[q.Key()]
}

// Want shows the prober a workload and its requests, as a reconcile does. Only one that was offered is known without any.
func (s *stage) Want(workload model.Ref, requests []model.ProbeRequest) {
	var sightings []injector.Sighting
	for _, name := range []string{guard, second} {
		seen := injector.Sighting{Requirement: name, Probes: slices.DeleteFunc(slices.Clone(requests), func(r model.ProbeRequest) bool { return !r.Concerns(name) })}
		if len(seen.Probes) > 0 {
			seen.Next = seen.Probes[0]
		} else if name == guard && s.offered[workload.Name] {
			seen.Next = request(workload.Name)
		}
		sightings = append(sightings, seen)
	}
	s.See(workload, sightings)
	s.Prober.Want(workload, requests)
}

// offer adds workloads whose next pod depends on the injector.
func (s *stage) offer(names ...string) {
	for _, name := range names {
		s.offered[name] = true
		s.Want(model.Ref{Name: name}, nil)
	}
}

func (s *stage) remove(name string) {
	delete(s.offered, name)
	s.Want(model.Ref{Name: name}, nil)
}

// injected asks for workloads 0 to n-1, and counts those with a good result.
func (s *stage) injected(n int) (count int) {
	for i := range n {
		if s.ask(fmt.Sprint(i)).Has(guard) {
			count++
		}
	}
	return count
}

func TestAnOutageCostsTheSameForAnyNumberOfWorkloads(t *testing.T) {
	cost := func(workloads int) (probes int) {
		play(t, func(g Gomega, s *stage) {
			s.injected(workloads)
			time.Sleep(time.Minute + 50*time.Millisecond)
			s.set(func() { probes = s.probes })
			g.Expect(s.Injector(guard).NotInjecting).To(BeTrue())
			g.Expect(s.ask(fmt.Sprint(workloads - 1)).Lacks(guard)).To(BeTrue())
		})
		return probes
	}
	NewWithT(t).Expect(cost(1000)).To(And(Equal(cost(10)), BeNumerically("<", 60)))
}

func TestABlockedWorkloadLearnsOfARecoveryWithinHalfASecond(t *testing.T) {
	for _, lasted := range []int{200, 200_300, 200_600, 200_900, 201_200} {
		play(t, func(g Gomega, s *stage) {
			q := request("web")
			q.Purpose, q.Needs, q.Wants = model.ToWake, q.Wants, nil
			s.Want(q.Workload, []model.ProbeRequest{q})
			time.Sleep(time.Duration(lasted) * time.Millisecond)
			g.Expect(s.Results(q.Workload)[q.Key()].Lacks(guard)).To(BeTrue())
			s.set(func() { s.up = true })
			time.Sleep(500 * time.Millisecond)
			g.Expect(s.Results(q.Workload)[q.Key()].Has(guard)).To(BeTrue())
		})
	}
}

func TestARecoveryReachesEveryWorkloadEvenPastProbesThatHang(t *testing.T) {
	for _, hangs := range []bool{false, true} {
		play(t, func(g Gomega, s *stage) {
			s.set(func() { s.hangs = hangs })
			s.injected(100)
			time.Sleep(200 * time.Second)
			s.set(func() { s.up = true })
			time.Sleep(4 * time.Second)
			g.Expect(s.injected(100)).To(Equal(100), "hangs: %t", hangs)
			g.Expect(s.Injector(guard).Injecting).To(BeTrue())
		})
	}
}

func TestARecoveryIsSeenWhileTheFirstProbesStillHang(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.set(func() { s.hangs = true })
		s.injected(100)
		time.Sleep(5 * time.Second)
		s.set(func() { s.up = true })
		time.Sleep(4 * time.Second)
		g.Expect(s.injected(100)).To(Equal(100))
	})
}

func TestASignalEndsTheWaitAtOnce(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.injected(10)
		time.Sleep(10 * time.Second)
		s.set(func() { s.up = true })
		s.Signal(guard)
		time.Sleep(400 * time.Millisecond)
		g.Expect(s.injected(10)).To(Equal(10))
	})
}

func TestSkippedWorkloadsHoldUpNoOtherAndAreNoOutage(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.set(func() {
			s.up = true
			for i := range 200 {
				s.skipped[fmt.Sprint(i)] = true
			}
		})
		s.offer("reference")
		s.offer("deleted")
		s.injected(200)
		time.Sleep(time.Minute)
		g.Expect(s.Injector(guard)).To(And(HaveField("Injecting", true), HaveField("Skipped", 200)))

		s.set(func() { s.probes = 0 })
		s.ask("newcomer")
		time.Sleep(100 * time.Millisecond)
		g.Expect(s.ask("newcomer").Has(guard)).To(BeTrue())
		time.Sleep(time.Minute)
		s.set(func() {
			g.Expect(s.probes).To(BeNumerically("<", 60))
			clear(s.skipped)
		})
		time.Sleep(time.Minute)
		g.Expect(s.injected(200)).To(Equal(200))
	})
}

func TestNothingIsProbedOnceNobodyAsks(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.ask("web")
		time.Sleep(10 * time.Second)
		s.Want(request("web").Workload, nil)
		s.set(func() { s.probes = 0 })
		time.Sleep(time.Minute)
		s.set(func() { g.Expect(s.probes).To(BeZero()) })
		g.Expect(s.Injector(guard)).To(BeZero())
	})
}

func TestAnInjectorThatAlternatesIsIntermittentUntilACleanRun(t *testing.T) {
	for seed := range uint64(20) {
		play(t, func(g Gomega, s *stage) {
			s.set(func() { s.up, s.chance = true, mathrand.New(mathrand.NewPCG(seed, 0)) })
			careful := request("web")
			careful.InARow = 40
			s.Want(careful.Workload, []model.ProbeRequest{careful})
			time.Sleep(time.Minute)
			g.Expect(s.Injector(guard)).To(And(HaveField("Intermittent", true), HaveField("NotInjecting", false)), "seed %d", seed)
			g.Expect(s.Results(careful.Workload)[careful.Key()].Confirmed).To(BeFalse())
			s.set(func() {
				g.Expect(s.probes).To(BeNumerically("<", 20*60))
				s.chance = nil
			})
			time.Sleep(5 * time.Second)
			g.Expect(s.Injector(guard)).To(And(HaveField("Intermittent", false), HaveField("Injecting", true)), "seed %d", seed)
			g.Expect(s.Results(careful.Workload)[careful.Key()].Confirmed).To(BeTrue())
		})
	}
}

func TestOutagesOneAfterAnotherAreNotIntermittence(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		watched := request("web")
		watched.Every = time.Second
		s.Want(watched.Workload, []model.ProbeRequest{watched})
		for _, up := range []bool{true, false, true, false, true} {
			s.set(func() { s.up = up })
			time.Sleep(5 * time.Second)
			g.Expect(s.Injector(guard)).To(And(HaveField("Injecting", up), HaveField("FlappedAt", BeZero())))
		}
	})
}

func TestAWorkloadThatComesWhileProbesHangIsToldOfTheOutage(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.set(func() { s.hangs = true })
		s.ask("first")
		time.Sleep(time.Minute)
		s.ask("second")
		time.Sleep(time.Second)
		g.Expect(s.ask("second").Lacks(guard)).To(BeTrue())
	})
}

func TestACopyThatMissedInAnOutageIsTriedAgain(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		q := request("kafka")
		q.Pod.Name = "kafka-0"
		for range 3600 {
			s.Want(q.Workload, []model.ProbeRequest{q})
			time.Sleep(time.Second)
		}
		s.set(func() { g.Expect(s.probes).To(BeNumerically("<", 200), "probes in an hour, the checks among them") })
		g.Expect(s.Results(q.Workload)[q.Key()].Unsure).To(ConsistOf(guard))
		s.set(func() { s.up = true })
		time.Sleep(2 * time.Minute)
		g.Expect(s.Results(q.Workload)[q.Key()].Injected(guard)).To(BeTrue())
	})
}

func TestAPodThatLacksItsSidecarBringsOneProbe(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.set(func() { s.up = true })
		q := request("web")
		for pods := 1; pods <= 2; pods++ {
			q.Purpose, q.NotBefore = model.ToWatch, time.Now().Add(time.Second)
			for range 4 {
				s.Want(q.Workload, []model.ProbeRequest{q})
				time.Sleep(400 * time.Millisecond)
			}
			s.set(func() { g.Expect(s.probes).To(Equal(pods)) })
		}
	})
}

func TestEachPodOfOneSecondBringsAProbe(t *testing.T) {
	play(t, func(g Gomega, s *stage) {
		s.set(func() { s.up = true })
		q := request("web")
		q.Purpose, q.NotBefore = model.ToWatch, time.Now().Add(time.Second)
		for q.Violators = 1; q.Violators <= 2; q.Violators++ {
			s.Want(q.Workload, []model.ProbeRequest{q})
			time.Sleep(400 * time.Millisecond)
			s.set(func() { g.Expect(s.probes).To(Equal(q.Violators)) })
		}
	})
}
