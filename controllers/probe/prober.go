// Package probe finds out what a workload's next pod would look like, at a
// cost that does not grow with the damage.
package probe

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	tick = 100 * time.Millisecond
	// backgroundAtOnce bounds the probes that no violation waits for.
	backgroundAtOnce = 2
)

var (
	retryBackoff      = model.Backoff{First: 2 * time.Second, Longest: time.Minute}
	backgroundBackoff = model.Backoff{First: 6 * time.Second, Longest: time.Hour}
)

// Prober decides when probes are made. Nothing waits for one: a workload says
// what it wants, reads what is known, and is announced when there is more.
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

	mu        sync.Mutex
	stopped   bool
	entries   map[model.Ref]map[model.ProbeKey]*entry
	injectors map[string]*injector
	// queue waits for room at an injector, and background for one of its few turns.
	queue, background []*entry
	inBackground      int
}

// entry is one standing request.
type entry struct {
	request model.ProbeRequest
	result  model.ProbeResult

	queued, deferred, gone bool
	inFlight               int
	timer                  *time.Timer
	// tries counts its probes since one was of use.
	tries int
	tried time.Time
	// refreshAt is the prober's own NotBefore. pausedUntil slows probes in a row that disagree.
	refreshAt, pausedUntil time.Time
	// turn is when it was last chosen as the recurring probe, and turnOf for which requirement.
	turn   time.Time
	turnOf string
	// flippedAt is when it was last injected after it was not, or the other way round.
	flippedAt time.Time
	// rechecked tells that it came back uninjected on both sides of another workload's success.
	rechecked bool
}

func (e *entry) inBackground() bool {
	return e.request.Purpose == model.ToCompare || e.request.Purpose == model.ToVerify
}

// confirmed tells whether enough probes in a row have shown the result.
func (e *entry) confirmed() bool {
	return e.result.InARow >= e.request.InARow || e.request.Expected != nil && e.result.Present.Same(e.request.Expected, e.request.Wants...)
}

// uninjected tells that the result lacks so much that it is of no use.
func (e *entry) uninjected() bool { return blocks(e.request, e.result.Lacks) }

// blocks tells whether something holds for any requirement that a request needs, or for all that it wants.
func blocks(request model.ProbeRequest, holds func(requirement string) bool) bool {
	return slices.ContainsFunc(request.Needs, holds) || len(request.Wants) > 0 && every(request.Wants, holds)
}

func every(names []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !holds(name) })
}

// NewProber returns a prober whose probes end with the context.
func NewProber(ctx context.Context, run func(context.Context, model.ProbeRequest) model.ProbeResult, requirements func() *model.Requirements) *Prober {
	return &Prober{
		run: run, requirements: requirements, ctx: ctx,
		entries: map[model.Ref]map[model.ProbeKey]*entry{}, injectors: map[string]*injector{},
	}
}

// Start watches for recovery until the context ends, and then waits for the probes under way.
func (p *Prober) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(context.Context) { p.step(p.requirements(), time.Now()) }, tick)
	p.mu.Lock()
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

