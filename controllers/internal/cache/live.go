package cache

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// Live is an owner as the API server holds it now.
type Live struct {
	Object client.Object
	// Owner is nil if the object is being deleted.
	Owner    *model.Owner
	Template *corev1.PodTemplateSpec
	selector *metav1.LabelSelector
}

// Get reads an owner from the API server.
func Get(ctx context.Context, reader client.Reader, ref model.Ref) (Live, error) {
	if !model.IsOwnerKind(ref.GroupKind) {
		return Live{}, fmt.Errorf("%s is not a kind that owns pods", ref.GroupKind)
	}
	object := ref.Empty()
	if err := reader.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
		return Live{}, err
	}
	return Describe(ref.GroupKind, object), nil
}

// Describe reduces an object of one of model.Kinds.
func Describe(kind schema.GroupKind, object client.Object) Live {
	row := model.KindOf(kind)
	template, selector := row.Pods(object)
	return Live{object, row.Reduce(object), template, selector}
}

// Load reads one workload from the API server, past any cache, into the same
// form as Cache.Workload, less its Nodes. It returns nil if there is none.
func Load(ctx context.Context, reader client.Reader, ref model.Ref) (*model.Workload, error) {
	l := loader{reader: reader, ref: ref, into: New()}
	var namespace corev1.Namespace
	if err := reader.Get(ctx, client.ObjectKey{Name: ref.Namespace}, &namespace); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	l.into.SetNamespace(namespace.Name, model.NewNamespace(&namespace))
	_, err := Pages(ctx, reader, &policyv1.PodDisruptionBudgetList{}, func(pdb *policyv1.PodDisruptionBudget) {
		l.into.SetBudget(client.ObjectKeyFromObject(pdb), model.NewBudget(pdb))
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
	ref    model.Ref
	into   *Cache
}

// workload reads pods last, since their readiness changes fastest.
func (l loader) workload(ctx context.Context) error {
	if l.ref.GroupKind == model.KindPod {
		var pod corev1.Pod
		key := client.ObjectKey{Namespace: l.ref.Namespace, Name: l.ref.Name}
		if err := l.reader.Get(ctx, key, &pod); err != nil {
			return err
		}
		l.into.SetPod(key, model.NewPod(&pod))
		return nil
	}
	var top Live
	if model.IsOwnerKind(l.ref.GroupKind) {
		var err error
		if top, err = Get(ctx, l.reader, l.ref); err != nil {
			return err
		}
		l.into.SetOwner(l.ref, top.Owner)
	}
	var selectors []*metav1.LabelSelector
	if !model.MakesPods(l.ref.GroupKind) {
		// A foreign owner, such as an Argo Rollout, stands over ReplicaSets.
		child := cmp.Or(l.ref.Traits().Child, model.KindReplicaSet)
		err := l.list(ctx, model.KindOf(child).NewList(), top.selector, func(object client.Object) {
			if member := Describe(child, object); member.Owner != nil && member.Owner.Workload() == l.ref {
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
	if !model.IsOwnerKind(l.ref.GroupKind) && len(selectors) == 0 {
		selectors = []*metav1.LabelSelector{nil} // an operator's pods may have any labels
	}
	for _, selector := range selectors {
		err := l.list(ctx, &corev1.PodList{}, selector, func(object client.Object) {
			if pod, ok := object.(*corev1.Pod); ok {
				l.into.SetPod(client.ObjectKeyFromObject(pod), model.NewPod(pod))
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
	_, err := Pages(ctx, l.reader, list, visit, options...)
	return err
}
