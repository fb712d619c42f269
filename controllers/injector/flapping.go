package injector

import (
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// An Intermittent injector is steady again once at least cleanRun results agree. One that misses
	// rarely must go runsPerMiss times as long as it has gone between misses, up to longestRun.
	cleanRun, runsPerMiss, longestRun = 16, 10, 1200
	// It is probed this often meanwhile.
	sampleInterval, canarySampleInterval = 250 * time.Millisecond, 2 * time.Second
)

// flapping is what is known of an injector that serves some calls and not others.
type flapping struct {
	// at is when it last missed between two probes that got the sidecar. It outlasts the rest.
	at time.Time
	// since is when the first probe began that got the sidecar after a miss, and missed when the latest such miss did.
	since, missed time.Time
	// of is the workload that last alternated. Others may meet another revision of the injector, so only its results count.
	of model.Ref
	// misses and hits count what it has done since then, and run the hits since the latest miss.
	misses, hits, run int
	sampled           time.Time
	// blank counts the latest samples that showed nothing.
	blank int
}

func (f *flapping) active() bool { return !f.since.IsZero() }

// alternated takes a single miss for what may have been a very short outage.
func (f *flapping) alternated(workload model.Ref, missed, served, now time.Time) {
	switch {
	case !f.active():
		f.since = served
	case !missed.After(f.missed):
		return
	case missed.After(f.since):
		f.at = now
	}
	f.of, f.missed, f.misses, f.hits, f.run = workload, missed, f.misses+1, f.hits+f.run, 0
}

func (f *flapping) noteSample(v verdict) {
	if f.blank++; v != noVerdict || !f.active() {
		f.blank = 0
	}
}

// observeMiss leaves a workload that now misses every time to an inquiry.
func (f *flapping) observeMiss(request model.ProbeRequest, m *miss) {
	if f.active() && request.OfInjector() && m.count >= cleanRun {
		*f = flapping{at: f.at}
	}
}

// lengthenRun counts a probe that got the sidecar. Only a sample ends the run, so it cannot end between a miss and its repeat.
func (h *Health) lengthenRun(request model.ProbeRequest, began time.Time) {
	f := &h.flapping
	if !f.active() || began.Before(f.missed) || request.Workload != f.of {
		return
	}
	f.run++
	if !request.OfInjector() || f.run < min(max(cleanRun, runsPerMiss*f.hits/f.misses), longestRun) {
		return
	}
	for w := range h.unexplained {
		if !w.miss.last.After(f.missed) {
			h.forgetMiss(w)
		}
	}
	*f = flapping{at: f.at}
}

// sample goes on probing, so that a recovery shows though no workload waits for it.
func (h *Health) sample(now time.Time) []model.ProbeRequest {
	f, interval := &h.flapping, sampleInterval
	if h.checks.byCanary {
		interval = canarySampleInterval
	}
	if now.Sub(f.sampled) < interval || h.checks.extraUnderWay(now, h.Patience()) {
		return nil
	}
	f.sampled = now
	w := h.workloads[f.of]
	if w == nil || w.toProbe().owner == nil || w.skip != nil || f.blank > 0 {
		w = h.best(func(w *workload) bool { return w.skip == nil }, likeliest(""))
	}
	if w == nil || f.blank >= cleanRun {
		h.expire()
		return nil
	}
	f.of, h.checks.extraBegan = w.ref, now
	return []model.ProbeRequest{h.request(model.AsReference, w, w.toProbe(), now)}
}
