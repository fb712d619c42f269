package cel

import "github.com/sidecarguard/sidecarguard/api/v1alpha1"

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
	switch action := r.spec.Admission.Action; {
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
	tests := mapped(r.namespaceTests(r.clauses.notManaged), func(t term) expression { return expression{cel: "(" + t.cel + ")"} })
	return all(append([]expression{r.matchCondition(nil)}, tests...)...)
}
