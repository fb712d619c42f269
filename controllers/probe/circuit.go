package probe

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// Once this many workloads have come back uninjected with no success between, the circuit opens.
	missesToOpen = 3
	probesAtOnce = 8
	// Where the injector hangs and keeps changing, its health would ask for ever more.
	ownProbesAtOnce = 4 * probesAtOnce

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

	// unserved has the workloads whose own probes lack the sidecar or hang, since any probe last got it. Those that are skipped are left out.
	unserved sets.Set[model.Ref]
	// waiting has the entries that came back uninjected or were deferred, which take turns.
	waiting map[*entry]struct{}
	flights map[*flight]struct{}

	lastTurn, hurryUntil time.Time
	// workloadsTurn is false on every other turn, which in an outage is a reference's.
	workloadsTurn bool
	// webhookSince is when the API server will have loaded the latest change of its webhook.
	webhookSince time.Time
	round        round
}

// flight is a probe under way.
type flight struct {
	began time.Time
	entry *entry
	// hung is set once the health has been told that it hangs.
	hung bool
}

func (c *circuit) hangs(began, now time.Time) bool { return now.Sub(began) > c.health.Patience() }

func (p *Prober) circuit(requirement string) *circuit {
	c := p.circuits[requirement]
	if c == nil {
		c = &circuit{
			requirement: requirement, health: injector.NewHealth(requirement),
			unserved: sets.New[model.Ref](), waiting: map[*entry]struct{}{}, flights: map[*flight]struct{}{}, round: newRound(p.now),
		}
		p.circuits[requirement] = c
	}
	return c
}

func (c *circuit) down() bool { return c.health.State() == injector.Down }
func (c *circuit) open() bool { return len(c.unserved) >= missesToOpen }

// defers tells whether a workload must wait for its turn. In an outage the turns may take all the room.
func (c *circuit) defers(now time.Time) bool { return c.open() || c.down() && !c.hasRoom(now) }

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

func ofInjector(f *flight) bool { return f.entry.request.OfInjector() }

// hasRoom is for the workloads' probes. Those that the health asks for neither count nor wait.
func (c *circuit) hasRoom(now time.Time) bool {
	lastInjected := c.health.LastInjected()
	busy := c.count(func(f *flight) bool {
		// Those that hang from before a success belong to an outage that is over.
		return !ofInjector(f) && (!f.began.Before(lastInjected) || !c.hangs(f.began, now))
	})
	if c.open() || len(c.unserved) == 0 && now.Sub(lastInjected) < model.ProbeLifetime {
		return busy < probesAtOnce
	}
	return busy < missesToOpen
}

func (c *circuit) noteUnserved(workload model.Ref) {
	if _, skipped := c.health.Skip(workload); !skipped {
		c.unserved.Insert(workload)
	}
}

// observe tells an injector's health of a result, and acts on what follows.
func (p *Prober) observe(c *circuit, request model.ProbeRequest, result model.ProbeResult) {
	wasDown := c.down()
	if c.health.Observe(request, result, p.now) {
		clear(c.unserved)
		p.release(c, wasDown)
	}
	p.advance(c)
}

// place has a workload's entry wait for its turn if its new result calls for that.
func (p *Prober) place(c *circuit, e *entry, earlier model.ProbeResult) {
	switch name, request := c.requirement, e.request; {
	case e.result.Injected(name):
		if earlier.Lacks(name) {
			c.lastTurn = time.Time{} // what mended this one may have mended the next
		}
	case e.result.Lacks(name):
		if len(c.waiting) == 0 {
			c.lastTurn = p.now
		}
		c.waiting[e] = struct{}{}
		if !slices.Contains(e.result.OthersServed, name) && !e.result.Began.Before(c.health.LastInjected()) {
			c.noteUnserved(request.Workload)
		}
	case slices.Contains(e.result.Unsure, name) && request.Purpose == model.ToWake && earlier.Began.Before(request.NotBefore):
		// An operator has lost a pod, and only a check of the injector can tell what the next will meet.
		c.health.Changed(p.now)
	}
}

// advance makes the probes that the health asks for, and passes on what it has learned.
func (p *Prober) advance(c *circuit) {
	if c.count(ofInjector) < ownProbesAtOnce {
		for _, request := range c.health.Due(len(c.waiting) > 0, p.now) {
			p.launch(p.newEntry(request))
		}
	}
	p.passOnNews(c, model.Ref{})
	p.announce(c)
}

// passOnNews has the workloads reconciled that the health has news of, except one that is being so now.
func (p *Prober) passOnNews(c *circuit, except model.Ref) {
	news, wasOpen := c.health.TakeNews(), c.open()
	for _, workload := range news {
		if _, skipped := c.health.Skip(workload); skipped {
			c.unserved.Delete(workload)
		} else {
			p.retryWaiting(c, workload)
		}
		if workload != except {
			p.ResultChanged.Publish(workload)
		}
	}
	if wasOpen && !c.open() && !c.down() {
		p.release(c, false) // those that opened the circuit are skipped
	}
	if len(news) > 0 {
		p.InjectorChanged.Publish(c.requirement)
	}
}

func (p *Prober) retryWaiting(c *circuit, workload model.Ref) {
	for _, e := range p.waitingOf(c, workload) {
		if e.inFlight == 0 && !e.deferred {
			p.enqueue(e)
		}
	}
}

func (p *Prober) waitingOf(c *circuit, workload model.Ref) (waiting []*entry) {
	for _, e := range p.entries[workload] {
		if _, waits := c.waiting[e]; waits {
			waiting = append(waiting, e)
		}
	}
	return waiting
}

// release queues the entries that wait, since the injector works.
func (p *Prober) release(c *circuit, recovered bool) {
	for e := range c.waiting {
		// The health finds out why any other lacks the sidecar, and tells when that ends.
		if e.deferred || recovered {
			e.deferred = false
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
		if !f.hung && c.hangs(f.began, p.now) {
			f.hung = true
			c.health.Hangs(e.request, f.began, p.now)
		}
		if !ofInjector(f) && !e.gone && !e.queued && c.hangs(e.tried, p.now) && (!waits || !e.deferred) {
			e.deferred, c.waiting[e] = true, struct{}{}
			c.noteUnserved(e.request.Workload)
		}
	}
}

// probeInTurn makes the one recurring probe for all entries that wait, if it is due.
func (p *Prober) probeInTurn(c *circuit) {
	if len(c.waiting) == 0 {
		if len(c.flights) == 0 {
			clear(c.unserved)
			c.health.NobodyWaits()
		}
		return
	}
	interval := c.turnInterval(p.now)
	if p.now.Sub(c.lastTurn) < interval {
		return
	}
	// In an outage every other turn is a reference's, in case the injector is back and skips all that wait.
	c.lastTurn, c.workloadsTurn = p.now, !c.workloadsTurn
	if !c.workloadsTurn && c.down() {
		if reference, found := c.health.Reference(func(workload model.Ref) bool { return len(p.waitingOf(c, workload)) > 0 }, p.now); found {
			p.launch(p.newEntry(reference))
			return
		}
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
	return blocked && c.count(func(f *flight) bool { return f.entry.request.Purpose != model.ToCheck }) == 0
}
