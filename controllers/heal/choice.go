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

// choice is how a candidate would be healed, if nothing held it.
type choice struct {
	action v1alpha1.HealingAction
	// victims are the pods to evict, of which budgets admit some. A restart has them where it stands in for an eviction.
	victims, admitted []*compliance.Pod
	refusal           budgetRefusal
	// unready tells that it evicts only pods that are not ready, and last that Auto would have to take the last ready one.
	unready, last bool
	// insteadOf is why Auto restarts rather than evicts.
	insteadOf string
	// by is the requirement at whose pace it is made.
	by *model.Requirement
	// unproven names the requirements whose sidecar it would try out.
	unproven []string
}

func (ch *choice) restarts() bool { return ch.action != v1alpha1.HealingEvict }

// refused tells that budgets admit none of the victims.
func (ch *choice) refused() bool { return len(ch.victims) > 0 && len(ch.admitted) == 0 }

// explain words what holds the choice, after why a restart was chosen.
func (ch *choice) explain(format string, args ...any) string {
	return strings.TrimSpace(ch.insteadOf + " " + fmt.Sprintf(format, args...))
}

func (c *candidate) choice() *choice {
	if c.chosen == nil {
		c.chosen = c.choose()
	}
	return c.chosen
}

// choose decides between evicting and restarting.
func (c *candidate) choose() *choice {
	if c.reinject {
		return &choice{action: v1alpha1.HealingReinject}
	}
	mode, rolling := c.mode(), c.rolling()
	ch := &choice{action: v1alpha1.HealingEvict}
	// A rollout waits for unready pods, and a StatefulSet's would wait for ever.
	holdsUpRollout := rolling || c.Traits().Numbered && c.restartObstacle() == ""
	switch unready := c.unreadyVictims(); {
	case len(unready) > 0 && (mode != v1alpha1.ModeRestart || holdsUpRollout || c.readyPodsMustWait()):
		ch.victims, ch.unready = unready, true
	case mode == v1alpha1.ModeRestart:
		return &choice{action: v1alpha1.HealingRestart}
	case rolling:
		return ch
	default:
		ch.victims = c.readyVictims()
		ch.last = mode == v1alpha1.ModeAuto && len(ch.victims) > 0 && c.count(isReady) == 1
	}
	ch.admitted, ch.refusal = c.budgetsAdmit(ch.victims)
	if !ch.unready && c.awaitedPods(ch) != "" {
		return ch // they may be about to become available, so this is no case for a restart
	}
	if cause := c.causeForRestart(ch); cause != "" && mode == v1alpha1.ModeAuto && !rolling && c.GroupKind == model.KindDeployment {
		ch.action, ch.insteadOf, ch.unready = v1alpha1.HealingRestart, cause, false
	}
	return ch
}

// causeForRestart says why an eviction would do harm, or keeps being refused.
func (c *candidate) causeForRestart(ch *choice) string {
	switch {
	case ch.last:
		return "Pod " + ch.victims[0].Name + " is the last ready pod."
	case !ch.refused():
		return ""
	}
	since := cmp.Or(c.State.budgetSince, c.Now)
	c.result.State.budgetSince = since
	if c.mode() != v1alpha1.ModeAuto || ch.refusal.final || ch.refusal.overlap && c.anyReady() || c.until(since.Add(budgetPatience)) {
		return ""
	}
	return ch.refusal.cause
}

// readyVictims picks the ready violators that go next: the least available
// first, then from the top as a StatefulSet's own rollout goes.
func (c *candidate) readyVictims() []*compliance.Pod {
	ready := slices.DeleteFunc(c.violators(), func(pod *compliance.Pod) bool { return !pod.Ready || c.otherRevision(pod) })
	if len(ready) == 0 {
		return nil
	}
	numbered := c.owner.Traits().Numbered
	slices.SortStableFunc(ready, func(a, b *compliance.Pod) int {
		if numbered {
			return cmp.Or(falseFirst(c.available(a), c.available(b)), cmp.Compare(b.Ordinal(), a.Ordinal()))
		}
		return falseFirst(c.available(a), c.available(b))
	})
	return c.together(ready)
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
	if c.owner.Operator {
		return unready[:min(1, len(unready))]
	}
	if !c.owner.Traits().Numbered || len(unready) == 0 {
		return unready
	}
	if !c.owner.Rollout.Ordered {
		return slices.DeleteFunc(unready, func(pod *compliance.Pod) bool { return pod.Condemned() || comesBackOld(pod) })
	}
	lowest := slices.MinFunc(unready, func(a, b *compliance.Pod) int { return cmp.Compare(a.Ordinal(), b.Ordinal()) })
	readyBelow := c.count(func(pod *compliance.Pod) bool {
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
