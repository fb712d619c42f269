package model

import (
	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// Admission is what a requirement's policy does with a violator: it refuses it, or admits it for a reason.
type Admission string

// Where several reasons apply, the first is given.
const (
	// AdmitsAll means that the action is Disabled.
	AdmitsAll Admission = "Disabled"
	// AdmitsByLabel means that the namespace has the emergency label, or one by which AKS hides it from injectors.
	AdmitsByLabel Admission = "NamespaceLabel"
	// AdmitsStandalone means that nobody would create the pod again.
	AdmitsStandalone Admission = "Standalone"
	// AdmitsExempt means that an injector needs the pod, or the API server calls it.
	AdmitsExempt Admission = "Exempt"
	// AdmitsLetThrough means that the requirement has given way to the workload.
	AdmitsLetThrough Admission = "LetThrough"
	// AdmitsUnverified means that the rule is not verified, and that no earlier rule refuses the pod.
	AdmitsUnverified Admission = "Unverified"
	// AdmitsOnceExempt means that the pod's exemption has ended, and stays in status.neverRefused until it is verified.
	AdmitsOnceExempt Admission = "OnceExempt"
	// AdmitsWithoutPolicy means that the requirement would refuse, but has no policy in force.
	AdmitsWithoutPolicy Admission = "NoPolicy"
	// AdmitsByAction means that the action is Warn or Audit.
	AdmitsByAction Admission = "Action"

	// Refuses means that none of these applies.
	Refuses Admission = "Refuses"
)

// Violator is a new pod, or a Deployment, that asks for a sidecar and lacks it.
type Violator struct {
	Object    cel.Object
	Namespace *cel.Namespace
	// PodLabels are the object's, or those of a Deployment's template.
	PodLabels cel.Pairs
	// StandsAlone is as in Pod.StandsAlone.
	StandsAlone bool
	// Report is that of its workload, or nil.
	Report *v1alpha1.SidecarReportStatus
}

// Admission tells what a requirement's policy does with a violator. It takes the policy's tests in their order.
func (rs *Requirements) Admission(r *Requirement, v Violator) Admission {
	rule := r.Rule()
	switch {
	case rule.Action() == v1alpha1.ActionDisabled && !r.Denies():
		return AdmitsAll
	case v.Namespace.SparingLabel() != "":
		return AdmitsByLabel
	case r.Spec().RefusesOnlyRetried() && v.StandsAlone:
		return AdmitsStandalone
	case rs.current.Include(v.Namespace.Name, v.PodLabels):
		return AdmitsExempt
	case r.Spec().GiveWayAfter() > 0 && IsLetThrough(v.Report, r.Name):
		return AdmitsLetThrough
	case r.Denies() && !rs.Tolerates(r, v.Object, v.PodLabels, v.Namespace):
		return Refuses
	case rule.Verifying():
		return AdmitsUnverified
	case r.Denies():
		return AdmitsOnceExempt
	case rule.Action() == v1alpha1.ActionDeny:
		return AdmitsWithoutPolicy
	}
	return AdmitsByAction
}

// Spares tells whether no policy refuses a pod with these labels, whatever it lacks.
func (rs *Requirements) Spares(namespace *cel.Namespace, labels cel.Pairs) bool {
	return namespace.SparingLabel() != "" || rs.current.Include(namespace.Name, labels)
}

// Tolerates tells whether a requirement that denies admits a violator, since nothing has verified that it may be
// refused: the rule was edited, or an exemption has ended. podLabels are the object's, or those of a Deployment's template.
func (rs *Requirements) Tolerates(r *Requirement, object cel.Object, podLabels cel.Pairs, namespace *cel.Namespace) bool {
	return rs.ended[r.Name].Include(namespace.Name, podLabels) || r.Rule().Tolerates(object, namespace)
}
