package cache

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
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
func Load(ctx context.Context, reader client.Reader, ref model.Ref, compared model.Compared) (*model.Workload, error) {
	l := newLoader(reader, ref, compared)
	return l.load(ctx, l.allBudgets, l.listPods)
}

type loader struct {
	reader     client.Reader
	ref        model.Ref
	compared   model.Compared
	into       *Cache
	withQuotas bool
}

func newLoader(reader client.Reader, ref model.Ref, compared model.Compared) loader {
	return loader{reader: reader, ref: ref, compared: compared, into: New()}
}

// podSource reads the pods that any of the selectors matches. A nil selector matches all.
type podSource func(context.Context, []*metav1.LabelSelector) error

// load makes its reads side by side, since a consistent list may wait 100 ms for the API server's cache.
func (l loader) load(ctx context.Context, budgets func(context.Context) error, pods podSource) (*model.Workload, error) {
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() error { return l.namespace(ctx) })
	reads.Go(func() error { return budgets(ctx) })
	reads.Go(func() error { return l.workload(ctx, pods) })
	if l.withQuotas {
		reads.Go(func() error { return l.quotas(ctx) })
	}
	if err := reads.Wait(); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return l.into.Workload(l.ref), nil
}

func (l loader) namespace(ctx context.Context) error {
	var namespace corev1.Namespace
	if err := l.reader.Get(ctx, client.ObjectKey{Name: l.ref.Namespace}, &namespace); err != nil {
		return err
	}
	l.into.SetNamespace(namespace.Name, model.NewNamespace(&namespace))
	return nil
}

func (l loader) allBudgets(ctx context.Context) error {
	return l.listBudgets(ctx, client.InNamespace(l.ref.Namespace))
}

func (l loader) listBudgets(ctx context.Context, options ...client.ListOption) error {
	_, err := apiclient.EachConsistent(ctx, l.reader, &policyv1.PodDisruptionBudgetList{}, func(pdb *policyv1.PodDisruptionBudget) {
		l.into.SetBudget(client.ObjectKeyFromObject(pdb), model.NewBudget(pdb))
	}, options...)
	return err
}

func (l loader) quotas(ctx context.Context) error {
	_, err := apiclient.EachConsistent(ctx, l.reader, &corev1.ResourceQuotaList{}, func(quota *corev1.ResourceQuota) {
		l.into.SetQuota(client.ObjectKeyFromObject(quota), model.NewQuota(quota))
	}, client.InNamespace(l.ref.Namespace))
	return err
}

func (l loader) workload(ctx context.Context, pods podSource) error {
	switch {
	case l.ref.GroupKind == model.KindPod:
		return l.lonePod(ctx)
	case !model.IsOwnerKind(l.ref.GroupKind):
		// A foreign owner, such as an Argo Rollout, stands over ReplicaSets.
		selectors, err := l.members(ctx, model.KindReplicaSet, nil)
		if err != nil {
			return err
		}
		if len(selectors) == 0 {
			selectors = []*metav1.LabelSelector{nil} // an operator's pods may have any labels
		}
		return pods(ctx, selectors)
	}
	top, err := Get(ctx, l.reader, l.ref)
	if err != nil {
		return err
	}
	l.into.SetOwner(l.ref, top.Owner.Hashing(l.compared, top.Template))
	if top.selector == nil { // a CronJob's Jobs have one each
		selectors, err := l.members(ctx, l.ref.Traits().Child, nil)
		if err != nil {
			return err
		}
		return pods(ctx, selectors)
	}
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() error { return pods(ctx, []*metav1.LabelSelector{top.selector}) })
	reads.Go(func() error {
		_, err := l.members(ctx, l.ref.Traits().Child, top.selector)
		return err
	})
	return reads.Wait()
}

func (l loader) lonePod(ctx context.Context) error {
	var pod corev1.Pod
	key := client.ObjectKey{Namespace: l.ref.Namespace, Name: l.ref.Name}
	if err := l.reader.Get(ctx, key, &pod); err != nil {
		return err
	}
	l.into.SetPod(key, l.compared.NewPod(&pod))
	return nil
}

// members reads the owners below the workload's top, if it has any, and returns their selectors.
func (l loader) members(ctx context.Context, kind schema.GroupKind, among *metav1.LabelSelector) (selectors []*metav1.LabelSelector, err error) {
	if kind.Empty() {
		return nil, nil
	}
	err = l.list(ctx, model.KindOf(kind).NewList(), among, func(object client.Object) {
		if member := Describe(kind, object); member.Owner != nil && member.Owner.Workload() == l.ref {
			l.into.SetOwner(member.Owner.Ref, member.Owner)
			selectors = append(selectors, member.selector)
		}
	})
	return selectors, err
}

func (l loader) listPods(ctx context.Context, selectors []*metav1.LabelSelector) error {
	for _, selector := range selectors {
		err := l.list(ctx, &corev1.PodList{}, selector, func(object client.Object) {
			if pod, ok := object.(*corev1.Pod); ok {
				l.into.SetPod(client.ObjectKeyFromObject(pod), l.compared.NewPod(pod))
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
	_, err := apiclient.EachConsistent(ctx, l.reader, list, visit, options...)
	return err
}
