package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
// +kubebuilder:printcolumn:name="NextPod",type=string,JSONPath=`.status.conditions[?(@.type=="NextPod")].reason`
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

	// conditions are Compliant, Healing and NextPod.
	//
	// Healing is present while Compliant is False, and NextPod while the injector would skip the workload.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// violatingPods counts live pods that violate any requirement.
	// +optional
	ViolatingPods int32 `json:"violatingPods"`

	// wantedPods is how many pods an operator's workload had before they were drained or refused.
	// +optional
	WantedPods int32 `json:"wantedPods,omitempty"`

	// healRequestedAt is the request to heal that Healing takes into account.
	//
	// It is the time in sidecarguard.io/heal-requested-at, and is set only while the workload is not compliant.
	// +optional
	HealRequestedAt *metav1.Time `json:"healRequestedAt,omitempty"`

	// requirements has a result for each requirement whose sidecar the workload asks for.
	// +kubebuilder:validation:MaxItems=256
	// +listType=map
	// +listMapKey=name
	// +optional
	Requirements []RequirementResult `json:"requirements,omitempty"`

	// healing records what was done.
	//
	// A new template, or deleting the report, resets failures, notBefore, restartReverted and keptImages.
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

	// nextPod is the reason that the NextPod condition would have for this requirement alone.
	// It is set only while this requirement's injector would skip the workload.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	NextPod string `json:"nextPod,omitempty"`

	// nextPodCause says why it would, such as NotMatched.
	// +optional
	NextPodCause Cause `json:"nextPodCause,omitempty"`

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

	// outdatedValues lists the first 20 of what remediation.compare names and a new pod would get otherwise.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	OutdatedValues []OutdatedValue `json:"outdatedValues,omitempty"`

	// violatingPods counts the live pods that violate this requirement.
	// +optional
	ViolatingPods int32 `json:"violatingPods,omitempty"`

	// pods names the first 10 of them.
	// +kubebuilder:validation:MaxItems=10
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=atomic
	// +optional
	Pods []string `json:"pods,omitempty"`

	// replacementUnhealthy is true while a pod that healing took has no replacement that serves.
	// It is set even where reason shows something else.
	// +optional
	ReplacementUnhealthy bool `json:"replacementUnhealthy,omitempty"`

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
