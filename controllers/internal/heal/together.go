package heal

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// together returns the ready violators that go at once, of those that are given in
// their order. That is the first alone, unless a proven workload has a budget that allows more.
func (c *candidate) together(ready []*compliance.Pod) []*compliance.Pod {
	victims, budgets := ready[:1:1], c.budgetsOf(ready[0])
	if len(budgets) != 1 || !c.mayLoseSeveral() {
		return victims
	}
	budget := budgets[0]
	covered := func(pod *compliance.Pod) bool { return budget.Selector.Matches(pod.View.Labels) }
	serving := c.count(func(pod *compliance.Pod) bool { return covered(pod) && c.available(pod) })
	if budget.Healthy > serving { // it is shared with other workloads, or its status trails
		return victims
	}
	// No more are risked than have come up well, so a replacement that cannot run costs little.
	most := min(budget.Allowed, serving-max(1, budget.Desired), c.upWithSidecars())
	for _, pod := range ready[1:] {
		if int32(len(victims)) >= most {
			break
		}
		if slices.Equal(c.budgetsOf(pod), budgets) && c.fitsItsOwnNode(pod) {
			victims = append(victims, pod)
		}
	}
	return victims
}

func (c *candidate) mayLoseSeveral() bool {
	// An ordered StatefulSet would bring them back one by one.
	ordered := c.owner.Rollout != nil && c.owner.Rollout.Ordered
	if ordered || c.owner.Operator || c.result.Record.Failures > 0 {
		return false
	}
	return !slices.ContainsFunc(c.violated(), func(r *model.Requirement) bool { return !c.workloadProven(r, c.probe.Present[r.Name]) })
}

// upWithSidecars counts the available pods that have all the sidecars which a replacement would get.
func (c *candidate) upWithSidecars() int32 {
	violated := c.violated()
	return c.count(func(pod *compliance.Pod) bool {
		return c.available(pod) && !slices.ContainsFunc(violated, func(r *model.Requirement) bool {
			own := c.Sidecars(pod, r)
			return own == nil || !c.probe.Present[r.Name].Within(own)
		})
	})
}
