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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/heal"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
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
	*world
	random  *rand.Rand
	mode    v1alpha1.RemediationMode
	catalog *model.Requirements
	// views holds the latest snapshots, of which a stale cache shows an older one.
	views []*model.Workload

	// These are in the report, and outlive a restart.
	record    v1alpha1.HealingRecord
	reason    string
	blockedBy []string

	evidence    map[model.ProbeKey]model.ProbeResult
	shortages   heal.Shortages
	budgetSince time.Time
	requeueAt   time.Time

	// goodProbes is the model's own note of when each question last met a working injector.
	goodProbes map[model.ProbeKey]time.Time
	made       map[v1alpha1.HealingAction]int
	log        []string
}

func (r *run) must(holds bool, promise string) {
	if !holds {
		Fail(fmt.Sprintf("%s\n%s of %d, mode %s, deny %t, budget %d, floor %d; the last decisions:\n%v",
			promise, r.kind.Kind, r.replicas, r.mode, r.deny, r.minAvailable, r.floor(), r.log[max(0, len(r.log)-8):]), 1)
	}
}

func (r *run) restartController() {
	r.evidence, r.shortages, r.budgetSince, r.requeueAt = map[model.ProbeKey]model.ProbeResult{}, nil, time.Time{}, r.now
}

// reconcile is one look at a view of the workload. With crash, it ends between recording an attempt and making it.
func (r *run) reconcile(view *model.Workload, crash bool) {
	a := compliance.Evaluate(r.catalog, view, nil)
	r.shortages = heal.Track(a, r.shortages, r.blockedBy, r.now)
	questions := append(r.shortages.Questions(a, r.now), heal.Questions(a, r.now)...)
	waking := r.shortages.Unblock(a, r.evidence, true, r.now)
	for _, owner := range waking.Wake {
		r.setOf(owner).backingOff = false
		r.shortages.Woke(owner, r.now)
		r.made["Wake"]++
	}
	s := heal.Situation{
		Now: r.now, Workload: a, Record: r.record, Evidence: r.evidence, MayEvict: true, MayRestart: true,
		Pace: map[string]model.Limit{guard: {Slot: true, Pods: 100}}, Blocked: len(waking.Blocked) > 0, BudgetSince: r.budgetSince,
	}
	d := heal.Decide(s)
	if d.Action != nil {
		s.Workload = compliance.Evaluate(r.catalog, r.snapshot(), nil)
		d = heal.Decide(s)
		d.RequeueAt = r.now.Add(tick)
	}
	r.must(d.Reason != "" == s.Violates() && d.Message != "" == s.Violates(), "a violation, and nothing else, has a reason and a message")
	r.log = append(r.log, fmt.Sprintf("\n%s %s %s | %s", r.now.Format(time.TimeOnly), r.fingerprint(), d.Reason, d.Message))
	r.record, r.reason, r.requeueAt, r.blockedBy = d.Record, d.Reason, model.Sooner(d.RequeueAt, waking.RequeueAt), nil
	if s.Blocked {
		r.blockedBy = []string{guard}
	}
	if !d.BudgetRefuses {
		r.budgetSince = time.Time{}
	} else if r.budgetSince.IsZero() {
		r.budgetSince = r.now
	}
	r.probe(questions, d.Renew)
	if d.Action == nil {
		return
	}
	r.record = heal.WithAttempt(r.record, d.Action.Attempt, s.Current.TemplateHash)
	if crash {
		r.restartController()
		return
	}
	r.disrupt(&d.Action.Attempt, d.Action.Evidence)
	if d.Action.Attempt.Action == v1alpha1.HealingRestart && r.random.IntN(4) > 0 { // else that second write is lost
		r.record.Attempts[len(r.record.Attempts)-1].Generation = r.generation
	}
	spent := r.evidence[d.Action.Evidence]
	spent.Spent = true
	r.evidence[d.Action.Evidence] = spent
}

// probe answers the questions in time for the next look, as the scheduler would.
func (r *run) probe(questions []model.ProbeRequest, renew []model.ProbeKey) {
	answers := map[model.ProbeKey]model.ProbeResult{}
	for _, q := range questions {
		e := r.evidence[q.Key()]
		if e.Outcome == model.Pending || e.Lacks(guard) || e.Began.Before(q.After) && !q.After.After(r.now) || slices.Contains(renew, q.Key()) {
			e = model.ProbeResult{Outcome: model.Admitted, Began: r.now, Ended: r.now, Containers: model.Images{"app": "app"}, Lacking: map[string][]string{guard: {"sidecar"}}}
			if r.injectorUp {
				e.Containers["sidecar"], e.Present, e.Lacking, r.goodProbes[q.Key()] = "sidecar", model.CurrentImages{guard: nil}, nil, r.now
			}
			r.requeueAt = r.now.Add(tick)
		}
		answers[q.Key()] = e
	}
	r.evidence = answers
}

