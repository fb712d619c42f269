// Package holds sets, clears and lists sidecarguard.io/do-not-heal.
package holds

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

// Scope is how much a hold covers.
type Scope string

// The scopes, widest first.
const (
	Cluster   Scope = "Cluster"
	Namespace Scope = "Namespace"
	Workload  Scope = "Workload"
	Pods      Scope = "Pods"
)

// Hold is a do-not-heal that is in force. Fields may be added, but none changes.
type Hold struct {
	Cluster   string `json:"cluster,omitempty"`
	Scope     Scope  `json:"scope"`
	Namespace string `json:"namespace"`
	// Kind and Name are those of what carries the mark or, for pods that have one, of their controller.
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Pods counts the pods that carry it, under the scope Pods.
	Pods int `json:"pods,omitempty"`
	// Until is zero for a hold without an end.
	Until time.Time `json:"until,omitzero"`
}

// on returns the hold that an object's annotation or label puts in force, whichever ends last.
func on(object *metav1.PartialObjectMetadata, scope Scope, now time.Time) (hold Hold, held bool) {
	hold = Hold{Scope: scope, Namespace: object.Namespace, Kind: object.Kind, Name: object.Name}
	if object.Namespace == "" {
		hold.Namespace = object.Name
	}
	for _, marks := range []map[string]string{object.Annotations, object.Labels} {
		switch marked, until := v1alpha1.ParseHold(marks[v1alpha1.AnnotationDoNotHeal]); {
		case marked && until.IsZero():
			hold.Until = until
			return hold, true
		case marked && until.After(now) && until.After(hold.Until):
			hold.Until, held = until.UTC(), true
		}
	}
	return hold, held
}

// Subject says what is held.
func (h Hold) Subject() string {
	object := fmt.Sprintf("%s %s/%s", h.Kind, h.Namespace, h.Name)
	switch {
	case h.Scope == Cluster:
		return "the whole cluster (by namespace " + h.Name + ")"
	case h.Scope == Namespace:
		return "namespace " + h.Name
	case h.Scope == Pods && h.Kind != kindPod.Kind:
		return terminal.Count(h.Pods, "pod") + " of " + object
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
