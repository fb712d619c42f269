// Package injector keeps what is known of each workload at one requirement's injector, and derives the injector's
// state from that. It has no goroutine, lock or clock. Package probe makes the probes, and passes the time.
//
// A probe that lacks the sidecar is a miss of its workload. An inquiry then probes that workload again, and others
// as references, until the miss has one of three explanations:
//
//   - No workload gets the sidecar. The injector is Down, until one does.
//   - The same workload gets it after all. The injector is Intermittent, until a clean run.
//   - Others get it, and this one never does. The workload is skipped, until a probe or a pod of its own gets it.
//
// Two things can overrule that state: real pods that fare worse than probes (see Status), and a Service
// without endpoints, which counts as down until a newer probe gets the sidecar (see model.Injector.Down).
package injector

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// SettleTime is how long the API server may take to follow a change that we have seen.
	SettleTime = time.Second
	// slowAfter is how long a probe of a healthy injector may take.
	slowAfter = 3 * time.Second
)

// State is what probes have shown of an injector.
type State int

// The states.
const (
	// Unknown means that no probe has shown anything, or that what it showed is too old.
	Unknown State = iota
	// Injecting means that it serves some workload. It may skip others.
	Injecting
	Down
	// Intermittent means that the same probe gets the sidecar one moment, and not the next.
	Intermittent
)

// Health is all that is known of one requirement's injector.
type Health struct {
	requirement string
	workloads   map[model.Ref]*workload
	// unexplained has the workloads whose miss awaits an inquiry.
	unexplained sets.Set[*workload]
	inquiry     *inquiry
	inquiries   uint64

	// lastInjected is when the latest probe that got the sidecar began, and recovered the first after an outage.
	lastInjected, recovered time.Time
	// missesInARow counts those since lastInjected, of any workload.
	missesInARow int
	// changed is when its endpoints, its webhook or the requirement last did.
	changed time.Time
	// took is the time of the latest probe that got the sidecar, and slow counts the slow dry runs in a row.
	took time.Duration
	slow int
	// forbidden tells that the controller may not probe.
	forbidden bool

	outage   outage
	flapping flapping
	skips    skips
	routes   routes
	checks   checks
	pods     realPods
}

// NewHealth returns the health of an injector of which nothing is known.
func NewHealth(requirement string) *Health {
	return &Health{
		requirement: requirement, workloads: map[model.Ref]*workload{}, unexplained: sets.New[*workload](),
		skips: skips{workloads: sets.New[*workload]()}, pods: realPods{refused: map[*workload]time.Time{}},
	}
}

// State returns what probes have shown. Real pods may contradict that: see Status.
func (h *Health) State() State {
	switch {
	case h.flapping.active():
		return Intermittent
	case !h.outage.since.IsZero():
		return Down
	case !h.lastInjected.IsZero():
		return Injecting
	}
	return Unknown
}

// expire is for when no further probe will tell, so that nothing is claimed.
func (h *Health) expire() {
	h.outage, h.lastInjected, h.flapping = outage{}, time.Time{}, flapping{at: h.flapping.at}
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
	case slices.Contains(result.Unsure, h.requirement) && h.evidenceOf(result).leftOut():
		// An injector may skip a copy for its marks, but this one never saw it.
	case !result.Lacks(h.requirement), slices.Contains(result.OthersServed, h.requirement), result.CanaryOmitted && !result.TimedOut(h.requirement):
		return noVerdict
	}
	return lacksSidecar
}

// Observe takes in one result, in whatever order they end. It returns true if that shows the injector to work now.
func (h *Health) Observe(request model.ProbeRequest, result model.ProbeResult, now time.Time) (works bool) {
	v, w := h.verdictOf(result), h.workloads[request.Workload]
	if !request.OfInjector() || v != noVerdict {
		h.forbidden = result.Outcome == model.Forbidden
	}
	h.observeCheck(request, result, v, now)
	h.inquiry.answered(request, v)
	if w != nil {
		w.tried = model.Later(w.tried, result.Began)
	}
	switch {
	case v == hasSidecar:
		return h.observeInjected(w, request, result, now)
	case w == nil: // it is gone, or asks no longer
	case v == lacksSidecar:
		h.observeMiss(w, request, result, now)
	case result.Outcome == model.Admitted && !result.Lacks(h.requirement) && len(result.Unsure) == 0 && w.miss.isOf(w.asProbed(request)):
		h.forgetMiss(w) // its pod needs no injection after all
	}
	return false
}

