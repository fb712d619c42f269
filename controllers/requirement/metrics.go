package requirement

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/metrics"
)

func export(name string, status *v1alpha1.SidecarRequirementStatus, f facts) {
	metrics.Start(name)
	metrics.SetFlag(metrics.RequirementReady, name, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady))
	if meta.IsStatusConditionPresentAndEqual(status.Conditions, v1alpha1.ConditionInjectorAvailable, metav1.ConditionUnknown) {
		metrics.InjectorAvailable.DeleteLabelValues(name)
	} else {
		metrics.SetFlag(metrics.InjectorAvailable, name, meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionInjectorAvailable))
	}
	metrics.SetFlag(metrics.OpenReportsFailing, name, status.Controller.OpenReportsProblem != "")
	metrics.SetFlag(metrics.Refusing, name, status.AdmissionAction == v1alpha1.ActionDeny)
	metrics.LetThroughWorkloads.WithLabelValues(name).Set(float64(status.LetThroughWorkloads))
	metrics.Workloads.WithLabelValues(name).Set(float64(status.Workloads))
	metrics.ViolatingWorkloads.WithLabelValues(name).Set(float64(status.ViolatingWorkloads))
	metrics.ViolatingPods.WithLabelValues(name).Set(float64(status.ViolatingPods))
	metrics.SkippedWorkloads.WithLabelValues(name).Set(float64(status.SkippedWorkloads))
	if !f.judged && f.Rule() != nil {
		return
	}
	metrics.BlockedWorkloads.WithLabelValues(name).Set(float64(f.summary.Blocked))
	metrics.BlockedNamespaces.WithLabelValues(name).Set(float64(f.summary.BlockedNamespaces))
	metrics.UnhealthyWorkloads.WithLabelValues(name).Set(float64(f.summary.Unhealthy))
	metrics.UnverifiedWorkloads.WithLabelValues(name).Set(float64(f.verification.Unverified()))
	metrics.FailedWorkloads.WithLabelValues(name).Set(float64(f.summary.Failed))
	for _, reason := range v1alpha1.HealingHeldReasons {
		if n := f.summary.Held[reason]; n > 0 {
			metrics.HeldWorkloads.WithLabelValues(name, reason).Set(float64(n))
		} else {
			metrics.HeldWorkloads.DeleteLabelValues(name, reason)
		}
	}
}

// exportStop returns when the gauge may change by itself.
func (r *Reconciler) exportStop(name string) time.Time {
	stopped, until := r.Limiter.Stopped(name, time.Now())
	metrics.SetFlag(metrics.HealingStopped, name, stopped)
	return until
}

func exportInjector(name string, status *v1alpha1.SidecarRequirementStatus, f facts) {
	metrics.AdmissionDisabledNamespaces.WithLabelValues(name).Set(float64(len(f.admissionDisabled)))
	metrics.InjectorCause.DeletePartialMatch(metrics.Of(name))
	if cause := status.Injector.Cause; cause != "" {
		metrics.InjectorCause.WithLabelValues(name, string(cause)).Set(1)
	}
	exportCertificates(name, status.Injector, f.certificates)
	var due time.Time
	if !f.injector.Checked.IsZero() && !f.injector.Forbidden { // a read-only install never checks
		due = f.injector.Checked.Add(f.CheckInterval())
	}
	metrics.SetTime(metrics.CheckDue, name, due)
}

func exportCertificates(name string, status v1alpha1.InjectorStatus, c certificates) {
	metrics.SetTime(metrics.CABundleExpiry, name, c.caBundle.End)
	metrics.SetTime(metrics.CertificateExpiry, name, c.served.Expiry.End)
	warnings := status.Overdue(time.Now())
	for _, reason := range []string{v1alpha1.WarningCABundleExpires, v1alpha1.WarningCertificateExpires} {
		overdue := slices.ContainsFunc(warnings, func(w v1alpha1.CertificateWarning) bool { return w.Reason == reason })
		metrics.SetFlag(metrics.RenewalOverdue, name, overdue, reason)
	}
}
