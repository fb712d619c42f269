package v1alpha1

// Condition types.
const (
	// ConditionReady is True once the API server has had time to load the policy
	// of a requirement's current generation. It never depends on workloads.
	ConditionReady = "Ready"
	// ConditionReconciling is present, and True, while a requirement is on its way to Ready.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present, and True, while a requirement cannot become Ready by itself.
	ConditionStalled = "Stalled"
	// ConditionCompliant tells, on both kinds, whether every pod that asks has its sidecar.
	ConditionCompliant = "Compliant"
	// ConditionInjectorAvailable holds what a requirement's latest probes showed.
	ConditionInjectorAvailable = "InjectorAvailable"
	// ConditionHealing is on a report while it is not compliant: True while
	// something is being done, False with the reason why not.
	ConditionHealing = "Healing"
	// ConditionNextPod is on a report only while it is False: an injector that serves others would skip the workload.
	ConditionNextPod = "NextPod"
)

// Reasons of a requirement's Ready condition. All reasons are an open set.
const (
	ReasonEnforcing         = "Enforcing"
	ReasonVerifying         = "Verifying"
	ReasonAdmissionDisabled = "AdmissionDisabled"
	ReasonPending           = "Pending"
	ReasonInvalidExpression = "InvalidExpression"
	ReasonInvalidWindow     = "InvalidWindow"
	ReasonPolicyRejected    = "PolicyRejected"
	// ReasonInjectionUnsupported means that spec.inject needs a newer Kubernetes or further rights.
	ReasonInjectionUnsupported = "InjectionUnsupported"
)

// Reasons of a requirement's Compliant condition.
const (
	ReasonAllCompliant    = "AllCompliant"
	ReasonViolationsFound = "ViolationsFound"
	ReasonNotReady        = "NotReady"
	// ReasonEvaluationFailed is also a reason of a report's Compliant condition.
	ReasonEvaluationFailed = "EvaluationFailed"
	// ReasonNotCompared, on both kinds, means that it cannot be told whether a pod is outdated.
	ReasonNotCompared = "NotCompared"
)

// Reasons of a requirement's InjectorAvailable condition.
const (
	ReasonInjecting       = "Injecting"
	ReasonNotInjecting    = "NotInjecting"
	ReasonServiceNotFound = "ServiceNotFound"
	ReasonNotProbed       = "NotProbed"
	// ReasonForbidden is also a reason of a report's Healing condition.
	ReasonForbidden = "Forbidden"
)

// Reasons of a report's Compliant condition.
const (
	ReasonSidecarPresent  = "SidecarPresent"
	ReasonCreationBlocked = "CreationBlocked"
	ReasonSidecarMissing  = "SidecarMissing"
	ReasonSidecarOutdated = "SidecarOutdated"
	// ReasonSidecarNotRequested means that the template no longer asks for a sidecar that only some pods have.
	ReasonSidecarNotRequested = "SidecarNotRequested"
	// ReasonReplacementUnhealthy means that healing took a pod, and that its replacement does not serve.
	ReasonReplacementUnhealthy = "ReplacementUnhealthy"
)

// Reasons of NextPod=False.
const (
	// ReasonBlocked means that the next pod would be refused.
	ReasonBlocked = "Blocked"
	// ReasonUninjected means that it would run without the sidecar.
	ReasonUninjected = "Uninjected"
)

// Reasons of Healing=True.
const (
	ReasonEvicting   = "Evicting"
	ReasonRestarting = "Restarting"
	ReasonRetrying   = "Retrying"
	ReasonSoaking    = "Soaking"
)

// Reasons of Healing=False.
const (
	ReasonReportOnly          = "ReportOnly"
	ReasonNoController        = "NoController"
	ReasonUnknownController   = "UnknownController"
	ReasonJobPod              = "JobPod"
	ReasonProtected           = "Protected"
	ReasonPaused              = "Paused"
	ReasonOptInChanged        = "OptInChanged"
	ReasonLocalData           = "LocalData"
	ReasonInjectorUnavailable = "InjectorUnavailable"
	ReasonReplacementRefused  = "ReplacementRefused"
	ReasonBackingOff          = "BackingOff"
	ReasonRolloutInProgress   = "RolloutInProgress"
	ReasonCannotRestart       = "CannotRestart"
	ReasonNoRoom              = "NoRoom"
	ReasonLastReadyPod        = "LastReadyPod"
	ReasonDisruptionBudget    = "DisruptionBudget"
	ReasonOutsideWindow       = "OutsideWindow"
	ReasonRateLimited         = "RateLimited"
)

// EventLetThrough is the reason of the Event on a workload that a requirement gives way to.
const EventLetThrough = "LetThrough"

// HealingActiveReasons lists the reasons of Healing=True.
var HealingActiveReasons = []string{ReasonEvicting, ReasonRestarting, ReasonRetrying, ReasonSoaking}

// HealingHeldReasons lists the reasons of Healing=False. Where several hold, the first is shown.
var HealingHeldReasons = []string{
	ReasonReportOnly, ReasonNoController, ReasonUnknownController, ReasonJobPod, ReasonProtected, ReasonPaused,
	ReasonOptInChanged, ReasonLocalData, ReasonForbidden, ReasonInjectorUnavailable, ReasonReplacementRefused, ReasonBackingOff,
	ReasonRolloutInProgress, ReasonCannotRestart, ReasonNoRoom, ReasonLastReadyPod, ReasonDisruptionBudget, ReasonOutsideWindow, ReasonRateLimited,
}
