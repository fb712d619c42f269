package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// SidecarReport tells whether one workload has the sidecars that it asks for,
// and what is being done if not. Only the controller writes it. Deleting it
// resets the workload's back-off.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=srep,categories=sidecarguard
// +kubebuilder:printcolumn:name="Compliant",type=string,JSONPath=`.status.conditions[?(@.type=="Compliant")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Compliant")].reason`
// +kubebuilder:printcolumn:name="Violating",type=integer,JSONPath=`.status.violatingPods`
// +kubebuilder:printcolumn:name="Healing",type=string,JSONPath=`.status.conditions[?(@.type=="Healing")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Healing")].message`
type SidecarReport struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// status is the whole report.
	// +optional
	Status SidecarReportStatus `json:"status,omitzero"`
}

// SidecarReportList is a list of SidecarReports.
// +kubebuilder:object:root=true
type SidecarReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`
	Items           []SidecarReport `json:"items"`
}

// SidecarReportStatus is no subresource, so that a report appears whole in one write.
type SidecarReportStatus struct {
	// workload is what this report is about.
	// +required
	Workload WorkloadReference `json:"workload"`

	// conditions are Compliant and, while that is not True, Healing.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// violatingPods counts the live pods that violate any requirement.
	// +optional
	ViolatingPods int32 `json:"violatingPods"`

	// wantedPods is how many pods an operator's workload had before its pods were drained or refused.
	// +optional
	WantedPods int32 `json:"wantedPods,omitempty"`

	// requirements has an entry for each requirement whose sidecar the workload asks for.
	// +kubebuilder:validation:MaxItems=256
	// +listType=map
	// +listMapKey=name
	// +optional
	Requirements []RequirementResult `json:"requirements,omitempty"`

	// healing is the record of what was done to the workload.
	// +optional
	Healing HealingRecord `json:"healing,omitzero"`
}

// WorkloadReference names a workload in the report's namespace.
type WorkloadReference struct {
	// apiVersion of the workload.
	// +kubebuilder:validation:MaxLength=317
	// +required
	APIVersion string `json:"apiVersion"`

	// kind of the workload.
	// +kubebuilder:validation:MaxLength=253
	// +required
	Kind string `json:"kind"`

	// name of the workload.
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`

	// operator is true where the workload is of an operator's kind, and controls its pods directly.
	// +optional
	Operator bool `json:"operator,omitempty"`
}

// RequirementResult is how a workload stands with one requirement.
type RequirementResult struct {
	// name of the SidecarRequirement.
	// +kubebuilder:validation:MaxLength=63
	// +required
	Name string `json:"name"`

	// reason is the reason that the Compliant condition would have for this requirement alone.
	// +kubebuilder:validation:MaxLength=63
	// +required
	Reason string `json:"reason"`

	// missingContainers lists the first 20 names that are required and absent. Under requiredAnyOf
	// it has one entry, which names the choices, such as "volume a or b".
	// +kubebuilder:validation:MaxItems=20
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=atomic
	// +optional
	MissingContainers []string `json:"missingContainers,omitempty"`

	// outdatedContainers lists the first 20 sidecars whose image is not the one that a new pod would get.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	OutdatedContainers []OutdatedContainer `json:"outdatedContainers,omitempty"`

	// violatingPods counts the live pods that violate this requirement.
	// +optional
	ViolatingPods int32 `json:"violatingPods,omitempty"`

	// pods names the first 10 of them.
	// +kubebuilder:validation:MaxItems=10
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=atomic
	// +optional
	Pods []string `json:"pods,omitempty"`

	// optInChangedAfter is set where the namespace or a ServiceAccount began to ask only after some
	// pods were admitted. It is when the newest of those pods was created.
	// +optional
	OptInChangedAfter *metav1.Time `json:"optInChangedAfter,omitempty"`

	// giveWayAt is when a blocked workload will be let through, if nothing changes.
	// +optional
	GiveWayAt *metav1.Time `json:"giveWayAt,omitempty"`

	// letThrough is set from when the requirement gives way until the workload is compliant.
	// +optional
	LetThrough *LetThrough `json:"letThrough,omitempty"`
}

