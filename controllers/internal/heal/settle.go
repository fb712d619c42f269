package heal

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/text"
)

const (
	defaultDeadline = 10 * time.Minute
	// EffectPatience is how long an attempt may show no effect before it is taken never to have been made.
	EffectPatience = 10 * time.Second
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

// settle brings the record up to date, and returns the attempt that is still pending, if any.
func (s *Situation) settle(d *Decision) *v1alpha1.HealingAttempt {
	record := &d.Record
	if len(record.Attempts) == 0 || s.Current == nil {
		return nil
	}
	last := &record.Attempts[len(record.Attempts)-1]
	newTemplate := record.TemplateHash != s.Current.TemplateHash
	if last.Outcome != v1alpha1.OutcomePending {
		// Once compliant, the record is left as it is, so that rollouts do not rewrite the report.
		if newTemplate && (s.Violates() || record.Failures > 0) {
			*record = v1alpha1.HealingRecord{TemplateHash: s.Current.TemplateHash, Attempts: record.Attempts}
		}
		if !s.Violates() && !s.Blocked && s.count(s.available) >= s.wanted() {
			record.Failures, record.NotBefore = 0, nil
		}
		return nil
	}

	var o outcome
	switch {
	case newTemplate && last.Action != v1alpha1.HealingReinject:
		o = abandoned("The template changed.")
	case last.Action == v1alpha1.HealingEvict:
		o = s.evictionOutcome(d, last)
	default:
		o = s.restartOutcome(d, last)
	}
	if o == stillPending {
		d.requeueAt(s.nextAvailable())
		return last
	}
	now := s.Now.Truncate(time.Second)
	last.Outcome, last.Message, last.FinishedAt = o.state, text.Clip(o.message, 1024), new(metav1.NewTime(now))
	switch o.state {
	case v1alpha1.OutcomeHealed:
		record.Failures, record.NotBefore = 0, nil
	case v1alpha1.OutcomeFailed:
		record.Failures++
		// A reinjection changes the template itself, which must not count as a new start.
		record.NotBefore, record.TemplateHash = new(metav1.NewTime(now.Add(model.HealingBackoff.After(int(record.Failures))))), s.Current.TemplateHash
	default:
	}
	return s.settle(d)
}

// violationOf returns a violation of the kind that an attempt is about.
func (s *Situation) violationOf(attempt *v1alpha1.HealingAttempt, violations []compliance.Violation) (compliance.Violation, bool) {
	for _, f := range violations {
		// If the injector has moved on again, outdated sidecars say nothing of this attempt.
		if slices.Contains(attempt.Requirements, f.Requirement.Name) &&
			(f.Missing() || attempt.ImagesHash != "" && attempt.ImagesHash == s.imagesHash(attempt.Requirements)) {
			return f, true
		}
	}
	return compliance.Violation{}, false
}

// progress returns the pods that an attempt has yet to see gone, and how many others are available.
func (s *Situation) progress(attempt *v1alpha1.HealingAttempt) (violators []*compliance.Pod, available int32) {
	for _, pod := range s.Pods {
		if _, violates := s.violationOf(attempt, pod.Violations); violates {
			violators = append(violators, pod)
		} else if counts(pod) && s.available(pod) {
			available++
		}
	}
	return violators, available
}

func (s *Situation) evictionOutcome(d *Decision, attempt *v1alpha1.HealingAttempt) outcome {
	leaving := false
	for _, pod := range s.Pods {
		if slices.ContainsFunc(attempt.Pods, func(victim v1alpha1.PodReference) bool { return victim.UID == pod.UID }) {
			if !pod.Terminating {
				return s.awaitEffect(d, attempt)
			}
			leaving = leaving || !pod.Unreachable
		}
	}
	// Counting needs no clock: the controller's and the API server's may differ.
	violators, available := s.progress(attempt)
	if len(violators) > int(attempt.RemainingViolators) {
		newest := slices.MaxFunc(violators, func(a, b *compliance.Pod) int { return int(a.Created - b.Created) })
		return s.noBetter(d, attempt, "Pod "+newest.Name, newest.Violations)
	}
	if available < min(attempt.ExpectedAvailable, s.wanted()-int32(len(violators))) {
		return s.awaitReplacement(d, attempt)
	}
	if deadline := attempt.StartedAt.Add(s.deadline()); leaving && s.Now.Before(deadline) {
		d.requeueAt(deadline)
		return stillPending
	}
	return healed
}

func (s *Situation) restartOutcome(d *Decision, attempt *v1alpha1.HealingAttempt) outcome {
	// Only a restart that is known to have been made can have been reverted.
	if attempt.Generation == 0 && s.Root != nil && s.stamp(attempt.Action) == model.Stamp(attempt) {
		attempt.Generation = s.Root.Generation
	}
	if attempt.Generation == 0 || s.Root == nil || s.Root.Generation < attempt.Generation {
		return s.awaitEffect(d, attempt)
	}
	if _, violates := s.violationOf(attempt, s.Violations); violates && attempt.Action == v1alpha1.HealingReinject {
		return s.noBetter(d, attempt, s.String(), s.Violations)
	}
	violators, available := s.progress(attempt)
	if stamp := s.Root.RestartedAt(); attempt.Action == v1alpha1.HealingRestart && stamp != model.Stamp(attempt) && len(violators) > 0 {
		if other, err := time.Parse(time.RFC3339, stamp); err == nil && !other.Before(attempt.StartedAt.Time) {
			return abandoned("Someone else restarted the workload.")
		}
		d.Record.RestartReverted = true
		return abandoned(MessageReverted)
	}
	for _, pod := range violators {
		switch {
		case pod.View.Annotations.Get(model.AnnotationRestartedAt) == model.Stamp(attempt):
			return s.noBetter(d, attempt, "Pod "+pod.Name, pod.Violations)
		case !pod.Ready && s.Traits().Numbered:
			return abandoned("Pod " + pod.Name + " is not ready, and holds up the rollout.")
		}
	}
	if len(violators) > 0 || available < s.wanted() || s.rollout().holds() {
		return s.awaitReplacement(d, attempt)
	}
	return healed
}

func (s *Situation) stamp(action v1alpha1.HealingAction) string {
	if action == v1alpha1.HealingReinject && s.Root.Self != nil {
		return s.Root.Self.Annotations.Get(v1alpha1.AnnotationReinjectAt)
	}
	return s.Root.RestartedAt()
}

// MessageReverted ends a restart that was undone. That is no failure to back off from: it is not tried again.
const MessageReverted = "The restart was reverted."

// noBetter is the outcome where a replacement has the same kind of violation.
func (s *Situation) noBetter(d *Decision, attempt *v1alpha1.HealingAttempt, replacement string, violations []compliance.Violation) outcome {
	violation, _ := s.violationOf(attempt, violations)
	if violation.Missing() {
		return failed("%s came up without the sidecar, although the probe had got it.", replacement)
	}
	kept := append(d.Record.KeptImages, violation.Outdated...) //nolint:gocritic // assigned back below
	d.Record.KeptImages = kept[max(0, len(kept)-maxKeptImages):]
	return abandoned(fmt.Sprintf("%s got image %s, although the probe had shown %s.", replacement, violation.Outdated[0].RunningImage, violation.Outdated[0].CurrentImage))
}

func (s *Situation) awaitEffect(d *Decision, attempt *v1alpha1.HealingAttempt) outcome {
	if until := attempt.StartedAt.Add(EffectPatience); s.Now.Before(until) {
		d.requeueAt(until)
		return stillPending
	}
	return abandoned("The disruption did not take place.")
}

func (s *Situation) awaitReplacement(d *Decision, attempt *v1alpha1.HealingAttempt) outcome {
	for _, short := range s.MissingReplicas {
		if short.Owner.Refusal != "" {
			return failed("The replacement was refused: %s.", text.Quote(short.Owner.Refusal))
		}
	}
	if s.Blocked {
		return failed("The replacement was refused, since it did not get the sidecar.")
	}
	// Each new pod is progress, as it is to a Deployment's own deadline.
	progressed := attempt.StartedAt.Time
	for _, pod := range s.Pods {
		if pod.Created.Time().Before(s.Now) {
			progressed = model.Later(progressed, pod.Created.Time())
		}
	}
	if deadline := progressed.Add(s.deadline()); s.Now.Before(deadline) {
		d.requeueAt(deadline)
		return stillPending
	}
	return failed("The replacement did not become available within %s.", s.deadline())
}

func (s *Situation) deadline() time.Duration {
	if s.Root != nil && s.Root.Rollout != nil && s.Root.Rollout.Deadline > 0 {
		return s.Root.Rollout.Deadline
	}
	return defaultDeadline
}
