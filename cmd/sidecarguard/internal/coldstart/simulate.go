package coldstart

import (
	"cmp"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"
)

// deadline is how long the API server works on a request to create an object, whatever its flags say.
const deadline = 34 * time.Second

// assumptions are what one simulation takes to be so. The zero value hopes for the best.
type assumptions struct {
	// fearAll takes every doubt to come true, and fear just that one.
	fearAll bool
	fear    *Finding
	// cuts are changes that have been made.
	cuts []*cut
	// onlyCycles leaves out every other reason for which a wait does not end.
	onlyCycles bool
	// slow starts after all that can start without it, and nothing gives way before that.
	slow *server
}

// holds tells whether something is so that rests on a doubt, or on none.
func (a *assumptions) holds(doubt *Finding) bool { return doubt == nil || a.fearAll || a.fear == doubt }

func (a *assumptions) fears(doubt *Finding) bool { return doubt != nil && a.holds(doubt) }

// made tells whether a call still is, after the changes.
func (a *assumptions) made(w *workload, c call) bool {
	return !slices.ContainsFunc(a.cuts, func(change *cut) bool { return change.removes(w, c) })
}

// wait keeps a workload's pods from starting until a server answers. Without a server it has no end.
type wait struct {
	on *server
	// call is the webhook that fails closed or, where ask is refused, the injector's.
	call
	ask *ask
}

func (w wait) givesWay() bool { return w.ask != nil && w.ask.giveWayAfter() > 0 }

func (a *assumptions) waitsOf(w *workload) (waits []wait) {
	for _, c := range w.calls {
		if !c.FailsOpen() && a.holds(c.doubt) && a.made(w, c) {
			waits = append(waits, wait{on: c.server, call: c})
		}
	}
	for _, ask := range w.asks {
		if !ask.refused() {
			continue
		}
		served := false
		for _, c := range ask.calls {
			if !a.made(w, c) {
				continue
			}
			if served = true; a.holds(cmp.Or(c.doubt, ask.guessed)) {
				waits = append(waits, wait{c.server, c, ask})
			}
		}
		if !a.onlyCycles && (!served || a.fears(ask.doubt)) {
			waits = append(waits, wait{ask: ask})
		}
	}
	return waits
}

// outcome is how far a cold start gets.
type outcome struct {
	*scene
	assumptions
	waits [][]wait
	// started and answers hold each one's step, by its index, or 0 for never.
	started, answers []int
	gaveWay          bool
}

// simulate starts, step by step, whatever waits for nothing more.
func (s *scene) simulate(a assumptions) *outcome {
	o := &outcome{scene: s, assumptions: a, waits: make([][]wait, len(s.workloads)), started: make([]int, len(s.workloads)), answers: make([]int, len(s.servers))}
	for i, w := range s.workloads {
		o.waits[i] = a.waitsOf(w)
	}
	// What no pod serves is there from the beginning.
	o.bringUp(1)
	for step := 1; ; step++ {
		for i, w := range s.workloads {
			if o.started[i] == 0 && !slices.ContainsFunc(o.waits[i], o.lasts) && !o.hangs(w) {
				o.started[i] = step
			}
		}
		switch {
		case o.bringUp(step):
		case !o.gaveWay && a.slow == nil && o.started[s.controller.index] > 0:
			o.gaveWay = true
		default:
			return o
		}
	}
}

func (o *outcome) bringUp(step int) (some bool) {
	for i, server := range o.servers {
		out := server == o.slow || !o.onlyCycles && (server.lost != "" || o.fears(server.doubt))
		if o.answers[i] == 0 && !out && len(o.missing(server)) == 0 {
			o.answers[i], some = step, true
		}
	}
	return some
}

// missing lists what keeps a server from answering.
func (o *outcome) missing(s *server) (needs []need) {
	if !slices.ContainsFunc(s.backends, o.hasStarted) {
		for _, w := range s.backends {
			needs = append(needs, need{workload: w, how: "needs the pods of"})
		}
	}
	for _, n := range s.needs {
		if o.holds(n.doubt) && !o.hasStarted(n.workload) {
			needs = append(needs, n)
		}
	}
	return needs
}

func (o *outcome) hasStarted(w *workload) bool { return o.started[w.index] > 0 }

func (o *outcome) isUp(s *server) bool { return s != nil && o.answers[s.index] > 0 }

func (o *outcome) lasts(w wait) bool {
	return !o.isUp(w.on) && (!o.gaveWay || !w.givesWay() || o.fears(w.ask.firm))
}

// created tells whether a workload's pod gets past admission, whether or not it then becomes ready.
func (o *outcome) created(w *workload) bool {
	return !slices.ContainsFunc(o.waits[w.index], func(wait wait) bool { return o.lasts(wait) && (wait.ask != nil || wait.stage == creation) })
}

// stuck lists the cluster's workloads that never start.
func (o *outcome) stuck() (workloads []*workload) {
	for _, w := range o.workloads {
		if w.stored != nil && !o.hasStarted(w) {
			workloads = append(workloads, w)
		}
	}
	return workloads
}

func (o *outcome) hangs(w *workload) bool {
	return !o.onlyCycles && o.fears(o.mayHang) &&
		hangTime(w.calls, func(c call) bool { return c.mayHang() && !o.isUp(c.server) && o.made(w, c) }) >= deadline
}

// mayHang tells that the request would go on, but perhaps only after the webhook's timeout.
func (c call) mayHang() bool { return c.FailsOpen() && !c.server.managed && !c.server.absent }

// hangTime is how long the creation of a pod takes if some calls get no answer.
// Mutating webhooks are called in turn, and validating ones all at once.
func hangTime(calls []call, hangs func(call) bool) time.Duration {
	var mutating, validating, again, mayRepeat time.Duration
	for _, c := range calls {
		switch {
		case c.stage != creation:
		case !hangs(c):
			if !c.Validating && !c.FailsOpen() { // it answers, and its change has earlier ones called again
				again = mayRepeat
			}
		case c.Validating:
			validating = max(validating, c.Timeout())
		default:
			mutating += c.Timeout()
			if ptr.Deref(c.ReinvocationPolicy, "") == admissionv1.IfNeededReinvocationPolicy {
				mayRepeat += c.Timeout()
			}
		}
	}
	return mutating + again + validating
}
