package cache

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// maxOwnerDepth ends the climb where owners form a cycle.
	maxOwnerDepth = 8
	// childPatience is how long a new pod is expected to get a workload, as its siblings have.
	childPatience = 10 * time.Minute
)

// replaced returns a sorted list with the record of a name set or, if that is nil, removed. It also returns the old record.
func replaced[R any](sorted []*R, name string, record *R, nameOf func(*R) string) (next []*R, old *R) {
	next = slices.Clone(sorted)
	i, found := slices.BinarySearchFunc(next, name, func(r *R, name string) int { return strings.Compare(nameOf(r), name) })
	if found {
		old, next = sorted[i], slices.Delete(next, i, i+1)
	}
	if record != nil {
		next = slices.Insert(next, i, record)
	}
	return next, old
}

// SetBudget stores a disruption budget.
func (c *Cache) SetBudget(key Key, budget *model.Budget) {
	var old *model.Budget
	c.edit(key.Namespace, func(n *namespaced) []model.Ref {
		n.budgets, old = replaced(n.budgets, key.Name, budget, func(b *model.Budget) string { return b.Name })
		return nil
	})
	var selectors []labels.Selector
	for _, b := range []*model.Budget{old, budget} {
		if b != nil {
			selectors = append(selectors, b.Selector)
		}
	}
	selected := sync.OnceValue(func() []model.Ref { return c.selected(key.Namespace, selectors...) })
	c.DependencyChanged.Publish(DependencyChange{key.Namespace, func(ref model.Ref) bool { return slices.Contains(selected(), ref) }})
}

// SetQuota stores a ResourceQuota. It changes with every pod, so those that wait for room look again by themselves.
func (c *Cache) SetQuota(key Key, quota *model.Quota) {
	c.edit(key.Namespace, func(n *namespaced) []model.Ref {
		n.quotas, _ = replaced(n.quotas, key.Name, quota, func(q *model.Quota) string { return q.Name })
		return nil
	})
}

// selected lists the workloads with a pod that any of the selectors matches.
func (c *Cache) selected(namespace string, selectors ...labels.Selector) (refs []model.Ref) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	n := c.namespaces[namespace]
	if n == nil {
		return nil
	}
	for _, siblings := range n.podsOf {
		var unmatched *model.PodView // replicas that look alike share it
		for _, pod := range siblings {
			if pod.View != unmatched && slices.ContainsFunc(selectors, func(selector labels.Selector) bool { return selector.Matches(&pod.View.Labels) }) {
				refs = n.appendWorkloadOf(refs, pod)
				break
			}
			unmatched = pod.View
		}
	}
	return refs
}

// topOf climbs from a workload to its highest known owner, through pods too. It is zero unless that may own other workloads.
func (n *namespaced) topOf(w *model.Workload) model.Ref {
	if len(n.owned) == 0 {
		return model.Ref{}
	}
	top := w.Ref
	for range maxOwnerDepth {
		var parent *model.Controller
		if pod := n.pods[top.Name]; top.GroupKind == model.KindPod && pod != nil {
			parent = pod.Controller
		} else if owner := n.owners[keyOf(top)]; owner != nil {
			parent = owner.Parent
		}
		if parent == nil {
			break
		}
		top = parent.In(n.name)
	}
	if top == w.Ref && len(n.ownedBy(w)) == 0 {
		return model.Ref{}
	}
	return top
}

// ownedBy lists the workloads that a workload or one of its pods controls.
func (n *namespaced) ownedBy(w *model.Workload) []*model.Owner {
	owned := slices.Clone(n.owned[w.Ref])
	for _, set := range w.Sets {
		for _, pod := range set.Pods {
			owned = append(owned, n.owned[podRef(n.name, pod)]...)
		}
	}
	return owned
}

func podRef(namespace string, pod *model.Pod) model.Ref {
	return model.Ref{GroupKind: model.KindPod, Namespace: namespace, Name: pod.Name}
}

