package requirement

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/report"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const maxDisabledNamespaces = 100

// watchInjector gathers the facts about the injector, and returns when they change by themselves.
func (r *Reconciler) watchInjector(f *facts) (next time.Time) {
	service := r.Services.Get(f.Requirement)
	f.injector.Service = service
	r.route(f.Requirement)
	// A canary waits for the Service to be listed, which would call for another.
	if f.judged && (f.serviceListed() || f.Spec().Injector.Probe != v1alpha1.ProbeCanary) {
		r.Prober.Watch(f.Requirement)
	}
	f.skipped = r.Prober.Skipped(f.Name)
	_, f.hadEndpoints = r.hadEndpoints.Load(f.Name)
	if !service.Since.IsZero() && !service.Missing && !service.NoEndpoints {
		r.hadEndpoints.Store(f.Name, true)
	}
	f.injector = r.Prober.Injector(f.Name)
	f.injector.Service = service
	next = r.watchCertificates(f)
	for _, namespace := range r.AdmissionDisabled.All() {
		if !slices.Contains(f.Rule().ExcludedNamespaces(), namespace.Name) {
			f.admissionDisabled = append(f.admissionDisabled, namespace.Name)
		}
	}
	slices.Sort(f.admissionDisabled)
	return next
}

// route has the webhooks' selectors evaluated for every workload, if they have changed.
func (r *Reconciler) route(requirement *model.Requirement) {
	r.Prober.Route(requirement.Name, func() *diagnose.Router {
		if !r.Webhooks.Known() {
			return nil
		}
		return diagnose.NewRouter(requirement.Spec(), r.Webhooks.All())
	})
}

// countOutages brings the records of the latest outages up to date. It returns what to do once they are written.
func (r *Reconciler) countOutages(was, status *v1alpha1.SidecarRequirementStatus, f facts) (written func()) {
	if !f.counted() {
		return func() {}
	}
	now := time.Now()
	countOutages(status.Outages, isOpen(was.Outages), func() standings { return standings{r.Counts.Hits(f.Name), r.Counts.Compliant(f.Name)} })
	// Trouble that began after the last good probe may belong to an outage that has yet to show.
	unrelated := model.Later(f.injector.LastInjected, now.Add(-max(2*f.CheckInterval(), time.Minute)))
	switch {
	case isOpen(status.Outages), isOpen(was.Outages):
		unrelated = now
	case f.injector.LastInjected.IsZero() && f.injector.Unchecked == "" && f.CheckInterval() > 0:
		unrelated = time.Time{} // the first check is under way
	}
	return func() { r.Counts.ForgetHits(f.Name, unrelated, now) }
}

// watchWebhooks has the injectors tried that a changed configuration may belong to. A change of its metadata alone is none.
func (r *Reconciler) watchWebhooks(ctx context.Context) {
	var mu sync.Mutex
	known := map[string]*admissionv1.MutatingWebhookConfiguration{}
	mu.Lock()
	defer mu.Unlock()
	r.Webhooks.Changed.Subscribe(ctx, func(changed *admissionv1.MutatingWebhookConfiguration) {
		mu.Lock()
		defer mu.Unlock()
		was, is := known[changed.Name], r.Webhooks.Get(cache.Key{Name: changed.Name})
		if is == nil {
			delete(known, changed.Name)
		} else {
			known[changed.Name] = is
		}
		if was != nil && is != nil && equality.Semantic.DeepEqual(was.Webhooks, is.Webhooks) {
			return
		}
		for _, requirement := range r.Requirements.Current().Active {
			r.route(requirement) // also another's webhook may be the one that serves some workloads
			if injector := requirement.Spec().Injector; diagnose.Concerns(injector, changed) || is != nil && diagnose.Concerns(injector, is) {
				r.Prober.WebhookChanged(requirement.Name)
			}
		}
	})
	for _, configuration := range r.Webhooks.All() {
		known[configuration.Name] = configuration
	}
}

