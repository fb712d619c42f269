package coldstart

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Predict plays a cold start twice: as well as it can go, and with every doubt come true. Only where both agree is the answer known.
func (c *Cluster) Predict(guard Guard) *Forecast {
	s, f := newScene(c, guard), newForecast()
	s.findTimeouts(&f.Timeouts)
	best := s.simulate(assumptions{})
	cycles, cuts := s.cycles()
	f.Cycles = append(f.Cycles, cycles...)
	f.Order = append(f.Order, best.order()...)
	best.findBlocked(&f.Blocked)
	best.findControllerWaits(&f.Controller)
	best.findUninjected(&f.Uninjected)
	s.findSinglePoints(&f.SinglePoints)
	changed := s.simulate(assumptions{cuts: cuts})
	changed.weighDoubts()
	best.doubtDependencies()
	f.Unknown = append(f.Unknown, s.doubts...)
	if f.Answer = best.answer(); len(cuts) > 0 {
		f.BlockedAfterChanges = new(len(changed.stuck()))
	}
	if f.Wakes == Yes && len(f.Uninjected) > 0 {
		f.Message += " But some may start without their sidecar."
	}
	for _, p := range c.parts {
		f.Notes = append(f.Notes, p.Notes...)
	}
	if s.simulate(assumptions{onlyCycles: true, cuts: cuts}).shortestCycle() != nil {
		f.Notes = append(f.Notes, "There are more cycles. Make these changes, and plan again.")
	}
	return f
}

func (o *outcome) answer() Answer {
	all := len(o.workloads)
	if o.controller.stored == nil {
		all--
	}
	if stuck := o.stuck(); len(stuck) > 0 {
		return Answer{Wakes: No, Message: fmt.Sprintf("The cluster would not wake: %d of %s would wait for ever.", len(stuck), text.Count(all, "workload"))}
	}
	const unknown = "It is not known whether the cluster would wake. "
	if len(o.doubts) > 0 && o.doubts[0].Decisive {
		return Answer{Wakes: Unknown, Message: unknown + o.doubts[0].Message}
	}
	if len(o.simulate(assumptions{fearAll: true}).stuck()) > 0 {
		return Answer{Wakes: Unknown, Message: unknown + "Several things that are not known could together keep it down."}
	}
	message, late := fmt.Sprintf("The cluster would wake: none of its %s would wait for ever.", text.Count(all, "workload")), 0
	for _, w := range o.workloads {
		if w.stored != nil && slices.ContainsFunc(o.waits[w.index], func(wait wait) bool { return !o.isUp(wait.on) }) {
			late++
		}
	}
	if late > 0 {
		message += fmt.Sprintf(" %d of them would start only once a requirement gives way.", late)
	}
	return Answer{Wakes: Yes, Message: message}
}

// weighDoubts marks and puts first those that would keep more down than this outcome has.
func (o *outcome) weighDoubts() {
	if err := o.gap(); err != nil {
		o.doubts.add(Finding{Reason: NotRead, Decisive: true, Message: fmt.Sprintf("The cluster was not read in full: %s.", err)})
	}
	for _, doubt := range o.doubts {
		doubt.Decisive = doubt.Decisive || len(o.simulate(assumptions{cuts: o.cuts, fear: doubt}).stuck()) > len(o.stuck())
	}
	decisive := slices.DeleteFunc(slices.Clone(o.doubts), func(f *Finding) bool { return !f.Decisive })
	o.doubts = slices.Concat(decisive, slices.DeleteFunc(o.doubts, func(f *Finding) bool { return f.Decisive }))
}

// doubtDependencies says where a dependency that the API does not show would never end. It cannot be weighed, or no cluster would wake.
func (o *outcome) doubtDependencies() {
	var names []string
	for _, server := range o.servers {
		awaits := func(waits []wait) bool {
			return slices.ContainsFunc(waits, func(w wait) bool { return w.on == server && !w.givesWay() })
		}
		if len(server.backends) > 0 && slices.ContainsFunc(o.waits, awaits) {
			names = append(names, server.address())
		}
	}
	if len(names) > 0 {
		o.doubts.add(Finding{Reason: Dependencies, Message: fmt.Sprintf("The API does not show what else the pods behind these Services need, such as a database or an issuer: %s. "+
			"If one needs a workload that waits for it, neither starts.", text.Some(names, 10))})
	}
}

