package injector

import (
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	maxReferences = 8
	// resultLifetime is how long a result is held against later ones.
	resultLifetime = 5 * time.Minute
)

// workloads is what probes have shown of each workload.
type workloads struct {
	results map[model.Ref]result
	// references are workloads that are known to get the sidecar, the latest last.
	// They tell an outage from a workload that a healthy injector skips.
	references []model.ProbeRequest
	// unexplained has those whose own probes lack the sidecar or hang, since any probe last got it.
	unexplained map[model.Ref]struct{}
	// lastUninjected is when the latest probe that lacked the sidecar began.
	lastUninjected, pruned time.Time
}

// result is a workload's latest verdict, from whichever probe.
type result struct {
	verdict verdict
	began   time.Time
	// ownUninjected is when the latest probe began that it asked for itself, and that lacked the sidecar.
	ownUninjected time.Time
}

func newWorkloads() workloads {
	return workloads{results: map[model.Ref]result{}, unexplained: map[model.Ref]struct{}{}}
}

func (w *workloads) note(requirement string, o Observation, v verdict, now time.Time) {
	if v == noVerdict {
		return
	}
	if now.Sub(w.pruned) > time.Minute {
		w.pruned = now
		maps.DeleteFunc(w.results, func(_ model.Ref, r result) bool { return now.Sub(r.began) > resultLifetime })
	}
	workload, began := o.Request.Workload, o.Result.Began
	r := w.results[workload]
	if !began.Before(r.began) {
		r.verdict, r.began = v, began
	}
	switch {
	case v == hasSidecar:
		w.addReference(asReference(requirement, o.Request))
	case !o.Request.OfInjector():
		r.ownUninjected, w.unexplained[workload] = began, struct{}{}
		fallthrough
	default:
		w.lastUninjected = model.Later(w.lastUninjected, began)
	}
	w.results[workload] = r
}

// asReference is the probe of the same pod, for one requirement alone.
func asReference(requirement string, r model.ProbeRequest) model.ProbeRequest {
	return model.ProbeRequest{
		Purpose: model.AsReference, Workload: r.Workload, Owner: r.Owner, Namespace: r.Namespace, Reinject: r.Reinject, Wants: []string{requirement},
	}
}

func (w *workloads) addReference(request model.ProbeRequest) {
	w.dropReferences(request.Workload)
	w.references = append(slices.Delete(w.references, 0, max(0, len(w.references)+1-maxReferences)), request)
}

func (w *workloads) dropReferences(refs ...model.Ref) {
	w.references = slices.DeleteFunc(w.references, func(r model.ProbeRequest) bool { return slices.Contains(refs, r.Workload) })
}

func (w *workloads) isReference(workload model.Ref) bool {
	return slices.ContainsFunc(w.references, func(r model.ProbeRequest) bool { return r.Workload == workload })
}

// referencesBesides lists the references that can tell something new, the latest first.
func (w *workloads) referencesBesides(workload model.Ref) (found []model.ProbeRequest) {
	for _, request := range slices.Backward(w.references) {
		if _, unexplained := w.unexplained[request.Workload]; !unexplained && request.Workload != workload {
			found = append(found, request)
		}
	}
	return found
}

// Offer adds a workload as a reference, since its pods have the sidecar.
func (h *Health) Offer(request model.ProbeRequest) {
	h.workloads.addReference(asReference(h.requirement, request))
}

// Reference returns the workload that would best show a recovery, if there is one.
func (h *Health) Reference() (request model.ProbeRequest, found bool) {
	if all := h.workloads.references; h.state == Intermittent && len(all) > 0 {
		return all[len(all)-1], true
	}
	if others := h.workloads.referencesBesides(model.Ref{}); len(others) > 0 {
		return others[0], true
	}
	return request, false
}

// Unexplained counts the workloads whose own probes lack the sidecar or hang, since any probe last got it.
func (h *Health) Unexplained() int { return len(h.workloads.unexplained) }
