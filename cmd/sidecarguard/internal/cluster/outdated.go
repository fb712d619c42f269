package cluster

import (
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Difference is what makes a sidecar outdated, as plan and explain show it. Fields may be added, but none changes.
type Difference struct {
	Containers []v1alpha1.OutdatedContainer `json:"containers,omitempty"`
	Values     []ValueName                  `json:"values,omitempty"`
}

// ValueName is all that is ever shown of a compared value. That of an annotation has no container.
type ValueName struct {
	Container string `json:"container,omitempty"`
	Name      string `json:"name"`
}

// NewDifference leaves the hashes behind.
func NewDifference(containers []v1alpha1.OutdatedContainer, values []v1alpha1.OutdatedValue) Difference {
	d := Difference{Containers: containers}
	for _, value := range values {
		d.Values = append(d.Values, ValueName(model.NameOf(value)))
	}
	return d
}

// DifferenceOf is what makes a live pod outdated under a requirement: its own sidecar, or its Deployment's.
func DifferenceOf(w *compliance.Workload, pod *compliance.Pod, r *model.Requirement) Difference {
	for _, v := range slices.Concat(pod.Violations, w.Violations) {
		if v.Requirement == r {
			return NewDifference(v.OutdatedContainers, v.OutdatedValues)
		}
	}
	return Difference{}
}

// Empty tells that nothing differs.
func (d Difference) Empty() bool { return len(d.Containers)+len(d.Values) == 0 }

// Phrases has one for each thing that differs.
func (d Difference) Phrases() (phrases []string) {
	for _, c := range d.Containers {
		phrases = append(phrases, fmt.Sprintf("the image of container %s (%s instead of %s)", c.Name, c.RunningImage, c.CurrentImage))
	}
	for _, value := range d.Values {
		phrases = append(phrases, model.ValueName(value).String())
	}
	return phrases
}
