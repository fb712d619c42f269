package heal

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// recordTakeBack records that a failed restart is to be undone, if it is worth it and the old pods are still there.
// One that waits for the injector is left, since it finishes once that is back.
func (d *decision) recordTakeBack(attempt *v1alpha1.HealingAttempt, o outcome) outcome {
	_, possible := d.formerRestart()
	if o.state == v1alpha1.OutcomeFailed && attempt.Action == v1alpha1.HealingRestart && possible && !d.blocked && d.worthTakingBack(attempt) {
		attempt.TakenBack = true
		o.message += " The restart is taken back."
	}
	return o
}

// formerRestart returns the restart annotation of the ReplicaSet that a Deployment's unfinished restart is replacing.
func (f *facts) formerRestart() (stamp string, found bool) {
	if f.GroupKind != model.KindDeployment {
		return "", false
	}
	for _, set := range f.Sets {
		if old := set.Owner; old.Template != nil && old.SameTemplate(f.Root) && old.RestartedAt() != f.Root.RestartedAt() {
			return old.RestartedAt(), true
		}
	}
	return "", false
}

// brokenBy tests for the pods of a restart that have been ready, and are unhealthy now.
func (f *facts) brokenBy(attempt *v1alpha1.HealingAttempt) func(*compliance.Pod) bool {
	return func(pod *compliance.Pod) bool {
		return pod.IsFromRestart(attempt) && slices.ContainsFunc(f.record.Replacements, func(r v1alpha1.Replacement) bool {
			return r.UID == pod.UID && r.State == v1alpha1.ReplacementUnhealthy
		})
	}
}

// worthTakingBack tells whether going back does less harm than going on. No probe covers it, so it
// replaces pods that serve only to save more from losing their sidecar, or from getting one that breaks them.
func (d *decision) worthTakingBack(attempt *v1alpha1.HealingAttempt) bool {
	broken := d.brokenBy(attempt)
	renewed := func(pod *compliance.Pod) bool { return pod.IsFromRestart(attempt) && !broken(pod) }
	if d.Count(func(pod *compliance.Pod) bool { return renewed(pod) && (pod.Ready || len(pod.Violations) > 0) }) == 0 {
		return true
	}
	uninjected, breaks := d.Count(func(pod *compliance.Pod) bool { return renewed(pod) && len(pod.Violations) > 0 }) > 0, d.Count(broken) > 0
	atRisk := d.Count(func(pod *compliance.Pod) bool {
		return !pod.IsFromRestart(attempt) && (uninjected && len(pod.Violations) == 0 || breaks && pod.Ready)
	})
	if atRisk <= d.Count(renewed) {
		return false
	}
	// A violation without a pod stands for all of them.
	return d.passes(&examination{scratch: new(candidate), c: candidate{facts: d.facts, violations: []violation{{}}}}, protections)
}

// requestTakeBack asks for the patch that undoes such a restart. It goes by the record and the template, so the patch is made once, by whichever leader.
func (d *decision) requestTakeBack() {
	last := d.lastAttempt()
	if last == nil || !last.TakenBack || d.Root == nil || d.Root.RestartedAt() != model.Stamp(last) {
		return
	}
	stamp, found := d.formerRestart()
	if !found || !d.worthTakingBack(last) {
		return
	}
	d.result.Needs.Access = d.access == nil
	if d.granted().Restart {
		d.result.TakeBack = &stamp
	}
}
