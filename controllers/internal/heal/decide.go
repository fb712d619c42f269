package heal

import (
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/text"
)

// Decide makes the one decision for a workload.
func Decide(s Situation) Decision {
	d := Decision{Record: *s.Record.DeepCopy()}
	pending := s.settle(&d)
	if !s.Violates() {
		return d
	}
	if pending != nil {
		d.conclude([]verdict{s.underWay(pending)})
		return d
	}
	t := newTriage(s.Workload, s.Now)
	verdicts := t.left
	for _, c := range t.candidates {
		p := planner{Situation: &s, triage: t, d: &d, candidate: c, evidence: s.Evidence[c.question.Key()]}
		v := p.decide()
		if d.Action != nil || len(d.Renew) > 0 {
			verdicts = []verdict{v}
			break
		}
		verdicts = append(verdicts, v)
	}
	d.requeueAt(t.requeueAt)
	d.conclude(verdicts)
	return d
}

func (s *Situation) underWay(attempt *v1alpha1.HealingAttempt) verdict {
	switch attempt.Action {
	case v1alpha1.HealingEvict:
		var names []string
		for _, pod := range attempt.Pods {
			names = append(names, pod.Name)
		}
		return because(v1alpha1.ReasonEvicting, "Evicting %s, then waiting until the replacement is available. Nothing needs to be done.", text.List(names))
	case v1alpha1.HealingReinject:
		return because(v1alpha1.ReasonRestarting, "Sending %s through the injector again, which rolls its pods. Nothing needs to be done.", s.Ref)
	default:
		return because(v1alpha1.ReasonRestarting, "Restarting %s, as `kubectl rollout restart` does. Nothing needs to be done.", s.Ref)
	}
}

// planner decides about one candidate. Its checks narrow the candidate down, in the order in which their reasons rank.
type planner struct {
	*Situation
	candidate
	triage   *triage
	d        *Decision
	evidence model.ProbeResult
}

func (p *planner) decide() verdict {
	for _, check := range []func() verdict{p.checkRights, p.checkAnswer, p.checkGain, p.checkLoss, p.checkImages, p.checkBackoff} {
		if v := check(); v.holds() {
			return v
		}
	}
	return p.plan()
}

// requirements lists, by name, those that the remaining violators fail.
func (p *planner) requirements() (list []*model.Requirement) {
	var names []string
	for _, v := range p.violators {
		for _, f := range v.violations {
			names = addName(names, f.Requirement.Name)
		}
	}
	for _, name := range names {
		list = append(list, p.Requirements().Get(name))
	}
	return list
}

// mode is the strongest mode among the requirements.
func (p *planner) mode() v1alpha1.RemediationMode {
	for _, mode := range []v1alpha1.RemediationMode{v1alpha1.ModeAuto, v1alpha1.ModeRestart} {
		if slices.ContainsFunc(p.requirements(), func(r *model.Requirement) bool { return r.Mode() == mode }) {
			return mode
		}
	}
	return v1alpha1.ModeEvict
}

// narrow keeps the violations that pass a test, and tells whether any did. If none did, it changes nothing.
func (p *planner) narrow(keep func(violator, compliance.Violation) bool) bool {
	var kept []violator
	for _, v := range p.violators {
		violations := slices.DeleteFunc(slices.Clone(v.violations), func(f compliance.Violation) bool { return !keep(v, f) })
		if len(violations) > 0 {
			kept = append(kept, violator{v.Pod, violations})
		}
	}
	if len(kept) > 0 {
		p.violators = kept
	}
	return len(kept) > 0
}

func (p *planner) forbidden(action string) verdict {
	p.d.requeueAt(p.Now.Add(model.AccessRecheck))
	return because(v1alpha1.ReasonForbidden,
		"The controller's account may not %s in namespace %s. Grant it that right (a read-only install leaves it out), or replace the pods yourself.", action, p.Ref.Namespace)
}

