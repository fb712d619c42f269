// Package workload is the controller of workloads: it reads one, has package
// heal plan, applies the plan and keeps the report true.
package workload

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/disrupt"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/limits"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/probe"
	"github.com/sidecarguard/sidecarguard/controllers/report"
)

// staleRetry is the wait after finding that the cache is behind.
const staleRetry = 250 * time.Millisecond

// Reconciler looks after all workloads for one term of leadership.
type Reconciler struct {
	// Reader goes to the API server, past every cache.
	Reader       client.Reader
	Cache        *cache.Cache
	Requirements *cache.Requirements
	Services     *cache.Services
	Lookups      *cache.Lookups
	Refusals     *cache.Refusals
	Reports      *report.Writer
	Counts       *report.Counts
	Prober       *probe.Prober
	Access       *apiclient.AccessReviewer
	Limiter      *limits.Limiter
	Disruptor    *disrupt.Disruptor

	queue  priorityqueue.PriorityQueue[model.Ref]
	mu     sync.Mutex
	states map[model.Ref]heal.State
}

// pass is one reconcile of one workload.
type pass struct {
	*Reconciler
	// stored is the report as the API server has it, or nil.
	stored *v1alpha1.SidecarReport
	input  heal.Input
	result heal.Result
}

// Reconcile brings one workload's report up to date, and heals it if that is due.
func (r *Reconciler) Reconcile(ctx context.Context, ref model.Ref) (reconcile.Result, error) {
	requeueAt, err := r.reconcile(ctx, ref)
	switch {
	case apiclient.Stale(err), apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return reconcile.Result{RequeueAfter: 4 * staleRetry}, nil // the watch is about to say why
	case err != nil || requeueAt.IsZero():
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(requeueAt), time.Millisecond)}, nil
}

func (r *Reconciler) reconcile(ctx context.Context, ref model.Ref) (requeueAt time.Time, err error) {
	c := r.Requirements.Current()
	if c.AwaitsAnnotations() {
		return time.Time{}, nil // a resync follows
	}
	stored, w := r.Reports.Get(ref), r.Cache.Workload(ref)
	if w == nil {
		w = model.Emptied(stored, r.Cache.Namespace(ref.Namespace), r.Cache.Nodes())
	}
	if w == nil {
		r.Prober.Want(ref, nil)
		r.Counts.DropVerifications(ref)
		r.Prober.Compare(ref, nil, nil)
		r.keepState(ref, heal.State{})
		return time.Time{}, r.drop(ctx, ref, stored)
	}
	p := &pass{Reconciler: r, stored: stored, input: r.read(c, w, stored)}
	if err := p.plan(ctx); err != nil {
		return time.Time{}, err
	}
	defer func() { r.keepState(ref, p.result.State) }()
	r.Prober.Compare(ref, p.input.Workload, p.result.Blocked)
	wakeErr := p.wake(ctx)
	if p.result.Action != nil {
		err = p.disrupt(ctx)
		return time.Now().Add(staleRetry), errors.Join(err, wakeErr)
	}
	if err = p.report(ctx); err == nil && p.result.TakeBack != nil && !p.result.ReportLater {
		err = r.Disruptor.TakeBack(ctx, w.Root, *p.result.TakeBack)
	}
	return p.result.RequeueAt, errors.Join(err, wakeErr)
}

// read gathers what is known of a workload. It makes no request.
func (r *Reconciler) read(c *model.Requirements, w *model.Workload, stored *v1alpha1.SidecarReport) heal.Input {
	in := heal.Input{Now: time.Now(), Report: model.StatusOf(stored, w), State: r.state(w.Ref), Probes: r.Prober.Results(w.Ref)}
	in.Workload = compliance.Evaluate(c, w, in.Report, in.Probes)
	if !in.Workload.Violates() && !w.IsOperator() && len(in.Workload.MissingReplicas) == 0 && (in.Report == nil || len(in.Report.Healing.Attempts) == 0) {
		return in
	}
	w.LatestRefusals = r.Refusals.Of(w)
	in.Pause, in.Blind = r.Cache.NamespaceHold(r.Requirements.ControllerNamespace()), r.Cache.Blind()
	in.Limits, in.Injectors = map[string]model.Limit{}, map[string]model.Injector{}
	for _, result := range in.Workload.Results {
		requirement := result.Requirement
		injector := r.Prober.Injector(requirement.Name)
		injector.Service = r.Services.Get(requirement)
		if service := requirement.Spec().Injector.Service; service != nil && (!injector.Injecting || injector.Down()) {
			selector := r.Services.Selector(*service)
			injector.HasNode = selector != nil && r.Cache.OnReadyNode(service.Namespace, selector)
		}
		in.Limits[requirement.Name], in.Injectors[requirement.Name] = r.Limiter.Limit(requirement, w.Ref, in.Now), injector
	}
	return in
}

