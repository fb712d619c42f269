package heal

import (
	"cmp"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
)

// filters and then checks are every reason not to act, in the order in which
// they are asked. Each returns a message, or "" to let the candidate go on.

// filters leave pods alone whatever a probe would show, so none is made for them.
var filters = slices.Concat([]check{
	{v1alpha1.ReasonReportOnly, ofViolation(onlyReported)},
	{v1alpha1.ReasonNoController, ofPod(noController)},
	{v1alpha1.ReasonUnknownController, ofPod(unknownController)},
	{v1alpha1.ReasonUnknownController, leaving(notInEvictOwners)},
	{v1alpha1.ReasonJobPod, ofPod(jobPod)},
}, protections, []check{
	{v1alpha1.ReasonOptInChanged, leaving(askedLater)},
	{v1alpha1.ReasonRolloutInProgress, ofWorkload(scaledToZero)},
})

// protections are the filters that also keep a restart from being taken back, where that would replace pods that serve.
var protections = []check{
	{v1alpha1.ReasonProtected, ofWorkload(protectedWorkload)},
	{v1alpha1.ReasonProtected, ofPod(protected)},
	{v1alpha1.ReasonPaused, ofWorkload(paused)},
}

var checks = []check{
	// Would a replacement be any better?
	{v1alpha1.ReasonForbidden, ofWorkload(mayNotHeal)},
	{v1alpha1.ReasonForbidden, ofWorkload(mayNotRead)},
	{v1alpha1.ReasonInjectorUnavailable, ofWorkload(probeUnanswered)},
	{v1alpha1.ReasonInjectorUnavailable, ofWorkload(missedByChance)},
	{v1alpha1.ReasonInjectorUnavailable, ofWorkload(wouldBeDenied)},
	{v1alpha1.ReasonInjectorUnavailable, ofViolation(notInjected)},
	{v1alpha1.ReasonReplacementRefused, ofWorkload(probeRefused)},
	{v1alpha1.ReasonOptInChanged, ofViolation(replacementDoesNotAsk)},
	{v1alpha1.ReasonInjectorUnavailable, ofViolation(wouldLoseContainer)},
	{v1alpha1.ReasonRateLimited, ofViolation(outdatedGoesLast)},
	{v1alpha1.ReasonInjectorUnavailable, ofWorkload(imagesUnsettled)},
	{v1alpha1.ReasonBackingOff, ofViolation(imageWasKept)},
	{v1alpha1.ReasonBackingOff, ofWorkload(podDidNotComeBack)},
	{v1alpha1.ReasonBackingOff, ofWorkload(workloadBackingOff)},
	{v1alpha1.ReasonBackingOff, ofViolation(requirementStopped)},
	{v1alpha1.ReasonInjectorUnavailable, ofWorkload(realPodsRefused)},
	{v1alpha1.ReasonInjectorUnavailable, ofWorkload(awaitsCleanRun)},
	{v1alpha1.ReasonRolloutInProgress, ofWorkload(mightNotBeReplaced)},
	{v1alpha1.ReasonOutsideWindow, anotherIsOpen},
	{v1alpha1.ReasonRolloutInProgress, ofWorkload(operatorLacksPod)},
	// What would the eviction or restart do?
	{v1alpha1.ReasonBackingOff, ofChoice(brokenByHealing)},
	{v1alpha1.ReasonEvicting, ofChoice(budgetCatchingUp)},
	{v1alpha1.ReasonRolloutInProgress, ofChoice(rolloutUnfinished)},
	{v1alpha1.ReasonRolloutInProgress, ofChoice(noPodOfThisRevision)},
	{v1alpha1.ReasonCannotRestart, ofChoice(cannotRestart)},
	{v1alpha1.ReasonNoRoom, ofChoice(noRoom)},
	{v1alpha1.ReasonLastReadyPod, ofChoice(takesLastReadyPod)},
	{v1alpha1.ReasonDisruptionBudget, ofChoice(breaksBudget)},
	{v1alpha1.ReasonRolloutInProgress, ofChoice(othersUnavailable)},
	{v1alpha1.ReasonNoController, ofRestartedPod(noController)},
	{v1alpha1.ReasonProtected, ofRestartedPod(protected)},
	{v1alpha1.ReasonForbidden, ofChoice(mayNotAct)},
	{v1alpha1.ReasonInjectorUnavailable, ofRestartedPod(losesContainer)},
	{v1alpha1.ReasonCannotRestart, ofChoice(restartRejected)},
	{v1alpha1.ReasonInjectorUnavailable, ofChoice(restartOnMixedInjector)},
	{v1alpha1.ReasonOutsideWindow, ofChoice(outsideWindow)},
	{v1alpha1.ReasonSoaking, ofChoice(workloadUnproven)},
	{v1alpha1.ReasonSoaking, ofChoice(requirementUnproven)},
	{v1alpha1.ReasonRateLimited, ofWorkload(readFailed)},
	{v1alpha1.ReasonRateLimited, ofChoice(notItsTurn)},
	{v1alpha1.ReasonInjectorUnavailable, ofChoice(restartAwaitsProbes)},
}

// check is one reason not to act. Its test returns the message to show, if
// any, and tells whether something is left of the candidate.
type check struct {
	reason string
	test   test
}

type test func(*candidate) (message string, goesOn bool)

// run returns the conditions that hold, and whether the candidate has passed all checks.
func (c *candidate) run(list []check) (held []condition, passed bool) {
	for _, check := range list {
		message, goesOn := check.test(c)
		if message != "" {
			held = append(held, condition{check.reason, message, c.awaiting})
		}
		if !goesOn {
			return held, false
		}
	}
	return held, true
}

// ofWorkload holds the whole candidate.
func ofWorkload(holds func(*candidate) string) test {
	return func(c *candidate) (string, bool) {
		message := holds(c)
		return message, message == ""
	}
}

// ofChoice holds the eviction or restart that would heal what is left of the candidate.
func ofChoice(holds func(*candidate, *choice) string) test {
	return ofWorkload(func(c *candidate) string { return holds(c, c.choice()) })
}

// ofRestartedPod holds a restart on account of any pod, since it replaces them all.
func ofRestartedPod(holds func(*candidate, *compliance.Pod) string) test {
	return ofChoice(func(c *candidate, ch *choice) string {
		if !ch.restarts() {
			return ""
		}
		return c.anyPod(holds)
	})
}

// leaving drops the violations that it holds for, and says so even if others remain.
func leaving(holds func(*candidate, violation) string) test {
	return func(c *candidate) (message string, goesOn bool) {
		c.violations = slices.DeleteFunc(c.violations, func(v violation) bool {
			why := holds(c, v)
			message = cmp.Or(message, why)
			return why != ""
		})
		return message, len(c.violations) > 0
	}
}

// ofPod leaves the pods that it holds for. Where a Deployment itself violates, any of its pods counts.
func ofPod(holds func(*candidate, *compliance.Pod) string) test {
	return leaving(func(c *candidate, v violation) string {
		if v.pod == nil {
			return c.anyPod(holds)
		}
		return holds(c, v.pod)
	})
}

// ofViolation drops the violations that it holds for, and says so only if none remains.
func ofViolation(holds func(*candidate, violation) string) test {
	return func(c *candidate) (string, bool) {
		message, goesOn := leaving(holds)(c)
		if goesOn {
			return "", true
		}
		return message, false
	}
}
