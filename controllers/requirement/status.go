package requirement

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/policy"
	"github.com/sidecarguard/sidecarguard/controllers/report"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// facts is all that a requirement's status is made from.
type facts struct {
	*model.Requirement
	all   *model.Requirements
	ready policy.Outcome
	// summary counts only once every workload has been judged.
	summary report.Summary
	judged  bool
	// verification counts only once it is whole.
	verification      report.Verification
	verificationWhole bool
	injector          model.Injector
	skipped           map[model.Ref]v1alpha1.Cause
	// hadEndpoints tells that this leader has seen its Service with a ready one.
	hadEndpoints bool
	// finishedKnown tells that the pods that finished before this leader's term have been looked at.
	finishedKnown     bool
	certificates      certificates
	admissionDisabled []string
	// accountsForbidden tells that it reads ServiceAccounts, which the controller may not list.
	accountsForbidden bool
	// relisting tells that no workload has been judged for a while.
	relisting bool
}

// counted tells that all whom an outage has hit are known.
func (f facts) counted() bool { return f.judged && f.finishedKnown }

// serviceListed is false while a named Service has yet to be looked up.
func (f facts) serviceListed() bool {
	return f.Rule() == nil || f.Spec().Injector.Service == nil || !f.injector.Service.Since.IsZero()
}

// nextStatus is pure. What a new leader does not know yet stays as the last one left it.
func nextStatus(object *v1alpha1.SidecarRequirement, f facts, now time.Time) v1alpha1.SidecarRequirementStatus {
	status := *object.Status.DeepCopy()
	current := status.ObservedGeneration == object.Generation
	status.ObservedGeneration = object.Generation
	set := func(kind string, c metav1.Condition) {
		c.Type, c.ObservedGeneration, c.LastTransitionTime = kind, object.Generation, metav1.NewTime(now)
		meta.SetStatusCondition(&status.Conditions, c)
	}

	status.LastDenySpec, status.AdmissionAction = nextLastDenySpec(&object.Status, f), nextAdmissionAction(&object.Status, f)
	status.PolicyFrozen = f.ready.Frozen
	f.ready = withVerification(object, f)
	ready, progress := condition(metav1.ConditionFalse, f.ready.Reason, f.ready.Message), v1alpha1.ConditionStalled
	switch f.ready.Reason {
	case v1alpha1.ReasonEnforcing, v1alpha1.ReasonVerifying, v1alpha1.ReasonAdmissionDisabled:
		ready.Status, progress = metav1.ConditionTrue, ""
	case v1alpha1.ReasonPending:
		progress = v1alpha1.ConditionReconciling
	}
	if ready.Status == metav1.ConditionTrue && f.InvalidWindow != nil {
		ready, progress = invalidWindow(f.InvalidWindow), v1alpha1.ConditionStalled
	}
	set(v1alpha1.ConditionReady, ready)
	for _, kind := range []string{v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if kind == progress {
			set(kind, condition(metav1.ConditionTrue, ready.Reason, ready.Message))
		} else {
			meta.RemoveStatusCondition(&status.Conditions, kind)
		}
	}
	if f.ready.Applied {
		status.LastGoodSpec = model.EncodeSpec(&object.Spec)
	}

	status.ExcludedNamespaces, status.NeverRefused = nil, nil
	if f.Rule() != nil {
		status.ExcludedNamespaces, status.NeverRefused = f.Rule().ExcludedNamespaces(), f.all.ExemptionsWith(f.unverifiedExemptions()).List()
	}
	if f.judged || f.Rule() == nil {
		s := f.summary
		status.Workloads, status.ViolatingWorkloads, status.ViolatingPods, status.Violations = s.Workloads, s.ViolatingWorkloads, s.ViolatingPods, s.Violations
		status.BlockedWorkloads, status.GiveWayAt = s.Blocked, model.Timestamp(s.GiveWayAt)
		status.LetThroughWorkloads, status.LetThrough = s.LetThroughWorkloads, s.LetThrough
	}
	switch {
	case progress == v1alpha1.ConditionStalled && ready.Reason != v1alpha1.ReasonInvalidWindow:
		set(v1alpha1.ConditionCompliant, condition(metav1.ConditionUnknown, v1alpha1.ReasonNotReady, "The latest spec cannot be used. See the Ready condition."))
	case f.accountsForbidden:
		set(v1alpha1.ConditionCompliant, condition(metav1.ConditionUnknown, v1alpha1.ReasonNotReady,
			"The controller may not list ServiceAccounts, so it cannot tell which pods ask. Grant its account list and watch on serviceaccounts."))
	case f.relisting:
		set(v1alpha1.ConditionCompliant, condition(metav1.ConditionUnknown, v1alpha1.ReasonNotReady,
			"A requirement reads a further annotation or environment variable, so the controller is listing all pods and their owners again. Reports and healing wait for that. If this lasts, see the controller's log."))
	case f.judged:
		set(v1alpha1.ConditionCompliant, compliant(f.summary))
	case !current:
		set(v1alpha1.ConditionCompliant, condition(metav1.ConditionUnknown, v1alpha1.ReasonNotReady, "The workloads are still being checked."))
	}

	setInjector(&status, f, current, now)
	return status
}

