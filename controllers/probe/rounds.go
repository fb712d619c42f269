package probe

import (
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// compareDelay gathers the many endpoint changes of one rollout of the injector.
	compareDelay = time.Second
	// While an injector gives different images, two of its versions are running.
	unsettledFor = 10 * time.Second
)

// round is one pass of comparing probes over a requirement's workloads. Each is
// probed by itself, since any may have an image or a value of its own.
type round struct {
	began, unsettledUntil time.Time
	// nextAt is when the round that a disagreement called for is due.
	nextAt time.Time
	// seen has all images that probes have shown in this round.
	seen map[string]bool
	// values has those that they have shown, by name.
	values map[string]shared
}

// shared is the value that all workloads have shown under a name, of which the last was by. It has no hash where they differ.
type shared struct {
	hash string
	by   model.Ref
}

func newRound(now time.Time) round {
	return round{began: now, seen: map[string]bool{}, values: map[string]shared{}}
}

// compareAgain starts a new round, because the injector may have changed.
func (p *Prober) compareAgain(c *circuit, delay time.Duration) {
	now := p.now
	c.round.began, c.round.seen, c.round.values = now, map[string]bool{}, map[string]shared{}
	p.each(c.requirement, func(e *entry) {
		// A steady stream of changes must not put it off for ever.
		if due := now.Add(delay); e.request.Purpose == model.ToCompare && (!e.refreshAt.After(now) || due.Before(e.refreshAt)) {
			e.refreshAt = due
			p.schedule(e)
		}
	})
}

// checkComparison has a workload compared again where a check of the injector, made on its next pod, shows a difference.
func (p *Prober) checkComparison(check model.ProbeRequest, result model.ProbeResult) {
	for _, e := range p.entries[check.Workload] {
		differs := func(name string) bool {
			return result.Has(name) && e.result.Has(name) && (!result.Present.Same(e.result.Present, name) || e.result.Values[name].Disagree(result.Values[name]))
		}
		if e.request.Purpose == model.ToCompare && !result.CanaryBorrowed && slices.ContainsFunc(check.Wants, differs) {
			e.refreshAt = result.Ended
			p.schedule(e)
		}
	}
}

// learnFrom draws from a comparing probe whether other workloads must be probed again.
func (p *Prober) learnFrom(e *entry, earlier model.ProbeResult) {
	now := p.now
	for _, name := range e.request.Wants {
		c := p.circuit(name)
		r := &c.round
		switch {
		case !e.result.Has(name):
		case earlier.Has(name) && !earlier.Confirmed && !e.result.Present.Same(earlier.Present, name):
			r.unsettledUntil = now.Add(unsettledFor)
			// Workloads that were found up to date may have met just the old version.
			if !now.Before(r.nextAt) {
				p.compareAgain(c, unsettledFor)
				r.nextAt = r.unsettledUntil
			}
			e.pausedUntil = now.Add(unsettledFor / 4)
		default:
			if r.overtaken(e, earlier, name) && now.After(r.unsettledUntil) {
				p.compareAgain(c, compareDelay)
			}
			r.note(e.request.Workload, e.result, name)
		}
	}
}

// overtaken tells that the injector has changed since the round began: this workload's
// probe has got something else since then, or a newer pod has what no other workload's probe had.
func (r *round) overtaken(e *entry, earlier model.ProbeResult, name string) bool {
	values := e.result.Values[name]
	if values.Rotated(earlier.Values[name]).After(r.began) || earlier.Has(name) && earlier.Began.After(r.began) && !e.result.Present.Same(earlier.Present, name) {
		return true
	}
	if !e.request.NewestPod.After(r.began) {
		return false
	}
	for value, hash := range values.Calm() {
		if s := r.values[value.Name]; earlier.Values[name] == nil && s.hash != "" && s.hash != hash && s.by != e.request.Workload {
			return true
		}
	}
	return e.result.Confirmed && slices.ContainsFunc(slices.Collect(maps.Values(e.result.Present[name])), func(image string) bool { return !r.seen[image] })
}

func (r *round) note(workload model.Ref, result model.ProbeResult, name string) {
	for _, image := range result.Present[name] {
		r.seen[image] = r.seen[image] || result.Confirmed
	}
	for value, hash := range result.Values[name].Calm() {
		if s, known := r.values[value.Name]; known && s.hash != hash {
			hash = ""
		}
		r.values[value.Name] = shared{hash, workload}
	}
}
