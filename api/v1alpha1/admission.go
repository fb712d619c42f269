package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultGiveWayAfter is no default of the schema, which would store it under Deny too.
const DefaultGiveWayAfter = 10 * time.Minute

// Admission configures the generated admission policy.
// +kubebuilder:validation:XValidation:rule="self.action != 'Deny' || !has(self.giveWayAfter) || !self.giveWayAfter.matches('[1-9]')",message="Deny never gives way: write action DenyOnceVerified, or remove giveWayAfter",fieldPath=".giveWayAfter"
type Admission struct {
	// action is Deny, Warn, Audit, Disabled or DenyOnceVerified. The last only warns until every workload is seen
	// to get its sidecar.
	//
	// Deny refuses a new pod that asks for the sidecar and lacks it. Warn admits it with a warning, Audit notes it
	// in the audit log, and Disabled does nothing. DenyOnceVerified warns until every workload that asks is seen
	// to get its sidecar, and refuses from then on. It admits pods that nobody would create again, and gives way
	// after giveWayAfter. Reports and healing do not depend on the action.
	// +kubebuilder:default=DenyOnceVerified
	// +optional
	Action AdmissionAction `json:"action,omitempty"`

	// giveWayAfter is how long DenyOnceVerified may keep a workload below half its pods, before it admits them
	// without the sidecar. Write at least 5s, or 0s to never give way. Default: 10m.
	//
	// Deny and target Deployment take only 0s. The other actions ignore it.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && (duration(self) == duration('0s') || duration(self) >= duration('5s'))",message="write a duration of at least 5s, such as 30s or 10m, or 0s to never give way"
	// +optional
	GiveWayAfter *metav1.Duration `json:"giveWayAfter,omitempty"`
}

// GiveWayAfter is the wait in effect. It is zero where the requirement never gives way.
func (s *SidecarRequirementSpec) GiveWayAfter() time.Duration {
	switch {
	case !s.RefusesOnlyRetried():
		return 0
	case s.Admission.GiveWayAfter == nil:
		return DefaultGiveWayAfter
	}
	return s.Admission.GiveWayAfter.Duration
}

// RefusesOnlyRetried tells whether a pod is admitted where nobody would create it again.
func (s *SidecarRequirementSpec) RefusesOnlyRetried() bool {
	return s.Admission.Action == ActionDenyOnceVerified && s.Target != TargetDeployment
}

// AdmissionAction is what the API server does with a new pod that lacks its sidecar.
// +kubebuilder:validation:Enum=DenyOnceVerified;Deny;Warn;Audit;Disabled
type AdmissionAction string

// The admission actions.
const (
	// ActionDenyOnceVerified warns until every workload is seen to get its sidecar. Then it refuses, but only to delay.
	ActionDenyOnceVerified AdmissionAction = "DenyOnceVerified"

	ActionDeny     AdmissionAction = "Deny"
	ActionWarn     AdmissionAction = "Warn"
	ActionAudit    AdmissionAction = "Audit"
	ActionDisabled AdmissionAction = "Disabled"
)

// Dependency names pods that an injector needs in order to start.
type Dependency struct {
	// namespace is the pods' namespace.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +required
	Namespace string `json:"namespace"`

	// selector selects pods by label. Default: all.
	// +optional
	Selector *LabelSelector `json:"selector,omitempty"`
}

// LetThrough records that a requirement has given way to a workload.
type LetThrough struct {
	// at is when it last did.
	// +required
	At metav1.Time `json:"at"`

	// owners lists the UIDs of the owners whose pods are admitted without the sidecar
	// now. It is empty again once the workload has its pods, or injection works.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=63
	// +listType=atomic
	// +optional
	Owners []string `json:"owners,omitempty"`
}

// LetThroughWorkload names a workload that a requirement has given way to.
type LetThroughWorkload struct {
	Violation `json:",inline"`

	// at is when it last did.
	// +required
	At metav1.Time `json:"at"`
}
