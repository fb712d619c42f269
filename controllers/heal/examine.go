package heal

import (
	"cmp"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// turnRecheck is a backstop: those that wait for their turn are reconciled when it comes.
const turnRecheck = 10 * time.Second

// heal takes each candidate through the checks, until one may be acted on. While an attempt is pending, they only keep their probes.
func (d *decision) heal(pending bool) model.Reason {
	state := &d.state.healing
	if !d.Violates() {
		*state = healingState{}
		return model.Reason{}
	}
	var acting model.Reason
	if pending {
		acting = d.underWay(d.lastAttempt())
	}
	var reasons []model.Reason
	var awaits awaited
	budgetRefuses, refreshingSince := false, cmp.Or(state.refreshingSince, d.Now)
	for _, c := range d.candidates() {
		filtered := examination{c: *c, scratch: c, refreshingSince: refreshingSince}
		var parts []candidate
		if d.passes(&filtered, filters) {
			parts = filtered.c.parts()
		}
		reasons = append(reasons, filtered.reasons...)
		for _, part := range parts {
			e := &examination{c: part, scratch: c, refreshingSince: refreshingSince}
			acting = d.examine(e, acting)
			reasons, awaits, budgetRefuses = append(reasons, e.reasons...), awaits|e.awaits, budgetRefuses || e.c.choice.budgetRefuses
			// The next part is worth a probe only if this one must stay.
			if !e.heldByItself || !part.owner.Operator && !e.c.room.applies() {
				break
			}
		}
	}
	if awaits&(moreInARow|fresherAnswer) == 0 {
		state.refreshingSince = time.Time{}
	}
	// While a probe is out the budget may not have been asked, so its refusal may still last.
	if !budgetRefuses && awaits&(anyAnswer|moreInARow|fresherAnswer) == 0 {
		state.budgetSince = time.Time{}
	}
	return cmp.Or(acting, model.FirstReason(reasons))
}

// examine asks for a candidate's probe, and acts on it unless something is under way.
func (d *decision) examine(e *examination, acting model.Reason) model.Reason {
	request := e.c.newProbe()
	e.c.wants, e.c.probed, e.c.probe = request.Wants, request.Requirements(), d.ResultOf(request)
	if acting.Name == "" && d.passesChecks(e) {
		acting = d.act(e)
	}
	d.result.Probes = append(d.result.Probes, d.withRepeats(e, request))
	return acting
}

// examination is how far one candidate has come through the tables.
type examination struct {
	c candidate
	// scratch is all that a check is given: a copy of c that is made anew for each, and never read back.
	scratch *candidate
	// refreshingSince is since when it has awaited a newer probe, should it need one.
	refreshingSince time.Time
	// reasons and awaits are those of the objections so far, and passed tells that all tables have let it through.
	reasons []model.Reason
	awaits  awaited
	passed  bool
	// heldByItself tells that what stopped it may not stop another of an operator's pods.
	heldByItself bool
}

// passesChecks works out what each table reads, and then runs it. A wait begins only once the tables before it have passed.
func (d *decision) passesChecks(e *examination) bool {
	c, timer, state := &e.c, &d.timer, &d.state.healing
	if !d.passes(e, probeChecks) {
		return false
	}

	c.flapping = c.findFlapping()
	timer.Set(c.flapping.ends)
	if !d.passes(e, replacementChecks) {
		e.heldByItself = true
		return false
	}

	c.closures = c.findClosures()
	timer.Set(c.closures.nextOpening())
	c.violations = c.inOpenWindows()
	if !d.passes(e, operatorChecks) {
		return false
	}

	budgetSince := cmp.Or(state.budgetSince, c.Now)
	c.gains, c.stakes = c.findGains()
	placer := c.newPlacer()
	c.choice = c.choose(budgetSince, placer)
	c.room = c.findRoom(placer)
	c.shares = c.findShares()
	timer.Set(c.choice.changes)
	// A budget that another workload's healing uses up is no cause for a restart.
	if c.choice.budgetRefuses = c.choice.budgetRefuses && !shareTaken(c).applies(); c.choice.budgetRefuses {
		state.budgetSince = budgetSince
	}
	if !d.passes(e, choiceChecks) {
		e.heldByItself = c.room.applies() || c.choice.refused()
		return false
	}

	if !d.passes(e, shareChecks) {
		return false
	}

	state.stakingSince = cmp.Or(state.stakingSince, c.Now)
	c.stakingSince = state.stakingSince
	if !d.passes(e, slowStartChecks) {
		return false
	}

	c.pace = c.choosePace()
	timer.Set(c.pace.changes)
	e.passed = d.passes(e, paceChecks)
	return e.passed
}

// passes turns what a table returns into timers, waits and needs. It narrows the candidate down, and tells whether anything is left of it.
func (d *decision) passes(e *examination, table []check) bool {
	for _, row := range table {
		*e.scratch = e.c
		result := row.test(e.scratch)
		d.result.Needs.add(result.needs)
		probingSince := d.wait(e, result.objection)
		if result.applies() {
			e.reasons = append(e.reasons, model.Reason{Name: row.reason, Message: result.message, ProbingSince: probingSince})
		}
		if len(result.remaining) == 0 {
			return false
		}
		e.c.violations = result.remaining
	}
	return true
}

// wait has the workload decided again once an objection may have ended. If only a probe is out, it tells since when.
func (d *decision) wait(e *examination, o objection) (probingSince time.Time) {
	c := &e.c
	d.timer.Set(o.ends)
	e.awaits |= o.awaits
	d.queueAt(e, o.turnAt...)
	if o.waitsOn.Name != "" {
		d.result.WaitsOn = o.waitsOn
		d.timer.Set(d.Now.Add(turnRecheck))
	}
	switch {
	case o.awaits&anyAnswer != 0:
		probingSince = c.probe.Began
	case o.awaits&(moreInARow|fresherAnswer) != 0:
		probingSince = e.refreshingSince
		if c.probe.NextQueued { // no fault of the injector, nor is an answer near
			probingSince = d.Now.Add(-briefWait)
		}
		d.state.healing.refreshingSince = probingSince
	default:
		return time.Time{}
	}
	// A missing sidecar keeps its place in the queue, or an outdated one with a quicker probe would overtake it.
	d.queueAt(e, c.requirementsOfMissing()...)
	return probingSince
}

func (d *decision) queueAt(e *examination, requirements ...*model.Requirement) {
	if len(requirements) == 0 {
		return
	}
	use := &d.result.SlotUse
	for _, r := range requirements {
		use.WaitsFor = model.AddName(use.WaitsFor, r.Name)
	}
	use.Urgently, use.Risk = use.Urgently || e.c.anyMissing(), e.c.risk()
	d.timer.Set(d.Now.Add(turnRecheck))
}

// withRepeats says how the candidate's probe must be repeated, given how far the candidate has come.
func (d *decision) withRepeats(e *examination, request model.ProbeRequest) model.ProbeRequest {
	c := &e.c
	request.Retry = e.awaits&(otherAnswer|sameAnswer) != 0
	switch {
	case c.choice.restarts() && (e.passed || e.awaits&moreInARow != 0):
		request.InARow = c.probesForRestart()
	case c.flapping.requirement != "":
		request.InARow = minInARow
	}
	if e.awaits&fresherAnswer != 0 {
		request.NotBefore = c.probe.Began.Add(time.Nanosecond)
	}
	if e.awaits&sameAnswer != 0 {
		d.compareAt = c.probe.Ended.Add(disputeDelay)
	}
	return request
}
