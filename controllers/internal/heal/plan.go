package heal

import (
	"cmp"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/text"
)

const (
	// A budget's status trails its pods, so a refusal shorter than budgetLag is not worth a word,
	// and one shorter than budgetPatience is not worth a restart.
	budgetLag      = 2 * time.Second
	budgetPatience = 4 * time.Second
)

// plan chooses between evicting, restarting and waiting, once the evidence is good.
func (p *planner) plan() verdict {
	if v := p.waitsForPods(); v.holds() {
		return v
	}
	mode, rolling := p.mode(), p.rollout()
	if p.question.Reinject {
		// New pods that are unready for want of the sidecar would hold the rollout up for ever.
		if p.count(func(pod *compliance.Pod) bool { return !pod.Ready && pod.Owner.TemplateHash == p.Root.TemplateHash }) > 0 {
			rolling = verdict{}
		}
		return cmp.Or(p.brokenByHealing(), rolling, p.reinjectable(mode)).or(func() verdict { return p.restart(v1alpha1.HealingReinject) })
	}
	// A rollout waits for unready pods, and a StatefulSet's would wait for ever.
	holdsUpRollout := rolling.holds() || p.Traits().Numbered && !p.cannotRestart().holds()
	if unready := p.unready(); len(unready) > 0 && (mode != v1alpha1.ModeRestart || holdsUpRollout) {
		victims, refusal := p.budgetsAdmit(unready)
		if len(victims) > 0 {
			return p.evict(victims)
		}
		return p.refusedByBudget(refusal, rolling)
	}
	if v := cmp.Or(p.brokenByHealing(), rolling); v.holds() {
		return v
	}
	if mode == v1alpha1.ModeRestart {
		return p.cannotRestart().or(func() verdict { return p.restart(v1alpha1.HealingRestart) })
	}
	return p.evictReady(mode)
}

// or returns the verdict if it holds, and only otherwise goes on.
func (v verdict) or(next func() verdict) verdict {
	if v.holds() {
		return v
	}
	return next()
}

