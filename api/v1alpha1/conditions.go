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
//
// docs/reasons.md is generated from the comments of all reasons and causes. A paragraph of the form
// "KIND CONDITION=STATUS: meaning Do: advice", or "Cause: meaning Do: advice", is a row there.
const (
	// SidecarRequirement Ready=True: The latest spec's policy is in force. Under `Warn` or `Audit` it refuses nothing.
	// Do: Nothing.
	ReasonEnforcing = "Enforcing"
	// SidecarRequirement Ready=True: [`DenyOnceVerified`](api.md#denyonceverified) has yet to see every workload
	// injected, or none asks. It warns, and refuses only what it refused before.
	// Do: Get the named workloads injected, exclude them, or correct the requirement.
	//
	// After an edit, it refuses only the pods that the previous spec would refuse too. After an exemption has
	// ended, it refuses all but the pods that were exempt.
	ReasonVerifying = "Verifying"
	// SidecarRequirement Ready=True: `admission.action` is `Disabled`.
	// Do: To guard admission, change it.
	ReasonAdmissionDisabled = "AdmissionDisabled"
	// SidecarRequirement Ready=False: The policy is loading, or something keeps rewriting it.
	// Do: Wait. If it lasts, read the policy's `managedFields`.
	ReasonPending = "Pending"
	// SidecarRequirement Ready=False: An [expression](api.md#expressions) is invalid. The last good policy stays.
	// Healing stops.
	// Do: Correct what the message names.
	ReasonInvalidExpression = "InvalidExpression"
	// SidecarRequirement Ready=False: A [window](time.md#windows) is unreadable or never opens. Healing stops.
	// Do: Correct what the message names.
	ReasonInvalidWindow = "InvalidWindow"
	// SidecarRequirement Ready=False: The controller may not write the policy, or the API server refuses or warns
	// of it.
	// Do: Add the name to [`rbac.requirements`](security.md#restrict-the-account), or remove the quoted cause.
	//
	// The warning is that of its type checker.
	ReasonPolicyRejected = "PolicyRejected"
	// SidecarRequirement Ready=False: `inject` needs Kubernetes 1.36 and further rights. Nothing is refused.
	// Do: See [`inject`](beyond-guarding.md#inject).
	ReasonInjectionUnsupported = "InjectionUnsupported"
)

// Reasons of a requirement's Compliant condition.
const (
	// SidecarRequirement Compliant=True: No workload lacks the sidecar.
	// Do: Nothing.
	ReasonAllCompliant = "AllCompliant"
	// SidecarRequirement Compliant=False: Some workloads violate the requirement.
	// Do: Read the reports of `status.violations`.
	ReasonViolationsFound = "ViolationsFound"
	// SidecarRequirement Compliant=Unknown: The spec is unusable, or workloads are still being checked.
	// Do: Read the message, and `Ready`.
	//
	// It also shows while the controller lists all pods again.
	ReasonNotReady = "NotReady"
	// SidecarReport Compliant=Unknown: An expression fails here. The workload is neither refused nor healed.
	// Do: Correct the [expression](api.md#expressions).
	//
	// SidecarRequirement Compliant=Unknown: An expression fails on some workload.
	// Do: Read its report.
	ReasonEvaluationFailed = "EvaluationFailed"
	// SidecarReport Compliant=Unknown: It is unknown whether a sidecar is outdated.
	// Do: Follow the message.
	//
	// SidecarRequirement Compliant=Unknown: Some workload may be outdated.
	// Do: Read its report.
	//
	// The probe is refused, or a newer pod or an older revision differs from it.
	ReasonNotCompared = "NotCompared"
)

