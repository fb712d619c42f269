// Package limits keeps each requirement's healing within its limits. All that it
// knows is in the reports too, so a new leader starts from the same position.
package limits

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

const (
	window = time.Minute
	// Failures in this many workloads stop the requirement.
	failuresToStop = 3
	// A failure counts for this long even if others have succeeded since.
	failureMemory = 10 * time.Minute
)

// Standing is what a workload's latest decision means for others.
type Standing struct {
	Record *v1alpha1.HealingRecord
	// Busy keeps its slot between two attempts.
	Busy bool
	// WaitsFor names the requirements whose pace holds it, Urgently if a sidecar is missing.
	WaitsFor []string
	Urgently bool
}

// Limiter is safe for concurrent use.
type Limiter struct {
	mu       sync.Mutex
	accounts map[string]*account
}

type account struct {
	active     map[model.Ref]struct{}
	waiting    map[model.Ref]bool
	failing    map[model.Ref]failure
	spent      map[spending]int32
	lastHealed time.Time
}

type failure struct{ started, finished time.Time }

// spending identifies an attempt. A report keeps its time in whole seconds.
type spending struct {
	workload model.Ref
	second   int64
	firstPod string
}

func spendingOf(workload model.Ref, attempt *v1alpha1.HealingAttempt) spending {
	s := spending{workload: workload, second: attempt.StartedAt.Unix()}
	if len(attempt.Pods) > 0 {
		s.firstPod = string(attempt.Pods[0].UID)
	}
	return s
}

func (s spending) expiry() time.Time { return time.Unix(s.second+1, 0).Add(window) }

// NewLimiter returns an empty limiter.
func NewLimiter() *Limiter { return &Limiter{accounts: map[string]*account{}} }

func (l *Limiter) account(requirement string) *account {
	if l.accounts[requirement] == nil {
		l.accounts[requirement] = &account{
			active: map[model.Ref]struct{}{}, waiting: map[model.Ref]bool{},
			failing: map[model.Ref]failure{}, spent: map[spending]int32{},
		}
	}
	return l.accounts[requirement]
}

// Forget drops a requirement that is gone.
func (l *Limiter) Forget(requirement string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.accounts, requirement)
}

