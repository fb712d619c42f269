package model

import (
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Diagnosis is why a probe did not get a sidecar. Its message ends with the next step.
type Diagnosis struct {
	Cause   v1alpha1.Cause
	Message string
}

// Contradiction is how real pods fare worse than probes do.
type Contradiction int

// The contradictions.
const (
	NoContradiction Contradiction = iota
	// PodsUninjected means that a pod was created without the sidecar between two good probes.
	PodsUninjected
	// PodsRefused means that our policy goes on refusing an owner whose probes get the sidecar.
	PodsRefused
)

// ContradictionNextStep is what to do about either.
const ContradictionNextStep = "Check each of the injector's replicas. Its log may show that it treats dry runs, or the controller's account, differently."

// CanaryInterval is the least time between two canaries while nothing is wrong.
const CanaryInterval = 10 * time.Minute

// CheckInterval is how often the injector is tried while nothing is wrong. Zero is never.
func (r *Requirement) CheckInterval() time.Duration {
	injector, interval := r.Spec().Injector, time.Minute
	if injector.CheckInterval != nil { // a spec that an earlier version stored has none
		interval = injector.CheckInterval.Duration
	}
	if interval > 0 && injector.Probe == v1alpha1.ProbeCanary {
		return max(interval, CanaryInterval)
	}
	return interval
}
