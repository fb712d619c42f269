package heal_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/report"
)

func TestHeal(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "heal")
}

var seed = flag.Uint64("seed", 1, "the seed of the model's histories")

const (
	histories = 5000
	tick      = 500 * time.Millisecond
	guard     = "guard"
)

// run is one history: a world, and the controller's loop around the pure decision.
type run struct {
	lastEvicted int
	*world
	history      uint64
	random       *rand.Rand
	soak         int32
	mode         v1alpha1.RemediationMode
	requirements *model.Requirements
	// views holds the latest snapshots, of which a stale cache shows an older one.
	views []*model.Workload

	// report outlives a restart.
	report *v1alpha1.SidecarReportStatus
	reason string

	probes    model.ProbeResults
	state     heal.State
	requeueAt time.Time

	// goodProbes is the model's own note of when each request last met a working injector.
	goodProbes map[probed]goodProbe
	made       map[v1alpha1.HealingAction]int
	log        []string
}

func (r *run) must(holds bool, promise string) {
	if !holds {
		Fail(fmt.Sprintf("%s\n%s of %d, mode %s, deny %t, budget %d, floor %d; history %d, the last plans:\n%v",
			promise, r.kind.Kind, r.replicas, r.mode, r.deny, r.minAvailable, r.floor(), r.history, r.log[max(0, len(r.log)-8):]), 1)
	}
}

func (r *run) restartController() { r.probes, r.state, r.requeueAt = nil, heal.State{}, r.now }

// reconcile is one pass over a view of the workload. With crash, it ends between recording an attempt and making it.
func (r *run) reconcile(view *model.Workload, crash bool) {
	in := heal.Input{
		Now: r.now, Report: r.report, State: r.state, Probes: r.probes,
		Access: &model.Access{Evict: true, Restart: true, Wake: true}, Limits: map[string]model.Limit{guard: {Slot: true, Pods: 100}},
	}
	result := r.plan(&in, view)
	if result.Action != nil {
		in.State, in.Confirming = result.State, true
		result = r.plan(&in, r.snapshot())
		result.RequeueAt = r.now.Add(tick)
	}
	r.state, r.requeueAt = result.State, result.RequeueAt
	r.log = append(r.log, fmt.Sprintf("\n%s %s %s | %s", r.now.Format(time.TimeOnly), r.fingerprint(), result.Healing.Reason, result.Healing.Message))
	r.write(in, result)
	switch {
	case result.TakeBack != nil && view.Root.Generation == r.generation: // the patch is pinned to what was read
		r.must(r.rolling() || len(view.Sets) > 1, "only an unfinished restart is taken back")
		r.revision.restartedAt, r.generation = *result.TakeBack, r.generation+1
		r.made["TakeBack"]++
	case result.Action == nil:
	case crash:
		r.restartController()
		return
	default:
		attempt := &result.Action.Attempt
		r.disrupt(attempt)
		result = result.After(model.Applied{Complete: true, Generation: onlyIf(attempt.Action == v1alpha1.HealingRestart, r.generation)}, r.now)
		if r.state = result.State; r.random.IntN(4) > 0 { // else that second write is lost
			r.write(in, result)
		}
	}
	r.probe(result.Probes)
}

func onlyIf(holds bool, n int64) int64 {
	if holds {
		return n
	}
	return 0
}

func (r *run) plan(in *heal.Input, view *model.Workload) heal.Result {
	in.Workload = compliance.Evaluate(r.requirements, view, r.report, r.probes)
	result := heal.Decide(*in)
	for _, blocked := range result.Blocked {
		if blocked.Wake {
			r.setOf(blocked.Owner).backingOff = false
			r.made["Wake"]++
		}
	}
	r.must(result.Healing.Reason != "" == (result.Healing.Message != ""), "a reason has a message")
	r.must(result.Healing.Reason != "" || !in.Workload.Violates() || !result.RequeueAt.IsZero(), "a violation has a reason, or is about to get one")
	return result
}

