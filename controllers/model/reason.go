package model

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Reason is a reason of the Healing condition, with its message. The zero value is none.
type Reason struct {
	Name, Message string
	// ProbingSince is set where it only stands in for a probe that has not answered yet.
	ProbingSince time.Time
}

// Because returns a reason with a formatted message.
func Because(name, format string, args ...any) Reason {
	return Reason{Name: name, Message: fmt.Sprintf(format, args...)}
}

// Active tells whether the condition is True under this reason.
func (r Reason) Active() bool { return slices.Contains(v1alpha1.HealingActiveReasons, r.Name) }

// FirstReason sorts the reasons, and returns the one that ranks first. Its message says the next too, since each keeps some pod from being healed.
func FirstReason(reasons []Reason) Reason {
	if len(reasons) == 0 {
		return Reason{}
	}
	rank := func(r Reason) int { return slices.Index(v1alpha1.HealingHeldReasons, r.Name) } // active ones come before all
	slices.SortStableFunc(reasons, func(a, b Reason) int { return cmp.Compare(rank(a), rank(b)) })
	shown := reasons[0]
	if i := slices.IndexFunc(reasons, func(r Reason) bool { return r.Name != shown.Name }); i > 0 {
		shown.Message += " Also: " + reasons[i].Message
	}
	for _, r := range reasons {
		shown.ProbingSince = Later(shown.ProbingSince, r.ProbingSince)
	}
	return shown
}
