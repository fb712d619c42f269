package heal

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// A budget's status trails its pods, so a refusal shorter than budgetLag is not worth a word. Where the pods show
// that it trails, it gets longer: Kubernetes counts a pod that is back under its old name as evicted for two minutes.
const budgetLag, provenBudgetLag = 2 * time.Second, 150 * time.Second

func budgetCatchingUp(c *candidate, ch *choice) objection {
	last, lag := c.lastAttempt(), budgetLag
	if ch.refusal.trails {
		lag = provenBudgetLag
	}
	if !ch.refused() || ch.refusal.overlap || ch.last || last == nil || last.Outcome != v1alpha1.OutcomeHealed || !c.Now.Before(last.FinishedAt.Add(lag)) {
		return none
	}
	return because("%s", c.underWay(last).Message).until(last.FinishedAt.Add(lag))
}

func breaksBudget(c *candidate, ch *choice) objection {
	switch {
	case ch.restarts():
		return c.rolloutLeavesNoPod(ch).and(c.rolloutBreaksBudget(ch))
	case !ch.refused():
		return none
	case ch.awaitedPods.applies():
		return because("%s %s", ch.refusal.cause, ch.awaitedPods.message)
	}
	next := cmp.Or(ch.refusal.next, "Allow one disruption in the budget, or add a replica.")
	if c.mode() == v1alpha1.ModeAuto && c.GroupKind != model.KindDeployment && !ch.refusal.final && !ch.refusal.overlap {
		next = onlyDeploymentsSurge + " " + next
	}
	return because("%s %s", ch.refusal.cause, next)
}

// budgetRefusal is why the Eviction API would refuse, and the way out where it is not the usual one.
type budgetRefusal struct {
	cause, next string
	// overlap is for two budgets on one pod, final for a refusal that a restart must not get round.
	overlap, final bool
	// trails tells that enough pods are ready, and the budget has yet to count them again.
	trails bool
	// ends is when the eviction is tried again, after a refusal that could not be foreseen.
	ends time.Time
}

// budgetsAdmit foresees the Eviction API's answers, so that a refusal costs no
// write and can be explained. The API server still has the last word.
func (f *facts) budgetsAdmit(pods []*compliance.Pod, all []*model.Budget) (admitted []*compliance.Pod, refusal budgetRefusal) {
	if rejection := f.rejections[v1alpha1.HealingEvict]; f.Now.Before(rejection.until) {
		return nil, budgetRefusal{
			cause: "The API server refused the eviction: " + text.Quote(rejection.message) + ".",
			next:  "Remove that obstacle; it is tried again in a while.", final: true, ends: rejection.until,
		}
	}
	used := map[*model.Budget]int32{}
	for _, pod := range pods {
		budgets := budgetsOf(pod, all)
		switch {
		case pod.Pending || len(budgets) == 0:
			admitted = append(admitted, pod)
		case len(budgets) > 1:
			refusal = budgetRefusal{
				cause: fmt.Sprintf("Pod %s falls under PodDisruptionBudgets %s and %s, and Kubernetes evicts no pod that has more than one.", pod.Name, budgets[0].Name, budgets[1].Name),
				next:  "Narrow their selectors so that only one applies.", overlap: true,
			}
		case !pod.Ready && budgets[0].AlwaysAllowUnready:
			admitted = append(admitted, pod)
		case budgets[0].Failure != "":
			refusal = budgetRefusal{cause: cannotCount(budgets[0]), next: mendBudget, final: f.anyReady()}
		case !pod.Ready && budgets[0].Desired > 0 && budgets[0].Healthy >= budgets[0].Desired:
			admitted = append(admitted, pod)
		case budgets[0].Observed && used[budgets[0]] < budgets[0].Allowed:
			used[budgets[0]]++
			admitted = append(admitted, pod)
		case !pod.Ready:
			refusal = budgetRefusal{
				cause: fmt.Sprintf("PodDisruptionBudget %s has so few healthy pods that it refuses even the eviction of an unready one.", budgets[0].Name),
				next:  "Set its unhealthyPodEvictionPolicy to AlwaysAllow.",
			}
		default:
			refusal = budgetRefusal{
				cause:  fmt.Sprintf("PodDisruptionBudget %s allows no disruption.", budgets[0].Name),
				trails: max(f.readyUnder(budgets[0]), budgets[0].Healthy) > budgets[0].Desired,
			}
		}
	}
	return admitted, refusal
}

const mendBudget = "Correct the budget, and healing goes on by itself."

func cannotCount(budget *model.Budget) string {
	return fmt.Sprintf("Kubernetes cannot count the pods of PodDisruptionBudget %s, so it allows nothing: %s.", budget.Name, text.Quote(budget.Failure))
}

func (f *facts) readyUnder(budget *model.Budget) int32 {
	return f.Count(func(pod *compliance.Pod) bool { return pod.Ready && budget.Selector.Matches(pod.View.Labels) })
}

func budgetsOf(pod *compliance.Pod, all []*model.Budget) (budgets []*model.Budget) {
	for _, budget := range all {
		if budget.Selector.Matches(pod.View.Labels) {
			budgets = append(budgets, budget)
		}
	}
	return budgets
}

// budgetAbove returns a budget that would not be met with only so many of the workload's pods available.
func (f *facts) budgetAbove(kept int32) *model.Budget {
	for _, budget := range f.BudgetsOfPods() {
		// A budget may span several workloads.
		elsewhere := max(0, budget.Healthy-f.readyUnder(budget))
		if !budget.Trusted() || kept+elsewhere < budget.Desired {
			return budget
		}
	}
	return nil
}
