// Package limits holds what workloads share: each requirement's pace, the
// brake for the whole cluster, and which sidecars have been seen to run. All
// that it knows follows from reports and pods, so a new leader starts from the same position.
package limits

import (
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

	mu       sync.Mutex
	accounts map[string]*account
	// braking has the workloads that count against the cluster's limit.
	braking sets.Set[model.Ref]
}

// NewLimiter returns an empty limiter. clusterLimit, which may be nil, is how many workloads all requirements together may heal at once.
func NewLimiter(clusterLimit func() int) *Limiter {
	if clusterLimit == nil {
		clusterLimit = func() int { return math.MaxInt }
	}
	return &Limiter{clusterLimit: clusterLimit, accounts: map[string]*account{}, braking: sets.New[model.Ref]()}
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

func (l *Limiter) account(requirement string) *account {
	if l.accounts[requirement] == nil {
		l.accounts[requirement] = newAccount()
	}
	return l.accounts[requirement]
}

// Forget drops a requirement that is gone.
func (l *Limiter) Forget(requirement string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.accounts, requirement)
}

// Active lists the workloads that count against a limit, in a namespace or with "" in all.
func (l *Limiter) Active(namespace string) (refs []model.Ref) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for ref := range l.braking {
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
	until, oneAtATime := l.account(requirement).stop(now)
	return oneAtATime || !until.IsZero(), until
}

// Limit returns what a requirement allows a workload.
func (l *Limiter) Limit(r *model.Requirement, workload model.Ref, now time.Time) model.Limit {
	most := l.clusterLimit()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limit(r, workload, most, now)
}

func (l *Limiter) limit(r *model.Requirement, workload model.Ref, most int, now time.Time) model.Limit {
	limit := l.account(r.Name).limit(r, workload, now)
	if others(l.braking, workload) >= most {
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

// Reserve charges an attempt if the authorising requirement still admits it,
// and each unproven one still has room for a trial: other workers decide at the same time.
func (l *Limiter) Reserve(r *model.Requirement, workload model.Ref, attempt *v1alpha1.HealingAttempt, unproven []string, now time.Time) bool {
	most := l.clusterLimit()
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.limit(r, workload, most, now).Admits(attempt.DisruptedPods) ||
		slices.ContainsFunc(unproven, func(name string) bool { return l.account(name).trialsFull(workload) }) {
		return false
	}
	l.braking.Insert(workload)
	for _, name := range attempt.Requirements {
		a := l.account(name)
		a.active.Insert(workload)
		a.spent[spendingOf(workload, attempt)] = attempt.DisruptedPods
	}
	for _, name := range unproven {
		l.account(name).trials.Insert(workload)
	}
	return true
}

// Refund takes back the pods of an attempt that was not made as reserved.
func (l *Limiter) Refund(workload model.Ref, attempt *v1alpha1.HealingAttempt) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range attempt.Requirements {
		delete(l.account(name).spent, spendingOf(workload, attempt))
	}
}

// Resume takes up what an earlier leader left in a report, at its worst until the workload has been planned.
func (l *Limiter) Resume(workload model.Ref, record *v1alpha1.HealingRecord, now time.Time) {
	if len(record.Attempts) == 0 {
		return
	}
	last := &record.Attempts[len(record.Attempts)-1]
	pending, backingOff := last.Outcome == v1alpha1.OutcomePending, record.NotBefore != nil && now.Before(record.NotBefore.Time)
	l.Observe(workload, record, model.SlotUse{Occupies: pending, Short: backingOff, Trial: (pending || backingOff) && !last.Unready}, now)
}

// Observe takes a workload's record, which may be nil, and its standing. It returns other workloads that may now have their turn.
func (l *Limiter) Observe(workload model.Ref, record *v1alpha1.HealingRecord, s model.SlotUse, now time.Time) (next []model.Ref) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var last v1alpha1.HealingAttempt
	if record != nil {
		for i := range record.Attempts {
			last = record.Attempts[i]
			for _, name := range last.Requirements {
				l.account(name).note(workload, &last, now)
			}
		}
	}
	for _, name := range s.WaitsFor {
		l.account(name)
	}
	for _, running := range s.Running {
		l.account(running.Requirement)
	}
	wasBraking := l.braking.Has(workload)
	released := set(l.braking, workload, s.Occupies || s.Short || s.Between && wasBraking)
	for name, a := range l.accounts {
		freed := a.observe(name, workload, record, &last, s)
		if freed || released {
			next = a.appendNext(next)
		}
		if len(a.failing) < failuresToStop && !a.stopped {
			continue
		}
		if until, oneAtATime := a.stop(now); a.stopped != (oneAtATime || !until.IsZero()) {
			a.stopped = !a.stopped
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
