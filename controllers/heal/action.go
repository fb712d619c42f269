package heal

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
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

// rejection is a refusal that could not be foreseen, such as a webhook's.
type rejection struct {
	message string
	until   time.Time
}

// act is the only place that makes an Action, and it makes none without a probe that is fresh, and began after the last disruption.
func (c *candidate) act() condition {
	lifetime := model.ProbeLifetime
	if c.Confirming {
		lifetime += readGrace
	}
	if c.Now.Sub(c.probe.Ended) > lifetime || !c.probe.Began.After(c.State.disrupted) {
		c.request.NotBefore = c.probe.Began.Add(time.Nanosecond)
		message := c.awaitNewerProbe()
		return condition{v1alpha1.ReasonInjectorUnavailable, message, c.awaiting}
	}
	ch := c.choice()
	if len(c.result.WaitsFor) == 0 {
		c.result.Risk = c.risk()
	}
	action := &Action{Attempt: c.attempt(ch), By: ch.by, Unproven: ch.unproven, Deadline: c.probe.Ended.Add(actionDeadline), before: c.result.Record}
	c.result.Action, c.result.Record = action, withAttempt(action.before, action.Attempt)
	c.result.Record.TemplateHash = c.Current.TemplateHash
	return c.underWay(&action.Attempt)
}

func (c *candidate) awaitNewerProbe() string {
	c.result.State.refreshingSince = cmp.Or(c.State.refreshingSince, c.Now)
	if c.probe.NextQueued { // no fault of the injector, nor is an answer near
		c.result.State.refreshingSince = c.Now.Add(-briefWait)
	}
	return c.awaitProbe(c.result.State.refreshingSince)
}

func (c *candidate) attempt(ch *choice) v1alpha1.HealingAttempt {
	attempt := v1alpha1.HealingAttempt{Action: ch.action, StartedAt: metav1.NewTime(c.Now.Truncate(time.Second)), Outcome: v1alpha1.OutcomePending}
	for _, r := range c.violated() {
		attempt.Requirements = append(attempt.Requirements, r.Name)
	}
	attempt.Unready = c.losesNothing(ch)
	if !c.anyMissing() {
		attempt.ImagesHash = c.imagesHash(attempt.Requirements)
	}
	if ch.restarts() {
		attempt.DisruptedPods = c.live()
		return attempt
	}
	for _, pod := range ch.admitted[:min(len(ch.admitted), maxVictims, max(1, int(c.Limits[ch.by.Name].Pods)))] {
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
// The condition is left as it is, for the next plan.
func (r Result) After(applied model.Applied, now time.Time) Result {
	attempt, templateHash := r.Action.Attempt, r.Record.TemplateHash
	r.State.disrupted = now
	switch {
	case applied.Complete:
		r.State.rejections, r.State.rejected = nil, 0
		// An owner may revert a restart before our watch shows it.
		attempt.Generation = applied.Generation
	case applied.Uncertain:
		// The attempt stays pending, and is settled by what becomes of the pods. If nothing does, the report says why.
		r.State.reject(attempt.Action, applied.Error, now.Add(effectPatience))
	case applied.Count > 0:
		narrow(&attempt, attempt.Pods[:applied.Count])
	case applied.Undone:
		attempt.Outcome, attempt.Message, attempt.FinishedAt, attempt.DisruptedPods = v1alpha1.OutcomeAbandoned, messageReverted, new(attempt.StartedAt), 0
	default:
		if applied.Error != nil {
			r.State.reject(attempt.Action, applied.Error, now)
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

// reject holds an action back for twice as long as the last time.
func (s *State) reject(action v1alpha1.HealingAction, refusal error, from time.Time) {
	s.rejected++
	rejections := map[v1alpha1.HealingAction]rejection{}
	maps.Copy(rejections, s.rejections)
	rejections[action] = rejection{refusal.Error(), from.Add(rejectionBackoff.After(s.rejected))}
	s.rejections = rejections
}
