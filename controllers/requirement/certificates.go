package requirement

import (
	"context"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/dryrun"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// certificates is what is known of those of the injector's webhooks.
type certificates struct {
	// caBundle is zero where none is known.
	caBundle diagnose.Expiry
	served   dryrun.Served
}

// followCertificates queues the requirements whose certificates may have changed.
func (r *Reconciler) followCertificates(ctx context.Context, queue func(name string)) {
	r.Certificates.Changed.Subscribe(ctx, queue)
	r.Services.Changed.Subscribe(ctx, queue)
	r.Webhooks.Changed.Subscribe(ctx, func(changed *admissionv1.MutatingWebhookConfiguration) {
		for _, requirement := range r.Requirements.Current().Active {
			if len(diagnose.Webhooks(requirement.Spec().Injector, []*admissionv1.MutatingWebhookConfiguration{changed})) > 0 {
				queue(requirement.Name)
			}
		}
	})
}

// watchCertificates gathers the facts about them, and returns when to look again.
func (r *Reconciler) watchCertificates(f *facts) (next time.Time) {
	if !r.Webhooks.Known() {
		return time.Time{}
	}
	c, hooks := &f.certificates, diagnose.Webhooks(f.Spec().Injector, r.Webhooks.All())
	c.caBundle = diagnose.CABundleExpiry(hooks)
	if f.CheckInterval() > 0 {
		c.served = r.Certificates.Of(f.Name, hooks, r.Services.Get(f.Requirement).Since)
	}
	if c.caBundle.RenewBy.After(time.Now()) {
		next = c.caBundle.RenewBy
	}
	return model.Sooner(next, c.served.Next)
}

// setCertificates writes their times, and returns what to add to the message of InjectorAvailable.
// The served one's is written only while it is overdue: replicas differ, and a renewal must cost no write.
func setCertificates(status *v1alpha1.InjectorStatus, c certificates, cause v1alpha1.Cause, now time.Time) (warning string) {
	status.CABundleExpiresAt, status.CABundleRenewBy = model.Timestamp(c.caBundle.End), model.Timestamp(c.caBundle.RenewBy)
	warnedAsCA := c.caBundle.Overdue(now) && c.served.Expiry.End.Equal(c.caBundle.End)
	switch served := c.served; {
	case served.Overdue && !warnedAsCA:
		// Replicas may be overdue with different certificates, and must not take turns in the status.
		if known := status.OverdueCertificateExpiresAt; known == nil || served.Expiry.End.Before(known.Time) || known.Time.Before(now) && served.Expiry.End.After(now) {
			status.OverdueCertificateExpiresAt = model.Timestamp(served.Expiry.End)
		}
	case !served.Pending:
		status.OverdueCertificateExpiresAt = nil
	}
	if cause == v1alpha1.CauseCertificateInvalid {
		return ""
	}
	for _, overdue := range status.Overdue(now) {
		warning += " " + overdue.Message
	}
	return warning
}
