package inventory

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
)

// Workload is a snapshot of one workload and its surroundings.
type Workload struct {
	Ref
	APIVersion string
	UID        types.UID
	Space      *Namespace
	// Top is nil for a pod that stands alone, and for a foreign owner of ReplicaSets.
	Top *Owner
	// Sets lists the direct owners that have or want pods, newest first.
	Sets []Set
	// Current has the template that the workload's next pods come from. It is nil for a lone pod.
	Current *Owner
	// Budgets are all those of the namespace.
	Budgets []*Budget
	// Nodes holds only those that may keep a pod from being replaced.
	Nodes map[string]*Node
}

// Set is a direct owner with its pods, sorted by name. Owner is nil for a pod that stands alone.
type Set struct {
	Owner *Owner
	Pods  []*Pod
}

// Workload returns a snapshot, or nil if there is no such workload, or it or its namespace is being deleted.
func (inv *Inventory) Workload(ref Ref) *Workload {
	w := inv.collect(ref)
	if w == nil {
		return nil
	}
	slices.SortFunc(w.Sets, func(a, b Set) int { return newestFirst(a.Owner, b.Owner) })
	for _, set := range w.Sets {
		slices.SortFunc(set.Pods, func(a, b *Pod) int { return strings.Compare(a.Name, b.Name) })
	}
	return w
}

func newestFirst(a, b *Owner) int {
	return cmp.Or(cmp.Compare(b.Created, a.Created), strings.Compare(a.Name, b.Name))
}

func (inv *Inventory) collect(ref Ref) *Workload {
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	s := inv.spaces[ref.Namespace]
	if s == nil || s.namespace == nil {
		return nil
	}
	inv.nodesShared.Store(true)
	w := &Workload{Ref: ref, Space: s.namespace, Budgets: s.budgets, Nodes: inv.nodes}
	members := s.members[ref]
	switch {
	case ref.GroupKind == KindPod:
		pod := s.pods[ref.Name]
		if pod == nil || !standsAlone(pod) {
			return nil
		}
		w.APIVersion, w.UID, w.Sets = "v1", pod.UID, []Set{{Pods: []*Pod{pod}}}
		return w
	case IsOwnerKind(ref.GroupKind):
		w.Top = s.owners[ref]
		if w.Top == nil || w.Top.Workload() != ref {
			return nil
		}
		w.APIVersion, w.UID, w.Current = w.Top.APIVersion(), w.Top.UID, w.Top
		if MakesPods(ref.GroupKind) {
			w.Sets = []Set{{w.Top, slices.Clone(s.podsOf[w.UID])}}
		}
	case len(members) > 0:
		// After a rollback the newest is history.
		w.Current = slices.MinFunc(members, func(a, b *Owner) int {
			return cmp.Or(cmp.Compare(min(b.Wanted, 1), min(a.Wanted, 1)), newestFirst(a, b))
		})
		w.APIVersion, w.UID = w.Current.Parent.APIVersion, w.Current.Parent.UID
	default:
		return nil
	}
	for _, owner := range members {
		// Another UID is a namesake that was deleted, whose leftovers are being collected.
		if pods := s.podsOf[owner.UID]; owner.Parent.UID == w.UID && (owner.Wanted > 0 || len(pods) > 0) {
			w.Sets = append(w.Sets, Set{owner, slices.Clone(pods)})
		}
	}
	return w
}
