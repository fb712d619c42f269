// Package v1alpha1 holds the sidecarguard.io API: its two kinds, and the
// names of their conditions, reasons, labels and annotations.
//
// +kubebuilder:object:generate=true
// +groupName=sidecarguard.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the one served version of the API.
var GroupVersion = schema.GroupVersion{Group: "sidecarguard.io", Version: "v1alpha1"}

// AddToScheme registers both kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&SidecarRequirement{}, &SidecarRequirementList{},
		&SidecarReport{}, &SidecarReportList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
