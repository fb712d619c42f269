package heal

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
	"github.com/sidecarguard/sidecarguard/controllers/wake"
)

const (
	defaultDeadline = 10 * time.Minute
	// effectPatience is how long an attempt may show no effect before it is taken never to have been made.
	effectPatience = 10 * time.Second
	// schedulerPatience is how long the scheduler may take to try a pod again.
	schedulerPatience = 15 * time.Second
	maxKeptImages     = 20
)

// outcome is how an attempt stands. It is zero where there is none to follow.
type outcome struct {
	state   v1alpha1.HealingOutcome
	message string
	// vacant tells that an evicted pod has no available replacement.
	vacant bool
	// onlyWaits tells that the attempt has its replacements, and waits for an old pod to end.
	onlyWaits bool
}

func (o outcome) pending() bool { return o.state == v1alpha1.OutcomePending }

var (
	stillPending = outcome{state: v1alpha1.OutcomePending}
	onlyWaiting  = outcome{state: v1alpha1.OutcomePending, onlyWaits: true}
	healed       = outcome{state: v1alpha1.OutcomeHealed}
)

func failed(format string, args ...any) outcome {
	return outcome{state: v1alpha1.OutcomeFailed, message: fmt.Sprintf(format, args...)}
}

func abandoned(message string) outcome {
	return outcome{state: v1alpha1.OutcomeAbandoned, message: message}
}

// followAttempt brings the record up to date, and tells how its last attempt stands if that is still pending.
func (d *decision) followAttempt() (o outcome) {
	if d.lastAttempt() == nil || d.Current == nil {
		d.state.vacancy, d.state.handover = vacancy{}, handover{}
		return o
	}
	d.followReplacements()
	last := d.lastAttempt()
	d.followHandover(last)
	if o = d.outcomeOf(last); !o.vacant {
		d.state.vacancy = vacancy{}
	}
	if o.state != "" && !o.pending() {
		d.finish(last, o)
		o = outcome{}
	}
	d.followFailed(last)
	d.endSoaks()
	if o.pending() {
		d.timer.Set(d.NextAvailable())
	} else {
		d.forgetFailures(last)
	}
	return o
}

func (d *decision) followHandover(last *v1alpha1.HealingAttempt) {
	h := &d.state.handover
	if last.Outcome != v1alpha1.OutcomePending {
		*h = handover{}
		return
	}
	if h.ending {
		h.endedAt = d.Now
	}
	h.ending = d.terminating() != nil
	d.handingOver = h.ending || d.timer.Until(h.endedAt.Add(schedulerPatience))
}

// followFailed still watches the replacements that come late, and stops a restart that goes on making broken ones.
func (d *decision) followFailed(last *v1alpha1.HealingAttempt) {
	if last.Outcome != v1alpha1.OutcomeFailed || d.record.Failures == 0 || last.TakenBack {
		return
	}
	d.watchReplacements(last)
	if d.Count(d.brokenBy(last)) > 0 && d.Root != nil && d.Root.RestartedAt() == model.Stamp(last) {
		last.Message = d.recordTakeBack(last, failed("%s", last.Message)).message
	}
}

func (f *facts) newTemplate() bool { return f.record.TemplateHash != f.Current.TemplateHash }

func (d *decision) outcomeOf(last *v1alpha1.HealingAttempt) outcome {
	switch {
	case last.Outcome != v1alpha1.OutcomePending:
		return outcome{}
	case d.newTemplate() && last.Action != v1alpha1.HealingReinject:
		return abandoned("The template changed.")
	case last.Action == v1alpha1.HealingEvict:
		return d.unlessContradicted(last, d.evictionOutcome(last))
	}
	return d.unlessContradicted(last, d.restartOutcome(last))
}

