package heal

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// verifyInterval keeps a result from growing old while another workload holds verification up.
	verifyInterval = time.Hour
	// Once this many probes in a row agree, and the last is recent, a namespace that keeps changing no longer holds verification up.
	steadyProbes, steadyFor = 3, time.Minute
)

// planVerification tells, for each requirement that has yet to verify the workload, whether Deny would block it.
func (p *planner) planVerification() {
	for _, target := range []v1alpha1.Target{v1alpha1.TargetPod, v1alpha1.TargetDeployment} {
		// unprobed is what holds where no probe can tell.
		var unprobed []model.Verification
		var wants, optIns []string
		var missedAt time.Time
		for _, result := range p.Results {
			r := result.Requirement
			if r.Spec().Target != target || !r.ProbesToVerify() && !p.exemptionEnded(r) {
				continue
			}
			seen := p.seenOf(r)
			if !seen.worthAProbe {
				p.noteVerification(model.Verification{Requirement: r.Name, Outcome: seen.outcome})
				continue
			}
			unprobed, wants = append(unprobed, model.Verification{Requirement: r.Name, Outcome: seen.outcome}), append(wants, r.Name)
			if missedAt = model.Later(missedAt, seen.missedAt); r.Spec().Annotation != nil {
				optIns = append(optIns, r.Spec().Annotation.Key)
			}
		}
		if len(wants) == 0 {
			continue
		}
		request := p.newRequest(model.ToVerify, p.NextOwner(), false)
		if target == v1alpha1.TargetDeployment {
			request = p.newRequest(model.ToVerify, p.Current, true)
		}
		// Any change of the namespace brings another probe. Only one that is likely to matter voids the last meanwhile.
		changed, relabelled := p.Namespace.Changed(optIns...)
		request.Wants, request.NotBefore, request.Every = wants, model.Later(missedAt, changed), verifyInterval
		p.result.Probes = append(p.result.Probes, request)
		probe, notBefore := p.resultOf(request), missedAt
		if probe.InARow < steadyProbes || relabelled.Sub(probe.Began) > steadyFor {
			notBefore = model.Later(notBefore, relabelled)
		}
		for _, v := range unprobed {
			p.noteVerification(verifiedBy(probe, notBefore, v))
		}
	}
}

// exemptionEnded tells that a requirement which refuses others admits the workload's pods only until they are verified.
func (p *planner) exemptionEnded(r *model.Requirement) bool {
	ended := p.Requirements().Ended(r.Name)
	if len(ended.List()) == 0 || r.Suspended || r.Verifying() {
		return false
	}
	next := p.NextOwner()
	return next != nil && next.Template != nil && ended.Include(p.Namespace.Name, next.Template.Labels)
}

func (p *planner) noteVerification(v model.Verification) {
	if v.Outcome != model.NotCounted {
		p.result.Verifications = append(p.result.Verifications, v)
	}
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
	outcome     model.VerificationOutcome
	worthAProbe bool
	// missedAt is when its newest pod was created, if that lacks the sidecar. It outranks an older probe.
	missedAt time.Time
}

func (p *planner) seenOf(r *model.Requirement) seen {
	next := p.NextOwner()
	hasTemplate := next != nil && next.Template != nil
	if hasTemplate && p.Spared(next.Template) {
		return seen{}
	}
	if r.Spec().Target == v1alpha1.TargetDeployment {
		outcome := verificationOf(p.DeploymentVerdicts(), r.Name)
		return seen{outcome: outcome, worthAProbe: outcome == model.WouldBeBlocked}
	}
	var s seen
	pod := p.newestPod(r.Name)
	if pod != nil {
		if s.outcome = verificationOf(pod.Verdicts, r.Name); s.outcome == model.WouldBeBlocked {
			s.missedAt = pod.CreatedBy()
		}
	}
	probes := r.Spec().Injector.Probe != v1alpha1.ProbeCanary
	switch {
	case !hasTemplate && (pod == nil || !pod.Retried() || p.Spared(pod.View)):
		return seen{} // it will create no pod that could be refused
	case !hasTemplate:
	case p.NeedsInjection(next, r.Name):
		s.worthAProbe = probes
	default:
		// Its pods may be old, or some webhook may add the opt-in. Only a probe can tell.
		s.outcome, s.worthAProbe = model.NotCounted, probes && s.outcome == model.WouldBeBlocked
	}
	return s
}

// newestPod is nil if all are terminating. Of those created in the same second, it is one that lacks the sidecar.
func (p *planner) newestPod(requirement string) (newest *compliance.Pod) {
	for _, pod := range p.Pods {
		switch {
		case pod.Terminating:
		case newest == nil, pod.Created > newest.Created,
			pod.Created == newest.Created && verificationOf(pod.Verdicts, requirement) == model.WouldBeBlocked:
			newest = pod
		}
	}
	return newest
}

func verificationOf(verdicts []model.NamedVerdict, requirement string) model.VerificationOutcome {
	switch i := slices.IndexFunc(verdicts, func(v model.NamedVerdict) bool { return v.Requirement == requirement }); {
	case i < 0:
	case verdicts[i].Outcome == cel.Compliant:
		return model.GetsSidecar
	case verdicts[i].Outcome == cel.Violation:
		return model.WouldBeBlocked
	}
	return model.NotCounted
}
