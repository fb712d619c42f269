package heal

import (
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// mightNotBeReplaced stops all healing of the candidate while an evicted pod might not come back.
func mightNotBeReplaced(c *candidate) objection {
	owner := c.owner
	if !owner.Observed {
		return because("Kubernetes has not yet acted on the latest change to %s. Healing goes on once it has.", owner)
	}
	for _, short := range c.MissingReplicas {
		if c.blocked || short.Owner.Refusal != "" {
			return because("%s is waiting to create pods that were refused. Healing goes on once it has them; `kubectl describe` shows the refusal.", short.Owner)
		}
	}
	surplus := c.Count(func(pod *compliance.Pod) bool { return pod.Owner == owner }) > owner.Replicas
	switch {
	case owner.Traits().Numbered:
		// An unready violator blocks the scaling itself, and must go first.
		surplus = len(c.unreadyVictims()) == 0 && c.Count((*compliance.Pod).Condemned) > 0
	case owner.Traits().PerNode:
		if surplus && (!owner.Rollout.Behind || !owner.Rollout.Surges) {
			return because("%s has more pods than its status wants, so an evicted one might not come back. If that lasts, add any annotation to it, which makes Kubernetes count its nodes again.", c.Ref)
		}
		surplus = false
	case c.reinject:
		surplus = false
	}
	if surplus || c.GroupKind == model.KindDeployment && len(c.Sets) == 1 && c.Replicas() != c.Root.Replicas {
		return because("%s is being scaled. Healing goes on once it has the pods that it wants.", c.Ref)
	}
	return none
}

// rolling tells whether a rollout is unfinished. It compares templates and pods, since an owner's status trails both.
func (f *facts) rolling() bool {
	switch {
	case f.Root == nil || f.GroupKind == model.KindDeployment:
		var live []*model.Owner
		for _, set := range f.Sets {
			if set.Owner != nil && !set.Owner.Operator && (set.Owner.Replicas > 0 || slices.ContainsFunc(set.Pods, func(pod *model.Pod) bool { return !pod.Terminating })) {
				live = append(live, set.Owner)
			}
		}
		return len(live) > 1 || len(live) == 1 && f.Root != nil && (!live[0].SameTemplate(f.Root) || live[0].RestartedAt() != f.Root.RestartedAt())
	case f.Root.Rollout != nil && !f.Root.Rollout.OnDelete:
		return f.Count(func(pod *compliance.Pod) bool { return pod.OldRevision }) > 0
	}
	return false
}

func rolloutUnfinished(c *candidate, ch *choice) objection {
	// New pods that are unready for want of the sidecar would block the rollout for ever.
	blocksRollout := func(pod *compliance.Pod) bool { return !pod.Ready && pod.Owner.SameTemplate(c.Root) }
	if !c.rolling() || ch.unready && !ch.refused() || c.reinject && c.Count(blocksRollout) > 0 {
		return none
	}
	message := fmt.Sprintf("A rollout of %s is unfinished, so its ready pods are left alone. Let it finish or undo it, and healing goes on.", c.Ref)
	if ch.unready {
		return because("%s Its unready pods cannot be evicted: %s", message, ch.refusal.cause)
	}
	for _, pod := range c.violators() {
		if !pod.Ready && comesBackOld(pod) {
			return because("%s Pod %s would come back from the old revision, which cannot be probed; set spec.updateStrategy.rollingUpdate.partition to 0 to change that.", message, pod.Name)
		}
	}
	return objection{message: message}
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
func noPodOfThisRevision(c *candidate, ch *choice) objection {
	if ch.restarts() || len(ch.victims) > 0 {
		return none
	}
	violators := c.violators()
	if i := slices.IndexFunc(violators, func(pod *compliance.Pod) bool { return pod.Ready || comesBackOld(pod) }); i >= 0 {
		return because("The replacement of pod %s would be of another revision, and healing deploys no changes. Replace the pod when you want that revision.", violators[i].Name)
	}
	return because("%s would not recreate pod %s yet: it waits for the pods before it. Find out why those are not ready.", c.Ref, violators[0].Name)
}

func othersUnavailable(_ *candidate, ch *choice) objection { return ch.awaitedPods }

// awaitedPods delays a ready pod's eviction until nothing is terminating and all other wanted pods are available.
func (c *candidate) awaitedPods(victim *compliance.Pod) objection {
	if pod := c.terminating(); pod != nil {
		return because("No ready pod is evicted while pod %s is terminating. If that lasts, look at its finalizers and its node.", pod.Name)
	}
	others := c.Count(func(pod *compliance.Pod) bool { return pod != victim && c.Available(pod) })
	if lacking := c.Replicas() - 1 - others; lacking > 0 {
		return because("No ready pod is evicted until all others are available, and %s is short of %s. If that lasts, find out why they are not ready.", c.Ref, text.Count(lacking, "available pod")).until(c.NextAvailable())
	}
	return none
}

func operatorLacksPod(c *candidate) objection {
	if c.operatorLacksPod {
		return because("%s has just lost a pod, and may be replacing it. Healing goes on shortly.", c.Ref)
	}
	return none
}
