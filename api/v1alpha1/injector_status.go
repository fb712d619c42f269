package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LeaseName is the name of the leader's Lease, in the controller's namespace.
const LeaseName = "sidecarguard"

// CABundleWarning is how long before its end a caBundle gets a warning.
const CABundleWarning = 7 * 24 * time.Hour

// Cause is why an injector adds no sidecar. Causes are an open set.
// +kubebuilder:validation:MaxLength=63
type Cause string

// The causes.
const (
	CauseWebhookMissing     Cause = "WebhookMissing"
	CauseNotMatched         Cause = "NotMatched"
	CauseNoEndpoints        Cause = "NoEndpoints"
	CauseCertificateInvalid Cause = "CertificateInvalid"
	CauseTimedOut           Cause = "TimedOut"
	CauseWrongName          Cause = "WrongName"
	CauseIntermittent       Cause = "Intermittent"
	CauseSkipped            Cause = "Skipped"
)

// InjectorStatus is what is known of the injector, beside the condition InjectorAvailable.
type InjectorStatus struct {
	// cause says why InjectorAvailable is False: WebhookMissing, NotMatched,
	// NoEndpoints, CertificateInvalid, TimedOut, WrongName, Intermittent or Skipped.
	// +optional
	Cause Cause `json:"cause,omitempty"`

	// caBundleExpiresAt is when the caBundle of the injector's webhook expires.
	// +optional
	CABundleExpiresAt *metav1.Time `json:"caBundleExpiresAt,omitempty"`
}

// ControllerStatus says where to look for signs of life of the controller that wrote a status.
type ControllerStatus struct {
	// namespace is the controller's own.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// leaderElection tells that it renews the Lease "sidecarguard" there while it runs.
	// +optional
	LeaderElection bool `json:"leaderElection,omitempty"`

	// openReportsProblem says why it cannot keep OpenReports up to date under --openreports.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	OpenReportsProblem string `json:"openReportsProblem,omitempty"`
}
