package controllers

import (
	"cmp"
	"context"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/heal"
	"github.com/sidecarguard/sidecarguard/controllers/internal/limits"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// PlannedHealing is the controller's first decision on a workload that violates.
type PlannedHealing struct {
	WorkloadRef
	Condition metav1.Condition
	// Assumed tells that it takes the success of a probe that only the controller can make for granted.
	Assumed   bool
	EmptyDirs []string

	// waits tells that only its turn has yet to come.
	waits bool
}

// patient is a workload that violates, with the probes that its plan asks for.
type patient struct {
	*PreviewedWorkload
	report  *v1alpha1.SidecarReportStatus
	probes  model.ProbeResults
	assumed bool
	// alone is its plan if no other workload were healed.
	alone heal.Result
}

// planHealing plans one workload after the other under one limiter, as if all came up at once.
func (p *previewer) planHealing(ctx context.Context, all []*PreviewedWorkload) {
	limiter := limits.NewLimiter(nil)
	pause := visiblePause(ctx, p.client)
	var patients []*patient
	for _, w := range all {
		report := model.StatusOf(p.reports[w.workload.Ref], w.workload.Workload)
		if report != nil {
			limiter.Resume(w.workload.Ref, &report.Healing, p.Now)
		}
		if w.workload.Violates() {
			patients = append(patients, &patient{PreviewedWorkload: w, report: report, probes: model.ProbeResults{}})
		}
	}
	p.inParallel(ctx, "Planning healing", len(patients), func(i int) {
		one := patients[i]
		one.alone = planWith(one.workload, one.report, pause, limits.NewLimiter(nil), p.Now, func(request model.ProbeRequest) model.ProbeResult {
			one.probes[request.Key()] = p.evidence(ctx, one, request)
			return one.probes[request.Key()]
		})
	})
	if ctx.Err() != nil {
		return
	}
	slices.SortStableFunc(patients, func(a, b *patient) int { return cmp.Compare(a.cost(), b.cost()) })
	for _, one := range patients {
		result := planWith(one.workload, one.report, pause, limiter, p.Now, func(request model.ProbeRequest) model.ProbeResult { return one.probes[request.Key()] })
		if action := result.Action; action != nil {
			limiter.Reserve(action.By, one.workload.Ref, &action.Attempt, action.Unproven, p.Now)
		}
		p.Healing = append(p.Healing, PlannedHealing{
			WorkloadRef: one.WorkloadRef, Condition: result.Healing, EmptyDirs: one.EmptyDirs,
			Assumed: one.assumed && one.alone.Action != nil, waits: one.alone.Action != nil,
		})
	}
	slices.SortStableFunc(p.Healing, func(a, b PlannedHealing) int { return cmp.Compare(a.rank(), b.rank()) })
}

// cost puts evictions before restarts.
func (one *patient) cost() int {
	if action := one.alone.Action; action != nil && action.Attempt.Action != v1alpha1.HealingEvict {
		return 1
	}
	return 0
}

func (h PlannedHealing) rank() int {
	return slices.Index([]bool{h.Condition.Status == metav1.ConditionTrue, h.waits, true}, true)
}

// evidence answers a plan's request, where it can with the probe that was made for the next pod.
func (p *previewer) evidence(ctx context.Context, one *patient, request model.ProbeRequest) model.ProbeResult {
	t := one.probe
	if t == nil || request.Reinject || t.result.Outcome == model.Outage || !request.Owner.SameTemplate(one.workload.Current) {
		owner := p.owners[request.Owner.Ref]
		if owner == nil {
			one.assumed = true
			return success(one.workload, request, p.Now)
		}
		t = p.try(ctx, owner, request)
	}
	result := t.result
	// A canary cannot make up for another injector.
	onlyCanary := len(result.Lacking) > 0 && result.Outcome == model.Admitted
	for name := range result.Lacking {
		onlyCanary = onlyCanary && p.requirements.Get(name).Spec().Injector.Probe == v1alpha1.ProbeCanary
	}
	if onlyCanary || t.maybeCaller || result.Outcome == model.Forbidden {
		one.assumed = true
		return success(one.workload, request, p.Now)
	}
	// The controller would repeat it until it is fresh and confirmed.
	result.Began, result.Ended, result.InARow, result.Confirmed = p.Now, p.Now, math.MaxInt, true
	return result
}
