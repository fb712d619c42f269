package probe

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// Once this many workloads have come back uninjected with no success between, the circuit opens.
	missesToOpen = 3
	probesAtOnce = 8
	// A probe hangs once it has taken this long.
	hangsAfter = 3 * time.Second

	// outageInterval leaves room for two probes within the 5 s in which a recovery is to be seen.
	outageInterval = 1500 * time.Millisecond
	// blockedInterval lets workloads that lack pods have them within a second of it.
	blockedInterval = 400 * time.Millisecond
	skippedInterval = 4 * time.Second
	// After a Service's endpoints change, the way to them takes a moment to open.
	signalInterval, signalDuration = 250 * time.Millisecond, 2 * time.Second
)

// circuit is the circuit breaker of one requirement's injector: it bounds the probes that reach it.
type circuit struct {
	requirement string
	health      *injector.Health
	// announced is the status that the controllers were last told of.
	announced model.Injector

	// check is the requirement's standing request.
	check *entry
	// waiting has the entries that came back uninjected or were deferred, which take turns.
	waiting map[*entry]struct{}
	flights map[*flight]struct{}

	lastTurn, hurryUntil time.Time
	// workloadsTurn is false on every other turn, which in an outage is a reference's.
	workloadsTurn bool
	// referenceEnded is when a probe of a reference last did.
	referenceEnded time.Time
	// webhookSince is when the API server will have loaded the latest change of its webhook.
	webhookSince time.Time
	images       round
}

// flight is a probe under way.
type flight struct {
	began time.Time
	entry *entry
	// hung is set on a check or a reference once the health has been told that it hangs.
	hung bool
}

func (f *flight) hangs(now time.Time) bool { return now.Sub(f.began) > hangsAfter }

func (p *Prober) circuit(requirement string) *circuit {
	c := p.circuits[requirement]
	if c == nil {
		c = &circuit{
			requirement: requirement, health: injector.NewHealth(requirement),
			waiting: map[*entry]struct{}{}, flights: map[*flight]struct{}{}, images: newRound(p.now),
		}
		p.circuits[requirement] = c
	}
	return c
}

func (c *circuit) down() bool { return c.health.State() == injector.Down }
func (c *circuit) open() bool { return c.health.Unexplained() >= missesToOpen }

// defers tells whether a workload must wait for its turn. In an outage the turns may take all the room.
func (c *circuit) defers(now time.Time) bool { return c.open() || c.down() && !c.hasRoom(false, now) }

func (c *circuit) injectedSince(moment time.Time) bool {
	last := c.health.LastInjected()
	return !c.down() && !last.IsZero() && !last.Before(moment)
}

func (c *circuit) count(counts func(*flight) bool) (n int) {
	for f := range c.flights {
		if counts(f) {
			n++
		}
	}
	return n
}

// hasRoom counts checks and references apart from the workloads' probes, so that neither holds up the other.
func (c *circuit) hasRoom(ofInjector bool, now time.Time) bool {
	lastInjected := c.health.LastInjected()
	busy := c.count(func(f *flight) bool {
		// Those that hang from before a success belong to an outage that is over.
		return f.entry.request.OfInjector() == ofInjector && (!f.began.Before(lastInjected) || !f.hangs(now))
	})
	if ofInjector || c.open() || c.health.Unexplained() == 0 && now.Sub(lastInjected) < model.ProbeLifetime {
		return busy < probesAtOnce
	}
	return busy < missesToOpen
}

// observe tells an injector's health of an entry's new result, and acts on what follows.
func (p *Prober) observe(c *circuit, f *flight, earlier model.ProbeResult) {
	e := f.entry
	name, request, wasDown := c.requirement, e.request, c.down()
	works := c.health.Observe(injector.Observation{Request: request, Result: e.result, Earlier: earlier, Hung: f.hung}, p.now)
	switch {
	case request.OfInjector():
		if request.Purpose == model.AsReference {
			c.referenceEnded = p.now
		}
		p.InjectorChanged.Publish(name) // the next check is due at another time
	case e.result.Injected(name):
		e.retried = false
		if earlier.Lacks(name) {
			c.lastTurn = time.Time{} // what mended this one may have mended the next
		}
	case e.result.Lacks(name):
		if len(c.waiting) == 0 {
			c.lastTurn = p.now
		}
		c.waiting[e] = struct{}{}
	case slices.Contains(e.result.Unsure, name) && request.Purpose == model.ToWake && earlier.Began.Before(request.NotBefore):
		// An operator has lost a pod, and only a check of the injector can tell what the next will meet.
		c.health.Changed(p.now)
		p.InjectorChanged.Publish(name)
	}
	if works {
		p.release(c, wasDown)
	}
	p.probeReferences(c)
	p.announce(c)
}

