package model

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// HealRequest is the time in an object's sidecarguard.io/heal-requested-at, rounded up. Zero is no request.
type HealRequest Instant

// ParseHealRequest reads the annotation's value.
func ParseHealRequest(value string) HealRequest {
	if value == "" {
		return 0
	}
	return HealRequest(max(0, v1alpha1.ParseHealRequest(value).Add(time.Second-1).Unix()))
}

// Span is from when until when the request is in force.
func (r HealRequest) Span() (from, until time.Time) {
	at := Instant(r).Time()
	return at.Add(-v1alpha1.HealRequestLead), at.Add(v1alpha1.HealRequestLasts)
}

// Covers tells whether an object is older than the request.
func (r HealRequest) Covers(created Instant) bool { return r != 0 && created < Instant(r) }

// Orders is what a user has told healing on one object.
type Orders struct {
	Hold    Hold
	Request HealRequest
}

// OrdersOn reads an object's orders.
func OrdersOn(object metav1.Object) Orders {
	return Orders{HoldOn(object), ParseHealRequest(object.GetAnnotations()[v1alpha1.AnnotationHealRequestedAt])}
}

// ReportedRequest is the one that a status's Healing condition takes into account.
func ReportedRequest(status *v1alpha1.SidecarReportStatus) HealRequest {
	if status.HealRequestedAt == nil {
		return 0
	}
	return HealRequest(status.HealRequestedAt.Unix())
}