// plan has the workload planned, and sets the probes going that the plan calls for.
func (p *pass) plan(ctx context.Context) (err error) {
	w, fresh := p.input.Workload.Workload, p.input.Confirming
	p.result, err = heal.Resolve(&p.input, heal.Lookups{
		Access:    func() (*model.Access, error) { return p.Access.To(ctx, w) },
		OwnerHold: func() (model.Hold, error) { return p.Lookups.Hold(ctx, w, fresh) },
		Claim: func(name string) model.Claim {
			return p.Lookups.Claim(ctx, cache.Key{Namespace: w.Ref.Namespace, Name: name}, fresh)
		},
	})
	if err != nil {
		return err
	}
	p.Prober.Want(w.Ref, p.result.Probes)
	p.Counts.SetVerifications(w.Ref, p.input.Workload.Requirements(), p.result.Verifications)
	return nil
}

func (p *pass) wake(ctx context.Context) error {
	for _, blocked := range p.result.Blocked {
		if !blocked.Wake {
			continue
		}
		if err := p.Disruptor.Wake(ctx, blocked.Owner, blocked.For, p.input.Now); err != nil {
			p.result.State = p.result.State.WithoutWakes(p.input.State)
			return err
		}
	}
	return nil
}

// report writes the report, and tells the counts and the limiter.
func (p *pass) report(ctx context.Context) (err error) {
	w := p.input.Workload
	if p.result.ReportLater {
		return nil
	}
	status := statusOf(p.input, p.result, model.StatusOf(p.stored, w.Workload))
	if status == nil || p.result.Gone {
		return p.drop(ctx, w.Ref, p.stored)
	}
	p.Counts.Set(w.Ref, status)
	if !p.result.OnlyProgress {
		written, err := p.Reports.Write(ctx, w.Workload, p.stored, status)
		if err != nil {
			return err
		}
		p.stored = written
	}
	p.observe(w.Ref, &status.Healing, p.result.SlotUse)
	return nil
}

func statusOf(in heal.Input, result heal.Result, earlier *v1alpha1.SidecarReportStatus) *v1alpha1.SidecarReportStatus {
	return report.Status(report.Findings{
		Workload: in.Workload, Blocked: result.Blocked, GiveWay: result.GiveWay, WantedPods: result.WantedPods,
		Healing: result.Healing, Record: result.Record, Probes: in.Probes, Injectors: in.Injectors,
	}, earlier, in.Now)
}

func (r *Reconciler) observe(ref model.Ref, record *v1alpha1.HealingRecord, standing model.SlotUse) {
	for _, next := range r.Limiter.Observe(ref, record, standing, time.Now()) {
		r.enqueue(next, priorityUrgent)
	}
}

// drop is for a workload that should have no report.
func (r *Reconciler) drop(ctx context.Context, ref model.Ref, old *v1alpha1.SidecarReport) error {
	r.Counts.Set(ref, nil)
	r.observe(ref, nil, model.SlotUse{})
	if old == nil || old.DeletionTimestamp != nil {
		return nil
	}
	return r.Reports.Delete(ctx, old)
}

func (r *Reconciler) state(ref model.Ref) heal.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.states[ref]
}

func (r *Reconciler) keepState(ref model.Ref, state heal.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.states[ref] = state; state.IsZero() {
		delete(r.states, ref)
	}
}
