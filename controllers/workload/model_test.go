package workload

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestWorkload(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "workload")
}

var seed = flag.Uint64("seed", 1, "the seed of the model's histories")

const (
	histories = 5000
	tick      = 500 * time.Millisecond
	guard     = "guard"
)

// run is one history: a world, and the controller's passes over it.
type run struct {
	*world
	history      uint64
	random       *rand.Rand
	soak         int32
	mode         v1alpha1.RemediationMode
	requirements *model.Requirements
	// views has the latest snapshots, of which a stale cache shows an older one.
	views []*model.Workload

	// stored outlives a restart.
	stored *v1alpha1.SidecarReport

	clients   clients
	probes    model.ProbeResults
	state     heal.State
	requeueAt time.Time
	// this is what has happened in the pass that runs.
	this passEvents

	// goodProbes is the model's own note of when each request last met a working injector.
	goodProbes map[probed]goodProbe
	// taken counts the ready pods that were evicted or restarted, and disruptions the attempts that took them.
	taken, disruptions int32
	made               map[v1alpha1.HealingAction]int
	log                []string
}

func (r *run) must(kept bool, promise string) {
	if !kept {
		Fail(fmt.Sprintf("%s\n%s of %d, mode %s, deny %t, budget %d, floor %d; history %d, the last passes:\n%v",
			promise, r.kind.Kind, r.replicas, r.mode, r.deny, r.minAvailable, r.floor(), r.history, r.log[max(0, len(r.log)-8):]), 1)
	}
}

// disrupt carries out an attempt, and checks it against the world as it truly is.
func (r *run) disrupt(attempt *v1alpha1.HealingAttempt) {
	r.made[attempt.Action]++
	r.spendProbe(attempt)
	if !attempt.Unready {
		r.taken, r.disruptions = r.taken+attempt.DisruptedPods, r.disruptions+1
	}
	r.must(r.mode != v1alpha1.ModeReport && r.kind != model.KindJob, "Report and Jobs see no disruption")
	if attempt.Action == v1alpha1.HealingRestart {
		r.must(!r.cordoned || r.ready() == 0, "nothing that serves is restarted while no node takes pods")
		r.must(r.mode != v1alpha1.ModeEvict && r.kind != model.KindReplicaSet, "only what can roll is restarted, and not under Evict")
		r.must(!r.rolling(), "no restart meets an unfinished rollout")
		r.must(r.count(func(p *pod) bool { return p.protected }) == 0, "no restart replaces a protected pod")
		r.must(r.count(func(p *pod) bool { return !p.sidecar }) > 0, "nothing compliant is restarted")
		r.must(r.mode != v1alpha1.ModeAuto || r.kind == model.KindDeployment && (r.ready() == 0 || r.floor() >= max(1, r.minAvailable)),
			"Auto restarts only a Deployment whose rollout keeps a pod and the budget")
		r.must(r.ready() == 0 || r.floor() >= r.minAvailable, "a restart keeps to the budget in every mode")
		r.revision.restartedAt, r.generation = model.Stamp(attempt), r.generation+1
		return
	}
	r.evictAll(attempt)
}

// lasted counts the pods that have ever stayed ready with the sidecar for the soak.
func (r *run) lasted() (n int32) {
	for _, longest := range r.longestReady {
		if longest >= time.Duration(r.soak)*time.Second {
			n++
		}
	}
	return n
}

