package injector

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// sameMoment is how soon after a pod a probe must begin, to have met the injector that the pod met.
// One second of it is there because a pod's creation time is in whole seconds.
const sameMoment = 3 * time.Second

// Pods is what one workload's real pods have met at one requirement's injector.
type Pods struct {
	Requirement string
	// Injected is when the newest pod with the sidecar was created.
	// Uninjected is the newest without it whose own probe, just afterwards, got the sidecar.
	Injected, Uninjected model.Instant
	// Refused tells that our policy refuses its pods although its probes get the sidecar.
	Refused bool
}

// PodsOf sums up a workload's pods for each requirement. requests are the probes that it wants, and results what they showed.
func PodsOf(w *compliance.Workload, blocked []model.BlockedOwner, requests []model.ProbeRequest, results model.ProbeResults) []Pods {
	all := make([]Pods, len(w.Results))
	for n, result := range w.Results {
		pods := &all[n]
		pods.Requirement = result.Requirement.Name
		pods.Refused = slices.ContainsFunc(blocked, func(o model.BlockedOwner) bool { return o.DespiteProbe == pods.Requirement })
		for _, pod := range w.Pods {
			switch outcome := outcomeOf(pod, pods.Requirement); {
			case outcome == cel.Compliant && pod.Created > pods.Injected && w.NeedsInjection(pod.Owner, pods.Requirement):
				pods.Injected = pod.Created
			case outcome == cel.Violation && pod.Created > pods.Uninjected && w.NeedsInjection(pod.Owner, pods.Requirement) &&
				probeFaredBetter(pod, pods.Requirement, requests, results):
				pods.Uninjected = pod.Created
			}
		}
	}
	return all
}

// outcomeOf leaves out the pods that no probe would be like.
func outcomeOf(pod *compliance.Pod, requirement string) cel.Outcome {
	if pod.Owner == nil || pod.Owner.Template == nil || pod.OldRevision {
		return cel.NotRequested
	}
	return pod.Outcome(requirement)
}

func probeFaredBetter(pod *compliance.Pod, requirement string, requests []model.ProbeRequest, results model.ProbeResults) bool {
	if slices.ContainsFunc(pod.Violations, func(v compliance.Violation) bool { return v.AskedLater }) {
		return false
	}
	return slices.ContainsFunc(requests, func(request model.ProbeRequest) bool {
		result := results[request.Key()]
		since := result.Began.Sub(pod.Created.Time())
		return result.Injected(requirement) && request.Owner.SameTemplate(pod.Owner) && since >= 0 && since < sameMoment
	})
}

// realPods is what real pods have met, which outranks what probes saw.
type realPods struct {
	// workingSince is when the present run of good probes began. Any change to the injector ends it.
	workingSince time.Time
	// injected is when the newest pod with the sidecar was created, and uninjected the newest that contradicts probes.
	injected, uninjected model.Instant
	refused              map[model.Ref]struct{}
}

func newRealPods() realPods { return realPods{refused: map[model.Ref]struct{}{}} }

func (r *realPods) probeWorked(at time.Time) {
	if r.workingSince.IsZero() {
		r.workingSince = at
	}
}

func (r *realPods) injectorChanged() { r.workingSince = time.Time{} }
func (r *realPods) outageBegan()     { r.workingSince, r.uninjected = time.Time{}, 0 }

// contradiction lasts while an owner is refused. A pod without the sidecar must not hold up its
// own healing for ever, so that ends with a newer pod that has it, or with time.
func (r *realPods) contradiction(now time.Time) model.Contradiction {
	switch {
	case len(r.refused) > 0:
		return model.PodsRefused
	case r.uninjected >= r.injected && now.Sub(r.uninjected.Time()) < resultLifetime:
		return model.PodsUninjected
	}
	return model.NoContradiction
}

// Compare sets a workload's real pods against the probes. A pod without the sidecar contradicts
// them if it was created between two good probes, and no probe of its workload has lately lacked the sidecar.
func (h *Health) Compare(workload model.Ref, pods Pods, now time.Time) {
	r := &h.pods
	if pods.Refused {
		r.refused[workload] = struct{}{}
	} else {
		delete(r.refused, workload)
	}
	r.injected = max(r.injected, pods.Injected)
	if pods.Uninjected > r.uninjected && !r.workingSince.IsZero() && pods.Uninjected.Time().After(r.workingSince) &&
		now.Sub(h.workloads.results[workload].ownUninjected) > resultLifetime {
		r.uninjected = pods.Uninjected
	}
}
