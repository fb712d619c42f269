package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// refusalsOf tells what a requirement's own refusals are doing to the cluster.
func refusalsOf(r *v1alpha1.SidecarRequirement, controller cluster.Liveness) (findings []Finding) {
	add := func(reason string, sentences ...string) {
		findings = append(findings, Finding{Severity: SeverityProblem, Reason: reason, Message: strings.Join(sentences, " ")})
	}
	gone, unready := injectorState(r)
	if gone {
		add("InjectorGone", "The injector is not installed, or spec.injector names it wrongly. If it was removed on purpose: kubectl delete sidecarrequirement", r.Name)
	}
	if blocked := int(r.Status.BlockedWorkloads); blocked > 0 {
		sentences := []string{fmt.Sprintf("The requirement refuses the pods of %s.", text.Count(blocked, "workload"))}
		if unready != "" {
			sentences = append(sentences, unready, "Our own refusal may be the cause: if the injector needs a blocked workload in order to start, list that in spec.injector.dependsOn.")
		}
		add(v1alpha1.ReasonCreationBlocked, append(sentences, outlook(r, controller))...)
	}
	for _, w := range r.Status.LetThrough {
		add(v1alpha1.EventLetThrough, fmt.Sprintf("%s in namespace %s was let through without its sidecar at %s, and is not compliant yet (%s).",
			terminal.Workload(w.Kind, w.Name), w.Namespace, w.At.UTC().Format(time.RFC3339), w.Reason))
	}
	if more := int(r.Status.LetThroughWorkloads) - len(r.Status.LetThrough); more > 0 {
		add(v1alpha1.EventLetThrough, fmt.Sprintf("The requirement has also given way to %s.", text.Count(more, "other workload")))
	}
	return findings
}

// injectorState tells whether the injector's Service or webhook is missing, or else gives a sentence if its pods may be unready.
func injectorState(r *v1alpha1.SidecarRequirement) (gone bool, unready string) {
	c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionInjectorAvailable)
	cause := r.Status.Injector.Cause
	switch {
	case c == nil, c.Status != metav1.ConditionFalse:
	case c.Reason == v1alpha1.ReasonServiceNotFound, cause == v1alpha1.CauseWebhookMissing:
		return true, ""
	case cause == v1alpha1.CauseNoEndpoints:
		return false, "The injector has no ready pod."
	case r.Spec.Injector.Service == nil && (cause == v1alpha1.CauseSkipped || cause == v1alpha1.CauseTimedOut):
		return false, "The injector may have no ready pod; with spec.injector.service that would be known."
	}
	return false, ""
}

// outlook says when the requirement gives way.
func outlook(r *v1alpha1.SidecarRequirement, controller cluster.Liveness) string {
	emergency := fmt.Sprintf("To admit a namespace's pods now: kubectl label namespace NAME %s=%s", v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)
	switch after := r.Spec.GiveWayAfter(); {
	case after == 0:
		return "As it is set, it never gives way. " + emergency
	case controller == cluster.Dead:
		return "It cannot give way while no controller runs. " + emergency
	case r.Status.GiveWayAt != nil:
		return fmt.Sprintf("It will give way to the first at %s. %s", r.Status.GiveWayAt.UTC().Format(time.RFC3339), emergency)
	case slices.ContainsFunc(r.Status.LetThrough, func(w v1alpha1.LetThroughWorkload) bool { return w.Reason == v1alpha1.ReasonCreationBlocked }):
		return "It has given way to those named below. If their pods do not come, their Events say what else refuses them. " + emergency
	default:
		return fmt.Sprintf("It will give way to one that has been mostly down for %s while its pods could run. None is due yet, and each report says why. %s", after, emergency)
	}
}