// release queues the entries that wait, since the injector works.
func (p *Prober) release(c *circuit, recovered bool) {
	for e := range c.waiting {
		// One that is uninjected again just after a success is being skipped, and waits for its turn.
		if e.deferred || recovered || !e.retried {
			e.retried, e.deferred = !recovered && !e.deferred, false
			if !e.result.Lacks(c.requirement) {
				delete(c.waiting, e)
			}
			p.enqueue(e) // past any probe of it that still hangs
		}
	}
}

// noteHanging acts on a probe that hangs at once, or an outage and its end would each wait for a time-out.
func (p *Prober) noteHanging(c *circuit) {
	for f := range c.flights {
		e := f.entry
		_, waits := c.waiting[e]
		switch {
		case e.gone, e.queued, p.now.Sub(e.tried) <= hangsAfter:
		case e.request.OfInjector():
			if !f.hung {
				f.hung = true
				c.health.Hangs(e.request, f.began)
			}
		case !waits || !e.deferred:
			e.deferred, c.waiting[e] = true, struct{}{}
			c.health.Hangs(e.request, f.began)
		}
	}
}

func isReference(f *flight) bool { return f.entry.request.Purpose == model.AsReference }

// probeReferences probes the references that the health asks for: one at a time, or all at once where probes hang.
func (p *Prober) probeReferences(c *circuit) {
	hanging := c.count(func(f *flight) bool { return f.entry.request.OfInjector() && f.hangs(p.now) }) > 0
	for hanging || c.count(isReference) == 0 {
		request, found := c.health.NextReference()
		if !found {
			return
		}
		p.launch(p.newEntry(request))
	}
}

// probeWhileIntermittent goes on probing, so that a recovery shows though no workload waits for it.
func (p *Prober) probeWhileIntermittent(c *circuit) {
	if c.health.State() != injector.Intermittent || p.now.Sub(c.referenceEnded) < signalInterval || c.count(isReference) > 0 {
		return
	}
	if request, found := c.health.Reference(); found {
		p.launch(p.newEntry(request))
	}
}

// probeInTurn makes the one recurring probe for all entries that wait, if it is due.
func (p *Prober) probeInTurn(c *circuit) {
	if len(c.waiting) == 0 {
		if len(c.flights) == 0 {
			c.health.NobodyWaits(p.now)
		}
		return
	}
	interval := c.turnInterval(p.now)
	if p.now.Sub(c.lastTurn) < interval {
		return
	}
	// In an outage every other turn is a reference's, in case the injector is back and skips all that wait.
	c.lastTurn, c.workloadsTurn = p.now, !c.workloadsTurn
	if reference, found := c.health.Reference(); found && !c.workloadsTurn && c.down() {
		p.launch(p.newEntry(reference))
		return
	}
	var next *entry
	for e := range c.waiting {
		if next == nil || e.tried.Before(next.tried) {
			next = e
		}
	}
	// One probe answers for every requirement that a workload waits for.
	if next.turnOf == c.requirement || p.now.Sub(next.turn) >= interval {
		next.turn, next.turnOf = p.now, c.requirement
		p.launch(next)
	}
}

func (c *circuit) turnInterval(now time.Time) time.Duration {
	switch {
	case now.Before(c.hurryUntil), c.health.State() == injector.Intermittent:
		return signalInterval
	case c.down() && c.worthHurrying():
		return blockedInterval
	case c.down() || c.open():
		return outageInterval
	}
	return skippedInterval
}

// worthHurrying tells that a workload lacks pods, and that probes are cheap: none hangs, and none makes a canary.
func (c *circuit) worthHurrying() (blocked bool) {
	for e := range c.waiting {
		if e.result.Canary {
			return false
		}
		blocked = blocked || e.request.Purpose == model.ToWake && !e.request.Owner.Operator
	}
	return blocked && c.count(func(f *flight) bool { return f.entry != c.check }) == 0
}
