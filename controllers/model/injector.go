package model

import "time"

// Injector is what is known of one requirement's injector.
type Injector struct {
	// Injecting, NotInjecting and Forbidden are what probes have shown. All false means nothing yet.
	Injecting, NotInjecting, Forbidden bool
	// Unexplained tells that a probe has lacked the sidecar, and that it is not yet known why.
	Unexplained bool
	// Skipped counts the workloads that it leaves out while it serves others.
	Skipped int
	// Slow tells that the latest dry runs got the sidecar, but took seconds.
	Slow bool
	// NewestInjectedPod is when the newest real pod that got the sidecar was created.
	NewestInjectedPod Instant
	// LastInjected is when the latest probe that got the sidecar began.
	LastInjected time.Time
	// Recovered is when its latest outage ended.
	Recovered time.Time
	// Detail is the API server's error, if there was one.
	Detail string
	// ByRule tells that Detail is a rule that refuses dry runs, so that only canaries were tried.
	ByRule bool
	// FlappedAt is when it last served a workload one moment and not the next. Intermittent tells that it keeps doing so.
	FlappedAt    time.Time
	Intermittent bool
	// Contradiction is how real pods fare worse than probes. Any makes it Intermittent.
	Contradiction Contradiction
	// Diagnosis is why it is NotInjecting, if that is known.
	Diagnosis Diagnosis
	// Checked is when a check last showed whether it works, or the first began. Unchecked says why the latest showed nothing.
	Checked   time.Time
	Unchecked string
	// UnsettledUntil is until when it is taken to answer with more than one image.
	UnsettledUntil time.Time
	// WebhookSince is from when a probe meets its webhook as that is now. It is zero if no change was seen.
	WebhookSince time.Time
	Service      Service
	// HasNode tells that one of its Service's pods is on a ready node. That is looked at only while it is not Injecting.
	HasNode bool
	// Blocked counts the workloads whose pods its requirement refuses, or has refused and are yet to be created.
	Blocked int
}

// Service is what is known of a requirement's injector.service. The zero value is nothing.
type Service struct {
	Missing bool
	// NoEndpoints tells that it exists and has no ready endpoint.
	NoEndpoints bool
	// Since is when it or its ready endpoints last changed.
	Since time.Time
}

// Down tells whether the injector is known to add no sidecar. A probe outranks
// the Service, which may not be the way to the injector at all.
func (i Injector) Down() bool {
	if i.Service.Missing || i.Service.NoEndpoints {
		return !i.Injecting || !i.LastInjected.After(i.Service.Since)
	}
	return i.NotInjecting
}
