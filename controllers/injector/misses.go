package injector

import (
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// miss is a run of one workload's probes that lacked the sidecar.
type miss struct {
	subject subject
	// since and last are when the first and the latest began.
	since, last time.Time
	count       int
	explained   explanation
	// The rest is from the latest.
	evidence
	byCanary bool
}

// evidence is what a probe showed of its cause.
type evidence struct {
	diagnosis model.Diagnosis
	// detail is the API server's error, and byRule tells that it is a rule that refuses dry runs.
	detail string
	byRule bool
}

type explanation int

const (
	notYet explanation = iota
	// byOutage holds for good only once some workload that missed in the outage gets the sidecar.
	byOutage
	bySkip
)

func (m *miss) isOf(s subject) bool { return m != nil && m.subject.like(s) }

// leftOut tells that the webhook's own configuration explains the miss, so that chance plays no part.
func (e evidence) leftOut() bool {
	return e.diagnosis.Cause == v1alpha1.CauseNotMatched || e.diagnosis.Cause == v1alpha1.CauseWebhookMissing
}

func (h *Health) evidenceOf(result model.ProbeResult) evidence {
	e := evidence{diagnosis: result.Causes[h.requirement]}
	if result.Outcome == model.Outage || result.ByRule {
		e.detail, e.byRule = result.Detail, result.ByRule
	}
	return e
}

func (h *Health) observeMiss(w *workload, request model.ProbeRequest, result model.ProbeResult, now time.Time) {
	began, probed := result.Began, w.asProbed(request)
	w.missed = model.Later(w.missed, began)
	if began.Before(w.changed) && w.next.owner != nil {
		probed = w.next // which has taken its place, and is likely to miss too
	}
	if outageOver := began.Before(h.recovered); outageOver || began.Before(w.served) && probed.like(w.next) {
		if !outageOver {
			h.missedByChance(w, began, w.served, now)
		}
		h.skips.news = append(h.skips.news, w.ref) // the miss is over before it is known
		return
	}
	if !began.Before(h.lastInjected) {
		h.missesInARow++
	}
	if w.miss == nil || !w.miss.isOf(probed) && probed.like(w.next) {
		w.miss = &miss{subject: probed, since: began}
	}
	m := w.miss
	if !m.isOf(probed) || began.Before(m.last) {
		if m.isOf(probed) {
			m.count++
		}
		return
	}
	m.last, m.count, m.byCanary = began, m.count+1, result.Canary
	// A skip keeps its own cause through an outage.
	if e := h.evidenceOf(result); m.explained != bySkip || h.State() != Down && e.diagnosis.Cause != v1alpha1.CauseNoEndpoints {
		m.evidence = e
	}
	switch {
	case m.explained == bySkip:
		if !w.route.serves() {
			h.routeMissed(w)
		}
	case h.State() == Down:
		m.explained = byOutage
		h.outage.rediagnose(w, h.changed)
	case w.route.skips() && request.Purpose != model.ToCheck:
		h.explainBySkip(w, now)
	default:
		m.explained = notYet
		h.unexplained.Insert(w)
	}
	h.flapping.observeMiss(request, m)
	h.review(w)
}

// workloadInjected takes a probe that got the sidecar, which ends that pod's miss.
func (h *Health) workloadInjected(w *workload, probed subject, began, now time.Time) {
	if probed.like(w.next) {
		w.served = model.Later(w.served, began)
		h.routeServed(w, began)
	}
	m := w.miss
	if !m.isOf(probed) || began.Before(m.since) {
		return
	}
	switch {
	case began.Before(m.last):
		h.missedByChance(w, m.last, began, now)
		return // the later miss stands
	case m.explained == notYet:
		h.missedByChance(w, m.last, began, now)
	case m.explained == byOutage:
		h.outageWasWhole()
	default:
		h.skips.oneEnded(now)
	}
	h.forgetMiss(w)
}

// missedByChance takes a probe that missed where the same probe did not. A change between the two explains that.
func (h *Health) missedByChance(w *workload, missed, served, now time.Time) {
	changed := model.Later(model.Later(h.changed, h.recovered), w.changed)
	if missed.Before(changed.Add(SettleTime)) {
		return
	}
	h.outage, h.inquiry = outage{}, nil
	h.flapping.alternated(w.ref, missed, served, now)
}

func (h *Health) forgetMiss(w *workload) {
	if w.miss != nil {
		h.skips.news = append(h.skips.news, w.ref)
	}
	w.miss = nil
	h.unexplained.Delete(w)
	h.review(w)
}
