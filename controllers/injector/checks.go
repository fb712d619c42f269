package injector

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	// CheckWidth is how many workloads must lack the sidecar before a check calls it an outage.
	CheckWidth = 3
	// SettleTime is how long the API server may take to follow a change that we have seen.
	SettleTime = time.Second
	// recheckInterval is for an outage that no workload waits on.
	recheckInterval = 5 * time.Second
)

// checks is what is known of the probes that are made although no workload asks for one.
type checks struct {
	// The latest check began at began, under this generation of the requirement. began is zero if it had no workload.
	generation int64
	began      time.Time
	byCanary   bool
	// workloads are those of the latest check. The first is probed, and the others are its references.
	workloads []model.ProbeRequest
	// answered is when a check last had a verdict, or the first began. lastCanary is when one last needed a canary.
	answered, lastCanary time.Time
	// failed tells that the API server gave the latest check no answer. unchecked says why checks show nothing.
	failed    bool
	unchecked string
}

func (c *checks) haveVerdicts() bool { return !c.began.IsZero() && c.unchecked == "" }

func (c *checks) answer(now time.Time) {
	if !c.began.IsZero() {
		c.answered, c.failed, c.unchecked = now, false, ""
	}
}

// CheckDue returns when the next check is due, or zero for not until further notice. underWay tells that
// the latest has yet to answer, and waitedFor that workloads wait for the injector, and so are probed anyway.
func (h *Health) CheckDue(r *model.Requirement, underWay, waitedFor bool, now time.Time) time.Time {
	c, byCanary, settled := &h.checks, r.Spec().Injector.Probe == v1alpha1.ProbeCanary, h.changed.Add(SettleTime)
	switch {
	case byCanary && !h.changed.IsZero() && c.began.Before(settled):
		return settled // a canary is costly, so the change must settle first
	case c.began.IsZero() || c.generation != r.Generation:
		return now
	case c.began.Before(settled):
		return c.began.Add(SettleTime) // also past a check that hangs
	case underWay, h.doubting(func(d *doubt) bool { return d.byCheck }):
		return time.Time{}
	case !byCanary && (c.failed || h.state == Down && !waitedFor):
		return c.began.Add(recheckInterval)
	}
	return c.began.Add(r.CheckInterval())
}

// BeginCheck returns the probe to make, given the workloads whose turn it is. There must be at least one.
func (h *Health) BeginCheck(r *model.Requirement, turn []model.ProbeRequest, now time.Time) model.ProbeRequest {
	c := &h.checks
	if c.generation != r.Generation {
		h.pods.injectorChanged()
	}
	if c.began.IsZero() {
		c.answered, c.unchecked = now, ""
	}
	c.generation, c.began, c.byCanary = r.Generation, now, r.Spec().Injector.Probe == v1alpha1.ProbeCanary
	requests := h.checkOrder(turn)
	for n := range requests {
		requests[n].Purpose, requests[n].DryRunOnly = model.AsReference, !c.byCanary && now.Sub(c.lastCanary) < model.CanaryInterval
	}
	check := requests[0]
	check.Purpose, c.workloads = model.ToCheck, requests
	delete(h.flapping.changes, seriesOf(check)) // two checks that differ show an outage or its end
	return check
}

// checkOrder starts with the workload whose turn it is. Next comes the one that last got the sidecar, so that
// skipped workloads are no outage. In an outage the one that showed the cause is first, so that the cause stays the same.
func (h *Health) checkOrder(turn []model.ProbeRequest) (requests []model.ProbeRequest) {
	width, all := CheckWidth, turn[:1]
	if h.state == Down {
		width, all = CheckWidth-1, []model.ProbeRequest{h.outage.diagnosed, turn[0]}
	}
	served := h.workloads.referencesBesides(turn[0].Workload)
	for _, request := range slices.Concat(all, served[:min(1, len(served))], turn[1:]) {
		same := func(other model.ProbeRequest) bool { return other.Workload == request.Workload }
		if len(requests) == width || slices.ContainsFunc(requests, same) {
			continue
		}
		if n := slices.IndexFunc(turn, same); n >= 0 {
			request = turn[n] // which is newer
		}
		requests = append(requests, request)
	}
	return requests
}

// NothingToCheck lets the last good result stand for one interval. It returns when that ends, or zero if it has.
func (h *Health) NothingToCheck(r *model.Requirement, now time.Time) (expiresAt time.Time) {
	h.StopChecks()
	h.checks.unchecked = "No workload has a template that needs the injector, so there is nothing to test the injector with."
	if h.state != Injecting {
		return time.Time{}
	}
	expiresAt = h.lastInjected.Add(r.CheckInterval())
	if expiresAt.After(now) {
		return expiresAt
	}
	h.apply(expired, now)
	return time.Time{}
}

// StopChecks notes that no check will follow. One that is under way keeps its references.
func (h *Health) StopChecks() {
	h.checks = checks{workloads: h.checks.workloads, lastCanary: h.checks.lastCanary}
}

// checkShowedNothing takes the first result of a check in which no workload had a verdict.
func (h *Health) checkShowedNothing(first Observation) {
	c, failedBefore := &h.checks, h.checks.failed
	c.failed = first.Result.Outcome == model.Failed
	switch {
	case first.Result.ByRule && first.Request.DryRunOnly:
		// Only canaries can tell, so the latest stands.
	case c.failed && !failedBefore && !c.byCanary:
		// It is repeated in a moment.
	default:
		h.forbidden = first.Result.Outcome == model.Forbidden
		if h.state == Injecting {
			h.apply(expired, first.Result.Began)
		}
		if c.unchecked == "" { // the first stands, since each workload's error names that workload
			c.unchecked = "The workloads that were tried could not be probed, so it is not known whether the injector works. One dry run failed with " + text.Quote(first.Result.Detail) + "."
		}
	}
}
