package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SidecarRequirementStatus is written by the controller.
type SidecarRequirementStatus struct {
	// observedGeneration is the generation that this status describes, or -1 before the controller has seen any.
	// +kubebuilder:default=-1
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Ready, Compliant, InjectorAvailable, Reconciling and Stalled.
	//
	// Ready tells that the policy is in force, Compliant that nothing violates, and InjectorAvailable what probes
	// showed. The last two are for kstatus.
	// +kubebuilder:validation:MaxItems=16
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// workloads counts workloads that ask for the sidecar. Jobs and bare pods count only while they violate.
	// +optional
	Workloads int32 `json:"workloads"`

	// violatingWorkloads counts workloads that violate the requirement.
	//
	// They lack the sidecar, run an outdated one, cannot create pods, have an unhealthy replacement, or are
	// SidecarNotRequested.
	// +optional
	ViolatingWorkloads int32 `json:"violatingWorkloads"`

	// violatingPods counts live pods that violate the requirement.
	//
	// They lack the sidecar, run an outdated one, or have it under SidecarNotRequested.
	// +optional
	ViolatingPods int32 `json:"violatingPods"`

	// violations lists the first 20 violating workloads.
	//
	// They are sorted by namespace and name. `kubectl get sidecarreports -A` shows all.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Violations []Violation `json:"violations,omitempty"`

	// blockedWorkloads counts workloads whose new pods are refused.
	// +optional
	BlockedWorkloads int32 `json:"blockedWorkloads"`

	// giveWayAt is when the first blocked workload will be let through.
	//
	// That holds if nothing changes.
	// +optional
	GiveWayAt *metav1.Time `json:"giveWayAt,omitempty"`

	// letThroughWorkloads counts workloads let through and not yet compliant.
	// +optional
	LetThroughWorkloads int32 `json:"letThroughWorkloads,omitempty"`

	// letThrough lists the first 20 workloads let through.
	//
	// They are sorted by namespace and name.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	LetThrough []LetThroughWorkload `json:"letThrough,omitempty"`

	// skippedWorkloads counts workloads that a working injector would skip.
	//
	// It serves others, but would skip their next pod.
	// +optional
	SkippedWorkloads int32 `json:"skippedWorkloads"`

	// skipped lists the first 20 skipped workloads.
	//
	// They are sorted by namespace and name. Each reason is a cause, such as NotMatched.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Skipped []Violation `json:"skipped,omitempty"`

	// neverRefused lists exempt pods, as NAMESPACE or NAMESPACE/SELECTOR.
	//
	// They are admitted whatever they lack: those that the API server calls, and what injectors need.
	// +kubebuilder:validation:MaxItems=20000
	// +kubebuilder:validation:items:MaxLength=2048
	// +listType=atomic
	// +optional
	NeverRefused []string `json:"neverRefused,omitempty"`

	// excludedNamespaces lists namespaces left out by name.
	//
	// They are the controller's own, its --exclude-namespaces, and spec.excludeNamespaces.
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=atomic
	// +optional
	ExcludedNamespaces []string `json:"excludedNamespaces,omitempty"`

	// admissionAction is the action in effect now: Deny, Warn, Audit, or Disabled where there is no policy.
	//
	// Under DenyOnceVerified it is Warn at first, and Deny once verified.
	// +optional
	AdmissionAction AdmissionAction `json:"admissionAction,omitempty"`

	// policyFrozen is true while the controller may not write the stored policy. That policy goes on as
	// admissionAction says, whatever the spec says, and cannot give way.
	// +optional
	PolicyFrozen bool `json:"policyFrozen,omitempty"`

	// lastDenySpec is the latest spec that refused pods.
	//
	// It is JSON, of a spec with Deny or a verified one. Until an edit is verified, a pod is refused only if it
	// violates both this spec and the new one.
	// +kubebuilder:validation:MaxLength=1048576
	// +optional
	LastDenySpec string `json:"lastDenySpec,omitempty"`

	// admissionDisabledNamespaces lists the first 100 namespaces labelled sidecarguard.io/admission=disabled.
	//
	// Nothing is refused in those namespaces.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=atomic
	// +optional
	AdmissionDisabledNamespaces []string `json:"admissionDisabledNamespaces,omitempty"`

	// injector says why the injector fails, and when certificates expire.
	// +optional
	Injector InjectorStatus `json:"injector,omitzero"`

	// outages lists the injector's last 10 outages, oldest first.
	// +kubebuilder:validation:MaxItems=10
	// +listType=atomic
	// +optional
	Outages []Outage `json:"outages,omitempty"`

	// healingFailedAt is when replacing ready pods last failed.
	//
	// Slow start counts no earlier survivors.
	// +optional
	HealingFailedAt *metav1.Time `json:"healingFailedAt,omitempty"`

	// controller describes the controller that wrote this status.
	//
	// The command line finds the controller's Lease by it.
	// +optional
	Controller ControllerStatus `json:"controller,omitzero"`

	// lastGoodSpec is the latest spec that became a policy.
	//
	// It is JSON. It stays in force, and is repaired from here, while a later edit cannot be used.
	// +kubebuilder:validation:MaxLength=1048576
	// +optional
	LastGoodSpec string `json:"lastGoodSpec,omitempty"`
}

// Violation names a workload that violates a requirement.
type Violation struct {
	// namespace of the workload.
	// +kubebuilder:validation:MaxLength=63
	// +required
	Namespace string `json:"namespace"`

	// kind of the workload.
	// +kubebuilder:validation:MaxLength=253
	// +required
	Kind string `json:"kind"`

	// name of the workload.
	// +kubebuilder:validation:MaxLength=253
	// +required
	Name string `json:"name"`

	// reason is that of the Compliant condition on the workload's report or, for a skipped workload, the cause.
	// +kubebuilder:validation:MaxLength=63
	// +required
	Reason string `json:"reason"`
}