func (r *run) evictAll(attempt *v1alpha1.HealingAttempt) {
	r.must(len(attempt.Pods) == 1 || r.kind != model.KindStatefulSet, "a StatefulSet's pods go one at a time")
	whole := r.ready() >= r.replicas && !slices.ContainsFunc(r.pods, func(p *pod) bool { return p.terminating })
	for _, victim := range attempt.Pods {
		p := r.pods[slices.IndexFunc(r.pods, func(p *pod) bool { return p.uid == victim.UID })]
		r.must(!p.sidecar && !p.protected && !p.terminating, "only live, unprotected violators are evicted, and once")
		siblings := r.count(func(other *pod) bool { return other.set == p.set })
		r.must(p.ordinal < r.replicas && r.kind == model.KindStatefulSet || siblings <= max(p.set.wanted, r.replicas), "an evicted pod will be recreated")
		if r.kind == model.KindStatefulSet {
			r.must(r.count(func(other *pod) bool { return other.ordinal < p.ordinal && other.ready }) == p.ordinal, "a StatefulSet's pod goes only once those before it are ready")
		}
		if p.ready {
			r.must(whole, "a ready pod goes when all others are available and none is terminating")
			if len(attempt.Pods) > 1 {
				r.made["EvictTogether"]++
				r.must(r.minAvailable >= 0, "ready pods go together only under a budget")
				r.must(r.soak == 0 || int32(len(attempt.Pods)) <= min(1+r.lasted(), r.replicas/2), "a workload stakes at most one pod more than has lasted, and half of its pods")
			}
			r.must(!r.rolling() && r.mode != v1alpha1.ModeRestart, "a ready pod is not evicted during a rollout, or under Restart")
			r.must(r.mode != v1alpha1.ModeAuto || r.ready() > 1, "Auto keeps the last ready pod")
			r.must(!r.cordoned, "a ready pod stays while no node takes its replacement")
			if r.broken && r.soak > 0 && r.replicas > 1 {
				r.made["EvictDespiteBreakage"]++
				others := r.count(func(other *pod) bool { return other != p && other.ready && (!other.sidecar || !other.replaces) })
				r.must(others > 0, "with a broken sidecar, no eviction leaves only the replacements of earlier ones")
			}
		}
		r.must(r.evict(p), "no eviction is tried that the budget refuses")
	}
}

// chaos has things happen at random, with slow controllers, a stale cache and crashes.
func (r *run) chaos(steps int) {
	for range steps {
		r.pass(tick)
		if r.random.IntN(40) == 0 {
			r.pass(time.Duration(r.random.IntN(15)) * time.Minute)
		}
		if r.random.IntN(4) == 0 {
			r.disturb(r.random)
		}
		// Chance alone seldom keeps a restart's new pods from starting until its deadline has passed.
		if r.kind == model.KindDeployment && r.revision.restartedAt != "" && r.rolling() && r.random.IntN(4) == 0 {
			r.cordoned = true
			r.pass(11 * time.Minute)
		}
		r.step(func() bool { return r.random.IntN(4) > 0 })
		// A cache lags by up to five steps, and never goes back.
		r.views = append(r.views, r.snapshot())
		r.views = r.views[max(len(r.views)-5, r.random.IntN(len(r.views))):]
		if r.random.IntN(30) == 0 {
			r.restartController()
		}
		r.reconcile(r.views[0], r.random.IntN(10) == 0)
	}
}

// calm leaves the injector up. The controller reconciles only when something has changed or it has asked to.
func (r *run) calm() {
	r.injectorUp, r.luck, r.broken, r.cordoned, r.requeueAt = true, nil, false, false, r.now
	for _, p := range r.pods {
		p.protected, p.crashing = false, p.crashing && !p.sidecar && r.kind != model.KindJob && r.mode != v1alpha1.ModeReport
	}
	for range 400 {
		r.pass(tick)
		if changed := r.step(func() bool { return true }); !changed {
			if r.requeueAt.IsZero() {
				return
			}
			r.pass(max(0, r.requeueAt.Sub(r.now)))
		}
		r.reconcile(r.snapshot(), false)
	}
	r.must(false, "it comes to rest")
}

// lastingReason is the model's own view of why violators may remain for good, or "".
func (r *run) lastingReason() []string {
	rolls := r.kind == model.KindDeployment && (r.ready() == 0 || r.floor() >= max(1, r.minAvailable))
	budgetRefuses := r.minAvailable >= r.ready()
	switch {
	case r.mode == v1alpha1.ModeReport:
		return []string{v1alpha1.ReasonReportOnly}
	case r.kind == model.KindJob:
		return []string{v1alpha1.ReasonJobPod}
	case r.mode == v1alpha1.ModeRestart && r.kind == model.KindReplicaSet:
		return []string{v1alpha1.ReasonCannotRestart}
	case budgetRefuses && (r.rolling() || r.count(func(*pod) bool { return true }) > r.replicas):
		return []string{v1alpha1.ReasonRolloutInProgress, v1alpha1.ReasonDisruptionBudget}
	case r.mode == v1alpha1.ModeRestart && r.ready() > 0 && r.floor() < r.minAvailable:
		return []string{v1alpha1.ReasonDisruptionBudget}
	case r.mode == v1alpha1.ModeAuto && rolls:
		return nil
	case r.mode == v1alpha1.ModeAuto && r.replicas == 1 && r.ready() == 1:
		return []string{v1alpha1.ReasonLastReadyPod, v1alpha1.ReasonDisruptionBudget}
	case budgetRefuses && (r.mode != v1alpha1.ModeRestart || r.kind == model.KindStatefulSet):
		return []string{v1alpha1.ReasonDisruptionBudget}
	}
	return nil
}

