package probe

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// backgroundAtOnce bounds the probes that no violation waits for.
const backgroundAtOnce = 4

var (
	retryBackoff      = model.Backoff{First: 2 * time.Second, Longest: time.Minute}
	backgroundBackoff = model.Backoff{First: 6 * time.Second, Longest: time.Hour}
)

// entry is one request: a workload's, or one that an injector's health has made.
type entry struct {
	request model.ProbeRequest
	result  model.ProbeResult

	// A deferred entry waits for its turn in an outage. One that is gone is no longer wanted.
	queued, deferred, gone bool
	inFlight               int
	timer                  *time.Timer
	// tries counts its probes since one was of use.
	tries int
	tried time.Time
	// refreshAt is the prober's own NotBefore. pausedUntil slows probes in a row that disagree.
	refreshAt, pausedUntil time.Time
	// askedFor is the NotBefore that it was last given.
	askedFor time.Time
	// turn is when it last had its turn, and turnOf in which requirement's circuit.
	turn   time.Time
	turnOf string
}

func (p *Prober) newEntry(request model.ProbeRequest) *entry {
	return &entry{request: request, result: model.ProbeResult{Began: p.now}}
}

// take replaces the request. One to watch is for a pod that exists by now, though its creation time is rounded up to a second.
func (e *entry) take(request model.ProbeRequest, now time.Time) {
	asked := request.NotBefore
	switch {
	case request.Purpose != model.ToWatch || asked.IsZero():
	case asked.Equal(e.askedFor) && request.Violators <= e.request.Violators:
		request.NotBefore = e.request.NotBefore
	default:
		request.NotBefore = model.Sooner(asked, now)
	}
	e.request, e.askedFor = request, asked
}

func (e *entry) inBackground() bool {
	return e.request.Purpose == model.ToCompare || e.request.Purpose == model.ToVerify
}

// ruledOut tells whether a test is true of any requirement that a request needs, or of all that it wants.
func ruledOut(request model.ProbeRequest, test func(requirement string) bool) bool {
	return slices.ContainsFunc(request.Needs, test) || len(request.Wants) > 0 && every(request.Wants, test)
}

func every(names []string, test func(string) bool) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return !test(name) })
}

func (p *Prober) drop(e *entry) {
	e.gone = true
	p.stopWaiting(e)
	p.schedule(e)
}

// dueAt is when an entry is to be probed next, or zero if not by itself.
func (p *Prober) dueAt(e *entry) time.Time {
	switch result := &e.result; {
	case e.gone, e.queued, e.deferred, e.inFlight > 0, e.request.OfInjector():
		return time.Time{}
	case result.Outcome == model.Pending:
		return result.Began
	case ruledOut(e.request, result.Lacks):
		return time.Time{} // it is retried in its turn, however often its workload changes
	case p.predatesOutage(e):
		return result.Began
	case result.Outcome == model.Admitted && !result.Confirms(e.request):
		return model.Later(result.Ended, e.pausedUntil)
	}
	return model.Sooner(p.refreshDue(e), e.repeatDue())
}

// predatesOutage tells whether an outage has begun since an entry's last good result.
func (p *Prober) predatesOutage(e *entry) bool {
	return !e.inBackground() && slices.ContainsFunc(e.request.Requirements(), func(name string) bool {
		return e.result.Injected(name) && p.circuit(name).health.WentDownAfter(e.result.Began)
	})
}

// refreshDue is the first moment after an entry's latest probe that calls for a newer one.
func (p *Prober) refreshDue(e *entry) (due time.Time) {
	var webhooksSince time.Time
	if e.request.Purpose == model.ToVerify {
		for _, name := range e.request.Wants {
			webhooksSince = model.Later(webhooksSince, p.circuit(name).webhookSince)
		}
	}
	for _, notBefore := range []time.Time{e.request.NotBefore, e.refreshAt, webhooksSince} {
		if e.result.Began.Before(notBefore) {
			due = model.Sooner(due, notBefore)
		}
	}
	return due
}

// wantsAnotherAnswer is also so for a copy that may have missed the sidecar in an outage, since it takes no turn to find that over.
func (e *entry) wantsAnotherAnswer() bool {
	return e.request.Retry || len(e.result.Unsure) > 0 && e.request.Purpose == model.ToHeal
}

// repeatDue is when an entry is probed again though nothing has changed.
func (e *entry) repeatDue() time.Time {
	switch failed := e.result.Outcome != model.Admitted; {
	case failed && e.inBackground():
		return e.result.Ended.Add(backgroundBackoff.After(e.tries))
	case failed, e.wantsAnotherAnswer():
		return e.result.Ended.Add(retryBackoff.After(e.tries))
	case e.request.Every > 0:
		return e.result.Began.Add(e.request.Every)
	}
	return time.Time{}
}

// schedule has an entry probed now, later or not at all.
func (p *Prober) schedule(e *entry) {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
	switch due := p.dueAt(e); {
	case due.IsZero():
	case due.After(p.now):
		e.timer = time.AfterFunc(due.Sub(p.now), func() {
			p.lock()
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
	defers := func(name string) bool { return p.circuit(name).defers(p.now) }
	switch {
	case e.gone:
	case request.Purpose == model.ToWatch && every(request.Wants, func(name string) bool { return p.circuit(name).injectedSince(request.NotBefore) }):
	case ruledOut(request, defers):
		e.deferred = true
		for _, name := range request.Requirements() {
			if defers(name) {
				p.circuit(name).waiting[e] = struct{}{}
			}
		}
		p.ResultChanged.Publish(request.Workload)
	case e.inBackground(), every(request.Requirements(), func(name string) bool { return p.circuit(name).hasRoom(p.now) }):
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

// launch is the only place where a probe begins.
func (p *Prober) launch(e *entry) {
	if p.stopped {
		return
	}
	request, f := e.request, &flight{began: p.now, entry: e}
	e.inFlight++
	e.tries, e.tried = e.tries+1, p.now
	if e.inBackground() {
		p.inBackground++
	}
	for _, name := range request.Requirements() {
		p.circuit(name).flights[f] = struct{}{}
	}
	p.probes.Go(func() {
		result := p.run(p.ctx, request)
		p.lock()
		defer p.mu.Unlock()
		p.land(f, result)
	})
}

// land takes in a probe's result, and starts what has been waiting for it.
func (p *Prober) land(f *flight, result model.ProbeResult) {
	e := f.entry
	e.inFlight--
	if e.inBackground() {
		p.inBackground--
	}
	for _, name := range e.request.Requirements() {
		delete(p.circuit(name).flights, f)
	}
	// During an outage probes overlap, since each may hang until its webhook times out. The health hears of each.
	if !e.gone && !e.request.OfInjector() && (e.result.Outcome == model.Pending || !result.Began.Before(e.result.Began)) {
		p.finish(e, result)
	}
	for _, name := range e.request.Requirements() {
		p.observe(p.circuit(name), e.request, result)
	}
	if e.request.OfInjector() {
		p.checkComparison(e.request, result)
	}
	p.schedule(e)
	p.pump()
}

func (p *Prober) finish(e *entry, result model.ProbeResult) {
	earlier, request := e.result, e.request
	p.stopWaiting(e)
	e.result, e.deferred = result.After(earlier, request), false
	for _, name := range request.Requirements() {
		p.place(p.circuit(name), e, earlier)
	}
	if request.Purpose == model.ToCompare {
		p.learnFrom(e, earlier)
	}
	p.ResultChanged.Publish(request.Workload)
}

func (p *Prober) stopWaiting(e *entry) {
	for _, name := range e.request.Requirements() {
		delete(p.circuit(name).waiting, e)
	}
}
