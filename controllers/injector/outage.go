package injector

import (
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// diagnosisLifetime is how long one workload's cause stands against another's.
const diagnosisLifetime = 30 * time.Second

// outage is what is known of an injector that is Down. In any other state it is zero.
type outage struct {
	// since is when the probe began that confirmed it, and lastMiss the latest.
	since, lastMiss time.Time
	// evidence is what the probe of diagnosed showed at diagnosedAt.
	evidence
	diagnosed   model.Ref
	diagnosedAt time.Time
}

// beginOutage takes the cause from the workload that was last served. Another's may be that it is skipped.
func (h *Health) beginOutage(witness *workload) {
	var since time.Time
	for w := range h.unexplained {
		w.miss.explained, since = byOutage, model.Later(since, w.miss.last)
		if w.served.After(witness.served) {
			witness = w
		}
	}
	clear(h.unexplained)
	h.outage = outage{since: since, lastMiss: since, evidence: witness.miss.evidence, diagnosed: witness.ref, diagnosedAt: witness.miss.last}
	h.pods.outageBegan()
}

// rediagnose keeps to one workload's cause while that is fresh, or the status would change with each workload's turn.
func (g *outage) rediagnose(w *workload, changed time.Time) {
	m := w.miss
	g.lastMiss = model.Later(g.lastMiss, m.last)
	switch {
	case m.diagnosis.Cause == "", m.last.Before(g.diagnosedAt):
	case w.ref != g.diagnosed && m.last.Sub(g.diagnosedAt) < diagnosisLifetime:
	case m.diagnosis.Cause == v1alpha1.CauseSkipped && m.last.Sub(changed) < SettleTime:
		// The API server may not have loaded the configuration that looks right to us.
	default:
		g.diagnosis, g.diagnosed, g.diagnosedAt = m.diagnosis, w.ref, m.last
	}
}

// endOutage takes one workload that gets the sidecar. The injector may have served it all along, and skip those that missed.
func (h *Health) endOutage(at time.Time) {
	h.outage, h.recovered = outage{}, at
	for _, w := range h.workloads {
		if w.miss != nil && w.miss.explained == byOutage {
			w.miss.count = 0
			h.unexplained.Insert(w)
		}
	}
	h.skips.mayHaveEnded(at)
}

// outageWasWhole follows a workload that missed in the outage, and gets the sidecar now.
func (h *Health) outageWasWhole() {
	for w := range h.unexplained {
		if w.miss.explained == byOutage {
			h.forgetMiss(w)
		}
	}
}

// Reference returns the probe that would best show the end of an outage, if there is one. It leaves out the workloads that are probed anyway.
func (h *Health) Reference(probedAnyway func(model.Ref) bool, now time.Time) (request model.ProbeRequest, found bool) {
	w := h.best(func(w *workload) bool { return w.next.owner != nil && !probedAnyway(w.ref) }, likeliest(h.outage.diagnosed.Namespace))
	if w == nil {
		return request, false
	}
	return h.request(model.AsReference, w, w.next, now), true
}

// NobodyWaits notes that no workload waits for the injector, and that no probe is under way.
// Unless checks go on, nothing would show the end of an outage, so it is no longer claimed.
func (h *Health) NobodyWaits() {
	if h.State() != Down || h.checks.haveVerdicts() {
		return
	}
	h.expire()
	for _, w := range h.workloads {
		if w.miss != nil && w.miss.explained == byOutage {
			h.forgetMiss(w)
		}
	}
}

// WentDownAfter tells whether the injector has gone down since a moment.
func (h *Health) WentDownAfter(moment time.Time) bool { return moment.Before(h.outage.since) }

// AddOutage adds the outage to a result that stands in for a probe that was not made.
func (h *Health) AddOutage(result *model.ProbeResult) {
	if result.Outcome != model.Outage {
		*result = model.ProbeResult{Outcome: model.Outage, Lacking: map[string][]string{}, Causes: map[string]model.Diagnosis{}}
	}
	result.Lacking[h.requirement], result.Detail, result.ByRule = nil, h.outage.detail, h.outage.byRule
	result.Began, result.Ended = h.outage.lastMiss, h.outage.lastMiss
	if h.outage.diagnosis.Cause != "" {
		result.Causes[h.requirement] = h.outage.diagnosis
	}
}