// setInjector writes InjectorAvailable and what belongs to it. current tells that the status was of this generation.
func setInjector(status *v1alpha1.SidecarRequirementStatus, f facts, current bool, now time.Time) {
	status.AdmissionDisabledNamespaces = f.admissionDisabled[:min(len(f.admissionDisabled), maxDisabledNamespaces)]
	if f.judged || f.Rule() == nil {
		status.SkippedWorkloads, status.Skipped = int32(len(f.skipped)), nil
		for _, ref := range slices.SortedFunc(maps.Keys(f.skipped), model.Ref.Compare)[:min(len(f.skipped), report.MaxNamed)] {
			status.Skipped = append(status.Skipped, report.ViolationOf(ref, string(f.skipped[ref])))
		}
	}
	old := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionInjectorAvailable)
	next, cause := availability(f, status)
	next.Message += setCertificates(&status.Injector, f.certificates, cause, now)
	if current && old != nil && f.awaitsProbe(old, next) {
		return
	}
	next.Type, next.ObservedGeneration, next.LastTransitionTime = v1alpha1.ConditionInjectorAvailable, status.ObservedGeneration, metav1.NewTime(now)
	meta.SetStatusCondition(&status.Conditions, next)
	status.Injector.Cause = cause
	watched := !f.injector.LastInjected.IsZero() || cause == v1alpha1.CauseNoEndpoints && f.hadEndpoints
	status.Outages = nextOutages(status.Outages, cause, watched, now)
}

// awaitsProbe tells whether the old condition stands until a probe has answered.
func (f facts) awaitsProbe(old *metav1.Condition, next metav1.Condition) bool {
	checking := f.Rule() != nil && f.CheckInterval() > 0
	switch {
	case f.accountsForbidden:
		return false // no workload is judged, so none is probed
	case f.Rule() != nil && old.Status == metav1.ConditionFalse && next.Status != metav1.ConditionFalse && !f.counted():
		return true // the outage's record is not whole yet
	case next.Status == metav1.ConditionTrue && old.Status != metav1.ConditionTrue && f.injector.Unexplained && len(f.skipped) == 0:
		return true // the injector may serve just the workload that was tried last
	case next.Status == metav1.ConditionTrue:
		// Endpoints that are ready again do not bring back a probe from before they failed.
		return checking && f.injector.Unchecked == "" && old.Status == metav1.ConditionFalse && f.injector.LastInjected.Before(f.injector.Service.Since)
	case next.Reason != v1alpha1.ReasonNotProbed:
		return false
	case checking:
		return f.injector.Unchecked == ""
	}
	return old.Reason == v1alpha1.ReasonInjecting || !f.serviceListed()
}

// availability has a cause exactly if it is False.
func availability(f facts, status *v1alpha1.SidecarRequirementStatus) (metav1.Condition, v1alpha1.Cause) {
	if f.Rule() == nil {
		return condition(metav1.ConditionUnknown, v1alpha1.ReasonNotProbed, "Nothing is probed until the spec can be used."), ""
	}
	i := f.injector
	switch d := diagnose.OfInjector(f.Spec().Injector, i); {
	case d.Cause == v1alpha1.CauseNoEndpoints && i.Service.Missing:
		return condition(metav1.ConditionFalse, v1alpha1.ReasonServiceNotFound, d.Message), d.Cause
	case d.Cause != "":
		return condition(metav1.ConditionFalse, v1alpha1.ReasonNotInjecting, d.Message), d.Cause
	case i.Injecting:
		message := "Injection works: the latest probe got the sidecar."
		if len(status.Skipped) > 0 {
			first := status.Skipped[0]
			message = fmt.Sprintf("Injection works for some workloads, but the injector skips %s; the first is %s %s in namespace %s (%s). The NextPod condition of each one's SidecarReport says why.",
				text.Count(status.SkippedWorkloads, "workload"), first.Kind, first.Name, first.Namespace, first.Reason)
		}
		if i.Slow {
			message += " It is slow: dry runs take seconds. New pods will miss the sidecar if it outlasts its webhook's timeout. Check the injector's load."
		}
		if i.Service.Missing {
			s := f.Spec().Injector.Service
			message += " But Service " + s.Namespace + "/" + s.Name + " does not exist: correct spec.injector.service."
		}
		return condition(metav1.ConditionTrue, v1alpha1.ReasonInjecting, message), ""
	case i.Forbidden:
		return condition(metav1.ConditionUnknown, v1alpha1.ReasonForbidden,
			"The controller's account may not probe the injector, so nothing is healed. Grant it the right to create pods, and ReplicaSets for a canary."), ""
	case f.CheckInterval() == 0:
		return condition(metav1.ConditionUnknown, v1alpha1.ReasonNotProbed, "With spec.injector.checkInterval 0s, probes are made only while something is wrong."), ""
	}
	return condition(metav1.ConditionUnknown, v1alpha1.ReasonNotProbed, cmp.Or(i.Unchecked, "The first check has not ended yet.")), ""
}
