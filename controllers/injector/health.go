// Package injector decides what the results of probes say about one requirement's injector.
// It has no goroutine, lock or clock. Package probe makes the probes, and passes the time.
//
// A workload asks for probes while it lacks its sidecar or its pods. A requirement adds a periodic probe, its
// check, so that an outage shows before any pod meets it. This file has the whole way from working to down and back:
//
//  1. A probe lacks the sidecar. That alone is no outage, since the injector may skip that workload.
//     So it raises a doubt, and references are probed: other workloads, if possible ones that got the sidecar before.
//  2. If a reference gets the sidecar, the doubt ends and the injector is still Injecting.
//  3. If the references lack it too, or there are none, the injector is Down. That takes two workloads, or three for a check.
//  4. Probing goes on, by turns among the workloads that wait, or else by a check every 5 s.
//  5. Any probe that began after the outage, and gets the sidecar, makes the injector Injecting again.
//
// Two things can overrule that state: real pods that fare worse than probes (see Status), and a Service
// without endpoints, which counts as down until a newer probe gets the sidecar (see model.Injector.Down).
package injector

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// State is what probes have shown of an injector.
type State int

// The states.
const (
	// Unknown means that no probe has shown anything, or that what it showed is too old.
	Unknown State = iota
	Injecting
	Down
	// Intermittent means that the same probe gets the sidecar one moment, and not the next.
	Intermittent
)

// event is a conclusion that may change the state.
type event int

const (
	// injected: a probe got the sidecar.
	injected event = iota
	// outageConfirmed: a probe lacked the sidecar, and so did its references.
	outageConfirmed
	// flapped: results have alternated twice in five minutes. See flapping.go.
	flapped
	// steadilyInjected and steadilyUninjected: many results in a row agree again.
	steadilyInjected
	steadilyUninjected
	// expired: no further probe will tell, as when no workload waits and checks show nothing.
	expired
)

// transitions has every change of state. An event that a state does not list changes nothing.
var transitions = map[State]map[event]State{
	Unknown:      {injected: Injecting, outageConfirmed: Down, flapped: Intermittent},
	Injecting:    {outageConfirmed: Down, flapped: Intermittent, expired: Unknown},
	Down:         {injected: Injecting, flapped: Intermittent, expired: Unknown},
	Intermittent: {steadilyInjected: Injecting, steadilyUninjected: Down, expired: Unknown},
}

// Health is all that is known of one requirement's injector.
type Health struct {
	requirement string
	state       State
	// lastInjected is when the latest probe that got the sidecar began, and recovered the first after an outage.
	lastInjected, recovered time.Time
	// changed is when its endpoints or its webhook last did.
	changed time.Time
	// forbidden tells that the controller may not probe.
	forbidden bool

	doubts    []*doubt
	outage    outage
	workloads workloads
	flapping  flapping
	checks    checks
	pods      realPods
}

// NewHealth returns the health of an injector of which nothing is known.
func NewHealth(requirement string) *Health {
	return &Health{requirement: requirement, workloads: newWorkloads(), flapping: newFlapping(), pods: newRealPods()}
}

// apply is the only place where the state changes.
func (h *Health) apply(e event, at time.Time) {
	next, listed := transitions[h.state][e]
	if !listed {
		return
	}
	switch next {
	case Injecting:
		if h.state == Down {
			h.recovered = at
		}
		h.outage = outage{}
	case Down:
		h.outage = outage{since: at}
		h.pods.outageBegan()
	case Intermittent:
		h.outage, h.doubts = outage{}, nil
	case Unknown:
		h.outage, h.lastInjected = outage{}, time.Time{}
	}
	h.state = next
}

// Observation is the result of one probe.
type Observation struct {
	Request model.ProbeRequest
	Result  model.ProbeResult
	// Earlier is the result that the same request had before, if any.
	Earlier model.ProbeResult
	// Hung tells that the probe was passed to Hangs.
	Hung bool
}

// verdict is what one result says of one injector.
type verdict int

const (
	// noVerdict is for a probe that failed or was refused, for a pod that needs no injection, and for one that is skipped while its siblings are served.
	noVerdict verdict = iota
	hasSidecar
	lacksSidecar
)

