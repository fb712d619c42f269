package requirement

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// wasInForce tells whether the status says that the API server has loaded this generation's policy.
func wasInForce(object *v1alpha1.SidecarRequirement) bool {
	ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	return object.Status.ObservedGeneration == object.Generation && ready != nil &&
		(ready.Status == metav1.ConditionTrue || ready.Reason == v1alpha1.ReasonInvalidWindow)
}

// invalidWindow is the Ready condition of a requirement whose policy is in force, but whose windows cannot be used.
func invalidWindow(cause error) metav1.Condition {
	return condition(metav1.ConditionFalse, v1alpha1.ReasonInvalidWindow,
		text.Clip(cause.Error(), 2048)+". Nothing is healed until that is corrected. Admission and reports go on.")
}
