// Package disrupt is the one place where tenants' objects are changed.
// It can evict a pod and annotate an owner, and nothing else.
package disrupt

import (
	"context"
	"errors"
	"fmt"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/metrics"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// errUndone means that a restart was accepted, but taken out again before it was stored.
var errUndone = errors.New("the restart annotation was removed on admission")

// Disruptor makes disruptions that have been decided and recorded.
type Disruptor struct {
	Client client.Client
	// Policy is a client of policy/v1, for the control over retries that Client does not give.
	Policy rest.Interface
	Access *apiclient.AccessReviewer
}

// Apply carries out an attempt, and tells what came of it. It does nothing once
// the context has ended, which is how a probe expires even for a process that was frozen.
func (d *Disruptor) Apply(ctx context.Context, workload *model.Workload, attempt *v1alpha1.HealingAttempt) (applied model.Applied) {
	var err error
	if attempt.Action == v1alpha1.HealingEvict {
		applied.Count, err = d.evictInTurn(ctx, workload.Ref.Namespace, attempt.Pods)
	} else if applied.Generation, err = d.restart(ctx, workload.Root, attempt); err == nil {
		applied.Count = 1
	}
	if applied.Count > 0 {
		log.FromContext(ctx).Info("Disrupted a workload", "action", attempt.Action, "pods", attempt.Pods[:min(applied.Count, len(attempt.Pods))], "requirements", attempt.Requirements)
		count(attempt.Requirements, string(attempt.Action), applied.Count)
	}
	if apiclient.Denied(err) {
		d.Access.Forget(apiclient.Evict, workload.Ref.Namespace)
		d.Access.Forget(apiclient.Patch(workload.GroupKind), workload.Ref.Namespace)
	}
	switch applied.RetryAfter = apiclient.Throttled(err); {
	case err == nil:
		applied.Complete = true
	case errors.Is(err, errUndone):
		applied.Undone = true
	case errors.Is(err, errExpired), apiclient.Passing(err), applied.RetryAfter > 0:
	default:
		applied.Error, applied.Uncertain = err, !apiclient.NotStored(err)
	}
	return applied
}

var errExpired = errors.New("the probe has expired")

// inTime reads the clock itself: after a freeze, the context's timer may not have fired yet.
func inTime(ctx context.Context, needed time.Duration) error {
	if deadline, ok := ctx.Deadline(); ctx.Err() != nil || ok && time.Until(deadline) < needed {
		return errExpired
	}
	return nil
}

// evictInTurn starts no further eviction that is likely to be cut off: its budget could count the pod as gone for two minutes.
func (d *Disruptor) evictInTurn(ctx context.Context, namespace string, pods []v1alpha1.PodReference) (evicted int, err error) {
	var slowest time.Duration
	for i, pod := range pods {
		if err := inTime(ctx, 2*slowest); err != nil {
			return i, err
		}
		began := time.Now()
		if err := d.evict(ctx, namespace, pod); err != nil {
			return i, err
		}
		slowest = max(slowest, time.Since(began))
	}
	return len(pods), nil
}

func (d *Disruptor) evict(ctx context.Context, namespace string, pod v1alpha1.PodReference) error {
	// client-go would follow a budget's Retry-After for minutes, long after the evidence.
	err := d.Policy.Post().AbsPath("/api/v1").Namespace(namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}},
		}).Do(ctx).Error()
	return client.IgnoreNotFound(err)
}

// restart returns the generation that it made.
func (d *Disruptor) restart(ctx context.Context, owner *model.Owner, attempt *v1alpha1.HealingAttempt) (int64, error) {
	if err := inTime(ctx, 0); err != nil {
		return 0, err
	}
	object, stamp := owner.Empty(), model.Stamp(attempt)
	patch := apiclient.Restart(owner, stamp)
	if attempt.Action == v1alpha1.HealingReinject {
		patch = apiclient.Annotate(owner, v1alpha1.AnnotationReinjectAt, stamp)
	}
	if err := d.Client.Patch(ctx, object, patch); err != nil {
		return 0, err
	}
	if attempt.Action == v1alpha1.HealingRestart && restartedAt(owner, object) != stamp {
		return 0, errUndone
	}
	return object.GetGeneration(), nil
}

// TakeBack undoes a restart, so that the Deployment keeps the pods that it had.
func (d *Disruptor) TakeBack(ctx context.Context, owner *model.Owner, formerStamp string) error {
	if err := d.Client.Patch(ctx, owner.Empty(), apiclient.Restart(owner, formerStamp)); err != nil {
		return fmt.Errorf("taking back the restart of %s: %w", owner.Ref, err)
	}
	log.FromContext(ctx).Info("Took back a restart")
	return nil
}

// Wake ends an owner's back-off without a rollout: any change to its metadata has its controller look at it again.
func (d *Disruptor) Wake(ctx context.Context, owner *model.Owner, requirements []string, now time.Time) error {
	patch := apiclient.Annotate(owner, v1alpha1.AnnotationRetryAt, now.UTC().Format(time.RFC3339Nano))
	if err := d.Client.Patch(ctx, owner.Empty(), patch); err != nil {
		if apiclient.Denied(err) {
			d.Access.Forget(apiclient.Patch(owner.GroupKind), owner.Namespace)
		}
		return client.IgnoreNotFound(fmt.Errorf("waking %s: %w", owner.Ref, err))
	}
	log.FromContext(ctx).Info("Woke an owner", "owner", owner.String())
	count(requirements, "Wake", 1)
	return nil
}

func count(requirements []string, action string, n int) {
	for _, name := range requirements {
		metrics.Actions.WithLabelValues(name, action).Add(float64(n))
	}
}

func restartedAt(owner *model.Owner, object model.Object) string {
	template, _ := model.KindOf(owner.GroupKind).Pods(object)
	return template.Annotations[model.AnnotationRestartedAt]
}
