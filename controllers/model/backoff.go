package model

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Backoff is a wait that doubles with each try.
type Backoff struct{ First, Longest time.Duration }

// After returns the wait after so many tries: First after none or one.
func (b Backoff) After(tries int) time.Duration {
	wait := b.First
	for ; tries > 1 && wait < b.Longest; tries-- {
		wait *= 2
	}
	return min(wait, b.Longest)
}

// HealingBackoff is how long failed attempts stop a workload, or a requirement.
var HealingBackoff = Backoff{First: time.Minute, Longest: time.Hour}

// Sooner returns the earlier of two times, where zero means never.
func Sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Later returns the later of two times.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Timestamp gives a moment as an optional field of the API, which is nil for the zero time.
func Timestamp(moment time.Time) *metav1.Time {
	if moment.IsZero() {
		return nil
	}
	return &metav1.Time{Time: moment}
}

// TimeOf undoes Timestamp.
func TimeOf(field *metav1.Time) time.Time {
	if field == nil {
		return time.Time{}
	}
	return field.Time
}

// Timer gathers the soonest moment at which a decision may come out otherwise with no event to say so.
type Timer struct{ Now, Next time.Time }

// Set has the decision made again at a moment, unless that is zero.
func (t *Timer) Set(moment time.Time) { t.Next = Sooner(t.Next, moment) }

// Until tells whether a moment is still to come, and if so sets the timer for it.
func (t *Timer) Until(moment time.Time) bool {
	if t.Now.Before(moment) {
		t.Set(moment)
	}
	return t.Now.Before(moment)
}
