package injector

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// rechecksAtOnce is how many skipped workloads may miss again after a sign of hope, before the rest wait for their turn.
const rechecksAtOnce = 3

// skips is what is known of the workloads that the injector leaves out while it serves others.
type skips struct {
	workloads sets.Set[*workload]
	// news has the workloads that the controllers have yet to be told of.
	news []model.Ref
	// proved is when an inquiry last found one that the webhook's configuration does not explain.
	proved time.Time
	// rechecked is when one was last probed in its turn.
	rechecked time.Time
	// From hopeSince, this many more are probed at once, of those last probed before it.
	hopeSince time.Time
	hopes     int
}

func (s *skips) mayHaveEnded(since time.Time) {
	if len(s.workloads) > 0 {
		s.hopeSince, s.hopes = since, rechecksAtOnce
	}
}

// oneEnded hopes that what mended one workload has mended the next.
func (s *skips) oneEnded(now time.Time) {
	s.proved = time.Time{}
	s.mayHaveEnded(now)
}

func (h *Health) explainBySkip(w *workload, now time.Time) {
	if w.skip == nil && len(h.skips.workloads) == 0 {
		h.skips.rechecked = now
	}
	w.miss.explained = bySkip
	h.unexplained.Delete(w)
	if h.routeMissed(w); w.route == nil || !w.miss.leftOut() {
		h.checks.further, h.checks.near = furtherChecks, w.ref.Namespace
		if !w.miss.leftOut() {
			h.skips.proved = now
		}
	}
	h.review(w)
}

// adoptSkip takes over what a report says, so that a change of leader turns nothing green.
func (h *Health) adoptSkip(w *workload, seen Sighting, now time.Time) {
	s := w.next
	if s.owner == nil {
		s = subjectOf(seen.Probes[0])
	}
	w.miss = &miss{subject: s, since: now, explained: bySkip, evidence: evidence{diagnosis: model.Diagnosis{Cause: seen.Skipped}}}
	h.review(w)
	h.skips.rechecked = now
	h.skips.mayHaveEnded(now.Add(SettleTime))
}

// skipOf says why a workload is skipped, or returns nil.
func (h *Health) skipOf(w *workload) *model.Diagnosis {
	m := w.miss
	// A skipped workload stays so while a check inquires into it again.
	missed := m != nil && (m.explained == bySkip || w.skip != nil && m.explained == notYet)
	switch {
	case h.workloads[w.ref] != w:
		return nil
	case w.route.skips():
		return &w.route.diagnosis
	case w.route != nil && !w.route.proved && w.skip != nil && (evidence{diagnosis: *w.skip}).leftOut():
		return w.skip // what was known before the webhooks changed
	case missed && m.diagnosis.Cause != "":
		return &m.diagnosis
	case missed:
		return &skippedByProbe
	case h.pods.refusedAlone(w):
		return &skippedInFact
	}
	return nil
}

var (
	skippedByProbe = model.Diagnosis{Cause: v1alpha1.CauseSkipped, Message: "The injector added nothing; its log may say why."}
	skippedInFact  = model.Diagnosis{Cause: v1alpha1.CauseSkipped, Message: "A probe gets the sidecar, but this workload's real pods do not. The injector's log may say why."}
)

// review brings a workload's skip up to date with what is known of it.
func (h *Health) review(w *workload) {
	skip := h.skipOf(w)
	switch {
	case skip == nil && w.skip == nil, skip != nil && w.skip != nil && *skip == *w.skip:
		return
	case skip == nil:
		w.skip = nil
		h.skips.workloads.Delete(w)
	default:
		w.skip = new(*skip)
		h.skips.workloads.Insert(w)
	}
	h.skips.news = append(h.skips.news, w.ref)
}

// skipToRecheck returns a skipped workload that is due to be probed again, or nil. One is each interval, even without checks.
func (h *Health) skipToRecheck(now time.Time) (next *workload) {
	s := &h.skips
	hoping := s.hopes > 0 && !now.Before(s.hopeSince)
	if len(s.workloads) == 0 || !hoping && now.Sub(s.rechecked) < cmp.Or(h.checks.interval, time.Minute) {
		return nil
	}
	for w := range s.workloads {
		if w.miss == nil && !w.route.skips() || hoping && !w.tried.Before(s.hopeSince) {
			continue
		}
		if next == nil || cmp.Or(first(w.changed.After(w.tried), next.changed.After(next.tried)), w.tried.Compare(next.tried), w.ref.Compare(next.ref)) < 0 {
			next = w
		}
	}
	switch {
	case !hoping:
		s.rechecked = now
	case next == nil:
		s.hopes = 0
	default:
		s.hopes--
	}
	return next
}

// Skip says why the injector skips a workload. The message is empty where only the workload's report has told of it so far.
func (h *Health) Skip(ref model.Ref) (why model.Diagnosis, skipped bool) {
	if w := h.workloads[ref]; w != nil && w.skip != nil {
		return *w.skip, true
	}
	return why, false
}

// Skipped gives the cause of each skipped workload.
func (h *Health) Skipped() map[model.Ref]v1alpha1.Cause {
	causes := make(map[model.Ref]v1alpha1.Cause, len(h.skips.workloads))
	for w := range h.skips.workloads {
		causes[w.ref] = w.skip.Cause
	}
	return causes
}

// TakeNews returns the workloads whose skip has changed, or whose miss has ended, since it was last called.
func (h *Health) TakeNews() []model.Ref {
	news := slices.Compact(h.skips.news)
	h.skips.news = nil
	return news
}
