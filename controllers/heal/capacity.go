package heal

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// sparePods is how many more such pods a node must have room for, so that several workloads may count on it at once.
	sparePods = 2
	// One decision reads the pods of so many nodes, and finds so many others too full before it gives up.
	maxNodesRead, maxNodesTried = 128, 32
	// schedulerBackoff is how long the scheduler may wait before it tries a Pending pod on a node that has opened.
	schedulerBackoff = 10 * time.Second
)

func (f *facts) rolloutKeepsAllPods() bool {
	return f.Root != nil && f.Root.Rollout != nil && f.Root.Rollout.MinAvailable >= f.Root.Replicas
}

// tiedTo tells that no other node like this one would do.
func (r *replacement) tiedTo(name string, claims map[string]model.Claim) bool {
	if r.perNode || r.NodeName != "" {
		return true
	}
	twin := r.Nodes[name].Twin(name)
	matches, _ := r.NodeAffinity.Match(twin)
	return !matches || unreachable(claims, twin) != ""
}

// countsOn tells that the replacement needs a node's free capacity. A rollout that keeps
// all its pods does not, unless it would preempt: it costs nothing while its new pod waits for an autoscaler.
func (r *replacement) countsOn(name string, claims map[string]model.Claim) bool {
	if r.Placement == nil || r.Nodes[name] == nil || r.OtherScheduler || r.resources == nil || r.resources.Requests == (model.Compute{}) {
		return false
	}
	return !r.restart || !r.rolloutKeepsAllPods() || r.resources.Preempts || r.tiedTo(name, claims)
}

// scarceOn tells that another workload's replacement could take the room on a node that this one needs.
func (r *replacement) scarceOn(name string, claims map[string]model.Claim) bool {
	return r.countsOn(name, claims) &&
		(r.tiedTo(name, claims) || r.resources.RoomOn(r.Nodes[name], r.occupants[name]).Lacks(r.resources.Requests, sparePods) != "")
}

// tooFull says what a node lacks for the replacement even without the old pod, or is empty.
func (r *replacement) tooFull(name string, claims map[string]model.Claim) string {
	if !r.countsOn(name, claims) {
		return ""
	}
	if r.awaited(name) {
		return "has just become schedulable, so Pending pods get its room first"
	}
	leaving, pods, what := []types.UID{r.old.UID}, 1+r.guests[name], "the pod with its sidecar"
	for _, pod := range r.alongside {
		if pod != r.old && pod.Node == name {
			leaving, what = append(leaving, pod.UID), "all the workload's pods there with their sidecars"
			if !r.moved[pod.UID] {
				pods++
			}
		}
	}
	node, requests := r.Nodes[name], r.resources.Requests
	now, freed := r.resources.RoomOn(node, r.occupants[name]), r.resources.RoomOn(node, r.occupants[name], leaving...)
	if lacking := freed.Lacks(requests, pods); lacking != "" {
		return fmt.Sprintf("has too little %s for %s", lacking, what)
	}
	// One that is created while the old pod is still there would not wait for its room.
	if lacking := now.Lacks(requests, 1); lacking != "" && r.resources.Preempts && r.old.Owner.Traits().Eager {
		return fmt.Sprintf("has too little %s for one more pod, which would preempt another", lacking)
	}
	r.read(name)
	if now.Lacks(requests, pods) == "" {
		return ""
	}
	// Pods that wait to be scheduled are ahead of it.
	r.read(model.NoNode)
	if lacking := r.resources.Left(name, now, freed, r.occupants[model.NoNode]).Lacks(requests, pods); lacking != "" {
		return fmt.Sprintf("has too little %s for %s and the Pending pods that would take its place", lacking, what)
	}
	return ""
}

// awaited tells that a node has just opened, perhaps for the very pods that are still Pending.
func (p *placer) awaited(name string) bool {
	node := p.Nodes[name]
	if p.Now.Sub(node.Opened.Time()) > schedulerBackoff {
		return false
	}
	p.read(model.NoNode) // before the node's own, so that a pod which is placed in between is in one of them
	return slices.ContainsFunc(p.occupants[model.NoNode], func(o model.Occupant) bool { return o.Placement.Misfit(name, node) == "" })
}

// read asks for a node's pods, unless they are known or too many nodes' are.
func (p *placer) read(name string) {
	if _, known := p.occupants[name]; !known && len(p.occupants)+len(p.needs.Nodes) < maxNodesRead {
		p.needs.Nodes = model.AddName(p.needs.Nodes, name)
	}
}
