package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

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

	// replacements lists up to 100 of the latest pods that took the place of disrupted ones, oldest first.
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	// +optional
	Replacements []Replacement `json:"replacements,omitempty"`

	// slowStart has the workload's survivors under each requirement.
	// +kubebuilder:validation:MaxItems=256
	// +listType=map
	// +listMapKey=requirement
	// +optional
	SlowStart []SurvivorCount `json:"slowStart,omitempty"`
}

// SurvivorCount is how many of a workload's replacements have lasted through the soak with one sidecar.
type SurvivorCount struct {
	// requirement is the name of the SidecarRequirement.
	// +kubebuilder:validation:MaxLength=63
	// +required
	Requirement string `json:"requirement"`

	// sidecarHash identifies the sidecar's images, and the compared values that pods gain. Survivors say nothing of others.
	// +kubebuilder:validation:MaxLength=63
	// +required
	SidecarHash string `json:"sidecarHash"`

	// since is when the count began. An outage or a failure after that voids it.
	// +required
	Since metav1.Time `json:"since"`

	// survivors is the count.
	// +optional
	Survivors int32 `json:"survivors,omitempty"`

	// survivedAt is when it last grew.
	// +optional
	SurvivedAt *metav1.Time `json:"survivedAt,omitempty"`
}

// Replacement is a pod that took the place of a disrupted one, and has been seen ready.
type Replacement struct {
	PodReference `json:",inline"`

	// state is Soaking, Unhealthy, or else Survived.
	// +required
	State ReplacementState `json:"state"`

	// requirements names those whose sidecar it gained.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=atomic
	// +required
	Requirements []string `json:"requirements"`

	// disruptedAt is the startedAt of its attempt.
	// +required
	DisruptedAt metav1.Time `json:"disruptedAt"`

	// unstaked is true where it replaced a pod that was not ready, or someone removed it in its soak.
	// It is then no survivor, and fails no attempt. It is only watched, as is the pod that follows it.
	// +optional
	Unstaked bool `json:"unstaked,omitempty"`

	// seenReadyAt is when the controller saw it become ready, by its own clock. It is unset while the pod is down.
	// +optional
	SeenReadyAt *metav1.Time `json:"seenReadyAt,omitempty"`

	// readySince is when its node said that it had become ready, in seconds since 1970.
	// A later value in the pod's status shows that it was not ready in between.
	// +optional
	ReadySince int64 `json:"readySince,omitempty"`

	// restarts is how often its containers had restarted by then.
	// +optional
	Restarts int32 `json:"restarts,omitempty"`

	// setbacks counts how often it has stopped being ready or restarted since. Each doubles the time that it must last to be well again.
	// It is 0 for an unhealthy pod that has only taken the place of one that failed.
	// +optional
	Setbacks int32 `json:"setbacks,omitempty"`
}

// ReplacementState is how a replacement fares.
// +kubebuilder:validation:MaxLength=63
type ReplacementState string

// The states of a replacement.
const (
	ReplacementSoaking   ReplacementState = "Soaking"
	ReplacementSurvived  ReplacementState = "Survived"
	ReplacementUnhealthy ReplacementState = "Unhealthy"
)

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
	// not happen or something else overtook it. Healed turns into Failed if a replacement does not last.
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

	// alsoGains names the other requirements whose sidecar the replacements gain.
	// +kubebuilder:validation:MaxItems=256
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=atomic
	// +optional
	AlsoGains []string `json:"alsoGains,omitempty"`

	// shares names what the workload may have in common with others, which wait for this attempt:
	// its PodDisruptionBudgets, its top owner, and the nodes whose room its replacements count on.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=512
	// +listType=atomic
	// +optional
	Shares []string `json:"shares,omitempty"`

	// quotaCharge is what the replacements need of the namespace's ResourceQuotas.
	// +kubebuilder:validation:MaxProperties=100
	// +optional
	QuotaCharge map[corev1.ResourceName]resource.Quantity `json:"quotaCharge,omitempty"`

	// pods lists the pods that were evicted.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	// +optional
	Pods []PodReference `json:"pods,omitempty"`

	// nodes lists where a DaemonSet's evicted pods ran, and so where their replacements will.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=atomic
	// +optional
	Nodes []string `json:"nodes,omitempty"`

	// disruptedPods is what the attempt counts towards maxPodsPerMinute.
	// +optional
	DisruptedPods int32 `json:"disruptedPods,omitempty"`

	// replacedPods is how many of those have a replacement that has been seen ready.
	// +optional
	ReplacedPods int32 `json:"replacedPods,omitempty"`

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

	// soakingSince is when its latest replacement became ready, while any has yet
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

	// values lists the first 20 compared values that it aims for.
	// +kubebuilder:validation:MaxItems=20
	// +listType=atomic
	// +optional
	Values []OutdatedValue `json:"values,omitempty"`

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
