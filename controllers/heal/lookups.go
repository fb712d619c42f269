package heal

import (
	"maps"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Needs names what is not in a workload's snapshot, and what a decision would have read. Without it,
// the decision takes the account to have no rights, and all the rest to restrict nothing.
type Needs struct {
	Access, OwnerOrders, Peer, Neighbours bool
	Claims, Nodes                         []string
	Volumes, Ended                        []v1alpha1.PodReference
}

func (n *Needs) add(more Needs) {
	n.Access, n.OwnerOrders = n.Access || more.Access, n.OwnerOrders || more.OwnerOrders
	n.Peer, n.Neighbours = n.Peer || more.Peer, n.Neighbours || more.Neighbours
	n.Claims, n.Nodes = append(n.Claims, more.Claims...), append(n.Nodes, more.Nodes...)
	n.Volumes, n.Ended = append(n.Volumes, more.Volumes...), append(n.Ended, more.Ended...)
}

// Found is what has been looked up. Each part is nil until a Result needs it.
type Found struct {
	Access      *model.Access
	OwnerOrders *model.Orders
	// OwnerUnread is the error, if that owner could not be read.
	OwnerUnread string
	Peer        *model.Peer
	Neighbours  []*model.Pod
	Claims      map[string]model.Claim
	// Occupants is by node, and Volumes and Ended are by pod.
	Occupants map[string][]model.Occupant
	Volumes   map[types.UID][]model.LocalVolume
	Ended     map[types.UID]bool
}

// Before returns what still holds just before an action. The rest is to be read afresh.
func (f Found) Before(action *Action) Found {
	kept := Found{Access: f.Access, OwnerUnread: f.OwnerUnread, Occupants: maps.Clone(f.Occupants), Volumes: f.Volumes, Ended: f.Ended}
	for _, node := range action.scarce {
		delete(kept.Occupants, node)
		delete(kept.Occupants, model.NoNode)
	}
	return kept
}

// Lookups read what a decision needs, for one workload. A caller whose Input has an answer already may leave its function nil.
type Lookups struct {
	Access func() (*model.Access, error)
	model.Surroundings
}

// Resolve decides, adds to the input what the decision needs, and decides again until it needs nothing.
// It never looks the same thing up twice. Its only error is that of Lookups.Access: any other stops healing, and is shown in the report.
func Resolve(in *Input, lookups Lookups) (Result, error) {
	for {
		result := Decide(*in)
		switch needs := result.Needs; {
		case needs.OwnerOrders:
			orders, err := lookups.OwnerOrders()
			if err != nil {
				in.OwnerUnread = err.Error()
			}
			in.OwnerOrders = &orders
		case needs.Access:
			access, err := lookups.Access()
			if err != nil {
				return result, err
			}
			in.Access = access
		case needs.Peer:
			in.Peer = new(lookups.Peer())
		case needs.Neighbours:
			in.Neighbours = append([]*model.Pod{}, lookups.Neighbours()...)
		case len(needs.Claims)+len(needs.Nodes)+len(needs.Volumes)+len(needs.Ended) > 0:
			in.lookUpEach(needs, lookups)
		default:
			return result, nil
		}
	}
}

func (in *Input) lookUpEach(needs Needs, lookups Lookups) {
	for _, name := range needs.Claims {
		find(in, &in.Claims, name, func() (model.Claim, error) { return lookups.Claim(name), nil })
	}
	for _, node := range needs.Nodes {
		find(in, &in.Occupants, node, func() ([]model.Occupant, error) { return lookups.Occupants(node) })
	}
	for _, pod := range needs.Volumes {
		find(in, &in.Volumes, pod.UID, func() ([]model.LocalVolume, error) { return lookups.Volumes(pod) })
	}
	for _, pod := range needs.Ended {
		find(in, &in.Ended, pod.UID, func() (bool, error) { return lookups.Ended(pod) })
	}
}

// find reads no more after an error, which stops healing.
func find[K comparable, V any](in *Input, found *map[K]V, key K, read func() (V, error)) {
	if *found == nil {
		*found = map[K]V{}
	}
	value, known := (*found)[key]
	if !known && in.ReadError == "" {
		var err error
		if value, err = read(); err != nil {
			in.ReadError = err.Error()
		}
	}
	(*found)[key] = value
}
