package probe

import (
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// A workload's result that changes twice within mixedWithin has come out both ways.
	// To find out, each change is probed again at once, until steadyRun agree.
	mixedWithin = time.Second
	steadyRun   = 3
	// If that happens again within mixedMemory, the injector is intermittent, until cleanRun probes agree.
	mixedMemory = 5 * time.Minute
	cleanRun    = 16
)

// mixture is what is known of an injector that serves some calls and not others.
type mixture struct {
	at           time.Time
	intermittent bool
	// run counts the latest probes that agree, which injected or did not.
	run      int
	injected bool
	// sampled is when a reference workload was last probed to lengthen the run.
	sampled time.Time
}

// unsteady tells that an entry's result has just changed, and is to be probed again at once.
func (p *Prober) unsteady(e *entry) bool {
	return !e.flippedAt.IsZero() && e.result.InARow < steadyRun && time.Since(e.flippedAt) < mixedWithin &&
		every(e.request.Requirements(), func(name string) bool { return !p.injector(name).mixed.intermittent })
}

// learnFlips notes a workload that is injected after it was not, or the other way round.
func (p *Prober) learnFlips(e *entry, earlier model.ProbeResult) {
	flippedBefore := e.flippedAt
	for _, name := range e.request.Requirements() {
		i := p.injector(name)
		switch now := e.result; {
		case earlier.Injected(name) && now.Lacks(name), earlier.Lacks(name) && now.Injected(name):
			e.flippedAt = now.Ended
			if now.Began.Sub(flippedBefore) < mixedWithin {
				p.cameOutBothWays(i)
			}
			p.lengthenRun(i, now)
		case now.Injected(name): // one that is never injected may just be skipped
			p.lengthenRun(i, now)
		}
	}
}

func (p *Prober) cameOutBothWays(i *injector) {
	m := &i.mixed
	again := time.Since(m.at) < mixedMemory
	if m.at = time.Now(); again && !m.intermittent {
		m.intermittent, m.run, i.downSince = true, 0, time.Time{}
		p.announce(i)
	}
}

// lengthenRun ends intermittence once enough probes agree, whichever way.
func (p *Prober) lengthenRun(i *injector, result model.ProbeResult) {
	m := &i.mixed
	if !m.intermittent {
		return
	}
	if injected := result.Injected(i.name); injected != m.injected {
		m.at, m.run, m.injected = time.Now(), 0, injected
	}
	if m.run++; m.run >= cleanRun {
		m.intermittent = false
		p.announce(i)
	}
}

// sample keeps probing an intermittent injector, so that its recovery shows though no workload waits for it.
func (p *Prober) sample(i *injector, now time.Time) {
	m := &i.mixed
	if !m.intermittent || now.Sub(m.sampled) < signalInterval {
		return
	}
	if len(i.references) == 0 {
		m.intermittent = false
		p.announce(i)
		return
	}
	reference := i.references[len(i.references)-1]
	m.sampled = now.Add(time.Hour) // one at a time
	p.probe(reference, nil, func(result model.ProbeResult) {
		m.sampled = time.Now()
		switch {
		case result.Injected(i.name):
			p.lengthenRun(i, result)
			p.succeeded(i, result)
		case result.Lacks(i.name):
			p.lengthenRun(i, result)
			p.failed(i, reference, result)
		default:
			i.dropReference(reference.Workload)
		}
	})
}
