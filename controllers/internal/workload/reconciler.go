// Package workload keeps each workload's report true, and carries out what package heal decides.
package workload

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/internal/cache"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/disrupt"
	"github.com/sidecarguard/sidecarguard/controllers/internal/heal"
	"github.com/sidecarguard/sidecarguard/controllers/internal/limits"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/probe"
	"github.com/sidecarguard/sidecarguard/controllers/internal/report"
)

const (
	// A probe usually answers within briefWait, which saves a write. For
	// quietWait the report goes on saying what it said, rather than blame the injector.
	briefWait = 250 * time.Millisecond
	quietWait = 3 * time.Second
	// staleRetry is the wait after finding that the cache is behind.
	staleRetry = 250 * time.Millisecond
)

// Reconciler looks after all workloads for one term of leadership.
type Reconciler struct {
	// Reader goes to the API server, past every cache.
	Reader       client.Reader
	Cache        *cache.Cache
	Requirements func() *model.Requirements
	Reports      *report.Writer
	Probes       *probe.Scheduler
	Survey       *probe.Survey
	Access       *apiclient.AccessReviewer
	Limiter      *limits.Limiter
	Counts       *report.Counts
	Disruptor    *disrupt.Disruptor
	// Enqueue asks for a look at another workload, ahead of the rest if urgent.
	Enqueue func(workload model.Ref, urgent bool)

	mu       sync.Mutex
	memories map[model.Ref]*memory
}

// memory is what is kept of a troubled workload between looks. Losing it changes no outcome, only its time.
type memory struct {
	shortages             heal.Shortages
	budgetSince, renewing time.Time
	rebuffs               map[v1alpha1.HealingAction]heal.Rejection
	rebuffed              int
}

// look is one pass over one workload.
type look struct {
	*memory
	report    *v1alpha1.SidecarReport
	situation heal.Situation
	waking    heal.Waking
	decision  heal.Decision
}

// Reconcile brings one workload's report up to date, and heals it if that is due.
func (r *Reconciler) Reconcile(ctx context.Context, ref model.Ref) (reconcile.Result, error) {
	requeueAt, err := r.reconcile(ctx, ref)
	switch {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return reconcile.Result{RequeueAfter: 4 * staleRetry}, nil // the watch is about to say why
	case err != nil || requeueAt.IsZero():
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(requeueAt), time.Millisecond)}, nil
}

func (r *Reconciler) reconcile(ctx context.Context, ref model.Ref) (requeueAt time.Time, err error) {
	l := &look{report: r.Reports.Get(ref)}
	w := r.Cache.Workload(ref)
	if w == nil {
		r.Probes.Ask(ref, 0, nil)
		r.Survey.Follow(ref, 0, nil)
		r.remember(ref, nil)
		return time.Time{}, r.drop(ctx, ref, l.report)
	}
	l.memory = r.recall(ref)
	defer r.remember(ref, l.memory)

	if err := r.observe(ctx, l, w); err != nil {
		return time.Time{}, err
	}
	wakeErr := r.wake(ctx, l)
	l.decision = heal.Decide(l.situation)
	if l.decision.Action != nil {
		if done, err := r.disrupt(ctx, l); done || err != nil {
			return time.Now().Add(staleRetry), errors.Join(err, wakeErr)
		}
	}
	r.followUp(l)
	requeueAt, err = r.publish(ctx, l)
	return model.Sooner(requeueAt, model.Sooner(l.decision.RequeueAt, l.waking.RequeueAt)), errors.Join(err, wakeErr)
}

// assess judges a workload. Until the survey has spoken, the report's word on images stands.
func (r *Reconciler) assess(w *model.Workload, earlier *v1alpha1.SidecarReportStatus) *compliance.Workload {
	images, known := r.Survey.Images(w.Ref, w.Current)
	if !known {
		images = report.CurrentImages(earlier)
	}
	return compliance.Evaluate(r.Requirements(), w, images)
}

// observe gathers the situation, and sets the probes going that it calls for.
func (r *Reconciler) observe(ctx context.Context, l *look, w *model.Workload) (err error) {
	now, earlier := time.Now(), report.StatusOf(l.report, w)
	a := r.assess(w, earlier)
	l.shortages = heal.Track(a, l.shortages, report.BlockedBy(earlier), now)
	questions := l.shortages.Questions(a, now)
	s := heal.Situation{Now: now, Workload: a, BudgetSince: l.budgetSince, Rejections: l.rebuffs}
	if earlier != nil {
		s.Record = earlier.Healing
	}
	mayWake := false
	if len(questions) > 0 || l.shortages.Lifted() {
		if mayWake, err = r.Access.Has(ctx, apiclient.Patch(a.MissingReplicas[0].Owner.GroupKind), w.Ref.Namespace); err != nil {
			return err
		}
	}
	if a.Violates() {
		asked := heal.Questions(a, now)
		questions = append(questions, asked...)
		if len(asked) > 0 && asked[0].Purpose == model.ToHeal {
			if err := r.allowances(ctx, &s); err != nil {
				return err
			}
		}
	} else if witness, ok := heal.Witness(a); ok {
		r.Probes.Vouch(witness)
	}
	generations := a.Generations()
	s.Evidence = r.Probes.Ask(w.Ref, generations, questions)
	r.Survey.Follow(w.Ref, generations, heal.Subjects(a))
	l.waking = l.shortages.Unblock(a, s.Evidence, mayWake, now)
	s.Blocked = len(l.waking.Blocked) > 0
	l.situation = s
	return nil
}