// finish gives an attempt its outcome. One that has healed can still fail, but none fails twice.
func (d *decision) finish(attempt *v1alpha1.HealingAttempt, o outcome) {
	if attempt.Outcome == v1alpha1.OutcomeFailed {
		return
	}
	record, now := &d.record, metav1.NewTime(d.Now.Truncate(time.Second))
	attempt.Outcome, attempt.Message, attempt.FinishedAt = o.state, text.Clip(o.message, 1024), &now
	if o.state != v1alpha1.OutcomeFailed {
		return
	}
	// Attempts that were under way together count as one failure.
	if !now.Before(record.NotBefore) {
		record.Failures++
		record.NotBefore = model.Timestamp(now.Add(model.HealingBackoff.After(int(record.Failures))))
	}
	// A reinjection changes the template itself, which must not count as a new start.
	record.TemplateHash = d.Current.TemplateHash
	for _, name := range model.Gains(attempt) {
		if count := model.CountOf(record, name); count != nil && !attempt.Unready {
			count.Survivors = 0
		}
	}
}

// forgetFailures ends the back-off of a workload that has a new template, or has recovered.
func (d *decision) forgetFailures(last *v1alpha1.HealingAttempt) {
	record := &d.record
	// Once compliant, the record is left as it is, so that rollouts do not rewrite the report.
	if d.newTemplate() && (d.Violates() || record.Failures > 0) {
		*record = v1alpha1.HealingRecord{TemplateHash: d.Current.TemplateHash, Attempts: record.Attempts, Replacements: record.Replacements, SlowStart: record.SlowStart}
	}
	if record.Failures == 0 || last.SoakingSince != nil || d.unhealthyReplacement() != nil {
		return
	}
	failedSince := func(a v1alpha1.HealingAttempt) bool {
		return a.Outcome == v1alpha1.OutcomeFailed && !a.FinishedAt.Before(&last.StartedAt)
	}
	healedSince := last.Outcome == v1alpha1.OutcomeHealed && !slices.ContainsFunc(record.Attempts, failedSince)
	if healedSince || !d.Violates() && !d.blocked && d.Count(d.Available) >= d.wantedAfter(last) {
		record.Failures, record.NotBefore = 0, nil
	}
}

// violationOf returns a violation of the kind that an attempt is about.
func (f *facts) violationOf(attempt *v1alpha1.HealingAttempt, violations []compliance.Violation) (compliance.Violation, bool) {
	for _, v := range violations {
		if slices.Contains(attempt.Requirements, v.Requirement.Name) && (v.Missing() || f.aimsAt(attempt, v)) {
			return v, true
		}
	}
	return compliance.Violation{}, false
}

// remaining returns the pods that an attempt has yet to see gone.
func (f *facts) remaining(attempt *v1alpha1.HealingAttempt) (violators []*compliance.Pod) {
	for _, pod := range f.Pods {
		if _, violates := f.violationOf(attempt, pod.Violations); violates {
			violators = append(violators, pod)
		}
	}
	return violators
}

// othersAvailable counts the available pods beside those.
// A replacement that has been ready counts even if it is down now: that is its own attempt's failure, and not the next one's.
func (f *facts) othersAvailable(attempt *v1alpha1.HealingAttempt) int32 {
	watched := f.watched()
	return f.Count(func(pod *compliance.Pod) bool {
		_, violates := f.violationOf(attempt, pod.Violations)
		return !violates && (f.Available(pod) || watched[pod.UID])
	})
}

