package holds

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// fieldManager owns only the annotation, so neither Helm nor Argo CD takes it for theirs to remove.
const fieldManager = client.FieldOwner("sidecarguard-pause")

var (
	kindNamespace  = corev1.SchemeGroupVersion.WithKind("Namespace")
	kindPod        = corev1.SchemeGroupVersion.WithKind("Pod")
	kindReplicaSet = appsv1.SchemeGroupVersion.WithKind("ReplicaSet")
	kindDeployment = appsv1.SchemeGroupVersion.WithKind("Deployment")
	ownerKinds     = []schema.GroupVersionKind{
		kindDeployment, kindReplicaSet, appsv1.SchemeGroupVersion.WithKind("StatefulSet"), appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
		corev1.SchemeGroupVersion.WithKind("ReplicationController"), batchv1.SchemeGroupVersion.WithKind("CronJob"), batchv1.SchemeGroupVersion.WithKind("Job"),
	}
)

// Target is what pause and resume write to.
type Target struct {
	client client.Client
	object *metav1.PartialObjectMetadata
	// controller is the controller's namespace, or empty if that is not known.
	controller string
}

// NewTarget reads a workload; without a kind, a namespace; and without that too, the controller's namespace.
func NewTarget(ctx context.Context, c client.Client, kind schema.GroupVersionKind, namespace, name string) (*Target, error) {
	controller, err := ControllerNamespace(ctx, c)
	switch {
	case kind == kindNamespace:
		namespace = ""
	case !kind.Empty():
	case namespace != "":
		kind, namespace, name = kindNamespace, "", namespace
	case err != nil:
		return nil, fmt.Errorf("%w; name it with -n, which then stands for the whole cluster", err)
	default:
		kind, name = kindNamespace, controller
	}
	t := &Target{client: c, controller: controller}
	if t.object, err = t.get(ctx, kind, namespace, name); err != nil {
		return nil, err
	}
	return t, nil
}

func (t *Target) get(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*metav1.PartialObjectMetadata, error) {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return object, t.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object)
}

// Pause sets the annotation. A zero time is no end.
func (t *Target) Pause(ctx context.Context, until time.Time) error {
	if err := t.checkRead(); err != nil {
		return err
	}
	value := "true"
	if !until.IsZero() {
		value = until.UTC().Format(time.RFC3339)
	}
	mark := func(meta *metav1.ObjectMeta) { metav1.SetMetaDataAnnotation(meta, v1alpha1.AnnotationDoNotHeal, value) }
	if t.object.GroupVersionKind() == kindDeployment && t.object.Annotations[v1alpha1.AnnotationDoNotHeal] != value {
		if err := t.checkNoRollout(ctx, mark); err != nil {
			return err
		}
	}
	return t.write(ctx, mark)
}

// checkNoRollout refuses a write that a webhook would answer by changing the Deployment's template.
func (t *Target) checkNoRollout(ctx context.Context, change func(*metav1.ObjectMeta)) error {
	var live appsv1.Deployment
	if err := t.client.Get(ctx, client.ObjectKeyFromObject(t.object), &live); err != nil {
		return err
	}
	tried := live.DeepCopy()
	change(&tried.ObjectMeta)
	if err := t.client.Patch(ctx, tried, client.MergeFrom(&live), fieldManager, client.DryRunAll); err != nil {
		return err
	}
	if !equality.Semantic.DeepEqual(live.Spec.Template, tried.Spec.Template) {
		return fmt.Errorf("nothing was paused, since a webhook would answer the write by changing the template of Deployment %s, which rolls its pods; pause the namespace instead: pause -n %s",
			live.Name, live.Namespace)
	}
	return nil
}

// checkRead refuses an object on which the controller would not see the mark.
func (t *Target) checkRead() error {
	kind, owner := t.object.GroupVersionKind(), metav1.GetControllerOf(t.object)
	switch {
	case kind == kindReplicaSet && copiesAnnotations(owner):
		return fmt.Errorf("ReplicaSet %s takes its annotations from its Deployment; pause deployment/%s instead", t.object.Name, owner.Name)
	case kind == kindNamespace, kind == kindPod, !isForeign(kind):
	case t.object.Namespace == "", kind.Group == "", kind.Group == v1alpha1.GroupVersion.Group:
		return errors.New("a " + kind.Kind + " owns no pods; name a workload, such as deploy/web, or a namespace with -n")
	}
	return nil
}

func copiesAnnotations(owner *metav1.OwnerReference) bool {
	return owner != nil && schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind) == kindDeployment
}

// Resume removes the annotation and the label.
func (t *Target) Resume(ctx context.Context) error {
	return t.write(ctx, func(meta *metav1.ObjectMeta) {
		delete(meta.Annotations, v1alpha1.AnnotationDoNotHeal)
		delete(meta.Labels, v1alpha1.AnnotationDoNotHeal)
	})
}

// write sends nothing if nothing changes, since any write sends a Deployment through its injectors.
func (t *Target) write(ctx context.Context, change func(*metav1.ObjectMeta)) error {
	before := t.object.DeepCopy()
	change(&t.object.ObjectMeta)
	if maps.Equal(before.Annotations, t.object.Annotations) && maps.Equal(before.Labels, t.object.Labels) {
		return nil
	}
	return t.client.Patch(ctx, t.object, client.MergeFrom(before), fieldManager)
}

// Own returns the target's own hold. Its subject is set even if nothing is held.
func (t *Target) Own(now time.Time) (hold Hold, held bool) { return t.holdOn(t.object, now) }

func (t *Target) holdOn(object *metav1.PartialObjectMetadata, now time.Time) (Hold, bool) {
	return on(object, scopeOf(object, t.controller), now)
}

// Wider lists the holds of the cluster and of the namespace that also cover the target, as far as the user may read them.
func (t *Target) Wider(ctx context.Context, now time.Time) (wider []Hold, err error) {
	for _, name := range slices.Compact([]string{t.controller, t.object.Namespace}) {
		if name == "" || t.object.Namespace == "" && name == t.object.Name {
			continue
		}
		namespace, err := t.get(ctx, kindNamespace, "", name)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		if hold, held := t.holdOn(namespace, now); held {
			wider = append(wider, hold)
		}
	}
	return wider, nil
}

func isForeign(kind schema.GroupVersionKind) bool { return !slices.Contains(ownerKinds, kind) }

func scopeOf(object *metav1.PartialObjectMetadata, controller string) Scope {
	switch kind := object.GroupVersionKind(); {
	case kind == kindPod:
		return Pods
	case kind != kindNamespace:
		return Workload
	case object.Name == controller:
		return Cluster
	}
	return Namespace
}
