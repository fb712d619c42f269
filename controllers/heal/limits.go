package heal

import (
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// turnRecheck is a backstop: those that wait for their turn are reconciled when it comes.
const turnRecheck = 10 * time.Second

func workloadBackingOff(c *candidate) string {
	if notBefore := c.result.Record.NotBefore; notBefore != nil && c.until(notBefore.Time) {
		return fmt.Sprintf("%s Healing resumes at %s. To resume at once, delete this report or change the pod template.", model.LastFailure(&c.result.Record), clock(notBefore.Time))
	}
	return ""
}

func requirementStopped(c *candidate, v violation) string {
	until := c.Limits[v.Requirement.Name].StoppedUntil
	if until.IsZero() {
		return ""
	}
	c.waitFor(v.Requirement)
	c.requeueAt(until)
	return fmt.Sprintf("Healing failed in several workloads, so SidecarRequirement %s has stopped until %s. It will then try one workload at a time. Read the attempts in the reports that say BackingOff. To resume at once, delete those reports.",
		v.Requirement.Name, clock(until))
}

// brokenByHealing keeps a sidecar that breaks the application from costing a second ready pod.
func brokenByHealing(c *candidate, ch *choice) string {
	if c.result.Record.Failures == 0 || ch.unready {
		return ""
	}
	toBeHealed := func(v compliance.Violation) bool { return v.Requirement.Mode() != v1alpha1.ModeReport }
	for _, pod := range c.Pods {
		if counts(pod) && !pod.Ready && !slices.ContainsFunc(pod.Violations, toBeHealed) {
			return ch.explain("%s No ready pod is touched while pod %s, which has its sidecar, is not ready. Find out why that pod is not ready.", model.LastFailure(&c.result.Record), pod.Name)
		}
	}
	return ""
}

// notItsTurn looks for a requirement of the chosen mode whose limits admit the disruption, and notes it in the choice.
func notItsTurn(c *candidate, ch *choice) (message string) {
	pods := int32(1)
	if ch.restarts() {
		pods = c.live()
	}
	mode := c.mode()
	candidates := slices.DeleteFunc(c.violated(), func(r *model.Requirement) bool { return r.Mode() != mode })
	for _, r := range candidates {
		if message = c.overLimit(r, pods); message == "" {
			ch.by = r
			return ""
		}
	}
	c.waitFor(candidates...)
	return message
}

func (c *candidate) overLimit(r *model.Requirement, pods int32) string {
	switch limit, spec := c.Limits[r.Name], r.Spec().Remediation; {
	case !c.anyMissing() && limit.Urgent:
		return fmt.Sprintf("SidecarRequirement %s heals missing sidecars before outdated ones. This workload's turn will come.", r.Name)
	case !limit.Slot:
		return fmt.Sprintf("SidecarRequirement %s is healing as many workloads as it may at once. This one's turn will come; raise remediation.maxConcurrentWorkloads (%d) to go faster.", r.Name, spec.MaxConcurrentWorkloads)
	case limit.ClusterFull > 0:
		return fmt.Sprintf("The cluster has %s being healed, or still short of pods after a failed attempt. That is the limit for all requirements together. This one's turn will come; raise the controller's --max-concurrent-workloads to go faster.", text.Count(limit.ClusterFull, "workload"))
	case !limit.Admits(pods):
		c.requeueAt(limit.MoreAt)
		return fmt.Sprintf("SidecarRequirement %s has disrupted as many pods as it may in a minute. This workload's turn will come; raise remediation.maxPodsPerMinute (%d) to go faster.", r.Name, spec.MaxPodsPerMinute)
	}
	return ""
}

func (c *candidate) waitFor(requirements ...*model.Requirement) {
	for _, r := range requirements {
		c.result.WaitsFor = addName(c.result.WaitsFor, r.Name)
	}
	c.result.Urgently = c.result.Urgently || c.anyMissing()
	c.result.Risk = c.risk()
	c.requeueAt(c.Now.Add(turnRecheck))
}

// stand says which limits the workload counts against.
func (p *planner) stand() {
	s, record, last := &p.result.SlotUse, &p.result.Record, p.lastAttempt()
	p.running()
	if last == nil {
		return
	}
	short := p.count(isReady) < p.wantedAfter(last)
	unproven := slices.ContainsFunc(p.unprovenBy(last), func(t trial) bool { return !p.requirementProven(t.Requirement, t.sidecars) })
	switch last.Outcome {
	case v1alpha1.OutcomePending:
		// After a stop, the next workload waits to hear how this one fares.
		retried := last.SoakingSince != nil && slices.ContainsFunc(last.Requirements, func(name string) bool { return p.Limits[name].OneAtATime })
		s.Occupies = !p.onlyWaits || short || retried || unproven && !last.Unready
		s.Trial = !last.Unready && (!p.onlyWaits || unproven)
	case v1alpha1.OutcomeFailed:
		// When its back-off ends, one more workload may try.
		backingOff := record.NotBefore != nil && p.until(record.NotBefore.Time)
		s.Short = backingOff && short
		s.Trial = backingOff && !last.Unready && (short || unproven || last.TakenBack)
	default:
		reason := p.result.Healing.Reason
		s.Between = reason == v1alpha1.ReasonEvicting || reason == v1alpha1.ReasonRestarting
		s.Trial = last.Outcome == v1alpha1.OutcomeHealed && !last.Unready && unproven && p.until(last.FinishedAt.Add(p.soakOf(last)+model.HealingBackoff.First))
	}
}
