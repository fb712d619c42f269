package requirement

import (
	"cmp"
	"context"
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
)

const maxDisabledNamespaces = 100

// memory is what is kept of one requirement during a term. Losing it loses a place in the turn, and some precision in an outage's counts.
type memory struct {
	// checked is the workload whose turn it last was.
	checked model.Ref
	outage  tally
}

func (r *Reconciler) memoryOf(name string) *memory {
	m, _ := r.memories.LoadOrStore(name, &memory{})
	return m.(*memory) //nolint:forcetypeassert // nothing else is stored
}

// watchInjector gathers the facts about the injector, and returns when they change by themselves.
func (r *Reconciler) watchInjector(c *model.Requirements, f *facts) (next time.Time) {
	service := r.Services.Get(f.Requirement)
	f.injector.Service = service
	// A canary waits for the Service to be listed, which would call for another.
	if f.judged && (f.serviceListed() || f.Spec().Injector.Probe != v1alpha1.ProbeCanary) {
		next = r.check(c, f.Requirement, r.memoryOf(f.Name))
	}
	f.injector = r.Prober.Injector(f.Name)
	f.injector.Service = service
	next = model.Sooner(next, r.watchCertificates(f))
	for _, namespace := range r.AdmissionDisabled.All() {
		if !slices.Contains(f.Rule().ExcludedNamespaces(), namespace.Name) {
			f.admissionDisabled = append(f.admissionDisabled, namespace.Name)
		}
	}
	slices.Sort(f.admissionDisabled)
	return next
}

// countOutage brings the counts of the latest outage up to date.
func (r *Reconciler) countOutage(name string, status *v1alpha1.SidecarRequirementStatus) {
	if n := len(status.Outages); n > 0 {
		tally, outage := &r.memoryOf(name).outage, &status.Outages[n-1]
		tally.count(outage, r.Counts.Reasons(name), func(ref model.Ref) bool { return r.Counts.Compliant(name, ref) })
		tally.countLetThrough(outage, maps.Keys(r.Counts.LetThrough(name)))
	}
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
	next, cause := availability(f)
	next.Message += setCertificates(&status.Injector, f.certificates, cause, now)
	old := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionInjectorAvailable)
	if current && old != nil && f.awaitsProbe(old, next) {
		return
	}
	next.Type, next.ObservedGeneration, next.LastTransitionTime = v1alpha1.ConditionInjectorAvailable, status.ObservedGeneration, metav1.NewTime(now)
	meta.SetStatusCondition(&status.Conditions, next)
	status.Injector.Cause = cause
	status.Outages = nextOutages(status.Outages, cause, now)
}

// awaitsProbe tells whether the old condition stands until a probe has answered.
func (f facts) awaitsProbe(old *metav1.Condition, next metav1.Condition) bool {
	checking := f.Rule() != nil && f.CheckInterval() > 0
	switch {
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
func availability(f facts) (metav1.Condition, v1alpha1.Cause) {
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
