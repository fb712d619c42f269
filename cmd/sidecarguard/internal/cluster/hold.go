package cluster

import (
	"cmp"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// HoldScope is how much a hold covers.
type HoldScope string

// The scopes of a hold, widest first.
const (
	ScopeCluster   HoldScope = "Cluster"
	ScopeNamespace HoldScope = "Namespace"
	ScopeWorkload  HoldScope = "Workload"
	ScopePods      HoldScope = "Pods"
)

// KindNamespace is the kind that carries the holds on a namespace and on the whole cluster.
var KindNamespace = corev1.SchemeGroupVersion.WithKind("Namespace")

// Hold is a sidecarguard.io/do-not-heal that is in force, as status, doctor, pause and resume show it.
// Fields may be added, but none changes.
type Hold struct {
	Cluster   string    `json:"cluster,omitempty"`
	Scope     HoldScope `json:"scope"`
	Namespace string    `json:"namespace"`
	// Kind and Name are those of the object that carries it or, for a pod that has a controller, of that.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Pods counts the pods that carry it, under ScopePods.
	Pods int `json:"pods,omitempty"`
	// Until is zero for a hold without an end.
	Until time.Time `json:"until,omitzero"`
}

// HoldOn describes an object's hold, and tells whether that is in force. The subject is set even if it is not.
func HoldOn(object *metav1.PartialObjectMetadata, controllerNamespace string, now time.Time) (hold Hold, held bool) {
	hold = Hold{Scope: scopeOf(object, controllerNamespace), Namespace: cmp.Or(object.Namespace, object.Name), Kind: object.Kind, Name: object.Name}
	end := model.HoldOn(object)
	if !end.InForce(now) {
		return hold, false
	}
	hold.Until = end.Until().UTC()
	return hold, true
}

func scopeOf(object *metav1.PartialObjectMetadata, controllerNamespace string) HoldScope {
	switch kind := object.GroupVersionKind(); {
	case kind.GroupKind() == model.KindPod:
		return ScopePods
	case kind != KindNamespace:
		return ScopeWorkload
	case object.Name == controllerNamespace:
		return ScopeCluster
	}
	return ScopeNamespace
}

// AnnotatedBy names the Deployment from which a ReplicaSet takes its annotations, and so its hold. It is empty for any other object.
func AnnotatedBy(object *metav1.PartialObjectMetadata) (deployment string) {
	if object.GroupVersionKind().GroupKind() != model.KindReplicaSet {
		return ""
	}
	if owner := model.ControllerOf(object); owner != nil && owner.GroupKind == model.KindDeployment {
		return owner.Name
	}
	return ""
}

// Subject says what is held.
func (h Hold) Subject() string {
	object := fmt.Sprintf("%s %s/%s", h.Kind, h.Namespace, h.Name)
	switch {
	case h.Scope == ScopeCluster:
		return "the whole cluster (by namespace " + h.Name + ")"
	case h.Scope == ScopeNamespace:
		return "namespace " + h.Name
	case h.Scope == ScopePods && h.Kind != model.KindPod.Kind:
		return text.Count(h.Pods, "pod") + " of " + object
	}
	return object
}

// End says how long it is held.
func (h Hold) End() string {
	if h.Until.IsZero() {
		return "with no end"
	}
	return "until " + h.Until.Format(time.RFC3339)
}