// OutdatedContainer is a sidecar that runs another image than a new pod would get.
type OutdatedContainer struct {
	// name of the container.
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`

	// runningImage is the image that pods run.
	// +kubebuilder:validation:MaxLength=1024
	// +required
	RunningImage string `json:"runningImage"`

	// currentImage is the image that a probe got.
	// +kubebuilder:validation:MaxLength=1024
	// +required
	CurrentImage string `json:"currentImage"`
}

// HealingRecord lets a new leader go on where the last one stopped.
type HealingRecord struct {
	// templateHash identifies the pod template that failures, notBefore,
	// restartReverted and keptImages apply to. A new template resets them.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	TemplateHash string `json:"templateHash,omitempty"`

	// failures counts the attempts that failed in a row.
	// +optional
	Failures int32 `json:"failures,omitempty"`

	// notBefore is the end of the back-off after the latest failure.
	// +optional
	NotBefore *metav1.Time `json:"notBefore,omitempty"`

	// restartReverted is true once something undid a restart. No other is tried.
	// +optional
	RestartReverted bool `json:"restartReverted,omitempty"`

	// keptImages lists the images that a replacement got although the probe had
	// shown another. Pods that run them are not replaced again for that image.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	KeptImages []OutdatedContainer `json:"keptImages,omitempty"`

	// attempts lists the latest 10 disruptions, oldest first. Each is written here before it is made.
	// +kubebuilder:validation:MaxItems=10
	// +listType=atomic
	// +optional
	Attempts []HealingAttempt `json:"attempts,omitempty"`
}

// HealingAttempt is one disruption and what came of it.
type HealingAttempt struct {
	// action is Evict, Restart, or Reinject for the write that heals target Deployment.
	// +required
	Action HealingAction `json:"action"`

	// startedAt is when the disruption was decided.
	// +required
	StartedAt metav1.Time `json:"startedAt"`

	// finishedAt is when its outcome was known.
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`

	// outcome is Pending, Healed, Failed, or Abandoned where the disruption did
	// not happen or something else overtook it.
	// +required
	Outcome HealingOutcome `json:"outcome"`

	// message says why an attempt failed or was abandoned.
	// +kubebuilder:validation:MaxLength=1024
	// +optional
	Message string `json:"message,omitempty"`

	// requirements names the requirements whose mode allowed the attempt.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=atomic
	// +required
	Requirements []string `json:"requirements"`

	// pods lists the pods that were evicted.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	// +optional
	Pods []PodReference `json:"pods,omitempty"`

	// disruptedPods is what the attempt counts towards maxPodsPerMinute.
	// +optional
	DisruptedPods int32 `json:"disruptedPods,omitempty"`

	// remainingViolators is how many pods still lacked the sidecar after an eviction. More than that
	// afterwards means that a replacement came up without the sidecar.
	// +optional
	RemainingViolators int32 `json:"remainingViolators,omitempty"`

	// expectedAvailable is how many pods are available with their sidecar once an eviction has worked.
	// +optional
	ExpectedAvailable int32 `json:"expectedAvailable,omitempty"`

	// unready is true where only pods that were not ready were disrupted.
	// +optional
	Unready bool `json:"unready,omitempty"`

	// soakingSince is set once the replacement is available, while it has yet
	// to stay ready for remediation.soakSeconds.
	// +optional
	SoakingSince *metav1.Time `json:"soakingSince,omitempty"`

	// takenBack is true for a restart that could not finish, and is undone.
	// +optional
	TakenBack bool `json:"takenBack,omitempty"`

	// imagesHash identifies the images that an attempt on outdated sidecars aims for.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	ImagesHash string `json:"imagesHash,omitempty"`

	// generation is the workload's generation after a restart. It is set once that is known to have been made.
	// +optional
	Generation int64 `json:"generation,omitempty"`
}

// PodReference names one incarnation of a pod.
type PodReference struct {
	// name of the pod.
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`

	// uid of the pod.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=63
	// +required
	UID types.UID `json:"uid"`
}

// HealingAction is a kind of disruption.
// +kubebuilder:validation:MaxLength=63
type HealingAction string

// The healing actions.
const (
	HealingEvict    HealingAction = "Evict"
	HealingRestart  HealingAction = "Restart"
	HealingReinject HealingAction = "Reinject"
)

// HealingOutcome is what came of an attempt.
// +kubebuilder:validation:MaxLength=63
type HealingOutcome string

// The outcomes.
const (
	OutcomePending   HealingOutcome = "Pending"
	OutcomeHealed    HealingOutcome = "Healed"
	OutcomeFailed    HealingOutcome = "Failed"
	OutcomeAbandoned HealingOutcome = "Abandoned"
)
