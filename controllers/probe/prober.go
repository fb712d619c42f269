// Package probe decides when to probe, at a cost that does not grow with the damage. It has the queue, the timers
// and the limits. Package dryrun makes each probe, and package injector says what the results mean.
package probe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const tick = 100 * time.Millisecond

// Prober schedules all probes. Nothing waits for one: a workload or a requirement
// says what it wants, reads what is known, and is announced when there is more.
//
// While an injector works, each workload gets a probe of its own. Once a few
// have come back uninjected, the circuit opens: the rest are deferred, and one
// probe at a time goes round them.
type Prober struct {
	// Both are published under the lock.
	ResultChanged   model.Topic[model.Ref]
	InjectorChanged model.Topic[string]

	run          func(context.Context, model.ProbeRequest) model.ProbeResult
	requirements func() *model.Requirements
	ctx          context.Context // probes outlive the call that asks for them
	probes       sync.WaitGroup

	mu sync.Mutex
	// now is the time of the event that holds the lock.
	now      time.Time
	stopped  bool
	entries  map[model.Ref]map[model.ProbeKey]*entry
	circuits map[string]*circuit
	// queue waits for room at an injector, and background for one of its few turns.
	queue, background []*entry
	inBackground      int
}

// NewProber returns a prober whose probes end with the context.
func NewProber(ctx context.Context, run func(context.Context, model.ProbeRequest) model.ProbeResult, requirements func() *model.Requirements) *Prober {
	return &Prober{
		run: run, requirements: requirements, ctx: ctx,
		entries: map[model.Ref]map[model.ProbeKey]*entry{}, circuits: map[string]*circuit{},
	}
}

// lock begins an event. It is the only place that reads the clock.
func (p *Prober) lock() {
	p.mu.Lock()
	p.now = time.Now()
}

// Start watches for recovery until the context ends, and then waits for the probes under way.
func (p *Prober) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(context.Context) { p.tick(p.requirements()) }, tick)
	p.lock()
	p.stopped = true
	for _, entries := range p.entries {
		for _, e := range entries {
			p.drop(e)
		}
	}
	p.mu.Unlock()
	p.probes.Wait()
	return nil
}

func (p *Prober) tick(requirements *model.Requirements) {
	p.lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.circuits, func(name string, c *circuit) bool { return requirements.Get(name) == nil && len(c.waiting) == 0 })
	for _, c := range p.circuits {
		p.noteHanging(c)
		p.probeInTurn(c)
		p.advance(c)
	}
	p.pump()
}

// Want replaces a workload's standing requests. It never waits.
func (p *Prober) Want(workload model.Ref, requests []model.ProbeRequest) {
	p.lock()
	defer p.mu.Unlock()
	old := p.entries[workload]
	delete(p.entries, workload)
	for _, request := range requests {
		key := request.Key()
		e := cmp.Or(old[key], p.entries[workload][key]) // of two that are alike, the later counts
		delete(old, key)
		if e == nil {
			e = p.newEntry(request)
		}
		if request.Purpose == model.ToCompare && request.Namespace != e.request.Namespace {
			e.refreshAt = model.Later(e.refreshAt, p.now)
		}
		e.take(request, p.now)
		if e.result.Outcome == model.Admitted && !e.wantsAnotherAnswer() {
			e.tries = 0
		}
		if p.entries[workload] == nil {
			p.entries[workload] = map[model.ProbeKey]*entry{}
		}
		p.entries[workload][key] = e
		p.schedule(e)
	}
	for _, e := range old {
		p.drop(e)
	}
}

// Busy tells that probes are waiting for room.
func (p *Prober) Busy() bool {
	p.lock()
	defer p.mu.Unlock()
	return len(p.queue)+len(p.background) > 0
}

// Results returns what is known of a workload's standing requests.
func (p *Prober) Results(workload model.Ref) model.ProbeResults {
	p.lock()
	defer p.mu.Unlock()
	var results model.ProbeResults
	for key, e := range p.entries[workload] {
		if results == nil {
			results = model.ProbeResults{}
		}
		result := p.known(e)
		result.NextQueued = e.queued
		results[key] = result
	}
	return results
}

// known is an entry's own result, unless it was deferred in an outage that began since.
func (p *Prober) known(e *entry) model.ProbeResult {
	if !e.deferred {
		return e.result
	}
	var outage model.ProbeResult
	for _, name := range e.request.Requirements() {
		if health := p.circuit(name).health; health.WentDownAfter(e.result.Ended) {
			health.AddOutage(&outage)
		}
	}
	if outage.Outcome == model.Outage {
		return outage
	}
	return e.result
}

