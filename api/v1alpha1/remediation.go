package v1alpha1

// Remediation configures healing.
type Remediation struct {
	// mode is Report (disrupt nothing), Evict, Restart, or Auto (whichever keeps the workload serving).
	//
	// Evict evicts the pods within their disruption budget. Restart does what `kubectl rollout restart` does. No
	// mode acts without evidence that the replacement will have the sidecar.
	// +kubebuilder:default=Report
	// +optional
	Mode RemediationMode `json:"mode,omitempty"`

	// maxConcurrentWorkloads limits the workloads healed at once.
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxConcurrentWorkloads int32 `json:"maxConcurrentWorkloads,omitempty"`

	// maxPodsPerMinute limits the pods disrupted in any minute.
	//
	// A restart counts all of the workload's pods.
	// +kubebuilder:default=120
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	// +optional
	MaxPodsPerMinute int32 `json:"maxPodsPerMinute,omitempty"`

	// soakSeconds is how long a replacement must stay ready. 0 turns slow start off.
	//
	// A replacement that does, without a restart, counts as a survivor. Slow start puts at most two ready pods
	// more at risk than it has survivors.
	// +kubebuilder:default=30
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=86400
	// +optional
	SoakSeconds *int32 `json:"soakSeconds,omitempty"`

	// localData is for running pods with a disk-backed emptyDir or a generic ephemeral volume. Protect leaves them
	// running, and Discard replaces them.
	//
	// The data in such a volume goes with the pod.
	// +kubebuilder:default=Protect
	// +optional
	LocalData LocalDataPolicy `json:"localData,omitempty"`

	// windows say when ready pods may be disrupted. Default: always.
	//
	// An open Deny window wins, and once any Allow window exists, one must be open. Pods that are not ready are
	// healed at any time.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Windows []Window `json:"windows,omitempty"`

	// evictOwners lists operators' kinds whose pods may be evicted, one at a time. List a kind only if it
	// recreates an evicted pod and survives its loss.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	EvictOwners []OwnerKind `json:"evictOwners,omitempty"`

	// onOptInChange says whether to Report or Heal pods that began to ask after their creation.
	//
	// That happens when their namespace gets a label, for example. Report leaves them running. Heal replaces them.
	// +kubebuilder:default=Report
	// +optional
	OnOptInChange OptInChangePolicy `json:"onOptInChange,omitempty"`

	// onOutdated says whether to Ignore, Report or Heal sidecars that differ from a new pod's.
	//
	// They differ in their image, or in a value that compare names. Ignore makes no probe for them, Report shows
	// them, and Heal also replaces them as mode says. It never affects admission.
	// +kubebuilder:default=Ignore
	// +optional
	OnOutdated OutdatedPolicy `json:"onOutdated,omitempty"`

	// compare names values that must equal a new pod's, unless onOutdated is Ignore. A last * makes a name a
	// prefix.
	//
	// The injector's trust bundle is an example.
	// +optional
	Compare *Compare `json:"compare,omitempty"`
}

// OwnerKind names a kind that controls pods directly.
type OwnerKind struct {
	// apiGroup is the group, without a version, such as apps.kruise.io.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +required
	APIGroup string `json:"apiGroup"`

	// kind is as in the pod's ownerReferences, such as CloneSet.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z][-A-Za-z0-9]*$`
	// +required
	Kind string `json:"kind"`
}

// RemediationMode is how violators are healed.
// +kubebuilder:validation:Enum=Report;Evict;Restart;Auto
// +kubebuilder:validation:MaxLength=7
type RemediationMode string

// The remediation modes.
const (
	ModeReport  RemediationMode = "Report"
	ModeEvict   RemediationMode = "Evict"
	ModeRestart RemediationMode = "Restart"
	ModeAuto    RemediationMode = "Auto"
)

// LocalDataPolicy is what happens to pods whose data would go with them.
// +kubebuilder:validation:Enum=Protect;Discard
// +kubebuilder:validation:MaxLength=7
type LocalDataPolicy string

// The policies for local data.
const (
	LocalDataProtect LocalDataPolicy = "Protect"
	LocalDataDiscard LocalDataPolicy = "Discard"
)

// OptInChangePolicy is what happens to pods that began to ask after they were admitted.
// +kubebuilder:validation:Enum=Report;Heal
type OptInChangePolicy string

// The policies for changed opt-ins.
const (
	OptInChangeReport OptInChangePolicy = "Report"
	OptInChangeHeal   OptInChangePolicy = "Heal"
)

// OutdatedPolicy is what happens to pods that run an older sidecar than a new pod would get.
// +kubebuilder:validation:Enum=Ignore;Report;Heal
type OutdatedPolicy string

// The policies for outdated sidecars.
const (
	OutdatedIgnore OutdatedPolicy = "Ignore"
	OutdatedReport OutdatedPolicy = "Report"
	OutdatedHeal   OutdatedPolicy = "Heal"
)
