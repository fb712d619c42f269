package heal

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// maxLookups bounds the pods without room that one decision passes over.
const maxLookups = 64

// room is whether the replacements of a choice can be placed.
type room struct {
	objection
	// needs is what was taken to restrict nothing, since it has not been looked up.
	needs Needs
	// scarce names the nodes whose last room the replacements count on.
	scarce []string
}

func noRoom(c *candidate) objection { return c.room.objection }

func unknownRoom(c *candidate) Needs { return c.room.needs }

// placer forecasts where a candidate's replacements can go, and gathers what it would have to look up.
type placer struct {
	facts
	*model.Placement
	resources *model.Resources
	perNode   bool
	spreads   []*spread
	needs     Needs
	// misfits remembers Placement.Misfit by node.
	misfits map[string]string
	// newestFirst has the nodes, once one is looked for.
	newestFirst []string
	// moved has the pods whose replacements are to go to another node, and guests counts those by that node.
	moved  map[types.UID]bool
	guests map[string]int
}

func (c *candidate) newPlacer() *placer {
	p := &placer{facts: c.facts, resources: c.probe.Resources, perNode: c.owner.Traits().PerNode, misfits: map[string]string{}, moved: map[types.UID]bool{}, guests: map[string]int{}}
	if len(c.Nodes) > 0 {
		p.Placement = c.probe.Placement
	}
	return p
}

// firstWithRoom returns the index of a pod that can be evicted, or -1.
func (p *placer) firstWithRoom(pods []*compliance.Pod) int {
	return slices.IndexFunc(pods[:min(len(pods), maxLookups)], func(pod *compliance.Pod) bool {
		_, obstacle := (&replacement{placer: p, old: pod}).landing()
		return !obstacle.applies()
	})
}

// surgeMayFit tells that nothing but the nodes' capacity keeps a second pod from starting beside this one.
func (p *placer) surgeMayFit(pod *compliance.Pod) bool {
	_, obstacle := (&replacement{placer: p, old: pod, restart: true, surge: true}).landing()
	return !obstacle.applies()
}

// fitsItsOwnNode tells that a pod's replacement needs no room that another replacement might take.
func (p *placer) fitsItsOwnNode(pod *compliance.Pod, victims []*compliance.Pod) bool {
	if p.Placement == nil {
		return true
	}
	r := replacement{placer: p, old: pod, alongside: victims}
	claims := r.ownClaims()
	contested := len(victims) > 0 && r.scarceOn(pod.Node, claims) &&
		(!r.tiedTo(pod.Node, claims) || slices.ContainsFunc(victims, func(other *compliance.Pod) bool { return other.Node == pod.Node }))
	return !contested && !r.claimObstacle(claims).applies() && r.unfitAtHome(claims) == ""
}

// hasPlaceToLose tells that a pod is ready, or may yet be: it has not failed, and is within its deadline. Even one
// that waits for a node may find one that has no room for its sidecar.
func (f *facts) hasPlaceToLose(pod *compliance.Pod) bool {
	return pod.Ready || pod.Restarts == 0 && pod.Startup().Reason == "" && f.Now.Before(f.dueReady(pod))
}

func (f *facts) dueReady(pod *compliance.Pod) time.Time { return pod.Created.Time().Add(f.deadline()) }

// book finds a replacement its node, and keeps the room there from those that follow.
func (p *placer) book(r *replacement) (node string, obstacle objection) {
	node, obstacle = r.landing()
	if !obstacle.applies() && node != r.old.Node && !r.surge {
		p.moved[r.old.UID] = true
		p.guests[node]++
	}
	return node, obstacle
}

// withRoom leaves out the unready pods that would lose their place, unless that leaves none. It books nothing.
func (p *placer) withRoom(unready []*compliance.Pod) (victims []*compliance.Pod) {
	defer clear(p.moved)
	defer clear(p.guests)
	for i, pod := range unready {
		if p.hasPlaceToLose(pod) {
			if passedOver := i - len(victims); passedOver >= maxLookups || len(victims) >= maxVictims {
				continue
			}
			if _, obstacle := p.book(&replacement{placer: p, old: pod, alongside: victims}); obstacle.applies() {
				continue
			}
		}
		victims = append(victims, pod)
	}
	if len(victims) == 0 {
		return unready[:1:1]
	}
	return victims
}

// findRoom keeps the pods of a choice whose replacements plainly cannot be placed.
func (c *candidate) findRoom(p *placer) (found room) {
	ch := &c.choice
	if p.Placement == nil || ch.restarts() && c.restartObstacle() != "" {
		return found
	}
	replacements := c.toBePlaced(p)
	if len(replacements) > 0 && p.perNode && ch.restarts() && c.Root.Rollout.Surges && p.HostPort != 0 {
		return room{objection: because("%s starts each new pod beside the old one, which has host port %d. Set its maxSurge to 0, or remediation.mode to Auto.", c.Ref, p.HostPort)}
	}
	for _, r := range replacements {
		node, o := p.book(r)
		if o.applies() {
			if !r.old.Ready {
				o.ends = model.Sooner(o.ends, c.dueReady(r.old))
			}
			return room{objection: ch.explain("%s", o.message).until(o.ends), needs: p.needs}
		}
		if len(found.scarce) < maxShares && r.scarceOn(node, r.ownClaims()) {
			found.scarce = model.AddName(found.scarce, node)
		}
	}
	found.needs = p.needs
	return found
}

func (c *candidate) toBePlaced(p *placer) (all []*replacement) {
	if !c.choice.restarts() {
		for i, pod := range c.choice.victims {
			if c.hasPlaceToLose(pod) {
				all = append(all, &replacement{placer: p, old: pod, alongside: c.choice.victims[:i]})
			}
		}
		return all
	}
	pods := slices.DeleteFunc(slices.Clone(c.Pods), func(pod *compliance.Pod) bool { return !observed.Wanted(pod) || !c.hasPlaceToLose(pod) })
	var alongside []*compliance.Pod
	if !p.perNode {
		alongside = pods
	}
	for _, pod := range pods {
		// Where no old pod may go first, a new one must run beside it. All would meet the same.
		if !p.perNode && len(all) == 0 && c.rolloutKeepsAllPods() {
			all = append(all, &replacement{placer: p, old: pod, restart: true, surge: true})
		}
		all = append(all, &replacement{placer: p, old: pod, restart: true, alongside: alongside})
	}
	return all
}
