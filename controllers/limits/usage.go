package limits

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	window = time.Minute
	// Failures in this many workloads stop the requirement.
	failuresToStop = 3
	// A failure counts for this long even if others have succeeded since.
	failureMemory = 10 * time.Minute
	// few is how many of those that wait are reconciled when something is freed. Reconciling all would be quadratic.
	few = 3
)

// usage is what one requirement's workloads use of its limits.
type usage struct {
	active  sets.Set[model.Ref]
	waiting map[model.Ref]waiter
	failing map[model.Ref]failure
	// disrupted has the pods of the last minute's attempts.
	disrupted  map[attemptKey]int32
	stakes     stakes
	lastHealed time.Time
	// stopped is as it was last announced.
	stopped bool
}

type waiter struct {
	urgent bool
	risk   model.Risk
}

type failure struct {
	started, finished time.Time
	// lasts tells that a replacement is still unhealthy.
	lasts bool
}

// attemptKey identifies an attempt. A report keeps its time in whole seconds.
type attemptKey struct {
	workload model.Ref
	second   int64
	firstPod string
}

func attemptKeyOf(workload model.Ref, attempt *v1alpha1.HealingAttempt) attemptKey {
	k := attemptKey{workload: workload, second: attempt.StartedAt.Unix()}
	if len(attempt.Pods) > 0 {
		k.firstPod = string(attempt.Pods[0].UID)
	}
	return k
}

func (k attemptKey) expiry() time.Time { return time.Unix(k.second+1, 0).Add(window) }

func newUsage() *usage {
	return &usage{
		active: sets.New[model.Ref](), stakes: newStakes(),
		waiting: map[model.Ref]waiter{}, failing: map[model.Ref]failure{}, disrupted: map[attemptKey]int32{},
	}
}

func (u *usage) limit(r *model.Requirement, workload model.Ref, now time.Time) model.Limit {
	spec := r.Spec().Remediation
	maps.DeleteFunc(u.disrupted, func(k attemptKey, _ int32) bool { return !now.Before(k.expiry()) })
	limit := model.Limit{Pods: spec.MaxPodsPerMinute, Idle: len(u.disrupted) == 0, SlowStart: u.stakes.seenBy(r, workload, now)}
	for k, pods := range u.disrupted {
		limit.Pods, limit.MoreAt = max(0, limit.Pods-pods), model.Sooner(limit.MoreAt, k.expiry())
	}
	slots := int(spec.MaxConcurrentWorkloads)
	limit.StoppedUntil, limit.OneAtATime = u.stop(now)
	if limit.OneAtATime {
		slots = 1
	}
	limit.Slot = limit.StoppedUntil.IsZero() && others(u.active, workload) < slots
	for other, w := range u.waiting {
		if other == workload {
			continue
		}
		if w.urgent && !limit.Urgent { // the others yield to it, so it cannot yield to them
			limit.Urgent, limit.LeastRisk = true, 0
		}
		if w.urgent == limit.Urgent && w.risk != 0 && (limit.LeastRisk == 0 || w.risk < limit.LeastRisk) {
			limit.LeastRisk = w.risk
		}
		if limit.Urgent && limit.LeastRisk == model.RiskSparePod {
			break
		}
	}
	return limit
}

// stop tells until when failures stop the requirement. It then goes on one at a time, until a workload has healed.
func (u *usage) stop(now time.Time) (until time.Time, oneAtATime bool) {
	var failures []failure
	for _, f := range u.failing {
		if f.lasts || f.finished.After(u.lastHealed) || now.Sub(f.finished) < failureMemory {
			failures = append(failures, f)
		}
	}
	if len(failures) < failuresToStop {
		return time.Time{}, false
	}
	slices.SortFunc(failures, func(x, y failure) int { return x.finished.Compare(y.finished) })
	// The stop grows with each workload that was tried after it, and failed too.
	stopped, rounds := failures[failuresToStop-1].finished, 1
	for _, f := range failures {
		if f.started.After(stopped) {
			rounds++
		}
	}
	last := failures[len(failures)-1].finished
	if end := last.Add(model.HealingBackoff.After(rounds)); now.Before(end) {
		until = end
	}
	return until, !u.lastHealed.After(last)
}

func (u *usage) note(workload model.Ref, attempt *v1alpha1.HealingAttempt, now time.Time) {
	if k := attemptKeyOf(workload, attempt); now.Before(k.expiry()) {
		u.disrupted[k] = attempt.DisruptedPods
	}
	if attempt.Outcome == v1alpha1.OutcomeHealed && attempt.FinishedAt != nil && attempt.SoakingSince == nil {
		u.lastHealed = model.Later(u.lastHealed, attempt.FinishedAt.Time)
	}
}

// observe tells whether the workload has given up something that another may be waiting for.
func (u *usage) observe(name string, workload model.Ref, record *v1alpha1.HealingRecord, last *v1alpha1.HealingAttempt, use model.SlotUse) (freed bool) {
	ours := slices.Contains(last.Requirements, name)
	freed = set(u.active, workload, ours && (use.Occupies || use.Between && u.active.Has(workload)))

	_, wasFailing := u.failing[workload]
	if record.Failures == 0 {
		delete(u.failing, workload)
		freed = freed || wasFailing
	} else {
		lasts := slices.ContainsFunc(record.Replacements, func(r v1alpha1.Replacement) bool { return r.State == v1alpha1.ReplacementUnhealthy })
		// A failure counts on while the workload is tried again.
		for _, attempt := range record.Attempts {
			if attempt.Outcome == v1alpha1.OutcomeFailed && attempt.FinishedAt != nil && slices.Contains(attempt.Requirements, name) {
				u.failing[workload] = failure{attempt.StartedAt.Time, attempt.FinishedAt.Time, lasts}
			}
		}
	}

	_, wasWaiting := u.waiting[workload]
	if slices.Contains(use.WaitsFor, name) {
		u.waiting[workload] = waiter{use.Urgently, use.Risk}
	} else {
		delete(u.waiting, workload)
		freed = freed || wasWaiting // one that stops waiting without taking a slot passes its turn on
	}
	return freed
}

// appendNext picks a few of the waiting: the urgent first, and of those the
// ones that risk least.
func (u *usage) appendNext(next []model.Ref) []model.Ref {
	rank := func(w waiter) int {
		if w.urgent {
			return int(w.risk)
		}
		return int(w.risk + model.RiskAllPods + 1)
	}
	var best []model.Ref
	for workload, w := range u.waiting {
		i, _ := slices.BinarySearchFunc(best, rank(w), func(ref model.Ref, r int) int { return cmp.Compare(rank(u.waiting[ref]), r+1) })
		best = slices.Insert(best, i, workload)
		best = best[:min(len(best), few)]
		if len(best) == few && rank(u.waiting[best[few-1]]) <= int(model.RiskSparePod) {
			break
		}
	}
	return append(next, best...)
}
