package heal

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// lacksSidecar says which sidecar the probe lacks, one of the preferred if it can.
func (c *candidate) lacksSidecar(preferred []string) objection {
	return objection{message: text.Sentences(c.copied(), c.NotInjecting(c.probe, preferred, "Nothing is disrupted until that is fixed."))}
}

// copied says which of an operator's pods the probe was of.
func (c *candidate) copied() string {
	if !c.owner.Operator {
		return ""
	}
	return "A copy of pod " + c.violations[0].pod.Name + " was tried."
}

// probeIsOut blames nobody, since a slow injector still works.
func probeIsOut(c *candidate) objection {
	if c.probe.Outcome != model.Pending {
		return none
	}
	return because(observed.Unanswered).untilProbe(anyAnswer)
}

func probeUnanswered(c *candidate) objection {
	switch c.probe.Outcome {
	case model.Pending:
		if !c.AnyInjectorFails() {
			return none
		}
		return probeIsOut(c)
	case model.Failed:
		return because("The probe of the injector failed, and will be repeated: %s. Nothing is disrupted until one succeeds.", text.Quote(c.probe.Detail))
	case model.Outage:
		return c.lacksSidecar(c.wants)
	default:
		return none
	}
}

// wouldBeDenied is for a replacement that any of our policies would refuse.
func wouldBeDenied(c *candidate) objection {
	var denied []string
	for name := range c.probe.Lacking {
		if c.Requirements().IsActive(name) && c.Requirements().Get(name).Denies() && c.probe.RefusedUnder(name) {
			denied = model.AddName(denied, name)
		}
	}
	if len(denied) == 0 {
		return none
	}
	return c.lacksSidecar(denied).untilProbe(otherAnswer)
}

func notInjected(c *candidate, v violation) objection {
	if !c.probe.Lacks(v.Requirement.Name) {
		return none
	}
	return c.lacksSidecar(c.wants)
}

func probeRefused(c *candidate) objection {
	switch {
	case c.probe.Outcome != model.Refused:
		return none
	case c.probe.ByRule:
		return because("An admission rule refuses the probe, and may refuse a replacement pod too: %s. Remove that obstacle, or exempt the controller's dry runs from the rule. Healing then goes on by itself.", text.Quote(c.probe.Detail))
	}
	return objection{message: text.Sentences(c.copied(), "A replacement pod would be refused: "+text.Quote(c.probe.Detail)+". Remove that obstacle, and healing goes on by itself.")}
}

// replacementDoesNotAsk is for a live pod that asks for other names than its template does. One of another revision may rightly differ.
func replacementDoesNotAsk(c *candidate, v violation) objection {
	sidecars, present := c.probe.Present[v.Requirement.Name]
	gained := func(name string) bool {
		_, required := sidecars[name]
		image, added := c.probe.Containers[name]
		return required || added && !v.Requirement.IsPlaceholder(image)
	}
	if present && (!v.Missing() || v.pod == nil || v.pod.OldRevision || v.Requirement.Rule().AnyOf() || slices.ContainsFunc(v.Names, gained)) {
		return none
	}
	return because("The running pods ask for the sidecar of SidecarRequirement %s, but a replacement would not, and so would not get it. Add the annotation or label that asks to the template of %s, or take it off the pods.",
		v.Requirement.Name, c.Ref).untilProbe(otherAnswer)
}

func wouldLoseContainer(c *candidate, v violation) objection {
	if v.pod == nil {
		return none
	}
	return losesContainer(c, v.pod)
}

// losesContainer looks for a container that the pod has and the probe's pod has
// not. Of another revision only guarded sidecars count, since its own containers may differ.
func losesContainer(c *candidate, pod *compliance.Pod) objection {
	if lost := losesMark(c, pod); lost.applies() {
		return lost
	}
	for name := range pod.View.Images() {
		if _, kept := c.probe.Containers[name]; kept {
			continue
		}
		guarded := slices.ContainsFunc(pod.Verdicts, func(v model.NamedVerdict) bool {
			return v.Outcome != cel.Failed && slices.Contains(v.Required, name)
		})
		if guarded || !pod.OldRevision {
			return because("The replacement of pod %s would lack container %q, which it has now. Check the injector that adds it. If that injector serves only Kubernetes' own controllers, give it a SidecarRequirement with injector.probe Canary. If the container was dropped on purpose, restart the workload.",
				pod.Name, name).untilProbe(otherAnswer)
		}
	}
	return none
}

// losesMark looks for a requiredAnyOf that the pod meets and the probe's pod does not. No list of containers shows that.
func losesMark(c *candidate, pod *compliance.Pod) objection {
	for _, v := range pod.Verdicts {
		if v.Outcome == cel.Compliant && c.probe.Lacks(v.Requirement) && c.Requirements().Get(v.Requirement).Rule().AnyOf() {
			return because("The replacement of pod %s would lack %s, which it has now and SidecarRequirement %s requires. Check the webhook that adds it. Healing then goes on by itself.",
				pod.Name, text.List(v.Required), v.Requirement).untilProbe(otherAnswer)
		}
	}
	return none
}
