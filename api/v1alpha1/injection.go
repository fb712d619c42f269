package v1alpha1

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"
)

// Injection is a static sidecar that the API server adds to pods.
type Injection struct {
	// container is the container to add.
	//
	// It is added after the pod's containers or, with restartPolicy Always, as a native sidecar before its init
	// containers.
	// +required
	Container corev1.Container `json:"container"`

	// volumes lists every volume that it mounts.
	//
	// Where a pod already has a volume of that name, the pod's own is kept and the container mounts it.
	// +kubebuilder:validation:MaxItems=32
	// +listType=map
	// +listMapKey=name
	// +optional
	Volumes []corev1.Volume `json:"volumes,omitempty"`

	unreadable string `json:"-"`
}

// UnmarshalJSON keeps a fault for Err instead of failing. Some API servers store
// numbers that do not fit the core types, and one such object must not make
// the list of all requirements unreadable.
func (in *Injection) UnmarshalJSON(data []byte) error {
	type plain Injection
	in.unreadable = ""
	if err := json.Unmarshal(data, (*plain)(in)); err != nil {
		in.unreadable = err.Error()
	}
	return nil
}

// Err tells why the injection could not be decoded whole, or is nil.
func (in *Injection) Err() error {
	if in.unreadable == "" {
		return nil
	}
	return errors.New(in.unreadable)
}
