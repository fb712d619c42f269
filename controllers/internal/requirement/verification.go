package requirement

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/policy"
	"github.com/sidecarguard/sidecarguard/controllers/internal/text"
)

// maxNamed bounds the workloads that the Ready condition names.
const maxNamed = 10

// verified tells whether the rule in force may now begin to refuse by itself.
func (f facts) verified() bool {
	return f.judged && f.ProbesToVerify() && f.ready.Enforced == f.Rule() &&
		f.verification.GetSidecar > 0 && f.verification.Unverified() == 0 && !f.injector.NotInjecting && !f.injector.Intermittent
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
