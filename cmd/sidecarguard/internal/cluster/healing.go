package cluster

import (
	"maps"
	"math"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/limits"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// ProbedInput is what heal would get from a controller that has all rights and no other workload,
// and has waited as long as it must. probe answers each probe that healing asks for.
// ownerOrders is called only for an owner of a kind that is not watched.
func ProbedInput(w *compliance.Workload, earlier *v1alpha1.SidecarReportStatus, pause model.Hold, now time.Time,
	ownerOrders func() model.Orders, probe func(model.ProbeRequest) model.ProbeResult,
) heal.Input {
	in := heal.Input{
		Now: now, Workload: w, Report: earlier, Pause: pause, Found: heal.Found{Access: &model.Access{Evict: true, Restart: true}},
		State: heal.AfterWaiting(now), Probes: model.ProbeResults{}, Limits: LimitsOf(limits.NewLimiter(nil), w, now),
	}
	result := heal.Decide(in)
	if result.Needs.OwnerOrders { // a request for healing calls for probes
		in.OwnerOrders = new(ownerOrders())
		result = heal.Decide(in)
	}
	for _, request := range result.Probes {
		if request.Purpose == model.ToHeal {
			in.Probes[request.Key()] = probe(request)
		}
	}
	return in
}

// LimitsOf is what the limiter allows a workload under each of its requirements.
func LimitsOf(limiter *limits.Limiter, w *compliance.Workload, now time.Time) map[string]model.Limit {
	byRequirement := map[string]model.Limit{}
	for _, result := range w.Results {
		byRequirement[result.Requirement.Name] = limiter.Limit(result.Requirement, w.Ref, now)
	}
	return byRequirement
}

// Success is the result of a probe that gains all that is wanted, and loses nothing.
func Success(w *compliance.Workload, request model.ProbeRequest, now time.Time) model.ProbeResult {
	result := model.ProbeResult{
		Outcome: model.Admitted, Began: now, Ended: now, InARow: math.MaxInt, Confirmed: true,
		Present: model.CurrentImages{}, Values: map[string]*model.Values{}, Containers: model.Images{},
	}
	for _, name := range request.Wants {
		result.Present[name], result.Values[name] = w.Result(name).Images, w.Result(name).Values
	}
	for _, pod := range w.Pods {
		maps.Insert(result.Containers, pod.View.Images())
	}
	for _, v := range w.TemplateVerdicts(request.Owner) {
		for _, name := range v.Missing {
			result.Containers[name] = ""
		}
	}
	return result
}
