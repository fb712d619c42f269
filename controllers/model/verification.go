package model

import "time"

// Verification is how one workload stands with a requirement that has yet to be verified.
type Verification struct {
	Requirement string
	Outcome     VerificationOutcome
	// Probed is when the probe began that got the sidecar. It is zero where a pod decided.
	Probed time.Time
}

// VerificationOutcome tells whether Deny would let a workload's next pod through.
type VerificationOutcome int

// The outcomes.
const (
	// NotCounted is for a workload that Deny could not refuse, or of which nothing can be learned.
	NotCounted VerificationOutcome = iota
	// AwaitsProbe means that no probe has answered yet.
	AwaitsProbe
	// GetsSidecar means that it would be admitted.
	GetsSidecar
	// WouldBeBlocked means that it would be refused.
	WouldBeBlocked
)
