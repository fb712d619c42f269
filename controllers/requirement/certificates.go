package requirement

import (
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// certificates is what is known of those of the injector's webhooks.
type certificates struct {
	// caExpiry is zero where no caBundle is known.
	caExpiry time.Time
}

// watchCertificates gathers the facts about them, and returns when a warning falls due.
func (r *Reconciler) watchCertificates(f *facts) (next time.Time) {
	if r.Webhooks.Known() {
		f.certificates.caExpiry = diagnose.CABundleExpiry(diagnose.Webhooks(f.Spec().Injector, r.Webhooks.All())).End
	}
	if warnAt := f.certificates.caExpiry.Add(-v1alpha1.CABundleWarning); warnAt.After(time.Now()) {
		return warnAt
	}
	return time.Time{}
}

// setCertificates writes their times, and returns what to add to the message of InjectorAvailable.
func setCertificates(status *v1alpha1.InjectorStatus, c certificates, cause v1alpha1.Cause, now time.Time) (warning string) {
	status.CABundleExpiresAt = model.Timestamp(c.caExpiry)
	if !c.caExpiry.IsZero() && c.caExpiry.Sub(now) < v1alpha1.CABundleWarning && cause != v1alpha1.CauseCertificateInvalid {
		return " The webhook's caBundle is valid only until " + c.caExpiry.UTC().Format(time.RFC3339) + ": renew it."
	}
	return ""
}
