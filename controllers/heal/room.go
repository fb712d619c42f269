package heal

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// maxLookups bounds the pods without room that one decision passes over, and the nodes whose pods it reads.
const maxLookups = 64

// room is whether the replacements of a choice can be placed.
type room struct {
	objection
	// needs is what was taken to restrict nothing, since it has not been looked up.
	needs Needs
	// tiedTo names the nodes that the replacements cannot do without.
	tiedTo []string
}

func noRoom(c *candidate) objection { return c.room.objection }

func unknownRoom(c *candidate) Needs { return c.room.needs }

// placer forecasts where a candidate's replacements can go, and gathers what it would have to look up.
// It does so only where they plainly cannot: free capacity is left out, since autoscalers add it.
type placer struct {
	facts
	*model.Placement
	resources *model.Resources
	perNode   bool
	spreads   []*spread
	needs     Needs
	// misfits remembers Placement.Misfit by node.
	misfits map[string]string
}

func (c *candidate) newPlacer() *placer {
	p := &placer{facts: c.facts, resources: c.probe.Resources, perNode: c.owner.Traits().PerNode, misfits: map[string]string{}}
	if len(c.Nodes) > 0 {
		p.Placement = c.probe.Placement
	}
	return p
}

// firstWithRoom returns the index of a pod that can be evicted, or -1.
func (p *placer) firstWithRoom(pods []*compliance.Pod) int {
	return slices.IndexFunc(pods[:min(len(pods), maxLookups)], func(pod *compliance.Pod) bool {
		return !(&replacement{placer: p, old: pod}).obstacle().applies()
	})
}

// fitsItsOwnNode tells that a pod's replacement needs no room that another replacement might take.
func (p *placer) fitsItsOwnNode(pod *compliance.Pod, victims []*compliance.Pod) bool {
	if p.Placement == nil {
		return true
	}
	r := replacement{placer: p, old: pod}
	claims := r.ownClaims()
	contested := slices.ContainsFunc(victims, func(other *compliance.Pod) bool { return other.Node == pod.Node }) && r.needsRoomOn(pod.Node, claims)
	return !contested && !r.claimObstacle(claims).applies() && r.unfitAtHome(claims) == ""
}

// findRoom keeps the ready pods of a choice whose replacements plainly cannot be placed.
func (c *candidate) findRoom(p *placer) (found room) {
	ch := &c.choice
	if c.takesNoReadyPod() || p.Placement == nil || ch.restarts() && c.restartObstacle() != "" {
		return found
	}
	if p.perNode && ch.restarts() && c.Root.Rollout.Surges && p.HostPort != 0 {
		return room{objection: because("%s starts each new pod beside the old one, which has host port %d. Set its maxSurge to 0, or remediation.mode to Auto.", c.Ref, p.HostPort)}
	}
	for _, r := range c.toBePlaced(p) {
		if o := r.obstacle(); o.applies() {
			return room{objection: ch.explain("%s", o.message).until(o.ends), needs: p.needs}
		}
		if len(found.tiedTo) < maxShares && r.needsRoomOn(r.old.Node, r.ownClaims()) {
			found.tiedTo = model.AddName(found.tiedTo, r.old.Node)
		}
	}
	found.needs = p.needs
	return found
}

func (c *candidate) toBePlaced(p *placer) (all []*replacement) {
	if !c.choice.restarts() {
		for _, pod := range c.choice.victims {
			all = append(all, &replacement{placer: p, old: pod})
		}
		return all
	}
	for _, pod := range c.Pods {
		if !observed.Wanted(pod) || !pod.Ready {
			continue
		}
		// Where no old pod may go first, a new one must run beside it. All would meet the same.
		if !p.perNode && len(all) == 0 && c.Root.Rollout.MinAvailable >= c.Root.Replicas {
			all = append(all, &replacement{placer: p, old: pod, restart: true, surge: true})
		}
		all = append(all, &replacement{placer: p, old: pod, restart: true})
	}
	return all
}

// needsRoomOn tells that the replacement asks for resources, and is tied to a node: no other like it would do.
func (r *replacement) needsRoomOn(name string, claims map[string]model.Claim) bool {
	node := r.Nodes[name]
	switch {
	case node == nil, r.OtherScheduler, r.resources == nil, r.resources.Requests == model.Compute{}:
		return false
	case r.perNode, r.NodeName != "":
		return true
	}
	twin := node.Twin(name)
	matches, _ := r.NodeAffinity.Match(twin)
	return !matches || unreachable(claims, twin) != ""
}

// tooFull says what a node that the replacement is tied to lacks for it even without the old pod, or is empty.
func (r *replacement) tooFull(name string, claims map[string]model.Claim) string {
	if !r.needsRoomOn(name, claims) {
		return ""
	}
	occupants, known := r.occupants[name]
	leaving, what := []types.UID{r.old.UID}, "the pod with its sidecar"
	if r.restart && !r.perNode {
		for _, pod := range r.Pods {
			if pod != r.old && pod.Node == name && observed.Wanted(pod) {
				leaving, what = append(leaving, pod.UID), "all the workload's pods there with their sidecars"
			}
		}
	}
	if lacking := r.resources.Lacks(r.Nodes[name], occupants, leaving...); lacking != "" {
		return fmt.Sprintf("has too little %s for %s", lacking, what)
	}
	if !known && len(r.occupants)+len(r.needs.Nodes) < 2*maxLookups {
		r.needs.Nodes = model.AddName(r.needs.Nodes, name)
	}
	return ""
}
