package cel

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// AKS hides namespaces with either of these labels from every webhook, so a pod that is refused there could never start.
var aksLabels = []pair{{"kubernetes.azure.com/managedby", "aks"}, {"control-plane", "true"}}

// sparingLabels keep a namespace's pods from being refused. They are no part of a verdict.
var sparingLabels = append(slices.Clip(aksLabels), pair{v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled})

// SparingLabel gives, as key=value, a label for which nothing is refused in the namespace. It is empty if there is none.
func (n *Namespace) SparingLabel() string {
	for _, l := range sparingLabels {
		if n.Labels.Get(l.key) == l.value {
			return l.key + "=" + l.value
		}
	}
	return ""
}

// noSparingLabel is the policy's test for an empty SparingLabel.
func noSparingLabel() expression {
	return all(mapped(sparingLabels, func(l pair) expression {
		return expression{cel: valueOf(ofNamespace, "labels", l.key) + " != " + quote(l.value), readsNamespace: true}
	})...)
}

// IsAKSExclusion tells whether a term is one that AKS adds to namespace selectors. Every validating policy's CEL implies it.
func IsAKSExclusion(term metav1.LabelSelectorRequirement) bool {
	return term.Operator == metav1.LabelSelectorOpNotIn && len(term.Values) == 1 && slices.Contains(aksLabels, pair{term.Key, term.Values[0]})
}
