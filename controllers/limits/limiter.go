// Package limits holds what workloads share: each requirement's pace and slow start, the
// limit for the whole cluster, and budgets, owners and quotas. All that it knows
// follows from the reports, so a new leader starts from the same position.
package limits

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Limiter is safe for concurrent use.
type Limiter struct {
	// StopChanged gets each requirement that failures have stopped, or stop no longer.
	StopChanged model.Topic[string]

	clusterLimit func() int

	mu     sync.Mutex
	usages map[string]*usage
	// clusterActive has the workloads that count against the cluster's limit.
	clusterActive sets.Set[model.Ref]
	shared        shared
	ledgers       ledgers
	// fleeting has the top owners of the workloads that may vanish during an attempt.
	fleeting map[model.Ref]model.Ref
}

// NewLimiter returns an empty limiter. clusterLimit, which may be nil, is how many workloads all requirements together may heal at once.
func NewLimiter(clusterLimit func() int) *Limiter {
	if clusterLimit == nil {
		clusterLimit = func() int { return math.MaxInt }
	}
	return &Limiter{clusterLimit: clusterLimit, usages: map[string]*usage{}, clusterActive: sets.New[model.Ref](), shared: newShared(), ledgers: ledgers{}, fleeting: map[model.Ref]model.Ref{}}
}

// ClusterLimit is the flag's value, or else the largest maxConcurrentWorkloads.
func ClusterLimit(flag int, requirements *model.Requirements) int {
	if flag > 0 {
		return flag
	}
	largest := 1
	for _, r := range requirements.Active {
		largest = max(largest, int(r.Spec().Remediation.MaxConcurrentWorkloads))
	}
	return largest
}

func (l *Limiter) usageOf(requirement string) *usage {
	if l.usages[requirement] == nil {
		l.usages[requirement] = newUsage()
	}
	return l.usages[requirement]
}

// Forget drops a requirement that is gone.
func (l *Limiter) Forget(requirement string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.usages, requirement)
}

// Active lists the workloads that count against a limit, in a namespace or with "" in all.
func (l *Limiter) Active(namespace string) (refs []model.Ref) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ref := range l.clusterActive {
		if namespace == "" || ref.Namespace == namespace {
			refs = append(refs, ref)
		}
	}
	return refs
}

// Stopped tells whether failures have stopped a requirement, or slowed it to
// one workload at a time. If that may end by itself, until says when.
func (l *Limiter) Stopped(requirement string, now time.Time) (stopped bool, until time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	until, oneAtATime := l.usageOf(requirement).stop(now)
	return oneAtATime || !until.IsZero(), until
}

// FailedAt is the latest failure that ends the requirement's survivors, among the records seen so far.
func (l *Limiter) FailedAt(requirement string) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.usageOf(requirement).stakes.failedAt
}

// Limit returns what a requirement allows a workload.
func (l *Limiter) Limit(r *model.Requirement, workload model.Ref, now time.Time) model.Limit {
	most := l.clusterLimit()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limit(r, workload, most, now)
}

func (l *Limiter) limit(r *model.Requirement, workload model.Ref, most int, now time.Time) model.Limit {
	limit := l.usageOf(r.Name).limit(r, workload, now)
	if others(l.clusterActive, workload) >= most {
		limit.ClusterFull = most
	}
	return limit
}

func others(members sets.Set[model.Ref], workload model.Ref) int {
	if members.Has(workload) {
		return len(members) - 1
	}
	return len(members)
}

// Spendings returns what workloads take of their budgets, owners and quotas now. It must not be changed.
func (l *Limiter) Spendings() model.Spendings {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.shared.spendings
}

