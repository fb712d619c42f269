package cache

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// FinishedPod is a pod that has succeeded or failed, which the cache does not keep.
type FinishedPod struct {
	cel.Object
	Name      string
	Created   time.Time
	Workload  model.Ref
	Namespace *model.Namespace
}

// EachFinished lists the finished pods from the API server.
func (c *Cache) EachFinished(ctx context.Context, reader client.Reader, visit func(FinishedPod)) error {
	finished := client.MatchingFieldsSelector{Selector: fields.AndSelectors(
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodPending)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodRunning)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodUnknown)))}
	return apiclient.Each(ctx, reader, &corev1.PodList{}, func(pod *corev1.Pod) {
		namespace := c.Namespace(pod.Namespace)
		if namespace == nil {
			return
		}
		workload := model.Ref{GroupKind: model.KindPod, Namespace: pod.Namespace, Name: pod.Name}
		if controller := model.ControllerOf(pod); controller != nil {
			if owner := c.owner(controller.In(pod.Namespace)); owner != nil {
				workload = owner.Workload()
			}
		}
		visit(FinishedPod{cel.NewObject(&pod.ObjectMeta, &pod.Spec), pod.Name, pod.CreationTimestamp.Time, workload, namespace})
	}, finished)
}
