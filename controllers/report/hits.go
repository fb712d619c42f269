package report

import (
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// MaxHits is how many workloads an outage's record can count.
const MaxHits = 10000

// Harm is a set of things that an outage does to a workload. Outages store it, so no value may change.
type Harm uint8

// The harms.
const (
	Blocked Harm = 1 << iota
	LetThrough
	Uninjected
)

// Hit is what has befallen one workload.
type Hit struct {
	Harm Harm
	// Troubled tells that it is not compliant now, and Mended that it was when it lost its report, as a Job does.
	Troubled, Mended bool
	// began is when the trouble did, and noted when its end was.
	began, noted time.Time
}

func (l line) harm() (harm Harm) {
	switch l.reason {
	case v1alpha1.ReasonCreationBlocked:
		harm = Blocked
	case v1alpha1.ReasonSidecarMissing:
		harm = Uninjected
	}
	if record := l.letThrough(); record != nil && len(record.Owners) > 0 {
		harm |= Blocked | LetThrough
	}
	return harm
}

// remember keeps the harm of a line that is about to be replaced. It needs the lock.
func (c *Counts) remember(l line, workload model.Ref, mended bool, now time.Time) {
	if harm := l.harm(); harm != 0 {
		c.addHit(l.requirement, workload, Hit{Harm: harm, Mended: mended, began: c.sums[l.requirement].troubled[workload].since, noted: now})
	}
}

func (c *Counts) addHit(requirement string, workload model.Ref, hit Hit) {
	if c.past[requirement] == nil {
		c.past[requirement] = map[model.Ref]Hit{}
	}
	past := c.past[requirement]
	if earlier, known := past[workload]; known || len(past) < MaxHits {
		hit.Harm |= earlier.Harm
		hit.Mended = hit.Mended || earlier.Mended && hit.began.Equal(earlier.began)
		past[workload] = hit
	}
}

// Mended notes that a Job or a bare pod is compliant, before its report is dropped for that.
func (c *Counts) Mended(workload model.Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, l := range c.workloads[workload] {
		c.remember(l, workload, true, time.Now())
	}
}

// Finished takes a workload whose pod ran without the sidecar, and finished before this leader could see it.
func (c *Counts) Finished(requirement string, workload model.Ref, created time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addHit(requirement, workload, Hit{Harm: Uninjected, began: created, noted: time.Now()})
}

// Hits returns the workloads that are in trouble, or have been since ForgetHits.
func (c *Counts) Hits(requirement string) map[model.Ref]Hit {
	c.mu.Lock()
	defer c.mu.Unlock()
	hits := map[model.Ref]Hit{}
	maps.Copy(hits, c.past[requirement])
	if s := c.sums[requirement]; s != nil {
		for ref, l := range s.troubled {
			hits[ref] = Hit{Harm: hits[ref].Harm | l.harm(), Troubled: true}
		}
	}
	return hits
}

// ForgetHits drops the trouble that began before one moment, and that Hits gave at the other.
func (c *Counts) ForgetHits(requirement string, began, given time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.past[requirement], func(_ model.Ref, hit Hit) bool { return hit.began.Before(began) && hit.noted.Before(given) })
	if len(c.past[requirement]) == 0 {
		delete(c.past, requirement)
	}
}

// Compliant lists the workloads that ask for a requirement's sidecar, and have it.
func (c *Counts) Compliant(requirement string) (refs []model.Ref) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ref, lines := range c.workloads {
		if slices.ContainsFunc(lines, func(l line) bool { return l.requirement == requirement && l.reason == v1alpha1.ReasonSidecarPresent }) {
			refs = append(refs, ref)
		}
	}
	return refs
}
