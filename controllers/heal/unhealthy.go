package heal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	// clockSlack allows for an API server whose clock is behind the controller's.
	clockSlack = time.Minute
	// quietPatience is how long an attempt may go on unmentioned once every pod has its sidecar, or leave no pod ready.
	quietPatience = time.Minute
)

// unhealthyReplacement returns the first that has been ready and is not well now, or nil.
func (f *facts) unhealthyReplacement() *v1alpha1.Replacement {
	if i := slices.IndexFunc(f.record.Replacements, func(r v1alpha1.Replacement) bool { return r.State == v1alpha1.ReplacementUnhealthy }); i >= 0 {
		return &f.record.Replacements[i]
	}
	return nil
}

// findUnhealthy says which pod that healing took has no replacement that serves.
func (d *decision) findUnhealthy() model.Unhealthy {
	last := d.lastAttempt()
	if last == nil || d.Current == nil {
		return model.Unhealthy{}
	}
	if r := d.unhealthyReplacement(); r != nil {
		message := "Pod " + r.Name + " replaced a pod without the sidecar, and has since restarted or stopped being ready. See the logs of its containers."
		if r.Setbacks == 0 {
			message = "A replacement restarted or stopped being ready. Pod " + r.Name + " has taken its place, and has yet to stay ready for a soak."
		}
		if i := slices.IndexFunc(d.Pods, func(pod *compliance.Pod) bool { return pod.UID == r.UID }); i >= 0 {
			message = text.Sentences(message, troubleOf(d.Pods[i]))
		}
		return model.Unhealthy{Requirements: r.Requirements, Message: message}
	}
	message := ""
	switch {
	case last.Outcome == v1alpha1.OutcomePending:
		message = cmp.Or(d.cannotStart(last), d.overdue(last))
	case last.Outcome != v1alpha1.OutcomeFailed, d.record.Failures == 0, d.blocked, last.ReplacedPods >= last.DisruptedPods:
	case len(d.starting(last)) > 0, d.Live() < d.wantedAfter(last):
		message = text.Sentences("A pod that healing took has no ready replacement.", cmp.Or(d.cannotStart(last), model.LastFailure(&d.record)))
	}
	if message == "" {
		return model.Unhealthy{}
	}
	return model.Unhealthy{Requirements: model.Gains(last), Message: message}
}

// overdue is for a replacement that is slow with no sign of why.
func (d *decision) overdue(attempt *v1alpha1.HealingAttempt) string {
	if attempt.Unready {
		return ""
	}
	if !d.anyReady() && d.Replicas() > 0 && !d.timer.Until(attempt.StartedAt.Add(quietPatience)) {
		return "Healing took the workload's ready pods over a minute ago, and no replacement is ready yet. Find out what the new pods wait for."
	}
	for _, pod := range d.starting(attempt) {
		if patience := d.deadline() / 2; !d.timer.Until(model.Later(attempt.StartedAt.Time, pod.Created.Time()).Add(patience)) {
			message := fmt.Sprintf("Pod %s replaced a pod without the sidecar, and is not ready after %s.", pod.Name, patience)
			if names := pod.Startup().Initializing(); len(names) > 0 {
				return message + " It waits for init container " + names[0] + "."
			}
			return message + " `kubectl describe` shows why."
		}
	}
	return ""
}

// starting lists the pods that came after an attempt, have what it is about, and are not ready.
func (f *facts) starting(attempt *v1alpha1.HealingAttempt) (pods []*compliance.Pod) {
	for _, pod := range f.Pods {
		if !observed.Wanted(pod) || pod.Ready || pod.Unreachable || pod.CreatedBy().Before(attempt.StartedAt.Add(-clockSlack)) {
			continue
		}
		if _, violates := f.violationOf(attempt, pod.Violations); !violates && (attempt.Action != v1alpha1.HealingRestart || pod.IsFromRestart(attempt)) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// cannotStart says what Kubernetes has against an attempt's replacement, if anything.
func (f *facts) cannotStart(attempt *v1alpha1.HealingAttempt) (message string) {
	for _, pod := range f.starting(attempt) {
		if pod.Startup().Unschedulable == "" || !f.handingOver {
			message = cmp.Or(message, troubleOf(pod))
		}
	}
	for _, short := range f.MissingReplicas {
		if refusal := short.Owner.Refusal; message == "" && refusal != "" && refusal.Requirement() == "" {
			message = fmt.Sprintf("%s cannot create the replacement: %s. Remove that obstacle.", short.Owner, text.Quote(refusal.Cause()))
		}
	}
	return message
}

func troubleOf(pod *compliance.Pod) string {
	switch startup := pod.Startup(); {
	case startup.Unschedulable != "":
		return fmt.Sprintf("Pod %s cannot be scheduled: %s. Make room for it, unless an autoscaler is about to.", pod.Name, text.Quote(startup.Unschedulable))
	case startup.Reason != "":
		return fmt.Sprintf("Container %s of pod %s is waiting with %s. `kubectl describe` shows why.", startup.Container, pod.Name, text.Clip(startup.Reason, 100))
	}
	return ""
}

// leftUnhealthy is the reason of a workload that has nothing more to heal, and an unhealthy replacement.
var leftUnhealthy = model.Because(v1alpha1.ReasonBackingOff,
	"Every pod has its sidecar, so healing has nothing to replace. Find out why the replacement fails. This ends once it stays ready, or this report is deleted.")
