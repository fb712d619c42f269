// Package cache turns watches into the compact records of package model, and
// groups those into workloads.
package cache

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Surroundings is a change that bears on healing but on no verdict: to a budget, a node or a pause.
type Surroundings struct {
	// Namespace is empty for a node or a pause.
	Namespace string
	Concerns  func(model.Ref) bool
}

// Cache is safe for concurrent use. A nil record removes an object.
type Cache struct {
	// Both are published outside the lock.
	WorkloadChanged     model.Topic[model.Ref]
	SurroundingsChanged model.Topic[Surroundings]

	mu         sync.RWMutex
	namespaces map[string]*namespaced
	// nodes is copied before a change if a snapshot shares it.
	nodes         map[string]*model.Node
	nodesShared   atomic.Bool
	accountsKnown bool
	// podsVersion is the resource version up to which every change to a pod is here.
	podsVersion atomic.Pointer[string]
	// blind tells that the nodes cannot be watched, as while the API server is away.
	blind atomic.Bool
}

// namespaced holds one namespace. Objects arrive in any order, the namespace's own included.
type namespaced struct {
	name      string
	namespace *model.Namespace
	owners    map[ownerKey]*model.Owner
	// members lists, by workload, the owners below its top.
	members map[model.Ref][]*model.Owner
	pods    map[string]*model.Pod
	podsOf  map[types.UID][]*model.Pod
	// operated lists the pods that operators control, by workload.
	operated map[model.Ref][]*model.Pod
	// budgets is replaced on each change, and sorted by name.
	budgets []*model.Budget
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
	return &Cache{namespaces: map[string]*namespaced{}, nodes: map[string]*model.Node{}}
}

// edit changes a namespace's records, and announces the workloads that change returns.
func (inv *Cache) edit(namespace string, change func(*namespaced) []model.Ref) {
	inv.mu.Lock()
	s := inv.namespaces[namespace]
	if s == nil {
		s = &namespaced{name: namespace, owners: map[ownerKey]*model.Owner{}, members: map[model.Ref][]*model.Owner{}, pods: map[string]*model.Pod{}, podsOf: map[types.UID][]*model.Pod{}, operated: map[model.Ref][]*model.Pod{}}
		inv.namespaces[namespace] = s
	}
	changed := change(s)
	if s.namespace == nil && len(s.owners)+len(s.pods)+len(s.budgets)+len(s.accounts) == 0 {
		delete(inv.namespaces, namespace)
	}
	inv.mu.Unlock()
	for _, ref := range slices.Compact(changed) {
		inv.WorkloadChanged.Publish(ref)
	}
}

// SetPod stores a pod, which it takes over.
func (inv *Cache) SetPod(key Key, pod *model.Pod) {
	inv.edit(key.Namespace, func(s *namespaced) []model.Ref {
		old := s.pods[key.Name]
		if pod != nil && old != nil {
			if pod.Share(old); *pod == *old {
				return nil
			}
		}
		var changed []model.Ref
		if old != nil {
			changed = s.appendWorkloadOf(changed, old)
			delete(s.pods, key.Name)
			if old.Controller != nil {
				removeFrom(s.podsOf, old.Controller.UID, old)
				removeFrom(s.operated, old.Controller.In(s.name), old)
			}
		}
		if pod == nil {
			return changed
		}
		if pod.Controller != nil {
			siblings := s.podsOf[pod.Controller.UID]
			if len(siblings) > 0 && (old == nil || pod.View != old.View) {
				pod.Share(siblings[len(siblings)-1])
			} else if owner := s.owners[keyOf(pod.Controller.In(s.name))]; old == nil && owner != nil {
				pod.View = pod.View.Sharing(owner.Template)
			}
			s.podsOf[pod.Controller.UID] = append(siblings, pod)
		}
		if pod.Operated() {
			ref := pod.Controller.In(s.name)
			s.operated[ref] = append(s.operated[ref], pod)
		}
		s.pods[pod.Name] = pod
		return s.appendWorkloadOf(changed, pod)
	})
}

// appendWorkloadOf adds nothing for a pod whose owner is not known: the owner announces itself when it comes.
func (s *namespaced) appendWorkloadOf(refs []model.Ref, pod *model.Pod) []model.Ref {
	if !pod.Retried() {
		return append(refs, model.Ref{GroupKind: model.KindPod, Namespace: s.name, Name: pod.Name})
	}
	if pod.Operated() {
		return append(refs, pod.Controller.In(s.name))
	}
	if owner := s.owners[keyOf(pod.Controller.In(s.name))]; owner != nil {
		return append(refs, owner.Workload())
	}
	return refs
}

// SetOwner stores an owner, which it takes over.
func (inv *Cache) SetOwner(ref model.Ref, owner *model.Owner) {
	inv.edit(ref.Namespace, func(s *namespaced) (changed []model.Ref) {
		old := s.owners[keyOf(ref)]
		if old != nil {
			delete(s.owners, keyOf(ref))
			removeFrom(s.members, old.Workload(), old)
			changed = append(changed, old.Workload())
		}
		if owner == nil {
			return changed
		}
		owner.Namespace = s.name
		workload := owner.Workload()
		if old != nil {
			owner.Template, owner.Self = owner.Template.Sharing(old.Template), owner.Self.Sharing(old.Self)
		}
		s.owners[keyOf(owner.Ref)] = owner
		s.shareWithin(workload, owner)
		if workload != ref {
			s.members[workload] = append(s.members[workload], owner)
		}
		return append(changed, workload)
	})
}

