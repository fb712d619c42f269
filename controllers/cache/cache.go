// Package cache turns watches into the compact records of package model, and
// groups those into workloads.
package cache

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// DependencyChange is a change to what healing depends on, but no verdict does: a PodDisruptionBudget, a node or a namespace's hold.
type DependencyChange struct {
	// Namespace is empty where the change may concern any namespace.
	Namespace string
	Concerns  func(model.Ref) bool
}

// Cache is safe for concurrent use. A nil record removes an object.
type Cache struct {
	// All are published outside the lock.
	WorkloadChanged   model.Topic[model.Ref]
	DependencyChanged model.Topic[DependencyChange]
	HoldPlacesChanged model.Topic[struct{}]

	mu         sync.RWMutex
	namespaces map[string]*namespaced
	// nodes is copied before a change if a snapshot shares it.
	nodes         map[string]*model.Node
	nodesShared   atomic.Bool
	accountsKnown bool
	holdPlaces    holdPlaces
	// moves counts, by node, the pods that have come to it or left it.
	moves map[string]uint64
	// podsVersion is the resource version up to which every change to a pod is here.
	podsVersion atomic.Pointer[string]
	// watchFailing tells that the watch on nodes is failing, as while the API server is unreachable.
	watchFailing atomic.Bool
}

// namespaced holds one namespace. Objects arrive in any order, the namespace's own included.
type namespaced struct {
	name      string
	namespace *model.Namespace
	owners    map[ownerKey]*model.Owner
	// members lists, by workload, the owners that it controls, such as a Deployment's ReplicaSets.
	members map[model.Ref][]*model.Owner
	// owned lists the owners that are workloads of their own, by their controller, such as an operator's object or a pod.
	owned  map[model.Ref][]*model.Owner
	pods   map[string]*model.Pod
	podsOf map[types.UID][]*model.Pod
	// operated lists the pods that operators control, by workload.
	operated map[model.Ref][]*model.Pod
	// budgets and quotas are replaced on each change, and sorted by name.
	budgets []*model.Budget
	quotas  []*model.Quota
	// ended is replaced on each change.
	ended []types.UID
	// accounts is nil while no requirement reads them.
	accounts map[string]*model.Account
}

// ownerKey names an owner within its namespace, in a third of a Ref's space.
type ownerKey struct {
	kind *model.Kind
	name string
}

func keyOf(ref model.Ref) ownerKey { return ownerKey{model.KindOf(ref.GroupKind), ref.Name} }

// New returns an empty cache.
func New() *Cache {
	return &Cache{namespaces: map[string]*namespaced{}, nodes: map[string]*model.Node{}, moves: map[string]uint64{}}
}

// edit changes a namespace's records, and publishes the workloads that change returns.
func (c *Cache) edit(namespace string, change func(*namespaced) []model.Ref) {
	c.mu.Lock()
	n := c.namespaces[namespace]
	if n == nil {
		n = &namespaced{
			name: namespace, owners: map[ownerKey]*model.Owner{}, members: map[model.Ref][]*model.Owner{}, owned: map[model.Ref][]*model.Owner{},
			pods: map[string]*model.Pod{}, podsOf: map[types.UID][]*model.Pod{}, operated: map[model.Ref][]*model.Pod{},
		}
		c.namespaces[namespace] = n
	}
	changed := change(n)
	if n.namespace == nil && len(n.owners)+len(n.pods)+len(n.budgets)+len(n.quotas)+len(n.accounts) == 0 {
		delete(c.namespaces, namespace)
		c.holdPlaces.forget(namespace)
	}
	newPlaces := c.holdPlaces.news && c.holdPlaces.large
	c.holdPlaces.news = false
	c.mu.Unlock()
	if newPlaces {
		c.HoldPlacesChanged.Publish(struct{}{})
	}
	for _, ref := range slices.Compact(changed) {
		c.WorkloadChanged.Publish(ref)
	}
}

// countMove is for two versions of a pod, either of which may be nil.
func (c *Cache) countMove(old, pod *model.Pod) {
	if old != nil && pod != nil && old.UID == pod.UID && old.Node == pod.Node {
		return
	}
	for _, p := range [...]*model.Pod{old, pod} {
		if p != nil && c.nodes[p.Node] != nil {
			c.moves[p.Node]++
		}
	}
}

