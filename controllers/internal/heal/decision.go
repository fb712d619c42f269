// Package heal decides what to do about one workload. It is pure: it is given
// the time, the evidence and the record, and returns what should happen.
package heal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/assess"
	"github.com/sidecarguard/sidecarguard/controllers/internal/catalog"
	"github.com/sidecarguard/sidecarguard/controllers/internal/pace"
	"github.com/sidecarguard/sidecarguard/controllers/internal/probe"
)

// Situation is all that a decision depends on.
type Situation struct {
	Now time.Time
	*assess.Assessment
	Record v1alpha1.HealingRecord
	// Evidence answers the Questions of the same assessment.
	Evidence map[probe.Key]probe.Evidence
	// Grace is how much longer evidence stays fresh, for a decision that confirms one made in time.
	Grace time.Duration
	// Pace and UnsettledUntil are by requirement. The latter tells until when
	// its injector is taken to answer with more than one version.
	Pace           map[string]pace.Allowance
	UnsettledUntil map[string]time.Time

	MayEvict, MayRestart bool
	// Blocked tells that our policies keep the workload from creating pods.
	Blocked bool
	// BudgetSince is since when decisions have met a budget that refuses.
	BudgetSince time.Time
	// Rebuffs holds, by action, the API server's latest refusal of it.
	Rebuffs map[v1alpha1.HealingAction]Rebuff
}

// Rebuff is a refusal that could not be foreseen, such as a webhook's.
type Rebuff struct {
	Message string
	Until   time.Time
}

// Decision is the Healing condition, and what to do next.
type Decision struct {
	// Reason is empty where nothing violates.
	Reason, Message string
	// Awaiting tells that the reason stands in for a probe that has not answered yet, and since when.
	Awaiting time.Time
	// Record is the situation's, brought up to date. It does not hold Action's attempt.
	Record v1alpha1.HealingRecord
	// Action is a disruption to make now.
	Action *Action

	// Renew, Doubt and Dispute are requests about evidence: it is too old to act
	// on, it was of no use, or it contradicts what the images were taken to be.
	Renew, Doubt []probe.Key
	Dispute      bool
	// WaitsFor names the requirements at which it queues for its turn.
	WaitsFor []string
	// Urgent tells that what waits is a missing sidecar.
	Urgent        bool
	BudgetRefuses bool
	// Recheck is when the decision may change with nothing else changing.
	Recheck time.Time
}

// Action is one disruption.
type Action struct {
	Attempt v1alpha1.HealingAttempt
	// By is the requirement at whose pace it is made.
	By       *catalog.Requirement
	Evidence probe.Key
}

// Active tells whether a reason is one of Healing=True.
func Active(reason string) bool {
	return reason == v1alpha1.ReasonEvicting || reason == v1alpha1.ReasonRestarting || reason == v1alpha1.ReasonRetrying
}

// Reasons lists every reason of the Healing condition. Where several hold, the first is shown.
var Reasons = []string{
	v1alpha1.ReasonEvicting, v1alpha1.ReasonRestarting, v1alpha1.ReasonRetrying,
	v1alpha1.ReasonReportOnly, v1alpha1.ReasonNoController, v1alpha1.ReasonUnknownController, v1alpha1.ReasonJobPod,
	v1alpha1.ReasonProtected, v1alpha1.ReasonOptInChanged, v1alpha1.ReasonForbidden, v1alpha1.ReasonInjectorUnavailable,
	v1alpha1.ReasonReplacementRefused, v1alpha1.ReasonBackingOff, v1alpha1.ReasonRolloutInProgress,
	v1alpha1.ReasonCannotRestart, v1alpha1.ReasonLastReadyPod, v1alpha1.ReasonDisruptionBudget, v1alpha1.ReasonRateLimited,
}

// verdict is a reason with its message.
type verdict struct{ reason, message string }

func because(reason, format string, args ...any) verdict {
	return verdict{reason, fmt.Sprintf(format, args...)}
}

func (v verdict) holds() bool { return v.reason != "" }

// conclude shows the first reason, and says the next too, since each keeps some pod from being healed.
func (d *Decision) conclude(verdicts []verdict) {
	const most = 2
	slices.SortStableFunc(verdicts, func(a, b verdict) int {
		return cmp.Compare(slices.Index(Reasons, a.reason), slices.Index(Reasons, b.reason))
	})
	verdicts = slices.CompactFunc(verdicts, func(a, b verdict) bool { return a.reason == b.reason })
	for i, v := range verdicts[:min(most, len(verdicts))] {
		if i == 0 {
			d.Reason, d.Message = v.reason, v.message
		} else {
			d.Message += " Also: " + v.message
		}
	}
}

// Sooner returns the earlier of two times, where zero means never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func (d *Decision) recheckAt(moment time.Time) { d.Recheck = Sooner(d.Recheck, moment) }

func clock(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }

// Stamp is what a restart or reinjection writes into its annotation.
func Stamp(attempt *v1alpha1.HealingAttempt) string { return clock(attempt.StartedAt.Time) }