// Reserve charges a disruption if every limit still admits it: other workers decide at the same time.
func (l *Limiter) Reserve(workload model.Ref, booking *model.Booking, now time.Time) bool {
	most, attempt := l.clusterLimit(), &booking.Attempt
	l.mu.Lock()
	defer l.mu.Unlock()
	tooMany := func(stake model.Stake) bool {
		slowStart := l.usageOf(stake.Requirement.Name).stakes.seenBy(stake.Requirement, workload, now)
		return !slowStart.Admits(&stake, attempt.DisruptedPods, attempt.Action != v1alpha1.HealingEvict, now)
	}
	if !l.limit(booking.By, workload, most, now).Admits(attempt.DisruptedPods) || slices.ContainsFunc(booking.Stakes, tooMany) || !l.shared.admits(workload, booking) {
		return false
	}
	l.ledgers.book(workload, booking, now)
	l.clusterActive.Insert(workload)
	for _, name := range attempt.Requirements {
		u := l.usageOf(name)
		u.active.Insert(workload)
		u.disrupted[attemptKeyOf(workload, attempt)] = attempt.DisruptedPods
	}
	for _, stake := range booking.Stakes {
		l.usageOf(stake.Requirement.Name).stakes.setAtRisk(workload, stake.AtRisk+attempt.DisruptedPods)
	}
	l.shared.observe(workload, attempt, model.SlotUse{Holds: true, Charges: true})
	return true
}

// Refund takes back the pods of an attempt that was not made.
func (l *Limiter) Refund(workload model.Ref, attempt *v1alpha1.HealingAttempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range attempt.Requirements {
		delete(l.usageOf(name).disrupted, attemptKeyOf(workload, attempt))
	}
	if booked := l.ledgers[workload.Namespace]; booked != nil {
		delete(booked.growth, attemptKeyOf(workload, attempt))
	}
}

// Resume takes up what an earlier leader left in a report, at its worst until the workload has been reconciled.
func (l *Limiter) Resume(workload model.Ref, record *v1alpha1.HealingRecord, now time.Time) {
	last := model.LastAttempt(record)
	if last == nil {
		return
	}
	pending, backingOff := last.Outcome == v1alpha1.OutcomePending, record.NotBefore != nil && now.Before(record.NotBefore.Time)
	l.Observe(workload, record, model.SlotUse{Occupies: pending, Short: backingOff, Holds: pending, Charges: pending}, now)
}

// Observe takes a workload's record, which may be nil, and its use of slots. It returns other workloads that may now have their turn.
func (l *Limiter) Observe(workload model.Ref, record *v1alpha1.HealingRecord, use model.SlotUse, now time.Time) (next []model.Ref) {
	l.mu.Lock()
	defer l.mu.Unlock()
	record = cmp.Or(record, &v1alpha1.HealingRecord{})
	var last v1alpha1.HealingAttempt
	for i := range record.Attempts {
		last = record.Attempts[i]
		for _, name := range last.Requirements {
			l.usageOf(name).note(workload, &last, now)
		}
	}
	for _, name := range use.WaitsFor {
		l.usageOf(name)
	}
	for _, count := range record.SlowStart {
		l.usageOf(count.Requirement)
	}
	if top, found := l.fleeting[workload]; found && len(record.Attempts) == 0 {
		delete(l.fleeting, workload)
		for _, u := range l.usages {
			u.stakes.passOn(workload, top, now)
		}
	}
	if use.Fleeting.Name != "" {
		l.fleeting[workload] = use.Fleeting
	}
	next = l.shared.observe(workload, &last, use)
	wasActive := l.clusterActive.Has(workload)
	released := set(l.clusterActive, workload, use.Occupies || use.Short || use.Between && wasActive)
	for name, u := range l.usages {
		freed := u.observe(name, workload, record, &last, use)
		if u.stakes.observe(name, workload, record, now) || freed || released {
			next = u.appendNext(next)
		}
		if len(u.failing) < failuresToStop && !u.stopped {
			continue
		}
		if until, oneAtATime := u.stop(now); u.stopped != (oneAtATime || !until.IsZero()) {
			u.stopped = !u.stopped
			l.StopChanged.Publish(name)
		}
	}
	return next
}

// set makes a workload a member or not, and tells whether it has left.
func set(members sets.Set[model.Ref], workload model.Ref, member bool) (left bool) {
	left = !member && members.Has(workload)
	if member {
		members.Insert(workload)
	} else {
		members.Delete(workload)
	}
	return left
}
