package heal

import (
	"fmt"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

func cannotRestart(c *candidate, ch *choice) objection {
	if obstacle := c.restartObstacle(); ch.restarts() && obstacle != "" {
		return ch.explain("%s", obstacle)
	}
	return none
}

func (f *facts) restartObstacle() string {
	const orEvict = "or set remediation.mode to Evict."
	if f.Root == nil || f.Root.Rollout == nil {
		modes := "Auto or Evict"
		if f.Count(isReady) == 1 { // Auto would keep it
			modes = "Evict to accept downtime"
		}
		return fmt.Sprintf("%s has no rollout that the controller can start. Set remediation.mode to %s, or replace its pods yourself.", f.Ref, modes)
	}
	switch r := f.Root.Rollout; {
	case r.Paused:
		return fmt.Sprintf("%s is paused. Resume it with `kubectl rollout resume`, %s", f.Ref, orEvict)
	case r.OnDelete:
		return fmt.Sprintf("%s has the update strategy OnDelete, so a restart replaces no pod. Change the strategy, %s", f.Ref, orEvict)
	case r.Partition > 0:
		return fmt.Sprintf("%s has a partition of %d, so a restart would not replace the pods with lower ordinals. Lower the partition to 0, %s", f.Ref, r.Partition, orEvict)
	case f.record.RestartReverted:
		return fmt.Sprintf("Something that manages %s reverted the restart, so it is not restarted again. Restart it through that owner, %s", f.Ref, orEvict)
	}
	return ""
}

func restartRejected(c *candidate, ch *choice) objection {
	if rejection := c.rejections[ch.action]; ch.restarts() && c.Now.Before(rejection.until) {
		return because("The API server refused the restart: %s. Remove that obstacle; it is tried again in a while.", text.Quote(rejection.message)).until(rejection.until)
	}
	return none
}

const onlyDeploymentsSurge = "Only a Deployment can start a new pod first."

// takesLastReadyPod is Auto's promise to keep the workload serving.
func takesLastReadyPod(c *candidate, ch *choice) objection {
	switch {
	case ch.restarts() && ch.refused() && !ch.last:
		return none // it stands in for an eviction that a budget refuses, and that is the reason to show
	case ch.restarts():
		return c.rolloutLeavesNoPod(ch)
	case !ch.last:
		return none
	case ch.awaitedPods.applies():
		return because("Pod %s is the only one that is ready. %s", ch.victims[0].Name, ch.awaitedPods.message)
	}
	modes := "Evict"
	if c.restartObstacle() == "" {
		modes += " or Restart"
	}
	return because("Pod %s is the last ready pod. %s Add a replica, or set remediation.mode to %s to accept downtime.", ch.victims[0].Name, onlyDeploymentsSurge, modes)
}

func (c *candidate) rolloutLeavesNoPod(ch *choice) objection {
	if c.mode() != v1alpha1.ModeAuto || !c.anyReady() || c.Root.Rollout.MinAvailable > 0 {
		return none
	}
	return ch.explain("A rollout of %s would leave no pod ready. Give it a RollingUpdate strategy with maxUnavailable below its replicas, or set remediation.mode to Restart to accept downtime.", c.Ref)
}

func (c *candidate) rolloutBreaksBudget(ch *choice) objection {
	if !c.anyReady() {
		return none
	}
	kept := c.Root.Rollout.MinAvailable
	budget := c.budgetAbove(kept)
	switch {
	case budget == nil:
		return none
	case budget.Failure != "":
		return because("%s %s", cannotCount(budget), mendBudget)
	}
	return ch.explain("A rollout of %s keeps only %s available, too few for PodDisruptionBudget %s. Lower the rollout's maxUnavailable, or allow a disruption in the budget.",
		c.Ref, text.Count(kept, "pod"), budget.Name)
}
