// Package model holds the plain values that the other packages share: workloads,
// kinds, compiled requirements and probe results. It has no client.
package model

import (
	"cmp"
	"time"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
)

// Workload is a snapshot of one workload, with the namespace, budgets and nodes that bear on it.
type Workload struct {
	Ref
	APIVersion string
	UID        types.UID
	Namespace  *Namespace
	// Root is nil for a pod that stands alone, and for a foreign owner of ReplicaSets.
	Root *Owner
	// Sets lists the direct owners that have or want pods, newest first.
	Sets []Set
	// Current has the template that the workload's next pods come from. It is nil for a lone pod.
	Current *Owner
	// LatestRefusals has what Events say of its direct owners' tries at a pod. Only the leader knows them.
	LatestRefusals map[types.UID]LatestRefusal
	// Budgets has at least those that cover its pods.
	Budgets []*Budget
	// Quotas are its namespace's.
	Quotas []*Quota
	// Ended has the latest pods of its namespace that were meant to last and were not deleted, but ended, as when a kubelet evicts them.
	Ended []types.UID
	// Top is the highest known owner of this workload and perhaps of others, such as an operator's object. It is zero for a workload that stands alone.
	Top Ref
	// Nodes is empty where they are not known.
	Nodes map[string]*Node
}

// Set is a direct owner with its pods, sorted by name. Owner is nil for a pod that stands alone.
type Set struct {
	Owner *Owner
	Pods  []*Pod
}

// NextOwner has the template of the next pod, or is nil. A paused Deployment goes on with its newest ReplicaSet that wants pods.
func (w *Workload) NextOwner() *Owner {
	if w.Current == nil || w.Current.Rollout == nil || !w.Current.Rollout.Paused {
		return w.Current
	}
	for _, set := range w.Sets {
		if set.Owner.Template != nil {
			if set.Owner.SameTemplate(w.Current) {
				break
			}
			return set.Owner
		}
	}
	return w.Current
}

// Reference names it as the commands print it.
func (w *Workload) Reference() Reference {
	return Reference{Namespace: w.Ref.Namespace, APIVersion: w.APIVersion, Kind: w.Kind, Name: w.Name}
}

// PodCount includes the terminating pods.
func (w *Workload) PodCount() (n int) {
	for _, set := range w.Sets {
		n += len(set.Pods)
	}
	return n
}

// BudgetsOfPods lists the budgets that cover any of the workload's pods.
func (w *Workload) BudgetsOfPods() (budgets []*Budget) {
	views := sets.New[*PodView]()
	for _, set := range w.Sets {
		for _, pod := range set.Pods {
			views.Insert(pod.View)
		}
	}
	for _, budget := range w.Budgets {
		for view := range views {
			if budget.Selector.Matches(&view.Labels) {
				budgets = append(budgets, budget)
				break
			}
		}
	}
	return budgets
}

// AccessRecheck is how long the lack of a right is believed.
const AccessRecheck = 10 * time.Second

// Access is what the controller's account may do to one workload.
type Access struct {
	Evict bool
	// Restart is the right to patch the workload, and Wake the right to patch its direct owners.
	Restart, Wake bool
}

// Budget is what is kept of a PodDisruptionBudget. It is immutable.
type Budget struct {
	Name     string
	Selector labels.Selector

	Allowed, Healthy, Desired int32
	// Observed tells whether the status is of this generation. Until then, every eviction is refused.
	Observed           bool
	AlwaysAllowUnready bool
	// Failure is Kubernetes' message where it cannot count the pods. The counts are then stale.
	Failure string
}

// Trusted tells whether the counts can be believed.
func (b *Budget) Trusted() bool { return b.Observed && b.Failure == "" }

// NewBudget reduces a PodDisruptionBudget.
func NewBudget(pdb *policyv1.PodDisruptionBudget) *Budget {
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as the Eviction API reads it
	}
	failure := ""
	if c := meta.FindStatusCondition(pdb.Status.Conditions, policyv1.DisruptionAllowedCondition); c != nil && c.Reason == policyv1.SyncFailedReason {
		failure = cmp.Or(c.Message, c.Reason)
	}
	return &Budget{
		Failure:            failure,
		Name:               pdb.Name,
		Selector:           selector,
		Allowed:            pdb.Status.DisruptionsAllowed,
		Healthy:            pdb.Status.CurrentHealthy,
		Desired:            pdb.Status.DesiredHealthy,
		Observed:           pdb.Status.ObservedGeneration >= pdb.Generation,
		AlwaysAllowUnready: ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
	}
}
