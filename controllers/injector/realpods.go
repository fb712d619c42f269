package injector

import (
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// contradictionLifetime is how long a pod without the sidecar is held against the probes.
const contradictionLifetime = 5 * time.Minute

// realPods is what real pods have met, which outranks what probes saw.
type realPods struct {
	// workingSince is when the present run of good probes began. Any change to the injector ends it.
	workingSince time.Time
	// injected is when the newest pod with the sidecar was created, missed the newest
	// without it, and uninjected the newest that contradicts probes.
	injected, missed, uninjected model.Instant
	// refused tells since when each workload's pods are refused although its probes get the sidecar.
	refused map[*workload]time.Time
}

func (r *realPods) probeWorked(at time.Time) {
	if r.workingSince.IsZero() {
		r.workingSince = at
	}
}

func (r *realPods) injectorChanged() { r.workingSince = time.Time{} }
func (r *realPods) outageBegan()     { r.workingSince, r.uninjected = time.Time{}, 0 }

// refusedAlone tells that other pods have got the sidecar since a workload's began to be refused. So the injector skips just that one.
func (r *realPods) refusedAlone(w *workload) bool {
	since, refused := r.refused[w]
	return refused && r.injected.Time().After(since)
}

// contradiction lasts while an owner is refused. A pod without the sidecar must not hold up its
// own healing for ever, so that ends with a newer pod that has it, or with time.
func (r *realPods) contradiction(now time.Time) model.Contradiction {
	for w := range r.refused {
		if !r.refusedAlone(w) {
			return model.PodsRefused
		}
	}
	if r.uninjected >= r.injected && now.Sub(r.uninjected.Time()) < contradictionLifetime {
		return model.PodsUninjected
	}
	return model.NoContradiction
}

// seeAnyPods takes what any pod says of the injector, also one that no probe could be like. Where that is news, a check is due.
func (h *Health) seeAnyPods(seen Sighting) {
	r := &h.pods
	if seen.Missed > r.missed {
		r.missed = seen.Missed
		// A workload with a template asks for its own probe.
		h.checks.prompted = h.checks.prompted || seen.Next.Owner == nil && h.State() == Injecting && (seen.Missed+1).Time().After(h.lastInjected)
	}
	if seen.Injected > r.injected {
		r.injected = seen.Injected
		h.checks.prompted = h.checks.prompted || h.State() == Down && seen.Injected.Time().After(h.outage.lastMiss)
		for w := range r.refused {
			h.review(w)
		}
	}
}

// seePods counts a new pod that has the sidecar as a check of its workload. One without it contradicts
// the probes if it was created between two good ones, and no probe of its workload has lately missed.
func (h *Health) seePods(w *workload, seen Sighting, known bool, now time.Time) {
	r := &h.pods
	if _, refused := r.refused[w]; !seen.Refused {
		delete(r.refused, w)
	} else if !refused {
		r.refused[w] = now
	}
	if seen.Uninjected > r.uninjected && !r.workingSince.IsZero() && seen.Uninjected.Time().After(r.workingSince) && now.Sub(w.missed) > contradictionLifetime {
		r.uninjected = seen.Uninjected
	}
	pod := seen.Served
	if pod == nil {
		w.pod = nil
		return
	}
	if w.pod = pod.View; pod.Created <= w.podCreated {
		return
	}
	// The API server's clock may be ahead of ours.
	created := model.Sooner(pod.Created.Time(), now)
	w.podCreated, w.served = pod.Created, model.Later(w.served, created)
	if !known {
		return
	}
	h.routeServed(w, created)
	if m := w.miss; m.isOf(w.next) && m.explained == bySkip && created.After(model.Later(m.since, m.last)) {
		h.forgetMiss(w)
		h.skips.oneEnded(now)
	}
}
