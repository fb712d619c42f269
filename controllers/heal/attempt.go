package heal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	defaultDeadline = 10 * time.Minute
	refusalPatience = time.Minute
	// effectPatience is how long an attempt may show no effect before it is taken never to have been made.
	effectPatience = 10 * time.Second
	maxKeptImages  = 20
)

// outcome is how an attempt stands.
type outcome struct {
	state   v1alpha1.HealingOutcome
	message string
}

var (
	stillPending = outcome{state: v1alpha1.OutcomePending}
	healed       = outcome{state: v1alpha1.OutcomeHealed}
)

func failed(format string, args ...any) outcome {
	return outcome{v1alpha1.OutcomeFailed, fmt.Sprintf(format, args...)}
}

func abandoned(message string) outcome { return outcome{v1alpha1.OutcomeAbandoned, message} }

func (p *planner) lastAttempt() *v1alpha1.HealingAttempt {
	if attempts := p.result.Record.Attempts; len(attempts) > 0 {
		return &attempts[len(attempts)-1]
	}
	return nil
}

// updateAttempt brings the record up to date, and returns the attempt that is still pending, if any.
func (p *planner) updateAttempt() *v1alpha1.HealingAttempt {
	record, last := &p.result.Record, p.lastAttempt()
	if last == nil || p.Current == nil {
		return nil
	}
	newTemplate := record.TemplateHash != p.Current.TemplateHash
	inSoak, broke := p.failedInSoak(last)
	broke = broke && (!newTemplate || last.Action == v1alpha1.HealingReinject)
	if last.Outcome != v1alpha1.OutcomePending && !broke {
		// Once compliant, the record is left as it is, so that rollouts do not rewrite the report.
		if newTemplate && (p.Violates() || record.Failures > 0) {
			*record = v1alpha1.HealingRecord{TemplateHash: p.Current.TemplateHash, Attempts: record.Attempts}
		}
		if !p.Violates() && !p.blocked() && record.Failures > 0 && p.count(p.available) >= p.wantedAfter(last) && len(p.unprovenBy(last)) == 0 {
			record.Failures, record.NotBefore = 0, nil
		}
		return nil
	}

	var o outcome
	switch {
	case newTemplate && last.Action != v1alpha1.HealingReinject:
		o = abandoned("The template changed.")
	case broke:
		o = inSoak
	case !p.State.healedAt.IsZero():
		o = healed
	case last.Action == v1alpha1.HealingEvict:
		o = p.evictionOutcome(last)
	default:
		o = p.restartOutcome(last)
	}
	if o == stillPending {
		p.requeueAt(p.nextAvailable())
		return last
	}
	now := p.Now.Truncate(time.Second)
	if o == healed {
		now = cmp.Or(p.State.healedAt, now)
	}
	p.onlyWaits, last.SoakingSince = false, nil
	last.Outcome, last.Message, last.FinishedAt = o.state, text.Clip(o.message, 1024), new(metav1.NewTime(now))
	switch o.state {
	case v1alpha1.OutcomeHealed:
		record.Failures, record.NotBefore = 0, nil
	case v1alpha1.OutcomeFailed:
		record.Failures++
		// A reinjection changes the template itself, which must not count as a new start.
		record.NotBefore, record.TemplateHash = new(metav1.NewTime(now.Add(model.HealingBackoff.After(int(record.Failures))))), p.Current.TemplateHash
	default:
	}
	return p.updateAttempt()
}

// violationOf returns a violation of the kind that an attempt is about.
func (p *planner) violationOf(attempt *v1alpha1.HealingAttempt, violations []compliance.Violation) (compliance.Violation, bool) {
	for _, f := range violations {
		// If the injector has moved on again, outdated sidecars say nothing of this attempt.
		if slices.Contains(attempt.Requirements, f.Requirement.Name) &&
			(f.Missing() || attempt.ImagesHash != "" && attempt.ImagesHash == p.imagesHash(attempt.Requirements)) {
			return f, true
		}
	}
	return compliance.Violation{}, false
}

