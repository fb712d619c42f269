package discover

import (
	"strings"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// require writes a mark into a spec, and names the field.
func require(spec *v1alpha1.SidecarRequirementSpec, m Mark) (field string) {
	if m.Kind == Container && !strings.HasSuffix(m.Name, "*") {
		spec.RequiredContainer.Name = m.Name
		return "requiredContainer"
	}
	spec.RequiredAnyOf = []v1alpha1.Mark{map[Kind]v1alpha1.Mark{Container: {Container: m.Name}, Volume: {Volume: m.Name}, Variable: {Env: m.Name}}[m.Kind]}
	return "requiredAnyOf"
}

// requiredBy lists the marks that a preset would look for on a sample's pod.
func requiredBy(preset *cel.Rule, s *Sample) (marks Marks) {
	// These count whether or not the preset sees the pod ask, which it cannot for an EKS association.
	for _, choice := range preset.Spec().RequiredAnyOf {
		marks = append(marks, Mark{Container, choice.Container}, Mark{Volume, choice.Volume}, Mark{Variable, choice.Env})
	}
	if len(marks) > 0 || preset.Spec().Target != v1alpha1.TargetPod {
		return marks
	}
	return mapped(s.verdict(preset, s.Sent).Missing, func(name string) Mark { return Mark{Container, name} })
}
