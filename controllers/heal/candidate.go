package heal

import (
	"slices"
	"strings"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// candidate is a direct owner with pods that violate, or a Deployment that itself does. The checks narrow it down.
type candidate struct {
	*planner
	// owner is nil for a pod that stands alone.
	owner      *model.Owner
	reinject   bool
	violations []violation

	request model.ProbeRequest
	probe   model.ProbeResult
	// awaiting is since when its probe has been out.
	awaiting time.Time
	chosen   *choice
}

// violation has no pod where the Deployment itself violates.
type violation struct {
	pod *compliance.Pod
	compliance.Violation
}

func (p *planner) candidates() (candidates []*candidate) {
	add := func(c *candidate) {
		if len(c.violations) > 0 {
			candidates = append(candidates, c)
		}
	}
	deployment := &candidate{planner: p, owner: p.Root, reinject: true}
	for _, v := range p.Violations {
		deployment.violations = append(deployment.violations, violation{nil, v})
	}
	add(deployment)
	for _, set := range p.Sets {
		c := &candidate{planner: p, owner: set.Owner}
		for _, pod := range p.Pods {
			for _, v := range pod.Violations {
				if pod.Owner == set.Owner {
					c.violations = append(c.violations, violation{pod, v})
				}
			}
		}
		add(c)
	}
	return candidates
}

// violators lists the pods of the remaining violations.
func (c *candidate) violators() (pods []*compliance.Pod) {
	for _, v := range c.violations {
		if v.pod != nil {
			pods = append(pods, v.pod)
		}
	}
	return slices.Compact(pods)
}

// violated lists, by name, the requirements of the remaining violations.
func (c *candidate) violated() (list []*model.Requirement) {
	for _, v := range c.violations {
		if !slices.Contains(list, v.Requirement) {
			list = append(list, v.Requirement)
		}
	}
	slices.SortFunc(list, func(a, b *model.Requirement) int { return strings.Compare(a.Name, b.Name) })
	return list
}

func (c *candidate) anyMissing() bool { return slices.ContainsFunc(c.violations, violation.Missing) }

// mode is the strongest mode among the requirements.
func (c *candidate) mode() v1alpha1.RemediationMode {
	violated := c.violated()
	for _, mode := range []v1alpha1.RemediationMode{v1alpha1.ModeAuto, v1alpha1.ModeRestart} {
		if slices.ContainsFunc(violated, func(r *model.Requirement) bool { return r.Mode() == mode }) {
			return mode
		}
	}
	return v1alpha1.ModeEvict
}

// anyPod returns the first message that a test gives for a live pod of the workload.
func (c *candidate) anyPod(holds func(*candidate, *compliance.Pod) string) string {
	for _, pod := range c.Pods {
		if pod.Terminating {
			continue
		}
		if message := holds(c, pod); message != "" {
			return message
		}
	}
	return ""
}

// addName keeps a list sorted and free of repeats.
func addName(names []string, name string) []string {
	if i, found := slices.BinarySearch(names, name); !found {
		return slices.Insert(names, i, name)
	}
	return names
}
