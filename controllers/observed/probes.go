package observed

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Unanswered is the message while a probe is out.
const Unanswered = "The injector has not answered a probe yet. Nothing is disrupted until it does; if this lasts, check that it can be reached."

// UnansweredSince is the reason while a probe is out. It blames the injector only where the requirement does, since a slow one still works.
func (f Facts) UnansweredSince(began time.Time) model.Reason {
	reason := model.Reason{Name: v1alpha1.ReasonRateLimited, Message: Unanswered, ProbingSince: began}
	if f.AnyInjectorFails() {
		reason.Name = v1alpha1.ReasonInjectorUnavailable
	}
	return reason
}

// AnyInjectorFails tells whether InjectorAvailable is False on any of the workload's requirements.
func (f Facts) AnyInjectorFails() bool {
	for _, injector := range f.Injectors {
		if injector.Down() || injector.Intermittent {
			return true
		}
	}
	return false
}

// NewRequest asks for a probe of an owner's next pod. With reinject, the owner goes through its injector first.
func (f Facts) NewRequest(purpose model.Purpose, owner *model.Owner, reinject bool) model.ProbeRequest {
	return model.ProbeRequest{Purpose: purpose, Workload: f.Ref, Owner: owner, Namespace: f.Namespace, Generations: f.Generations(), Reinject: reinject}
}

// ResultOf returns a request's result. One that is new has been wanted since now.
func (f Facts) ResultOf(request model.ProbeRequest) model.ProbeResult {
	if result, known := f.Probes[request.Key()]; known {
		if len(result.Unsure) > 0 {
			return f.decideUnsure(request, result)
		}
		return result
	}
	return model.ProbeResult{Began: f.Now}
}

// decideUnsure lets the newest pod and the injector's state stand in for a copy that an injector may skip for its marks.
func (f Facts) decideUnsure(request model.ProbeRequest, result model.ProbeResult) model.ProbeResult {
	present, lacking := model.CurrentImages{}, map[string][]string{}
	maps.Copy(present, result.Present)
	maps.Copy(lacking, result.Lacking)
	for _, name := range result.Unsure {
		var sidecars model.Images
		newest, injector := f.NewestPod(name), f.Injectors[name]
		if newest != nil && f.Requirements().IsActive(name) && f.standsFor(newest, request.Pod) {
			sidecars = f.Sidecars(newest, f.Requirements().Get(name))
		}
		switch {
		case injector.Down(), len(f.Pods) == 0 && !injector.Injecting:
			lacking[name] = nil
		case sidecars != nil && (injector.Injecting || request.Purpose != model.ToHeal):
			present[name], result.Containers = sidecars, maps.Collect(newest.View.Images())
		case request.Purpose != model.ToWake:
			lacking[name] = nil
		}
	}
	result.Present, result.Lacking = present, lacking
	return result
}

// standsFor tells that a pod has the role of the one that is to go, as far as its account and its containers show.
func (f Facts) standsFor(pod *compliance.Pod, toGo v1alpha1.PodReference) bool {
	i := slices.IndexFunc(f.Pods, func(other *compliance.Pod) bool { return other.UID == toGo.UID })
	if i < 0 {
		return true
	}
	return pod.View.HasContainersOf(f.Pods[i].View.Object) && pod.View.ServiceAccount() == f.Pods[i].View.ServiceAccount()
}

// NotInjecting says which sidecar a probe lacks, one of the preferred if it can, and what follows then.
// It does not blame an outage, since a healthy injector skips pods too.
func (f Facts) NotInjecting(probe model.ProbeResult, preferred []string, then string) string {
	names := slices.Sorted(maps.Keys(probe.Lacking))
	if i := slices.IndexFunc(preferred, probe.Lacks); i >= 0 {
		names = preferred[i:]
	}
	if !f.Requirements().IsActive(names[0]) { // deleted since the probe
		return Unanswered
	}
	r := f.Requirements().Get(names[0])
	if d, found := probe.Causes[r.Name]; found {
		if d.Cause == v1alpha1.CauseSkipped {
			d.Message = "Check that the injector is running and accepts this workload. " + d.Message
		}
		return fmt.Sprintf("A new pod would not get the sidecar that SidecarRequirement %s requires (%s). %s %s", r.Name, d.Cause, d.Message, then)
	}
	injector, quote := "the injector", ""
	if service := r.Spec().Injector.Service; service != nil {
		injector += " (Service " + service.Namespace + "/" + service.Name + ")"
	}
	switch {
	case probe.ByRule:
		quote = ". A canary pod in the controller's namespace did not get it, and a dry run of this workload's pod is refused: " + text.Quote(probe.Detail)
	case probe.Detail != "":
		quote = ": " + text.Quote(probe.Detail)
	}
	return fmt.Sprintf("A new pod would not get the sidecar that SidecarRequirement %s requires%s. %s Check that %s is running and accepts this workload; its log may say why not.",
		r.Name, quote, then, injector)
}
