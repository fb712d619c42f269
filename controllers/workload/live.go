package workload

import (
	"context"
	"fmt"
	"maps"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// liveRead is what the API server holds now, as far as one attempt depends on it.
type liveRead struct {
	workload *model.Workload
	pause    model.Hold
	// suffices tells whether enough was read for another attempt too.
	suffices func(*v1alpha1.HealingAttempt) bool
}

// readLive returns no workload if it, its namespace, a ServiceAccount or a requirement is not what the probe was made under.
func (r *Reconciler) readLive(ctx context.Context, cached *compliance.Workload, attempt *v1alpha1.HealingAttempt) (liveRead, error) {
	var live cache.Confirmed
	var own corev1.Namespace
	var sameRules bool
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		live, err = r.Cache.Confirm(ctx, r.Reader, cached.Workload, cached.Requirements().Reads.Compared, attempt)
		return err
	})
	reads.Go(func() (err error) {
		if err := r.Reader.Get(ctx, client.ObjectKey{Name: r.Requirements.ControllerNamespace()}, &own); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading whether healing is paused: %w", err)
		}
		sameRules, err = r.sameRules(ctx, cached, attempt.Requirements)
		return err
	})
	if err := reads.Wait(); err != nil || !sameRules || live.Workload == nil || live.UID != cached.UID || !live.Namespace.SameKeys(cached.Namespace) {
		return liveRead{}, err
	}
	// The cached namespace also knows how its keys have changed.
	live.Namespace, live.Nodes, live.Top, live.LatestRefusals = cached.Namespace, cached.Nodes, cached.Top, cached.LatestRefusals
	live.Ended = cached.Ended
	return liveRead{live.Workload, model.HoldOn(&own), live.Suffices}, nil
}

// sameRules tells whether the requirements, and any ServiceAccounts that they read, are as the cache has them.
func (r *Reconciler) sameRules(ctx context.Context, cached *compliance.Workload, requirements []string) (bool, error) {
	readsAccounts := false
	for _, name := range requirements {
		live := &metav1.PartialObjectMetadata{}
		live.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("SidecarRequirement"))
		if err := r.Reader.Get(ctx, client.ObjectKey{Name: name}, live); err != nil {
			return false, client.IgnoreNotFound(err)
		}
		known := cached.Requirements().Get(name)
		if live.UID != known.UID || live.Generation != known.Generation || live.DeletionTimestamp != nil {
			return false, nil
		}
		readsAccounts = readsAccounts || known.Rule().ReadsAccount()
	}
	if !readsAccounts {
		return true, nil
	}
	now, err := cache.LoadAccounts(ctx, r.Reader, cached.Namespace)
	return err == nil && maps.EqualFunc(now.Accounts, cached.Namespace.Accounts, cel.Pairs.Equal), err
}

func (r *Reconciler) lookups(ctx context.Context, w *model.Workload, fresh bool) heal.Lookups {
	return heal.Lookups{
		Access:       func() (*model.Access, error) { return r.Access.To(ctx, w) },
		Surroundings: r.Lookups.Around(ctx, r.Cache, w, fresh),
	}
}
