package heal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	// A probe usually answers within briefWait, which saves a write. For
	// quietWait the report goes on saying what it said, rather than blame the injector.
	briefWait = 250 * time.Millisecond
	quietWait = 3 * time.Second
	// progressWait is how long the progress of an eviction may wait for the write that records the next.
	progressWait = 10 * time.Second
)

// condition is a reason of the Healing condition, with its message.
type condition struct {
	reason, message string
	// awaiting tells that it stands in for a probe that has not answered yet, and since when.
	awaiting time.Time
}

func (c condition) holds() bool  { return c.reason != "" }
func (c condition) active() bool { return slices.Contains(v1alpha1.HealingActiveReasons, c.reason) }

func because(reason, format string, args ...any) condition {
	return condition{reason: reason, message: fmt.Sprintf(format, args...)}
}

// first returns the condition that ranks first. It says the next too, since each keeps some pod from being healed.
func first(conditions []condition) condition {
	if len(conditions) == 0 {
		return condition{}
	}
	rank := func(c condition) int { return slices.Index(v1alpha1.HealingHeldReasons, c.reason) } // active ones come before all
	slices.SortStableFunc(conditions, func(a, b condition) int { return cmp.Compare(rank(a), rank(b)) })
	shown := conditions[0]
	if i := slices.IndexFunc(conditions, func(c condition) bool { return c.reason != shown.reason }); i > 0 {
		shown.message += " Also: " + conditions[i].message
	}
	for _, c := range conditions {
		shown.awaiting = model.Later(shown.awaiting, c.awaiting)
	}
	return shown
}

// conclude sets the Healing condition.
func (p *planner) conclude(c condition) {
	if !c.awaiting.IsZero() && p.until(c.awaiting.Add(quietWait)) {
		p.result.ReportLater = p.until(c.awaiting.Add(briefWait))
		c = condition{}
		if reported := model.Condition(p.Report, v1alpha1.ConditionHealing); reported != nil {
			c.reason, c.message = reported.Reason, reported.Message
		}
	}
	if !c.holds() {
		return
	}
	p.result.Healing = metav1.Condition{Type: v1alpha1.ConditionHealing, Status: metav1.ConditionFalse, Reason: c.reason, Message: c.message}
	if c.active() {
		p.result.Healing.Status = metav1.ConditionTrue
	}
}

// onlyProgress tells that the report says Evicting, and has missed little since. Each eviction would otherwise cost three writes.
func (p *planner) onlyProgress() bool {
	reported, last := model.Condition(p.Report, v1alpha1.ConditionHealing), p.lastAttempt()
	if reported == nil || reported.Reason != v1alpha1.ReasonEvicting || p.result.Healing.Reason != v1alpha1.ReasonEvicting || p.result.Action != nil || p.blocked() ||
		last == nil || last.Outcome != v1alpha1.OutcomePending && last.Outcome != v1alpha1.OutcomeHealed {
		return false
	}
	since := cmp.Or(p.State.unreportedSince, p.Now)
	if !p.until(since.Add(progressWait)) {
		return false
	}
	if p.result.State.unreportedSince = since; last.FinishedAt != nil {
		p.result.State.healedAt = last.FinishedAt.Time
	}
	return true
}

func (p *planner) underWay(attempt *v1alpha1.HealingAttempt) condition {
	if attempt.SoakingSince != nil && attempt.Outcome == v1alpha1.OutcomePending {
		return because(v1alpha1.ReasonSoaking, "The replacement has its sidecar, and must now stay ready for %s before more pods are replaced. Nothing needs to be done.", p.soakOf(attempt))
	}
	switch attempt.Action {
	case v1alpha1.HealingEvict:
		var names []string
		for _, pod := range attempt.Pods {
			names = append(names, pod.Name)
		}
		return because(v1alpha1.ReasonEvicting, "Evicting %s, then waiting until the replacement is available. Nothing needs to be done.", text.List(names))
	case v1alpha1.HealingReinject:
		return because(v1alpha1.ReasonRestarting, "Sending %s through the injector again, which rolls its pods. Nothing needs to be done.", p.Ref)
	default:
		return because(v1alpha1.ReasonRestarting, "Restarting %s, as `kubectl rollout restart` does. Nothing needs to be done.", p.Ref)
	}
}

func clock(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }
