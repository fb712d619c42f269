package v1alpha1

// Mark is something that a webhook leaves on a pod. A last * makes its name a prefix.
// +kubebuilder:validation:XValidation:rule="[has(self.container), has(self.volume), has(self.env)].exists_one(set, set)",message="write exactly one of container, volume and env in each entry"
type Mark struct {
	// container names a container or init container.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9*])?$`
	// +optional
	Container string `json:"container,omitempty"`

	// volume names a volume.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9*])?$`
	// +optional
	Volume string `json:"volume,omitempty"`

	// env names an environment variable.
	//
	// One container or init container with it in env is enough. Its value is never read, and neither is envFrom.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[!-)+-<>-~]+[*]?$`
	// +optional
	Env string `json:"env,omitempty"`
}
