package workload

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/limits"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const fleetSoak = 30 * time.Second

// fleet is several workloads under one requirement and one limiter, after an outage.
type fleet struct {
	random *rand.Rand
	runs   []*run
}

// newFleet has pods that have long been running well, some with the sidecar, on nodes whose clocks are anything.
func newFleet(history uint64, compiled map[v1alpha1.RemediationMode]*model.Requirements) *fleet {
	random := rand.New(rand.NewPCG(*seed, history))
	f := &fleet{random: random}
	mode := []v1alpha1.RemediationMode{v1alpha1.ModeAuto, v1alpha1.ModeAuto, v1alpha1.ModeEvict, v1alpha1.ModeRestart}[random.IntN(4)]
	if compiled[mode] == nil {
		compiled[mode] = compile(mode, false, int32(fleetSoak.Seconds()))
	}
	kinds := []schema.GroupKind{model.KindDeployment, model.KindDeployment, model.KindStatefulSet, model.KindDaemonSet}
	for i := range 1 + random.IntN(12) {
		replicas := []int32{1, 1, 2, 3, 8}[random.IntN(5)]
		r := &run{
			history: history, random: random, mode: mode, soak: int32(fleetSoak.Seconds()), requirements: compiled[mode],
			made: map[v1alpha1.HealingAction]int{}, goodProbes: map[probed]goodProbe{},
			world: &world{
				name: fmt.Sprint("app", i), now: time.Unix(1_800_000_000, 0), kind: kinds[random.IntN(len(kinds))], sets: []*set{{}}, longestReady: map[types.UID]time.Duration{},
				replicas: replicas, maxUnavailable: random.Int32N(2), minAvailable: []int32{-1, replicas / 2}[random.IntN(2)],
				nodeClock: time.Duration(random.IntN(3)-1) * time.Hour, injectorUp: random.IntN(2) == 0, luck: random,
			},
		}
		for r.step(func() bool { return true }) {
		}
		r.now, r.injectorUp, r.luck = r.now.Add(24*time.Hour), true, nil
		f.runs = append(f.runs, r)
	}
	f.elect()
	return f
}

func (f *fleet) elect() {
	limiter := limits.NewLimiter(nil)
	for _, r := range f.runs {
		r.leadWith(limiter, func(ref model.Ref) {
			next := f.runs[slices.IndexFunc(f.runs, func(r *run) bool { return r.name == ref.Name })]
			next.requeueAt = next.now
		})
	}
}

// tick reconciles, in any order, the workloads that have changed or have asked for it. Now and then the leader changes.
func (f *fleet) tick() {
	if f.random.IntN(40) == 0 {
		f.elect()
	}
	for _, r := range f.runs {
		r.pass(tick)
	}
	for _, i := range f.random.Perm(len(f.runs)) {
		r := f.runs[i]
		if r.step(func() bool { return f.random.IntN(4) > 0 }) || !r.requeueAt.IsZero() && !r.now.Before(r.requeueAt) {
			r.reconcile(r.snapshot(), false)
		}
	}
}

// cost counts the ready pods that healing has taken, and the disruptions that took them.
func (f *fleet) cost() (pods, disruptions int32) {
	for _, r := range f.runs {
		pods, disruptions = pods+r.taken, disruptions+r.disruptions
	}
	return pods, disruptions
}

// backOffEnded tells that the first has, or is about to.
func (f *fleet) backOffEnded() bool {
	return slices.ContainsFunc(f.runs, func(r *run) bool {
		return r.stored != nil && r.stored.Status.Healing.NotBefore != nil && !r.now.Add(tick).Before(r.stored.Status.Healing.NotBefore.Time)
	})
}

var _ = Describe("In random fleets", func() {
	const fleets = 300
	compiled := map[v1alpha1.RemediationMode]*model.Requirements{}

	It("a sidecar that crashes within the soak costs at most two pods, or one restarted workload, before the first back-off ends", func() {
		costs := map[string]int{}
		for history := range uint64(fleets) {
			f := newFleet(history, compiled)
			crashAfter := tick + time.Duration(f.random.Int64N(int64(fleetSoak-tick)))
			for _, r := range f.runs {
				r.broken, r.crashAfter, r.brokenSince = true, crashAfter, r.now
			}
			for ticks := 0; ticks < 240 && !f.backOffEnded(); ticks++ {
				f.tick()
			}
			pods, disruptions := f.cost()
			restarted := disruptions == 1 && slices.ContainsFunc(f.runs, func(r *run) bool { return r.made[v1alpha1.HealingRestart] == 1 })
			Expect(pods <= 2 || restarted).To(BeTrue(), "history %d: %d pods in %d disruptions", history, pods, disruptions)
			costs[fmt.Sprint(min(pods, 3))]++
		}
		Expect(costs).To(And(HaveKeyWithValue("2", BeNumerically(">", fleets/3)), HaveKeyWithValue("3", BeNumerically(">", 5))), "the fleets reach both bounds")
	})

	It("a sidecar that works never has more than two pods at risk beyond its survivors, and reaches every pod that may go", func() {
		for history := range uint64(fleets / 3) {
			f := newFleet(history, compiled)
			unhealed := func(r *run) bool {
				return r.count(func(p *pod) bool { return !p.sidecar }) > 0 && !slices.Contains(r.lastingReason(), r.reason())
			}
			for ticks := 0; slices.ContainsFunc(f.runs, unhealed); ticks++ {
				Expect(ticks).To(BeNumerically("<", 1000), "history %d comes to rest", history)
				before, _ := f.cost()
				f.tick()
				if taken, _ := f.cost(); taken > before && f.runs[0].mode == v1alpha1.ModeEvict {
					survivors := f.survivors()
					Expect(taken-survivors).To(BeNumerically("<=", survivors+2), "history %d", history)
				}
			}
		}
	})
})

// survivors counts the pods that were created since the outage, and have lasted.
func (f *fleet) survivors() (n int32) {
	for _, r := range f.runs {
		n += r.count(func(p *pod) bool { return r.now.Sub(p.created) < time.Hour && r.longestReady[p.uid] >= fleetSoak })
	}
	return n
}
