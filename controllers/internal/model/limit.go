package model

import "time"

// Limit is what a requirement lets one workload do now.
type Limit struct {
	// Slot tells whether it may be among the workloads being healed.
	Slot bool
	// Pods is how many may be disrupted. Idle tells that none was in the last minute.
	Pods int32
	Idle bool
	// MoreAt is when Pods next grows.
	MoreAt time.Time
	// StoppedUntil is set while failures in several workloads, Failing of them, stop the requirement.
	StoppedUntil time.Time
	Failing      int
	// Urgent tells that other workloads wait for their turn with a sidecar missing.
	Urgent bool
}

// Admits tells whether a disruption of so many pods fits. One that could never fit goes alone.
func (a Limit) Admits(pods int32) bool { return a.Slot && (pods <= a.Pods || a.Idle) }
