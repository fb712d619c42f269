package v1alpha1

import (
	"strings"
	"time"
)

const (
	// HealRequestLasts is how long after its time a request for healing is in force.
	HealRequestLasts = 24 * time.Hour
	// HealRequestLead is how far ahead its time may be, as for a clock that is fast.
	HealRequestLead = 5 * time.Minute
)

// ParseHealRequest reads a value of AnnotationHealRequestedAt. Anything but an RFC 3339 time
// gives zero: a value that is not understood must not replace pods.
func ParseHealRequest(value string) time.Time {
	moment, _ := time.Parse(time.RFC3339, strings.TrimSpace(value))
	return moment
}
