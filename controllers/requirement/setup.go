package requirement

import (
	"context"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	workers = 4
	// statusDelay gathers many workloads' changes into one write of a requirement's status.
	statusDelay = 250 * time.Millisecond
	// countsDelay does so for the counts, which change with every pod that is healed.
	countsDelay = time.Second
)

// SetupWithManager adds the controller to the manager of one term.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	logger := mgr.GetLogger().WithValues("controller", "requirement")
	return builder.TypedControllerManagedBy[string](mgr).
		Named("requirement").
		WithOptions(controller.TypedOptions[string]{
			MaxConcurrentReconciles: workers,
			RateLimiter:             apiclient.RetryLimiter[string](),
			LogConstructor: func(name *string) logr.Logger {
				if name == nil {
					return logger
				}
				return logger.WithValues("requirement", *name)
			},
		}).
		WatchesRawSource(source.TypedFunc[string](r.watch)).
		Complete(r)
}

func (r *Reconciler) watch(ctx context.Context, queue workqueue.TypedRateLimitingInterface[string]) error {
	soon := func(name string) { queue.AddAfter(name, statusDelay) }
	r.Requirements.Changed.Subscribe(ctx, func(object *v1alpha1.SidecarRequirement) {
		// Our own write must not bring the next at once.
		if r.lastWrite(object.Name).resourceVersion == object.ResourceVersion && r.Requirements.Get(cache.Key{Name: object.Name}) != nil {
			queue.AddAfter(object.Name, countsDelay)
		} else {
			queue.Add(object.Name)
		}
	})
	r.Policies.Subscribe(ctx, queue.Add)
	r.Counts.Changed.Subscribe(ctx, func(name string) { queue.AddAfter(name, countsDelay) })
	r.Counts.Completed.Subscribe(ctx, queue.Add)
	r.Limiter.StopChanged.Subscribe(ctx, soon)
	r.Prober.InjectorChanged.Subscribe(ctx, soon)
	r.Services.Changed.Subscribe(ctx, r.Prober.Signal)
	r.watchWebhooks(ctx)
	allSoon := func() {
		for _, object := range r.Requirements.All() {
			soon(object.Name)
		}
	}
	go func() {
		r.findFinished(ctx)
		allSoon()
	}()
	r.followCertificates(ctx, soon)
	r.AdmissionDisabled.Changed.Subscribe(ctx, func(*corev1.Namespace) { allSoon() })
	r.Cache.HoldPlacesChanged.Subscribe(ctx, func(struct{}) { allSoon() })
	if r.OpenReports != nil {
		r.OpenReports.Changed.Subscribe(ctx, func(struct{}) { allSoon() })
	}
	// Each policy has the exemptions of every requirement.
	var earlier *model.Requirements
	go r.Requirements.Follow(ctx, func(current *model.Requirements) {
		for _, object := range r.Requirements.All() {
			if current.Changed(earlier, object.Name) {
				queue.Add(object.Name)
			}
		}
		earlier = current
	})
	return nil
}