func (p *planner) checkRights() verdict {
	mode := p.mode()
	switch {
	case !p.MayRestart && (p.question.Reinject || mode == v1alpha1.ModeRestart && p.Root != nil):
		return p.forbidden("patch " + p.String())
	case !p.MayEvict && (mode == v1alpha1.ModeEvict || mode == v1alpha1.ModeAuto && !p.MayRestart):
		return p.forbidden("evict pods")
	case p.evidence.Outcome == model.Forbidden:
		return because(v1alpha1.ReasonForbidden,
			"The controller's account may not probe the injector: %s. Grant it that right (a read-only install leaves it out), or replace the pods yourself.", text.Quote(p.evidence.Detail))
	}
	return verdict{}
}

func (p *planner) checkAnswer() verdict {
	switch e := p.evidence; e.Outcome {
	case model.Pending:
		p.d.Awaiting = e.Began
		return p.awaitProbe()
	case model.Failed:
		return because(v1alpha1.ReasonInjectorUnavailable, "The probe of the injector failed, and will be repeated: %s. Nothing is disrupted until one succeeds.", text.Quote(e.Detail))
	case model.Outage:
		return notInjecting(p.Requirements(), e, p.question.Wants, "Nothing is disrupted until a probe gets the sidecar.")
	case model.Refused:
		return because(v1alpha1.ReasonReplacementRefused, "A replacement pod would be refused: %s. Remove that obstacle, and healing goes on by itself.", text.Quote(e.Detail))
	default:
		return verdict{}
	}
}

var awaiting = verdict{v1alpha1.ReasonInjectorUnavailable, "The injector has not answered a probe yet. Nothing is disrupted until it does; if this lasts, check that it can be reached."}

// notInjecting does not blame an outage, since a healthy injector skips pods too.
func notInjecting(c *model.Requirements, e model.ProbeResult, preferred []string, then string) verdict {
	names := slices.Sorted(maps.Keys(e.Lacking))
	if i := slices.IndexFunc(preferred, e.Lacks); i >= 0 {
		names = preferred[i:]
	}
	r := c.Get(names[0])
	if r == nil || r.Rule() == nil { // deleted since the probe
		return awaiting
	}
	injector, quote := "the injector", ""
	if service := r.Spec().Injector.Service; service != nil {
		injector += " (Service " + service.Namespace + "/" + service.Name + ")"
	}
	if e.Detail != "" {
		quote = ": " + text.Quote(e.Detail)
	}
	return because(v1alpha1.ReasonInjectorUnavailable,
		"A new pod would not get the sidecar that SidecarRequirement %s requires%s. %s Check that %s is running and accepts this workload; its log may say why not.",
		r.Name, quote, then, injector)
}

// checkGain keeps the violations that the replacement would not have, provided that it would be admitted.
func (p *planner) checkGain() verdict {
	const then = "Nothing is disrupted until a probe gets the sidecar."
	var denied []string
	for name := range p.evidence.Lacking {
		if r := p.Requirements().Get(name); r != nil && r.Rule() != nil && r.Denies() {
			denied = addName(denied, name)
		}
	}
	if len(denied) > 0 {
		p.doubt()
		return notInjecting(p.Requirements(), p.evidence, denied, then)
	}
	if p.narrow(p.gains) {
		return verdict{}
	}
	if slices.ContainsFunc(p.question.Wants, p.evidence.Lacks) {
		return notInjecting(p.Requirements(), p.evidence, p.question.Wants, then)
	}
	p.doubt()
	return because(v1alpha1.ReasonOptInChanged,
		"The running pods ask for the sidecar of SidecarRequirement %s, but a replacement would not, and so would not get it. Put the opt-in into the template of %s, or take it off the pods.",
		p.question.Wants[0], p.Ref)
}

// gains tells whether the replacement mends a violation. A live pod may ask for other
// names than its template does; one of another revision may rightly differ.
func (p *planner) gains(v violator, f compliance.Violation) bool {
	added := func(name string) bool { _, ok := p.evidence.Containers[name]; return ok }
	return p.evidence.Has(f.Requirement.Name) && (!f.Missing() || v.Pod == nil || v.OldRevision || slices.ContainsFunc(f.Names, added))
}

func (p *planner) doubt() { p.d.Doubt = append(p.d.Doubt, p.question.Key()) }

// checkLoss keeps the violators that would lose no container.
func (p *planner) checkLoss() verdict {
	if p.narrow(func(v violator, _ compliance.Violation) bool { return v.Pod == nil || p.lost(v.Pod) == "" }) {
		return verdict{}
	}
	return p.wouldLose(p.violators[0].Pod)
}

