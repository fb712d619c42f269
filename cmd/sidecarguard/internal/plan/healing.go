package plan

import (
	"cmp"
	"context"
	"math"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/limits"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// decision is heal's on a workload that asks for a sidecar.
type decision struct {
	*candidate
	input heal.Input
	// alone is the result if no other workload were healed.
	alone heal.Result
	// assumed tells that something which only the controller can find out was taken to be no obstacle.
	assumed bool
}

// planHealing decides on one workload after the other under one limiter, as if all came up at once.
// It lists those that would be healed in their order, then those that only wait for their turn, and then the rest.
func (p *planner) planHealing(ctx context.Context, candidates []*candidate) []Healing {
	var decisions []*decision
	for _, c := range candidates {
		if len(c.Results) > 0 {
			decisions = append(decisions, &decision{candidate: c})
		}
	}
	pause := p.installed.Pause(ctx, p.Client)
	p.InParallel(ctx, "Planning healing", len(decisions), func(i int) { p.decideAlone(ctx, decisions[i], pause) })
	if ctx.Err() != nil {
		return nil
	}
	limiter := p.limiterOf(decisions)
	decisions = slices.DeleteFunc(decisions, func(d *decision) bool { return !d.Violates() })
	slices.SortStableFunc(decisions, func(a, b *decision) int { return cmp.Compare(a.alone.Risk, b.alone.Risk) })
	var healed, waiting, held []Healing
	for _, d := range decisions {
		d.input.Limits, d.input.Spendings = cluster.LimitsOf(limiter, d.Workload, p.now), limiter.Spendings()
		result := heal.Decide(d.input)
		if action := result.Action; action != nil {
			limiter.Reserve(d.Ref, &action.Booking, p.now)
		}
		row := Healing{
			Subject: d.row.Subject, Status: result.Healing.Status, Reason: result.Healing.Reason, Message: result.Healing.Message,
			Assumed: d.assumed && d.alone.Action != nil, Volumes: d.row.Volumes,
			outdated: slices.ContainsFunc(d.Results, func(r *compliance.Result) bool { return r.Outdated }),
		}
		switch {
		case row.Status == metav1.ConditionTrue:
			healed = append(healed, row)
		case d.alone.Action != nil:
			waiting = append(waiting, row)
		default:
			held = append(held, row)
		}
	}
	return slices.Concat(healed, waiting, held)
}

// limiterOf knows the workloads that comply, too: they may have survivors, or hold a slot.
func (p *planner) limiterOf(decisions []*decision) *limits.Limiter {
	limiter := limits.NewLimiter(func() int { return limits.ClusterLimit(0, p.requirements) })
	for _, d := range decisions {
		record, use := &d.alone.Record, d.alone.SlotUse
		if d.alone.Action != nil { // its new attempt has yet to get its turn
			record, use = &cmp.Or(d.report, &v1alpha1.SidecarReportStatus{}).Healing, model.SlotUse{}
		}
		limiter.Observe(d.Ref, record, use, p.now)
	}
	return limiter
}

// decideAlone makes the probes and the lookups that a workload's decision calls for.
func (p *planner) decideAlone(ctx context.Context, d *decision, pause model.Hold) {
	w := d.Workload
	around := p.lookups.Around(ctx, p.Cache, w.Workload, false)
	readOrders := around.OwnerOrders
	orders := func() model.Orders {
		orders, err := readOrders()
		d.assumed = d.assumed || err != nil
		return orders
	}
	around.OwnerOrders = func() (model.Orders, error) { return orders(), nil }
	d.input = cluster.ProbedInput(w, d.report, pause, p.now, orders, func(request model.ProbeRequest) model.ProbeResult {
		result, conclusive := p.probeToHeal(ctx, d.candidate, request)
		if !conclusive {
			d.assumed = true
			return cluster.Success(w, request, p.now)
		}
		return result
	})
	// Only the lookup of access can fail, and the input has that already.
	d.alone, _ = heal.Resolve(&d.input, heal.Lookups{Surroundings: around})
}

// probeToHeal answers heal's request, where it can with the dry run of the next pod.
// The result is not conclusive where the controller, with its canaries and its rights, could get another.
func (p *planner) probeToHeal(ctx context.Context, c *candidate, request model.ProbeRequest) (result model.ProbeResult, conclusive bool) {
	run := c.dryRun
	if !c.dryRunAnswers(request) || run.Result.Outcome == model.Outage {
		owner := p.Owners[request.Owner.Ref].Unpack()
		if owner == nil {
			return result, false
		}
		run = p.try(ctx, request, owner)
	}
	result = run.Result
	// What a dry run cannot show of one injector does not make up for another.
	unproven := len(result.Lacking) > 0 && result.Outcome == model.Admitted
	for name := range result.Lacking {
		unproven = unproven && beyondDryRun(p.requirements.Get(name)) != ""
	}
	// The controller would repeat it until it is fresh and confirmed.
	result.Began, result.Ended, result.InARow, result.Confirmed = p.now, p.now, math.MaxInt, true
	return result, !unproven && !run.maybeCaller && result.Outcome != model.Forbidden
}
