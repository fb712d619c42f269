package inventory

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/internal/mirror"
)

// Live is an owner as the API server holds it now.
type Live struct {
	Object client.Object
	// Owner is nil if the object is being deleted.
	Owner    *Owner
	Template *corev1.PodTemplateSpec
	selector *metav1.LabelSelector
}

// Get reads an owner from the API server.
func Get(ctx context.Context, reader client.Reader, ref Ref) (Live, error) {
	object := EmptyOwner(ref)
	if object == nil {
		return Live{}, fmt.Errorf("%s is not a kind that owns pods", ref.GroupKind)
	}
	if err := reader.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return Live{}, err
	}
	return Describe(object), nil
}

// EmptyOwner returns an object of the owner's type with only its name set, or nil for another kind.
func EmptyOwner(ref Ref) client.Object {
	meta := metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name}
	switch ref.GroupKind {
	case KindDeployment:
		return &appsv1.Deployment{ObjectMeta: meta}
	case KindReplicaSet:
		return &appsv1.ReplicaSet{ObjectMeta: meta}
	case KindStatefulSet:
		return &appsv1.StatefulSet{ObjectMeta: meta}
	case KindDaemonSet:
		return &appsv1.DaemonSet{ObjectMeta: meta}
	case KindReplicationController:
		return &corev1.ReplicationController{ObjectMeta: meta}
	case KindJob:
		return &batchv1.Job{ObjectMeta: meta}
	case KindCronJob:
		return &batchv1.CronJob{ObjectMeta: meta}
	}
	return nil
}

// Describe reduces an object of one of EmptyOwner's types.
func Describe(object client.Object) Live {
	switch o := object.(type) {
	case *appsv1.Deployment:
		return Live{o, NewDeployment(o), &o.Spec.Template, o.Spec.Selector}
	case *appsv1.ReplicaSet:
		return Live{o, NewReplicaSet(o), &o.Spec.Template, o.Spec.Selector}
	case *appsv1.StatefulSet:
		return Live{o, NewStatefulSet(o), &o.Spec.Template, o.Spec.Selector}
	case *appsv1.DaemonSet:
		return Live{o, NewDaemonSet(o), &o.Spec.Template, o.Spec.Selector}
	case *corev1.ReplicationController:
		return Live{o, NewReplicationController(o), o.Spec.Template, &metav1.LabelSelector{MatchLabels: o.Spec.Selector}}
	case *batchv1.Job:
		return Live{o, NewJob(o), &o.Spec.Template, o.Spec.Selector}
	case *batchv1.CronJob:
		return Live{o, NewCronJob(o), &o.Spec.JobTemplate.Spec.Template, nil}
	}
	return Live{Object: object}
}

// Load reads one workload from the API server, past any cache, into the same
// form as Inventory.Workload, less its Nodes. It returns nil if there is none.
func Load(ctx context.Context, reader client.Reader, ref Ref) (*Workload, error) {
	l := loader{reader: reader, ref: ref, into: New(nil)}
	var namespace corev1.Namespace
	if err := reader.Get(ctx, client.ObjectKey{Name: ref.Namespace}, &namespace); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	l.into.SetNamespace(namespace.Name, NewNamespace(&namespace))
	_, err := mirror.Pages(ctx, reader, &policyv1.PodDisruptionBudgetList{}, func(pdb *policyv1.PodDisruptionBudget) {
		l.into.SetBudget(client.ObjectKeyFromObject(pdb), NewBudget(pdb))
	}, client.InNamespace(ref.Namespace))
	if err == nil {
		err = l.workload(ctx)
	}
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return l.into.Workload(ref), nil
}

type loader struct {
	reader client.Reader
	ref    Ref
	into   *Inventory
}

// workload reads pods last, since their readiness changes fastest.
func (l loader) workload(ctx context.Context) error {
	if l.ref.GroupKind == KindPod {
		var pod corev1.Pod
		key := client.ObjectKey{Namespace: l.ref.Namespace, Name: l.ref.Name}
		if err := l.reader.Get(ctx, key, &pod); err != nil {
			return err
		}
		l.into.SetPod(key, NewPod(&pod))
		return nil
	}
	var top Live
	if IsOwnerKind(l.ref.GroupKind) {
		var err error
		if top, err = Get(ctx, l.reader, l.ref); err != nil {
			return err
		}
		l.into.SetOwner(l.ref, top.Owner)
	}
	var selectors []*metav1.LabelSelector
	if !MakesPods(l.ref.GroupKind) {
		var members client.ObjectList = &appsv1.ReplicaSetList{}
		if l.ref.GroupKind == KindCronJob {
			members = &batchv1.JobList{}
		}
		err := l.list(ctx, members, top.selector, func(object client.Object) {
			if member := Describe(object); member.Owner != nil && member.Owner.Workload() == l.ref {
				l.into.SetOwner(member.Owner.Ref, member.Owner)
				selectors = append(selectors, member.selector)
			}
		})
		if err != nil {
			return err
		}
	}
	if top.selector != nil {
		selectors = []*metav1.LabelSelector{top.selector}
	}
	for _, selector := range selectors {
		err := l.list(ctx, &corev1.PodList{}, selector, func(object client.Object) {
			if pod, ok := object.(*corev1.Pod); ok {
				l.into.SetPod(client.ObjectKeyFromObject(pod), NewPod(pod))
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (l loader) list(ctx context.Context, list client.ObjectList, selector *metav1.LabelSelector, visit func(client.Object)) error {
	options := []client.ListOption{client.InNamespace(l.ref.Namespace)}
	if selector != nil {
		parsed, err := metav1.LabelSelectorAsSelector(selector)
		if err != nil {
			return fmt.Errorf("reading the selector of %s: %w", l.ref, err)
		}
		options = append(options, client.MatchingLabelsSelector{Selector: parsed})
	}
	_, err := mirror.Pages(ctx, l.reader, list, visit, options...)
	return err
}
