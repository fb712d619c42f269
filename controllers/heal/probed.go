package heal

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const (
	untilAProbeSucceeds = "Nothing is disrupted until that is fixed."
	unanswered          = "The injector has not answered a probe yet. Nothing is disrupted until it does; if this lasts, check that it can be reached."
)

func probeUnanswered(c *candidate) string {
	switch c.probe.Outcome {
	case model.Pending:
		return c.awaitProbe(c.probe.Began)
	case model.Failed:
		return fmt.Sprintf("The probe of the injector failed, and will be repeated: %s. Nothing is disrupted until one succeeds.", text.Quote(c.probe.Detail))
	case model.Outage:
		return c.notInjecting(c.probe, c.request.Wants, untilAProbeSucceeds)
	default:
		return ""
	}
}

// awaitProbe keeps a missing sidecar's place in the queue, or an outdated one with a quicker probe would overtake it.
func (c *candidate) awaitProbe(since time.Time) string {
	for _, v := range c.violations {
		if v.Missing() {
			c.waitFor(v.Requirement)
		}
	}
	// The budget has not been asked, so its refusal may still last.
	c.result.State.budgetSince = cmp.Or(c.result.State.budgetSince, c.State.budgetSince)
	c.awaiting = since
	return unanswered
}

// notInjecting does not blame an outage, since a healthy injector skips pods too.
func (p *planner) notInjecting(probe model.ProbeResult, preferred []string, then string) string {
	names := slices.Sorted(maps.Keys(probe.Lacking))
	if i := slices.IndexFunc(preferred, probe.Lacks); i >= 0 {
		names = preferred[i:]
	}
	if !p.Requirements().IsActive(names[0]) { // deleted since the probe
		return unanswered
	}
	r := p.Requirements().Get(names[0])
	if d, found := probe.Causes[r.Name]; found {
		if d.Cause == v1alpha1.CauseSkipped {
			d.Message = "Check that the injector is running and accepts this workload. " + d.Message
		}
		return fmt.Sprintf("A new pod would not get the sidecar that SidecarRequirement %s requires (%s). %s %s", r.Name, d.Cause, d.Message, then)
	}
	injector, quote := "the injector", ""
	if service := r.Spec().Injector.Service; service != nil {
		injector += " (Service " + service.Namespace + "/" + service.Name + ")"
	}
	switch {
	case probe.ByRule:
		quote = ". A canary pod in the controller's namespace did not get it, and a dry run of this workload's pod is refused: " + text.Quote(probe.Detail)
	case probe.Detail != "":
		quote = ": " + text.Quote(probe.Detail)
	}
	return fmt.Sprintf("A new pod would not get the sidecar that SidecarRequirement %s requires%s. %s Check that %s is running and accepts this workload; its log may say why not.",
		r.Name, quote, then, injector)
}

// wouldBeDenied is for a replacement that any of our policies would refuse.
func wouldBeDenied(c *candidate) string {
	var denied []string
	for name := range c.probe.Lacking {
		if c.Requirements().IsActive(name) && c.Requirements().Get(name).Denies() && c.probe.RefusedUnder(name) {
			denied = addName(denied, name)
		}
	}
	if len(denied) == 0 {
		return ""
	}
	c.request.Retry = true
	return c.notInjecting(c.probe, denied, untilAProbeSucceeds)
}

func notInjected(c *candidate, v violation) string {
	if !c.probe.Lacks(v.Requirement.Name) {
		return ""
	}
	return c.notInjecting(c.probe, c.request.Wants, untilAProbeSucceeds)
}

func probeRefused(c *candidate) string {
	switch {
	case c.probe.Outcome != model.Refused:
		return ""
	case c.probe.ByRule:
		return fmt.Sprintf("An admission rule refuses the probe, and may refuse a replacement pod too: %s. Remove that obstacle, or exempt the controller's dry runs from the rule. Healing then goes on by itself.", text.Quote(c.probe.Detail))
	}
	return fmt.Sprintf("A replacement pod would be refused: %s. Remove that obstacle, and healing goes on by itself.", text.Quote(c.probe.Detail))
}

// replacementDoesNotAsk is for a live pod that asks for other names than its template does. One of another revision may rightly differ.
func replacementDoesNotAsk(c *candidate, v violation) string {
	sidecars, present := c.probe.Present[v.Requirement.Name]
	gained := func(name string) bool {
		_, required := sidecars[name]
		image, added := c.probe.Containers[name]
		return required || added && !v.Requirement.IsPlaceholder(image)
	}
	if present && (!v.Missing() || v.pod == nil || v.pod.OldRevision || v.Requirement.Rule().AnyOf() || slices.ContainsFunc(v.Names, gained)) {
		return ""
	}
	c.request.Retry = true
	return fmt.Sprintf("The running pods ask for the sidecar of SidecarRequirement %s, but a replacement would not, and so would not get it. Add the annotation or label that asks to the template of %s, or take it off the pods.",
		v.Requirement.Name, c.Ref)
}

func wouldLoseContainer(c *candidate, v violation) string {
	if v.pod == nil {
		return ""
	}
	return losesContainer(c, v.pod)
}

// losesContainer looks for a container that the pod has and the probe's pod has
// not. Of another revision only guarded sidecars count, since its own containers may differ.
func losesContainer(c *candidate, pod *compliance.Pod) string {
	if lost := losesMark(c, pod); lost != "" {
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
			c.request.Retry = true
			return fmt.Sprintf("The replacement of pod %s would lack container %q, which it has now. Check the injector that adds it. If that injector serves only Kubernetes' own controllers, give it a SidecarRequirement with injector.probe Canary. If the container was dropped on purpose, restart the workload.",
				pod.Name, name)
		}
	}
	return ""
}

// losesMark looks for a requiredAnyOf that the pod meets and the probe's pod does not. No list of containers shows that.
func losesMark(c *candidate, pod *compliance.Pod) string {
	for _, v := range pod.Verdicts {
		if v.Outcome == cel.Compliant && c.probe.Lacks(v.Requirement) && c.Requirements().Get(v.Requirement).Rule().AnyOf() {
			c.request.Retry = true
			return fmt.Sprintf("The replacement of pod %s would lack %s, which it has now and SidecarRequirement %s requires. Check the webhook that adds it. Healing then goes on by itself.",
				pod.Name, text.List(v.Required), v.Requirement)
		}
	}
	return ""
}
