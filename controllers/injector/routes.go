package injector

import (
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// reproveAfter is how many check intervals a route that serves may go unheard of, before it is first in turn.
const reproveAfter = 10

// routes groups the workloads that the selectors of the injector's webhooks leave out, which takes no request.
// That alone proves nothing, since another webhook may serve them, as another revision of Istio does.
// So a group is probed: one workload that is served speaks for the rest, and so do two that are not.
type routes struct {
	// router is nil where the webhooks are not known.
	router *diagnose.Router
	byKey  map[string]*route
}

// route is the workloads for which the API server calls the same webhooks, and none of the injector's.
type route struct {
	key     string
	members int
	// Only a probe or a pod from after since says anything of it.
	since time.Time
	// proved tells that one has.
	proved, skipped bool
	diagnosis       model.Diagnosis
	// witness is the first of its workloads to be skipped, until a second has shown whether that is the route's doing.
	witness *workload
	// tries counts the probes for that proof, and heard is when any of its workloads was last checked or served.
	tries int
	heard time.Time
}

// inDoubt ends after a few probes that show nothing. Its workloads then take their turns like any other.
func (r *route) inDoubt() bool {
	return r != nil && (!r.proved || r.witness != nil) && r.tries < checkWidth
}

func (r *route) skips() bool  { return r != nil && r.skipped }
func (r *route) serves() bool { return r != nil && r.proved && !r.skipped }

// doubt is 0 where nothing speaks against a workload's being served, and more the more does.
func (r *route) doubt() int {
	switch {
	case r.skips():
		return 2
	case r.inDoubt():
		return 1
	}
	return 0
}

// unheardOf tells that a webhook which no requirement names may have stopped serving it, with nothing else to show that.
func (r *route) unheardOf(interval time.Duration, now time.Time) bool {
	return r.serves() && now.Sub(r.heard) > reproveAfter*interval
}

// Route takes the cluster's webhooks as they are now, or nil.
func (h *Health) Route(router *diagnose.Router, now time.Time) {
	if router.Equal(h.routes.router) {
		return
	}
	h.routes = routes{router: router, byKey: map[string]*route{}}
	for _, w := range h.workloads {
		h.reroute(w, now)
	}
	for _, w := range h.workloads {
		h.review(w)
	}
}

func (h *Health) reroute(w *workload, now time.Time) {
	rs, key := &h.routes, ""
	if next := w.next; rs.router != nil && next.owner != nil && next.owner.Template != nil {
		key = rs.router.LeftOut(next.namespace, next.owner.Template, w.pod)
	}
	was, is := w.route, rs.byKey[key]
	if is == nil && key != "" {
		is = &route{key: key, since: now.Add(SettleTime)}
		rs.byKey[key] = is
	}
	if was == is {
		return
	}
	rs.move(w, is)
	if was != nil && is == nil && w.miss != nil && w.miss.explained == bySkip && w.miss.leftOut() {
		h.forgetMiss(w)
	}
}

func (rs *routes) move(w *workload, to *route) {
	if from := w.route; from != nil {
		if from.witness == w {
			from.witness = nil
		}
		if from.members--; from.members == 0 && rs.byKey[from.key] == from {
			delete(rs.byKey, from.key)
		}
	}
	if w.route = to; to != nil {
		to.members++
	}
}

// awaitsRoutes tells that the first probe of some route is about to be made.
func (h *Health) awaitsRoutes() bool {
	for _, r := range h.routes.byKey {
		if r.inDoubt() && r.tries == 0 && h.checks.interval > 0 && h.State() == Injecting {
			return true
		}
	}
	return false
}

// routeToProve returns a workload of a route that is due for proof, or nil.
func (h *Health) routeToProve(now time.Time) *workload {
	if h.checks.interval == 0 || h.State() != Injecting {
		return nil
	}
	for _, r := range h.routes.byKey {
		if r.inDoubt() && !now.Before(r.since) {
			r.tries++
			return h.best(func(w *workload) bool { return w.route == r && w != r.witness }, likeliest(""))
		}
	}
	return nil
}

// routeMissed takes a workload that is skipped. It speaks against its route if its probe, too, shows that the selectors are the cause.
func (h *Health) routeMissed(w *workload) {
	switch r, m := w.route, w.miss; {
	case r == nil, r.skipped, !m.leftOut(), !m.isOf(w.next), !w.speaksForRoute(m.last), h.State() == Down:
	case r.members == 1, r.witness != nil && r.witness != w:
		h.settleRoute(r, true, m.diagnosis)
	case r.witness == nil:
		r.witness, r.tries = w, 0
	}
}

func (h *Health) routeServed(w *workload, at time.Time) {
	if w.route != nil && w.speaksForRoute(at) {
		w.route.heard = model.Later(w.route.heard, at)
		h.settleRoute(w.route, false, model.Diagnosis{})
	}
}

// speaksForRoute tells that a probe or a pod of that time met the webhooks of the workload's present route.
func (w *workload) speaksForRoute(at time.Time) bool {
	return !at.Before(model.Later(w.route.since, w.changed.Add(SettleTime)))
}

func (h *Health) settleRoute(r *route, skipped bool, why model.Diagnosis) {
	if r.witness = nil; r.proved && r.skipped == skipped {
		return
	}
	r.proved, r.skipped, r.diagnosis = true, skipped, why
	for _, w := range h.workloads {
		if w.route != r {
			continue
		}
		if skipped && w.miss != nil && w.miss.leftOut() {
			w.miss.explained = bySkip
			h.unexplained.Delete(w)
		}
		h.review(w)
	}
}
