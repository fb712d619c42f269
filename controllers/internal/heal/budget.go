package heal

import (
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/text"
)

// budgetRefusal is why the Eviction API would refuse, and the way out where it is not the usual one.
type budgetRefusal struct {
	cause, next string
	// overlap is for two budgets on one pod, final for a refusal that a restart must not get round.
	overlap, final bool
}

// budgetsAdmit foresees the Eviction API's answers, so that a refusal costs no
// write and can be explained. The API server still has the last word.
func (p *planner) budgetsAdmit(pods []*compliance.Pod) (admitted []*compliance.Pod, refusal budgetRefusal) {
	if rebuff := p.Rejections[v1alpha1.HealingEvict]; p.Now.Before(rebuff.Until) {
		p.d.requeueAt(rebuff.Until)
		return nil, budgetRefusal{
			cause: "The API server refused the eviction: " + text.Quote(rebuff.Message) + ".",
			next:  "Remove that obstacle; it is tried again in a while.", final: true,
		}
	}
	used := map[*model.Budget]int32{}
	for _, pod := range pods {
		budgets := p.budgetsOf(pod)
		switch {
		case pod.Pending || len(budgets) == 0:
			admitted = append(admitted, pod)
		case len(budgets) > 1:
			refusal = budgetRefusal{
				cause: fmt.Sprintf("Pod %s falls under PodDisruptionBudgets %s and %s, and Kubernetes evicts no pod that has more than one.", pod.Name, budgets[0].Name, budgets[1].Name),
				next:  "Narrow their selectors so that only one applies.", overlap: true,
			}
		case !pod.Ready && (budgets[0].AlwaysAllowUnready || budgets[0].Desired > 0 && budgets[0].Healthy >= budgets[0].Desired):
			admitted = append(admitted, pod)
		case budgets[0].Observed && used[budgets[0]] < budgets[0].Allowed:
			used[budgets[0]]++
			admitted = append(admitted, pod)
		case !pod.Ready:
			refusal = budgetRefusal{
				cause: fmt.Sprintf("PodDisruptionBudget %s has too few healthy pods to let even unready ones go.", budgets[0].Name),
				next:  "Set its unhealthyPodEvictionPolicy to AlwaysAllow.",
			}
		default:
			refusal = budgetRefusal{cause: fmt.Sprintf("PodDisruptionBudget %s allows no disruption.", budgets[0].Name)}
		}
	}
	return admitted, refusal
}

func (s *Situation) budgetsOf(pod *compliance.Pod) (budgets []*model.Budget) {
	for _, budget := range s.Budgets {
		if budget.Selector.Matches(pod.View.Labels) {
			budgets = append(budgets, budget)
		}
	}
	return budgets
}

// budgetBelow returns a budget that would not be met with only floor of the workload's pods available.
func (s *Situation) budgetBelow(floor int32) *model.Budget {
	for _, budget := range s.Budgets {
		covered := func(pod *compliance.Pod) bool { return budget.Selector.Matches(pod.View.Labels) }
		if !slices.ContainsFunc(s.Pods, covered) {
			continue
		}
		// A budget may span several workloads.
		elsewhere := max(0, budget.Healthy-s.count(func(pod *compliance.Pod) bool { return pod.Ready && covered(pod) }))
		if !budget.Observed || floor+elsewhere < budget.Desired {
			return budget
		}
	}
	return nil
}
