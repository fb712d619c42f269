package heal

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

const (
	// verifyInterval keeps a result from growing old while another workload delays verification.
	verifyInterval = time.Hour
	// Once this many probes in a row agree, and the last is recent, a namespace that keeps changing does not delay verification.
	steadyProbes, steadyFor = 3, time.Minute
)

// verify tells, for each requirement that has yet to verify the workload, whether Deny would block it, and which probes that takes.
func verify(f observed.Facts) (verifications []model.Verification, requests []model.ProbeRequest) {
	for _, target := range []v1alpha1.Target{v1alpha1.TargetPod, v1alpha1.TargetDeployment} {
		var toProbe []seen
		for _, result := range f.Results {
			r := result.Requirement
			if r.Spec().Target != target || !r.ProbesToVerify() && !exemptionEnded(f, r) {
				continue
			}
			if s := seenOf(f, r); s.worthAProbe {
				toProbe = append(toProbe, s)
			} else {
				verifications = append(verifications, s.verification())
			}
		}
		if len(toProbe) > 0 {
			probed, request := verifyByProbe(f, target, toProbe)
			verifications, requests = append(verifications, probed...), append(requests, request)
		}
	}
	return slices.DeleteFunc(verifications, func(v model.Verification) bool { return v.Outcome == model.NotCounted }), requests
}

// verifyByProbe makes one probe serve all requirements of a target.
func verifyByProbe(f observed.Facts, target v1alpha1.Target, all []seen) (verifications []model.Verification, request model.ProbeRequest) {
	request = f.NewRequest(model.ToVerify, f.NextOwner(), false)
	if target == v1alpha1.TargetDeployment {
		request = f.NewRequest(model.ToVerify, f.Current, true)
	}
	var optIns []string
	var missedAt time.Time
	for _, s := range all {
		request.Wants, missedAt = append(request.Wants, s.requirement.Name), model.Later(missedAt, s.missedAt)
		if optIn := s.requirement.Spec().Annotation; optIn != nil {
			optIns = append(optIns, optIn.Key)
		}
	}
	// Any change of the namespace brings another probe. Only one that is likely to matter voids the last meanwhile.
	changed, relabelled := f.Namespace.Changed(optIns...)
	request.NotBefore, request.Every = model.Later(missedAt, changed), verifyInterval
	probe, notBefore := f.ResultOf(request), missedAt
	if probe.InARow < steadyProbes || relabelled.Sub(probe.Began) > steadyFor {
		notBefore = model.Later(notBefore, relabelled)
	}
	for _, s := range all {
		verifications = append(verifications, verifiedBy(probe, notBefore, s.verification()))
	}
	return verifications, request
}

// exemptionEnded tells that a requirement which refuses others admits the workload's pods only until they are verified.
func exemptionEnded(f observed.Facts, r *model.Requirement) bool {
	ended := f.Requirements().Ended(r.Name)
	if len(ended.List()) == 0 || r.Suspended || r.Verifying() {
		return false
	}
	next := f.NextOwner()
	return next != nil && next.Template != nil && ended.Include(f.Namespace.Name, next.Template.Labels)
}

func verifiedBy(probe model.ProbeResult, notBefore time.Time, unprobed model.Verification) model.Verification {
	v := model.Verification{Requirement: unprobed.Requirement}
	switch {
	case probe.Outcome == model.Forbidden, probe.Outcome == model.Refused && !probe.Has(v.Requirement):
		return unprobed
	case probe.Lacks(v.Requirement):
		v.Outcome = model.WouldBeBlocked
	case probe.Outcome == model.Pending, probe.Outcome == model.Failed, probe.Began.Before(notBefore):
		v.Outcome = model.AwaitsProbe
	case probe.Has(v.Requirement):
		v.Outcome, v.Probed = model.GetsSidecar, probe.Began
	}
	return v // else, as admitted, it does not ask
}

// seen is what a workload shows of one requirement without a probe.
type seen struct {
	requirement *model.Requirement
	outcome     model.VerificationOutcome
	worthAProbe bool
	// missedAt is when its newest pod was created, if that lacks the sidecar. It outranks an older probe.
	missedAt time.Time
}

func (s seen) verification() model.Verification {
	return model.Verification{Requirement: s.requirement.Name, Outcome: s.outcome}
}

// underDeny tells what Deny would make of an object with this outcome.
func underDeny(outcome cel.Outcome) model.VerificationOutcome {
	switch outcome {
	case cel.Compliant:
		return model.GetsSidecar
	case cel.Violation:
		return model.WouldBeBlocked
	default:
		return model.NotCounted
	}
}

func seenOf(f observed.Facts, r *model.Requirement) seen {
	next := f.NextOwner()
	hasTemplate := next != nil && next.Template != nil
	if hasTemplate && f.Spared(next.Template) {
		return seen{requirement: r}
	}
	if r.Spec().Target == v1alpha1.TargetDeployment {
		outcome := underDeny(f.DeploymentOutcome(r.Name))
		return seen{requirement: r, outcome: outcome, worthAProbe: outcome == model.WouldBeBlocked}
	}
	s := seen{requirement: r}
	pod := f.NewestPod(r.Name)
	if pod != nil {
		s.outcome = underDeny(pod.Outcome(r.Name))
		if s.outcome == model.WouldBeBlocked {
			s.missedAt = pod.CreatedBy()
		}
	}
	probes := r.Spec().Injector.Probe != v1alpha1.ProbeCanary
	switch {
	case !hasTemplate && (pod == nil || pod.StandsAlone() || f.Spared(pod.View)):
		return seen{requirement: r} // it will create no pod that could be refused
	case !hasTemplate:
	case f.NeedsInjection(next, r.Name):
		s.worthAProbe = probes
	default:
		// Its pods may be old, or some webhook may add the opt-in. Only a probe can tell.
		s.outcome, s.worthAProbe = model.NotCounted, probes && s.outcome == model.WouldBeBlocked
	}
	return s
}