// shareWithin makes an owner that is not yet announced use the memory of its workload's other owners.
func (s *namespaced) shareWithin(workload model.Ref, owner *model.Owner) {
	// A CronJob may have thousands of Jobs, so only the latest few are looked at.
	members := s.members[workload]
	for _, other := range append(slices.Clip(members[max(0, len(members)-10):]), s.owners[keyOf(workload)]) {
		if other == nil || other == owner {
			continue
		}
		if owner.Parent != nil && other.Parent != nil && *owner.Parent == *other.Parent {
			owner.Parent = other.Parent
		}
		if owner.Template != nil && other.Template != nil && owner.TemplateHash == other.TemplateHash && owner.Template.Cached.Load() == nil {
			owner.Template = owner.Template.Sharing(other.Template)
			if owner.Self != nil && owner.Self.Cached.Load() == nil {
				owner.Self = &model.PodView{Object: owner.Self.Object.Sharing(owner.Template.Object)}
			}
		}
	}
}

// SetNamespace stores a namespace.
func (inv *Cache) SetNamespace(name string, namespace *model.Namespace) {
	if holdOf(namespace) != inv.NamespaceHold(name) {
		// It may be the controller's own, whose mark pauses every workload.
		defer inv.SurroundingsChanged.Publish(Surroundings{Concerns: func(model.Ref) bool { return true }})
	}
	inv.edit(name, func(s *namespaced) []model.Ref {
		if namespace = namespace.Following(s.namespace, time.Now(), maps.Values(s.pods)); namespace == s.namespace {
			return nil
		}
		if s.namespace = namespace; inv.accountsKnown {
			s.namespace = namespace.WithAccounts(s.accounts)
		}
		return s.appendWorkloads(nil)
	})
}

// SetBudget stores a disruption budget.
func (inv *Cache) SetBudget(key Key, budget *model.Budget) {
	var selectors []labels.Selector
	inv.edit(key.Namespace, func(s *namespaced) []model.Ref {
		budgets := slices.Clone(s.budgets)
		i, found := slices.BinarySearchFunc(budgets, key.Name, func(b *model.Budget, name string) int { return strings.Compare(b.Name, name) })
		if found {
			selectors = append(selectors, budgets[i].Selector)
			budgets = slices.Delete(budgets, i, i+1)
		}
		if budget != nil {
			selectors = append(selectors, budget.Selector)
			budgets = slices.Insert(budgets, i, budget)
		}
		s.budgets = budgets
		return nil
	})
	selected := sync.OnceValue(func() []model.Ref { return inv.selected(key.Namespace, selectors) })
	inv.SurroundingsChanged.Publish(Surroundings{key.Namespace, func(ref model.Ref) bool { return slices.Contains(selected(), ref) }})
}

// selected lists the workloads with a pod that any of the selectors matches.
func (inv *Cache) selected(namespace string, selectors []labels.Selector) (refs []model.Ref) {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	s := inv.namespaces[namespace]
	if s == nil {
		return nil
	}
	for _, siblings := range s.podsOf {
		var unmatched *model.PodView // replicas that look alike share it
		for _, pod := range siblings {
			if pod.View != unmatched && slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(&pod.View.Labels) }) {
				refs = s.appendWorkloadOf(refs, pod)
				break
			}
			unmatched = pod.View
		}
	}
	return refs
}

// SetNode stores a node.
func (inv *Cache) SetNode(name string, node *model.Node) {
	inv.mu.Lock()
	same := reflect.DeepEqual(inv.nodes[name], node)
	if !same {
		if inv.nodesShared.Swap(false) {
			inv.nodes = maps.Clone(inv.nodes)
		}
		if inv.nodes[name] = node; node == nil {
			delete(inv.nodes, name)
		}
	}
	inv.mu.Unlock()
	if !same {
		inv.SurroundingsChanged.Publish(Surroundings{Concerns: func(model.Ref) bool { return true }})
	}
}

// Workloads names every workload, and perhaps some that Workload finds incomplete.
func (inv *Cache) Workloads() []model.Ref {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	var refs []model.Ref
	for _, s := range inv.namespaces {
		refs = s.appendWorkloads(refs)
	}
	return refs
}

// Namespace returns a namespace, or nil.
func (inv *Cache) Namespace(name string) *model.Namespace {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	if s := inv.namespaces[name]; s != nil {
		return s.namespace
	}
	return nil
}

// Nodes returns a snapshot of the nodes.
func (inv *Cache) Nodes() map[string]*model.Node {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	inv.nodesShared.Store(true)
	return inv.nodes
}

// Blind tells that what the cache has may be out of date.
func (inv *Cache) Blind() bool { return inv.blind.Load() }

// OnReadyNode tells whether a pod that a selector matches, and that is not ending, has a node that is ready.
func (inv *Cache) OnReadyNode(namespace string, selector labels.Selector) bool {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	if s := inv.namespaces[namespace]; s != nil {
		for _, pod := range s.pods {
			if node := inv.nodes[pod.Node]; node != nil && node.Ready && !pod.Terminating && selector.Matches(&pod.View.Labels) {
				return true
			}
		}
	}
	return false
}

// Owners lists the owners in a namespace.
func (inv *Cache) Owners(namespace string) []*model.Owner {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	if s := inv.namespaces[namespace]; s != nil {
		return slices.Collect(maps.Values(s.owners))
	}
	return nil
}

func (s *namespaced) appendWorkloads(refs []model.Ref) []model.Ref {
	for _, owner := range s.owners {
		if owner.Workload() == owner.Ref {
			refs = append(refs, owner.Ref)
		}
	}
	for ref := range s.members {
		if !model.IsOwnerKind(ref.GroupKind) {
			refs = append(refs, ref)
		}
	}
	for ref := range s.operated {
		if len(s.members[ref]) == 0 {
			refs = append(refs, ref)
		}
	}
	for _, pod := range s.pods {
		if !pod.Retried() {
			refs = s.appendWorkloadOf(refs, pod)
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
