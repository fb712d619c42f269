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
)

// account is one requirement's share.
type account struct {
	active, trials sets.Set[model.Ref]
	waiting        map[model.Ref]waiter
	failing        map[model.Ref]failure
	spent          map[spending]int32
	running        []*sidecar
	lastHealed     time.Time
	// stopped is as it was last announced.
	stopped bool
}

type waiter struct {
	urgent bool
	risk   model.Risk
}

type failure struct{ started, finished time.Time }

// sidecar has, for one set of images, since when a pod of each workload has been ready with them.
type sidecar struct {
	images model.Images
	since  map[model.Ref]model.Instant
}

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

func newAccount() *account {
	return &account{
		active: sets.New[model.Ref](), trials: sets.New[model.Ref](),
		waiting: map[model.Ref]waiter{}, failing: map[model.Ref]failure{}, spent: map[spending]int32{},
	}
}

func (a *account) limit(r *model.Requirement, workload model.Ref, now time.Time) model.Limit {
	spec := r.Spec().Remediation
	maps.DeleteFunc(a.spent, func(s spending, _ int32) bool { return !now.Before(s.expiry()) })
	limit := model.Limit{Pods: spec.MaxPodsPerMinute, Idle: len(a.spent) == 0, TrialsFull: a.trialsFull(workload)}
	for s, pods := range a.spent {
		limit.Pods, limit.MoreAt = max(0, limit.Pods-pods), model.Sooner(limit.MoreAt, s.expiry())
	}
	slots := int(spec.MaxConcurrentWorkloads)
	if limit.StoppedUntil, limit.OneAtATime = a.stop(now); limit.OneAtATime {
		slots = 1
	}
	limit.Slot = limit.StoppedUntil.IsZero() && others(a.active, workload) < slots
	for other, w := range a.waiting {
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
	for _, s := range a.running {
		limit.Running = append(limit.Running, model.Running{Requirement: r.Name, Images: s.images, Since: s.longest(now.Add(-r.Soak()))})
	}
	return limit
}

func (a *account) trialsFull(workload model.Ref) bool {
	return !a.trials.Has(workload) && len(a.trials) >= model.MaxTrials
}

// longest returns the earliest time, or any that is early enough.
func (s *sidecar) longest(enough time.Time) (earliest time.Time) {
	for _, since := range s.since {
		if earliest = model.Sooner(earliest, since.Time()); earliest.Before(enough) {
			break
		}
	}
	return earliest
}

// stop tells until when failures stop the requirement. It then goes on one at a time, until a workload has healed.
func (a *account) stop(now time.Time) (until time.Time, oneAtATime bool) {
	var failures []failure
	for _, f := range a.failing {
		if f.finished.After(a.lastHealed) || now.Sub(f.finished) < failureMemory {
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
	return until, !a.lastHealed.After(last)
}

func (a *account) note(workload model.Ref, attempt *v1alpha1.HealingAttempt, now time.Time) {
	if s := spendingOf(workload, attempt); now.Before(s.expiry()) {
		a.spent[s] = attempt.DisruptedPods
	}
	if attempt.Outcome == v1alpha1.OutcomeHealed && attempt.FinishedAt != nil {
		a.lastHealed = model.Later(a.lastHealed, attempt.FinishedAt.Time)
	}
}

// observe tells whether the workload has given up something that another may be waiting for.
func (a *account) observe(name string, workload model.Ref, record *v1alpha1.HealingRecord, last *v1alpha1.HealingAttempt, s model.SlotUse) (freed bool) {
	ours := slices.Contains(last.Requirements, name)
	freed = set(a.active, workload, ours && (s.Occupies || s.Between && a.active.Has(workload)))
	freed = set(a.trials, workload, ours && s.Trial) || freed

	_, wasFailing := a.failing[workload]
	if record == nil || record.Failures == 0 {
		delete(a.failing, workload)
		freed = freed || wasFailing
	} else {
		// A failure counts on while the workload is tried again.
		for _, attempt := range record.Attempts {
			if attempt.Outcome == v1alpha1.OutcomeFailed && attempt.FinishedAt != nil && slices.Contains(attempt.Requirements, name) {
				a.failing[workload] = failure{attempt.StartedAt.Time, attempt.FinishedAt.Time}
			}
		}
	}

	_, wasWaiting := a.waiting[workload]
	if slices.Contains(s.WaitsFor, name) {
		a.waiting[workload] = waiter{s.Urgently, s.Risk}
	} else {
		delete(a.waiting, workload)
		freed = freed || wasWaiting // one that stops waiting without taking a slot passes its turn on
	}
	a.observeRunning(name, workload, s.Running)
	return freed
}

func (a *account) observeRunning(name string, workload model.Ref, running []model.Running) {
	for _, s := range a.running {
		delete(s.since, workload)
	}
	for _, r := range running {
		if r.Requirement != name {
			continue
		}
		i := slices.IndexFunc(a.running, func(s *sidecar) bool { return maps.Equal(s.images, r.Images) })
		if i < 0 {
			i, a.running = len(a.running), append(a.running, &sidecar{r.Images, map[model.Ref]model.Instant{}})
		}
		a.running[i].since[workload] = model.Instant(r.Since.Unix())
	}
	a.running = slices.DeleteFunc(a.running, func(s *sidecar) bool { return len(s.since) == 0 })
}

// appendNext picks a few of the waiting: the urgent first, and of those the
// ones that risk least. Reconciling all of them for each slot would be quadratic.
func (a *account) appendNext(next []model.Ref) []model.Ref {
	const few = 3
	rank := func(w waiter) int {
		if w.urgent {
			return int(w.risk)
		}
		return int(w.risk + model.RiskAllPods + 1)
	}
	var best []model.Ref
	for workload, w := range a.waiting {
		i, _ := slices.BinarySearchFunc(best, rank(w), func(ref model.Ref, r int) int { return cmp.Compare(rank(a.waiting[ref]), r+1) })
		if best = slices.Insert(best, i, workload); len(best) > few {
			best = best[:few]
		}
		if len(best) == few && rank(a.waiting[best[few-1]]) <= int(model.RiskSparePod) {
			break
		}
	}
	return append(next, best...)
}
