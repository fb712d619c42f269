package injector

import (
	"maps"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// A result alternates if it changes twice within flapWindow.
	flapWindow = time.Second
	// SteadyRun is how many results must agree, before one that has just changed is no longer probed again at once.
	SteadyRun = 3
	// steadyCheckRun is longer, since the next check is a whole interval away.
	steadyCheckRun = 9
	// An Intermittent injector is steady again once cleanRun results agree.
	cleanRun = 16
)

// flapping finds an injector that serves some calls and not others.
type flapping struct {
	// changes has when each request's verdict last changed.
	changes map[series]time.Time
	pruned  time.Time
	// at is when a result last alternated.
	at time.Time
	// run counts the latest results that agree on a verdict, while the injector is Intermittent.
	run     int
	verdict verdict
}

// series names the probes that must all come out alike, unless the injector changes.
type series struct {
	workload model.Ref
	key      model.ProbeKey
}

func seriesOf(request model.ProbeRequest) series { return series{request.Workload, request.Key()} }

func newFlapping() flapping { return flapping{changes: map[series]time.Time{}} }

func (h *Health) watchForFlapping(o Observation, v verdict, now time.Time) {
	f := &h.flapping
	if now.Sub(f.pruned) > time.Minute { // which is longer than any probe takes
		maps.DeleteFunc(f.changes, func(_ series, at time.Time) bool { return at.Before(f.pruned) })
		f.pruned = now
	}
	earlier := h.earlierVerdict(o, now)
	changed := v != noVerdict && earlier != noVerdict && v != earlier
	if changed {
		key := seriesOf(o.Request)
		if o.Result.Began.Sub(f.changes[key]) < flapWindow {
			h.alternated(now)
		}
		f.changes[key] = o.Result.Ended
	}
	// Any other workload that lacks the sidecar may just be skipped.
	if h.state == Intermittent && (changed || v == hasSidecar || v == lacksSidecar && o.Request.Purpose == model.AsReference) {
		h.lengthenRun(v, now)
	}
}

// earlierVerdict is what a result is held against. A check is new each time, so that is whatever is known of its workload.
func (h *Health) earlierVerdict(o Observation, now time.Time) verdict {
	switch known := h.workloads.results[o.Request.Workload]; {
	case o.Request.Purpose != model.ToCheck || o.Earlier.Outcome != model.Pending:
		return h.verdictOf(o.Earlier)
	case o.Result.Began.Before(known.began):
		return noVerdict // it hung, and a newer probe has overtaken it
	case h.state == Down:
		return lacksSidecar
	case h.workloads.isReference(o.Request.Workload):
		return hasSidecar
	case !known.began.Before(h.recovered) && now.Sub(known.began) <= memory:
		return known.verdict
	}
	return noVerdict
}

// alternated takes the first time for chance, as when an outage was very short.
func (h *Health) alternated(now time.Time) {
	f := &h.flapping
	if now.Sub(f.at) < memory && h.state != Intermittent {
		f.run = 0
		h.apply(flapped, now)
	}
	f.at = now
}

func (h *Health) lengthenRun(v verdict, now time.Time) {
	f := &h.flapping
	if v != f.verdict {
		f.at, f.run, f.verdict = now, 0, v
	}
	f.run++
	if f.run >= cleanRun {
		h.apply(steadied, now)
	}
}

// Unsteady tells that a request's verdict has just changed, so that it is to be probed again at once.
func (h *Health) Unsteady(request model.ProbeRequest, latest model.ProbeResult, now time.Time) bool {
	if h.state == Intermittent || len(h.flapping.changes) == 0 || now.Sub(latest.Ended) >= flapWindow ||
		now.Sub(h.flapping.changes[seriesOf(request)]) >= flapWindow {
		return false
	}
	if request.Purpose != model.ToCheck {
		return latest.InARow < SteadyRun
	}
	// A check's result waits for the repeats, so only quick dry runs get any.
	return latest.InARow < steadyCheckRun && !latest.Canary && h.verdictOf(latest) != noVerdict && now.Sub(latest.Began) < flapWindow
}
