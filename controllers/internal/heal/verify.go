package heal

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// verifyInterval keeps a result from growing old while another workload holds verification up.
const verifyInterval = time.Hour

// planVerification tells, for each requirement that has yet to be verified, whether Deny would block the workload.
func (p *planner) planVerification() {
	for _, target := range []v1alpha1.Target{v1alpha1.TargetPod, v1alpha1.TargetDeployment} {
		// unprobed is what holds where no probe can tell.
		var unprobed []model.Verification
		var wants []string
		var notBefore time.Time
		for _, result := range p.Results {
			r := result.Requirement
			if !r.ProbesToVerify() || r.Spec().Target != target {
				continue
			}
			seen := p.seenOf(r)
			if !seen.worthAProbe {
				p.noteVerification(r.Name, seen.outcome)
				continue
			}
			unprobed, wants = append(unprobed, model.Verification{Requirement: r.Name, Outcome: seen.outcome}), append(wants, r.Name)
			notBefore = model.Later(notBefore, seen.missedAt)
		}
		if len(wants) == 0 {
			continue
		}
		request := p.newRequest(model.ToVerify, p.Current, target == v1alpha1.TargetDeployment)
		request.Wants, request.NotBefore, request.Every = wants, notBefore, verifyInterval
		p.result.Probes = append(p.result.Probes, request)
		for _, v := range unprobed {
			p.noteVerification(v.Requirement, verifiedBy(p.resultOf(request), notBefore, v))
		}
	}
}

func (p *planner) noteVerification(requirement string, outcome model.VerificationOutcome) {
	if outcome != model.NotCounted {
		p.result.Verifications = append(p.result.Verifications, model.Verification{Requirement: requirement, Outcome: outcome})
	}
}

func verifiedBy(probe model.ProbeResult, notBefore time.Time, unprobed model.Verification) model.VerificationOutcome {
	switch {
	case probe.Outcome == model.Forbidden, probe.Outcome == model.Refused && !probe.Has(unprobed.Requirement):
		return unprobed.Outcome
	case probe.Lacks(unprobed.Requirement):
		return model.WouldBeBlocked
	case probe.Outcome == model.Pending, probe.Outcome == model.Failed, probe.Began.Before(notBefore):
		return model.AwaitsProbe
	case probe.Has(unprobed.Requirement):
		return model.GetsSidecar
	}
	return model.NotCounted // as admitted, it does not ask
}

// seen is what a workload shows of one requirement without a probe.
type seen struct {
	outcome     model.VerificationOutcome
	worthAProbe bool
	// missedAt is when its newest pod was created, if that lacks the sidecar. It outranks an older probe.
	missedAt time.Time
}

func (p *planner) seenOf(r *model.Requirement) seen {
	hasTemplate := p.Current != nil && p.Current.Template != nil
	if hasTemplate && p.Spared(p.Current.Template) {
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
	case !hasTemplate && (pod == nil || pod.Controller == nil || p.Spared(pod.View)):
		return seen{} // it will create no pod that could be refused
	case !hasTemplate:
	case p.NeedsInjection(p.Current, r.Name):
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
