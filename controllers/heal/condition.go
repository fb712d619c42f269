package heal

import (
	"cmp"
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

func (d *decision) setCondition(reason model.Reason) {
	if since := reason.ProbingSince; !since.IsZero() && d.timer.Until(since.Add(quietWait)) {
		d.result.ReportLater = d.timer.Until(since.Add(briefWait))
		reason = model.Reason{}
		if reported := model.Condition(d.Report, v1alpha1.ConditionHealing); reported != nil {
			reason.Name, reason.Message, d.result.Request = reported.Reason, reported.Message, model.ReportedRequest(d.Report)
		}
	}
	if reason.Name == "" {
		return
	}
	d.result.Healing = metav1.Condition{Type: v1alpha1.ConditionHealing, Status: metav1.ConditionFalse, Reason: reason.Name, Message: reason.Message}
	if reason.Active() {
		d.result.Healing.Status = metav1.ConditionTrue
	}
}

// deferProgress leaves a report to stand for a while if it misses only progress. Each eviction would otherwise cost three writes.
func (d *decision) deferProgress() {
	since := cmp.Or(d.state.unreported.since, d.Now)
	d.result.OnlyProgress = d.stillEvicting() && d.timer.Until(since.Add(progressWait))
	d.state.unreported = unreported{}
	if d.result.OnlyProgress {
		d.state.unreported.since = since
	}
	switch action := d.result.Action; {
	case action != nil: // which may yet come to nothing
		d.state.unreported.of, d.state.unreported.record = d.Report, &action.before
	case d.result.OnlyProgress, d.result.ReportLater:
		d.state.unreported.of, d.state.unreported.record = d.Report, new(d.record)
	}
}

// stillEvicting tells that the report says Evicting, as it should, and that nothing has gone wrong or is to be recorded.
func (d *decision) stillEvicting() bool {
	reported, last := model.Condition(d.Report, v1alpha1.ConditionHealing), d.lastAttempt()
	return reported != nil && reported.Reason == v1alpha1.ReasonEvicting && d.result.Healing.Reason == v1alpha1.ReasonEvicting &&
		d.result.Action == nil && !d.blocked && d.request == model.ReportedRequest(d.Report) && d.result.Unhealthy.Message == "" && !model.AnyUnhealthy(d.Report) && d.record.Failures <= d.Report.Healing.Failures &&
		last != nil && (last.Outcome == v1alpha1.OutcomePending || last.Outcome == v1alpha1.OutcomeHealed)
}

// underWay promises nothing: a replacement may be unable to start with no sign of it.
func (f *facts) underWay(attempt *v1alpha1.HealingAttempt) model.Reason {
	next := "If this lasts, find out why the new pods are not ready."
	if attempt.Outcome == v1alpha1.OutcomePending {
		next = cmp.Or(f.cannotStart(attempt), next)
	}
	switch attempt.Action {
	case v1alpha1.HealingEvict:
		var names []string
		for _, pod := range attempt.Pods {
			names = append(names, pod.Name)
		}
		return model.Because(v1alpha1.ReasonEvicting, "Evicting %s, then waiting until the replacement is available. %s", text.List(names), next)
	case v1alpha1.HealingReinject:
		return model.Because(v1alpha1.ReasonRestarting, "Sending %s through the injector again, which rolls its pods. %s", f.Ref, next)
	default:
		return model.Because(v1alpha1.ReasonRestarting, "Restarting %s, as `kubectl rollout restart` does. %s", f.Ref, next)
	}
}
