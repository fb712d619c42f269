package report

import (
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// nextPodUnder tells what becomes of the next pod, given that a requirement's injector skips it.
func (f Findings) nextPodUnder(requirement string) string {
	var deniers []string
	switch next, record := f.NextOwner(), f.GiveWay[requirement].LetThrough; {
	case record != nil && len(record.Owners) > 0:
	case f.IsOperator():
		deniers = f.OperatorDeniers()
	case next != nil && next.Template != nil && !f.Spared(next.Template):
		deniers = f.Deniers(next)
	}
	if slices.Contains(deniers, requirement) {
		return v1alpha1.ReasonBlocked
	}
	return v1alpha1.ReasonUninjected
}

// nextPod returns the reason and message of the NextPod condition, if the report has one. The steps need no rights beyond the workload's namespace.
func (f Findings) nextPod(entries []v1alpha1.RequirementResult, earlier *v1alpha1.SidecarReportStatus) (reason, message string) {
	unworded := false
	for _, entry := range entries {
		if entry.NextPod == "" {
			continue
		}
		fate := "would start without it"
		if entry.NextPod == v1alpha1.ReasonBlocked {
			fate = "would be refused"
		}
		if reason != v1alpha1.ReasonBlocked {
			reason = entry.NextPod
		}
		why := f.Skips[entry.Name]
		unworded = unworded || why.Message == ""
		message = text.Sentences(message,
			fmt.Sprintf("The injector serves other workloads, but would not give this one the sidecar that SidecarRequirement %s requires (%s). Its next pod %s.", entry.Name, why.Cause, fate),
			why.Message+contactOf(f.Requirements().Get(entry.Name)))
	}
	// A new leader knows the cause from the report, and has no words for it until it has probed.
	if old := model.Condition(earlier, v1alpha1.ConditionNextPod); unworded && old != nil && old.Reason == reason {
		return reason, old.Message
	}
	return reason, message + " Put off restarts and rollouts. Compare the labels and annotations of this workload and its namespace with those of one that gets the sidecar." +
		" If it needs no sidecar, remove what asks for one. Otherwise show this message to whoever runs the injector."
}
