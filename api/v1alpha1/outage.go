package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Outage is a time during which InjectorAvailable was False.
type Outage struct {
	// start is when InjectorAvailable became False.
	// +required
	Start metav1.Time `json:"start"`

	// beganUnwatched is true where the injector was already down when a controller began to watch it.
	// The outage then began at some time before start.
	// +optional
	BeganUnwatched bool `json:"beganUnwatched,omitempty"`

	// end is when it ceased to be False. It is absent while the outage lasts.
	// +optional
	End *metav1.Time `json:"end,omitempty"`

	// cause is the first one found. Skipped is replaced if a more exact cause is found later.
	// +required
	Cause Cause `json:"cause"`

	// affectedWorkloads counts the workloads that were blocked or found without the sidecar, each once, up to
	// 10,000.
	// +optional
	AffectedWorkloads int32 `json:"affectedWorkloads,omitempty"`

	// blockedWorkloads counts the workloads that could not create pods.
	// +optional
	BlockedWorkloads int32 `json:"blockedWorkloads"`

	// letThroughWorkloads counts those of them that the requirement gave way to.
	// +optional
	LetThroughWorkloads int32 `json:"letThroughWorkloads,omitempty"`

	// uninjectedWorkloads counts the workloads that were found without the sidecar, even if their pods are older
	// than the outage.
	// +optional
	UninjectedWorkloads int32 `json:"uninjectedWorkloads"`

	// healedWorkloads counts the affected workloads that have become compliant since, by any means. A blocked Job
	// that gets its pod is one.
	// +optional
	HealedWorkloads int32 `json:"healedWorkloads"`

	// endedWorkloads counts the affected workloads that finished, were deleted or ceased to ask before that.
	// +optional
	EndedWorkloads int32 `json:"endedWorkloads,omitempty"`

	// workloads names up to 20 affected workloads. Those that were let through are kept first, then Jobs and bare
	// pods that ran without the sidecar, then those that were blocked. A name stays after its workload has ended.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Workloads []AffectedWorkload `json:"workloads,omitempty"`

	// counted has a hash of each affected workload, so that a new leader counts none twice.
	// It is dropped once the counts are final.
	// +kubebuilder:validation:MaxLength=131072
	// +optional
	Counted []byte `json:"counted,omitempty"`
}

// AffectedWorkload is what an outage did to one workload.
type AffectedWorkload struct {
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

	// blocked is true if it could not create pods.
	// +optional
	Blocked bool `json:"blocked,omitempty"`

	// letThrough is true if the requirement gave way to it.
	// +optional
	LetThrough bool `json:"letThrough,omitempty"`

	// uninjected is true if it was found without the sidecar.
	// +optional
	Uninjected bool `json:"uninjected,omitempty"`

	// healed is true once it has become compliant.
	// +optional
	Healed bool `json:"healed,omitempty"`

	// ended is true if it finished, was deleted or ceased to ask before that.
	// +optional
	Ended bool `json:"ended,omitempty"`
}
