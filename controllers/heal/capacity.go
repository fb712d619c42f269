package heal

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// sparePods is how many more such pods a node must have room for, so that several workloads may count on it at once.
const sparePods = 2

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
	leaving, what := []types.UID{r.old.UID}, "the pod with its sidecar"
	if r.restart && !r.perNode {
		for _, pod := range r.Pods {
			if pod != r.old && pod.Node == name && observed.Wanted(pod) {
				leaving, what = append(leaving, pod.UID), "all the workload's pods there with their sidecars"
			}
		}
	}
	node, requests, pods := r.Nodes[name], r.resources.Requests, len(leaving)+r.guests[name]
	if r.surge && r.resources.Preempts {
		leaving, pods, what = nil, 1, "one more pod, which would preempt another"
	}
	now, freed := r.resources.RoomOn(node, r.occupants[name]), r.resources.RoomOn(node, r.occupants[name], leaving...)
	if lacking := freed.Lacks(requests, pods); lacking != "" {
		return fmt.Sprintf("has too little %s for %s", lacking, what)
	}
	if !r.read(name) && name != r.old.Node && len(r.occupants) >= maxLookups {
		return "was not read"
	}
	if now.Lacks(requests, pods) == "" {
		return ""
	}
	// Pods that wait to be scheduled are ahead of it.
	r.read(model.NoNode)
	if lacking := r.resources.Left(now, freed, r.occupants[model.NoNode]).Lacks(requests, pods); lacking != "" {
		return fmt.Sprintf("has too little %s for %s and the Pending pods that would take its place", lacking, what)
	}
	return ""
}

// read tells whether a node's pods are known. If not it asks for them, up to a bound: lower for nodes that are only tried.
func (r *replacement) read(name string) bool {
	limit := maxLookups
	if name == r.old.Node || name == model.NoNode {
		limit *= 2
	}
	_, known := r.occupants[name]
	if !known && len(r.occupants)+len(r.needs.Nodes) < limit {
		r.needs.Nodes = model.AddName(r.needs.Nodes, name)
	}
	return known
}
