package heal

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// together returns the ready violators that go at once, of those that are given in their order.
// That is the first whose replacement has room, and more only where its own budget and slow start allow them.
func (c *candidate) together(ready []*compliance.Pod, all []*model.Budget, p *placer) []*compliance.Pod {
	if len(ready) == 0 {
		return nil
	}
	first := p.firstWithRoom(ready)
	if first < 0 {
		return ready[:1:1]
	}
	victims, budgets := []*compliance.Pod{ready[first]}, budgetsOf(ready[first], all)
	if len(budgets) != 1 || !c.mayLoseSeveral() {
		return victims
	}
	budget := budgets[0]
	serving := c.Count(func(pod *compliance.Pod) bool { return budget.Selector.Matches(pod.View.Labels) && c.Available(pod) })
	if budget.Healthy > serving { // it is shared with other workloads, or its status trails
		return victims
	}
	most := c.evictable(min(budget.Allowed, serving-max(1, budget.Desired), maxVictims))
	for _, pod := range ready[first+1:] {
		if int32(len(victims)) >= most {
			break
		}
		if slices.Equal(budgetsOf(pod, all), budgets) && p.fitsItsOwnNode(pod, victims) {
			victims = append(victims, pod)
		}
	}
	return victims
}

func (c *candidate) mayLoseSeveral() bool {
	// An ordered StatefulSet would bring them back one by one.
	ordered := c.owner.Rollout != nil && c.owner.Rollout.Ordered
	return !ordered && !c.owner.Operator && c.flapping.requirement == "" && c.record.Failures == 0
}
