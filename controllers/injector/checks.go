package injector

import (
	"cmp"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	// checkWidth is how many workloads a check tries, until one shows something.
	checkWidth = 3
	// recheckInterval is for an outage that no workload waits on, and for a check that a real pod calls for.
	recheckInterval = 5 * time.Second
	// A workload that is skipped may not be the only one, so this many more checks follow it, a second apart.
	furtherChecks = 3
)

// checks is what is known of the probes that are made although no workload asks for one.
type checks struct {
	// These are from the requirement. interval is zero for no checks.
	interval   time.Duration
	generation int64
	byCanary   bool
	edited     time.Time

	// began is when the latest did, or zero if the next is due at once. underWay tells that it has yet to answer.
	began    time.Time
	underWay bool
	// blank has its results so far, while they show nothing. withoutCanary tells that they were allowed none.
	blank         []model.ProbeResult
	withoutCanary bool
	// prompted tells that a real pod calls for the next.
	prompted bool
	// further counts those that are to follow a skipped workload. The first stays in its namespace, near.
	further int
	near    string
	// extraBegan is when a probe began that is neither a check nor an inquiry's, or zero once that has answered.
	extraBegan time.Time

	// answered is when a check last had a verdict, or the first began. lastCanary is when one last needed a canary.
	answered, lastCanary time.Time
	// failed tells that the API server gave the latest check no answer. unchecked says why checks show nothing.
	failed    bool
	unchecked string
}

func (c *checks) haveVerdicts() bool { return !c.began.IsZero() && c.unchecked == "" }

func (c *checks) extraUnderWay(now time.Time, patience time.Duration) bool {
	return now.Sub(c.extraBegan) < patience
}

// Watch starts the checks, or follows an edit of the requirement. Every workload must have been seen.
func (h *Health) Watch(r *model.Requirement, now time.Time) {
	c := &h.checks
	if c.generation == r.Generation && c.interval == r.CheckInterval() {
		return
	}
	if c.generation != 0 {
		h.Changed(now)
	}
	*c = checks{
		interval: r.CheckInterval(), generation: r.Generation, byCanary: r.Spec().Injector.Probe == v1alpha1.ProbeCanary,
		lastCanary: c.lastCanary, edited: now,
	}
}

// checkDue returns when the next check is due, or false for not until further notice.
func (h *Health) checkDue(waitedFor bool) (time.Time, bool) {
	c, settled := &h.checks, h.changed.Add(SettleTime)
	changed := h.changed.After(c.edited) && c.began.Before(settled)
	switch {
	case c.interval == 0:
		return time.Time{}, false
	case changed && c.byCanary:
		return settled, true // a canary is costly, so the change must settle first
	case c.began.IsZero(), len(c.blank) > 0:
		return time.Time{}, true
	case changed:
		return c.began.Add(SettleTime), true // also past a check that hangs
	case c.underWay, h.inquiry != nil:
		return time.Time{}, false
	case h.State() == Down && waitedFor:
		return model.Later(c.began, h.outage.lastMiss).Add(c.interval), true // their probes stand for it
	case c.byCanary:
	case c.further > 0 && h.State() != Down:
		return c.began.Add(time.Second), true
	case c.failed, c.prompted, h.State() == Down:
		return c.began.Add(recheckInterval), true
	}
	return c.began.Add(c.interval), true
}

// check returns the probes of a check, if one is due.
func (h *Health) check(waitedFor bool, now time.Time) (probes []model.ProbeRequest) {
	c := &h.checks
	if due, ok := h.checkDue(waitedFor); !ok || now.Before(due) || c.underWay && len(c.blank) > 0 {
		return nil
	}
	w := h.nextInTurn(now)
	switch {
	case w == nil && len(c.blank) > 0:
		h.checkShowedNothing()
		return nil
	case w == nil:
		h.nothingToCheck(now)
		return nil
	case c.began.IsZero():
		c.answered, c.unchecked = now, ""
	}
	if len(c.blank) == 0 {
		c.began = now
	}
	c.underWay, c.prompted, c.further, c.near = true, false, max(0, c.further-1), ""
	if w.route != nil {
		w.route.heard = now
	}
	if w.skip != nil && w.miss != nil && h.State() != Down {
		w.miss.explained, w.miss.since = notYet, now // no other is left, so this must show whether the injector works
	}
	probes = append(probes, h.request(model.ToCheck, w, w.next, now))
	if h.State() == Down && len(c.blank) == 0 {
		if reference, found := h.Reference(func(ref model.Ref) bool { return ref == w.ref }, now); found {
			probes = append(probes, reference)
		}
	}
	for i := range probes {
		probes[i].DryRunOnly = c.dryRunOnly(now)
	}
	return probes
}

