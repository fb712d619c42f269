package report

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// InTurn lists the workloads that ask for a requirement's sidecar, from the one after last and round again.
func (c *Counts) InTurn(requirement string, last model.Ref) (refs []model.Ref) {
	c.mu.Lock()
	for ref, lines := range c.workloads {
		if slices.ContainsFunc(lines, func(l line) bool { return l.requirement == requirement }) {
			refs = append(refs, ref)
		}
	}
	c.mu.Unlock()
	slices.SortFunc(refs, byName)
	next, found := slices.BinarySearchFunc(refs, last, byName)
	if found {
		next++
	}
	return slices.Concat(refs[next:], refs[:next])
}

// Reasons gives the reason of each workload that is not compliant with a requirement.
func (c *Counts) Reasons(requirement string) map[model.Ref]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	reasons := map[model.Ref]string{}
	if s := c.sums[requirement]; s != nil {
		for ref, l := range s.troubled {
			reasons[ref] = l.reason
		}
	}
	return reasons
}

// Compliant tells whether a workload asks for a requirement's sidecar, and has it.
func (c *Counts) Compliant(requirement string, workload model.Ref) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.workloads[workload], func(l line) bool {
		return l.requirement == requirement && l.reason == v1alpha1.ReasonSidecarPresent
	})
}
