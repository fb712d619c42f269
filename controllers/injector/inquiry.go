package injector

import (
	"cmp"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// An injector with one broken replica of two misses this many times in a row once in 512 tries.
	beyondChance = 9
	// A canary is costly. And where one workload has just proved to be skipped, the next is no surprise.
	canariesInARow, likeTheLast = 3, 2
	// An outage takes at least two references that miss, where there are any.
	references, maxReferences = 2, 8
	// An inquiry's probes go one at a time, unless one takes this long.
	inquiryPatience = 500 * time.Millisecond
)

// inquiry finds the explanation of one workload's miss. There is one at a time.
type inquiry struct {
	id uint64
	of *workload
	// subject is what it repeats, should the probe that hangs not have missed yet.
	subject subject
	// Only a reference that gets the sidecar after since shows that the injector works.
	began, since time.Time
	// settled is when the API server has followed the changes that came before the inquiry.
	settled time.Time
	// contrast is when a reference had been seen to get the sidecar. A skipped workload must miss after that.
	contrast time.Time

	// pending counts its probes under way, of which the oldest began at asked.
	pending int
	asked   time.Time
	// references counts those that were asked for, and blank those of them that showed nothing.
	references, blank, repeats int
}

func (q *inquiry) overdue(now time.Time) bool {
	return q != nil && q.pending > 0 && now.Sub(q.asked) >= inquiryPatience
}

func (q *inquiry) answered(request model.ProbeRequest, v verdict) {
	if q == nil || request.Inquiry != q.id {
		return
	}
	q.pending--
	if v == noVerdict && request.Workload != q.of.ref {
		q.blank++
	}
}

// Hangs takes in a probe that has yet to answer, so that an outage does not take two of a webhook's timeouts to show.
func (h *Health) Hangs(request model.ProbeRequest, began, now time.Time) {
	w, state := h.workloads[request.Workload], h.State()
	if w != nil && w.skip == nil && h.inquiry == nil && state != Down && state != Intermittent && !began.Before(model.Later(h.lastInjected, h.changed)) {
		h.beginInquiry(w, w.asProbed(request), began, now)
	}
}

func (h *Health) beginInquiry(w *workload, s subject, since, now time.Time) {
	h.inquiries++
	h.inquiry = &inquiry{
		id: h.inquiries, of: w, subject: s, began: now,
		// A miss may have waited its turn for long, and an outage may have begun meanwhile.
		since: model.Later(since, now.Add(-time.Second)),
	}
	if changed := model.Later(h.changed, w.changed); !changed.IsZero() {
		h.inquiry.settled = changed.Add(SettleTime)
	}
	if w.route != nil {
		h.inquiry.settled = model.Later(h.inquiry.settled, w.route.since)
	}
}

// inquire takes the inquiries as far as they go without a further result, and returns the probes that they wait for.
func (h *Health) inquire(now time.Time) (probes []model.ProbeRequest) {
	for h.inquiry != nil || len(h.unexplained) > 0 {
		if h.inquiry == nil {
			w := h.nextUnexplained()
			h.beginInquiry(w, w.miss.subject, w.miss.since, now)
		}
		q := h.inquiry
		if h.workloads[q.of.ref] != q.of || !h.unexplained.Has(q.of) && (q.of.miss != nil || h.othersServed(q)) {
			h.inquiry = nil // it has its answer
			continue
		}
		if q.pending > 0 && !q.overdue(now) {
			break
		}
		request, found := h.nextProbe(q, now)
		switch {
		case found:
			if q.pending == 0 {
				q.asked = now
			}
			q.pending, request.Inquiry = q.pending+1, q.id
			probes = append(probes, request)
		case q.pending > 0, h.othersServed(q) && now.Before(q.settled):
			return probes
		default:
			h.conclude(q, now)
		}
	}
	return probes
}

// nextUnexplained prefers a workload that has been served. After an outage, that one explains the rest.
func (h *Health) nextUnexplained() (next *workload) {
	for w := range h.unexplained {
		if next == nil || cmp.Or(next.served.Compare(w.served), w.ref.Compare(next.ref)) < 0 {
			next = w
		}
	}
	return next
}

func (h *Health) othersServed(q *inquiry) bool { return !h.lastInjected.Before(q.since) }

// nextProbe returns what the inquiry still needs beside its probes under way.
func (h *Health) nextProbe(q *inquiry, now time.Time) (request model.ProbeRequest, found bool) {
	w, needed := q.of, h.missesNeeded(q.of, now)
	if h.othersServed(q) && q.since.Before(q.settled) {
		if now.Before(q.settled) {
			return request, false
		}
		// The API server may have served the reference by a configuration that is gone.
		q.since, q.began, q.references, q.blank = q.settled, now, 0, 0
	}
	var repeat bool
	if h.othersServed(q) {
		q.contrast = cmp.Or(q.contrast, now)
		stale := w.miss.last.Before(q.contrast) && (needed > 1 || w.miss.last.Before(q.settled))
		repeat = w.miss.count+q.pending < needed || stale && q.pending == 0
	} else {
		if reference := h.nextReference(q, needed); reference != nil {
			q.references++
			return h.request(model.AsReference, reference, reference.next, now), true
		}
		repeat = h.missesInARow+q.pending < needed
	}
	if !repeat || q.repeats > beyondChance {
		return request, false
	}
	q.repeats++
	if w.miss != nil {
		q.subject = w.miss.subject
	}
	return h.request(model.AsReference, w, q.subject, now), true
}

// nextReference spreads the misses that an outage takes over many workloads, all but the last. One of them may be served.
func (h *Health) nextReference(q *inquiry, needed int) *workload {
	if q.references-q.blank >= references && h.missesInARow+q.pending >= needed-1 || q.references >= maxReferences {
		return nil
	}
	return h.best(func(w *workload) bool {
		return w != q.of && w.miss == nil && w.skip == nil && w.next.owner != nil && (w.tried.Before(q.began) || !w.served.Before(w.tried))
	}, likeliest(q.of.ref.Namespace))
}

// missesNeeded is how many probes in a row must miss, before that is no chance.
func (h *Health) missesNeeded(w *workload, now time.Time) int {
	switch m := w.miss; {
	case m != nil && m.leftOut() && !w.route.serves():
		return 1
	case now.Sub(h.skips.proved) < time.Minute:
		return likeTheLast
	case h.checks.byCanary, m != nil && m.byCanary:
		return canariesInARow
	}
	return beyondChance
}

func (h *Health) conclude(q *inquiry, now time.Time) {
	h.inquiry = nil
	switch w := q.of; {
	case w.miss == nil: // the probe that hung has shown nothing
	case w.miss.explained == byOutage && w.miss.last.Before(h.recovered):
		h.forgetMiss(w) // nothing more can be learned of it
	case h.othersServed(q):
		h.explainBySkip(w, now)
	default:
		h.beginOutage(w)
	}
}