// SetPod stores a pod. The caller must not use it afterwards.
func (c *Cache) SetPod(key Key, pod *model.Pod) {
	c.edit(key.Namespace, func(n *namespaced) []model.Ref {
		old := n.pods[key.Name]
		if pod != nil && old != nil {
			pod.Follow(old, time.Now())
			if *pod == *old {
				return nil
			}
		}
		c.countMove(old, pod)
		var changed []model.Ref
		if old != nil {
			changed = n.appendWorkloadOf(changed, old)
			delete(n.pods, key.Name)
			if old.Controller != nil {
				removeFrom(n.podsOf, old.Controller.UID, old)
				removeFrom(n.operated, old.Controller.In(n.name), old)
			}
		}
		if pod == nil {
			return changed
		}
		if pod.Controller != nil {
			siblings := n.podsOf[pod.Controller.UID]
			if len(siblings) > 0 && (old == nil || pod.View != old.View) {
				pod.Share(siblings[len(siblings)-1])
			} else if owner := n.owners[keyOf(pod.Controller.In(n.name))]; old == nil && owner != nil {
				pod.View = pod.View.Sharing(owner.Template)
			}
			n.podsOf[pod.Controller.UID] = append(siblings, pod)
		}
		if pod.Operated() {
			ref := pod.Controller.In(n.name)
			n.operated[ref] = append(n.operated[ref], pod)
		}
		n.pods[pod.Name] = pod
		c.holdPlaces.note(podRef(n.name, pod), model.HoldIn(pod.View.Labels, pod.View.Annotations), pod.Controller)
		return n.appendWorkloadOf(changed, pod)
	})
}

// podLeft takes the last form of a pod that the watch no longer shows. Unless it was deleted, it has finished.
func (c *Cache) podLeft(pod *corev1.Pod) {
	const maxEnded = 32
	c.edit(pod.Namespace, func(n *namespaced) []model.Ref {
		if n.pods[pod.Name] != nil && meantToStay(pod, c.nodes[pod.Spec.NodeName]) {
			n.ended = slices.Concat(n.ended[max(0, len(n.ended)-maxEnded+1):], []types.UID{pod.UID})
		}
		return nil
	})
}

func meantToStay(pod *corev1.Pod, node *model.Node) bool {
	return pod.DeletionTimestamp == nil && model.IsLasting(pod) && node != nil && node.Ready
}

// appendWorkloadOf adds nothing for a pod whose owner is not known: SetOwner publishes the workload when it arrives.
func (n *namespaced) appendWorkloadOf(refs []model.Ref, pod *model.Pod) []model.Ref {
	if pod.StandsAlone() {
		return append(refs, model.Ref{GroupKind: model.KindPod, Namespace: n.name, Name: pod.Name})
	}
	if pod.Operated() {
		return append(refs, pod.Controller.In(n.name))
	}
	if owner := n.owners[keyOf(pod.Controller.In(n.name))]; owner != nil {
		return append(refs, owner.Workload())
	}
	return refs
}

// SetOwner stores an owner. The caller must not change it afterwards.
func (c *Cache) SetOwner(ref model.Ref, owner *model.Owner) {
	c.edit(ref.Namespace, func(n *namespaced) (changed []model.Ref) {
		old := n.owners[keyOf(ref)]
		if old != nil {
			delete(n.owners, keyOf(ref))
			removeFrom(n.members, old.Workload(), old)
			if old.Parent != nil {
				removeFrom(n.owned, old.Parent.In(n.name), old)
			}
			changed = append(changed, old.Workload())
		}
		if owner == nil {
			return changed
		}
		owner.Namespace = n.name
		workload := owner.Workload()
		if old != nil {
			owner.Template, owner.Self = owner.Template.Sharing(old.Template), owner.Self.Sharing(old.Self)
		}
		n.owners[keyOf(owner.Ref)] = owner
		n.shareWithin(workload, owner)
		c.holdPlaces.note(owner.Ref, owner.Hold, owner.Parent)
		if workload != ref {
			n.members[workload] = append(n.members[workload], owner)
		} else if owner.Parent != nil && owner.Traits().Recreates {
			parent := owner.Parent.In(n.name)
			n.owned[parent] = append(n.owned[parent], owner)
		}
		return append(changed, workload)
	})
}

