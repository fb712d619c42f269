package cel

import (
	"fmt"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// After returns the rule as it is enforced, given the last one that refused,
// which may be nil. Only under DenyOnceVerified does that make a difference.
func (r *Rule) After(last *Rule) *Rule {
	if r.spec.Admission.Action != v1alpha1.ActionDenyOnceVerified {
		return r
	}
	next := *r
	next.verified, next.last = false, nil
	switch {
	case last == nil:
	case last.spec.Inject != nil && r.spec.Inject == nil: // nothing shows that anyone else adds the sidecar
	case last.violation() == r.violation():
		next.verified = true
	default:
		next.last = last
	}
	return &next
}

// Verifying tells whether the rule has yet to be verified before it refuses by itself.
func (r *Rule) Verifying() bool {
	return r.spec.Admission.Action == v1alpha1.ActionDenyOnceVerified && !r.verified
}

// Action is the action in effect, which is never DenyOnceVerified.
func (r *Rule) Action() v1alpha1.AdmissionAction {
	action := r.spec.Admission.Action
	switch {
	case action != v1alpha1.ActionDenyOnceVerified:
		return action
	case r.verified || r.last != nil:
		return v1alpha1.ActionDeny
	}
	return v1alpha1.ActionWarn
}

// Tolerates tells whether a violator of a changed rule is let through, since the last rule that refused would admit it.
func (r *Rule) Tolerates(object Object, ns *Namespace) bool {
	return r.last != nil && r.last.Evaluate(NewInput(r.spec.Target, object, ns.Name, ns)).Outcome != Violation
}

// violation is the whole verdict as one expression.
func (r *Rule) violation() expression {
	tests := mapped(r.namespaceTests(), func(t term) expression { return expression{cel: "(" + t.cel + ")"} })
	return all(append([]expression{r.matchCondition()}, tests...)...)
}

// retried holds for a pod that its controller would create again: one of a built-in kind, or a custom resource's with restartPolicy Always.
const retried = `object.metadata.?ownerReferences.orValue([]).exists(owner, owner.?controller.orValue(false) && (
owner.apiVersion.split("/")[0] + "/" + owner.kind in ["apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "v1/ReplicationController"] ||
owner.apiVersion.contains("/") && !(owner.apiVersion.split("/")[0] + "/" + owner.kind in ["apps/Deployment", "batch/CronJob"]) &&
object.spec.?restartPolicy.orValue("Always") == "Always"))`

// notSpared returns the further tests that a violator must meet to be refused. They come last, so that no other pod pays for
// them. Each list is a variable, which has a size limit of its own.
func (r *Rule) notSpared(exempt Exemptions, letThrough []string) (tests terms) {
	unless := func(name string, holds []string) {
		for i, test := range holds {
			tests = append(tests, term{fmt.Sprint(name, i+1), expression{cel: not(test)}})
		}
	}
	if r.spec.RefusesOnlyRetried() {
		tests = append(tests, term{"", expression{cel: retried}})
	}
	unless("notExempt", exempt.tests(r.spec.Target))
	if r.spec.GiveWayAfter() > 0 {
		unless("notLetThrough", inLists("object.metadata.?ownerReferences.orValue([]).exists(owner, owner.uid in %s)", sortedSet(letThrough)))
	}
	return tests
}