// progress returns the pods that an attempt has yet to see gone, and how many others are available.
func (p *planner) progress(attempt *v1alpha1.HealingAttempt) (violators []*compliance.Pod, available int32) {
	for _, pod := range p.Pods {
		if _, violates := p.violationOf(attempt, pod.Violations); violates {
			violators = append(violators, pod)
		} else if counts(pod) && p.available(pod) {
			available++
		}
	}
	return violators, available
}

func (p *planner) evictionOutcome(attempt *v1alpha1.HealingAttempt) outcome {
	leaving, evicted := false, slices.Clone(attempt.Pods)
	for _, pod := range p.Pods {
		switch i := slices.IndexFunc(evicted, func(victim v1alpha1.PodReference) bool { return victim.UID == pod.UID }); {
		case i < 0:
		case pod.Terminating:
			leaving = leaving || !pod.Unreachable
		default:
			evicted = slices.Delete(evicted, i, i+1)
		}
	}
	if len(evicted) < len(attempt.Pods) {
		if o := p.awaitEffect(attempt); o == stillPending || len(evicted) == 0 {
			return o
		}
		narrow(attempt, evicted) // as when a leader died between two of them
	}
	// Counting needs no clock: the controller's and the API server's may differ.
	violators, available := p.progress(attempt)
	if len(violators) > int(attempt.RemainingViolators) {
		newest := slices.MaxFunc(violators, func(a, b *compliance.Pod) int { return int(a.Created - b.Created) })
		return p.noBetter(attempt, "Pod "+newest.Name, newest.Violations)
	}
	expected := attempt.ExpectedAvailable
	if !p.IsOperator() { // which does not say whether it has scaled down
		expected = min(expected, p.replicas()-int32(len(violators)))
	}
	if available < expected {
		if !leaving && p.moreAreDown(attempt, violators) {
			return abandoned("The replacement has its sidecar but is not ready yet, so the other unready pods are evicted without waiting for it.")
		}
		// Most kinds create the replacement only once the old pod has ended, and its time starts then.
		state := &p.result.State
		if state.leaving, state.leftAt = leaving && !p.Sets[0].Owner.Traits().Eager, p.State.leftAt; state.leaving {
			return stillPending
		} else if p.State.leaving {
			state.leftAt = p.Now
		}
		return p.awaitReplacement(attempt)
	}
	o := p.soak(attempt, len(violators))
	if o == healed && leaving && p.until(attempt.StartedAt.Add(p.deadline())) {
		p.onlyWaits, attempt.SoakingSince = true, nil
		return stillPending
	}
	return o
}

// moreAreDown tells that unready pods have been replaced, and others are left
// that lose nothing either. Members of a quorum are not ready until most have gone.
func (p *planner) moreAreDown(attempt *v1alpha1.HealingAttempt, violators []*compliance.Pod) bool {
	ordered := p.Root != nil && p.Root.Rollout != nil && p.Root.Rollout.Ordered
	return attempt.Unready && !ordered && !p.IsOperator() && p.live() >= p.replicas() && !p.anyReady() && len(violators) > 0
}

func (p *planner) restartOutcome(attempt *v1alpha1.HealingAttempt) outcome {
	// Only a restart that is known to have been made can have been reverted.
	if attempt.Generation == 0 && p.Root != nil && p.stamp(attempt.Action) == model.Stamp(attempt) {
		attempt.Generation = p.Root.Generation
	}
	if attempt.Generation == 0 || p.Root == nil || p.Root.Generation < attempt.Generation {
		return p.awaitEffect(attempt)
	}
	if _, violates := p.violationOf(attempt, p.Violations); violates && attempt.Action == v1alpha1.HealingReinject {
		return p.noBetter(attempt, p.String(), p.Violations)
	}
	violators, available := p.progress(attempt)
	if stamp := p.Root.RestartedAt(); attempt.Action == v1alpha1.HealingRestart && stamp != model.Stamp(attempt) && len(violators) > 0 {
		if other, err := time.Parse(time.RFC3339, stamp); err == nil && !other.Before(attempt.StartedAt.Time) {
			return abandoned("Someone else restarted the workload.")
		}
		p.result.Record.RestartReverted = true
		return abandoned(messageReverted)
	}
	for _, pod := range violators {
		switch {
		case pod.View.Annotations.Get(model.AnnotationRestartedAt) == model.Stamp(attempt):
			return p.takingBack(attempt, p.noBetter(attempt, "Pod "+pod.Name, pod.Violations))
		case !pod.Ready && p.Traits().Numbered:
			return abandoned("Pod " + pod.Name + " is not ready, and holds up the rollout.")
		}
	}
	if len(violators) > 0 || available < p.replicas() || p.rolling() {
		return p.takingBack(attempt, p.awaitReplacement(attempt))
	}
	return p.soak(attempt, 0)
}