// shareWithin makes an owner that is not yet published use the memory of its workload's other owners.
func (n *namespaced) shareWithin(workload model.Ref, owner *model.Owner) {
	// A CronJob may have thousands of Jobs, so only the latest few are looked at.
	members := n.members[workload]
	for _, other := range append(slices.Clip(members[max(0, len(members)-10):]), n.owners[keyOf(workload)]) {
		if other == nil || other == owner {
			continue
		}
		if owner.Parent != nil && other.Parent != nil && *owner.Parent == *other.Parent {
			owner.Parent = other.Parent
		}
		if owner.Template != nil && other.Template != nil && owner.TemplateHash == other.TemplateHash && owner.Template.Cached.Load() == nil {
			owner.Template = owner.Template.Sharing(other.Template)
			if owner.Self != nil && owner.Self.Cached.Load() == nil {
				owner.Self = &model.PodView{Object: owner.Self.Object.Sharing(owner.Template.Object), Hashes: owner.Self.Hashes}
			}
		}
	}
}

// SetNamespace stores a namespace.
func (c *Cache) SetNamespace(name string, namespace *model.Namespace) {
	if holdOf(namespace) != c.NamespaceHold(name) {
		// It may be the controller's own, whose hold pauses every workload.
		defer c.DependencyChanged.Publish(DependencyChange{Concerns: func(model.Ref) bool { return true }})
	}
	c.edit(name, func(n *namespaced) []model.Ref {
		namespace = namespace.WithChangesSince(n.namespace, time.Now(), maps.Values(n.pods))
		if namespace == n.namespace {
			return nil
		}
		n.namespace = namespace
		if c.accountsKnown {
			n.namespace = namespace.WithAccounts(n.accounts)
		}
		return n.appendWorkloads(nil)
	})
}

// SetNode stores a node.
func (c *Cache) SetNode(name string, node *model.Node) {
	c.mu.Lock()
	node = node.Following(c.nodes[name], time.Now())
	same := reflect.DeepEqual(c.nodes[name], node)
	if !same {
		if c.nodesShared.Swap(false) {
			c.nodes = maps.Clone(c.nodes)
		}
		c.nodes[name] = node
		if node == nil {
			delete(c.nodes, name)
			delete(c.moves, name)
		}
	}
	c.mu.Unlock()
	if !same {
		c.DependencyChanged.Publish(DependencyChange{Concerns: func(model.Ref) bool { return true }})
	}
}

// Workloads names every workload, and perhaps some that Workload finds incomplete.
func (c *Cache) Workloads() []model.Ref {
	c.mu.RLock()
	defer c.mu.RUnlock()
	var refs []model.Ref
	for _, n := range c.namespaces {
		refs = n.appendWorkloads(refs)
	}
	return refs
}

// Namespace returns a namespace, or nil.
func (c *Cache) Namespace(name string) *model.Namespace {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.namespaces[name]; n != nil {
		return n.namespace
	}
	return nil
}

// Nodes returns a snapshot of the nodes.
func (c *Cache) Nodes() map[string]*model.Node {
	c.mu.RLock()
	defer c.mu.RUnlock()
	c.nodesShared.Store(true)
	return c.nodes
}

// WatchFailing tells that a watch is failing, so that what the cache has may be out of date.
func (c *Cache) WatchFailing() bool { return c.watchFailing.Load() }

// OnReadyNode tells whether a pod that a selector matches, and that is not terminating, has a node that is ready.
func (c *Cache) OnReadyNode(namespace string, selector labels.Selector) bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.namespaces[namespace]; n != nil {
		for _, pod := range n.pods {
			if node := c.nodes[pod.Node]; node != nil && node.Ready && !pod.Terminating && selector.Matches(&pod.View.Labels) {
				return true
			}
		}
	}
	return false
}

// Owners lists the owners in a namespace.
func (c *Cache) Owners(namespace string) []*model.Owner {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.namespaces[namespace]; n != nil {
		return slices.Collect(maps.Values(n.owners))
	}
	return nil
}

func (n *namespaced) appendWorkloads(refs []model.Ref) []model.Ref {
	for _, owner := range n.owners {
		if owner.Workload() == owner.Ref {
			refs = append(refs, owner.Ref)
		}
	}
	for ref := range n.members {
		if !model.IsOwnerKind(ref.GroupKind) {
			refs = append(refs, ref)
		}
	}
	for ref := range n.operated {
		if len(n.members[ref]) == 0 {
			refs = append(refs, ref)
		}
	}
	for _, pod := range n.pods {
		if pod.StandsAlone() {
			refs = n.appendWorkloadOf(refs, pod)
		}
	}
	return refs
}

func removeFrom[K, V comparable](index map[K][]V, key K, value V) {
	if rest := slices.DeleteFunc(index[key], func(v V) bool { return v == value }); len(rest) > 0 {
		index[key] = rest
	} else {
		delete(index, key)
	}
}