// Reasons of a requirement's InjectorAvailable condition.
const (
	// SidecarRequirement InjectorAvailable=True: The injector serves workloads.
	// Do: Nothing, unless the message says so.
	ReasonInjecting = "Injecting"
	// SidecarRequirement InjectorAvailable=False: Pods get no sidecar, or `injector.service` has no ready
	// endpoint.
	// Do: Look up `status.injector.cause` below.
	ReasonNotInjecting = "NotInjecting"
	// SidecarRequirement InjectorAvailable=False: `injector.service` does not exist. `doctor` says `NoEndpoints`.
	// Do: Install the injector, or correct the field.
	ReasonServiceNotFound = "ServiceNotFound"
	// SidecarRequirement InjectorAvailable=Unknown: There is no workload to try, dry runs are refused, or checks
	// are off.
	// Do: Read the message.
	ReasonNotProbed = "NotProbed"
	// SidecarReport Healing=False: The controller may not read, probe, evict or patch.
	// Do: Grant the named right, or remove the quoted refusal.
	//
	// SidecarRequirement InjectorAvailable=Unknown: The controller may not probe, so nothing is healed.
	// Do: Grant `create` on pods and, for a canary, ReplicaSets.
	ReasonForbidden = "Forbidden"
)

// Reasons of a report's Compliant condition.
const (
	// SidecarReport Compliant=True: Every pod that asks has its sidecar.
	// Do: Nothing.
	ReasonSidecarPresent = "SidecarPresent"
	// SidecarReport Compliant=False: Pods are missing, and new ones are refused. The message says when they are
	// [let through](stop-and-start.md#giving-way), if ever.
	// Do: Fix the injector, or see [Emergencies](emergency.md).
	ReasonCreationBlocked = "CreationBlocked"
	// SidecarReport Compliant=False: Pods run without their sidecar.
	// Do: See `Healing`.
	ReasonSidecarMissing = "SidecarMissing"
	// SidecarReport Compliant=False: A sidecar [differs](beyond-guarding.md#outdated-sidecars) from a new pod's.
	// Do: See `Healing`.
	ReasonSidecarOutdated = "SidecarOutdated"
	// SidecarReport Compliant=False: The template no longer asks, and only some pods have the sidecar. It is never
	// healed.
	// Do: Restart the workload, or restore the opt-in.
	ReasonSidecarNotRequested = "SidecarNotRequested"
	// SidecarReport Compliant=False: A replacement pod cannot start, is unready or keeps restarting.
	// Do: Read its logs and Events.
	ReasonReplacementUnhealthy = "ReplacementUnhealthy"
)

// Reasons of NextPod=False.
const (
	// SidecarReport NextPod=False: The injector [skips this workload](injector.md#skipped-workloads). Its next pod
	// would be refused.
	// Do: Put off restarts. Follow the message.
	ReasonBlocked = "Blocked"
	// SidecarReport NextPod=False: The injector skips this workload. Its next pod would lack the sidecar.
	// Do: Put off restarts. Follow the message.
	ReasonUninjected = "Uninjected"
)

// Reasons of Healing=True.
const (
	// SidecarReport Healing=True: Evicted pods await their replacements.
	// Do: Wait, unless one cannot start.
	ReasonEvicting = "Evicting"
	// SidecarReport Healing=True: A restart is rolling.
	// Do: Wait, unless a pod cannot start.
	ReasonRestarting = "Restarting"
	// SidecarReport Healing=True: The injector is back, and pod creation is retried.
	// Do: Nothing.
	ReasonRetrying = "Retrying"
	// SidecarReport Healing=True: [Slow start](healing.md#slow-start) waits for replacements, here or elsewhere,
	// to stay ready.
	// Do: Wait. If it lasts, read the other reports.
	ReasonSoaking = "Soaking"
)

