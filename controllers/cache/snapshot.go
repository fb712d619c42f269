package cache

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Workload returns a snapshot, or nil if there is no such workload, or it or its namespace is being deleted.
func (c *Cache) Workload(ref model.Ref) *model.Workload {
	w := c.collect(ref)
	if w == nil {
		return nil
	}
	slices.SortFunc(w.Sets, func(a, b model.Set) int { return newestFirst(a.Owner, b.Owner) })
	for _, set := range w.Sets {
		slices.SortFunc(set.Pods, func(a, b *model.Pod) int { return strings.Compare(a.Name, b.Name) })
	}
	return w
}

func newestFirst(a, b *model.Owner) int {
	return cmp.Or(cmp.Compare(b.Created, a.Created), strings.Compare(a.Name, b.Name))
}

func (c *Cache) collect(ref model.Ref) *model.Workload {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.collectIn(c.namespaces[ref.Namespace], ref)
}

// collectIn needs the lock.
func (c *Cache) collectIn(n *namespaced, ref model.Ref) *model.Workload {
	if n == nil || n.namespace == nil {
		return nil
	}
	c.nodesShared.Store(true)
	w := &model.Workload{Ref: ref, Namespace: n.namespace, Budgets: n.budgets, Quotas: n.quotas, Ended: n.ended, Nodes: c.nodes}
	members := n.members[ref]
	switch {
	case ref.GroupKind == model.KindPod:
		pod := n.pods[ref.Name]
		if pod == nil || !pod.StandsAlone() {
			return nil
		}
		w.APIVersion, w.UID, w.Sets = "v1", pod.UID, []model.Set{{Pods: []*model.Pod{pod}}}
		return w
	case model.IsOwnerKind(ref.GroupKind):
		w.Root = n.owners[keyOf(ref)]
		if w.Root == nil || w.Root.Workload() != ref {
			return nil
		}
		w.APIVersion, w.UID, w.Current = w.Root.APIVersion(), w.Root.UID, w.Root
		if model.MakesPods(ref.GroupKind) {
			w.Sets = []model.Set{{Owner: w.Root, Pods: slices.Clone(n.podsOf[w.UID])}}
		}
	case len(members) > 0:
		// After a rollback the newest ReplicaSet is scaled to zero, so those with replicas come first.
		w.Current = slices.MinFunc(members, func(a, b *model.Owner) int {
			return cmp.Or(cmp.Compare(min(b.Replicas, 1), min(a.Replicas, 1)), newestFirst(a, b))
		})
		w.APIVersion, w.UID = w.Current.Parent.APIVersion, w.Current.Parent.UID
	case len(n.operated[ref]) == 0:
		return nil
	}
	if pods := n.operated[ref]; len(pods) > 0 {
		set := model.OperatorSet(ref, pods)
		w.Sets = append(w.Sets, set)
		if w.Current == nil {
			w.APIVersion, w.UID, w.Current = set.Pods[0].Controller.APIVersion, set.Owner.UID, set.Owner
		}
	}
	for _, owner := range members {
		// Another UID is that of a deleted workload of the same name, whose dependents await the garbage collector.
		if pods := n.podsOf[owner.UID]; owner.Parent.UID == w.UID && (owner.Replicas > 0 || len(pods) > 0) {
			w.Sets = append(w.Sets, model.Set{Owner: owner, Pods: slices.Clone(pods)})
		}
	}
	w.Top = n.topOf(w)
	return w
}
