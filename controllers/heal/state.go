package heal

import (
	"cmp"
	"maps"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/wake"
)

// State is what is kept of a troubled workload between decisions. Losing it changes no outcome, only its time.
// Each decision starts from a copy of the last, and clears a part where its wait ends.
type State struct {
	wake       wake.State
	healing    healingState
	vacancy    vacancy
	handover   handover
	unreported unreported
}

// healingState lasts while the workload violates.
type healingState struct {
	// budgetSince is since when a budget has refused, and refreshingSince since when a newer probe is awaited.
	budgetSince, refreshingSince time.Time
	// stakingSince is since when it has wanted to put ready pods at risk.
	stakingSince time.Time
	// throttledUntil is when the API server's flow control lets it try again.
	throttledUntil time.Time
	// disrupted is when the latest disruption was made. No earlier probe justifies another.
	disrupted time.Time
	// accepted is how many of its writes, from the first, the API server is known to have accepted.
	accepted int
	// rejections has, by action, the API server's latest refusal of it. The map is replaced, never changed.
	rejections map[v1alpha1.HealingAction]rejection
	rejected   int
}

// rejection is a refusal that could not be foreseen, such as a webhook's.
type rejection struct {
	message string
	until   time.Time
}

// vacancy lasts while the replacement of an evicted pod is awaited.
type vacancy struct {
	// awaitsOldPod tells that the old pod must end before its replacement can exist, and oldPodEndedAt is when it had.
	awaitsOldPod  bool
	oldPodEndedAt time.Time
}

// handover lasts while an attempt is pending. An old pod may have the very place that its replacement waits for.
type handover struct {
	// ending tells that an old pod is terminating, and endedAt is when the last had ended.
	ending  bool
	endedAt time.Time
}

// unreported lasts while the report is behind the record. Without it, what was seen meanwhile is timed from the next decision.
type unreported struct {
	// since is set while the report is left to stand.
	since time.Time
	// record follows from the stored report of, and is never changed.
	of     *v1alpha1.SidecarReportStatus
	record *v1alpha1.HealingRecord
}

// AfterWaiting is the state of a workload that has waited for budgets and for other workloads, to foresee what comes then.
func AfterWaiting(now time.Time) State {
	return State{healing: healingState{budgetSince: now.Add(-budgetPatience), stakingSince: now.Add(-orderPatience)}}
}

// IsZero tells that there is nothing to keep.
func (s State) IsZero() bool {
	h := s.healing
	return s.wake.IsZero() && s.vacancy == vacancy{} && s.handover == handover{} && s.unreported == unreported{} &&
		len(h.rejections) == 0 && cmp.Or(h.budgetSince, h.refreshingSince, h.stakingSince, h.disrupted).IsZero()
}

// reject delays an action for twice as long as the last time.
func (s *healingState) reject(action v1alpha1.HealingAction, refusal error, from time.Time) {
	s.rejected++
	rejections := map[v1alpha1.HealingAction]rejection{}
	maps.Copy(rejections, s.rejections)
	rejections[action] = rejection{refusal.Error(), from.Add(rejectionBackoff.After(s.rejected))}
	s.rejections = rejections
}
