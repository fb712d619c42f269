package doctor

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/status"
)

var severityOfController = map[status.Liveness]Severity{status.Alive: OK, status.Dead: Unknown, status.NoLease: Warning, status.LeaseHidden: Warning}

// examine is pure.
func examine(controller status.Controller, requirements []*v1alpha1.SidecarRequirement, now time.Time) *Diagnosis {
	d := &Diagnosis{Outages: []Outage{}, Findings: []Finding{
		{Severity: severityOfController[controller.State], Reason: string(controller.State), Message: controller.Message},
	}}
	if len(requirements) == 0 {
		d.Findings = append(d.Findings, Finding{Severity: Unknown, Reason: "NoRequirement", Message: "There is no SidecarRequirement, so nothing is guarded."})
	}
	for _, r := range requirements {
		for _, f := range append(findingsOf(r, now), refusalsOf(r, controller.State)...) {
			// What a dead controller left behind is no good news.
			if f.Requirement = r.Name; f.Severity == OK && controller.State == status.Dead {
				f.Severity = Unknown
			}
			d.Findings = append(d.Findings, f)
		}
		for _, outage := range r.Status.Outages {
			d.Outages = append(d.Outages, Outage{Requirement: r.Name, Outage: outage})
		}
	}
	d.sort()
	return d
}

func findingsOf(r *v1alpha1.SidecarRequirement, now time.Time) (findings []Finding) {
	add := func(severity Severity, reason, message string) {
		findings = append(findings, Finding{Severity: severity, Reason: reason, Message: message})
	}
	if r.Status.ObservedGeneration != r.Generation {
		add(Unknown, v1alpha1.ReasonPending, "The controller has not seen this spec yet. If that lasts, check that it is running.")
	}
	if c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionInjectorAvailable); c != nil {
		add(severityOfInjector(r, c), cmp.Or(string(r.Status.Injector.Cause), c.Reason), c.Message)
	}
	switch c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady); {
	case c == nil, c.Reason == v1alpha1.ReasonEnforcing, c.Reason == v1alpha1.ReasonAdmissionDisabled:
	case c.Status == metav1.ConditionTrue:
		add(Warning, c.Reason, c.Message)
	case c.Reason == v1alpha1.ReasonPending:
		add(Unknown, c.Reason, c.Message)
	default:
		add(Problem, c.Reason, c.Message)
	}
	switch c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionCompliant); {
	case c == nil, c.Status == metav1.ConditionTrue:
	case c.Status == metav1.ConditionFalse:
		add(Problem, c.Reason, c.Message)
	default:
		add(Unknown, c.Reason, c.Message)
	}
	for _, warning := range status.Warnings(r, now) {
		add(Warning, warning.Reason, warning.Message)
	}
	return findings
}

func severityOfInjector(r *v1alpha1.SidecarRequirement, c *metav1.Condition) Severity {
	switch interval := r.Spec.Injector.CheckInterval; {
	case c.Status == metav1.ConditionTrue:
		return OK
	case c.Status == metav1.ConditionFalse:
		return Problem
	case r.Status.Workloads == 0, interval != nil && interval.Duration == 0:
		return Warning // there is nothing to try it on, or nobody wants it tried
	}
	return Unknown
}
