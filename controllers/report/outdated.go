package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// outdatedValues puts those first that a pod contradicts, since a new leader must not replace pods for them.
func outdatedValues(r *compliance.Result) []v1alpha1.OutdatedValue {
	values := slices.Clone(r.OutdatedValues)
	slices.SortStableFunc(values, func(a, b v1alpha1.OutdatedValue) int { return cmp.Compare(b.ContradictedBy, a.ContradictedBy) })
	return values[:min(model.MaxValues, len(values))]
}

// outdated gives the names of values, and never a value.
func outdated(r *compliance.Result, where string) (message string) {
	name := r.Requirement.Name
	if len(r.OutdatedContainers) > 0 {
		c := r.OutdatedContainers[0]
		message = fmt.Sprintf("Container %s of SidecarRequirement %s is outdated in %s: it runs %s, and a new pod would get %s.", c.Name, name, where, c.RunningImage, c.CurrentImage)
	}
	if len(r.OutdatedValues) == 0 {
		return message
	}
	names := make([]string, len(r.OutdatedValues))
	for i, value := range r.OutdatedValues {
		names[i] = model.NameOf(value).String()
	}
	if message == "" {
		message = fmt.Sprintf("What the injector of SidecarRequirement %s added is outdated in %s.", name, where)
	}
	return message + " A new pod would differ in " + text.List(names) + "."
}

// notCompared leaves out a refusal's own words, which change with each pod that a quota counts.
func notCompared(r *compliance.Result) string {
	unknown := "It is not known whether a pod is outdated under SidecarRequirement " + r.Requirement.Name + "."
	if len(r.OutdatedValues) > 0 {
		first := outdatedValues(r)[0]
		return text.Sentences(unknown, cmp.Or(r.Contradiction(first),
			"Pods of an older revision differ from a new pod in "+model.NameOf(first).String()+", which has changed since they were created. Finish the rollout, or replace them."))
	}
	return text.Sentences(unknown, "The dry run of a new pod is refused, as by a full quota, or keeps failing. `sidecarguard plan` says why.")
}

func (f Findings) restless() (notes []string) {
	for _, r := range f.Results {
		if len(r.Restless) == 0 {
			continue
		}
		var names []string
		for _, name := range r.Restless {
			names = model.AddName(names, name.String())
		}
		notes = append(notes, fmt.Sprintf("SidecarRequirement %s does not compare what keeps changing from one probe to the next: %s.", r.Requirement.Name, text.List(names)))
	}
	return notes
}
