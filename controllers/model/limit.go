package model

import "time"

// Limit is what a requirement lets one workload do now.
type Limit struct {
	// Slot tells whether it may be among the requirement's workloads that are being healed.
	Slot bool
	// ClusterFull is the limit for all requirements together, if that has been reached.
	ClusterFull int
	// Pods is how many may be disrupted. Idle tells that none was in the last minute.
	Pods int32
	Idle bool
	// MoreAt is when Pods next grows.
	MoreAt time.Time
	// StoppedUntil is set while failures in several workloads stop the requirement.
	StoppedUntil time.Time
	// OneAtATime tells that it then goes on with one workload, until that has healed.
	OneAtATime bool
	// Urgent tells that other workloads wait for their turn with a sidecar missing.
	Urgent bool

	SlowStart SlowStart
	// Contested tells that other workloads violate too, which may be about to ask for their turn.
	Contested bool
	// LeastRisk is that of the other workloads that wait for their turn, of the urgent ones if there are any. It is zero for none.
	LeastRisk Risk
}

// Admits tells whether a disruption of so many pods fits. One that could never fit goes alone.
func (l Limit) Admits(pods int32) bool {
	return l.Slot && l.ClusterFull == 0 && (pods <= l.Pods || l.Idle)
}

// Risk ranks what a workload stands to lose if the sidecar does not run.
type Risk int

// The risks, least first.
const (
	RiskSparePod Risk = iota + 1
	RiskOnlyPod
	RiskAllPods
)

// SlotUse is which of the shared limits a workload counts against or waits for, by its latest decision.
type SlotUse struct {
	// Occupies tells that it is being healed, and Between that it keeps its slot between two attempts.
	Occupies, Between bool
	// Short tells that a failed attempt has left it without pods that it wants.
	Short bool
	// Holds tells that it keeps others from what its last attempt shares, and Charges that the attempt's replacements have yet to be created.
	Holds, Charges bool
	// Placed tells that it needs no more room on the nodes among them.
	Placed bool
	// Stalled tells that it holds AnyNode, and that one of its pods cannot be scheduled, which others can see and allow for.
	Stalled bool
	// Fleeting is its top owner, if the workload may vanish with its report when it loses a pod.
	Fleeting Ref
	// WaitsOn is a workload whose healing takes what this one needs.
	WaitsOn Ref
	// WaitsFor names the requirements at which it queues for its turn, Urgently if a sidecar is missing.
	WaitsFor []string
	Urgently bool
	// Risk is that of the disruption that it waits for or makes, or else that of an eviction. It is never zero in a decision.
	Risk Risk
}