func condition(status metav1.ConditionStatus, reason, message string) metav1.Condition {
	return metav1.Condition{Status: status, Reason: reason, Message: message}
}

func compliant(s report.Summary) metav1.Condition {
	failures := ""
	if s.Failed > 0 {
		failures = fmt.Sprintf("An expression fails on %s, such as %s in namespace %s, whose report has the error.",
			text.Count(s.Failed, "workload"), text.Clean(s.FirstFailed.String()), s.FirstFailed.Namespace)
	}
	switch {
	case s.ViolatingWorkloads > 0:
		first := s.Violations[0]
		pods := ""
		if s.ViolatingPods > 0 { // a blocked workload may have none
			pods = ", with " + text.Count(s.ViolatingPods, "pod")
		}
		message := fmt.Sprintf("Not compliant: %d of %s%s; the first is %s %s in namespace %s (%s). `kubectl get sidecarreports -A` says what is being done.",
			s.ViolatingWorkloads, text.Count(s.Workloads, "workload"), pods, first.Kind, first.Name, first.Namespace, first.Reason)
		if s.LetThroughWorkloads > 0 {
			message += fmt.Sprintf(" The requirement has given way to %s, whose pods it had refused for too long.", text.Count(s.LetThroughWorkloads, "workload"))
		}
		if failures != "" {
			message += " " + failures
		}
		return condition(metav1.ConditionFalse, v1alpha1.ReasonViolationsFound, message)
	case s.Failed > 0:
		return condition(metav1.ConditionUnknown, v1alpha1.ReasonEvaluationFailed, failures)
	case s.NotCompared > 0:
		return condition(metav1.ConditionUnknown, v1alpha1.ReasonNotCompared, fmt.Sprintf("No workload lacks the sidecar. It is not known whether pods are outdated in %s, such as %s in namespace %s, whose report says why.",
			text.Count(s.NotCompared, "workload"), text.Clean(s.FirstNotCompared.String()), s.FirstNotCompared.Namespace))
	}
	return condition(metav1.ConditionTrue, v1alpha1.ReasonAllCompliant, "No workload lacks the sidecar.")
}

// wasInForce tells whether the status says that the API server has loaded this generation's policy.
func wasInForce(object *v1alpha1.SidecarRequirement) bool {
	ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	return object.Status.ObservedGeneration == object.Generation && ready != nil &&
		(ready.Status == metav1.ConditionTrue || ready.Reason == v1alpha1.ReasonInvalidWindow)
}

// invalidWindow is the Ready condition of a requirement whose policy is in force, but whose windows cannot be used.
func invalidWindow(cause error) metav1.Condition {
	return condition(metav1.ConditionFalse, v1alpha1.ReasonInvalidWindow,
		text.Clip(cause.Error(), 2048)+". Nothing is healed until that is corrected. Admission and reports go on.")
}