// order lists the servers as they come up.
func (o *outcome) order() (starts []Start) {
	for _, s := range o.servers {
		start := Start{Starts: No, Service: s.serviceName(), URL: s.url, Webhooks: namesOf(s.hooks...), Workloads: []model.Reference{}, WaitsFor: []string{}}
		switch {
		case !o.isUp(s):
		case len(s.backends) == 0:
			start.Starts = Unknown
		default:
			start.Starts, start.Step = Yes, o.answers[s.index]
		}
		var awaited []*workload
		for _, w := range s.backends {
			start.Workloads = append(start.Workloads, w.Reference)
			if !o.isUp(s) || o.hasStarted(w) && o.started[w.index] <= start.Step {
				awaited = append(awaited, w)
			}
		}
		for _, n := range s.needs {
			if n.doubt == nil {
				awaited = append(awaited, n.workload)
			}
		}
		for _, w := range awaited {
			for _, wait := range o.waits[w.index] {
				if wait.on != nil && !slices.Contains(start.WaitsFor, wait.on.address()) {
					start.WaitsFor = append(start.WaitsFor, wait.on.address())
				}
			}
		}
		starts = append(starts, start)
	}
	place := func(s Start) int {
		if s.Starts == No {
			return math.MaxInt
		}
		return s.Step
	}
	slices.SortStableFunc(starts, func(a, b Start) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a.Service, b.Service))
	})
	return starts
}

// fate follows "which".
func (s *server) fate() string { return cmp.Or(s.lost, "would never get a ready pod") }

func (o *outcome) findBlocked(all *Findings) {
	for _, w := range o.stuck() {
		for _, wait := range o.waits[w.index] {
			if o.lasts(wait) {
				all.add(wait.endless(), w)
			}
		}
	}
}

func (w wait) endless() Finding {
	f := Finding{Reason: FailsClosed}
	if w.ask != nil {
		f.Reason, f.Requirement = Refused, w.ask.Name
	}
	if w.on == nil {
		f.Message = fmt.Sprintf("SidecarRequirement %s refuses pods without the sidecar, and %s. Have the injector serve them, or take them out of the requirement.", w.ask.Name, w.ask.whyNotServed())
	} else {
		f.Service, f.Webhooks = w.on.serviceName(), namesOf(w.hook)
		f.Message = fmt.Sprintf("They wait because %s. That needs %s, which %s.", w.cause(), w.on, w.on.fate())
	}
	if w.givesWay() {
		f.Message += " It cannot give way, since sidecarguard's own pods would not start."
	}
	return f
}

func (a *ask) whyNotServed() string {
	if len(a.hooks) == 0 {
		return "no webhook of its injector was found"
	}
	return "its injector's webhook is not called for these pods"
}

func (o *outcome) findControllerWaits(all *Findings) {
	own := o.controller
	whose := "sidecarguard's own pods"
	if own.stored == nil {
		whose += ", if it runs in namespace " + own.Namespace
	}
	for _, c := range own.calls {
		if c.FailsOpen() || c.server.managed {
			continue
		}
		reason, until := StartsLater, fmt.Sprintf("They start only once %s answers", c.server)
		if c.doubt != nil {
			until = fmt.Sprintf("If it is called for them, they start only once %s answers", c.server)
		} else if !o.isUp(c.server) {
			reason, until = NeverStarts, fmt.Sprintf("They never start, since %s does not answer", c.server)
		}
		all.add(Finding{Reason: reason, Service: c.server.serviceName(), Webhooks: namesOf(c.hook), Message: c.sentence(
			"fails closed for %s. %s. Without them no requirement gives way, and nothing is healed. Add {key: %s, operator: NotIn, values: [%q]} to the matchExpressions of its namespaceSelector.",
			whose, until, corev1.LabelMetadataName, own.Namespace)}, own)
	}
}