func (r *Reconciler) allowances(ctx context.Context, s *heal.Situation) (err error) {
	s.Pace, s.UnsettledUntil = map[string]model.Limit{}, map[string]time.Time{}
	for _, result := range s.Results {
		name := result.Requirement.Name
		s.Pace[name], s.UnsettledUntil[name] = r.Limiter.Limit(result.Requirement, s.Ref, s.Now), r.Survey.UnsettledUntil(name)
	}
	if s.MayEvict, err = r.Access.Has(ctx, apiclient.Evict, s.Ref.Namespace); err != nil || s.Root == nil {
		return err
	}
	s.MayRestart, err = r.Access.Has(ctx, apiclient.Patch(s.GroupKind), s.Ref.Namespace)
	return err
}

func (r *Reconciler) wake(ctx context.Context, l *look) error {
	var errs []error
	for _, owner := range l.waking.Wake {
		err := r.Disruptor.Wake(ctx, owner, l.shortages[owner.UID].Deniers, l.situation.Now)
		if err == nil {
			l.shortages.Woke(owner, l.situation.Now)
		} else if apiclient.Denied(err) {
			r.Access.Forget(apiclient.Patch(owner.GroupKind), owner.Namespace)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// followUp passes on the decision's requests, and remembers what the next one needs.
func (r *Reconciler) followUp(l *look) {
	d, ref, now := &l.decision, l.situation.Ref, l.situation.Now
	for _, key := range d.Renew {
		r.Probes.Renew(ref, key)
	}
	for _, key := range d.Doubt {
		r.Probes.Doubt(ref, key)
	}
	if d.Dispute {
		r.Survey.Disputed(ref)
	}
	if d.BudgetRefuses || d.Awaiting.IsZero() { // a decision that waits for a probe has not asked the budget
		l.budgetSince = since(d.BudgetRefuses, l.budgetSince, now)
	}
	if l.renewing = since(len(d.Renew) > 0, l.renewing, now); len(d.Renew) > 0 {
		d.Awaiting = l.renewing
	}
	if !l.situation.Violates() {
		l.rebuffs, l.rebuffed = nil, 0
	}
}

func since(holds bool, start, now time.Time) time.Time {
	if !holds {
		return time.Time{}
	}
	return cmp.Or(start, now)
}

// publish writes the report, and tells the counts and the limiter.
func (r *Reconciler) publish(ctx context.Context, l *look) (requeueAt time.Time, err error) {
	s, d := &l.situation, &l.decision
	f := report.Findings{Workload: s.Workload, Blocked: l.waking.Blocked, Record: d.Record, HealingReason: d.Reason, HealingMessage: d.Message}
	awaiting := d.Awaiting
	if d.Reason == "" || l.waking.Reason == v1alpha1.ReasonRetrying && !heal.Active(d.Reason) {
		f.HealingReason, f.HealingMessage, awaiting = l.waking.Reason, l.waking.Message, l.waking.Awaiting
	}
	earlier := report.StatusOf(l.report, s.Workload.Workload)
	if !awaiting.IsZero() && s.Now.Before(awaiting.Add(quietWait)) {
		if s.Now.Before(awaiting.Add(briefWait)) {
			return awaiting.Add(briefWait), nil
		}
		f.HealingReason, f.HealingMessage, requeueAt = "", "", awaiting.Add(quietWait)
		if c := report.Condition(earlier, v1alpha1.ConditionHealing); c != nil {
			f.HealingReason, f.HealingMessage = c.Reason, c.Message
		}
	}
	status := report.Status(f, earlier, s.Now)
	if status == nil {
		return requeueAt, r.drop(ctx, s.Ref, l.report)
	}
	r.Counts.Set(s.Ref, status)
	if l.report, err = r.Reports.Write(ctx, s.Workload.Workload, l.report, status); err != nil {
		return requeueAt, err
	}
	r.stand(s.Ref, limits.Standing{Record: &status.Healing, Busy: heal.Active(f.HealingReason), WaitsFor: d.WaitsFor, Urgently: d.Urgent})
	return requeueAt, nil
}

func (r *Reconciler) stand(ref model.Ref, standing limits.Standing) {
	for _, next := range r.Limiter.Observe(ref, standing, time.Now()) {
		r.Enqueue(next, true)
	}
}

// drop is for a workload that should have no report.
func (r *Reconciler) drop(ctx context.Context, ref model.Ref, old *v1alpha1.SidecarReport) error {
	r.Counts.Set(ref, nil)
	r.stand(ref, limits.Standing{})
	if old == nil || old.DeletionTimestamp != nil {
		return nil
	}
	return r.Reports.Delete(ctx, old)
}

func (r *Reconciler) recall(ref model.Ref) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m := r.memories[ref]; m != nil {
		return m
	}
	return &memory{}
}

func (r *Reconciler) remember(ref model.Ref, m *memory) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if m == nil || len(m.shortages)+len(m.rebuffs) == 0 && m.budgetSince.IsZero() && m.renewing.IsZero() {
		delete(r.memories, ref)
		return
	}
	if r.memories == nil {
		r.memories = map[model.Ref]*memory{}
	}
	r.memories[ref] = m
}
