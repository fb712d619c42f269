package pause

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// fieldManager owns only the annotation, so neither Helm nor Argo CD takes it for theirs to remove.
const fieldManager = client.FieldOwner("sidecarguard-pause")

// target is the object that pause and resume write to.
type target struct {
	client client.Client
	object *metav1.PartialObjectMetadata
	// controllerNamespace is empty if it is not known.
	controllerNamespace string
}

// findTarget reads the workload that the arguments name; without one, the namespace of -n; and without that too, the controller's namespace.
func findTarget(ctx context.Context, flags *kube.Flags, args []string) (*target, error) {
	c, err := flags.Connect()
	if err != nil {
		return nil, err
	}
	named := kube.Workload{Kind: cluster.KindNamespace}
	if len(args) > 0 {
		named, err = flags.Workload(args)
	} else {
		named.Name, err = flags.GivenNamespace()
	}
	if err != nil {
		return nil, err
	}
	t := &target{client: c}
	if named.Name != "" {
		// This comes first, so that a cluster that does not answer costs one time-out.
		if t.object, err = t.get(ctx, named.Kind, named.ObjectKey); err != nil {
			return nil, err
		}
	}
	// A pause must work in a cluster that is in trouble. Without requirements, the controller is still looked for.
	installed, _ := cluster.ReadInstalled(ctx, c)
	controller, err := installed.Controller(ctx, c)
	t.controllerNamespace = controller.Namespace
	if t.object != nil {
		return t, ctx.Err()
	}
	if err != nil {
		return nil, fmt.Errorf("%w; name it with -n, which then stands for the whole cluster", err)
	}
	t.object, err = t.get(ctx, cluster.KindNamespace, client.ObjectKey{Name: controller.Namespace})
	return t, err
}

// get leaves the namespace out for a kind that has none.
func (t *target) get(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) (*metav1.PartialObjectMetadata, error) {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	return object, t.client.Get(ctx, key, object)
}

// pause sets the annotation. A zero time is no end.
func (t *target) pause(ctx context.Context, until time.Time) error {
	if err := checkHoldable(t.object); err != nil {
		return err
	}
	value := "true"
	if !until.IsZero() {
		value = until.UTC().Format(time.RFC3339)
	}
	annotate := func(meta *metav1.ObjectMeta) { metav1.SetMetaDataAnnotation(meta, v1alpha1.AnnotationDoNotHeal, value) }
	if t.object.GroupVersionKind().GroupKind() == model.KindDeployment && t.object.Annotations[v1alpha1.AnnotationDoNotHeal] != value {
		if err := t.checkNoRollout(ctx, annotate); err != nil {
			return err
		}
	}
	return t.write(ctx, annotate)
}

// checkNoRollout refuses a write that a webhook would answer by changing the Deployment's template.
func (t *target) checkNoRollout(ctx context.Context, change func(*metav1.ObjectMeta)) error {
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

// checkHoldable refuses an object on which the controller would not see a hold.
func checkHoldable(object *metav1.PartialObjectMetadata) error {
	if deployment := cluster.AnnotatedBy(object); deployment != "" {
		return fmt.Errorf("ReplicaSet %s takes its annotations from its Deployment; pause deployment/%s instead", object.Name, deployment)
	}
	switch kind := object.GroupVersionKind().GroupKind(); {
	case kind == cluster.KindNamespace.GroupKind(), kind == model.KindPod, model.IsOwnerKind(kind):
	case object.Namespace == "", kind.Group == "", kind.Group == v1alpha1.GroupVersion.Group:
		return errors.New("a " + kind.Kind + " owns no pods; name a workload, such as deploy/web, or a namespace with -n")
	}
	return nil
}

// resume removes the annotation and the label.
func (t *target) resume(ctx context.Context) error {
	return t.write(ctx, func(meta *metav1.ObjectMeta) {
		delete(meta.Annotations, v1alpha1.AnnotationDoNotHeal)
		delete(meta.Labels, v1alpha1.AnnotationDoNotHeal)
	})
}

// write sends nothing if nothing changes, since any write sends a Deployment through its injectors.
func (t *target) write(ctx context.Context, change func(*metav1.ObjectMeta)) error {
	before := t.object.DeepCopy()
	change(&t.object.ObjectMeta)
	if maps.Equal(before.Annotations, t.object.Annotations) && maps.Equal(before.Labels, t.object.Labels) {
		return nil
	}
	return t.client.Patch(ctx, t.object, client.MergeFrom(before), fieldManager)
}

// widerHolds lists the holds on the cluster and on the namespace that also cover the target, as far as the user may read them.
func (t *target) widerHolds(ctx context.Context, now time.Time) (wider []cluster.Hold, err error) {
	for _, name := range slices.Compact([]string{t.controllerNamespace, t.object.Namespace}) {
		if name == "" || t.object.Namespace == "" && name == t.object.Name {
			continue
		}
		namespace, err := t.get(ctx, cluster.KindNamespace, client.ObjectKey{Name: name})
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		if hold, held := cluster.HoldOn(namespace, t.controllerNamespace, now); held {
			wider = append(wider, hold)
		}
	}
	return wider, nil
}