// findUninjected lists each pod that may be created while its injector does not answer.
func (o *outcome) findUninjected(all *Findings) {
	without := map[*server]*outcome{}
	for _, w := range o.workloads {
		for _, a := range w.asks {
			add := func(reason Reason, service, format string, args ...any) {
				all.add(Finding{Reason: reason, Service: service, Requirement: a.Name, Message: fmt.Sprintf(
					"They ask for the sidecar of %s, and ", a.Name) + fmt.Sprintf(format, args...) + " " + a.whyAdmitted(w)}, w)
			}
			switch {
			case !o.hasStarted(w):
			case a.refused():
				if slices.ContainsFunc(o.waits[w.index], func(wait wait) bool { return wait.ask == a && !o.isUp(wait.on) }) {
					add(LetThrough, "", "would not get it.")
				}
			case a.leftOut():
				add(NotServed, "", "%s.", a.whyNotServed())
			default:
				for _, c := range a.calls {
					if without[c.server] == nil {
						without[c.server] = o.simulate(assumptions{slow: c.server})
					}
					if c.FailsOpen() && !c.server.managed && without[c.server].created(w) {
						add(FailsOpen, c.server.serviceName(), "may be created before %s answers. Its webhook fails open.", c.server)
					}
				}
			}
		}
	}
}

func (a *ask) whyAdmitted(w *workload) string {
	switch a.admission {
	case "":
		return "No SidecarRequirement is known to hold them back."
	case model.Refuses:
		return fmt.Sprintf("The requirement refuses them for %s, and then gives way.", a.giveWayAfter())
	default:
		return fmt.Sprintf("The requirement admits such a pod, since %s.", cluster.WhyAdmitted(a.Requirement, a.admission, &w.stored.Namespace.Namespace))
	}
}

func (s *scene) findTimeouts(all *Findings) {
	for _, w := range s.workloads {
		total := hangTime(w.calls, call.mayHang)
		if total < deadline {
			continue
		}
		f := Finding{Reason: Deadline}
		var names []string
		for _, c := range w.calls {
			if c.mayHang() && c.stage == creation {
				f.Webhooks, names = append(f.Webhooks, c.name()), append(names, fmt.Sprintf("%s in %s (%s)", c.Name, c.Configuration, c.Timeout()))
			}
		}
		f.Message = fmt.Sprintf("These webhooks fail open, but if they hang, a new pod takes %.0fs: %s. The API server refuses it after %s. Lower their timeoutSeconds.",
			total.Seconds(), text.Some(names, 10), deadline)
		all.add(f, w)
		s.mayHang = s.doubts.add(Finding{Reason: MayHang, Message: "Webhooks that fail open have timeouts that together outlast a request. " +
			"While they have no pod, the network decides whether a call fails at once or hangs."})
	}
}

func (s *scene) findSinglePoints(all *Findings) {
	for _, server := range s.servers {
		if len(server.ready) == 0 || slices.ContainsFunc(server.ready, func(pod *model.Pod) bool { return pod.Node != server.ready[0].Node }) {
			continue
		}
		cost := "pods are created without its webhooks"
		if slices.ContainsFunc(server.hooks, func(h *hook) bool { return !h.FailsOpen() }) {
			cost = "its webhooks refuse what they are called for"
		}
		f := Finding{Reason: OnePod, Service: server.serviceName(), Webhooks: namesOf(server.hooks...),
			Message: fmt.Sprintf("%s has one ready pod. While that is gone, %s. Add a replica, on another node.", server, cost)}
		if n := len(server.ready); n > 1 {
			f.Reason, f.Message = OneNode, fmt.Sprintf("%s has all its %d ready pods on node %s. While that is gone, %s. Spread them over nodes.", server, n, server.ready[0].Node, cost)
		}
		all.add(f, server.backends...)
	}
}
