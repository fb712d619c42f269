package cache

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// unfinished spares the API server sending pods that would be dropped.
func unfinished() client.ListOption {
	return client.MatchingFieldsSelector{Selector: fields.AndSelectors(
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)))}
}

// Reflectors returns the watches that keep the cache current.
func (inv *Cache) Reflectors(c client.WithWatch, requirements *Requirements) []Runner {
	nodes := reflector(c, &corev1.NodeList{}, model.NewNode, func(k Key, n *model.Node) { inv.SetNode(k.Name, n) }, inv.nodeKeys)
	nodes.Failing = inv.blind.Store
	return []Runner{
		&views{client: c, requirements: requirements, cache: inv},
		reflector(c, &corev1.NamespaceList{}, model.NewNamespace, func(k Key, n *model.Namespace) { inv.SetNamespace(k.Name, n) }, inv.namespaceKeys),
		nodes,
		reflector(c, &policyv1.PodDisruptionBudgetList{}, model.NewBudget, inv.SetBudget, inv.budgetKeys),
	}
}

// viewReflectors watch the kinds whose records have a model.PodView.
func (inv *Cache) viewReflectors(c client.WithWatch, annotations cel.Keys) []Runner {
	reduce := func(pod *corev1.Pod) *model.Pod { return model.NewPod(pod).Keeping(annotations) }
	pods := reflector(c, &corev1.PodList{}, reduce, inv.SetPod, inv.podKeys, unfinished())
	pods.ReduceList = func() func(*corev1.Pod) *model.Pod {
		var recent siblings
		return func(pod *corev1.Pod) *model.Pod { return recent.share(reduce(pod)) }
	}
	pods.Applied = func(version string) { inv.podsVersion.Store(&version) }
	reflectors := []Runner{pods}
	for _, kind := range model.Kinds {
		reflectors = append(reflectors, inv.ownerReflector(c, kind, annotations))
	}
	return reflectors
}

type handler[R any] struct {
	set  func(Key, *R)
	keys func() []Key
}

func (s handler[R]) Put(key Key, record *R) { s.set(key, record) }
func (s handler[R]) Remove(key Key)         { s.set(key, nil) }
func (s handler[R]) Keys() []Key            { return s.keys() }

func reflector[T client.Object, R any](c client.WithWatch, list client.ObjectList, reduce func(T) *R,
	set func(Key, *R), keys func() []Key, options ...client.ListOption,
) *Reflector[T, *R] {
	return &Reflector[T, *R]{Client: c, List: list, Options: options, Reduce: reduce, Handler: handler[R]{set, keys}}
}

func (inv *Cache) ownerReflector(c client.WithWatch, kind model.Kind, annotations cel.Keys) Runner {
	reduce := func(owner model.Object) *model.Owner { return kind.Reduce(owner).Keeping(annotations) }
	set := func(key Key, owner *model.Owner) {
		inv.SetOwner(model.Ref{GroupKind: kind.GroupKind, Namespace: key.Namespace, Name: key.Name}, owner)
	}
	return reflector(c, kind.NewList(), reduce, set, func() []Key {
		return inv.keys(func(s *namespaced, add func(string)) {
			for _, owner := range s.owners {
				if owner.GroupKind == kind.GroupKind {
					add(owner.Name)
				}
			}
		})
	})
}

func (inv *Cache) keys(names func(s *namespaced, add func(string))) (keys []Key) {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	for _, s := range inv.namespaces {
		names(s, func(name string) { keys = append(keys, Key{Namespace: s.name, Name: name}) })
	}
	return keys
}

func (inv *Cache) podKeys() []Key {
	return inv.keys(func(s *namespaced, add func(string)) {
		for name := range s.pods {
			add(name)
		}
	})
}

func (inv *Cache) budgetKeys() []Key {
	return inv.keys(func(s *namespaced, add func(string)) {
		for _, b := range s.budgets {
			add(b.Name)
		}
	})
}

func (inv *Cache) namespaceKeys() []Key {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	return clusterKeys(inv.namespaces)
}

func (inv *Cache) nodeKeys() []Key {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	return clusterKeys(inv.nodes)
}

func clusterKeys[V any](byName map[string]V) (keys []Key) {
	for name := range byName {
		keys = append(keys, Key{Name: name})
	}
	return keys
}

// siblings shares memory among siblings while a list is still arriving, which is when memory peaks.
// It serves one list, or it would keep pods that are long gone.
type siblings struct{ recent map[types.UID]*model.Pod }

func (r *siblings) share(p *model.Pod) *model.Pod {
	// Lists come in name order, so siblings are close together.
	const remembered = 1024
	if p == nil || p.Controller == nil {
		return p
	}
	if like := r.recent[p.Controller.UID]; like != nil {
		p.Share(like)
		return p
	}
	if r.recent == nil || len(r.recent) >= remembered {
		r.recent = map[types.UID]*model.Pod{}
	}
	r.recent[p.Controller.UID] = new(*p)
	return p
}
