package injector

import (
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// routes groups the workloads that the selectors of the injector's webhooks leave out, which takes no request.
// That alone proves nothing, since another webhook may serve them, as another revision of Istio does.
// So one workload of each group is probed, and speaks for the rest.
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
	// tries counts the probes for proof, of which the latest began at tried.
	tries int
	tried time.Time
}

func (r *route) skips() bool  { return r != nil && r.skipped }
func (r *route) serves() bool { return r != nil && r.proved && !r.skipped }

// doubt is 0 where nothing speaks against a workload's being served, and more the more does.
func (r *route) doubt() int {
	switch {
	case r == nil, r.serves():
		return 0
	case r.skipped:
		return 2
	}
	return 1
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
		if !r.proved && r.tries == 0 && h.checks.interval > 0 && h.State() == Injecting {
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
		if r.proved || now.Before(r.since) || r.tries >= checkWidth && now.Sub(r.tried) < h.checks.interval {
			continue
		}
		r.tries, r.tried = r.tries+1, now
		return h.best(func(w *workload) bool { return w.route == r }, leastKnown)
	}
	return nil
}

// provedRoute takes a workload that is skipped. It speaks for its route if its probe, too, shows that the selectors are the cause.
func (h *Health) provedRoute(w *workload) {
	r, m := w.route, w.miss
	if r != nil && m.leftOut() && m.isOf(w.next) && !m.last.Before(r.since) && h.State() != Down {
		h.settleRoute(r, true, m.diagnosis)
	}
}

func (h *Health) routeServed(w *workload, at time.Time) {
	if r := w.route; r != nil && !at.Before(r.since) {
		h.settleRoute(r, false, model.Diagnosis{})
	}
}

func (h *Health) settleRoute(r *route, skipped bool, why model.Diagnosis) {
	// A proved route keeps its words, so that its reports are not rewritten with each workload's turn.
	if r.proved && r.skipped == skipped {
		return
	}
	r.proved, r.skipped, r.diagnosis = true, skipped, why
	for _, w := range h.workloads {
		switch {
		case w.route != r:
		case w.miss == nil || !w.miss.leftOut():
			h.review(w)
		case skipped:
			w.miss.explained = bySkip
			h.unexplained.Delete(w)
			h.review(w)
		default:
			h.forgetMiss(w)
		}
	}
}