func (h *Health) observeInjected(w *workload, request model.ProbeRequest, result model.ProbeResult, now time.Time) (works bool) {
	began := result.Began
	if began.Before(h.outage.since) {
		return false
	}
	if h.State() == Down {
		h.endOutage(began)
	}
	if !began.Before(h.lastInjected) {
		h.lastInjected, h.missesInARow = began, 0
		h.notePace(result)
	}
	if !began.Before(h.changed) {
		h.pods.probeWorked(result.Ended)
	}
	if w != nil && !result.CanaryBorrowed {
		h.workloadInjected(w, w.asProbed(request), began, now)
	}
	h.lengthenRun(request, began)
	return true
}

// notePace has a margin, so that an injector near the limit is not called slow and quick by turns.
func (h *Health) notePace(result model.ProbeResult) {
	h.took = result.Ended.Sub(result.Began)
	switch {
	case result.Canary:
	case h.took > slowAfter:
		h.slow++
	case h.took < slowAfter/2:
		h.slow = 0
	}
}

// Patience is how long a probe may take before it is taken to hang.
func (h *Health) Patience() time.Duration { return max(slowAfter, h.took*5/4) }

// Due returns the probes to make now. Each result must be observed. waitedFor tells that workloads wait for the injector, and so are probed anyway.
func (h *Health) Due(waitedFor bool, now time.Time) []model.ProbeRequest {
	if h.State() == Intermittent {
		return h.sample(now)
	}
	due := slices.Concat(h.inquire(now), h.check(waitedFor, now))
	if len(due) > 0 || h.inquiry != nil || h.State() == Down || h.checks.extraUnderWay(now, h.Patience()) {
		return due
	}
	if w := h.routeToProve(now); w != nil {
		return h.extra(w, now)
	}
	return h.extra(h.skipToRecheck(now), now)
}

// Changed notes that the injector may be another now, as when its endpoints or its webhook change. A check is then due.
func (h *Health) Changed(now time.Time) {
	h.changed = now
	h.pods.injectorChanged()
	h.skips.mayHaveEnded(now.Add(SettleTime))
	if h.inquiry.overdue(now) {
		h.inquiry = nil // its probes hang on the injector as it was
	}
}

// LastInjected is when the latest probe that got the sidecar began, or zero.
func (h *Health) LastInjected() time.Time { return h.lastInjected }

// Status is what the controllers are told.
func (h *Health) Status(now time.Time) model.Injector {
	state := h.State()
	status := model.Injector{
		Injecting: state != Down && !h.lastInjected.IsZero(), NotInjecting: state == Down, Forbidden: h.forbidden,
		Unexplained: len(h.unexplained) > 0 || h.awaitsRoutes(), Skipped: len(h.skips.workloads), Slow: h.slow > 1,
		LastInjected: h.lastInjected, Recovered: h.recovered, FlappedAt: h.flapping.at, NewestInjectedPod: h.pods.injected,
		Detail: h.outage.detail, ByRule: h.outage.byRule, Diagnosis: h.outage.diagnosis,
		Checked: h.checks.answered, Unchecked: h.checks.unchecked,
	}
	if state != Down {
		status.Contradiction = h.pods.contradiction(now)
	} else if !status.Checked.IsZero() {
		status.Checked = model.Later(status.Checked, h.outage.lastMiss.Truncate(time.Minute)) // in steps, since each change is announced
	}
	status.Intermittent = state == Intermittent || status.Contradiction != model.NoContradiction
	return status
}
