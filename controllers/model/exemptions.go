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
	// current has both, and calledOnly the second.
	current, calledOnly cel.Exemptions
	// ended has, by requirement, the exemptions that have ended. Their pods are admitted until they are verified.
	ended map[string]cel.Exemptions
}

// exempt works out the exemptions, and tells whether they differ from the earlier ones.
func (rs *Requirements) exempt(declared, called []cel.Exemption, earlier exemptions) (differ bool) {
	rs.exemptions = exemptions{declared, called, earlier.current, earlier.calledOnly, map[string]cel.Exemptions{}}
	if !slices.Equal(declared, earlier.declared) || !slices.Equal(called, earlier.called) {
		rs.current, rs.calledOnly = cel.NewExemptions(declared, called), cel.NewExemptions(called)
	}
	for _, r := range rs.Active {
		if r.Spec().Admission.Action != v1alpha1.ActionDenyOnceVerified || !r.Denies() {
			continue
		}
		if ended := rs.current.Lacking(r.NeverRefused); len(ended) > 0 {
			rs.ended[r.Name] = cel.NewExemptions(ended)
		}
	}
	return !rs.current.Equal(earlier.current) || !rs.calledOnly.Equal(earlier.calledOnly) || !maps.EqualFunc(rs.ended, earlier.ended, cel.Exemptions.Equal)
}

// WithCalled returns the requirements with these pods exempt, as those that the API server calls. It is rs itself if nothing changes.
func (rs *Requirements) WithCalled(pods []cel.Exemption) *Requirements {
	if slices.Equal(rs.called, pods) {
		return rs
	}
	next := *rs
	if next.exempt(rs.declared, pods, rs.exemptions) {
		next.rebase()
	}
	return &next
}

// Calls tells whether the API server calls a pod, as a webhook or an aggregated API.
func (rs *Requirements) Calls(namespace string, podLabels cel.Pairs) bool {
	return rs.calledOnly.Include(namespace, podLabels)
}

// Exemptions are those of every requirement.
func (rs *Requirements) Exemptions() cel.Exemptions { return rs.current }

// Ended are the exemptions that a requirement keeps until it has verified their pods.
func (rs *Requirements) Ended(requirement string) cel.Exemptions { return rs.ended[requirement] }

// ExemptionsWith adds some that have ended to the exemptions.
func (rs *Requirements) ExemptionsWith(ended []cel.Exemption) cel.Exemptions {
	if len(ended) == 0 {
		return rs.current
	}
	return cel.NewExemptions(rs.current.List(), ended)
}

// ExemptAlike tells whether a requirement has the same exemptions in both.
func (rs *Requirements) ExemptAlike(other *Requirements, requirement string) bool {
	return rs.current.Equal(other.current) && rs.ended[requirement].Equal(other.ended[requirement])
}
