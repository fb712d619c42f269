package cache

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// unfinished selects the pods that have not finished, so that the API server sends none that would be dropped.
func unfinished() client.ListOption {
	return client.MatchingFieldsSelector{Selector: fields.AndSelectors(
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)))}
}

// Reflectors returns the watches that keep the cache current.
func (c *Cache) Reflectors(api client.WithWatch, requirements *Requirements) []Runner {
	nodes := reflector(api, &corev1.NodeList{}, model.NewNode, func(k Key, n *model.Node) { c.SetNode(k.Name, n) }, c.nodeKeys)
	nodes.Failing = c.watchFailing.Store
	return []Runner{
		&views{client: api, requirements: requirements, cache: c},
		reflector(api, &corev1.NamespaceList{}, model.NewNamespace, func(k Key, n *model.Namespace) { c.SetNamespace(k.Name, n) }, c.namespaceKeys),
		nodes,
		reflector(api, &policyv1.PodDisruptionBudgetList{}, model.NewBudget, c.SetBudget, c.budgetKeys),
		reflector(api, &corev1.ResourceQuotaList{}, model.NewQuota, c.SetQuota, c.quotaKeys),
	}
}

// viewReflectors watch the kinds whose records have a model.PodView.
func (c *Cache) viewReflectors(api client.WithWatch, kept model.Reads) []Runner {
	reduce := func(pod *corev1.Pod) *model.Pod { return kept.Compared.NewPod(pod).Keeping(kept.Annotations) }
	pods := reflector(api, &corev1.PodList{}, reduce, c.SetPod, c.podKeys, unfinished())
	pods.ReduceList = func() func(*corev1.Pod) *model.Pod {
		var recent siblings
		return func(pod *corev1.Pod) *model.Pod { return recent.share(reduce(pod)) }
	}
	pods.Left = c.podLeft
	pods.Applied = func(version string) { c.podsVersion.Store(&version) }
	reflectors := []Runner{pods}
	for _, kind := range model.Kinds {
		reflectors = append(reflectors, c.ownerReflector(api, kind, kept))
	}
	return reflectors
}

type handler[R any] struct {
	set  func(Key, *R)
	keys func() []Key
}

func (h handler[R]) Put(key Key, record *R) { h.set(key, record) }
func (h handler[R]) Remove(key Key)         { h.set(key, nil) }
func (h handler[R]) Keys() []Key            { return h.keys() }

func reflector[T client.Object, R any](c client.WithWatch, list client.ObjectList, reduce func(T) *R,
	set func(Key, *R), keys func() []Key, options ...client.ListOption,
) *Reflector[T, *R] {
	return &Reflector[T, *R]{Client: c, List: list, Options: options, Reduce: reduce, Handler: handler[R]{set, keys}}
}

func (c *Cache) ownerReflector(api client.WithWatch, kind model.Kind, kept model.Reads) Runner {
	reduce := func(owner model.Object) *model.Owner {
		template, _ := kind.Pods(owner)
		return kind.Reduce(owner).Keeping(kept.Annotations).Hashing(kept.Compared, template)
	}
	set := func(key Key, owner *model.Owner) {
		c.SetOwner(model.Ref{GroupKind: kind.GroupKind, Namespace: key.Namespace, Name: key.Name}, owner)
	}
	return reflector(api, kind.NewList(), reduce, set, func() []Key {
		return c.keys(func(n *namespaced, add func(string)) {
			for _, owner := range n.owners {
				if owner.GroupKind == kind.GroupKind {
					add(owner.Name)
				}
			}
		})
	})
}

func (c *Cache) keys(names func(n *namespaced, add func(string))) (keys []Key) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, n := range c.namespaces {
		names(n, func(name string) { keys = append(keys, Key{Namespace: n.name, Name: name}) })
	}
	return keys
}

func (c *Cache) podKeys() []Key {
	return c.keys(func(n *namespaced, add func(string)) {
		for name := range n.pods {
			add(name)
		}
	})
}

func (c *Cache) budgetKeys() []Key {
	return c.keys(func(n *namespaced, add func(string)) {
		for _, b := range n.budgets {
			add(b.Name)
		}
	})
}

func (c *Cache) quotaKeys() []Key {
	return c.keys(func(n *namespaced, add func(string)) {
		for _, q := range n.quotas {
			add(q.Name)
		}
	})
}

func (c *Cache) namespaceKeys() []Key {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return clusterKeys(c.namespaces)
}

func (c *Cache) nodeKeys() []Key {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return clusterKeys(c.nodes)
}

func clusterKeys[V any](byName map[string]V) (keys []Key) {
	for name := range byName {
		keys = append(keys, Key{Name: name})
	}
	return keys
}

// siblings lets the pods of one owner share memory while a list is still arriving, which is when memory peaks.
// It serves one list, or it would keep pods that are long gone.
type siblings struct{ recent map[types.UID]*model.Pod }

func (s *siblings) share(p *model.Pod) *model.Pod {
	// Lists come in name order, so siblings are close together.
	const remembered = 1024
	if p == nil || p.Controller == nil {
		return p
	}
	if like := s.recent[p.Controller.UID]; like != nil {
		p.Share(like)
		return p
	}
	if s.recent == nil || len(s.recent) >= remembered {
		s.recent = map[types.UID]*model.Pod{}
	}
	s.recent[p.Controller.UID] = new(*p)
	return p
}
