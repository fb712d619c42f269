package heal

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

func workloadBackingOff(c *candidate) objection {
	if notBefore := c.record.NotBefore; notBefore != nil && c.Now.Before(notBefore.Time) {
		return because("%s Healing resumes at %s. To resume at once, delete this report or change the pod template.", model.LastFailure(&c.record), observed.Clock(notBefore.Time)).until(notBefore.Time)
	}
	return none
}

func requirementStopped(c *candidate, v violation) objection {
	until := c.limits[v.Requirement.Name].StoppedUntil
	if until.IsZero() {
		return none
	}
	return because("Healing failed in several workloads, so SidecarRequirement %s has stopped until %s. It will then try one workload at a time. Read the attempts in the reports that say BackingOff. To resume at once, delete those reports.",
		v.Requirement.Name, observed.Clock(until)).until(until).untilTurnAt(v.Requirement)
}

// brokenByHealing keeps a sidecar that breaks the application from costing a second ready pod.
func brokenByHealing(c *candidate, ch *choice) objection {
	if r := c.unhealthyReplacement(); r != nil && !ch.unready {
		return ch.explain("No ready pod is touched until pod %s, which has its sidecar, stays ready. Find out why that pod fails.", r.Name)
	}
	if c.record.Failures == 0 || ch.unready {
		return none
	}
	for _, pod := range c.Pods {
		toBeHealed := func(v compliance.Violation) bool { return c.modeOf(pod, v) != v1alpha1.ModeReport }
		if observed.Wanted(pod) && !pod.Ready && !slices.ContainsFunc(pod.Violations, toBeHealed) {
			return ch.explain("%s No ready pod is touched while pod %s, which has its sidecar, is not ready. Find out why that pod is not ready.", model.LastFailure(&c.record), pod.Name)
		}
	}
	return none
}

// podDidNotComeBack outlasts any back-off, or each would cost another pod.
func podDidNotComeBack(c *candidate) objection {
	last := c.lastAttempt()
	if !c.owner.Operator || last == nil || last.Outcome != v1alpha1.OutcomeFailed || c.Live() >= c.wantedAfter(last) {
		return none
	}
	return because("%s has not recreated pod %s, so no other is evicted. Find out why, or take its kind out of remediation.evictOwners. Deleting this report resumes healing.", c.Ref, last.Pods[0].Name)
}

// wantedAfter is how many pods the workload should have once an attempt has worked.
func (f *facts) wantedAfter(attempt *v1alpha1.HealingAttempt) int32 {
	if f.IsOperator() {
		return attempt.ExpectedAvailable + attempt.RemainingViolators
	}
	return f.Replicas()
}
