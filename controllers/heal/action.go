package heal

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	// The bounds of a report.
	maxAttempts, maxVictims, maxReplacements = 10, 50, 100

	// actionDeadline is how long after its probe a disruption may still be sent.
	actionDeadline = 8 * time.Second
	// readGrace is what the live read may take of that. Without it, a slow API server would outlast every probe.
	readGrace = 4 * time.Second
)

var rejectionBackoff = model.Backoff{First: time.Second, Longest: 256 * time.Second}

// Action is one disruption.
type Action struct {
	model.Booking
	// Deadline is when its probe is too old for it to be sent.
	Deadline time.Time

	// before is the record without the attempt.
	before v1alpha1.HealingRecord
	scarce []string
}

// act is the only place that makes an Action, and it makes none without a probe that is fresh, and began after the last disruption.
func (d *decision) act(e *examination) model.Reason {
	c := &e.c
	lifetime := model.ProbeLifetime
	if d.confirming {
		lifetime += readGrace
	}
	if d.Now.Sub(c.probe.Ended) > lifetime || !c.probe.Began.After(d.state.healing.disrupted) {
		return d.UnansweredSince(d.wait(e, objection{awaits: fresherAnswer}))
	}
	if len(d.result.WaitsFor) == 0 {
		d.result.Risk = c.risk()
	}
	action := &Action{
		Booking:  model.Booking{Attempt: c.newAttempt(), By: c.pace.by, Quotas: c.Quotas, Spendings: c.spendings},
		Deadline: c.probe.Ended.Add(actionDeadline), before: d.record, scarce: c.room.scarce,
	}
	action.Growth = c.growth(c.disrupted(action.Attempt.DisruptedPods))
	if !action.Attempt.Unready {
		action.Stakes = c.stakes
	}
	d.result.Action, d.record = action, c.withCounts(withAttempt(d.record, action.Attempt), action.Stakes, action.Attempt.StartedAt)
	d.record.TemplateHash, d.state.healing.accepted = d.Current.TemplateHash, 0
	return d.underWay(&action.Attempt)
}

func (c *candidate) newAttempt() v1alpha1.HealingAttempt {
	ch := &c.choice
	attempt := v1alpha1.HealingAttempt{Action: ch.action, StartedAt: metav1.NewTime(c.Now.Truncate(time.Second)), Outcome: v1alpha1.OutcomePending}
	for _, r := range c.violated() {
		attempt.Requirements = append(attempt.Requirements, r.Name)
	}
	attempt.AlsoGains = slices.DeleteFunc(slices.Clone(c.gains), func(name string) bool { return slices.Contains(attempt.Requirements, name) })
	attempt.Unready, attempt.Shares = c.takesNoReadyPod(), c.shares
	if !c.anyMissing() {
		attempt.ImagesHash, attempt.Values = c.imagesHash(attempt.Requirements), c.aims()
	}
	if ch.restarts() {
		attempt.DisruptedPods, attempt.QuotaCharge = c.Live(), c.charge(0)
		return attempt
	}
	attempt.DisruptedPods = c.withinQuotas(min(int32(len(ch.admitted)), maxVictims, max(1, c.limits[c.pace.by.Name].Pods)))
	attempt.QuotaCharge = c.charge(attempt.DisruptedPods)
	for _, pod := range ch.admitted[:attempt.DisruptedPods] {
		attempt.Pods = append(attempt.Pods, pod.Reference())
		if pod.Owner.Traits().PerNode && pod.Node != "" {
			attempt.Nodes = append(attempt.Nodes, pod.Node)
		}
	}
	violators, available := c.remaining(&attempt), c.othersAvailable(&attempt)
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
	attempt := r.Action.Attempt
	r.State.healing.disrupted, r.State.healing.throttledUntil, r.State.unreported = now, time.Time{}, unreported{}
	if r.State.healing.accepted = applied.Count; applied.Count > 0 {
		r.State.healing.rejections, r.State.healing.rejected = nil, 0
	}
	if applied.RetryAfter > 0 {
		r.State.healing.throttledUntil = now.Add(applied.RetryAfter)
	}
	switch {
	case applied.Complete:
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
		r.Record, r.Holds, r.Charges = r.Action.before, false, false
		return r
	}
	r.Record.Attempts, r.Record.RestartReverted = withAttempt(r.Action.before, attempt).Attempts, r.Record.RestartReverted || applied.Undone
	return r
}

// AfterFailedWake returns the result as it is once an owner could not be woken. A refusal by admission lasts, so the report quotes it.
func (r Result) AfterFailedWake(earlier State, err error, refused bool) Result {
	r.State.wake = r.State.wake.WithoutWakes(earlier.wake)
	if !refused || r.Healing.Reason == "" {
		return r
	}
	message := "Admission refused the annotation that ends Kubernetes' back-off: " + text.Quote(err.Error()) + ". Any other change to that owner's metadata ends it too."
	if r.Healing.Reason == v1alpha1.ReasonRetrying {
		r.Healing.Status, r.Healing.Reason, r.Healing.Message = metav1.ConditionFalse, v1alpha1.ReasonForbidden, message
	} else {
		r.Healing.Message += " " + message
	}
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
