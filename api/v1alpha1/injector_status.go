package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// LeaseName is the name of the leader's Lease, in the controller's namespace.
const LeaseName = "sidecarguard"

// CABundleWarning is the longest time before its end at which a caBundle or a certificate gets a warning.
const CABundleWarning = 7 * 24 * time.Hour

// Cause is why an injector adds no sidecar. Causes are an open set.
// +kubebuilder:validation:MaxLength=63
type Cause string

// The causes.
const (
	// Cause: No MutatingWebhookConfiguration leads to the injector.
	// Do: Reinstall it, or set `injector.webhookConfiguration`.
	CauseWebhookMissing Cause = "WebhookMissing"
	// Cause: The webhook's rules, selectors or match conditions leave the pod out.
	// Do: Correct those, or the labels.
	CauseNotMatched Cause = "NotMatched"
	// Cause: The Service is missing, or has no ready endpoint.
	// Do: Check the injector's pods, and `injector.service`.
	CauseNoEndpoints Cause = "NoEndpoints"
	// Cause: The `caBundle` has expired, or does not verify the webhook's certificate.
	// Do: Renew the certificate, or correct the `caBundle`.
	CauseCertificateInvalid Cause = "CertificateInvalid"
	// Cause: The dry run took the webhook's whole timeout.
	// Do: Check the injector's load, and the network to it.
	CauseTimedOut Cause = "TimedOut"
	// Cause: The pod gained a container, but not the required one.
	// Do: Correct the name in the requirement.
	CauseWrongName Cause = "WrongName"
	// Cause: Results alternate, or real pods contradict the probes.
	// Do: Check each injector replica.
	CauseIntermittent Cause = "Intermittent"
	// Cause: The webhook was probably called, and added nothing or failed.
	// Do: Read the injector's log, then the API server's.
	CauseSkipped Cause = "Skipped"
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

	// caBundleRenewBy is when that caBundle is overdue for renewal, and gets a warning.
	// +optional
	CABundleRenewBy *metav1.Time `json:"caBundleRenewBy,omitempty"`

	// overdueCertificateExpiresAt is when the certificate that the webhook serves expires, or an issuer of it.
	// It is set only while that certificate is overdue for renewal.
	// +optional
	OverdueCertificateExpiresAt *metav1.Time `json:"overdueCertificateExpiresAt,omitempty"`
}

// Reasons of a CertificateWarning.
const (
	WarningCABundleExpires    = "CABundleExpires"
	WarningCertificateExpires = "CertificateExpires"
)

// CertificateWarning tells of a certificate that is overdue for renewal.
// +kubebuilder:object:generate=false
type CertificateWarning struct{ Reason, Message string }

// Overdue is what the condition, the metrics and the commands warn of.
func (s InjectorStatus) Overdue(now time.Time) (warnings []CertificateWarning) {
	warn := func(reason, what string, end *metav1.Time, next string) {
		warnings = append(warnings, CertificateWarning{reason, what + " is valid only until " + end.UTC().Format(time.RFC3339) + ". " + next})
	}
	if end := s.CABundleExpiresAt; end != nil {
		renewBy := end.Add(-CABundleWarning) // an earlier controller wrote none
		if s.CABundleRenewBy != nil {
			renewBy = s.CABundleRenewBy.Time
		}
		if !now.Before(renewBy) {
			warn(WarningCABundleExpires, "The caBundle of the injector's webhook", end, "Renew the injector's certificate and the caBundle.")
		}
	}
	if end := s.OverdueCertificateExpiresAt; end != nil {
		warn(WarningCertificateExpires, "The certificate that the injector's webhook serves", end, "Renew it or, if that has been done, restart the injector.")
	}
	return warnings
}

// ControllerStatus says where to look for signs of life of the controller that wrote a status.
type ControllerStatus struct {
	Build `json:",inline"`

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

	// holdPlaces tells the command doctor where to look for sidecarguard.io/do-not-heal in a large cluster.
	// Without it, doctor looks everywhere.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	HoldPlaces []HoldPlace `json:"holdPlaces,omitempty"`
}

// LongestHoldPlace bounds the apiVersion and the kind of a HoldPlace.
const LongestHoldPlace = 317

// HoldPlace is the objects of one kind.
type HoldPlace struct {
	// apiVersion is that of the kind.
	// +kubebuilder:validation:MaxLength=317
	// +required
	APIVersion string `json:"apiVersion"`

	// kind is that of the objects.
	// +kubebuilder:validation:MaxLength=317
	// +required
	Kind string `json:"kind"`

	// namespace is absent for all.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Namespace string `json:"namespace,omitempty"`
}