func (p *planner) wouldLose(pod *compliance.Pod) verdict {
	p.doubt()
	return because(v1alpha1.ReasonInjectorUnavailable,
		"The replacement of pod %s would lack container %q, which it has now. Check the injector that adds it; if that one serves only Kubernetes' own controllers, give it a SidecarRequirement with injector.probe Canary. If the container was dropped on purpose, restart the workload.",
		pod.Name, p.lost(pod))
}

// lost names a container that the pod has and the probe's pod has not. Of
// another revision only guarded sidecars count, since its own containers may differ.
func (p *planner) lost(pod *compliance.Pod) string {
	for name := range pod.View.Images() {
		if _, kept := p.evidence.Containers[name]; kept {
			continue
		}
		guarded := slices.ContainsFunc(pod.Verdicts, func(v model.NamedVerdict) bool {
			return v.Outcome != cel.Failed && slices.Contains(v.Required, name)
		})
		if guarded || !pod.OldRevision {
			return name
		}
	}
	return ""
}

// checkImages puts missing sidecars first, and lets outdated ones through only while the injector's answer is steady.
func (p *planner) checkImages() verdict {
	if p.narrow(func(_ violator, f compliance.Violation) bool { return f.Missing() }) {
		return verdict{}
	}
	for _, r := range p.requirements() {
		until := p.UnsettledUntil[r.Name]
		disputed := !agree(p.Images[r.Name], p.evidence.Present[r.Name])
		if !disputed && !p.Now.Before(until) {
			continue
		}
		if disputed {
			p.d.Dispute = true
			p.doubt()
		} else {
			p.d.requeueAt(until)
		}
		return because(v1alpha1.ReasonInjectorUnavailable,
			"The injector of SidecarRequirement %s answers with more than one image, as it does while it is being upgraded. Healing goes on once its answer is steady.", r.Name)
	}
	kept := func(c v1alpha1.OutdatedContainer) bool { return slices.Contains(p.d.Record.KeptImages, c) }
	if p.narrow(func(_ violator, f compliance.Violation) bool { return slices.ContainsFunc(f.Outdated, not(kept)) }) {
		return verdict{}
	}
	c := p.violators[0].violations[0].Outdated[0]
	return because(v1alpha1.ReasonBackingOff,
		"A replacement got image %s although the probe showed %s, so no more pods are replaced. Either a webhook rewrites images, or the injector was in mid-rollout; delete this report to try again.",
		c.RunningImage, c.CurrentImage)
}

func agree(surveyed, probed model.Images) bool {
	for name, image := range surveyed {
		if !model.SameImage(image, probed[name]) {
			return false
		}
	}
	return true
}

func not[T any](test func(T) bool) func(T) bool { return func(v T) bool { return !test(v) } }

func (p *planner) checkBackoff() verdict {
	if until := p.d.Record.NotBefore; until != nil && p.Now.Before(until.Time) {
		p.d.requeueAt(until.Time)
		return because(v1alpha1.ReasonBackingOff, "%s Healing resumes at %s; a new template, or deleting this report, resumes it at once.", p.lastFailure(), clock(until.Time))
	}
	if p.narrow(func(_ violator, f compliance.Violation) bool { return p.Pace[f.Requirement.Name].StoppedUntil.IsZero() }) {
		return verdict{}
	}
	name := p.violators[0].violations[0].Requirement.Name
	stop := p.Pace[name]
	p.waitFor(name)
	p.d.requeueAt(model.Sooner(stop.StoppedUntil, p.Now.Add(turnRecheck)))
	return because(v1alpha1.ReasonBackingOff,
		"Healing failed in several workloads, so SidecarRequirement %s has stopped until %s, and will then try one at a time. See the attempts in their reports; deleting those reports resumes it at once.",
		name, clock(stop.StoppedUntil))
}

// turnRecheck is a backstop: those that wait for their turn are woken when it comes.
const turnRecheck = 10 * time.Second

func (p *planner) lastFailure() string {
	for _, attempt := range slices.Backward(p.d.Record.Attempts) {
		if attempt.Outcome == v1alpha1.OutcomeFailed {
			return "The last attempt failed: " + attempt.Message
		}
	}
	return "The last attempt failed."
}
