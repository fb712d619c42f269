package probe

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	// CheckWidth is how many workloads a check tries before it gives up.
	CheckWidth = 3
	// recheckInterval is for an outage that no workload waits on.
	recheckInterval = 5 * time.Second
	// The API server takes up to this long to follow a change that we have seen.
	settleTime      = time.Second
	maxChecksAtOnce = 4
	// A workload whose result has changed is sampled this often, and alternates if it changes so many times.
	samples, alternations = 8, 3
)

// checks is the state of the probes that are made although no workload asks for one.
type checks struct {
	// generation is the requirement's that was last checked.
	generation int64
	// on tells that the latest turn had a workload to try, so that another check will follow.
	on                               bool
	began, signalled, canary, answer time.Time
	running                          int
	// errored tells that the API server gave the latest check no verdict.
	errored bool
	// unchecked says why the latest check showed nothing.
	unchecked string
}

// CheckDue returns when a requirement's injector is to be checked next, or zero for not until further notice.
func (p *Prober) CheckDue(r *model.Requirement) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	i, interval := p.injector(r.Name), r.CheckInterval()
	c, byCanary := &i.checks, r.Spec().Injector.Probe == v1alpha1.ProbeCanary
	switch {
	case interval == 0:
		*c = checks{}
		return time.Time{}
	case c.running >= maxChecksAtOnce:
		return time.Time{}
	case byCanary && !c.signalled.IsZero() && c.began.Before(c.signalled.Add(settleTime)):
		return c.signalled.Add(settleTime) // one canary must do
	case !c.on || c.generation != r.Generation:
		return time.Now()
	case c.began.Before(c.signalled.Add(settleTime)):
		return c.began.Add(settleTime) // also past a check that hangs
	case c.running > 0:
		return time.Time{}
	case !byCanary && (c.errored || i.down() && len(i.waiting) == 0):
		return c.began.Add(recheckInterval)
	}
	return c.began.Add(interval)
}