func (d *decision) evictionOutcome(attempt *v1alpha1.HealingAttempt) outcome {
	terminating, watchTrails, evicted := false, false, slices.Clone(attempt.Pods)
	for _, pod := range d.Pods {
		switch i := slices.IndexFunc(evicted, func(victim v1alpha1.PodReference) bool { return victim.UID == pod.UID }); {
		case i < 0:
		case pod.Terminating:
			terminating = terminating || !pod.Unreachable
		default:
			watchTrails = watchTrails || slices.Index(attempt.Pods, evicted[i]) < d.state.healing.accepted
			evicted = slices.Delete(evicted, i, i+1)
		}
	}
	if len(evicted) < len(attempt.Pods) {
		if o := d.awaitEffect(attempt, watchTrails); o.pending() || len(evicted) == 0 {
			return o
		}
		narrow(attempt, evicted) // as when the probe expired or a leader died between two of them
	}
	// Counting needs no clock: the controller's and the API server's may differ.
	violators := d.remaining(attempt)
	if len(violators) > int(attempt.RemainingViolators) {
		newest := slices.MaxFunc(violators, func(a, b *compliance.Pod) int { return int(a.Created - b.Created) })
		return d.noBetter(attempt, "Pod "+newest.Name, newest.Violations)
	}
	d.watchReplacements(attempt)
	if d.vacant(attempt, violators) {
		if !terminating && d.moreAreDown(attempt, violators) {
			return abandoned("The replacement has its sidecar but is not ready yet, so the other unready pods are evicted without waiting for it.")
		}
		return d.awaitVacancy(attempt, terminating)
	}
	if terminating && d.timer.Until(attempt.StartedAt.Add(d.deadline())) {
		return onlyWaiting
	}
	return healed
}

// awaitVacancy allows for the kinds that create a replacement only once the old pod has ended. Its time starts then.
func (d *decision) awaitVacancy(attempt *v1alpha1.HealingAttempt, terminating bool) (o outcome) {
	v := &d.state.vacancy
	awaitedOldPod := v.awaitsOldPod
	v.awaitsOldPod = terminating && !d.Sets[0].Owner.Traits().Eager
	if v.awaitsOldPod {
		o = d.awaitOldPods(attempt)
	} else {
		if awaitedOldPod {
			v.oldPodEndedAt = d.Now
		}
		o = d.awaitReplacement(attempt, model.Later(attempt.StartedAt.Time, v.oldPodEndedAt))
	}
	o.vacant = true
	return o
}

func (d *decision) awaitOldPods(attempt *v1alpha1.HealingAttempt) outcome {
	o := stillPending
	for _, pod := range d.Pods {
		evicted := pod.Terminating && slices.Contains(attempt.Pods, pod.Reference())
		if evicted && !d.timer.Until(model.Later(attempt.StartedAt.Time, pod.EndsBy.Time()).Add(d.deadline())) {
			o = failed("Pod %s is still terminating %s after its grace period. See its finalizers and its node.", pod.Name, d.deadline())
		}
	}
	return o
}

// moreAreDown tells that unready pods have been replaced, and other unready
// ones remain. Members of a quorum are not ready until most have gone.
func (f *facts) moreAreDown(attempt *v1alpha1.HealingAttempt, violators []*compliance.Pod) bool {
	ordered := f.Root != nil && f.Root.Rollout != nil && f.Root.Rollout.Ordered
	return attempt.Unready && !ordered && !f.IsOperator() && f.Live() >= f.Replicas() && !f.anyReady() && len(violators) > 0
}

func (d *decision) restartOutcome(attempt *v1alpha1.HealingAttempt) outcome {
	// Only a restart that is known to have been made can have been reverted.
	if attempt.Generation == 0 && d.Root != nil && d.stamp(attempt.Action) == model.Stamp(attempt) {
		attempt.Generation = d.Root.Generation
	}
	if attempt.Generation == 0 || d.Root == nil || d.Root.Generation < attempt.Generation {
		return d.awaitEffect(attempt, attempt.Generation != 0 || d.state.healing.accepted > 0)
	}
	if _, violates := d.violationOf(attempt, d.Violations); violates && attempt.Action == v1alpha1.HealingReinject {
		return d.noBetter(attempt, d.String(), d.Violations)
	}
	violators, available := d.remaining(attempt), d.othersAvailable(attempt)
	if stamp := d.Root.RestartedAt(); attempt.Action == v1alpha1.HealingRestart && stamp != model.Stamp(attempt) && len(violators) > 0 {
		if other, err := time.Parse(time.RFC3339, stamp); err == nil && !other.Before(attempt.StartedAt.Time) {
			return abandoned("Someone else restarted the workload.")
		}
		d.record.RestartReverted = true
		return abandoned(messageReverted)
	}
	for _, pod := range violators {
		switch {
		case pod.IsFromRestart(attempt):
			return d.recordTakeBack(attempt, d.noBetter(attempt, "Pod "+pod.Name, pod.Violations))
		case !pod.Ready && d.Traits().Numbered:
			return abandoned("Pod " + pod.Name + " is not ready, and holds up the rollout.")
		}
	}
	d.watchReplacements(attempt)
	if len(violators) > 0 || available < d.Replicas() || d.rolling() {
		return d.recordTakeBack(attempt, d.awaitReplacement(attempt, attempt.StartedAt.Time))
	}
	return healed
}

