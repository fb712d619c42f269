package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Window is a recurring time in which ready pods may, or may not, be disrupted.
type Window struct {
	// kind is Allow or Deny. An open Deny window wins, and once any Allow window exists, one must be open.
	// +required
	Kind WindowKind `json:"kind"`

	// schedule is when it opens, as five cron fields: "0 22 * * MON-FRI". Sunday is 0 or SUN.
	//
	// The fields are minute, hour, day of month, month and day of week. Neither @daily nor TZ= is accepted.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +required
	Schedule string `json:"schedule"`

	// duration is how long it stays open: 1s to 8784h.
	//
	// Write hours, minutes and seconds, such as 8h or 90m. A day is 24h.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,6}([.][0-9]+)?[hms]){1,3}$') && duration(self) >= duration('1s') && duration(self) <= duration('8784h')",message="write a duration from 1s to 8784h in hours, minutes and seconds, such as 8h or 1h30m; a day is 24h"
	// +required
	Duration metav1.Duration `json:"duration"`

	// timeZone is the IANA name of the schedule's zone, such as Europe/Berlin. Default: UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// WindowKind tells whether a window allows or forbids disruption.
// +kubebuilder:validation:Enum=Allow;Deny
type WindowKind string

// The kinds of window.
const (
	WindowAllow WindowKind = "Allow"
	WindowDeny  WindowKind = "Deny"
)

// Exception excuses objects from one requirement for a time.
type Exception struct {
	// namespace is where it applies.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +required
	Namespace string `json:"namespace"`

	// selector selects objects by label. Default: all.
	//
	// It reads the pod's labels or, for target Deployment, the Deployment's.
	// +optional
	Selector *LabelSelector `json:"selector,omitempty"`

	// until is an RFC 3339 time, or a date, which lasts to midnight UTC at its end.
	// +kubebuilder:validation:MaxLength=35
	// +kubebuilder:validation:XValidation:rule="self.matches('^2[0-9]{3}-[0-9]{2}-[0-9]{2}(T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]+)?(Z|[-+][0-9]{2}:[0-9]{2}))?$') && timestamp(size(self) == 10 ? self + 'T00:00:00Z' : self) > timestamp('1970-01-01T00:00:00Z')",message="write a date that exists, such as 2027-01-31, or a time with its zone, such as 2027-01-31T18:00:00Z"
	// +required
	Until string `json:"until"`

	// reason says why, for whoever finds the exception later.
	//
	// A ticket's number helps. The commands status, doctor and explain show it. It is no part of the policy.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +required
	Reason string `json:"reason"`
}

// End is the first whole second at which the exception no longer holds.
// It is zero, and so long past, for a value that the schema refuses.
func (e *Exception) End() time.Time {
	_, end := ParseHold(e.Until)
	return end.UTC().Truncate(time.Second)
}
