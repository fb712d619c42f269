package model

import (
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Budget is what is kept of a PodDisruptionBudget. It is immutable.
type Budget struct {
	Name     string
	Selector labels.Selector

	Allowed, Healthy, Desired int32
	// Observed tells whether the status is of this generation. Until then, every eviction is refused.
	Observed           bool
	AlwaysAllowUnready bool
}

// NewBudget reduces a PodDisruptionBudget.
func NewBudget(pdb *policyv1.PodDisruptionBudget) *Budget {
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as the Eviction API reads it
	}
	return &Budget{
		Name:               pdb.Name,
		Selector:           selector,
		Allowed:            pdb.Status.DisruptionsAllowed,
		Healthy:            pdb.Status.CurrentHealthy,
		Desired:            pdb.Status.DesiredHealthy,
		Observed:           pdb.Status.ObservedGeneration >= pdb.Generation,
		AlwaysAllowUnready: ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
	}
}