// Watch has a requirement's injector checked from now on. Every workload must have been seen.
func (p *Prober) Watch(r *model.Requirement) {
	p.lock()
	defer p.mu.Unlock()
	c := p.circuit(r.Name)
	c.health.Watch(r, p.now)
	p.advance(c)
}

// Route takes the webhooks that a requirement's pods meet, as router then gives them. So an older answer cannot replace a newer one.
func (p *Prober) Route(requirement string, router func() *diagnose.Router) {
	p.lock()
	defer p.mu.Unlock()
	p.circuit(requirement).health.Route(router(), p.now)
}

// Skipped gives the cause of each workload that a requirement's injector skips.
func (p *Prober) Skipped(requirement string) map[model.Ref]v1alpha1.Cause {
	p.lock()
	defer p.mu.Unlock()
	return p.circuit(requirement).health.Skipped()
}

// Injector returns what is known of a requirement's injector.
func (p *Prober) Injector(requirement string) model.Injector {
	p.lock()
	defer p.mu.Unlock()
	c := p.circuit(requirement)
	status := c.health.Status(p.now)
	status.UnsettledUntil, status.WebhookSince = c.round.unsettledUntil, c.webhookSince
	return status
}

// See takes how a workload stands with each injector, or nothing for one that is gone. It says why any of them skips it.
func (p *Prober) See(workload model.Ref, sightings []injector.Sighting) (skips map[string]model.Diagnosis) {
	p.lock()
	defer p.mu.Unlock()
	for _, seen := range sightings {
		p.circuit(seen.Requirement)
	}
	for name, c := range p.circuits {
		var seen injector.Sighting
		if n := slices.IndexFunc(sightings, func(of injector.Sighting) bool { return of.Requirement == name }); n >= 0 {
			seen = sightings[n]
		}
		c.health.See(workload, seen, p.now)
		p.passOnNews(c, workload)
		if why, skipped := c.health.Skip(workload); skipped {
			if skips == nil {
				skips = map[string]model.Diagnosis{}
			}
			skips[name] = why
		}
	}
	return skips
}

// Signal notes that an injector may have changed, so that whoever waits for it is tried at once.
func (p *Prober) Signal(requirement string) {
	p.lock()
	defer p.mu.Unlock()
	c := p.circuit(requirement)
	c.hurryUntil = p.now.Add(signalDuration)
	c.health.Changed(p.now)
	p.probeInTurn(c)
	p.compareAgain(c, compareDelay)
	p.announceToAll(c)
}

// WebhookChanged has an injector checked, which then tells whoever waits for it. What is being verified is probed again.
func (p *Prober) WebhookChanged(requirement string) {
	p.lock()
	defer p.mu.Unlock()
	c := p.circuit(requirement)
	c.health.Changed(p.now)
	c.webhookSince = p.now.Add(injector.SettleTime)
	p.each(requirement, func(e *entry) {
		if e.request.Purpose == model.ToVerify {
			p.schedule(e)
		}
	})
	p.InjectorChanged.Publish(requirement)
}

// announce has those reconciled whom a change of the injector's status concerns.
func (p *Prober) announce(c *circuit) {
	was, is := c.announced, c.health.Status(p.now)
	c.announced = is
	switch {
	case is.NotInjecting && (!was.NotInjecting || is.Diagnosis != was.Diagnosis), is.Intermittent != was.Intermittent, is.Contradiction != was.Contradiction:
		p.announceToAll(c)
	case is.Injecting != was.Injecting, is.NotInjecting != was.NotInjecting, is.Forbidden != was.Forbidden, is.Slow != was.Slow,
		is.Unexplained != was.Unexplained, is.Checked != was.Checked, is.Unchecked != was.Unchecked,
		is.LastInjected != was.LastInjected && p.now.Before(c.hurryUntil):
		// After an outage each workload hears from its own probe.
		p.InjectorChanged.Publish(c.requirement)
	}
}

// announceToAll has the requirement reconciled, and the workloads that wait for its injector.
func (p *Prober) announceToAll(c *circuit) {
	p.InjectorChanged.Publish(c.requirement)
	p.each(c.requirement, func(e *entry) {
		if !e.inBackground() {
			p.ResultChanged.Publish(e.request.Workload)
		}
	})
}

// each visits the workloads' entries that are about a requirement.
func (p *Prober) each(requirement string, visit func(*entry)) {
	for _, entries := range p.entries {
		for _, e := range entries {
			if e.request.Concerns(requirement) {
				visit(e)
			}
		}
	}
}
