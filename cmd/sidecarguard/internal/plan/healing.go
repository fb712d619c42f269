package plan

import (
	"cmp"
	"context"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/limits"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// PlannedHealing is the controller's first decision on a workload that violates.
type PlannedHealing struct {
	model.Reference
	Condition metav1.Condition
	// Assumed tells that it takes the success of a probe that only the controller can make for granted.
	Assumed   bool
	EmptyDirs []string

	// waits tells that only its turn has yet to come.
	waits bool
}

// patient is a workload that asks, with the probes that its plan calls for.
type patient struct {
	*PreviewedWorkload
	input   heal.Input
	assumed bool
	// alone is its plan if no other workload were healed.
	alone heal.Result
}

// planHealing plans one workload after the other under one limiter, as if all came up at once.
func (p *previewer) planHealing(ctx context.Context, all []*PreviewedWorkload) {
	var patients []*patient
	for _, w := range all {
		if len(w.workload.Results) > 0 {
			patients = append(patients, &patient{PreviewedWorkload: w})
		}
	}
	pause := cluster.VisiblePause(ctx, p.Client)
	p.InParallel(ctx, "Planning healing", len(patients), func(i int) { p.planAlone(ctx, patients[i], pause) })
	if ctx.Err() != nil {
		return
	}
	// Healthy workloads count too: they prove a sidecar, and may hold a slot.
	limiter := limits.NewLimiter(func() int { return limits.ClusterLimit(0, p.requirements) })
	for _, one := range patients {
		record, standing := &one.alone.Record, one.alone.Standing
		if one.alone.Action != nil { // its new attempt has yet to get its turn
			record, standing = &cmp.Or(one.input.Report, &v1alpha1.SidecarReportStatus{}).Healing, model.Standing{Running: standing.Running}
		}
		limiter.Observe(one.workload.Ref, record, standing, p.Now)
	}
	patients = slices.DeleteFunc(patients, func(one *patient) bool { return !one.workload.Violates() })
	slices.SortStableFunc(patients, func(a, b *patient) int { return cmp.Compare(a.risk(), b.risk()) })
	for _, one := range patients {
		one.input.Limits = cluster.LimitsOf(limiter, one.workload, p.Now)
		result := heal.Plan(one.input)
		if action := result.Action; action != nil {
			limiter.Reserve(action.By, one.workload.Ref, &action.Attempt, action.Unproven, p.Now)
		}
		p.Healing = append(p.Healing, PlannedHealing{
			Reference: one.Reference, Condition: result.Healing, EmptyDirs: one.EmptyDirs,
			Assumed: one.assumed && one.alone.Action != nil, waits: one.alone.Action != nil,
		})
	}
	slices.SortStableFunc(p.Healing, func(a, b PlannedHealing) int { return cmp.Compare(a.rank(), b.rank()) })
}

// planAlone makes the probes and the lookups that a workload's plan calls for. A lookup that fails restricts nothing.
func (p *previewer) planAlone(ctx context.Context, one *patient, pause model.Hold) {
	w, in := one.workload, &one.input
	*in = cluster.ProbedInput(w, model.StatusOf(p.reports[w.Ref], w.Workload), pause, p.Now, func(request model.ProbeRequest) model.ProbeResult {
		return p.evidence(ctx, one, request)
	})
	in.Claims = map[string]model.Claim{}
	for one.alone = heal.Plan(*in); one.alone.NeedsOwnerHold || len(one.alone.NeedsClaims) > 0; one.alone = heal.Plan(*in) {
		if one.alone.NeedsOwnerHold {
			hold, err := p.lookups.Hold(ctx, w.Workload, false)
			in.OwnerHold, one.assumed = &hold, one.assumed || err != nil
		}
		for _, name := range one.alone.NeedsClaims {
			in.Claims[name] = p.lookups.Claim(ctx, cache.Key{Namespace: one.Namespace, Name: name}, false)
		}
	}
}

// risk puts first those with a pod to spare, and restarts last, as the controller does for a sidecar that is not proven.
func (one *patient) risk() model.Risk {
	ready := 0
	for _, pod := range one.workload.Pods {
		if pod.Ready && !pod.Terminating {
			ready++
		}
	}
	switch action := one.alone.Action; {
	case action != nil && action.Attempt.Action != v1alpha1.HealingEvict:
		return model.RiskAllPods
	case ready == 1:
		return model.RiskOnlyPod
	}
	return model.RiskSparePod
}

func (h PlannedHealing) rank() int {
	return slices.Index([]bool{h.Condition.Status == metav1.ConditionTrue, h.waits, true}, true)
}

// evidence answers a plan's request, where it can with the probe that was made for the next pod.
func (p *previewer) evidence(ctx context.Context, one *patient, request model.ProbeRequest) model.ProbeResult {
	t := one.probe
	if t == nil || request.Reinject || t.Result.Outcome == model.Outage || !request.Owner.SameTemplate(one.workload.NextOwner()) {
		owner := p.Owners[request.Owner.Ref]
		if owner == nil {
			one.assumed = true
			return cluster.Success(one.workload, request, p.Now)
		}
		t = p.try(ctx, owner, request)
	}
	result := t.Result
	// What a dry run cannot show of one injector does not make up for another.
	unproven := len(result.Lacking) > 0 && result.Outcome == model.Admitted
	for name := range result.Lacking {
		unproven = unproven && beyondDryRun(p.requirements.Get(name)) != ""
	}
	if unproven || t.MaybeCaller || result.Outcome == model.Forbidden {
		one.assumed = true
		return cluster.Success(one.workload, request, p.Now)
	}
	// The controller would repeat it until it is fresh and confirmed.
	result.Began, result.Ended, result.InARow, result.Confirmed = p.Now, p.Now, math.MaxInt, true
	return result
}
