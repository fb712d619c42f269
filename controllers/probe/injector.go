package probe

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// Once this many workloads have come back uninjected with no success between, the circuit opens.
	missesToOpen  = 3
	maxReferences = 8
	probesAtOnce  = 8
	slowProbe     = 3 * time.Second

	diagnosisLifetime = 30 * time.Second

	// outageInterval leaves room for two probes within the 5 s in which a recovery is to be seen.
	outageInterval = 1500 * time.Millisecond
	// blockedInterval lets workloads that lack pods have them within a second of it.
	blockedInterval = 400 * time.Millisecond
	skippedInterval = 4 * time.Second
	// After a Service's endpoints change, the way to them takes a moment to open.
	signalInterval, signalDuration = 250 * time.Millisecond, 2 * time.Second
)

// injector is what probes have shown of one requirement's injector.
type injector struct {
	name string
	// missed has the workloads that have come back uninjected since the last success.
	missed map[model.Ref]struct{}
	// waiting has the entries that came back uninjected or were deferred, which take turns.
	waiting map[*entry]struct{}
	// references are requests that are known to get the sidecar, the latest last.
	// They tell an outage from a workload that a healthy injector skips.
	references                []model.ProbeRequest
	checking, referenceIsNext bool

	lastSuccess, lastMiss, downSince, recovered time.Time
	forbidden, byRule                           bool
	detail                                      string
	// diagnosis is why it is down, as the probe of diagnosed showed at diagnosedAt.
	diagnosis   model.Diagnosis
	diagnosed   model.ProbeRequest
	diagnosedAt time.Time

	// webhookSince is when the API server will have loaded the latest change of its webhook.
	webhookSince time.Time

	flights              map[*flight]struct{}
	lastTurn, hurryUntil time.Time
	images               round
	mixed                mixture
	checks               checks
	real                 realPods
}

// flight is a probe under way.
type flight struct {
	began time.Time
	entry *entry
}

func (p *Prober) injector(name string) *injector {
	i := p.injectors[name]
	if i == nil {
		i = &injector{name: name, missed: map[model.Ref]struct{}{}, waiting: map[*entry]struct{}{}, flights: map[*flight]struct{}{}, images: newRound(), real: newRealPods()}
		p.injectors[name] = i
	}
	return i
}

func (i *injector) down() bool        { return !i.downSince.IsZero() }
func (i *injector) circuitOpen() bool { return len(i.missed) >= missesToOpen }

func (i *injector) injectedAfter(moment time.Time) bool {
	return !i.down() && !i.lastSuccess.IsZero() && !i.lastSuccess.Before(moment)
}

func (i *injector) hasRoom() bool {
	busy := 0
	for f := range i.flights {
		// Those that hang from before a success belong to an outage that is over.
		if !f.began.Before(i.lastSuccess) || time.Since(f.began) <= slowProbe {
			busy++
		}
	}
	if i.circuitOpen() || len(i.missed) == 0 && time.Since(i.lastSuccess) < model.ProbeLifetime {
		return busy < probesAtOnce
	}
	return busy < missesToOpen
}

// noteHanging counts a probe that hangs as a miss at once, or a recovery would wait for its time-out.
func (i *injector) noteHanging(now time.Time) {
	for f := range i.flights {
		e := f.entry
		if e == nil || e.gone || e.queued || now.Sub(e.tried) <= slowProbe {
			continue
		}
		if _, waits := i.waiting[e]; !waits || !e.deferred {
			e.deferred = true
			i.waiting[e], i.missed[e.request.Workload] = struct{}{}, struct{}{}
		}
	}
}

// Injector returns what probes have shown of a requirement's injector.
func (p *Prober) Injector(requirement string) model.Injector {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := p.injector(requirement)
	contradiction := i.contradiction(time.Now())
	return model.Injector{
		Injecting: i.injectedAfter(time.Time{}), NotInjecting: i.down(), Forbidden: i.forbidden,
		LastInjected: i.lastSuccess, Detail: i.detail, ByRule: i.byRule, UnsettledUntil: i.images.unsettledUntil,
		Intermittent: i.mixed.intermittent || contradiction != model.NoContradiction, MixedAt: i.mixed.at, Contradiction: contradiction,
		Diagnosis: i.diagnosis, Recovered: i.recovered, Checked: i.checks.answer, Unchecked: i.checks.unchecked, WebhookSince: i.webhookSince,
	}
}

func (i *injector) addReference(request model.ProbeRequest) {
	i.dropReference(request.Workload)
	i.references = append(slices.Delete(i.references, 0, max(0, len(i.references)+1-maxReferences)), model.ProbeRequest{
		Purpose: model.AsReference, Workload: request.Workload, Owner: request.Owner, Namespace: request.Namespace,
		Reinject: request.Reinject, Wants: []string{i.name},
	})
}

func (i *injector) dropReference(workload model.Ref) {
	i.references = slices.DeleteFunc(i.references, func(r model.ProbeRequest) bool { return r.Workload == workload })
}

// reference returns the latest that has not just come back uninjected itself.
func (i *injector) reference() (model.ProbeRequest, bool) {
	for _, request := range slices.Backward(i.references) {
		if _, missed := i.missed[request.Workload]; !missed {
			return request, true
		}
	}
	return model.ProbeRequest{}, false
}

// Signal notes that an injector may have changed, so that whoever waits for it is tried at once.
func (p *Prober) Signal(requirement string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i, now := p.injector(requirement), time.Now()
	i.hurryUntil = now.Add(signalDuration)
	i.changed(now)
	p.rotate(i, now)
	p.compareAgain(i, compareDelay)
	p.announce(i)
}

// WebhookChanged has an injector checked, which then tells whoever waits for it. What is being verified is probed again.
func (p *Prober) WebhookChanged(requirement string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i, now := p.injector(requirement), time.Now()
	i.changed(now)
	i.webhookSince = now.Add(settleTime)
	p.each(requirement, func(e *entry) {
		if e.request.Purpose == model.ToVerify {
			p.schedule(e)
		}
	})
	p.InjectorChanged.Publish(requirement)
}

func (i *injector) changed(now time.Time) { i.checks.signalled, i.real.goodSince = now, time.Time{} }

// announce has the requirement, and the workloads that wait for its injector, reconciled.
func (p *Prober) announce(i *injector) {
	p.InjectorChanged.Publish(i.name)
	p.each(i.name, func(e *entry) {
		if !e.inBackground() {
			p.ResultChanged.Publish(e.request.Workload)
		}
	})
}

// learn draws from an entry's new result what it says of each injector.
func (p *Prober) learn(e *entry, earlier model.ProbeResult) {
	for _, name := range e.request.Requirements() {
		i := p.injector(name)
		if forbidden := e.result.Outcome == model.Forbidden; forbidden != i.forbidden {
			i.forbidden, i.detail = forbidden, e.result.Detail
			p.InjectorChanged.Publish(name)
		}
		switch {
		case e.result.Injected(name):
			e.rechecked = false
			if earlier.Lacks(name) {
				i.lastTurn = time.Time{} // what mended this one may have mended the next
			}
			i.addReference(e.request)
			p.succeeded(i, e.result)
		case slices.Contains(e.result.Unsure, name) && e.request.Purpose == model.ToWake && earlier.Began.Before(e.request.NotBefore):
			// An operator has lost a pod, and only a check of the injector can tell what the next will meet.
			i.changed(time.Now())
			p.InjectorChanged.Publish(name)
		case e.result.Lacks(name):
			if len(i.waiting) == 0 {
				i.lastTurn = time.Now()
			}
			i.waiting[e] = struct{}{}
			i.missed[e.request.Workload], i.lastMiss = struct{}{}, e.result.Began
			i.real.missedAt[e.request.Workload] = e.result.Began
			if i.down() || !i.checking && !i.mixed.intermittent && !p.probeReference(i) {
				p.failed(i, e.request, e.result)
			}
		}
	}
}

// probeReference returns false if there is no reference workload.
func (p *Prober) probeReference(i *injector) bool {
	reference, found := i.reference()
	if !found {
		return false
	}
	i.checking = true
	p.probe(reference, nil, func(result model.ProbeResult) {
		i.checking = false
		switch {
		case result.Injected(i.name):
			p.succeeded(i, result)
		case result.Lacks(i.name):
			p.failed(i, reference, result)
		default: // it is gone, refused, or asks no longer
			if i.dropReference(reference.Workload); !p.probeReference(i) {
				p.failed(i, reference, result)
			}
		}
	})
	return true
}

func (p *Prober) succeeded(i *injector, result model.ProbeResult) {
	if result.Began.Before(i.downSince) {
		return
	}
	recovered := i.down()
	if recovered {
		i.recovered = result.Began
	}
	if recovered || i.lastSuccess.IsZero() || time.Now().Before(i.hurryUntil) {
		p.InjectorChanged.Publish(i.name)
	}
	i.lastSuccess, i.downSince, i.detail, i.byRule = result.Began, time.Time{}, "", false
	i.diagnosis, i.diagnosed = model.Diagnosis{}, model.ProbeRequest{}
	if i.real.goodSince.IsZero() && !result.Began.Before(i.checks.signalled) {
		i.real.goodSince = result.Ended
	}
	clear(i.missed)
	for e := range i.waiting {
		// One that is uninjected again just after a success is being skipped, and waits for its turn.
		if e.deferred || recovered || !e.rechecked {
			e.rechecked, e.deferred = !recovered && !e.deferred, false
			if !e.result.Lacks(i.name) {
				delete(i.waiting, e)
			}
			p.enqueue(e) // past any probe of it that still hangs
		}
	}
}

func (p *Prober) failed(i *injector, request model.ProbeRequest, result model.ProbeResult) {
	if i.mixed.intermittent || result.Began.Before(i.lastSuccess) {
		return
	}
	if changed := i.rediagnose(request, result); i.down() {
		if changed {
			p.announce(i)
		}
		return
	}
	i.downSince, i.real.goodSince, i.real.uninjected = result.Began, time.Time{}, 0
	if result.Outcome == model.Outage || result.ByRule {
		i.detail, i.byRule = result.Detail, result.ByRule
	}
	p.announce(i)
}

// rediagnose keeps to one workload's cause while that is fresh, since others may have others.
func (i *injector) rediagnose(request model.ProbeRequest, result model.ProbeResult) (changed bool) {
	d, found := result.Causes[i.name]
	switch {
	case !i.down():
	case !found, result.Began.Before(i.diagnosedAt),
		request.Workload != i.diagnosed.Workload && result.Began.Sub(i.diagnosedAt) < diagnosisLifetime,
		// The API server may not have loaded the configuration that looks right to us.
		d.Cause == v1alpha1.CauseSkipped && result.Began.Sub(i.checks.signalled) < settleTime:
		return false
	}
	changed = d != i.diagnosis
	i.diagnosis, i.diagnosedAt = d, result.Began
	i.diagnosed = model.ProbeRequest{Workload: request.Workload, Owner: request.Owner, Namespace: request.Namespace, Reinject: request.Reinject, Wants: []string{i.name}}
	return changed
}

// rotate makes an injector's one recurring probe, if it is due.
func (p *Prober) rotate(i *injector, now time.Time) {
	if len(i.waiting) == 0 {
		if clear(i.missed); i.down() && len(i.flights) == 0 && !i.checks.on {
			// Nobody asks any more, so what we know can only go stale.
			i.downSince, i.lastSuccess, i.detail, i.byRule = time.Time{}, time.Time{}, "", false
			p.InjectorChanged.Publish(i.name)
		}
		return
	}
	interval := skippedInterval
	switch {
	case now.Before(i.hurryUntil), i.mixed.intermittent:
		interval = signalInterval
	case i.down() && i.worthHurrying():
		interval = blockedInterval
	case i.down() || i.circuitOpen():
		interval = outageInterval
	}
	if now.Sub(i.lastTurn) < interval {
		return
	}
	i.lastTurn = now
	// Every other turn is the reference workload's, in case all that wait are being skipped.
	if i.referenceIsNext = !i.referenceIsNext; !i.referenceIsNext && i.down() && p.probeReference(i) {
		return
	}
	var next *entry
	for e := range i.waiting {
		if next == nil || e.tried.Before(next.tried) {
			next = e
		}
	}
	// One probe answers for every requirement that a workload waits for.
	if next.turnOf != i.name && now.Sub(next.turn) < interval {
		return
	}
	next.turn, next.turnOf = now, i.name
	p.launch(next)
}

// worthHurrying tells that a workload lacks pods, and that probes are cheap: none hangs, and none makes a canary.
func (i *injector) worthHurrying() (blocked bool) {
	for e := range i.waiting {
		if e.result.Canary {
			return false
		}
		blocked = blocked || e.request.Purpose == model.ToWake && !e.request.Owner.Operator
	}
	return blocked && len(i.flights) == 0
}