func (c *checks) dryRunOnly(now time.Time) bool {
	return !c.byCanary && now.Sub(c.lastCanary) < model.CanaryInterval
}

// nextInTurn returns the workload of which the least is known. In an outage it is the one that showed the cause, so that the cause stays the same.
// A check's last try is of the likeliest to answer, or workloads that cannot be probed would make the injector unknown whenever their turn came.
func (h *Health) nextInTurn(now time.Time) *workload {
	c := &h.checks
	untried := func(w *workload) bool { return w.next.owner != nil && (len(c.blank) == 0 || w.tried.Before(c.began)) }
	if len(c.blank) == checkWidth-1 {
		return h.best(untried, likeliest(""))
	}
	return h.best(untried, func(a, b *workload) int {
		return cmp.Or(first(a.ref == h.outage.diagnosed, b.ref == h.outage.diagnosed), first(a.skip == nil, b.skip == nil),
			first(a.route.unheardOf(c.interval, now), b.route.unheardOf(c.interval, now)), first(a.route.doubt() == 0, b.route.doubt() == 0),
			first(a.ref.Namespace == c.near, b.ref.Namespace == c.near), leastKnown(a, b))
	})
}

// extra returns the probe of a workload, which may be nil, beside the checks.
func (h *Health) extra(w *workload, now time.Time) []model.ProbeRequest {
	if w == nil {
		return nil
	}
	h.checks.extraBegan = now
	request := h.request(model.AsReference, w, w.toProbe(), now)
	request.DryRunOnly = h.checks.dryRunOnly(now)
	return []model.ProbeRequest{request}
}

// nothingToCheck lets the last good result stand for one interval.
func (h *Health) nothingToCheck(now time.Time) {
	c := &h.checks
	c.began, c.answered = time.Time{}, time.Time{}
	c.unchecked = "No workload has a template that needs the injector, so there is nothing to test the injector with."
	if h.State() == Injecting && now.Sub(h.lastInjected) >= c.interval {
		h.expire()
	}
}

func (h *Health) observeCheck(request model.ProbeRequest, result model.ProbeResult, v verdict, now time.Time) {
	c := &h.checks
	if !request.OfInjector() {
		return
	}
	if result.Canary {
		c.lastCanary = now
	}
	if v != noVerdict && !c.began.IsZero() {
		c.answered, c.failed, c.unchecked = now, false, ""
	}
	switch {
	case request.Purpose != model.ToCheck:
		if request.Inquiry == 0 {
			c.extraBegan = time.Time{}
			h.flapping.noteSample(v)
		}
	case result.Began.Before(c.began): // a newer check has taken its place
	case v != noVerdict:
		c.underWay, c.blank = false, nil
	default:
		c.underWay, c.blank = false, append(c.blank, result)
		c.withoutCanary = request.DryRunOnly
		if len(c.blank) == checkWidth {
			h.checkShowedNothing()
		}
	}
}

// checkShowedNothing follows a check in which no workload had a verdict.
func (h *Health) checkShowedNothing() {
	c := &h.checks
	result, failedBefore := c.blank[0], c.failed
	c.blank, c.failed = nil, result.Outcome == model.Failed
	switch {
	case result.ByRule && c.withoutCanary:
		// Only canaries can tell, so the latest stands.
	case c.failed && !failedBefore && !c.byCanary:
		// It is repeated in a moment.
	default:
		h.forbidden = result.Outcome == model.Forbidden
		if h.State() == Injecting && h.lastInjected.Before(c.began) {
			h.expire()
		}
		if c.unchecked == "" { // the first stands, since each workload's error names that workload
			c.unchecked = "The workloads that were tried could not be probed, so it is not known whether the injector works. One dry run failed with " + text.Quote(result.Detail) + "."
		}
	}
}
