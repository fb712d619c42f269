package heal

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// These tables are every reason not to act, in the order in which they are
// asked. decision.passesChecks has the steps that come between them.
// A check returns an objection, or none to let the candidate go on.

// filters leave pods alone whatever a probe would show, so none is made for them.
var filters = slices.Concat([]check{
	{v1alpha1.ReasonReportOnly, needing(foreignOwnerRequest, ofEveryViolation(onlyReported))},
	{v1alpha1.ReasonNoController, ofPod(noController)},
	{v1alpha1.ReasonUnknownController, ofPod(unknownController)},
	{v1alpha1.ReasonUnknownController, ofAnyViolation(notInEvictOwners)},
	{v1alpha1.ReasonJobPod, ofPod(jobPod)},
}, protections, []check{
	{v1alpha1.ReasonOptInChanged, ofAnyViolation(askedLater)},
	{v1alpha1.ReasonRolloutInProgress, ofWorkload(scaledToZero)},
	{v1alpha1.ReasonLocalData, needing(unknownVolumes, ofAnyViolation(hasLocalData))},
})

// protections are the filters that also keep a restart from being taken back, where that would replace pods that serve.
var protections = []check{
	{v1alpha1.ReasonProtected, needing(foreignOwnerOrders, ofWorkload(protectedWorkload))},
	{v1alpha1.ReasonProtected, ofPod(protected)},
	{v1alpha1.ReasonPaused, ofWorkload(paused)},
}

// probeChecks ask whether there is a probe to go by.
var probeChecks = []check{
	{v1alpha1.ReasonForbidden, needing(rights, ofWorkload(mayNotHeal))},
	{v1alpha1.ReasonForbidden, ofWorkload(mayNotRead)},
	{v1alpha1.ReasonInjectorUnavailable, ofWorkload(probeUnanswered)},
	{v1alpha1.ReasonRateLimited, ofWorkload(probeIsOut)},
}

// replacementChecks ask whether a replacement would be any better.
var replacementChecks = []check{
	{v1alpha1.ReasonProtected, ofPod(beingRestored)},
	{v1alpha1.ReasonInjectorUnavailable, ofWorkload(missedByFlapping)},
	{v1alpha1.ReasonInjectorUnavailable, ofWorkload(wouldBeDenied)},
	{v1alpha1.ReasonInjectorUnavailable, ofEveryViolation(notInjected)},
	{v1alpha1.ReasonReplacementRefused, ofWorkload(probeRefused)},
	{v1alpha1.ReasonOptInChanged, ofEveryViolation(replacementDoesNotAsk)},
	{v1alpha1.ReasonInjectorUnavailable, ofEveryViolation(wouldLoseContainer)},
	{v1alpha1.ReasonRateLimited, ofEveryViolation(outdatedGoesLast)},
	{v1alpha1.ReasonInjectorUnavailable, ofWorkload(answerUnsettled)},
	{v1alpha1.ReasonBackingOff, ofEveryViolation(valueContradicted)},
	{v1alpha1.ReasonRateLimited, ofEveryViolation(newerPodDiffers)},
	{v1alpha1.ReasonBackingOff, ofEveryViolation(imageWasKept)},
	{v1alpha1.ReasonBackingOff, ofWorkload(podDidNotComeBack)},
	{v1alpha1.ReasonBackingOff, ofWorkload(workloadBackingOff)},
	{v1alpha1.ReasonBackingOff, ofEveryViolation(requirementStopped)},
	{v1alpha1.ReasonInjectorUnavailable, ofWorkload(realPodsRefused)},
	{v1alpha1.ReasonInjectorUnavailable, ofWorkload(awaitsProbesInARow)},
	{v1alpha1.ReasonRolloutInProgress, ofWorkload(mightNotBeReplaced)},
}

// operatorChecks ask whether an operator is busy with its pods.
var operatorChecks = []check{
	{v1alpha1.ReasonRolloutInProgress, ofWorkload(operatorLacksPod)},
}

// choiceChecks ask what the chosen eviction or restart would do.
var choiceChecks = []check{
	{v1alpha1.ReasonBackingOff, ofChoice(brokenByHealing)},
	{v1alpha1.ReasonEvicting, ofChoice(budgetCatchingUp)},
	{v1alpha1.ReasonRolloutInProgress, ofChoice(rolloutUnfinished)},
	{v1alpha1.ReasonRolloutInProgress, ofChoice(noPodOfThisRevision)},
	{v1alpha1.ReasonCannotRestart, ofChoice(cannotRestart)},
	{v1alpha1.ReasonNoRoom, needing(unknownRoom, ofWorkload(noRoom))},
	{v1alpha1.ReasonLastReadyPod, ofChoice(takesLastReadyPod)},
	{v1alpha1.ReasonRateLimited, ofWorkload(shareTaken)}, // before the budget, which comes and goes with each of the other's pods
	{v1alpha1.ReasonDisruptionBudget, ofChoice(breaksBudget)},
	{v1alpha1.ReasonRolloutInProgress, ofChoice(othersUnavailable)},
	{v1alpha1.ReasonNoController, ofRestartedPod(noController)},
	{v1alpha1.ReasonProtected, ofRestartedPod(protected)},
	{v1alpha1.ReasonProtected, ofRestartedPod(beingRestored)},
	{v1alpha1.ReasonLocalData, ofRestartedPod(restartLosesData)},
	{v1alpha1.ReasonForbidden, ofChoice(mayNotAct)},
	{v1alpha1.ReasonReplacementRefused, ofWorkload(quotaTooSmall)},
	{v1alpha1.ReasonInjectorUnavailable, ofRestartedPod(losesContainer)},
	{v1alpha1.ReasonCannotRestart, ofChoice(restartRejected)},
	{v1alpha1.ReasonInjectorUnavailable, ofChoice(restartWhileFlapping)},
	{v1alpha1.ReasonOutsideWindow, ofChoice(outsideWindow)},
}

// shareChecks ask about the other workloads under the same budget, owner or quota.
var shareChecks = []check{
	{v1alpha1.ReasonRolloutInProgress, needing(unknownPeer, ofWorkload(peerUnderOwnerIsShort))},
	{v1alpha1.ReasonDisruptionBudget, ofWorkload(peerUnderBudgetIsShort)},
	{v1alpha1.ReasonRateLimited, ofWorkload(quotaTaken)},
}

// slowStartChecks ask whether more ready pods may be put at risk.
var slowStartChecks = []check{
	{v1alpha1.ReasonSoaking, ofStake(ownPodsAtRisk)},
	{v1alpha1.ReasonSoaking, ofStake(tooManyAtRisk)},
	{v1alpha1.ReasonSoaking, ofStake(othersRiskLess)},
}

// paceChecks ask whether the disruption may be made now.
var paceChecks = []check{
	{v1alpha1.ReasonRateLimited, ofWorkload(readFailed)},
	{v1alpha1.ReasonRateLimited, ofWorkload(throttled)},
	{v1alpha1.ReasonRateLimited, ofWorkload(notItsTurn)},
	{v1alpha1.ReasonRateLimited, ofChoice(restartAwaitsProbes)},
}
