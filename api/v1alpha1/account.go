package v1alpha1

// AccountOptIn is the annotation by which a ServiceAccount asks for its pods.
// +kubebuilder:validation:XValidation:rule="!self.ignoreCase || has(self.values)",message="ignoreCase applies to values: list the values that ask, or remove ignoreCase"
type AccountOptIn struct {
	// key is the annotation's key, such as eks.amazonaws.com/role-arn.
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?([.][A-Za-z0-9]([-A-Za-z0-9]*[A-Za-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	// +required
	Key string `json:"key"`

	// values is like annotation.values.
	//
	// It lists the values that ask. Without it, every value asks except the empty one and "false" in any letter
	// case.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	// +listType=atomic
	// +optional
	Values []string `json:"values,omitempty"`

	// ignoreCase compares values in any letter case.
	// +kubebuilder:default=false
	// +optional
	IgnoreCase bool `json:"ignoreCase,omitempty"`
}

// AsAnnotation gives the same test for an object's own annotation.
func (a *AccountOptIn) AsAnnotation() *AnnotationOptIn {
	return &AnnotationOptIn{Key: a.Key, Values: a.Values, IgnoreCase: a.IgnoreCase}
}
