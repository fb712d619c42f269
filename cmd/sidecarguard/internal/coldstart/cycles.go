package coldstart

import (
	"fmt"
	"slices"
)

// maxCycles bounds the search, which simulates each change that it weighs.
const maxCycles = 50

// link is a server that needs a workload, which waits for the next server.
type link struct {
	from *server
	need need
	wait wait
}

// broken is a cycle with the change that breaks it, which is nil where no selector does.
type broken struct {
	links []link
	*cut
}

// cycles finds the certain cycles, and then those that rest on a doubt. It also returns the changes for the certain ones.
func (s *scene) cycles() (cycles []Cycle, certain []*cut) {
	var cuts []*cut
	for _, fearAll := range []bool{false, true} {
		found := s.breakAll(assumptions{onlyCycles: true, fearAll: fearAll, cuts: cuts})
		cuts = append(slices.Clip(cuts), cutsOf(found)...)
		for _, b := range found {
			cycles = append(cycles, s.describe(b, !fearAll, cuts))
		}
		if !fearAll {
			certain = cuts
		}
		if len(found) == maxCycles || len(found) > 0 && found[len(found)-1].cut == nil {
			break // the same ones would be found again
		}
	}
	return cycles, certain
}

func cutsOf(found []broken) (cuts []*cut) {
	for _, b := range found {
		if b.cut != nil {
			cuts = append(cuts, b.cut)
		}
	}
	return cuts
}

func (a assumptions) with(cuts ...*cut) assumptions {
	a.cuts = slices.Concat(a.cuts, cuts)
	return a
}

// breakAll breaks the shortest cycle until none is left, and then takes back each change that later ones have made needless.
func (s *scene) breakAll(a assumptions) (found []broken) {
	for len(found) < maxCycles {
		o := s.simulate(a.with(cutsOf(found)...))
		links := o.shortestCycle()
		if links == nil {
			break
		}
		if found = append(found, broken{links, o.smallestCut(links)}); found[len(found)-1].cut == nil {
			break
		}
	}
	for i := 0; i < len(found); i++ {
		if others := slices.Delete(slices.Clone(found), i, i+1); s.simulate(a.with(cutsOf(others)...)).shortestCycle() == nil {
			found, i = others, i-1
		}
	}
	return found
}

// linksFrom lists the waits that keep a server down.
func (o *outcome) linksFrom(from *server) (links []link) {
	for _, n := range o.missing(from) {
		for _, w := range o.waits[n.index] {
			if w.on != nil && o.lasts(w) {
				links = append(links, link{from, n, w})
			}
		}
	}
	return links
}

func (o *outcome) shortestCycle() (shortest []link) {
	links := make([][]link, len(o.servers))
	for i, s := range o.servers {
		links[i] = o.linksFrom(s)
	}
	for _, s := range o.servers {
		if cycle := cycleThrough(s, links); cycle != nil && (shortest == nil || len(cycle) < len(shortest)) {
			shortest = cycle
		}
	}
	return shortest
}

// cycleThrough searches breadth first.
func cycleThrough(start *server, links [][]link) []link {
	paths := map[*server][]link{start: nil}
	for queue := []*server{start}; len(queue) > 0; queue = queue[1:] {
		for _, l := range links[queue[0].index] {
			path := append(slices.Clip(paths[queue[0]]), l)
			if l.wait.on == start {
				return path
			}
			if _, seen := paths[l.wait.on]; !seen {
				paths[l.wait.on], queue = path, append(queue, l.wait.on)
			}
		}
	}
	return nil
}

func (s *scene) describe(b broken, certain bool, all []*cut) Cycle {
	cycle := Cycle{Certain: certain, Changes: []Change{}, Message: "No webhook's selector breaks it. List these pods in injector.dependsOn, so that they are never refused."}
	for _, l := range b.links {
		cycle.Waits = append(cycle.Waits, Link{Service: l.from.address(), Workload: l.need.Reference, WaitsFor: l.wait.on.address(), Message: fmt.Sprintf(
			"%s %s %s. Those wait for %s, since %s.", l.from, l.need.how, nameOf(l.need.Reference), l.wait.on, l.wait.cause())})
	}
	if b.cut != nil {
		cycle.Message, cycle.Changes = b.inWords(), b.changes(all)
	}
	return cycle
}

// cause follows "since".
func (w wait) cause() string {
	if w.ask != nil {
		return fmt.Sprintf("SidecarRequirement %s refuses pods without the sidecar", w.ask.Name)
	}
	if w.doubt != nil {
		return fmt.Sprintf("%s fails closed for %s, and may be called", w.hook, w.words)
	}
	return fmt.Sprintf("%s fails closed for %s", w.hook, w.words)
}
