package probe

import (
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// compareDelay gathers the many endpoint changes of one rollout of the injector.
	compareDelay = time.Second
	// While an injector gives different images, two of its versions are running.
	unsettledFor = 10 * time.Second
)

// round is one pass of image probes over a requirement's workloads. Each is
// probed by itself, since any may pin an image of its own.
type round struct {
	began, unsettledUntil time.Time
	// nextAt is when the round that a disagreement called for is due.
	nextAt time.Time
	// seen has all images that probes have shown in this round.
	seen map[string]bool
}

func newRound(now time.Time) round { return round{began: now, seen: map[string]bool{}} }

// compareAgain starts a new round, because the injector may have changed.
func (p *Prober) compareAgain(c *circuit, delay time.Duration) {
	now := p.now
	c.images.began, c.images.seen = now, map[string]bool{}
	p.each(c.requirement, func(e *entry) {
		// A steady stream of changes must not put it off for ever.
		if due := now.Add(delay); e.request.Purpose == model.ToCompare && (!e.refreshAt.After(now) || due.Before(e.refreshAt)) {
			e.refreshAt = due
			p.schedule(e)
		}
	})
}

// learnImages draws from an image probe whether other workloads must be probed again.
func (p *Prober) learnImages(e *entry, earlier model.ProbeResult) {
	now := p.now
	for _, name := range e.request.Wants {
		c := p.circuit(name)
		r := &c.images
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
		case e.result.Confirmed:
			for _, image := range e.result.Present[name] {
				// A pod newer than the round shows an image that no probe had.
				if !r.seen[image] && e.request.NewestPod.After(r.began) && now.After(r.unsettledUntil) {
					p.compareAgain(c, compareDelay)
				}
				r.seen[image] = true
			}
		}
	}
}
