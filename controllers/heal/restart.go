package heal

import (
	"fmt"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

func cannotRestart(c *candidate, ch *choice) string {
	if obstacle := c.restartObstacle(); ch.restarts() && obstacle != "" {
		return ch.explain("%s", obstacle)
	}
	return ""
}

func (p *planner) restartObstacle() string {
	const orEvict = "or set remediation.mode to Evict."
	if p.Root == nil || p.Root.Rollout == nil {
		modes := "Auto or Evict"
		if p.count(isReady) == 1 { // Auto would keep it
			modes = "Evict to accept downtime"
		}
		return fmt.Sprintf("%s has no rollout that the controller can start. Set remediation.mode to %s, or replace its pods yourself.", p.Ref, modes)
	}
	switch r := p.Root.Rollout; {
	case r.Paused:
		return fmt.Sprintf("%s is paused. Resume it with `kubectl rollout resume`, %s", p.Ref, orEvict)
	case r.OnDelete:
		return fmt.Sprintf("%s has the update strategy OnDelete, so a restart replaces no pod. Change the strategy, %s", p.Ref, orEvict)
	case r.Partition > 0:
		return fmt.Sprintf("%s has a partition of %d, so a restart would not replace the pods with lower ordinals. Lower the partition to 0, %s", p.Ref, r.Partition, orEvict)
	case p.result.Record.RestartReverted:
		return fmt.Sprintf("Something that manages %s reverted the restart, so it is not restarted again. Restart it through that owner, %s", p.Ref, orEvict)
	}
	return ""
}

func restartRejected(c *candidate, ch *choice) string {
	if rejection := c.State.rejections[ch.action]; ch.restarts() && c.until(rejection.until) {
		return fmt.Sprintf("The API server refused the restart: %s. Remove that obstacle; it is tried again in a while.", text.Quote(rejection.message))
	}
	return ""
}

const onlyDeploymentsSurge = "Only a Deployment can start a new pod first."

// takesLastReadyPod is Auto's promise to keep the workload serving.
func takesLastReadyPod(c *candidate, ch *choice) string {
	switch {
	case ch.restarts() && ch.refused() && !ch.last:
		return "" // it stands in for an eviction that a budget refuses, and that is the reason to show
	case ch.restarts():
		return c.rolloutLeavesNoPod(ch)
	case !ch.last:
		return ""
	}
	if waiting := c.awaitedPods(ch); waiting != "" {
		return fmt.Sprintf("Pod %s is the only one that is ready. %s", ch.victims[0].Name, waiting)
	}
	modes := "Evict"
	if c.restartObstacle() == "" {
		modes += " or Restart"
	}
	return fmt.Sprintf("Pod %s is the last ready pod. %s Add a replica, or set remediation.mode to %s to accept downtime.", ch.victims[0].Name, onlyDeploymentsSurge, modes)
}

func (c *candidate) rolloutLeavesNoPod(ch *choice) string {
	if c.mode() != v1alpha1.ModeAuto || !c.anyReady() || c.Root.Rollout.MinAvailable > 0 {
		return ""
	}
	return ch.explain("A rollout of %s would leave no pod ready. Give it a RollingUpdate strategy with maxUnavailable below its replicas, or set remediation.mode to Restart to accept downtime.", c.Ref)
}

func (c *candidate) rolloutBreaksBudget(ch *choice) string {
	if !c.anyReady() {
		return ""
	}
	kept := c.Root.Rollout.MinAvailable
	budget := c.budgetAbove(kept)
	if budget == nil {
		return ""
	}
	return ch.explain("A rollout of %s keeps only %s available, too few for PodDisruptionBudget %s. Lower the rollout's maxUnavailable, or allow a disruption in the budget.",
		c.Ref, text.Count(kept, "pod"), budget.Name)
}

// formerRestart returns the restart annotation of the ReplicaSet that a Deployment's unfinished restart is leaving.
func (p *planner) formerRestart() (stamp string, found bool) {
	if p.GroupKind != model.KindDeployment {
		return "", false
	}
	for _, set := range p.Sets {
		if old := set.Owner; old.Template != nil && old.SameTemplate(p.Root) && old.RestartedAt() != p.Root.RestartedAt() {
			return old.RestartedAt(), true
		}
	}
	return "", false
}

// worthTakingBack tells whether going back does less harm than going on. No
// probe covers it, so it replaces pods that serve only to save more from losing their sidecar.
func (p *planner) worthTakingBack(attempt *v1alpha1.HealingAttempt) bool {
	renewed := func(pod *compliance.Pod) bool {
		return pod.View.Annotations.Get(model.AnnotationRestartedAt) == model.Stamp(attempt)
	}
	if p.count(func(pod *compliance.Pod) bool { return renewed(pod) && (pod.Ready || len(pod.Violations) > 0) }) == 0 {
		return true
	}
	uninjected := p.count(func(pod *compliance.Pod) bool { return renewed(pod) && len(pod.Violations) > 0 })
	atRisk := p.count(func(pod *compliance.Pod) bool { return !renewed(pod) && len(pod.Violations) == 0 })
	if uninjected == 0 || atRisk <= p.count(renewed) {
		return false
	}
	// A violation without a pod stands for all of them.
	_, unprotected := (&candidate{planner: p, violations: []violation{{}}}).run(protections)
	return unprotected
}

// planTakeBack follows from the record and the template, so it is made once, by whichever leader.
func (p *planner) planTakeBack() {
	last := p.lastAttempt()
	if last == nil || !last.TakenBack || p.Root == nil || p.Root.RestartedAt() != model.Stamp(last) {
		return
	}
	if stamp, found := p.formerRestart(); found && p.worthTakingBack(last) && p.access().Restart {
		p.result.TakeBack = &stamp
	}
}
