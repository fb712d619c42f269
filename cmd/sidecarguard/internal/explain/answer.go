package explain

import (
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// answer completes a sentence that begins with the workload. What real pods meet outranks any verdict.
func (e *Explanation) answer() (string, terminal.Tone) {
	switch {
	case e.blocked():
		return "is blocked: its new pods are refused because they lack a sidecar.", terminal.Bad
	case e.has(cel.Violation):
		return "lacks the sidecar of " + e.named(cel.Violation) + "." + e.healingInBrief(), terminal.Bad
	case e.drifts(Drift.isOutdated):
		return "has an outdated sidecar of " + e.namedBy(Drift.isOutdated) + "." + e.healingInBrief(), terminal.Bad
	case e.drifts(Drift.isLeftover):
		return "no longer asks for the sidecar of " + e.namedBy(Drift.isLeftover) + ", and only some of its pods have it.", terminal.Bad
	case e.failsNow() && e.Report != nil:
		return "does not comply: " + e.Report.Reason + "." + e.healingInBrief(), terminal.Bad
	case e.failsNow():
		return "does not comply." + e.healingInBrief(), terminal.Bad
	case e.NextPod != nil && e.NextPod.Reason == v1alpha1.ReasonBlocked:
		return "is skipped by an injector: its next pod would be refused.", terminal.Bad
	case e.NextPod != nil:
		return "is skipped by an injector: its next pod would lack a sidecar.", terminal.Bad
	case e.Incomplete() != nil:
		return "may or may not comply: " + e.Incomplete().Error() + ".", terminal.Warning
	case e.has(cel.Compliant):
		return "has the sidecar of " + e.named(cel.Compliant) + ".", terminal.Good
	case e.has(requested):
		return "asks for the sidecar of " + e.named(requested) + " in its template, but has no pod that asks yet.", terminal.Plain
	}
	return "is not guarded: no requirement applies to it.", terminal.Plain
}

func (e *Explanation) blocked() bool {
	return e.Refusal != "" || e.Report != nil && e.Report.Reason == v1alpha1.ReasonCreationBlocked
}

func (e *Explanation) named(verdict cel.Outcome) string {
	return e.names(func(r Requirement) bool { return r.Verdict == verdict })
}

func (e *Explanation) names(test func(Requirement) bool) string {
	var names []string
	for _, r := range e.Requirements {
		if test(r) {
			names = append(names, r.Name)
		}
	}
	return text.Some(names, 5)
}

func (e *Explanation) healingInBrief() string {
	switch {
	case e.Healing == nil:
		return ""
	case slices.Contains(v1alpha1.HealingActiveReasons, e.Healing.Reason):
		return fmt.Sprintf(" Healing is due (%s).", e.Healing.Reason)
	}
	return fmt.Sprintf(" Healing is held (%s).", e.Healing.Reason)
}

// folded tells whether only a requirement's name is printed, since it does not apply and its steps would bury the answer.
// Where none applies, those are printed whose keys the workload has: the user probably expected one of them to.
func (e *Explanation) folded(r Requirement) bool {
	if e.showAll || r.Verdict != cel.NotRequested || r.isLeftover() || len(e.Requirements) == 1 {
		return false
	}
	return !r.nearMiss || e.Requirements[0].Verdict != cel.NotRequested
}
