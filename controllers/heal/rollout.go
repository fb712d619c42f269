package heal

import (
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// mightNotBeReplaced holds everything while an evicted pod might not come back.
func mightNotBeReplaced(c *candidate) string {
	owner := c.owner
	if !owner.Observed {
		return fmt.Sprintf("Kubernetes has not yet acted on the latest change to %s. Healing goes on once it has.", owner)
	}
	for _, short := range c.MissingReplicas {
		if c.blocked() || short.Owner.Refusal != "" {
			return fmt.Sprintf("%s is waiting to create pods that were refused. Healing goes on once it has them; `kubectl describe` shows the refusal.", short.Owner)
		}
	}
	surplus := c.count(func(pod *compliance.Pod) bool { return pod.Owner == owner }) > owner.Replicas
	switch {
	case owner.Traits().Numbered:
		// An unready violator holds up the scaling itself, and must go first.
		surplus = len(c.unreadyVictims()) == 0 && c.count((*compliance.Pod).Condemned) > 0
	case owner.Traits().PerNode:
		if surplus && (!owner.Rollout.Behind || !owner.Rollout.Surges) {
			return fmt.Sprintf("%s has more pods than its status wants, so an evicted one might not come back. If that lasts, add any annotation to it, which makes Kubernetes count its nodes again.", c.Ref)
		}
		surplus = false
	case c.reinject:
		surplus = false
	}
	if surplus || c.GroupKind == model.KindDeployment && len(c.Sets) == 1 && c.replicas() != c.Root.Replicas {
		return fmt.Sprintf("%s is being scaled. Healing goes on once it has the pods that it wants.", c.Ref)
	}
	return ""
}

// rolling tells whether a rollout is unfinished. It compares templates and pods, since an owner's status trails both.
func (p *planner) rolling() bool {
	switch {
	case p.Root == nil || p.GroupKind == model.KindDeployment:
		var live []*model.Owner
		for _, set := range p.Sets {
			if set.Owner != nil && !set.Owner.Operator && (set.Owner.Replicas > 0 || slices.ContainsFunc(set.Pods, func(pod *model.Pod) bool { return !pod.Terminating })) {
				live = append(live, set.Owner)
			}
		}
		return len(live) > 1 || len(live) == 1 && p.Root != nil && (!live[0].SameTemplate(p.Root) || live[0].RestartedAt() != p.Root.RestartedAt())
	case p.Root.Rollout != nil && !p.Root.Rollout.OnDelete:
		return p.count(func(pod *compliance.Pod) bool { return pod.OldRevision }) > 0
	}
	return false
}

func rolloutUnfinished(c *candidate, ch *choice) string {
	// New pods that are unready for want of the sidecar would hold the rollout up for ever.
	holdsItUp := func(pod *compliance.Pod) bool { return !pod.Ready && pod.Owner.SameTemplate(c.Root) }
	if !c.rolling() || ch.unready && !ch.refused() || c.reinject && c.count(holdsItUp) > 0 {
		return ""
	}
	message := fmt.Sprintf("A rollout of %s is unfinished, so its ready pods are left alone. Let it finish or undo it, and healing goes on.", c.Ref)
	if ch.unready {
		return message + " Its unready pods cannot be evicted: " + ch.refusal.cause
	}
	for _, pod := range c.violators() {
		if !pod.Ready && comesBackOld(pod) {
			return fmt.Sprintf("%s Pod %s would come back from the old revision, which cannot be probed; set spec.updateStrategy.rollingUpdate.partition to 0 to change that.", message, pod.Name)
		}
	}
	return message
}

// otherRevision tells whether an eviction would also deploy a change. A lone
// ReplicaSet or ReplicationController has no revisions, so its images tell.
func (c *candidate) otherRevision(pod *compliance.Pod) bool {
	if pod.OldRevision || c.Root != pod.Owner || c.Root.Rollout != nil {
		return pod.OldRevision
	}
	for name := range pod.Owner.Template.Images() {
		placeholder := slices.ContainsFunc(pod.Violations, func(v compliance.Violation) bool { return slices.Contains(v.Names, name) })
		if running, ok := pod.View.Image(name); !ok || !placeholder && !model.SameImage(running, c.probe.Containers[name]) {
			return true
		}
	}
	return false
}

// noPodOfThisRevision says why no violator at all can be evicted.
func noPodOfThisRevision(c *candidate, ch *choice) string {
	if ch.restarts() || len(ch.victims) > 0 {
		return ""
	}
	violators := c.violators()
	if i := slices.IndexFunc(violators, func(pod *compliance.Pod) bool { return pod.Ready || comesBackOld(pod) }); i >= 0 {
		return fmt.Sprintf("The replacement of pod %s would be of another revision, and healing deploys no changes. Replace the pod when you want that revision.", violators[i].Name)
	}
	return fmt.Sprintf("%s would not recreate pod %s yet: it waits for the pods before it. Find out why those are not ready.", c.Ref, violators[0].Name)
}

func othersUnavailable(c *candidate, ch *choice) string { return c.awaitedPods(ch) }

// awaitedPods holds a ready pod's eviction until nothing is terminating and all other wanted pods are available.
func (c *candidate) awaitedPods(ch *choice) string {
	if ch.restarts() || ch.unready || len(ch.victims) == 0 {
		return ""
	}
	if pod := c.terminating(); pod != nil {
		return fmt.Sprintf("No ready pod is evicted while pod %s is terminating. If that lasts, look at its finalizers and its node.", pod.Name)
	}
	others := c.count(func(pod *compliance.Pod) bool { return pod != ch.victims[0] && c.available(pod) })
	if lacking := c.replicas() - 1 - others; lacking > 0 {
		c.requeueAt(c.nextAvailable())
		return fmt.Sprintf("No ready pod is evicted until all others are available, and %s is short of %s. If that lasts, find out why they are not ready.", c.Ref, text.Count(lacking, "available pod"))
	}
	return ""
}
