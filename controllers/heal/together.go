package heal

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// together returns the ready violators that go at once, of those that are given in
// their order. That is the first alone, unless a proven workload has a budget that allows more.
func (c *candidate) together(ready []*compliance.Pod, all []*model.Budget) (victims []*compliance.Pod, changes time.Time) {
	if len(ready) == 0 {
		return nil, changes
	}
	victims, budgets := ready[:1:1], budgetsOf(ready[0], all)
	if len(budgets) != 1 || !c.mayLoseSeveral() {
		return victims, changes
	}
	for _, r := range c.violated() {
		if p := c.workloadProof(r, c.probe.Present[r.Name]); !p.proven {
			return victims, p.due
		}
	}
	budget := budgets[0]
	covered := func(pod *compliance.Pod) bool { return budget.Selector.Matches(pod.View.Labels) }
	serving := c.Count(func(pod *compliance.Pod) bool { return covered(pod) && c.Available(pod) })
	if budget.Healthy > serving { // it is shared with other workloads, or its status trails
		return victims, changes
	}
	// Pods that are up do not show that a new one can start today, so groups grow only as they come up well.
	most := min(budget.Allowed, serving-max(1, budget.Desired), 2*c.justReplaced())
	for _, pod := range ready[1:] {
		if int32(len(victims)) >= most {
			break
		}
		if slices.Equal(budgetsOf(pod, all), budgets) && c.fitsItsOwnNode(pod) {
			victims = append(victims, pod)
		}
	}
	return victims, changes
}

func (c *candidate) mayLoseSeveral() bool {
	// An ordered StatefulSet would bring them back one by one.
	ordered := c.owner.Rollout != nil && c.owner.Rollout.Ordered
	return !ordered && !c.owner.Operator && c.flapping.requirement == ""
}

// justReplaced counts the ready pods that the last attempt evicted, if that ended well a short while ago.
func (c *candidate) justReplaced() int32 {
	last := c.lastAttempt()
	if last == nil || last.Outcome != v1alpha1.OutcomeHealed || last.Unready || c.Now.Sub(last.FinishedAt.Time) > defaultDeadline {
		return 0
	}
	return int32(len(last.Pods))
}