// Reasons of Healing=False.
const (
	// SidecarReport Healing=False: The mode is `Report`, the spec is unusable, or the sidecar is only outdated or
	// left over.
	// Do: Run [`sidecarguard heal`](healing.md#on-request) if the message says so, or set mode `Auto`.
	ReasonReportOnly = "ReportOnly"
	// SidecarReport Healing=False: Nothing would recreate the pod.
	// Do: Recreate it, or have its DaemonSet tolerate the node's taint.
	ReasonNoController = "NoController"
	// SidecarReport Healing=False: The pod's owner is not known to recreate it.
	// Do: Replace it through its owner, or see [Operators](operators.md).
	ReasonUnknownController = "UnknownController"
	// SidecarReport Healing=False: An eviction could fail the Job, or repeat work.
	// Do: Let it finish, or rerun it.
	ReasonJobPod = "JobPod"
	// SidecarReport Healing=False: A [protection](healing.md#what-is-left-alone) applies, such as a pause or an
	// unreachable node.
	// Do: Remove the named annotation or label, or wait.
	//
	// It also shows for a pod that is being restored.
	ReasonProtected = "Protected"
	// SidecarReport Healing=False: All healing is [paused](time.md#pauses).
	// Do: Wait, or run `sidecarguard resume`.
	ReasonPaused = "Paused"
	// SidecarReport Healing=False: The pod began to ask after its creation.
	// Do: Restart, or set `onOptInChange: Heal`. The template must ask too.
	ReasonOptInChanged = "OptInChanged"
	// SidecarReport Healing=False: The pod would lose [local data](healing.md#local-data).
	// Do: If that can go, set `localData: Discard`, or annotate the pod as the message says.
	ReasonLocalData = "LocalData"
	// SidecarReport Healing=False: A replacement would lack a sidecar.
	// Do: Check the injector's log. Some injectors need a [canary](healing.md#canary).
	ReasonInjectorUnavailable = "InjectorUnavailable"
	// SidecarReport Healing=False: Quota, a LimitRange, Pod Security or another rule refuses the replacement.
	// Do: Remove the quoted obstacle. A quota needs room for one more pod.
	ReasonReplacementRefused = "ReplacementRefused"
	// SidecarReport Healing=False: An attempt [failed](healing.md#back-off), here or in several workloads, or a
	// replacement is unhealthy.
	// Do: Read `status.healing.attempts`, fix the cause, and delete the report.
	ReasonBackingOff = "BackingOff"
	// SidecarReport Healing=False: The workload is rolling or scaling, or a pod of it or of its top owner is
	// unavailable.
	// Do: Finish or undo the rollout, or fix that pod.
	//
	// It also shows where the replacement would be of another revision.
	ReasonRolloutInProgress = "RolloutInProgress"
	// SidecarReport Healing=False: The workload is paused, `OnDelete`, partitioned or without rollouts. Or a
	// restart was reverted or refused.
	// Do: Remove that cause, restart through its owner, or set mode `Evict`.
	ReasonCannotRestart = "CannotRestart"
	// SidecarReport Healing=False: No node has [room](healing.md#room), or a second pod cannot run beside the
	// first.
	// Do: Uncordon, free or add a node. In the second case, `Evict` accepts downtime.
	ReasonNoRoom = "NoRoom"
	// SidecarReport Healing=False: No pod would stay ready.
	// Do: Add a replica, or allow a surge. `Evict` and `Restart` accept downtime, unless the API server calls the
	// pod.
	ReasonLastReadyPod = "LastReadyPod"
	// SidecarReport Healing=False: A PodDisruptionBudget forbids it or says `SyncFailed`, or two cover one pod.
	// Do: Allow a disruption, set `unhealthyPodEvictionPolicy: AlwaysAllow`, or narrow the selectors.
	//
	// A budget also forbids it while another workload under it lacks a ready pod.
	ReasonDisruptionBudget = "DisruptionBudget"
	// SidecarReport Healing=False: [Windows](time.md#windows) forbid disrupting ready pods now.
	// Do: Wait, or replace them yourself.
	ReasonOutsideWindow = "OutsideWindow"
	// SidecarReport Healing=False: Healing is at its [rate limit](healing.md#pace), or waits for another workload,
	// a probe or the API server.
	// Do: Wait, or raise the limit. If an error is quoted, check the API server.
	ReasonRateLimited = "RateLimited"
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
