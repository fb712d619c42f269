package heal

import (
	"fmt"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

func cannotRestart(c *candidate, ch *choice) objection {
	if obstacle := c.restartObstacle(); ch.restarts() && obstacle != "" {
		return ch.explain("%s", obstacle)
	}
	return none
}

func (f *facts) restartObstacle() string {
	orEvict := "or set remediation.mode to Evict."
	if f.Count(isReady) == 1 && f.called() {
		orEvict = "or add a replica and set remediation.mode to Evict."
	}
	if f.Root == nil || f.Root.Rollout == nil {
		next := "Set remediation.mode to Auto or Evict, or replace its pods yourself"
		if f.Count(isReady) == 1 { // Auto would keep it
			next = "Replace its pod yourself" + f.orAcceptDowntime("Evict")
		}
		return fmt.Sprintf("%s has no rollout that the controller can start. %s.", f.Ref, next)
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

// called tells that the API server calls the workload's pods. A gap in those is one in every request that it calls them for.
func (f *facts) called() bool {
	return f.Count(func(pod *compliance.Pod) bool { return f.Requirements().Calls(f.Ref.Namespace, pod.View.Labels) }) > 0
}

// keepsAPod is Auto's promise to keep the workload serving. Every mode makes it to a webhook.
func (c *candidate) keepsAPod() bool { return c.mode() == v1alpha1.ModeAuto || c.called() }

// orAcceptDowntime ends a sentence of advice.
func (f *facts) orAcceptDowntime(modes string) string {
	if f.called() {
		return ". The API server calls these pods, so no mode accepts their downtime"
	}
	return ", or set remediation.mode to " + modes + " to accept downtime"
}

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
	surge := onlyDeploymentsSurge
	if c.GroupKind == model.KindDeployment {
		surge = "Only the modes Auto and Restart start a new pod first."
	}
	return because("Pod %s is the last ready pod. %s Add a replica%s.", ch.victims[0].Name, surge, c.orAcceptDowntime(modes))
}

func (c *candidate) rolloutLeavesNoPod(ch *choice) objection {
	if !c.keepsAPod() || !c.anyReady() || c.Root.Rollout.MinAvailable > 0 {
		return none
	}
	next := "Give it a RollingUpdate strategy with maxUnavailable below its replicas"
	if c.GroupKind != model.KindDeployment && c.Replicas() == 1 {
		next = "Add a replica"
	}
	return ch.explain("A rollout of %s would leave no pod ready. %s%s.", c.Ref, next, c.orAcceptDowntime("Restart"))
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