// Want replaces a workload's standing requests. It never waits.
func (p *Prober) Want(workload model.Ref, requests []model.ProbeRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	old := p.entries[workload]
	delete(p.entries, workload)
	for _, request := range requests {
		if request.Purpose == model.AsReference {
			for _, name := range request.Wants {
				p.injector(name).addReference(request)
			}
			continue
		}
		key := request.Key()
		e := old[key]
		if delete(old, key); e == nil {
			e = &entry{result: model.ProbeResult{Began: time.Now()}}
		}
		if e.request = request; e.result.Outcome == model.Admitted && !request.Retry {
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

// Results returns what is known of a workload's standing requests.
func (p *Prober) Results(workload model.Ref) model.ProbeResults {
	p.mu.Lock()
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

// known is an entry's own result, unless an outage has been seen since.
func (p *Prober) known(e *entry) model.ProbeResult {
	if !e.deferred {
		return e.result
	}
	outage := model.ProbeResult{Outcome: model.Outage, Lacking: map[string][]string{}, Causes: map[string]model.Diagnosis{}}
	for _, name := range e.request.Requirements() {
		if i := p.injector(name); i.down() && (e.result.Outcome == model.Pending || e.result.Ended.Before(i.downSince)) {
			outage.Lacking[name], outage.Detail, outage.ByRule, outage.Began, outage.Ended = nil, i.detail, i.byRule, i.lastMiss, i.lastMiss
			if i.diagnosis.Cause != "" {
				outage.Causes[name] = i.diagnosis
			}
		}
	}
	if len(outage.Lacking) > 0 {
		return outage
	}
	return e.result
}

func (p *Prober) drop(e *entry) {
	e.gone = true
	p.stopWaiting(e)
	p.schedule(e)
}

// dueAt is when an entry is to be probed next, or zero if not by itself.
func (p *Prober) dueAt(e *entry) (due time.Time) {
	request, result := &e.request, &e.result
	switch {
	case e.gone, e.queued, e.deferred, e.inFlight > 0:
		return time.Time{}
	case p.unsteady(e):
		return result.Ended
	case e.uninjected():
		return time.Time{} // it is retried in its turn, however often its workload changes
	case result.Outcome == model.Pending, p.overtaken(e):
		return result.Began
	case result.Outcome == model.Admitted && !e.confirmed():
		return model.Later(result.Ended, e.pausedUntil)
	}
	var webhooksSince time.Time
	if request.Purpose == model.ToVerify {
		for _, name := range request.Wants {
			webhooksSince = model.Later(webhooksSince, p.injector(name).webhookSince)
		}
	}
	for _, notBefore := range []time.Time{request.NotBefore, e.refreshAt, webhooksSince} {
		if result.Began.Before(notBefore) {
			due = model.Sooner(due, notBefore)
		}
	}
	switch failed := result.Outcome != model.Admitted; {
	case failed && e.inBackground():
		return model.Sooner(due, result.Ended.Add(backgroundBackoff.After(e.tries)))
	case failed, request.Retry:
		return model.Sooner(due, result.Ended.Add(retryBackoff.After(e.tries)))
	case request.Every > 0:
		return model.Sooner(due, result.Began.Add(request.Every))
	}
	return due
}

// overtaken tells whether an outage has been seen since an entry's last good result.
func (p *Prober) overtaken(e *entry) bool {
	return !e.inBackground() && slices.ContainsFunc(e.request.Requirements(), func(name string) bool {
		i := p.injector(name)
		return i.down() && e.result.Injected(name) && e.result.Began.Before(i.downSince)
	})
}

// schedule has an entry probed now, later or not at all.
func (p *Prober) schedule(e *entry) {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
	switch due := p.dueAt(e); {
	case due.IsZero():
	case due.After(time.Now()):
		e.timer = time.AfterFunc(time.Until(due), func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.schedule(e)
		})
	case e.inBackground():
		p.enqueue(e)
		p.pumpBackground()
	case !p.start(e):
		p.enqueue(e)
	}
}

func (p *Prober) enqueue(e *entry) {
	switch {
	case e.queued:
	case e.inBackground():
		p.background = append(p.background, e)
	default:
		p.queue = append(p.queue, e)
	}
	e.queued = true
}

// start probes for an entry or finds that it need not, and returns false if it must wait for room.
func (p *Prober) start(e *entry) bool {
	request := e.request
	// In an outage the recurring probes may take all the room, so those that find none join their round.
	open := func(name string) bool {
		i := p.injector(name)
		return i.circuitOpen() || i.down() && !i.hasRoom()
	}
	switch {
	case e.gone:
	case request.Purpose == model.ToWatch && every(request.Wants, func(name string) bool { return p.injector(name).injectedAfter(request.NotBefore) }):
	case blocks(request, open):
		e.deferred = true
		for _, name := range request.Requirements() {
			if open(name) {
				p.injector(name).waiting[e] = struct{}{}
			}
		}
		p.ResultChanged.Publish(request.Workload)
	case e.inBackground(), every(request.Requirements(), func(name string) bool { return p.injector(name).hasRoom() }):
		p.launch(e)
	default:
		return false
	}
	return true
}

// pump starts what has been waiting for room.
func (p *Prober) pump() {
	p.queue = slices.DeleteFunc(p.queue, func(e *entry) bool {
		e.queued = !p.start(e)
		return !e.queued
	})
	p.pumpBackground()
}

func (p *Prober) pumpBackground() {
	for len(p.background) > 0 && p.inBackground < backgroundAtOnce {
		e := p.background[0]
		p.background[0], p.background = nil, p.background[1:]
		e.queued = false
		p.start(e)
	}
}

func (p *Prober) launch(e *entry) {
	weight := 0
	if e.inBackground() {
		weight = 1
	}
	e.inFlight++
	e.tries, e.tried = e.tries+1, time.Now()
	p.inBackground += weight
	request := e.request
	if p.unsteady(e) {
		request.InARow = max(request.InARow, steadyRun) // so that no canary is used twice
	}
	p.probe(request, e, func(result model.ProbeResult) {
		e.inFlight--
		p.inBackground -= weight
		// During an outage probes overlap, since each may hang until its webhook times out.
		if !e.gone && (e.result.Outcome == model.Pending || !result.Began.Before(e.result.Began)) {
			p.finish(e, result)
		}
		p.schedule(e)
	})
}

func (p *Prober) finish(e *entry, result model.ProbeResult) {
	earlier, request := e.result, e.request
	if result.InARow = 1; result.Outcome == earlier.Outcome && result.Present.Same(earlier.Present, request.Requirements()...) {
		result.InARow += earlier.InARow
	}
	p.stopWaiting(e)
	e.result, e.deferred = result, false
	e.result.Confirmed = e.confirmed()
	p.learnFlips(e, earlier)
	p.learn(e, earlier)
	if request.Purpose == model.ToCompare {
		p.learnImages(e, earlier)
	}
	p.ResultChanged.Publish(request.Workload)
}

// probe runs a request in the background, and calls done under the lock. A reference workload has no entry.
func (p *Prober) probe(request model.ProbeRequest, e *entry, done func(model.ProbeResult)) {
	if p.stopped {
		return
	}
	var busy []*injector
	f := &flight{began: time.Now(), entry: e}
	for _, name := range request.Requirements() {
		i := p.injector(name)
		i.flights[f] = struct{}{}
		busy = append(busy, i)
	}
	p.probes.Go(func() {
		result := p.run(p.ctx, request)
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, i := range busy {
			delete(i.flights, f)
		}
		done(result)
		p.pump()
	})
}

func (p *Prober) stopWaiting(e *entry) {
	for _, name := range e.request.Requirements() {
		delete(p.injector(name).waiting, e)
	}
}

func (p *Prober) step(requirements *model.Requirements, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.injectors, func(name string, i *injector) bool { return requirements.Get(name) == nil && len(i.waiting) == 0 })
	for _, i := range p.injectors {
		i.noteHanging(now)
		p.rotate(i, now)
		p.sample(i, now)
		i.real.forgetMisses(now)
		p.announceContradiction(i, now)
	}
	p.pump()
}

// each visits the entries that are about a requirement.
func (p *Prober) each(requirement string, visit func(*entry)) {
	for _, entries := range p.entries {
		for _, e := range entries {
			if slices.Contains(e.request.Wants, requirement) || slices.Contains(e.request.Needs, requirement) {
				visit(e)
			}
		}
	}
}