// shortPeer returns another workload that shares a budget or the top owner with this one, and lacks a ready pod.
// It is the same one for as long as that lasts. If there is none, it returns the fleeting one that had its pods last.
func (c *Cache) shortPeer(w *model.Workload, now time.Time) model.Peer {
	var peers []model.Peer
	add := func(peer *model.Workload, shares string) {
		// A Job's pods need never be ready.
		if peer == nil || peer.Ref == w.Ref || peer.Current == nil || !peer.Current.Traits().Recreates && !peer.IsOperator() {
			return
		}
		if !peer.Whole() {
			peers = append(peers, model.Peer{Ref: peer.Ref, Shares: shares})
		} else if at := seenReady(peer); at != 0 && peer.Fleeting() {
			peers = append(peers, model.Peer{Ref: peer.Ref, Shares: shares, ReadyAt: at})
		}
	}
	for _, budget := range w.BudgetsOfPods() {
		for _, ref := range c.coveredBy(w.Ref.Namespace, budget) {
			add(c.collect(ref), model.SharedBudget+budget.Name)
		}
	}
	if w.Top.Name != "" {
		for _, member := range c.family(w.Top) {
			add(member, w.Top.String())
			if pod := c.childless(member, now); pod != nil {
				peers = append(peers, model.Peer{Ref: podRef(member.Ref.Namespace, pod), Shares: w.Top.String()})
			}
		}
	}
	if len(peers) == 0 {
		return model.Peer{}
	}
	latest := func(p model.Peer) model.Instant { return cmp.Or(p.ReadyAt, math.MaxInt64) }
	return slices.MinFunc(peers, func(a, b model.Peer) int {
		return cmp.Or(cmp.Compare(latest(b), latest(a)), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	})
}

// PeerUnder is that for all the workloads of a top owner.
func (c *Cache) PeerUnder(top model.Ref, now time.Time) model.Peer {
	return c.shortPeer(&model.Workload{Top: top}, now)
}

func seenReady(w *model.Workload) (last model.Instant) {
	for _, set := range w.Sets {
		for _, pod := range set.Pods {
			last = max(last, pod.SeenReady)
		}
	}
	return last
}

// coveredBy also finds, by its template, a workload that has lost all of its pods.
func (c *Cache) coveredBy(namespace string, budget *model.Budget) []model.Ref {
	refs := c.selected(namespace, budget.Selector)
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.namespaces[namespace]; n != nil {
		for _, owner := range n.owners {
			if owner.Replicas > 0 && owner.Template != nil && owner.Traits().Child.Empty() && len(n.podsOf[owner.UID]) == 0 && budget.Selector.Matches(&owner.Template.Labels) {
				refs = append(refs, owner.Workload())
			}
		}
	}
	return refs
}

// family lists the workloads at and below an owner.
func (c *Cache) family(top model.Ref) (members []*model.Workload) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	n := c.namespaces[top.Namespace]
	if n == nil {
		return nil
	}
	refs := []model.Ref{top}
	for i := 0; i < len(refs); i++ { // the list grows
		w := c.collectIn(n, refs[i])
		if w != nil {
			members = append(members, w)
		}
		for _, owner := range n.ownedBy(cmp.Or(w, &model.Workload{Ref: refs[i]})) {
			if !slices.Contains(refs, owner.Ref) {
				refs = append(refs, owner.Ref)
			}
		}
	}
	return members
}

// childless returns a new pod that controls no workload yet, where another pod of its workload does.
// A LeaderWorkerSet's group has no workers until then.
func (c *Cache) childless(w *model.Workload, now time.Time) (young *model.Pod) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	n, parents := c.namespaces[w.Ref.Namespace], false
	for _, set := range w.Sets {
		for _, pod := range set.Pods {
			switch {
			case n != nil && slices.ContainsFunc(n.owned[podRef(n.name, pod)], func(o *model.Owner) bool { return o.Parent.UID == pod.UID }):
				parents = true
			case now.Sub(pod.Created.Time()) < childPatience && (young == nil || pod.Name < young.Name):
				young = pod
			}
		}
	}
	if !parents {
		return nil
	}
	return young
}

func (c *Cache) podsIn(namespace string) []*model.Pod {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if n := c.namespaces[namespace]; n != nil {
		return slices.Collect(maps.Values(n.pods))
	}
	return nil
}

func (c *Cache) movesOn(node string) uint64 {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.moves[node]
}
