package cache

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// fewPods cost no more to list than to confirm.
	fewPods = 20
	// catchUp is how long the pod watch may take to deliver what the API server has already.
	catchUp     = 250 * time.Millisecond
	readsAtOnce = 8
)

// Confirmed is a workload as the API server holds it now, as far as one attempt depends on it.
type Confirmed struct {
	// Workload is nil if there is none. It has no Nodes.
	*model.Workload
	allBudgets bool
	// onlyPods names the pods that were read, unless all were.
	onlyPods []v1alpha1.PodReference
}

// Suffices tells whether enough was read for an attempt, which may be another than the one that it was read for.
func (c Confirmed) Suffices(attempt *v1alpha1.HealingAttempt) bool {
	if attempt.Action != v1alpha1.HealingEvict {
		return c.allBudgets
	}
	unread := func(pod v1alpha1.PodReference) bool { return !slices.Contains(c.onlyPods, pod) }
	return c.onlyPods == nil || !slices.ContainsFunc(attempt.Pods, unread)
}

// Confirm reads a workload from the API server before an attempt. For an eviction,
// its cost grows neither with the workload's pods nor with the namespace's budgets.
func (c *Cache) Confirm(ctx context.Context, reader client.Reader, cached *model.Workload, compared model.Compared, attempt *v1alpha1.HealingAttempt) (confirmed Confirmed, err error) {
	l := newLoader(reader, cached.Ref, compared)
	l.withQuotas = len(cached.Quotas) > 0 // the probe has met any that the cache has yet to see
	if attempt.Action != v1alpha1.HealingEvict {
		// Nothing but us holds a rollout to the budgets, and it replaces every pod.
		confirmed.allBudgets = true
		confirmed.Workload, err = l.load(ctx, l.allBudgets, l.listPods)
		return confirmed, err
	}
	// The Eviction API enforces any budget that the cache has yet to see.
	budgets := func(ctx context.Context) error { return l.budgets(ctx, cached.BudgetsOfPods()) }
	confirmed.Workload, err = l.load(ctx, budgets, func(ctx context.Context, selectors []*metav1.LabelSelector) error {
		if cached.PodCount() > fewPods {
			if current, err := c.copyPods(ctx, l, attempt.Pods); err != nil || current {
				confirmed.onlyPods = attempt.Pods
				return err
			}
		}
		return l.listPods(ctx, selectors)
	})
	return confirmed, err
}

// copyPods reads the pods to be evicted, and takes the other pods from the cache. It does
// nothing unless the watch proves to have delivered all that the API server has.
func (c *Cache) copyPods(ctx context.Context, l loader, evicted []v1alpha1.PodReference) (current bool, err error) {
	if current, err := c.hasCaughtUp(ctx, l.reader, Key{Namespace: l.ref.Namespace, Name: evicted[0].Name}); err != nil || !current {
		return false, err
	}
	live := make([]*model.Pod, len(evicted))
	var lagged atomic.Bool
	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(readsAtOnce)
	for i, target := range evicted {
		reads.Go(func() error {
			// Unlike a get, a list also waits until the API server's own cache, which feeds our watch, is as new as etcd.
			began := time.Now()
			_, err := apiclient.EachConsistent(ctx, l.reader, &corev1.PodList{}, func(pod *corev1.Pod) { live[i] = l.compared.NewPod(pod) }, only(Key{Namespace: l.ref.Namespace, Name: target.Name})...)
			if time.Since(began) > catchUp {
				lagged.Store(true)
			}
			return err
		})
	}
	if err := reads.Wait(); err != nil || lagged.Load() {
		return false, err
	}
	if w := c.collect(l.ref); w != nil {
		for _, set := range w.Sets {
			for _, pod := range set.Pods {
				l.into.SetPod(Key{Namespace: l.ref.Namespace, Name: pod.Name}, new(*pod))
			}
		}
	}
	for i, target := range evicted {
		l.into.SetPod(Key{Namespace: l.ref.Namespace, Name: target.Name}, live[i])
	}
	return true, nil
}

// hasCaughtUp waits for the pod watch to reach the version of the API server's
// latest change to any pod, which even a list of one pod carries.
func (c *Cache) hasCaughtUp(ctx context.Context, reader client.Reader, anyPod Key) (bool, error) {
	before := c.podsVersion.Load()
	var list corev1.PodList
	// A consistent list would have etcd's version, which other kinds raise and no pod event may ever reach.
	fromItsCache := &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	if err := reader.List(ctx, &list, fromItsCache.ApplyOptions(only(anyPod))); err != nil {
		return false, err
	}
	// An API server that is behind our watch, as after a restore of etcd, proves nothing.
	if before == nil || !atLeast(list.ResourceVersion, *before) {
		return false, nil
	}
	late := wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, catchUp, true, func(context.Context) (bool, error) {
		return atLeast(*c.podsVersion.Load(), list.ResourceVersion), nil
	})
	return late == nil, nil
}

func atLeast(a, b string) bool { return a == b || newer(a, b) }

func only(key Key) []client.ListOption {
	return []client.ListOption{client.InNamespace(key.Namespace), client.MatchingFields{metav1.ObjectNameField: key.Name}}
}

// budgets reads those that are given again, by a list each, since the controller may not get them.
func (l loader) budgets(ctx context.Context, known []*model.Budget) error {
	for _, budget := range known {
		if err := l.listBudgets(ctx, only(Key{Namespace: l.ref.Namespace, Name: budget.Name})...); err != nil {
			return err
		}
	}
	return nil
}
