// Package wake decides whether a workload is blocked by our policies, which of
// its owners to wake, and when a requirement gives way to it. It is pure.
package wake

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// RefusalPatience is how long the replacement of a pod that healing took may be refused.
const RefusalPatience = time.Minute

// Input is all that a decision depends on.
type Input struct {
	observed.Facts
	// State is the last Result's. It is zero for a new leader.
	State State
	// Access is nil until a Result has said NeedsAccess.
	Access *model.Access
	// WatchFailing tells that the API server cannot be watched just now.
	WatchFailing bool
}

// Result is who is blocked, and what to do about it.
type Result struct {
	// NeedsAccess tells to decide again with Input.Access, and to act on nothing else here.
	NeedsAccess bool
	// Reason says why the workload is blocked, if it is.
	Reason  model.Reason
	Blocked []model.BlockedOwner
	Probes  []model.ProbeRequest
	// GiveWay has the requirements that block the workload, or have let it through.
	GiveWay map[string]model.GiveWay

	// OperatorLacksPod tells that an operator is blocked, or may be replacing a pod that it has just lost.
	OperatorLacksPod bool
	// WantedPods is what an operator's workload had before it was drained or blocked.
	WantedPods int32
	// Gone tells that an operator's workload has no pod left, and nothing more to report.
	Gone bool

	State State
	// RequeueAt is when the decision may change with nothing else changing.
	RequeueAt time.Time
}

// IsBlocked tells whether a requirement refuses the pods of any owner.
func (r *Result) IsBlocked() bool {
	return slices.ContainsFunc(r.Blocked, func(o model.BlockedOwner) bool { return len(o.By) > 0 })
}

// State is what is kept between decisions of a workload that lacks pods, or is an operator's. Its maps are replaced, never changed.
type State struct {
	owners map[types.UID]ownerState
	// jobGone is since when a CronJob's blocked Job has had no successor.
	jobGone time.Time
	// recovered tells that the report is of a block that is over, as it may wait for its turn to say so.
	recovered bool
	operator  *operatorState
	// waits is by requirement.
	waits map[string]wait
}

// IsZero tells that there is nothing to keep.
func (s State) IsZero() bool {
	return s.operator == nil && !s.recovered && len(s.owners)+len(s.waits) == 0
}

// ShortSince is since when an owner has lacked pods that our policies could refuse, or zero.
func (s State) ShortSince(owner types.UID) time.Time { return s.owners[owner].since }

// WithoutWakes returns the state as it is if the decision's wakes have failed.
func (s State) WithoutWakes(earlier State) State {
	s.owners, s.waits = earlier.owners, maps.Clone(s.waits)
	for requirement, w := range s.waits {
		if before := earlier.waits[requirement]; w.wakes > before.wakes {
			w.woken, w.wakes = before.woken, before.wakes
			s.waits[requirement] = w
		}
	}
	return s
}

// Decision is made in two calls, with healing between them. Decide finds who is blocked, which healing needs
// to tell whether its last attempt has failed. GiveWay then needs that attempt's outcome.
type Decision struct {
	Input
	Result Result
	timer  model.Timer
}

// Decide finds the blocked owners and those to wake, in every mode.
func Decide(in Input) *Decision {
	d := &Decision{Input: in, Result: Result{State: in.State}, timer: model.Timer{Now: in.Now}}
	d.Result.Reason = cmp.Or(d.decideOwners(), d.decideOperator())
	d.Result.RequeueAt = d.timer.Next
	return d
}

// mayWake asks for the rights only where they matter, so that a healthy workload costs no review.
func (d *Decision) mayWake() bool {
	d.Result.NeedsAccess = d.Access == nil
	return d.Access != nil && d.Access.Wake
}

func (d *Decision) injectorDown(requirement string) bool { return d.Injectors[requirement].Down() }

// those returns the requirements that pass a test.
func those(requirements []string, test func(requirement string) bool) []string {
	return slices.DeleteFunc(slices.Clone(requirements), func(name string) bool { return !test(name) })
}