// disrupt carries out an attempt, and holds it against the world as it truly is.
func (r *run) disrupt(attempt *v1alpha1.HealingAttempt, evidence model.ProbeKey) {
	r.made[attempt.Action]++
	r.must(r.now.Sub(r.goodProbes[evidence]) <= model.ProbeLifetime, "nothing is disrupted without fresh evidence of its own")
	delete(r.goodProbes, evidence)
	r.must(r.mode != v1alpha1.ModeReport && r.kind != model.KindJob, "Report and Jobs see no disruption")
	if attempt.Action == v1alpha1.HealingRestart {
		r.must(r.mode != v1alpha1.ModeEvict && r.kind != model.KindReplicaSet, "only what can roll is restarted, and not under Evict")
		r.must(!r.rolling(), "no restart meets an unfinished rollout")
		r.must(r.count(func(p *pod) bool { return p.protected }) == 0, "no restart replaces a protected pod")
		r.must(r.count(func(p *pod) bool { return !p.sidecar }) > 0, "nothing compliant is restarted")
		r.must(r.mode != v1alpha1.ModeAuto || r.kind == model.KindDeployment && (r.ready() == 0 || r.floor() >= max(1, r.minAvailable)),
			"Auto restarts only a Deployment whose rollout keeps a pod and the budget")
		r.revision.restartedAt, r.generation = model.Stamp(attempt), r.generation+1
		return
	}
	r.must(len(attempt.Pods) == 1 || r.kind != model.KindStatefulSet, "a StatefulSet's pods go one at a time")
	for _, victim := range attempt.Pods {
		p := r.pods[slices.IndexFunc(r.pods, func(p *pod) bool { return p.uid == victim.UID })]
		r.must(!p.sidecar && !p.protected && !p.terminating, "only live, unprotected violators are evicted, and once")
		r.must(evidence.Template == fmt.Sprint(p.set.template) || r.kind != model.KindDeployment && evidence.Template == fmt.Sprint(r.revision.template),
			"the evidence is of the template that the replacement will have")
		siblings := r.count(func(other *pod) bool { return other.set == p.set })
		r.must(p.ordinal < r.replicas && r.kind == model.KindStatefulSet || siblings <= max(p.set.wanted, r.replicas), "an evicted pod will be recreated")
		if r.kind == model.KindStatefulSet {
			r.must(r.count(func(other *pod) bool { return other.ordinal < p.ordinal && other.ready }) == p.ordinal, "a StatefulSet's pod goes only once those before it are ready")
		}
		if p.ready {
			r.must(len(attempt.Pods) == 1 && r.ready() >= r.replicas && !slices.ContainsFunc(r.pods, func(other *pod) bool { return other.terminating }),
				"a ready pod goes alone, when all others are available and none is terminating")
			r.must(!r.rolling() && r.mode != v1alpha1.ModeRestart, "a ready pod is not evicted during a rollout, or under Restart")
			r.must(r.mode != v1alpha1.ModeAuto || r.ready() > 1, "Auto keeps the last ready pod")
		}
		r.must(r.evict(p), "no eviction is tried that the budget refuses")
	}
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

// calm leaves the injector up. The controller looks only when something has changed or it has asked to.
func (r *run) calm() {
	r.injectorUp, r.requeueAt = true, r.now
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
	catalogs := map[string]*model.Requirements{}
	made, ends := map[v1alpha1.HealingAction]int{}, map[string]int{}
	for history := range uint64(histories) {
		random := rand.New(rand.NewPCG(*seed, history))
		kinds := []schema.GroupKind{model.KindDeployment, model.KindDeployment, model.KindDeployment,
			model.KindStatefulSet, model.KindStatefulSet, model.KindDaemonSet, model.KindReplicaSet, model.KindJob}
		modes := []v1alpha1.RemediationMode{v1alpha1.ModeAuto, v1alpha1.ModeAuto, v1alpha1.ModeAuto, v1alpha1.ModeEvict, v1alpha1.ModeEvict, v1alpha1.ModeRestart, v1alpha1.ModeRestart, v1alpha1.ModeReport}
		r := &run{random: random, mode: modes[random.IntN(len(modes))], made: made, goodProbes: map[model.ProbeKey]time.Time{}, world: &world{
			now: time.Unix(1_800_000_000, 0), kind: kinds[random.IntN(len(kinds))], sets: []*set{{}},
			replicas: 1 + random.Int32N(5), maxUnavailable: random.Int32N(3), minAvailable: max(-1, random.Int32N(8)-3),
		}}
		for r.step(func() bool { return true }) { // pods come up bare before the requirement exists
			r.now = r.now.Add(tick)
		}
		r.deny = random.IntN(2) == 0
		key := fmt.Sprint(r.mode, r.deny)
		if catalogs[key] == nil {
			catalogs[key] = newCatalog(r.mode, r.deny)
		}
		r.catalog = catalogs[key]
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
	Expect(made).To(HaveLen(3))
	Expect(made).To(HaveEach(BeNumerically(">", histories/10)))
	Expect(ends[""]).To(BeNumerically(">", histories/2))
	Expect(ends).To(And(HaveKey(v1alpha1.ReasonLastReadyPod), HaveKey(v1alpha1.ReasonDisruptionBudget), HaveKey(v1alpha1.ReasonCannotRestart)))
})

func newCatalog(mode v1alpha1.RemediationMode, deny bool) *model.Requirements {
	requirement := &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: guard}, Spec: v1alpha1.SidecarRequirementSpec{
		Annotation: &v1alpha1.AnnotationOptIn{Key: "inject"}, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
		Admission: v1alpha1.Admission{Action: v1alpha1.ActionWarn}, Remediation: v1alpha1.Remediation{Mode: mode},
	}}
	if deny {
		requirement.Spec.Admission.Action = v1alpha1.ActionDeny
	}
	return model.CompileRequirements([]*v1alpha1.SidecarRequirement{requirement}, cel.Scope{ControllerNamespace: "guard"}, nil)
}