func (r *run) write(in heal.Input, result heal.Result) {
	if result.ReportLater || result.OnlyProgress {
		return
	}
	r.report = report.Status(report.Findings{Workload: in.Workload, Blocked: result.Blocked, Healing: result.Healing, Record: result.Record}, r.report, r.now)
	if r.reason = ""; model.Condition(r.report, v1alpha1.ConditionHealing) != nil {
		r.reason = result.Healing.Reason
	}
}

// probe answers the requests in time for the next pass, as the prober would.
func (r *run) probe(requests []model.ProbeRequest) {
	results := model.ProbeResults{}
	for _, request := range requests {
		if request.Purpose == model.AsReference {
			continue
		}
		result := r.probes[request.Key()]
		switch good := result.Has(guard) && result.InARow >= request.InARow; {
		case good && !result.Began.Before(request.NotBefore):
		case good && request.NotBefore.After(r.now):
			r.requeueAt = model.Sooner(r.requeueAt, request.NotBefore)
		default:
			result = r.answer(request)
			r.requeueAt = r.now.Add(tick)
		}
		results[request.Key()] = result
	}
	r.probes = results
}

// answer probes as often as the request asks, or until the sidecar is not added.
func (r *run) answer(request model.ProbeRequest) model.ProbeResult {
	result := model.ProbeResult{Outcome: model.Admitted, Began: r.now, Ended: r.now, Containers: model.Images{"app": "app"}, Placement: anywhere}
	for range max(1, request.InARow) {
		if !r.injects() {
			result.InARow, result.Lacking = 1, map[string][]string{guard: {"sidecar"}}
			return result
		}
		result.InARow++
	}
	result.Containers["sidecar"], result.Present = "sidecar", model.CurrentImages{guard: {"sidecar": "sidecar"}}
	if request.Purpose == model.ToHeal {
		r.goodProbes[probed{request.Owner.UID, request.Owner.TemplateHash}] = goodProbe{r.now, result.InARow}
	}
	return result
}

var anywhere = model.PlacementOf(&corev1.PodSpec{})

type goodProbe struct {
	at     time.Time
	inARow int
}

// probed is the owner and template that a probe was of.
type probed struct {
	owner    types.UID
	template string
}

// spendProbe holds a disruption to a probe of its own, of the template that the replacement will have.
func (r *run) spendProbe(attempt *v1alpha1.HealingAttempt) {
	s := r.sets[0]
	for _, p := range r.pods {
		if attempt.Action == v1alpha1.HealingRestart && !p.terminating || len(attempt.Pods) > 0 && attempt.Pods[0].UID == p.uid {
			s = p.set
		}
	}
	key := probed{"web", fmt.Sprint(r.revision.template)}
	if r.kind == model.KindDeployment {
		key = probed{types.UID(fmt.Sprint(slices.Index(r.sets, s))), fmt.Sprint(s.template)}
	}
	r.must(r.now.Sub(r.goodProbes[key].at) <= model.ProbeLifetime, "nothing is disrupted without a fresh probe of its own")
	if attempt.Action == v1alpha1.HealingRestart && r.count(func(p *pod) bool { return p.sidecar }) > 0 {
		r.must(r.goodProbes[key].inARow >= 10, "no pod that has its sidecar is restarted on a few probes")
	}
	delete(r.goodProbes, key)
}

// disrupt carries out an attempt, and holds it against the world as it truly is.
func (r *run) disrupt(attempt *v1alpha1.HealingAttempt) {
	r.made[attempt.Action]++
	r.spendProbe(attempt)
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
				r.must(r.minAvailable >= 0 && len(attempt.Pods) <= 2*r.lastEvicted, "ready pods go together only under a budget, and at most twice as many as last time")
			}
			r.must(!r.rolling() && r.mode != v1alpha1.ModeRestart, "a ready pod is not evicted during a rollout, or under Restart")
			r.must(r.mode != v1alpha1.ModeAuto || r.ready() > 1, "Auto keeps the last ready pod")
			r.must(!r.cordoned, "a ready pod stays while no node takes its replacement")
			if r.broken && r.soak > 0 && r.replicas > 1 {
				r.made["EvictDespiteBreakage"]++
				r.must(r.count(func(other *pod) bool { return other.ready && !other.sidecar }) > 1, "with a broken sidecar, no eviction takes the last pod that will stay ready")
			}
		}
		r.must(r.evict(p), "no eviction is tried that the budget refuses")
	}
	r.lastEvicted = len(attempt.Pods)
}

