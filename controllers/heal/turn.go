package heal

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// pace is the requirement whose limits a disruption is made under.
type pace struct {
	// by is nil if none admits it now, and overLimit then says why.
	by        *model.Requirement
	overLimit objection
	// changes is when a requirement that was passed over admits more pods, or zero.
	changes time.Time
}

// choosePace takes the first requirement of the chosen mode whose limits admit the disruption.
func (c *candidate) choosePace() (p pace) {
	pods, ofMode := c.fewestPods(), c.ofMode()
	for _, r := range ofMode {
		o := c.overLimit(r, pods)
		if !o.applies() {
			return pace{by: r, changes: p.changes}
		}
		p.overLimit, p.changes = o.untilTurnAt(ofMode...), model.Sooner(p.changes, o.ends)
	}
	return p
}

// fewestPods is the least that the chosen disruption can take.
func (c *candidate) fewestPods() int32 {
	if c.choice.restarts() {
		return c.Live()
	}
	return 1
}

func notItsTurn(c *candidate) objection { return c.pace.overLimit }

func (c *candidate) overLimit(r *model.Requirement, pods int32) objection {
	limit, spec := c.limits[r.Name], r.Spec().Remediation
	switch {
	case !c.anyMissing() && limit.Urgent:
		return because("SidecarRequirement %s heals missing sidecars before outdated ones. This workload's turn will come.", r.Name)
	case !limit.Slot:
		return because("SidecarRequirement %s is healing as many workloads as it may at once. This one's turn will come; raise remediation.maxConcurrentWorkloads (%d) to go faster.", r.Name, spec.MaxConcurrentWorkloads)
	case limit.ClusterFull > 0:
		return because("The cluster has %s being healed, or still short of pods after a failed attempt. That is the limit for all requirements together. This one's turn will come; raise the controller's --max-concurrent-workloads to go faster.", text.Count(limit.ClusterFull, "workload"))
	case !limit.Admits(pods):
		return because("SidecarRequirement %s has disrupted as many pods as it may in a minute. This workload's turn will come; raise remediation.maxPodsPerMinute (%d) to go faster.", r.Name, spec.MaxPodsPerMinute).until(limit.MoreAt)
	}
	return none
}

// risk is foreseen from the mode where nothing has been chosen yet.
func (c *candidate) risk() model.Risk {
	mode, alone := c.mode(), c.Count(isReady) <= 1
	switch {
	case c.choice.restarts(), c.reinject, mode == v1alpha1.ModeRestart, mode == v1alpha1.ModeAuto && alone:
		return model.RiskAllPods
	}
	return c.evictionRisk()
}

func (f *facts) evictionRisk() model.Risk {
	if f.Count(isReady) <= 1 {
		return model.RiskOnlyPod
	}
	return model.RiskSparePod
}

// useSlots says which limits the workload counts against.
func (d *decision) useSlots(attempt outcome) {
	use, record, last := &d.result.SlotUse, &d.record, d.lastAttempt()
	if last == nil {
		return
	}
	for i := range record.Attempts {
		d.timer.Until(model.LostUntil(&record.Attempts[i]))
	}
	short, reason := d.Count(isReady) < d.wantedAfter(last), d.result.Healing.Reason
	// After a stop, the next workload waits to hear how this one fares.
	use.Occupies = last.SoakingSince != nil && slices.ContainsFunc(last.Requirements, func(name string) bool { return d.limits[name].OneAtATime })
	// When its back-off ends, one more workload may try.
	use.Short = record.NotBefore != nil && d.timer.Until(record.NotBefore.Time) && short
	switch last.Outcome {
	case v1alpha1.OutcomePending:
		use.Occupies = use.Occupies || !attempt.onlyWaits || short
		use.Holds, use.Charges = true, last.ReplacedPods < last.DisruptedPods && (last.Action != v1alpha1.HealingEvict || len(last.QuotaCharge) > 0 && d.lacksReplacement(last))
	case v1alpha1.OutcomeFailed:
	default:
		use.Between = reason == v1alpha1.ReasonEvicting || reason == v1alpha1.ReasonRestarting
		use.Holds = last.Outcome == v1alpha1.OutcomeHealed && (use.Between || reason == v1alpha1.ReasonSoaking)
	}
	// A rollout goes on whatever became of its attempt, and only the attempt knows that an operator lacks a pod.
	rollsOn := last.Action != v1alpha1.HealingEvict && last.Outcome != v1alpha1.OutcomeHealed && d.rolling()
	use.Holds = use.Holds || rollsOn || d.unhealthyReplacement() != nil || d.IsOperator() && last.Outcome == v1alpha1.OutcomeFailed && d.Live() < d.wantedAfter(last)
	use.Placed = last.Outcome != v1alpha1.OutcomePending ||
		last.Action == v1alpha1.HealingEvict && !d.lacksReplacement(last) && d.Count(func(pod *compliance.Pod) bool { return pod.Node == "" }) == 0
	use.Stalled = slices.Contains(last.Shares, model.AnyNode) && d.Count(func(pod *compliance.Pod) bool { return pod.Startup().Unschedulable != "" }) > 0
	if d.Fleeting() {
		use.Fleeting = d.Top
	}
}

// lacksReplacement tells that some evicted pod's replacement has yet to be created.
func (f *facts) lacksReplacement(eviction *v1alpha1.HealingAttempt) bool {
	spared := func(pod *compliance.Pod) bool { return slices.Contains(eviction.Pods, pod.Reference()) }
	return f.Live() < f.wantedAfter(eviction) || f.Count(spared) > 0
}
