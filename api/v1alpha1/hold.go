package v1alpha1

import (
	"strings"
	"time"
)

// ParseHold reads a value of AnnotationDoNotHeal. Any value holds but the empty
// one and "false". An RFC 3339 time holds until then, and a date until its end
// in UTC. For any other, until is zero: a value that is not understood must not end a hold.
func ParseHold(value string) (held bool, until time.Time) {
	value = strings.TrimSpace(value)
	if value == "" || strings.EqualFold(value, "false") {
		return false, time.Time{}
	}
	if moment, err := time.Parse(time.RFC3339, value); err == nil {
		return true, moment
	}
	if day, err := time.Parse(time.DateOnly, value); err == nil {
		return true, day.AddDate(0, 0, 1)
	}
	return true, time.Time{}
}
