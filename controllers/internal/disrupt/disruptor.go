// Package disrupt is the one door through which tenants' objects are changed.
// It can evict a pod and annotate an owner, and nothing else.
package disrupt

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/internal/metrics"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// ErrUndone means that a restart was accepted, but taken out again before it was stored.
var ErrUndone = errors.New("the restart annotation was removed on admission")

// Disruptor makes disruptions that have been decided and recorded.
type Disruptor struct {
	Client client.Client
	// Policy is a client of policy/v1, for the control over retries that Client does not give.
	Policy rest.Interface
}

// Apply carries out an attempt, and returns how many of its evictions, or 1 for
// a restart, took effect before any error. It notes in the attempt the
// generation that a restart made. It does nothing once the context has ended,
// which is how evidence expires even for a process that was frozen.
func (d *Disruptor) Apply(ctx context.Context, workload *model.Workload, attempt *v1alpha1.HealingAttempt) (made int, err error) {
	if attempt.Action == v1alpha1.HealingEvict {
		for _, pod := range attempt.Pods {
			if err = d.evict(ctx, workload.Ref.Namespace, pod); err != nil {
				break
			}
			made++
		}
	} else if err = d.restart(ctx, workload.Root, attempt); err == nil {
		made = 1
	}
	if made > 0 {
		log.FromContext(ctx).Info("Disrupted a workload", "action", attempt.Action, "pods", attempt.Pods[:min(made, len(attempt.Pods))], "requirements", attempt.Requirements)
		count(attempt.Requirements, string(attempt.Action), made)
	}
	return made, err
}

// Expired tells whether Apply stopped because time ran out, before it sent anything more.
func Expired(err error) bool { return errors.Is(err, errExpired) }

var errExpired = errors.New("the evidence has expired")

// inTime reads the clock itself: after a freeze, the context's timer may not have fired yet.
func inTime(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ctx.Err() != nil || ok && time.Now().After(deadline) {
		return errExpired
	}
	return nil
}

func (d *Disruptor) evict(ctx context.Context, namespace string, pod v1alpha1.PodReference) error {
	if err := inTime(ctx); err != nil {
		return err
	}
	// client-go would follow a budget's Retry-After for minutes, long after the evidence.
	err := d.Policy.Post().AbsPath("/api/v1").Namespace(namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}},
		}).Do(ctx).Error()
	return client.IgnoreNotFound(err)
}

func (d *Disruptor) restart(ctx context.Context, owner *model.Owner, attempt *v1alpha1.HealingAttempt) error {
	if err := inTime(ctx); err != nil {
		return err
	}
	object, stamp := owner.Empty(), model.Stamp(attempt)
	patch := apiclient.Restart(owner, stamp)
	if attempt.Action == v1alpha1.HealingReinject {
		patch = apiclient.Annotate(owner, v1alpha1.AnnotationReinjectAt, stamp)
	}
	if err := d.Client.Patch(ctx, object, patch); err != nil {
		return err
	}
	if attempt.Action == v1alpha1.HealingRestart && restartedAt(owner, object) != stamp {
		return ErrUndone
	}
	attempt.Generation = object.GetGeneration()
	return nil
}

// Wake ends an owner's back-off without a rollout: any change to its metadata has its controller look at it again.
func (d *Disruptor) Wake(ctx context.Context, owner *model.Owner, requirements []string, now time.Time) error {
	patch := apiclient.Annotate(owner, v1alpha1.AnnotationRetryAt, now.UTC().Format(time.RFC3339Nano))
	if err := d.Client.Patch(ctx, owner.Empty(), patch); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("waking %s: %w", owner.Ref, err))
	}
	log.FromContext(ctx).Info("Woke an owner", "owner", owner.String())
	count(requirements, "Wake", 1)
	return nil
}

// Certain tells whether an error from Apply proves that the disruption did not happen.
func Certain(err error) bool {
	var status apierrors.APIStatus
	return Expired(err) || errors.Is(err, ErrUndone) || byWebhook(err) ||
		errors.As(err, &status) && !apierrors.IsTimeout(err) && !apierrors.IsServerTimeout(err) && status.Status().Code < 500
}

// Passing tells whether a certain error is one that another look will get past.
func Passing(err error) bool {
	return !byWebhook(err) && (Expired(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) ||
		apierrors.IsTooManyRequests(err) && !apierrors.HasStatusCause(err, policyv1.DisruptionBudgetCause))
}

// byWebhook goes by the API server's words, since a webhook chooses its own status code.
func byWebhook(err error) bool {
	return strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "failed calling webhook")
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
