package model

import (
	"maps"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// exemptions are the pods that a set of requirements does not refuse.
type exemptions struct {
	// declared come from the requirements, and called from the Services that the API server calls.
	declared, called []cel.Exemption
	current          cel.Exemptions
	// ended has, by requirement, what is exempt no longer, but is admitted until it is verified.
	ended map[string]cel.Exemptions
}

// exempt works out the exemptions, and tells whether they differ from the earlier ones.
func (c *Requirements) exempt(declared, called []cel.Exemption, earlier exemptions) (differ bool) {
	c.exemptions = exemptions{declared, called, earlier.current, map[string]cel.Exemptions{}}
	if !slices.Equal(declared, earlier.declared) || !slices.Equal(called, earlier.called) {
		c.current = cel.NewExemptions(declared, called)
	}
	for _, r := range c.Active {
		if r.Spec().Admission.Action != v1alpha1.ActionDenyOnceVerified || !r.Denies() {
			continue
		}
		if ended := c.current.Lacking(r.NeverRefused); len(ended) > 0 {
			c.ended[r.Name] = cel.NewExemptions(ended)
		}
	}
	return !c.current.Equal(earlier.current) || !maps.EqualFunc(c.ended, earlier.ended, cel.Exemptions.Equal)
}

// WithCalled returns the requirements as they are where the API server calls these pods: c itself, if they are already.
func (c *Requirements) WithCalled(pods []cel.Exemption) *Requirements {
	if slices.Equal(c.called, pods) {
		return c
	}
	next := *c
	if next.exempt(c.declared, pods, c.exemptions) {
		next.Version = versions.Add(1)
	}
	return &next
}

// Exemptions are those of every requirement.
func (c *Requirements) Exemptions() cel.Exemptions { return c.current }

// Ended are the exemptions that a requirement keeps until it has verified their pods.
func (c *Requirements) Ended(requirement string) cel.Exemptions { return c.ended[requirement] }

// ExemptionsWith adds some that have ended to the exemptions.
func (c *Requirements) ExemptionsWith(ended []cel.Exemption) cel.Exemptions {
	if len(ended) == 0 {
		return c.current
	}
	return cel.NewExemptions(c.current.List(), ended)
}

// ExemptAlike tells whether a requirement has the same exemptions in both.
func (c *Requirements) ExemptAlike(other *Requirements, requirement string) bool {
	return c.current.Equal(other.current) && c.ended[requirement].Equal(other.ended[requirement])
}