func (h *Health) verdictOf(result model.ProbeResult) verdict {
	switch {
	case result.Injected(h.requirement):
		return hasSidecar
	case result.Lacks(h.requirement) && !slices.Contains(result.OthersServed, h.requirement):
		return lacksSidecar
	}
	return noVerdict
}

// Observe takes in one result. It returns true if that shows the injector to work now.
func (h *Health) Observe(o Observation, now time.Time) (works bool) {
	v := h.verdictOf(o.Result)
	h.watchForFlapping(o, v, now)
	h.workloads.note(h.requirement, o, v, now)
	switch {
	case !o.Request.OfInjector():
		h.forbidden = o.Result.Outcome == model.Forbidden
	case v != noVerdict:
		h.forbidden = false
		h.checks.answer(now)
	}
	if o.Request.OfInjector() && o.Result.Canary {
		h.checks.lastCanary = now
	}
	switch {
	case o.Request.Purpose == model.ToCheck && h.Unsteady(o.Request, o.Result, now):
		// It is about to be repeated, and the last result counts.
	case v == hasSidecar:
		return h.observeInjected(o)
	default:
		h.observeUninjected(o, v)
	}
	return false
}

func (h *Health) observeInjected(o Observation) (works bool) {
	began := o.Result.Began
	settled := func(d *doubt) bool { return !began.Before(d.began) }
	for _, d := range h.doubts {
		if settled(d) && o.Request.Purpose == model.AsReference {
			h.workloads.dropReferences(d.uninjected...) // the injector skips them
		}
	}
	h.doubts = slices.DeleteFunc(h.doubts, settled)
	if began.Before(h.outage.since) {
		return false
	}
	h.apply(injected, began)
	h.lastInjected = model.Later(h.lastInjected, began)
	clear(h.workloads.unexplained)
	if !began.Before(h.changed) {
		h.pods.probeWorked(o.Result.Ended)
	}
	return true
}

// observeUninjected is also for a result with no verdict.
func (h *Health) observeUninjected(o Observation, v verdict) {
	request, began := o.Request, o.Result.Began
	if v == noVerdict && request.Purpose == model.AsReference && !h.doubting(func(d *doubt) bool { return d.byCheck }) {
		h.workloads.dropReferences(request.Workload) // it is gone, is refused, or asks no longer
	}
	if h.state == Intermittent && len(h.workloads.references) == 0 {
		h.apply(expired, began)
	}
	if began.Before(h.lastInjected) {
		return // a newer probe has answered
	}
	switch {
	case request.Purpose == model.ToCheck && !o.Hung:
		h.raiseDoubt(request, began)
	case v == lacksSidecar && h.state != Down && !h.doubting(func(d *doubt) bool { return !d.byCheck || d.awaits(o) }):
		h.raiseDoubt(request, began) // one doubt does for all workloads
	}
	if h.state == Down && v == lacksSidecar {
		h.outage.rediagnose(h.requirement, o, h.changed)
	}
	for _, d := range slices.Clone(h.doubts) {
		if d.awaits(o) {
			h.weigh(d, o, v)
		}
	}
}

// doubt is a probe that did not get the sidecar, while it is open whether the injector is down.
// Each check has its own, so that one that hangs does not hold up a newer one.
type doubt struct {
	began   time.Time
	byCheck bool
	// untried has the references that have yet to be probed, and awaited the probes under way.
	untried []model.ProbeRequest
	awaited []model.Ref
	// It is an outage once uninjected has forOutage workloads.
	uninjected []model.Ref
	forOutage  int
	// evidence is the result that the conclusion rests on.
	evidence *Observation
}

func (d *doubt) awaits(o Observation) bool {
	return !o.Result.Began.Before(d.began) && slices.Contains(d.awaited, o.Request.Workload)
}

func (h *Health) doubting(such func(*doubt) bool) bool { return slices.ContainsFunc(h.doubts, such) }

