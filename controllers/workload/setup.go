package workload

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// With fewer, probes would end faster than they are acted on, and expire in the queue.
	workers = 32
	// Probes are short-lived, so their workloads go first; a pass over compliant ones goes last.
	priorityUrgent, priorityIdle = 10, -100
)

// SetupWithManager adds the controller to the manager of one term.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	r.clients = clients{
		now: time.Now, reader: r, prober: r.Prober, reports: r.Reports, disruptor: r.Disruptor, counts: r.Counts, limiter: r.Limiter,
		turnHasCome: func(ref model.Ref) { r.enqueue(ref, priorityUrgent) }, mayWrite: r.mayWrite,
	}
	r.goodNews.call, r.rewordings.call = r.callForGoodNews, r.callAfterPause
	r.states = map[model.Ref]heal.State{}
	// The attempts and failures that an earlier leader left count from the start, and whom it let through stays so.
	for _, old := range r.Reports.Reports.All() {
		r.Limiter.Resume(model.ReportedWorkload(old), &old.Status.Healing, time.Now())
		if slices.ContainsFunc(old.Status.Requirements, func(r v1alpha1.RequirementResult) bool { return r.LetThrough != nil }) {
			r.Counts.Set(model.ReportedWorkload(old), &old.Status)
		}
	}
	logger := mgr.GetLogger().WithValues("controller", "workload")
	return builder.TypedControllerManagedBy[model.Ref](mgr).
		Named("workload").
		WithOptions(controller.TypedOptions[model.Ref]{
			MaxConcurrentReconciles: workers,
			RateLimiter:             apiclient.RetryLimiter[model.Ref](),
			LogConstructor: func(ref *model.Ref) logr.Logger {
				if ref == nil {
					return logger
				}
				return logger.WithValues("workload", ref.Path())
			},
		}).
		WatchesRawSource(source.TypedFunc[model.Ref](r.watch)).
		Complete(r)
}

func (r *Reconciler) watch(ctx context.Context, queue workqueue.TypedRateLimitingInterface[model.Ref]) error {
	var ok bool
	if r.queue, ok = queue.(priorityqueue.PriorityQueue[model.Ref]); !ok {
		return fmt.Errorf("the queue of workloads is a %T, which has no priorities", queue)
	}
	r.Cache.WorkloadChanged.Subscribe(ctx, queue.Add)
	r.Refusals.Changed.Subscribe(ctx, queue.Add)
	r.Cache.DependencyChanged.Subscribe(ctx, func(change cache.DependencyChange) {
		// A workload whose last violator has gone is compliant while its attempt still waits for a node.
		for _, ref := range append(r.Counts.Troubled(change.Namespace), r.Limiter.Active(change.Namespace)...) {
			if change.Concerns(ref) {
				queue.Add(ref)
			}
		}
	})
	r.Reports.Reports.Changed.Subscribe(ctx, func(report *v1alpha1.SidecarReport) { queue.Add(model.ReportedWorkload(report)) })
	r.Prober.ResultChanged.Subscribe(ctx, func(ref model.Ref) { r.enqueue(ref, priorityUrgent) })
	var judged *model.Requirements
	go r.Requirements.Follow(ctx, func(current *model.Requirements) {
		began, narrow := time.Now(), !current.Rebased(judged)
		if judged = r.resync(ctx, judged, current); narrow {
			time.Sleep(min(4*time.Since(began), time.Second)) // many requirements are verified at once, and one pass serves them all
		}
	})
	return nil
}

func (r *Reconciler) enqueue(ref model.Ref, priority int) {
	r.queue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, ref)
}
