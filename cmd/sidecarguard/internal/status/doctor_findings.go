package status

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
)

var severityOfController = map[Liveness]Severity{Alive: SeverityOK, Dead: SeverityUnknown, NoLease: SeverityWarning, LeaseHidden: SeverityWarning}

func examine(controller Controller, requirements []*v1alpha1.SidecarRequirement, now time.Time) *Diagnosis {
	d := &Diagnosis{Outages: []Outage{}, Findings: []Finding{
		{Severity: severityOfController[controller.State], Reason: string(controller.State), Message: controller.Message},
	}}
	if len(requirements) == 0 {
		d.Findings = append(d.Findings, Finding{Severity: SeverityUnknown, Reason: "NoRequirement", Message: "There is no SidecarRequirement, so nothing is guarded."})
	}
	for _, r := range requirements {
		for _, f := range append(findingsOf(r, now), refusalsOf(r, controller.State)...) {
			f.Requirement = r.Name
			// A status that no controller keeps up to date cannot show that all is fine.
			if f.Severity == SeverityOK && controller.State == Dead {
				f.Severity = SeverityUnknown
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
	if !cluster.SpecSeen(r) {
		add(SeverityUnknown, v1alpha1.ReasonPending, specNotSeen)
	}
	if c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionInjectorAvailable); c != nil {
		add(severityOfInjector(r, c), cmp.Or(string(r.Status.Injector.Cause), c.Reason), c.Message)
	}
	switch c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady); {
	case c == nil, c.Reason == v1alpha1.ReasonEnforcing, c.Reason == v1alpha1.ReasonAdmissionDisabled:
	case c.Status == metav1.ConditionTrue:
		add(SeverityWarning, c.Reason, c.Message)
	case c.Reason == v1alpha1.ReasonPending:
		add(SeverityUnknown, c.Reason, c.Message)
	default:
		add(SeverityProblem, c.Reason, c.Message)
	}
	switch c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionCompliant); {
	case c == nil, c.Status == metav1.ConditionTrue:
	case c.Status == metav1.ConditionFalse:
		add(SeverityProblem, c.Reason, c.Message)
	default:
		add(SeverityUnknown, c.Reason, c.Message)
	}
	for _, warning := range warningsOf(r, now) {
		add(SeverityWarning, warning.Reason, warning.Message)
	}
	return findings
}

func severityOfInjector(r *v1alpha1.SidecarRequirement, c *metav1.Condition) Severity {
	interval := r.Spec.Injector.CheckInterval
	switch {
	case c.Status == metav1.ConditionTrue:
		return SeverityOK
	case c.Status == metav1.ConditionFalse:
		return SeverityProblem
	case r.Status.Workloads == 0, interval != nil && interval.Duration == 0:
		return SeverityWarning // there is nothing to try it on, or nobody wants it tried
	}
	return SeverityUnknown
}
