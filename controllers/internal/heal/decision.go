// Package heal decides what to do about one workload. It is pure: it is given
// the time, the evidence and the record, and returns what should happen.
package heal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// Situation is all that a decision depends on.
type Situation struct {
	Now time.Time
	*compliance.Workload
	Record v1alpha1.HealingRecord
	// Evidence answers the Questions of the same assessment.
	Evidence map[model.ProbeKey]model.ProbeResult
	// Grace is how much longer evidence stays fresh, for a decision that confirms one made in time.
	Grace time.Duration
	// Pace and UnsettledUntil are by requirement. The latter tells until when
	// its injector is taken to answer with more than one version.
	Pace           map[string]model.Limit
	UnsettledUntil map[string]time.Time

	MayEvict, MayRestart bool
	// Blocked tells that our policies keep the workload from creating pods.
	Blocked bool
	// BudgetSince is since when decisions have met a budget that refuses.
	BudgetSince time.Time
	// Rejections holds, by action, the API server's latest refusal of it.
	Rejections map[v1alpha1.HealingAction]Rejection
}

// Rejection is a refusal that could not be foreseen, such as a webhook's.
type Rejection struct {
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
	Renew, Doubt []model.ProbeKey
	Dispute      bool
	// WaitsFor names the requirements at which it queues for its turn.
	WaitsFor []string
	// Urgent tells that what waits is a missing sidecar.
	Urgent        bool
	BudgetRefuses bool
	// RequeueAt is when the decision may change with nothing else changing.
	RequeueAt time.Time
}

// Action is one disruption.
type Action struct {
	Attempt v1alpha1.HealingAttempt
	// By is the requirement at whose pace it is made.
	By       *model.Requirement
	Evidence model.ProbeKey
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

func (d *Decision) requeueAt(moment time.Time) { d.RequeueAt = model.Sooner(d.RequeueAt, moment) }

func clock(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }
