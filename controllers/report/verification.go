package report

import (
	"slices"
	"sync"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// verifications holds how the workloads stand with the requirements that have yet to be verified.
type verifications struct {
	mu        sync.Mutex
	workloads map[model.Ref][]model.Verification
	// version is that of the latest requirements under which any was judged.
	version uint64
}

// Verification sums up the workloads that Deny could refuse.
type Verification struct {
	GetSidecar int
	// Both are sorted.
	WouldBeBlocked, AwaitProbe []model.Ref
}

// Unverified counts the workloads that delay verification.
func (v Verification) Unverified() int { return len(v.WouldBeBlocked) + len(v.AwaitProbe) }

// SetVerifications takes how a workload stands under these requirements, unless it has heard of later ones.
func (c *Counts) SetVerifications(workload model.Ref, under *model.Requirements, outcomes []model.Verification) (taken bool) {
	v := &c.verifications
	v.mu.Lock()
	defer v.mu.Unlock()
	// A slow reconcile must not let an earlier rule speak for this one. It is run again.
	if under.Version < v.version {
		return false
	}
	v.version = under.Version
	c.replaceVerifications(workload, outcomes)
	return true
}

// DropVerifications forgets a workload that is gone.
func (c *Counts) DropVerifications(workload model.Ref) {
	c.verifications.mu.Lock()
	defer c.verifications.mu.Unlock()
	c.replaceVerifications(workload, nil)
}

func (c *Counts) replaceVerifications(workload model.Ref, outcomes []model.Verification) {
	v := &c.verifications
	old := v.workloads[workload]
	if slices.Equal(old, outcomes) {
		return
	}
	if v.workloads == nil {
		v.workloads = map[model.Ref][]model.Verification{}
	}
	v.workloads[workload] = outcomes
	if len(outcomes) == 0 {
		delete(v.workloads, workload)
	}
	for _, each := range slices.Concat(old, outcomes) {
		c.Changed.Publish(each.Requirement)
	}
}

// Verification sums up a requirement. Probes from before webhookSince are void. It is whole if Summary, called before
// it, was, and if the workloads were judged under today's exemptions.
func (c *Counts) Verification(requirement string, under *model.Requirements, webhookSince time.Time) (sum Verification, whole bool) {
	c.mu.Lock()
	whole = c.judged != nil && c.judged.ExemptAlike(under, requirement)
	c.mu.Unlock()
	c.verifications.mu.Lock()
	defer c.verifications.mu.Unlock()
	for workload, outcomes := range c.verifications.workloads {
		for _, v := range outcomes {
			switch {
			case v.Requirement != requirement:
			case v.Outcome == model.GetsSidecar && (v.Probed.IsZero() || !v.Probed.Before(webhookSince)):
				sum.GetSidecar++
			case v.Outcome == model.WouldBeBlocked:
				sum.WouldBeBlocked = append(sum.WouldBeBlocked, workload)
			default:
				sum.AwaitProbe = append(sum.AwaitProbe, workload)
			}
		}
	}
	slices.SortFunc(sum.WouldBeBlocked, model.Ref.Compare)
	slices.SortFunc(sum.AwaitProbe, model.Ref.Compare)
	return sum, whole
}
