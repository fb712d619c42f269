package injector

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// sameMoment is how soon after a pod a probe must begin, to have met the injector that the pod met.
// One second of it is there because a pod's creation time is in whole seconds.
const sameMoment = 3 * time.Second

// Sighting is how one workload stands with one requirement's injector, as far as that takes no probe.
type Sighting struct {
	Requirement string
	// Next is the probe of its next pod. It is zero unless that pod depends on the injector.
	Next model.ProbeRequest
	// Probes are those that it asks for itself.
	Probes []model.ProbeRequest
	// Skipped is the cause that its report gives, if that says that it is skipped.
	Skipped v1alpha1.Cause

	// Served is its newest pod that has the sidecar and is like the next, or nil.
	Served *model.Pod
	// Injected is when the newest pod with the sidecar was created, and Missed the newest without it.
	// Uninjected is the newest without it whose own probe, just afterwards, got the sidecar.
	Injected, Missed, Uninjected model.Instant
	// Refused tells that our policy refuses its pods although its probes get the sidecar.
	Refused bool
}

// SightingsOf sums up a workload for each requirement. requests are the probes that it wants.
func SightingsOf(f observed.Facts, blocked []model.BlockedOwner, requests []model.ProbeRequest) []Sighting {
	var names []string
	for _, result := range f.Results {
		names = append(names, result.Requirement.Name)
	}
	for _, request := range requests {
		for _, name := range request.Requirements() {
			names = model.AddName(names, name)
		}
	}
	all := make([]Sighting, len(names))
	for n, name := range names {
		s := &all[n]
		s.Requirement, s.Next, s.Skipped = name, nextPodOf(f, name), model.SkipCause(f.Report, name)
		s.Refused = slices.ContainsFunc(blocked, func(o model.BlockedOwner) bool { return o.DespiteProbe == name })
		for _, request := range requests {
			if request.Concerns(name) {
				s.Probes = append(s.Probes, request)
			}
		}
		for _, pod := range f.Pods {
			s.addPod(f, pod)
		}
	}
	return all
}

// nextPodOf leaves out a Job in which all is well, since it has no report.
func nextPodOf(f observed.Facts, requirement string) (request model.ProbeRequest) {
	next := f.NextOwner()
	switch {
	case next == nil || next.Template == nil || !f.Requirements().IsActive(requirement):
	case f.Requirements().Get(requirement).Spec().Target == v1alpha1.TargetDeployment:
		// A Deployment that has the sidecar keeps it, whatever the injector does.
		if f.DeploymentOutcome(requirement) == cel.Violation {
			request = model.ProbeRequest{Owner: f.Current, Namespace: f.Namespace, Reinject: true}
		}
	case f.NeedsInjection(next, requirement) && (!f.Transient() || f.Violates() || len(model.BlockedBy(f.Report)) > 0):
		request = model.ProbeRequest{Owner: next, Namespace: f.Namespace}
	}
	return request
}

func (s *Sighting) addPod(f observed.Facts, pod *compliance.Pod) {
	outcome := pod.Outcome(s.Requirement)
	if outcome == cel.Violation && !slices.ContainsFunc(pod.Violations, func(v compliance.Violation) bool { return v.AskedLater }) {
		s.Missed = max(s.Missed, pod.Created)
		if pod.Created > s.Uninjected && s.likeAProbe(f, pod) && s.probeFaredBetter(pod, f.Probes) {
			s.Uninjected = pod.Created
		}
	}
	if outcome != cel.Compliant || s.Served != nil && pod.Created <= s.Served.Created || !s.likeAProbe(f, pod) {
		return
	}
	s.Injected = max(s.Injected, pod.Created)
	if next := s.Next.Owner; next != nil && (pod.Owner.SameTemplate(next) || next.GroupKind == model.KindCronJob) {
		s.Served = pod.Pod
	}
}

func (s *Sighting) likeAProbe(f observed.Facts, pod *compliance.Pod) bool {
	return pod.Owner != nil && pod.Owner.Template != nil && !pod.OldRevision && f.NeedsInjection(pod.Owner, s.Requirement)
}

func (s *Sighting) probeFaredBetter(pod *compliance.Pod, results model.ProbeResults) bool {
	return slices.ContainsFunc(s.Probes, func(request model.ProbeRequest) bool {
		result := results[request.Key()]
		since := result.Began.Sub(pod.Created.Time())
		return result.Injected(s.Requirement) && request.Owner.SameTemplate(pod.Owner) && since >= 0 && since < sameMoment
	})
}