var _ = It("keeps promise 3 through random histories, and converges once the injector stays up", func() {
	compiled := map[string]*model.Requirements{}
	made, ends := map[v1alpha1.HealingAction]int{}, map[string]int{}
	for history := range uint64(histories) {
		random := rand.New(rand.NewPCG(*seed, history))
		kinds := []schema.GroupKind{model.KindDeployment, model.KindDeployment, model.KindDeployment, model.KindDeployment,
			model.KindStatefulSet, model.KindStatefulSet, model.KindDaemonSet, model.KindReplicaSet, model.KindJob}
		modes := []v1alpha1.RemediationMode{v1alpha1.ModeAuto, v1alpha1.ModeAuto, v1alpha1.ModeAuto, v1alpha1.ModeEvict, v1alpha1.ModeEvict, v1alpha1.ModeRestart, v1alpha1.ModeRestart, v1alpha1.ModeReport}
		r := &run{history: history, random: random, mode: modes[random.IntN(len(modes))], made: made, goodProbes: map[probed]goodProbe{}, world: &world{
			name: "web", crashAfter: 10 * time.Second, longestReady: map[types.UID]time.Duration{}, now: time.Unix(1_800_000_000, 0), kind: kinds[random.IntN(len(kinds))], sets: []*set{{}},
			replicas: 1 + random.Int32N(5), maxUnavailable: random.Int32N(3), minAvailable: max(-1, random.Int32N(8)-3),
		}}
		for r.step(func() bool { return true }) { // pods come up bare before the requirement exists
			r.pass(tick)
		}
		r.deny = random.IntN(2) == 0
		r.soak, r.broken = 30*random.Int32N(2), random.IntN(5) < 2
		if random.IntN(4) == 0 {
			r.luck = random
		}
		key := fmt.Sprint(r.mode, r.deny, r.soak)
		if compiled[key] == nil {
			compiled[key] = compile(r.mode, r.deny, r.soak)
		}
		r.requirements = compiled[key]
		r.restartController()

		r.chaos(random.IntN(80))
		r.calm()
		if r.count(func(p *pod) bool { return !p.sidecar }) > 0 {
			r.must(slices.Contains(r.lastingReason(), r.reason()), fmt.Sprintf("violators remain only for a lasting reason: %v, not %s", r.lastingReason(), r.reason()))
		} else {
			r.must(r.ready() == r.replicas, "a healed workload has all of its pods")
		}
		ends[r.reason()]++
	}
	GinkgoWriter.Println("made:", made, "ended:", ends)
	// The histories must reach what the checks are about.
	for action, least := range map[v1alpha1.HealingAction]int{"Evict": histories / 10, "Restart": histories / 10, "Wake": histories / 10, "TakeBack": 10, "EvictDespiteBreakage": 50, "EvictTogether": 10, "CutShort": 10} {
		Expect(made[action]).To(BeNumerically(">", least), string(action))
	}
	Expect(ends[""]).To(BeNumerically(">", histories/2))
	Expect(ends).To(And(HaveKey(v1alpha1.ReasonLastReadyPod), HaveKey(v1alpha1.ReasonDisruptionBudget), HaveKey(v1alpha1.ReasonCannotRestart)))
})

func compile(mode v1alpha1.RemediationMode, deny bool, soak int32) *model.Requirements {
	requirement := &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: guard}, Spec: v1alpha1.SidecarRequirementSpec{
		Annotation: &v1alpha1.AnnotationOptIn{Key: "inject"}, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
		Admission: v1alpha1.Admission{Action: v1alpha1.ActionWarn}, Remediation: v1alpha1.Remediation{Mode: mode, SoakSeconds: &soak, MaxConcurrentWorkloads: 10, MaxPodsPerMinute: 100},
	}}
	if deny {
		requirement.Spec.Admission.Action = v1alpha1.ActionDeny
	}
	return model.CompileRequirements([]*v1alpha1.SidecarRequirement{requirement}, cel.Scope{ControllerNamespace: "guard"}, nil)
}