// chaos has things happen at random, with slow controllers, a stale cache and crashes.
func (r *run) chaos(steps int) {
	for range steps {
		r.now = r.now.Add(tick)
		if r.random.IntN(40) == 0 {
			r.now = r.now.Add(time.Duration(r.random.IntN(15)) * time.Minute)
		}
		if r.random.IntN(4) == 0 {
			r.disturb(r.random)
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
		r.now = r.now.Add(tick)
		if changed := r.step(func() bool { return true }); !changed {
			if r.requeueAt.IsZero() {
				return
			}
			r.now = slices.MaxFunc([]time.Time{r.now, r.requeueAt}, time.Time.Compare)
		}
		r.reconcile(r.snapshot(), false)
	}
	r.must(false, "it comes to rest")
}

// lastingReason is the model's own account of why violators may remain for good, or "".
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
		kinds := []schema.GroupKind{model.KindDeployment, model.KindDeployment, model.KindDeployment,
			model.KindStatefulSet, model.KindStatefulSet, model.KindDaemonSet, model.KindReplicaSet, model.KindJob}
		modes := []v1alpha1.RemediationMode{v1alpha1.ModeAuto, v1alpha1.ModeAuto, v1alpha1.ModeAuto, v1alpha1.ModeEvict, v1alpha1.ModeEvict, v1alpha1.ModeRestart, v1alpha1.ModeRestart, v1alpha1.ModeReport}
		r := &run{history: history, random: random, mode: modes[random.IntN(len(modes))], made: made, goodProbes: map[probed]goodProbe{}, world: &world{
			now: time.Unix(1_800_000_000, 0), kind: kinds[random.IntN(len(kinds))], sets: []*set{{}},
			replicas: 1 + random.Int32N(5), maxUnavailable: random.Int32N(3), minAvailable: max(-1, random.Int32N(8)-3),
		}}
		for r.step(func() bool { return true }) { // pods come up bare before the requirement exists
			r.now = r.now.Add(tick)
		}
		r.deny = random.IntN(2) == 0
		r.soak, r.broken = 30*random.Int32N(2), random.IntN(4) == 0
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
			r.must(slices.Contains(r.lastingReason(), r.reason), fmt.Sprintf("violators remain only for a lasting reason: %v, not %s", r.lastingReason(), r.reason))
		} else {
			r.must(r.ready() == r.replicas, "a healed workload has all of its pods")
		}
		ends[r.reason]++
	}
	GinkgoWriter.Println("made:", made, "ended:", ends)
	// The histories must reach what the checks are about.
	for action, least := range map[v1alpha1.HealingAction]int{"Evict": histories / 10, "Restart": histories / 10, "Wake": histories / 10, "TakeBack": 0, "EvictDespiteBreakage": 50, "EvictTogether": 10} {
		Expect(made[action]).To(BeNumerically(">", least), string(action))
	}
	Expect(ends[""]).To(BeNumerically(">", histories/2))
	Expect(ends).To(And(HaveKey(v1alpha1.ReasonLastReadyPod), HaveKey(v1alpha1.ReasonDisruptionBudget), HaveKey(v1alpha1.ReasonCannotRestart)))
})

func compile(mode v1alpha1.RemediationMode, deny bool, soak int32) *model.Requirements {
	requirement := &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: guard}, Spec: v1alpha1.SidecarRequirementSpec{
		Annotation: &v1alpha1.AnnotationOptIn{Key: "inject"}, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
		Admission: v1alpha1.Admission{Action: v1alpha1.ActionWarn}, Remediation: v1alpha1.Remediation{Mode: mode, SoakSeconds: &soak},
	}}
	if deny {
		requirement.Spec.Admission.Action = v1alpha1.ActionDeny
	}
	return model.CompileRequirements([]*v1alpha1.SidecarRequirement{requirement}, cel.Scope{ControllerNamespace: "guard"}, nil)
}