func (f *facts) stamp(action v1alpha1.HealingAction) string {
	if action == v1alpha1.HealingReinject && f.Root.Self != nil {
		return f.Root.Self.Annotations.Get(v1alpha1.AnnotationReinjectAt)
	}
	return f.Root.RestartedAt()
}

// messageReverted ends a restart that was undone. That is no failure to back off from: it is not tried again.
const messageReverted = "The restart was reverted."

// noBetter is the outcome where a replacement has the same kind of violation.
func (d *decision) noBetter(attempt *v1alpha1.HealingAttempt, replacement string, violations []compliance.Violation) outcome {
	violation, _ := d.violationOf(attempt, violations)
	if violation.Missing() {
		return failed("%s came up without the sidecar, although the probe had got it.", replacement)
	}
	if len(violation.OutdatedContainers) == 0 {
		return failed("%s still differs from the probe in %s.", replacement, model.NameOf(violation.OutdatedValues[0]))
	}
	kept := d.record.KeptImages
	for _, container := range violation.OutdatedContainers {
		if !slices.Contains(kept, container) {
			kept = append(kept, container)
		}
	}
	d.record.KeptImages = kept[max(0, len(kept)-maxKeptImages):]
	return abandoned(fmt.Sprintf("%s got image %s, although the probe had shown %s.", replacement, violation.OutdatedContainers[0].RunningImage, violation.OutdatedContainers[0].CurrentImage))
}

// awaitEffect waits longer for a disruption that is known to have been made. A watch that stalls must not free its pods for others to stake.
func (d *decision) awaitEffect(attempt *v1alpha1.HealingAttempt, made bool) outcome {
	patience := effectPatience
	if made {
		patience = defaultDeadline
	}
	if d.timer.Until(model.Later(attempt.StartedAt.Time, d.state.healing.disrupted).Add(patience)) {
		return stillPending
	}
	return abandoned("The disruption did not take place.")
}

func (d *decision) awaitReplacement(attempt *v1alpha1.HealingAttempt, progressed time.Time) outcome {
	// Each new pod is progress, as it is to a Deployment's own deadline.
	for _, pod := range d.Pods {
		if pod.Created.Time().Before(d.Now) {
			progressed = model.Later(progressed, pod.Created.Time())
		}
	}
	// Kubernetes tries again after a refusal, and often gets through.
	for _, short := range d.MissingReplicas {
		if short.Owner.Refusal == "" && !d.blocked || d.timer.Until(model.Later(progressed, d.state.wake.ShortSince(short.Owner.UID)).Add(wake.RefusalPatience)) {
			continue
		}
		if short.Owner.Refusal != "" {
			return failed("The replacement was still refused after %s: %s.", wake.RefusalPatience, text.Quote(string(short.Owner.Refusal)))
		}
		return failed("The replacement was still refused after %s, since it did not get the sidecar.", wake.RefusalPatience)
	}
	if d.timer.Until(progressed.Add(d.deadline())) {
		return stillPending
	}
	return failed("%s", text.Sentences(fmt.Sprintf("The replacement did not become available within %s.", d.deadline()), d.cannotStart(attempt)))
}

func (f *facts) deadline() time.Duration {
	if f.Root != nil && f.Root.Rollout != nil && f.Root.Rollout.Deadline > 0 {
		return f.Root.Rollout.Deadline
	}
	return defaultDeadline
}