// takingBack marks a failed restart to be undone, if it is worth it and the old pods are still there.
// One that waits for the injector is left, since it finishes once that is back.
func (p *planner) takingBack(attempt *v1alpha1.HealingAttempt, o outcome) outcome {
	if _, possible := p.formerRestart(); o.state == v1alpha1.OutcomeFailed && attempt.Action == v1alpha1.HealingRestart && possible && !p.blocked() && p.worthTakingBack(attempt) {
		attempt.TakenBack = true
		o.message += " The restart is taken back."
	}
	return o
}

func (p *planner) stamp(action v1alpha1.HealingAction) string {
	if action == v1alpha1.HealingReinject && p.Root.Self != nil {
		return p.Root.Self.Annotations.Get(v1alpha1.AnnotationReinjectAt)
	}
	return p.Root.RestartedAt()
}

// messageReverted ends a restart that was undone. That is no failure to back off from: it is not tried again.
const messageReverted = "The restart was reverted."

// noBetter is the outcome where a replacement has the same kind of violation.
func (p *planner) noBetter(attempt *v1alpha1.HealingAttempt, replacement string, violations []compliance.Violation) outcome {
	violation, _ := p.violationOf(attempt, violations)
	if violation.Missing() {
		return failed("%s came up without the sidecar, although the probe had got it.", replacement)
	}
	kept := p.result.Record.KeptImages
	for _, container := range violation.Outdated {
		if !slices.Contains(kept, container) {
			kept = append(kept, container)
		}
	}
	p.result.Record.KeptImages = kept[max(0, len(kept)-maxKeptImages):]
	return abandoned(fmt.Sprintf("%s got image %s, although the probe had shown %s.", replacement, violation.Outdated[0].RunningImage, violation.Outdated[0].CurrentImage))
}

func (p *planner) awaitEffect(attempt *v1alpha1.HealingAttempt) outcome {
	if until := attempt.StartedAt.Add(effectPatience); p.Now.Before(until) {
		p.requeueAt(until)
		return stillPending
	}
	return abandoned("The disruption did not take place.")
}

func (p *planner) awaitReplacement(attempt *v1alpha1.HealingAttempt) outcome {
	attempt.SoakingSince = nil // a pod has gone, and its successor soaks afresh
	// Each new pod is progress, as it is to a Deployment's own deadline.
	progressed := model.Later(attempt.StartedAt.Time, p.result.State.leftAt)
	for _, pod := range p.Pods {
		if pod.Created.Time().Before(p.Now) {
			progressed = model.Later(progressed, pod.Created.Time())
		}
	}
	// Kubernetes tries again after a refusal, and often gets through.
	for _, short := range p.MissingReplicas {
		if short.Owner.Refusal == "" && !p.blocked() || p.until(model.Later(progressed, p.result.State.owners[short.Owner.UID].since).Add(refusalPatience)) {
			continue
		}
		if short.Owner.Refusal != "" {
			return failed("The replacement was still refused after %s: %s.", refusalPatience, text.Quote(string(short.Owner.Refusal)))
		}
		return failed("The replacement was still refused after %s, since it did not get the sidecar.", refusalPatience)
	}
	if p.until(progressed.Add(p.deadline())) {
		return stillPending
	}
	return failed("The replacement did not become available within %s.", p.deadline())
}

func (p *planner) deadline() time.Duration {
	if p.Root != nil && p.Root.Rollout != nil && p.Root.Rollout.Deadline > 0 {
		return p.Root.Rollout.Deadline
	}
	return defaultDeadline
}
