package v1alpha1

import corev1 "k8s.io/api/core/v1"

// Injection is a static sidecar that the API server adds to pods.
type Injection struct {
	// container is added after the pod's containers or, with restartPolicy
	// Always, as a native sidecar before its init containers.
	// +required
	Container corev1.Container `json:"container"`

	// volumes lists every volume that the container mounts. Where a pod already
	// has a volume of that name, the pod's own is kept and the container mounts it.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	// +optional
	Volumes []corev1.Volume `json:"volumes,omitempty"`
}
