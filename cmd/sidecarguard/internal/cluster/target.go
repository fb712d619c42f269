package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// ErrWouldRoll refuses an annotation, since any write sends a Deployment through its injectors.
var ErrWouldRoll = errors.New("a webhook would answer the write by changing the template")

// Named is the object that the arguments name or, without any, the namespace of -n. Without that too, its name is empty.
func Named(flags *kube.Flags, args []string) (kube.Workload, error) {
	if len(args) > 0 {
		return flags.Workload(args)
	}
	name, err := flags.GivenNamespace()
	return NamespaceNamed(name), err
}

// NamespaceNamed names a Namespace object.
func NamespaceNamed(name string) kube.Workload {
	return kube.Workload{Kind: KindNamespace, ObjectKey: client.ObjectKey{Name: name}}
}

// GetMetadata leaves the namespace out for a kind that has none.
func GetMetadata(ctx context.Context, c client.Reader, named kube.Workload) (*metav1.PartialObjectMetadata, error) {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(named.Kind)
	return object, c.Get(ctx, named.ObjectKey, object)
}

// CheckTarget refuses an object that is neither a namespace nor part of a workload.
func CheckTarget(object *metav1.PartialObjectMetadata) error {
	switch kind := object.GroupVersionKind().GroupKind(); {
	case kind == KindNamespace.GroupKind(), kind == model.KindPod, model.IsOwnerKind(kind):
	case object.Namespace == "", kind.Group == "", kind.Group == v1alpha1.GroupVersion.Group:
		return errors.New("a " + kind.Kind + " owns no pods; name a workload, such as deploy/web, or a namespace with -n")
	}
	return nil
}

// WorkloadOf climbs from a pod or an owner to its workload. Even with an error, the reference is as far as it got.
func WorkloadOf(ctx context.Context, c client.Reader, named kube.Workload) (model.Ref, error) {
	ref := model.Ref{GroupKind: named.Kind.GroupKind(), Namespace: named.Namespace, Name: named.Name}
	if ref.GroupKind == model.KindPod {
		var stored corev1.Pod
		if err := c.Get(ctx, named.ObjectKey, &stored); err != nil {
			return ref, err
		}
		// NewPod gives nil for a pod that has finished, which may still lead to its Job.
		pod := cmp.Or(model.NewPod(&stored), &model.Pod{Controller: model.ControllerOf(&stored)})
		if !pod.StandsAlone() {
			ref = pod.Controller.In(ref.Namespace)
		}
	}
	if !model.IsOwnerKind(ref.GroupKind) {
		return ref, nil
	}
	owner, err := cache.Get(ctx, c, ref)
	if err != nil {
		return ref, err
	}
	return model.WorkloadOf(ref, model.ControllerOf(owner.Object)), nil
}

// Annotate sets one annotation on an object's own metadata. It may fail with ErrWouldRoll.
func Annotate(ctx context.Context, c client.Client, object *metav1.PartialObjectMetadata, manager client.FieldOwner, key, value string) error {
	annotate := func(meta *metav1.ObjectMeta) { metav1.SetMetaDataAnnotation(meta, key, value) }
	if object.GroupVersionKind().GroupKind() == model.KindDeployment && object.Annotations[key] != value {
		var live appsv1.Deployment
		if err := c.Get(ctx, client.ObjectKeyFromObject(object), &live); err != nil {
			return err
		}
		tried := live.DeepCopy()
		annotate(&tried.ObjectMeta)
		if err := c.Patch(ctx, tried, client.MergeFrom(&live), manager, client.DryRunAll); err != nil {
			return err
		}
		if !equality.Semantic.DeepEqual(live.Spec.Template, tried.Spec.Template) {
			return fmt.Errorf("%w of Deployment %s, which rolls its pods", ErrWouldRoll, live.Name)
		}
	}
	return EditMetadata(ctx, c, object, manager, annotate)
}

// EditMetadata sends a merge patch of labels and annotations, and nothing if none changes.
// The manager then owns only those, so neither Helm nor Argo CD takes them for theirs to remove.
func EditMetadata(ctx context.Context, c client.Writer, object *metav1.PartialObjectMetadata, manager client.FieldOwner, change func(*metav1.ObjectMeta)) error {
	before := object.DeepCopy()
	change(&object.ObjectMeta)
	if maps.Equal(before.Annotations, object.Annotations) && maps.Equal(before.Labels, object.Labels) {
		return nil
	}
	return c.Patch(ctx, object, client.MergeFrom(before), manager)
}