func (p *planner) evictReady(mode v1alpha1.RemediationMode) verdict {
	var ready []*compliance.Pod
	for _, v := range p.violators {
		if v.Ready && !p.otherRevision(v.Pod) {
			ready = append(ready, v.Pod)
		}
	}
	if len(ready) == 0 {
		return p.notThisRevision()
	}
	// The least available first, then from the top as a StatefulSet's own rollout goes.
	victim := slices.MinFunc(ready, func(a, b *compliance.Pod) int {
		if a.Owner.Traits().Numbered {
			return cmp.Or(falseFirst(p.available(a), p.available(b)), cmp.Compare(b.Ordinal(), a.Ordinal()))
		}
		return falseFirst(p.available(a), p.available(b))
	})
	last := mode == v1alpha1.ModeAuto && p.count(func(pod *compliance.Pod) bool { return pod.Ready }) == 1
	admitted, refusal := p.budgetsAdmit([]*compliance.Pod{victim})
	if waiting := p.othersUnavailable(victim); waiting.holds() {
		// They may be about to become available, so this is no case for a restart.
		switch {
		case last:
			return because(v1alpha1.ReasonLastReadyPod, "Pod %s is the only one that is ready. %s", victim.Name, waiting.message)
		case len(admitted) == 0:
			return because(v1alpha1.ReasonDisruptionBudget, "%s %s", refusal.cause, waiting.message)
		}
		return waiting
	}
	switch {
	case last:
		return p.restartInstead(v1alpha1.ReasonLastReadyPod, "Pod "+victim.Name+" is the last ready pod.",
			"Add a replica, or set remediation.mode to Evict or Restart to accept the gap.")
	case len(admitted) == 0:
		return p.refusedByBudget(refusal, verdict{})
	}
	return p.evict(admitted)
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// unready lists the unready violators that can go now: all together, but of a
// StatefulSet only the lowest, and only if its controller would bring it back.
func (p *planner) unready() []*compliance.Pod {
	var unready []*compliance.Pod
	for _, v := range p.violators {
		if !v.Ready {
			unready = append(unready, v.Pod)
		}
	}
	owner := p.question.Owner
	if !owner.Traits().Numbered || len(unready) == 0 {
		return unready
	}
	lowest := slices.MinFunc(unready, func(a, b *compliance.Pod) int { return cmp.Compare(a.Ordinal(), b.Ordinal()) })
	readyBelow := p.count(func(pod *compliance.Pod) bool {
		return pod.Ready && pod.Ordinal() >= 0 && pod.Ordinal() < lowest.Ordinal()
	})
	switch {
	case p.terminating() != nil, lowest.Condemned(),
		owner.Rollout.Ordered && readyBelow < lowest.Ordinal(),
		// Below a partition it would come back from a template that was not probed.
		owner.Rollout.Behind && lowest.Ordinal() < owner.Rollout.Partition:
		return nil
	}
	return []*compliance.Pod{lowest}
}

// brokenByHealing keeps a sidecar that breaks the application from costing a second ready pod.
func (p *planner) brokenByHealing() verdict {
	if p.d.Record.Failures == 0 {
		return verdict{}
	}
	for _, pod := range p.Pods {
		if counts(pod) && !pod.Ready && !slices.ContainsFunc(pod.Violations, func(f compliance.Violation) bool { return f.Requirement.Mode() != v1alpha1.ModeReport }) {
			return because(v1alpha1.ReasonBackingOff, "%s No ready pod is touched while pod %s, which has its sidecar, is not ready. Find out why it is not.", p.lastFailure(), pod.Name)
		}
	}
	return verdict{}
}

func (p *planner) refusedByBudget(refusal budgetRefusal, rolling verdict) verdict {
	const next = "Allow one disruption in the budget, or add a replica."
	p.d.BudgetRefuses = true
	since := cmp.Or(p.BudgetSince, p.Now)
	if attempts := p.d.Record.Attempts; len(attempts) > 0 && !refusal.overlap {
		if last := &attempts[len(attempts)-1]; last.Outcome == v1alpha1.OutcomeHealed && p.Now.Before(last.FinishedAt.Add(budgetLag)) {
			p.d.requeueAt(last.FinishedAt.Add(budgetLag))
			return p.underWay(last)
		}
	}
	held := because(v1alpha1.ReasonDisruptionBudget, "%s %s", refusal.cause, cmp.Or(refusal.next, next))
	switch {
	case rolling.holds():
		return because(rolling.reason, "%s Its unready pods cannot be evicted: %s", rolling.message, refusal.cause)
	case p.mode() != v1alpha1.ModeAuto, refusal.final, refusal.overlap && p.anyReady():
		return held
	case p.Now.Before(since.Add(budgetPatience)):
		p.d.requeueAt(since.Add(budgetPatience))
		return held
	}
	return p.restartInstead(v1alpha1.ReasonDisruptionBudget, refusal.cause, cmp.Or(refusal.next, next))
}

// restartInstead is Auto's way round an eviction that would do harm or is refused.
func (p *planner) restartInstead(reason, cause, next string) verdict {
	if p.GroupKind != model.KindDeployment {
		return because(reason, "%s Only a Deployment can start a new pod first. %s", cause, next)
	}
	if v := cmp.Or(p.brokenByHealing(), p.cannotRestart()); v.holds() {
		return because(v.reason, "%s %s", cause, v.message)
	}
	if v := p.rolloutWouldHarm(); v.holds() {
		return because(cmp.Or(onlyIf(reason == v1alpha1.ReasonDisruptionBudget, reason), v.reason), "%s %s", cause, v.message)
	}
	return p.restart(v1alpha1.HealingRestart)
}

func onlyIf(condition bool, s string) string {
	if condition {
		return s
	}
	return ""
}

func (p *planner) reinjectable(mode v1alpha1.RemediationMode) verdict {
	if v := p.cannotRestart(); v.holds() || mode != v1alpha1.ModeAuto {
		return v
	}
	return p.rolloutWouldHarm()
}

// rolloutWouldHarm tells whether a Deployment's rollout could leave it without a ready pod, or break a budget.
func (p *planner) rolloutWouldHarm() verdict {
	floor := p.Root.Rollout.MinAvailable
	if !p.anyReady() {
		return verdict{}
	}
	if floor == 0 {
		return because(v1alpha1.ReasonLastReadyPod,
			"A rollout of %s would leave no pod ready. Give it a RollingUpdate strategy with maxUnavailable below its replicas, or set remediation.mode to Restart to accept the gap.", p.Ref)
	}
	if budget := p.budgetBelow(floor); budget != nil {
		return because(v1alpha1.ReasonDisruptionBudget,
			"A rollout of %s keeps only %s available, too few for PodDisruptionBudget %s. Lower the rollout's maxUnavailable, or allow a disruption in the budget.",
			p.Ref, text.Count(floor, "pod"), budget.Name)
	}
	return verdict{}
}

func (p *planner) cannotRestart() verdict {
	const orEvict = "or set remediation.mode to Evict."
	hold := func(format string, args ...any) verdict {
		return because(v1alpha1.ReasonCannotRestart, format, args...)
	}
	if p.Root == nil || p.Root.Rollout == nil {
		return hold("%s has no rollout that the controller can start. Set remediation.mode to Auto or Evict, or replace its pods yourself.", p.Ref)
	}
	switch r := p.Root.Rollout; {
	case r.Paused:
		return hold("%s is paused. Resume it with `kubectl rollout resume`, %s", p.Ref, orEvict)
	case r.OnDelete:
		return hold("%s has the update strategy OnDelete, so a restart replaces no pod. Change the strategy, %s", p.Ref, orEvict)
	case r.Partition > 0:
		return hold("%s has a partition of %d, so a restart leaves the pods below it. Lower the partition to 0, %s", p.Ref, r.Partition, orEvict)
	case p.d.Record.RestartReverted:
		return hold("Something that manages %s reverted the restart, so no other is tried. Restart it through that owner, %s", p.Ref, orEvict)
	}
	return verdict{}
}