// Check tries the injector on the first of the workloads whose turn it is, and on
// others only if that shows no sidecar. It never waits. Given none, it lets what
// is known go stale, and returns when that is.
func (p *Prober) Check(r *model.Requirement, turn []model.ProbeRequest) (staleAt time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i, now := p.injector(r.Name), time.Now()
	c := &i.checks
	if c.generation != r.Generation {
		c.generation, i.real.goodSince = r.Generation, time.Time{}
	}
	if c.on = len(turn) > 0; !c.on || p.stopped {
		c.answer, c.unchecked = time.Time{}, "No workload has a template that needs the injector, so there is nothing to test the injector with."
		if staleAt = i.lastSuccess.Add(r.CheckInterval()); staleAt.After(now) {
			return staleAt
		}
		i.lastSuccess = time.Time{}
		return time.Time{}
	}
	requests := i.lineUp(turn)
	byCanary := r.Spec().Injector.Probe == v1alpha1.ProbeCanary
	mayUseCanary := byCanary || now.Sub(c.canary) >= model.CanaryInterval
	for n := range requests {
		requests[n].Purpose, requests[n].DryRunOnly = model.ToCheck, !mayUseCanary
	}
	c.began, c.running = now, c.running+1
	if c.answer.IsZero() {
		c.answer, c.unchecked = now, ""
	}
	// Dry runs are cheap enough to tell a change from an injector that alternates.
	wasDown, sample := i.down(), !byCanary && !i.mixed.intermittent
	wasServed := slices.ContainsFunc(i.references, func(known model.ProbeRequest) bool { return known.Workload == requests[0].Workload })
	p.probes.Go(func() {
		results := p.tryInTurn(r.Name, requests)
		changes := 0
		if first := results[0]; sample && !first.ByRule && (wasDown && first.Injected(r.Name) || !wasDown && wasServed && first.Lacks(r.Name)) {
			results[0], changes = p.resample(r.Name, requests[0], first)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		c.running = max(0, c.running-1)
		if changes >= alternations {
			i.addReference(requests[0])
			i.mixed.at = time.Now() // it has come out both ways more than once
			p.cameOutBothWays(i)
		}
		p.learnCheck(i, requests, results, byCanary)
		p.InjectorChanged.Publish(i.name)
		p.pump()
	})
	return time.Time{}
}

// lineUp puts the workload that was last served second, so that one that is skipped is no
// outage. During an outage the one that showed its cause is first, so that the cause holds still.
func (i *injector) lineUp(turn []model.ProbeRequest) (requests []model.ProbeRequest) {
	var all []model.ProbeRequest
	width := CheckWidth
	if i.down() && i.diagnosed.Owner != nil {
		all, width = append(all, i.diagnosed), CheckWidth-1
	}
	all = append(all, turn[0])
	for _, reference := range slices.Backward(i.references) {
		if reference.Workload != turn[0].Workload {
			all = append(all, reference)
			break
		}
	}
	for _, request := range append(all, turn[1:]...) {
		same := func(other model.ProbeRequest) bool { return other.Workload == request.Workload }
		if n := slices.IndexFunc(turn, same); n >= 0 {
			request = turn[n] // which is newer
		}
		if len(requests) < width && !slices.ContainsFunc(requests, same) {
			requests = append(requests, request)
		}
	}
	return requests
}

// tryInTurn stops at the first workload that gets the sidecar. It does not wait out one that
// hangs before it tries the rest, or an outage would show only after several time-outs.
func (p *Prober) tryInTurn(requirement string, requests []model.ProbeRequest) []model.ProbeResult {
	answers := make([]chan model.ProbeResult, 0, len(requests))
	results := make([]model.ProbeResult, len(requests))
	patience := time.Now().Add(slowProbe)
	for n, request := range requests {
		answer := make(chan model.ProbeResult, 1)
		answers = append(answers, answer)
		p.probes.Go(func() { answer <- p.run(p.ctx, request) })
		select {
		case results[n] = <-answer:
		case <-time.After(time.Until(patience)):
		}
		if results[n].Injected(requirement) {
			break
		}
	}
	for n, answer := range answers {
		if results[n].Outcome == model.Pending {
			results[n] = <-answer
		}
	}
	return results[:len(answers)]
}

// resample probes a workload again while that is quick, and counts how often its result changes.
func (p *Prober) resample(requirement string, request model.ProbeRequest, latest model.ProbeResult) (_ model.ProbeResult, changes int) {
	request.DryRunOnly, changes = true, 1
	until := latest.Began.Add(time.Second)
	for n := 0; n < samples && changes < alternations && time.Now().Before(until); n++ {
		result := p.run(p.ctx, request)
		if !result.Injected(requirement) && !result.Lacks(requirement) {
			break
		}
		if result.Lacks(requirement) != latest.Lacks(requirement) {
			changes++
		}
		latest = result
	}
	return latest, changes
}

// learnCheck takes any sidecar as proof that the injector works.
func (p *Prober) learnCheck(i *injector, requests []model.ProbeRequest, results []model.ProbeResult, byCanary bool) {
	c := &i.checks
	if slices.ContainsFunc(results, func(r model.ProbeResult) bool { return r.Canary }) {
		c.canary = time.Now()
	}
	served := slices.IndexFunc(results, func(r model.ProbeResult) bool { return r.Injected(i.name) })
	missed := slices.IndexFunc(results, func(r model.ProbeResult) bool { return r.Lacks(i.name) })
	if served >= 0 || missed >= 0 {
		c.answer, c.unchecked, i.forbidden = time.Now(), "", false
	}
	first, erredBefore := results[0], c.errored
	c.errored = served < 0 && missed < 0 && first.Outcome == model.Failed
	switch {
	case served >= 0:
		if missed >= 0 && !i.mixed.intermittent {
			i.dropReference(requests[missed].Workload) // it is being skipped
		}
		i.addReference(requests[served])
		p.succeeded(i, results[served])
	case missed >= 0:
		p.failed(i, requests[missed], results[missed])
	case first.ByRule && requests[0].DryRunOnly, first.Began.Before(i.lastSuccess):
		// Only canaries can tell, so the latest stands; or a newer probe has answered.
	case c.errored && !erredBefore && !byCanary:
		// It is repeated in a moment.
	default:
		i.forbidden = first.Outcome == model.Forbidden
		if i.lastSuccess = (time.Time{}); len(i.waiting) == 0 {
			i.downSince = time.Time{}
		}
		if c.unchecked == "" { // the first stands, since each workload's error names that workload
			c.unchecked = "The workloads that were tried could not be probed, so it is not known whether the injector works. One dry run failed with " + text.Quote(first.Detail) + "."
		}
	}
}
