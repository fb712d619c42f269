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

// patient is a workload that asks, with the probes that its plan calls for.
type patient struct {
	*candidate
	input   heal.Input
	assumed bool
	// alone is its plan if no other workload were healed.
	alone heal.Result
}

// planHealing plans one workload after the other under one limiter, as if all came up at once.
func (p *planner) planHealing(ctx context.Context, all []*candidate) []Healing {
	var patients []*patient
	for _, w := range all {
		if len(w.Results) > 0 {
			patients = append(patients, &patient{candidate: w})
		}
	}
	pause := cluster.VisiblePause(ctx, p.Client)
	p.InParallel(ctx, "Planning healing", len(patients), func(i int) { p.planAlone(ctx, patients[i], pause) })
	if ctx.Err() != nil {
		return nil
	}
	// Healthy workloads count too: they prove a sidecar, and may hold a slot.
	limiter := limits.NewLimiter(func() int { return limits.ClusterLimit(0, p.requirements) })
	for _, one := range patients {
		record, standing := &one.alone.Record, one.alone.Standing
		if one.alone.Action != nil { // its new attempt has yet to get its turn
			record, standing = &cmp.Or(one.input.Report, &v1alpha1.SidecarReportStatus{}).Healing, model.Standing{Running: standing.Running}
		}
		limiter.Observe(one.Ref, record, standing, p.now)
	}
	patients = slices.DeleteFunc(patients, func(one *patient) bool { return !one.Violates() })
	slices.SortStableFunc(patients, func(a, b *patient) int { return cmp.Compare(a.risk(), b.risk()) })
	var healed, waiting, held []Healing
	for _, one := range patients {
		one.input.Limits = cluster.LimitsOf(limiter, one.Workload, p.now)
		result := heal.Plan(one.input)
		if action := result.Action; action != nil {
			limiter.Reserve(action.By, one.Ref, &action.Attempt, action.Unproven, p.now)
		}
		row := Healing{
			Reference: one.row.Reference, Status: result.Healing.Status, Reason: result.Healing.Reason, Message: result.Healing.Message,
			Assumed: one.assumed && one.alone.Action != nil, EmptyDirs: one.row.EmptyDirs,
		}
		switch {
		case row.Status == metav1.ConditionTrue:
			healed = append(healed, row)
		case one.alone.Action != nil:
			waiting = append(waiting, row)
		default:
			held = append(held, row)
		}
	}
	return slices.Concat(healed, waiting, held)
}

// planAlone makes the probes and the lookups that a workload's plan calls for. A lookup that fails restricts nothing.
func (p *planner) planAlone(ctx context.Context, one *patient, pause model.Hold) {
	w, in := one.Workload, &one.input
	*in = cluster.ProbedInput(w, p.reportOf(w.Workload), pause, p.now, func(request model.ProbeRequest) model.ProbeResult {
		return p.evidence(ctx, one, request)
	})
	in.Claims = map[string]model.Claim{}
	for one.alone = heal.Plan(*in); one.alone.NeedsOwnerHold || len(one.alone.NeedsClaims) > 0; one.alone = heal.Plan(*in) {
		if one.alone.NeedsOwnerHold {
			hold, err := p.lookups.Hold(ctx, w.Workload, false)
			in.OwnerHold, one.assumed = &hold, one.assumed || err != nil
		}
		for _, name := range one.alone.NeedsClaims {
			in.Claims[name] = p.lookups.Claim(ctx, cache.Key{Namespace: one.Ref.Namespace, Name: name}, false)
		}
	}
}

// risk puts first those with a pod to spare, and restarts last, as the controller does for a sidecar that is not proven.
func (one *patient) risk() model.Risk {
	ready := 0
	for _, pod := range one.Pods {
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

// evidence answers a plan's request, where it can with the probe that was made for the next pod.
func (p *planner) evidence(ctx context.Context, one *patient, request model.ProbeRequest) model.ProbeResult {
	t := one.dryRun
	if t == nil || request.Reinject || t.Result.Outcome == model.Outage || !request.Owner.SameTemplate(one.NextOwner()) {
		owner := p.Owners[request.Owner.Ref]
		if owner == nil {
			one.assumed = true
			return cluster.Success(one.Workload, request, p.now)
		}
		t = p.try(ctx, request, owner)
	}
	result := t.Result
	// What a dry run cannot show of one injector does not make up for another.
	unproven := len(result.Lacking) > 0 && result.Outcome == model.Admitted
	for name := range result.Lacking {
		unproven = unproven && beyondDryRun(p.requirements.Get(name)) != ""
	}
	if unproven || t.maybeCaller || result.Outcome == model.Forbidden {
		one.assumed = true
		return cluster.Success(one.Workload, request, p.now)
	}
	// The controller would repeat it until it is fresh and confirmed.
	result.Began, result.Ended, result.InARow, result.Confirmed = p.now, p.now, math.MaxInt, true
	return result
}
