package requirement

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/policy"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	// maxNamed bounds the workloads that the Ready condition names.
	maxNamed = 10
	// progressDelay is how long that condition may name workloads whose probes have answered since.
	progressDelay = 5 * time.Second
)

// onlyProgress tells that a status differs from the stored one just in the probes that verification still waits for.
func (f facts) onlyProgress(was, status *v1alpha1.SidecarRequirementStatus) bool {
	same := was.DeepCopy()
	old, ready := meta.FindStatusCondition(same.Conditions, v1alpha1.ConditionReady), meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
	if old == nil || len(f.verification.AwaitProbe) == 0 || len(f.verification.WouldBeBlocked) > 0 || old.Message == ready.Message {
		return false
	}
	old.Message = ready.Message
	return equality.Semantic.DeepEqual(same, status)
}

// verified tells whether the rule in force may now begin to refuse by itself.
func (f facts) verified() bool {
	return f.verificationWhole && f.ProbesToVerify() && f.ready.Enforced == f.Rule() &&
		f.verification.GetSidecar > 0 && f.verification.Unverified() == 0 && !f.injector.NotInjecting && !f.injector.Intermittent
}

func (f facts) ended() []cel.Exemption { return f.all.Ended(f.Name).List() }

// unverifiedExemptions returns those that have ended, in namespaces where a workload has yet to be seen to get the sidecar.
// The policy follows the status in this too.
func (f facts) unverifiedExemptions() []cel.Exemption {
	if !f.verificationWhole || f.Suspended || f.Verifying() && !f.ProbesToVerify() {
		return f.ended()
	}
	held := sets.New[string]()
	for _, workload := range slices.Concat(f.verification.WouldBeBlocked, f.verification.AwaitProbe) {
		held.Insert(workload.Namespace)
	}
	return slices.DeleteFunc(slices.Clone(f.ended()), func(e cel.Exemption) bool { return !held.Has(cel.NamespaceOf(e)) })
}

// announceRefusing tells of a requirement that has begun to refuse, or to refuse more since that was verified.
func (r *Reconciler) announceRefusing(ctx context.Context, was *v1alpha1.SidecarRequirementStatus, object *v1alpha1.SidecarRequirement) {
	reason := func(status *v1alpha1.SidecarRequirementStatus) string {
		return ptr.Deref(meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady), metav1.Condition{}).Reason
	}
	verified := reason(was) == v1alpha1.ReasonVerifying && reason(&object.Status) == v1alpha1.ReasonEnforcing
	if object.Status.AdmissionAction != v1alpha1.ActionDeny || was.AdmissionAction == v1alpha1.ActionDeny && !verified {
		return
	}
	note := "The requirement now refuses what asks for the sidecar and lacks it."
	if verified {
		note = "Every workload was seen to get the sidecar. " + note
	}
	r.Recorder.Eventf(object, nil, corev1.EventTypeNormal, v1alpha1.ReasonEnforcing, "Refuse", "%s", note)
	log.FromContext(ctx).Info("Now refusing", "action", object.Spec.Admission.Action, "generation", object.Generation)
}

// nextLastDenySpec is how a verified rule comes to refuse: the policy follows the status, so a new leader finds the same.
func nextLastDenySpec(status *v1alpha1.SidecarRequirementStatus, f facts) string {
	switch rule := f.ready.Enforced; {
	case rule == nil:
	case f.verified():
		return model.EncodeSpec(rule.Spec())
	case rule.Action() != v1alpha1.ActionDeny:
		return "" // whoever has stopped refusing does not start again unverified
	case !rule.Verifying():
		return model.EncodeSpec(rule.Spec())
	}
	return model.LastDenySpec(status)
}

// nextAdmissionAction keeps the earlier action until the API server has had time to load another.
func nextAdmissionAction(status *v1alpha1.SidecarRequirementStatus, f facts) v1alpha1.AdmissionAction {
	switch {
	case f.ready.Unenforced, f.ready.Reason == v1alpha1.ReasonInjectionUnsupported:
		return v1alpha1.ActionDisabled
	case f.ready.Enforced == nil, f.ready.Loading:
		return status.AdmissionAction
	}
	return f.ready.Enforced.Action()
}

// withVerification adds to the policy's readiness what verification waits for.
func withVerification(object *v1alpha1.SidecarRequirement, f facts) policy.Outcome {
	ready, old := f.ready, meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	wasVerifying := old != nil && old.ObservedGeneration == object.Generation && old.Reason == v1alpha1.ReasonVerifying
	switch {
	case wasVerifying && ready.Applied && ready.Loading && !f.Verifying():
		// Ready never depends on workloads, so it stays true while they bring Deny about.
		ready.Reason, ready.Message = v1alpha1.ReasonVerifying, "Every workload gets its sidecar. Waiting for the API server to load the change."
	case ready.Reason == v1alpha1.ReasonEnforcing && len(f.ended()) > 0 && (f.verification.Unverified() > 0 || wasVerifying):
		ready.Reason = v1alpha1.ReasonVerifying
		ready.Message += " An exemption has ended. Its pods are refused only once they are seen to get the sidecar. " + f.verificationWaitsFor()
	case ready.Reason != v1alpha1.ReasonVerifying:
	case wasVerifying && !f.judged:
		ready.Message = old.Message
	default:
		ready.Message += " " + f.verificationWaitsFor()
	}
	return ready
}

func (f facts) verificationWaitsFor() string {
	switch v := f.verification; {
	case len(v.WouldBeBlocked) > 0:
		return fmt.Sprintf("Deny would block %s: %s. Get the injector to inject them, correct the requirement, or exclude them from it.",
			text.Count(len(v.WouldBeBlocked), "workload"), names(v.WouldBeBlocked))
	case len(v.AwaitProbe) > 0:
		// Only the last few are named, or each answer would be a write.
		if len(v.AwaitProbe) <= maxNamed {
			return "No probe has answered yet for " + names(v.AwaitProbe) + "."
		}
	case f.judged && f.ProbesToVerify() && v.GetSidecar == 0:
		return "No workload has been seen to get the sidecar yet."
	case f.injector.NotInjecting, f.injector.Intermittent:
		return "The injector is not injecting now."
	}
	return "The workloads are being probed."
}

func names(workloads []model.Ref) string {
	var shown []string
	for _, w := range workloads[:min(len(workloads), maxNamed)] {
		shown = append(shown, text.Clip(w.Kind+" "+w.Namespace+"/"+w.Name, 400))
	}
	if more := len(workloads) - len(shown); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(shown, ", "), more)
	}
	return strings.Join(shown, ", ")
}
