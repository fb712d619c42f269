// Package workload is the controller of workloads: it reads one, has package
// heal decide, applies the decision and keeps the report true.
package workload

import (
	"context"
	"maps"
	"slices"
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

	goodNews, rewordings turns

	clients clients
	queue   priorityqueue.PriorityQueue[model.Ref]
	mu      sync.Mutex
	states  map[model.Ref]heal.State
}

// Reconcile brings one workload's report up to date, and heals it if that is due.
func (r *Reconciler) Reconcile(ctx context.Context, ref model.Ref) (reconcile.Result, error) {
	current := r.Requirements.Current()
	defer r.goodNews.leave(ref)
	defer r.rewordings.leave(ref)
	requeueAt, err := r.reconcile(ctx, current, ref)
	if r.Requirements.Current().Version != current.Version {
		r.enqueue(ref, priorityIdle) // what it found may have been disregarded
	}
	switch {
	case apiclient.Stale(err), apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return reconcile.Result{RequeueAfter: 4 * staleRetry}, nil // the watch is about to say why
	case err != nil || requeueAt.IsZero():
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(requeueAt), time.Millisecond)}, nil
}

func (r *Reconciler) reconcile(ctx context.Context, current *model.Requirements, ref model.Ref) (requeueAt time.Time, err error) {
	if current.AwaitsList() {
		return time.Time{}, nil // a resync follows
	}
	stored, w := r.Reports.Get(ref), r.Cache.Workload(ref)
	if w == nil {
		w = model.Emptied(stored, r.Cache.Namespace(ref.Namespace), r.Cache.Nodes())
	}
	if w == nil {
		r.Prober.Want(ref, nil)
		r.Counts.DropVerifications(ref)
		r.Prober.See(ref, nil)
		r.keepState(ref, heal.State{})
		return time.Time{}, r.clients.drop(ctx, ref, stored)
	}
	p := &pass{clients: &r.clients, stored: stored, input: r.read(current, w, stored)}
	defer func() { r.keepState(ref, p.result.State) }()
	return p.run(ctx)
}

// read gathers what is known of a workload. It makes no request.
func (r *Reconciler) read(current *model.Requirements, w *model.Workload, stored *v1alpha1.SidecarReport) heal.Input {
	in := heal.Input{Now: time.Now(), Report: model.StatusOf(stored, w), State: r.state(w.Ref), Probes: r.Prober.Results(w.Ref)}
	in.Workload = compliance.Evaluate(current, w, in.Report, in.Probes)
	if !in.Workload.Violates() && !w.IsOperator() && len(in.Workload.MissingReplicas) == 0 && (in.Report == nil || len(in.Report.Healing.Attempts) == 0) {
		return in
	}
	w.LatestRefusals, w.Budgets = r.Refusals.Of(w), w.BudgetsOfPods() // a decision goes through them many times
	in.Pause, in.WatchFailing = r.Cache.NamespaceHold(r.Requirements.ControllerNamespace()), r.Cache.WatchFailing()
	in.Spendings, w.Quotas = r.Limiter.Spendings(), r.Limiter.Room(w.Ref.Namespace, w.Quotas, in.Now)
	in.Limits, in.Injectors = map[string]model.Limit{}, map[string]model.Injector{}
	for _, result := range in.Workload.Results {
		requirement := result.Requirement
		injector := r.Prober.Injector(requirement.Name)
		injector.Service, injector.Blocked = r.Services.Get(requirement), r.Counts.Blocked(requirement.Name)
		if service := requirement.Spec().Injector.Service; service != nil && (!injector.Injecting || injector.Down()) {
			selector := r.Services.Selector(*service)
			injector.HasNode = selector != nil && r.Cache.OnReadyNode(service.Namespace, selector)
		}
		r.Limiter.Settle(requirement, r.Cache.PeerUnder, in.Now)
		limit := r.Limiter.Limit(requirement, w.Ref, in.Now)
		limit.Contested = r.Counts.OthersTroubled(requirement.Name, w.Ref)
		in.Limits[requirement.Name], in.Injectors[requirement.Name] = limit, injector
	}
	return in
}

func (r *Reconciler) state(ref model.Ref) heal.State {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.states[ref]
}

func (r *Reconciler) withState() []model.Ref {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.states))
}

func (r *Reconciler) keepState(ref model.Ref, state heal.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if state.IsZero() {
		delete(r.states, ref)
	} else {
		r.states[ref] = state
	}
}
