package model

import (
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// Hold is when an object's sidecarguard.io/do-not-heal ends. Zero is no hold.
type Hold Instant

// HoldForever is a hold without an end.
const HoldForever Hold = math.MaxInt64

// holdOf reads the values of the label and of the annotation, and returns the longer.
func holdOf(label, annotation string) (hold Hold) {
	for _, value := range []string{label, annotation} {
		switch held, until := v1alpha1.ParseHold(value); {
		case !held:
		case until.IsZero():
			return HoldForever
		default:
			hold = max(hold, Hold(until.Add(time.Second-1).Unix()))
		}
	}
	return hold
}

// HoldIn reads the hold among labels and annotations.
func HoldIn(labels, annotations cel.Pairs) Hold {
	return holdOf(labels.Get(v1alpha1.AnnotationDoNotHeal), annotations.Get(v1alpha1.AnnotationDoNotHeal))
}

// HoldOn reads an object's hold.
func HoldOn(object metav1.Object) Hold {
	return holdOf(object.GetLabels()[v1alpha1.AnnotationDoNotHeal], object.GetAnnotations()[v1alpha1.AnnotationDoNotHeal])
}

// InForce tells whether the hold lasts at a moment.
func (h Hold) InForce(now time.Time) bool { return now.Unix() < int64(h) }

// Until is when it ends, or zero if it does not.
func (h Hold) Until() time.Time {
	if h == 0 || h == HoldForever {
		return time.Time{}
	}
	return Instant(h).Time()
}
