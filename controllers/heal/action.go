package heal

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

const (
	// The bounds of a report.
	maxAttempts, maxVictims = 10, 50

	// actionDeadline is how long after its probe a disruption may still be sent.
	actionDeadline = 8 * time.Second
	// readGrace is what the live read may take of that. Without it, a slow API server would outlast every probe.
	readGrace = 4 * time.Second
)

var rejectionBackoff = model.Backoff{First: time.Second, Longest: 256 * time.Second}

// Action is one disruption.
type Action struct {
	Attempt v1alpha1.HealingAttempt
	// By is the requirement at whose pace it is made.
	By *model.Requirement
	// Unproven names the requirements whose sidecar it tries out.
	Unproven []string
	// Deadline is when its probe is too old for it to be sent.
	Deadline time.Time

	// before is the record without the attempt.
	before v1alpha1.HealingRecord
}

// act is the only place that makes an Action, and it makes none without a probe that is fresh, and began after the last disruption.
func (d *decision) act(e *examination) model.Reason {
	c := &e.c
	lifetime := model.ProbeLifetime
	if d.confirming {
		lifetime += readGrace
	}
	if d.Now.Sub(c.probe.Ended) > lifetime || !c.probe.Began.After(d.state.healing.disrupted) {
		return observed.UnansweredSince(d.wait(e, objection{awaits: fresherAnswer}))
	}
	if len(d.result.WaitsFor) == 0 {
		d.result.Risk = c.risk()
	}
	action := &Action{Attempt: c.newAttempt(), By: c.pace.by, Unproven: c.trial.unproven, Deadline: c.probe.Ended.Add(actionDeadline), before: d.record}
	d.result.Action, d.record = action, withAttempt(d.record, action.Attempt)
	d.record.TemplateHash = d.Current.TemplateHash
	return d.underWay(&action.Attempt)
}

func (c *candidate) newAttempt() v1alpha1.HealingAttempt {
	ch := &c.choice
	attempt := v1alpha1.HealingAttempt{Action: ch.action, StartedAt: metav1.NewTime(c.Now.Truncate(time.Second)), Outcome: v1alpha1.OutcomePending}
	for _, r := range c.violated() {
		attempt.Requirements = append(attempt.Requirements, r.Name)
	}
	attempt.Unready = c.takesNoReadyPod()
	if !c.anyMissing() {
		attempt.ImagesHash = c.imagesHash(attempt.Requirements)
	}
	if ch.restarts() {
		attempt.DisruptedPods = c.Live()
		return attempt
	}
	for _, pod := range ch.admitted[:min(len(ch.admitted), maxVictims, max(1, int(c.limits[c.pace.by.Name].Pods)))] {
		attempt.Pods = append(attempt.Pods, v1alpha1.PodReference{Name: pod.Name, UID: pod.UID})
		attempt.DisruptedPods++
	}
	violators, available := c.progress(&attempt)
	attempt.RemainingViolators = int32(len(violators)) - attempt.DisruptedPods
	attempt.ExpectedAvailable = available + attempt.DisruptedPods
	return attempt
}

func withAttempt(record v1alpha1.HealingRecord, attempt v1alpha1.HealingAttempt) v1alpha1.HealingRecord {
	record.Attempts = append(slices.Clone(record.Attempts[max(0, len(record.Attempts)-maxAttempts+1):]), attempt)
	return record
}

// After returns the result with its Record and State corrected by what came of its Action.
// The condition is left as it is, for the next decision.
func (r Result) After(applied model.Applied, now time.Time) Result {
	attempt, templateHash := r.Action.Attempt, r.Record.TemplateHash
	r.State.healing.disrupted = now
	switch {
	case applied.Complete:
		r.State.healing.rejections, r.State.healing.rejected = nil, 0
		// An owner may revert a restart before our watch shows it.
		attempt.Generation = applied.Generation
	case applied.Uncertain:
		// The attempt stays pending, and is settled by what becomes of the pods. If nothing does, the report says why.
		r.State.healing.reject(attempt.Action, applied.Error, now.Add(effectPatience))
	case applied.Count > 0:
		narrow(&attempt, attempt.Pods[:applied.Count])
	case applied.Undone:
		attempt.Outcome, attempt.Message, attempt.FinishedAt, attempt.DisruptedPods = v1alpha1.OutcomeAbandoned, messageReverted, new(attempt.StartedAt), 0
	default:
		if applied.Error != nil {
			r.State.healing.reject(attempt.Action, applied.Error, now)
		}
		r.Record = r.Action.before
		return r
	}
	r.Record = withAttempt(r.Action.before, attempt)
	r.Record.TemplateHash, r.Record.RestartReverted = templateHash, r.Record.RestartReverted || applied.Undone
	return r
}

// narrow leaves an attempt with those of its pods that were in fact evicted.
func narrow(attempt *v1alpha1.HealingAttempt, evicted []v1alpha1.PodReference) {
	spared := int32(len(attempt.Pods) - len(evicted))
	attempt.Pods = evicted
	attempt.DisruptedPods -= spared
	attempt.ExpectedAvailable -= spared
	attempt.RemainingViolators += spared
}
