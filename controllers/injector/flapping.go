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
	// An Intermittent injector is steady again once recoveryRun results agree.
	recoveryRun = 16
)

// flapping finds an injector that serves some calls and not others.
type flapping struct {
	// changes has the latest change of each request's verdict.
	changes map[series]change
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

type change struct {
	to verdict
	at time.Time
}

func seriesOf(request model.ProbeRequest) series { return series{request.Workload, request.Key()} }

func newFlapping() flapping { return flapping{changes: map[series]change{}} }

func (h *Health) watchForFlapping(o Observation, v verdict, now time.Time) {
	f := &h.flapping
	if now.Sub(f.pruned) > time.Minute { // which is longer than any probe takes
		maps.DeleteFunc(f.changes, func(_ series, c change) bool { return c.at.Before(f.pruned) })
		f.pruned = now
	}
	earlier := h.earlierVerdict(o, now)
	changed := v != noVerdict && earlier != noVerdict && v != earlier
	if changed {
		key := seriesOf(o.Request)
		if last := f.changes[key]; last.to != v && o.Result.Began.Sub(last.at) < flapWindow {
			h.alternated(now)
		}
		f.changes[key] = change{v, o.Result.Ended}
	}
	// Any other workload that lacks the sidecar may just be skipped.
	if h.state == Intermittent && (changed || v == hasSidecar || v == lacksSidecar && o.Request.Purpose == model.AsReference) {
		h.lengthenRun(o, v, now)
	}
}

// earlierVerdict is what a result is held against. A check is new each time, so that is whatever is known of its workload.
func (h *Health) earlierVerdict(o Observation, now time.Time) verdict {
	switch known := h.workloads.results[o.Request.Workload]; {
	case o.Request.Purpose == model.ToCheck && !repeatable(o.Result):
		return noVerdict
	case o.Request.Purpose != model.ToCheck, o.Earlier.Outcome != model.Pending:
		return h.verdictOf(o.Earlier)
	case h.state == Down:
		return lacksSidecar
	case h.workloads.isReference(o.Request.Workload):
		return hasSidecar
	case !known.began.Before(h.recovered) && now.Sub(known.began) <= resultLifetime:
		return known.verdict
	}
	return noVerdict
}

// repeatable tells a quick dry run. Only such a check can show flapping: slow ones overlap, and its result waits for the repeats.
func repeatable(check model.ProbeResult) bool {
	return !check.Canary && check.Ended.Sub(check.Began) < flapWindow
}

// alternated takes the first time for chance, as when an outage was very short.
func (h *Health) alternated(now time.Time) {
	f := &h.flapping
	if now.Sub(f.at) < resultLifetime && h.state != Intermittent {
		f.run = 0
		h.apply(flapped, now)
	}
	f.at = now
}

func (h *Health) lengthenRun(o Observation, v verdict, now time.Time) {
	f := &h.flapping
	if v != f.verdict {
		f.at, f.run, f.verdict = now, 0, v
	}
	f.run++
	switch {
	case f.run < recoveryRun:
	case v == hasSidecar:
		h.apply(steadilyInjected, o.Result.Began)
	default:
		h.apply(steadilyUninjected, o.Result.Began)
		h.outage.explain(h.requirement, o)
	}
}

// Unsteady tells that a request's verdict has just changed, so that it is to be probed again at once.
func (h *Health) Unsteady(request model.ProbeRequest, latest model.ProbeResult, now time.Time) bool {
	if h.state == Intermittent || len(h.flapping.changes) == 0 || now.Sub(latest.Ended) >= flapWindow ||
		now.Sub(h.flapping.changes[seriesOf(request)].at) >= flapWindow {
		return false
	}
	if request.Purpose != model.ToCheck {
		return latest.InARow < SteadyRun
	}
	return latest.InARow < steadyCheckRun && repeatable(latest) && h.verdictOf(latest) != noVerdict
}
