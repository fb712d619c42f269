// Package observed holds what is known of one workload at one moment, and
// answers the questions that waking and healing both ask of it. It is pure.
package observed

import (
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Facts is one judged workload, with its report and its probes. No answer that it gives ever changes.
// The workload caches its verdicts and sidecars as they are asked for, so it is for one goroutine.
type Facts struct {
	*compliance.Workload
	Now time.Time
	// Report is nil if the workload has none.
	Report *v1alpha1.SidecarReportStatus
	Probes model.ProbeResults
	// Injectors is by requirement.
	Injectors map[string]model.Injector
}

// Wanted tells whether a pod is one of those that its owner wants.
func Wanted(pod *compliance.Pod) bool { return !pod.Terminating && !pod.Stranded }

// Count counts the wanted pods that pass a test.
func (f Facts) Count(test func(*compliance.Pod) bool) (n int32) {
	for _, pod := range f.Pods {
		if Wanted(pod) && test(pod) {
			n++
		}
	}
	return n
}

// Live counts the wanted pods.
func (f Facts) Live() int32 { return f.Count(func(*compliance.Pod) bool { return true }) }

// Replicas is how many pods the direct owners want together.
func (f Facts) Replicas() (n int32) {
	for _, set := range f.Sets {
		if set.Owner != nil {
			n += set.Owner.Replicas
		}
	}
	return n
}

// availableAt is when a ready pod has been so for its owner's minReadySeconds.
func availableAt(pod *compliance.Pod) time.Time {
	if pod.Owner == nil || pod.Owner.MinReadySeconds == 0 {
		return time.Time{}
	}
	return pod.ReadySince.Time().Add(time.Duration(pod.Owner.MinReadySeconds) * time.Second)
}

// Available tells whether a pod serves, and has done so for long enough.
func (f Facts) Available(pod *compliance.Pod) bool {
	return pod.Ready && !pod.Unreachable && !f.Now.Before(availableAt(pod))
}

// NextAvailable is when a pod next becomes available with no event to say so.
func (f Facts) NextAvailable() (next time.Time) {
	for _, pod := range f.Pods {
		if at := availableAt(pod); pod.Ready && at.After(f.Now) {
			next = model.Sooner(next, at)
		}
	}
	return next
}

// NewestPod is nil if all are terminating. Of those created in the same second, it is one that lacks the sidecar.
func (f Facts) NewestPod(requirement string) (newest *compliance.Pod) {
	for _, pod := range f.Pods {
		switch {
		case pod.Terminating:
		case newest == nil, pod.Created > newest.Created,
			pod.Created == newest.Created && pod.Outcome(requirement) == cel.Violation:
			newest = pod
		}
	}
	return newest
}

// Clock words a moment for a message.
func Clock(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }
