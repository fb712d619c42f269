package pause

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	fieldManager = client.FieldOwner("sidecarguard-pause")
	// controllerAccount is the ServiceAccount of a default install.
	controllerAccount = "sidecarguard"
)

// argoRollout is the one custom kind that every install may read.
var argoRollout = schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}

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
	named, err := cluster.Named(flags, args)
	if err != nil {
		return nil, err
	}
	t := &target{client: c}
	if named.Name != "" {
		// This comes first, so that a cluster that does not answer costs one time-out.
		if t.object, err = cluster.GetMetadata(ctx, c, named); err != nil {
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
	t.object, err = cluster.GetMetadata(ctx, c, cluster.NamespaceNamed(controller.Namespace))
	return t, err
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
	err := cluster.Annotate(ctx, t.client, t.object, fieldManager, v1alpha1.AnnotationDoNotHeal, value)
	if errors.Is(err, cluster.ErrWouldRoll) {
		return fmt.Errorf("nothing was paused, since %w; pause the namespace instead: pause -n %s", err, t.object.Namespace)
	}
	return err
}

// checkHoldable refuses an object on which the controller would not see a hold.
func checkHoldable(object *metav1.PartialObjectMetadata) error {
	if deployment := cluster.AnnotatedBy(object); deployment != "" {
		return fmt.Errorf("ReplicaSet %s takes its annotations from its Deployment; pause deployment/%s instead", object.Name, deployment)
	}
	return cluster.CheckTarget(object)
}

// checkSeen fails unless the controller is known to read the target. It reads a custom kind only as a workload, and only with the right to.
func (t *target) checkSeen(ctx context.Context) error {
	ref := model.Ref{GroupKind: t.object.GroupVersionKind().GroupKind(), Namespace: t.object.Namespace, Name: t.object.Name}
	if ref.Group == "" || model.IsOwnerKind(ref.GroupKind) || ref.GroupKind == argoRollout {
		return nil
	}
	unseen := func(because string) error {
		return fmt.Errorf("healing may go on, since %s; pause the namespace instead: pause -n %s", because, ref.Namespace)
	}
	if t.client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.ReportName()}, &v1alpha1.SidecarReport{}) != nil {
		return unseen("the controller reads this mark only on a workload, and no SidecarReport shows that this is one")
	}
	mapping, err := t.client.RESTMapper().RESTMapping(ref.GroupKind)
	if err != nil {
		return err
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: serviceaccount.MakeUsername(t.controllerNamespace, controllerAccount), Groups: serviceaccount.MakeGroupNames(t.controllerNamespace),
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "get", Group: ref.Group, Resource: mapping.Resource.Resource, Namespace: ref.Namespace, Name: ref.Name},
	}}
	if t.client.Create(ctx, review) != nil || !review.Status.Allowed {
		return unseen(fmt.Sprintf("the controller is not known to have the right to get %s", mapping.Resource.GroupResource()))
	}
	return nil
}

// resume removes the annotation and the label.
func (t *target) resume(ctx context.Context) error {
	return cluster.EditMetadata(ctx, t.client, t.object, fieldManager, func(meta *metav1.ObjectMeta) {
		delete(meta.Annotations, v1alpha1.AnnotationDoNotHeal)
		delete(meta.Labels, v1alpha1.AnnotationDoNotHeal)
	})
}

// widerHolds lists the holds on the cluster and on the namespace that also cover the target, as far as the user may read them.
func (t *target) widerHolds(ctx context.Context, now time.Time) (wider []cluster.Hold, err error) {
	for _, name := range slices.Compact([]string{t.controllerNamespace, t.object.Namespace}) {
		if name == "" || t.object.Namespace == "" && name == t.object.Name {
			continue
		}
		namespace, err := cluster.GetMetadata(ctx, t.client, cluster.NamespaceNamed(name))
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, err
		}
		if hold, held := cluster.HoldOn(namespace, t.controllerNamespace, now); held {
			wider = append(wider, hold)
		}
	}
	return wider, nil
}
