package cache

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Workload returns a snapshot, or nil if there is no such workload, or it or its namespace is being deleted.
func (inv *Cache) Workload(ref model.Ref) *model.Workload {
	w := inv.collect(ref)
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

func (inv *Cache) collect(ref model.Ref) *model.Workload {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	s := inv.namespaces[ref.Namespace]
	if s == nil || s.namespace == nil {
		return nil
	}
	inv.nodesShared.Store(true)
	w := &model.Workload{Ref: ref, Namespace: s.namespace, Budgets: s.budgets, Nodes: inv.nodes}
	members := s.members[ref]
	switch {
	case ref.GroupKind == model.KindPod:
		pod := s.pods[ref.Name]
		if pod == nil || pod.Retried() {
			return nil
		}
		w.APIVersion, w.UID, w.Sets = "v1", pod.UID, []model.Set{{Pods: []*model.Pod{pod}}}
		return w
	case model.IsOwnerKind(ref.GroupKind):
		w.Root = s.owners[keyOf(ref)]
		if w.Root == nil || w.Root.Workload() != ref {
			return nil
		}
		w.APIVersion, w.UID, w.Current = w.Root.APIVersion(), w.Root.UID, w.Root
		if model.MakesPods(ref.GroupKind) {
			w.Sets = []model.Set{{Owner: w.Root, Pods: slices.Clone(s.podsOf[w.UID])}}
		}
	case len(members) > 0:
		// After a rollback the newest is history.
		w.Current = slices.MinFunc(members, func(a, b *model.Owner) int {
			return cmp.Or(cmp.Compare(min(b.Replicas, 1), min(a.Replicas, 1)), newestFirst(a, b))
		})
		w.APIVersion, w.UID = w.Current.Parent.APIVersion, w.Current.Parent.UID
	case len(s.operated[ref]) == 0:
		return nil
	}
	if pods := s.operated[ref]; len(pods) > 0 {
		set := model.OperatorSet(ref, pods)
		if w.Sets = append(w.Sets, set); w.Current == nil {
			w.APIVersion, w.UID, w.Current = set.Pods[0].Controller.APIVersion, set.Owner.UID, set.Owner
		}
	}
	for _, owner := range members {
		// Another UID is a namesake that was deleted, whose leftovers are being collected.
		if pods := s.podsOf[owner.UID]; owner.Parent.UID == w.UID && (owner.Replicas > 0 || len(pods) > 0) {
			w.Sets = append(w.Sets, model.Set{Owner: owner, Pods: slices.Clone(pods)})
		}
	}
	return w
}
