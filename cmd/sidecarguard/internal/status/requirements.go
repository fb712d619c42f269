package status

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Requirement sums up one SidecarRequirement, for the whole cluster.
type Requirement struct {
	Cluster            string                   `json:"cluster,omitempty"`
	Name               string                   `json:"name"`
	Action             v1alpha1.AdmissionAction `json:"action"`
	Mode               v1alpha1.RemediationMode `json:"mode"`
	Ready              Condition                `json:"ready"`
	Compliant          Condition                `json:"compliant"`
	InjectorAvailable  Condition                `json:"injectorAvailable"`
	Workloads          int32                    `json:"workloads"`
	ViolatingWorkloads int32                    `json:"violatingWorkloads"`
	ViolatingPods      int32                    `json:"violatingPods"`
	// Skipped has the first 20 of SkippedWorkloads.
	SkippedWorkloads int32                `json:"skippedWorkloads"`
	Skipped          []v1alpha1.Violation `json:"skipped,omitempty"`
	// Cause is why InjectorAvailable is False.
	Cause                       v1alpha1.Cause `json:"cause,omitempty"`
	AdmissionDisabledNamespaces []string       `json:"admissionDisabledNamespaces,omitempty"`
	Warnings                    []Warning      `json:"warnings,omitempty"`

	// skips names the skipped workloads of the namespace that is shown.
	skips []Finding
}

const specNotSeen = cluster.SpecNotSeen + " If that lasts, check that it is running."

func newRequirement(r *v1alpha1.SidecarRequirement, namespace string, now time.Time) Requirement {
	conditions := r.Status.Conditions
	out := Requirement{
		Name: r.Name, Action: r.Spec.Admission.Action, Mode: r.Spec.Remediation.Mode,
		Ready:             condition(conditions, v1alpha1.ConditionReady, v1alpha1.ReasonPending),
		Compliant:         condition(conditions, v1alpha1.ConditionCompliant, v1alpha1.ReasonNotReady),
		InjectorAvailable: condition(conditions, v1alpha1.ConditionInjectorAvailable, v1alpha1.ReasonNotProbed),
		Workloads:         r.Status.Workloads, ViolatingWorkloads: r.Status.ViolatingWorkloads, ViolatingPods: r.Status.ViolatingPods,
		SkippedWorkloads: r.Status.SkippedWorkloads, Skipped: r.Status.Skipped, skips: skipsOf(r, namespace),
		Cause: r.Status.Injector.Cause, AdmissionDisabledNamespaces: r.Status.AdmissionDisabledNamespaces, Warnings: warningsOf(r, now),
	}
	// A Ready that speaks of an earlier spec would hide a controller that is not running.
	if !cluster.SpecSeen(r) {
		out.Ready = Condition{metav1.ConditionUnknown, v1alpha1.ReasonPending, specNotSeen}
	}
	return out
}

func (r Requirement) rank() int {
	return firstTrue(
		r.Ready.Status != metav1.ConditionTrue,
		r.Compliant.Status == metav1.ConditionFalse,
		r.InjectorAvailable.Status == metav1.ConditionFalse,
		r.SkippedWorkloads > 0,
		r.Compliant.Status == metav1.ConditionUnknown,
	)
}

// hasTroubledWorkloads tells whether any workload violates the requirement, cannot be judged by it, or is skipped by its injector.
func (r Requirement) hasTroubledWorkloads() bool {
	return reportsTellMore(r.Compliant.Reason) || r.SkippedWorkloads > 0
}

// reportsTellMore holds for the reasons of a requirement's Compliant condition that are about workloads.
func reportsTellMore(reason string) bool {
	return reason == v1alpha1.ReasonViolationsFound || reason == v1alpha1.ReasonEvaluationFailed || reason == v1alpha1.ReasonNotCompared
}

// Warning is something that is no failure yet, but should not stay as it is.
type Warning struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

func warningsOf(r *v1alpha1.SidecarRequirement, now time.Time) []Warning {
	var warnings []Warning
	if names := r.Status.AdmissionDisabledNamespaces; len(names) > 0 {
		warnings = append(warnings, Warning{"EmergencyLabel", fmt.Sprintf("Nothing is refused in namespace %s, because of the emergency label. Once the emergency is over: kubectl label namespace NAME %s-",
			text.Some(names, 10), v1alpha1.LabelAdmission)})
	}
	warnings = append(warnings, certificateWarnings(r.Status.Injector, now)...)
	if problem := r.Status.Controller.OpenReportsProblem; problem != "" {
		warnings = append(warnings, Warning{"OpenReportsFailing", problem})
	}
	return warnings
}
