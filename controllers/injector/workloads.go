package injector

import (
	"cmp"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// workload is what is known of one that asks for the sidecar.
type workload struct {
	ref model.Ref
	// next is what its next pod is made from. It has no owner if that pod does not depend on the injector.
	next subject
	// pod is its newest with the sidecar, as admission left it, and podCreated its time.
	pod        *model.PodView
	podCreated model.Instant
	// served is when a probe or a pod of it last got the sidecar, missed when a probe last did not, and tried when any last began.
	served, missed, tried time.Time
	// changed is when its template or its namespace last did.
	changed time.Time

	// These are nil for nearly all. skip is why it is skipped, as the controllers were last told.
	miss  *miss
	route *route
	skip  *model.Diagnosis
}

// subject is the pod that a probe is of.
type subject struct {
	owner     *model.Owner
	namespace *model.Namespace
	// copyOf is an operator's pod. It is nil for the newest.
	copyOf   *v1alpha1.PodReference
	reinject bool
}

func subjectOf(request model.ProbeRequest) subject {
	s := subject{owner: request.Owner, namespace: request.Namespace, reinject: request.Reinject}
	if request.Pod.UID != "" {
		s.copyOf = new(request.Pod)
	}
	return s
}

// like tells that an injector must treat both alike, unless the namespace has changed.
func (s subject) like(other subject) bool {
	sameCopy := s.copyOf == other.copyOf || s.copyOf != nil && other.copyOf != nil && *s.copyOf == *other.copyOf
	return s.owner != nil && other.owner != nil && s.owner.SameTemplate(other.owner) && sameCopy
}

// asProbed returns a request's subject. Each of a CronJob's Jobs has labels of its own, and stands for the CronJob.
func (w *workload) asProbed(request model.ProbeRequest) subject {
	s := subjectOf(request)
	if w.next.owner != nil && (s.like(w.next) || s.owner.GroupKind == model.KindJob) {
		return w.next
	}
	return s
}

// toProbe is what to probe next: what has missed, or else the next pod.
func (w *workload) toProbe() subject {
	if w.miss != nil {
		return w.miss.subject
	}
	return w.next
}

func (h *Health) request(purpose model.Purpose, w *workload, s subject, now time.Time) model.ProbeRequest {
	w.tried = now
	request := model.ProbeRequest{Purpose: purpose, Workload: w.ref, Owner: s.owner, Namespace: s.namespace, Reinject: s.reinject, Wants: []string{h.requirement}}
	if s.copyOf != nil {
		request.Pod = *s.copyOf
	}
	return request
}

// See takes in how a workload stands now. A zero Sighting is for one that is gone, or does not ask.
func (h *Health) See(ref model.Ref, seen Sighting, now time.Time) {
	h.seeAnyPods(seen)
	w, known := h.workloads[ref]
	if seen.Next.Owner == nil && len(seen.Probes) == 0 {
		h.forget(w)
		return
	}
	if !known {
		w = &workload{ref: ref}
		h.workloads[ref] = w
	}
	was, pod := w.next, w.pod
	w.next = subjectOf(seen.Next)
	changed := known && (was.namespace != w.next.namespace || was.owner != nil && !was.like(w.next))
	if changed {
		w.changed = now
	}
	if !known && seen.Skipped != "" {
		h.adoptSkip(w, seen, now)
	}
	h.followSubject(w, was, seen.Probes, now)
	h.seePods(w, seen, known, now)
	if !known || changed || was.owner == nil || pod != w.pod {
		h.reroute(w, now)
	}
	h.review(w)
}

// followSubject moves a miss on to the pod that takes the place of the one that missed. That is likely to miss too.
func (h *Health) followSubject(w *workload, was subject, probes []model.ProbeRequest, now time.Time) {
	m := w.miss
	if m == nil {
		return
	}
	own := slices.IndexFunc(probes, func(r model.ProbeRequest) bool { return m.isOf(subjectOf(r)) })
	switch {
	case m.isOf(w.next):
		m.subject = w.next
	case own >= 0 && !m.isOf(was):
		m.subject = subjectOf(probes[own])
	case w.next.owner == nil:
		h.forgetMiss(w)
	default:
		m.subject, w.changed = w.next, now
	}
	if w.changed.Equal(now) && w.skip != nil {
		h.skips.mayHaveEnded(now.Add(SettleTime))
	}
}

func (h *Health) forget(w *workload) {
	if w == nil {
		return
	}
	delete(h.workloads, w.ref)
	delete(h.pods.refused, w)
	h.routes.move(w, nil)
	h.forgetMiss(w)
}

// best returns the workload that ranks first among those whose next pod can be probed, and that pass a test. It is nil if there is none.
func (h *Health) best(passes func(*workload) bool, rank func(a, b *workload) int) (best *workload) {
	for _, w := range h.workloads {
		if w.toProbe().owner == nil || !passes(w) {
			continue
		}
		if best == nil {
			best = w
		} else if order := rank(w, best); order < 0 || order == 0 && w.ref.Compare(best.ref) < 0 {
			best = w
		}
	}
	return best
}

// first ranks true before false.
func first(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// leastKnown ranks first the workload whose latest probe or pod is the oldest.
func leastKnown(a, b *workload) int {
	return model.Later(a.tried, a.served).Compare(model.Later(b.tried, b.served))
}

// likeliest ranks first the workload that a working injector would most surely serve. An injector
// often leaves out a whole namespace, so the one in which a probe has just missed goes last.
func likeliest(missedIn string) func(a, b *workload) int {
	return func(a, b *workload) int {
		order := cmp.Or(cmp.Compare(a.route.doubt(), b.route.doubt()), first(a.skip == nil, b.skip == nil), first(a.miss == nil, b.miss == nil))
		if order != 0 || a.miss != nil {
			return cmp.Or(order, a.tried.Compare(b.tried))
		}
		return cmp.Or(first(!a.tried.After(a.served), !b.tried.After(b.served)), first(!a.served.IsZero(), !b.served.IsZero()),
			first(a.ref.Namespace != missedIn, b.ref.Namespace != missedIn), b.served.Compare(a.served), a.tried.Compare(b.tried))
	}
}
