package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Compare names the values that a pod must share with a new pod. A last * makes a name a prefix.
// Only hashes of the values are kept. Leave out what names the pod itself.
// +kubebuilder:validation:XValidation:rule="self.?env.orValue([]).size() + self.?annotations.orValue([]).size() > 0",message="write a name in env or in annotations, or remove compare"
type Compare struct {
	// env names environment variables.
	//
	// They may be of any container or init container. Only a literal value is compared, and none from valueFrom or
	// envFrom.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=128
	// +kubebuilder:validation:items:Pattern=`^[!-)+-<>-~]+[*]?$`
	// +listType=set
	// +optional
	Env []string `json:"env,omitempty"`

	// annotations names pod annotations.
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=317
	// +kubebuilder:validation:items:Pattern=`^[A-Za-z0-9][-A-Za-z0-9_./]*[*]?$`
	// +listType=set
	// +optional
	Annotations []string `json:"annotations,omitempty"`
}

// OutdatedValue is an environment variable or an annotation whose value, in some pod, is not the one that a new pod would get.
type OutdatedValue struct {
	// container has the environment variable. It is empty for an annotation.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Container string `json:"container,omitempty"`

	// name of the environment variable or the annotation.
	// +kubebuilder:validation:MaxLength=317
	// +required
	Name string `json:"name"`

	// currentHash is a hash of the value that a probe got, after the version of that hash.
	// +kubebuilder:validation:MaxLength=63
	// +required
	CurrentHash string `json:"currentHash"`

	// formerHash is of the value that probes got before, where that is known.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	FormerHash string `json:"formerHash,omitempty"`

	// since is when a probe first got the current value.
	// +required
	Since metav1.Time `json:"since"`

	// contradictedBy is a pod that was admitted after that, and yet has another value.
	// While it runs, no pod is replaced for this value.
	// +kubebuilder:validation:MaxLength=253
	// +optional
	ContradictedBy string `json:"contradictedBy,omitempty"`
}
