package heal

import (
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// latestRefusal is why the owner's latest try at a pod failed, if it did. An Event outlives the trouble that it tells of.
func (o *shortOwner) latestRefusal() model.LatestRefusal {
	event, found := o.LatestRefusals[o.Owner.UID]
	switch traits := o.Owner.Traits(); {
	case !found,
		traits.Eager && o.Owner.Refusal == "",
		slices.ContainsFunc(o.Pods, func(p *compliance.Pod) bool { return p.Owner == o.Owner && p.Created.Time().After(event.At) }),
		// A Job's pod may have come and gone since.
		traits.Transient && len(o.state.blockedBy) == 0 && event.At.Before(o.state.since.Add(-missingPatience)):
		return model.LatestRefusal{Refusal: o.Owner.Refusal}
	}
	return event
}

// heedRefusal keeps an owner blocked whose latest refusal names our policy, whatever its probe
// shows. One that is refused between two good probes contradicts them.
func (o *shortOwner) heedRefusal(probe model.ProbeResult) {
	s, latest := &o.state, o.latestRefusal()
	if s.goodSince.IsZero() {
		s.goodSince = probe.Ended
	}
	name := latest.Requirement()
	if !slices.Contains(o.Deniers, name) {
		s.refusedBy, s.despiteProbe = time.Time{}, ""
		return
	}
	s.blockedBy = addName(slices.Clone(s.blockedBy), name)
	if s.refusedBy.IsZero() && latest.At.After(s.goodSince) {
		s.refusedBy = latest.At.Add(time.Second) // an Event keeps whole seconds
	}
	if !s.refusedBy.IsZero() && !probe.Began.Before(s.refusedBy) {
		s.despiteProbe = name
	}
}

// realPodsRefused holds healing while a good probe is known to promise nothing.
func realPodsRefused(c *candidate) string {
	for _, name := range c.request.Requirements() {
		if c.Injectors[name].Contradiction == model.PodsRefused {
			return fmt.Sprintf("Probes get the sidecar of SidecarRequirement %s, but real pods are refused because they lack it. A replacement might be refused too, so nothing is disrupted until they are admitted. %s",
				name, model.ContradictionNextStep)
		}
	}
	return ""
}