// Active lists the workloads that are being healed, in a namespace or with "" in all.
func (l *Limiter) Active(namespace string) (refs []model.Ref) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, a := range l.accounts {
		for ref := range a.active {
			if namespace == "" || ref.Namespace == namespace {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

// Limit returns what a requirement allows a workload.
func (l *Limiter) Limit(r *model.Requirement, workload model.Ref, now time.Time) model.Limit {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.account(r.Name).limit(r.Spec().Remediation, workload, now)
}

func (a *account) limit(limits v1alpha1.Remediation, workload model.Ref, now time.Time) model.Limit {
	maps.DeleteFunc(a.spent, func(s spending, _ int32) bool { return !now.Before(s.expiry()) })
	limit := model.Limit{Pods: limits.MaxPodsPerMinute, Idle: len(a.spent) == 0}
	for s, pods := range a.spent {
		limit.Pods = max(0, limit.Pods-pods)
		if limit.MoreAt.IsZero() || s.expiry().Before(limit.MoreAt) {
			limit.MoreAt = s.expiry()
		}
	}
	slots := int(limits.MaxConcurrentWorkloads)
	if failures := a.failures(now); len(failures) >= failuresToStop {
		// The stop grows with each workload that was tried after it, and failed too.
		stopped, rounds := failures[failuresToStop-1].finished, 1
		for _, f := range failures {
			if f.started.After(stopped) {
				rounds++
			}
		}
		last := failures[len(failures)-1].finished
		if until := last.Add(model.HealingBackoff.After(rounds)); now.Before(until) {
			limit.StoppedUntil, limit.Failing = until, len(failures)
		}
		if !a.lastHealed.After(last) {
			slots = 1 // until one workload has shown that healing works again
		}
	}
	_, active := a.active[workload]
	limit.Slot = limit.StoppedUntil.IsZero() && (active && len(a.active) <= slots || len(a.active) < slots)
	for other, urgent := range a.waiting {
		if limit.Urgent = urgent && other != workload; limit.Urgent {
			break
		}
	}
	return limit
}

// failures lists those that still count, oldest first.
func (a *account) failures(now time.Time) []failure {
	var failures []failure
	for _, f := range a.failing {
		if f.finished.After(a.lastHealed) || now.Sub(f.finished) < failureMemory {
			failures = append(failures, f)
		}
	}
	slices.SortFunc(failures, func(x, y failure) int { return x.finished.Compare(y.finished) })
	return failures
}

// Reserve charges an attempt if the authorising requirement still admits it: other workers decide at the same time.
func (l *Limiter) Reserve(r *model.Requirement, workload model.Ref, attempt *v1alpha1.HealingAttempt, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.account(r.Name).limit(r.Spec().Remediation, workload, now).Admits(attempt.DisruptedPods) {
		return false
	}
	for _, name := range attempt.Requirements {
		a := l.account(name)
		a.active[workload], a.spent[spendingOf(workload, attempt)] = struct{}{}, attempt.DisruptedPods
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

// Observe takes a workload's standing, and returns other workloads that may now have their turn.
func (l *Limiter) Observe(workload model.Ref, s Standing, now time.Time) (next []model.Ref) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var last v1alpha1.HealingAttempt
	if s.Record != nil {
		for i := range s.Record.Attempts {
			last = s.Record.Attempts[i]
			l.note(workload, &last, now)
		}
	}
	for _, name := range s.WaitsFor {
		l.account(name).waiting[workload] = s.Urgently
	}
	for name, a := range l.accounts {
		_, wasActive := a.active[workload]
		_, wasFailing := a.failing[workload]
		_, wasWaiting := a.waiting[workload]
		ours := slices.Contains(last.Requirements, name)
		active := ours && (last.Outcome == v1alpha1.OutcomePending || wasActive && s.Busy)
		failing := s.Record != nil && s.Record.Failures > 0 && (ours && last.Outcome == v1alpha1.OutcomeFailed || wasFailing)
		waiting := slices.Contains(s.WaitsFor, name)
		if delete(a.active, workload); active {
			a.active[workload] = struct{}{}
		}
		if !failing {
			delete(a.failing, workload)
		} else if last.Outcome == v1alpha1.OutcomeFailed && last.FinishedAt != nil {
			a.failing[workload] = failure{last.StartedAt.Time, last.FinishedAt.Time}
		}
		if !waiting {
			delete(a.waiting, workload)
		}
		// One that stops waiting without taking a slot passes its turn on.
		if wasActive && !active || wasFailing && !failing || wasWaiting && !waiting {
			next = a.appendNext(next)
		}
	}
	return next
}

func (l *Limiter) note(workload model.Ref, attempt *v1alpha1.HealingAttempt, now time.Time) {
	for _, name := range attempt.Requirements {
		a := l.account(name)
		if s := spendingOf(workload, attempt); now.Before(s.expiry()) {
			a.spent[s] = attempt.DisruptedPods
		}
		if attempt.Outcome == v1alpha1.OutcomeHealed && attempt.FinishedAt != nil && attempt.FinishedAt.After(a.lastHealed) {
			a.lastHealed = attempt.FinishedAt.Time
		}
	}
}

// appendNext picks a few of the waiting, the urgent first. Waking all of them for each slot would be quadratic.
func (a *account) appendNext(next []model.Ref) []model.Ref {
	const few = 3
	limit := len(next) + few
	for _, wanted := range []bool{true, false} {
		for workload, urgent := range a.waiting {
			if len(next) == limit {
				return next
			}
			if urgent == wanted {
				next = append(next, workload)
			}
		}
	}
	return next
}
