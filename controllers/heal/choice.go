package heal

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// budgetPatience is how long a budget must keep refusing before that is worth a restart.
const budgetPatience = 4 * time.Second

// choice is how a candidate would be healed, if no check objected.
type choice struct {
	action v1alpha1.HealingAction
	// victims are the pods to evict, of which budgets admit some. A restart has them where it stands in for an eviction.
	victims, admitted []*compliance.Pod
	refusal           budgetRefusal
	// budgetRefuses tells that only that refusal is in the eviction's way, which in time is a cause for a restart.
	budgetRefuses bool
	// unready tells that it evicts only pods that are not ready, and last that it would take a last ready pod that has to stay.
	unready, last bool
	// nodesFull tells that no replacement has room, and that a rollout could wait for an autoscaler with all its pods. That is tried once.
	nodesFull bool
	// awaitedPods objects to the eviction of a ready pod on account of the others.
	awaitedPods objection
	// insteadOf is why Auto restarts rather than evicts.
	insteadOf string
	// changes is when another may be chosen with no event to say so, or zero.
	changes time.Time
}

func (ch *choice) restarts() bool {
	return ch.action == v1alpha1.HealingRestart || ch.action == v1alpha1.HealingReinject
}

// refused tells that budgets admit none of the victims.
func (ch *choice) refused() bool { return len(ch.victims) > 0 && len(ch.admitted) == 0 }

// explain words an objection to the choice, after why a restart was chosen.
func (ch *choice) explain(format string, args ...any) objection {
	return objection{message: strings.TrimSpace(ch.insteadOf + " " + fmt.Sprintf(format, args...))}
}

// choose decides between evicting and restarting. A budget that refuses is taken to have done so since refusedSince.
func (c *candidate) choose(refusedSince time.Time, p *placer) choice {
	if c.reinject {
		return choice{action: v1alpha1.HealingReinject}
	}
	mode, rolling, unready := c.mode(), c.rolling(), c.unreadyVictims()
	// A rollout waits for unready pods, and a StatefulSet's would wait for ever.
	blocksRollout := rolling || c.Traits().Numbered && c.restartObstacle() == ""
	unreadyFirst := len(unready) > 0 && (mode != v1alpha1.ModeRestart || blocksRollout || c.readyPodsMustWait())
	switch {
	case unreadyFirst:
	case mode == v1alpha1.ModeRestart:
		return choice{action: v1alpha1.HealingRestart}
	case rolling:
		return choice{action: v1alpha1.HealingEvict}
	default:
		unready = nil
	}
	ch := c.eviction(unready, p)
	if ch.awaitedPods.applies() {
		return ch // they may be about to become available, so this is no case for a restart
	}
	ch.budgetRefuses = !ch.last && ch.refused()
	cause, due := c.causeForRestart(&ch, refusedSince)
	ch.changes = model.Sooner(ch.changes, due)
	if cause != "" && !rolling && c.GroupKind == model.KindDeployment {
		ch.action, ch.insteadOf, ch.unready = v1alpha1.HealingRestart, cause, false
	}
	return ch
}

// eviction is that of the unready pods or, if there are none, of the ready ones that go next.
func (c *candidate) eviction(unready []*compliance.Pod, p *placer) choice {
	ch, budgets := choice{action: v1alpha1.HealingEvict, unready: len(unready) > 0}, c.BudgetsOfPods()
	if ch.unready {
		ch.victims = p.withRoom(unready)
	} else {
		ch.victims = c.together(c.readyViolators(), budgets, p)
	}
	if !ch.unready && len(ch.victims) > 0 {
		ch.last, ch.awaitedPods = c.keepsAPod() && c.Count(isReady) == 1, c.awaitedPods(ch.victims[0])
		ch.nodesFull = c.record.Failures == 0 && c.rolloutKeepsAllPods() && c.restartObstacle() == "" && p.firstWithRoom(ch.victims) < 0 && p.surgeMayFit(ch.victims[0])
	}
	ch.admitted, ch.refusal = c.budgetsAdmit(ch.victims, budgets)
	ch.changes = model.Sooner(ch.refusal.ends, ch.awaitedPods.ends)
	return ch
}

// causeForRestart says why, under Auto, an eviction would do harm or keeps being refused. Or else it may say when that will be so.
func (c *candidate) causeForRestart(ch *choice, refusedSince time.Time) (cause string, due time.Time) {
	due = refusedSince.Add(budgetPatience)
	switch {
	case c.mode() != v1alpha1.ModeAuto:
		return "", time.Time{}
	case ch.last:
		return "Pod " + ch.victims[0].Name + " is the last ready pod.", time.Time{}
	case ch.nodesFull:
		return "No node has room for the replacement of pod " + ch.victims[0].Name + ".", time.Time{}
	case !ch.refused(), ch.refusal.final, ch.refusal.overlap && c.anyReady():
		return "", time.Time{}
	case c.Now.Before(due):
		return "", due
	}
	return ch.refusal.cause, time.Time{}
}

// readyViolators lists those that can be evicted, in their order: the least available
// first, then from the top as a StatefulSet's own rollout goes.
func (c *candidate) readyViolators() []*compliance.Pod {
	ready := slices.DeleteFunc(c.violators(), func(pod *compliance.Pod) bool { return !pod.Ready || c.otherRevision(pod) })
	if len(ready) == 0 {
		return nil
	}
	numbered := c.owner.Traits().Numbered
	slices.SortStableFunc(ready, func(a, b *compliance.Pod) int {
		if numbered {
			return cmp.Or(falseFirst(c.Available(a), c.Available(b)), cmp.Compare(b.Ordinal(), a.Ordinal()))
		}
		return falseFirst(c.Available(a), c.Available(b))
	})
	return ready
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

// unreadyVictims lists the unready violators that can go now: all together, but
// of an ordered StatefulSet only the lowest, and only those that its controller would bring back.
func (c *candidate) unreadyVictims() []*compliance.Pod {
	unready := slices.DeleteFunc(c.violators(), isReady)
	if !c.owner.Traits().Numbered || len(unready) == 0 {
		return unready
	}
	if !c.owner.Rollout.Ordered {
		return slices.DeleteFunc(unready, func(pod *compliance.Pod) bool { return pod.Condemned() || comesBackOld(pod) })
	}
	lowest := slices.MinFunc(unready, func(a, b *compliance.Pod) int { return cmp.Compare(a.Ordinal(), b.Ordinal()) })
	readyBelow := c.Count(func(pod *compliance.Pod) bool {
		return pod.Ready && pod.Ordinal() >= 0 && pod.Ordinal() < lowest.Ordinal()
	})
	if c.terminating() != nil || lowest.Condemned() || readyBelow < lowest.Ordinal() || comesBackOld(lowest) {
		return nil
	}
	return []*compliance.Pod{lowest}
}

// comesBackOld tells that a StatefulSet would recreate a pod from its old template, which was not probed.
func comesBackOld(pod *compliance.Pod) bool {
	return pod.Owner.Traits().Numbered && pod.Ordinal() < pod.Owner.Rollout.OldBelow
}