func (h *Health) raiseDoubt(request model.ProbeRequest, began time.Time) {
	if h.state == Intermittent {
		return
	}
	d := &doubt{began: began, byCheck: request.Purpose == model.ToCheck, awaited: []model.Ref{request.Workload}}
	if d.byCheck {
		d.untried = slices.DeleteFunc(slices.Clone(h.checks.workloads), func(r model.ProbeRequest) bool { return r.Workload == request.Workload })
		d.forOutage = 1 + len(d.untried)
	} else {
		// One workload that the injector is known to serve is enough.
		d.untried, d.forOutage = h.workloads.referencesBesides(request.Workload), 2
	}
	h.doubts = append(h.doubts, d)
}

// Hangs takes in a probe that has yet to answer, so that nothing has to wait for a webhook's whole timeout.
func (h *Health) Hangs(request model.ProbeRequest, began time.Time) {
	switch {
	case !request.OfInjector():
		h.workloads.unexplained[request.Workload] = struct{}{}
	case request.Purpose == model.ToCheck && !began.Before(h.lastInjected):
		h.raiseDoubt(request, began)
	}
}

// NextReference returns a workload that must be probed to settle a doubt. Its result must be observed.
func (h *Health) NextReference() (request model.ProbeRequest, found bool) {
	for _, d := range h.doubts {
		if len(d.untried) > 0 && len(d.uninjected)+len(d.awaited) < d.forOutage {
			request, d.untried = d.untried[0], d.untried[1:]
			d.awaited = append(d.awaited, request.Workload)
			return request, true
		}
	}
	return request, false
}

// weigh counts a result that a doubt awaits, and concludes once enough are in, or all.
func (h *Health) weigh(d *doubt, o Observation, v verdict) {
	workload := o.Request.Workload
	d.awaited = slices.DeleteFunc(d.awaited, func(ref model.Ref) bool { return ref == workload })
	// A workload that is known to be served has the better cause: another's may be that it is skipped.
	if d.evidence == nil || v == lacksSidecar && (len(d.uninjected) == 0 || h.workloads.isReference(workload)) {
		d.evidence = &o
	}
	if v == lacksSidecar {
		d.uninjected = append(d.uninjected, workload)
	}
	if len(d.uninjected) < d.forOutage && len(d.awaited)+len(d.untried) > 0 {
		return
	}
	h.doubts = slices.DeleteFunc(h.doubts, func(open *doubt) bool { return open == d })
	switch {
	case len(d.uninjected) == 0:
		h.checkShowedNothing(*d.evidence)
	case h.state != Down:
		h.apply(outageConfirmed, d.evidence.Result.Began)
		h.outage.explain(h.requirement, *d.evidence)
	}
}

// NobodyWaits notes that no workload waits for the injector, and that no probe is under way.
// Unless checks go on, nothing would show the end of an outage, so it is no longer claimed.
func (h *Health) NobodyWaits(now time.Time) {
	clear(h.workloads.unexplained)
	if h.state == Down && !h.checks.haveVerdicts() {
		h.apply(expired, now)
	}
}

// Changed notes that the injector may be another now, as when its endpoints or its webhook change. A check is then due.
func (h *Health) Changed(now time.Time) {
	h.changed = now
	h.pods.injectorChanged()
}

// State returns what probes have shown. Real pods may contradict that: see Status.
func (h *Health) State() State { return h.state }

// LastInjected is when the latest probe that got the sidecar began, or zero.
func (h *Health) LastInjected() time.Time { return h.lastInjected }

// Status is what the controllers are told.
func (h *Health) Status(now time.Time) model.Injector {
	status := model.Injector{
		Injecting: h.state != Down && !h.lastInjected.IsZero(), NotInjecting: h.state == Down, Forbidden: h.forbidden,
		LastInjected: h.lastInjected, Recovered: h.recovered, FlappedAt: h.flapping.at,
		Detail: h.outage.detail, ByRule: h.outage.byRule, Diagnosis: h.outage.diagnosis,
		Checked: h.checks.answered, Unchecked: h.checks.unchecked,
	}
	if h.state != Down {
		status.Contradiction = h.pods.contradiction(now)
	}
	status.Intermittent = h.state == Intermittent || status.Contradiction != model.NoContradiction
	return status
}
