package report

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// News is what a write of a report would tell.
type News int

const (
	// Pressing is all that a user or a later decision must not go without, such as a violation or an attempt.
	Pressing News = iota
	// NoNews leaves the status as it is.
	NoNews
	// GoodNews is that nothing is wrong, or that a blocked workload has been woken. Until then the report looks worse than things are.
	GoodNews
	// Rewording changes only messages.
	Rewording
)

// NewsIn compares a status with the earlier one, which may be nil.
func NewsIn(status, earlier *v1alpha1.SidecarReportStatus) News {
	fine := len(status.Conditions) == 1 && status.Conditions[0].Status == metav1.ConditionTrue
	switch {
	case earlier == nil && fine && len(status.Healing.Attempts) == 0 && !status.Workload.Operator:
		return GoodNews
	case earlier == nil:
		return Pressing
	case equality.Semantic.DeepEqual(status, earlier):
		return NoNews
	case equality.Semantic.DeepEqual(unworded(status, ""), unworded(earlier, "")):
		return Rewording
	case status.Workload.Operator, !equality.Semantic.DeepEqual(status.Healing, earlier.Healing),
		slices.ContainsFunc(earlier.Requirements, func(r v1alpha1.RequirementResult) bool { return r.LetThrough != nil }):
		return Pressing
	}
	healing := model.Condition(status, v1alpha1.ConditionHealing)
	woken := healing != nil && healing.Reason == v1alpha1.ReasonRetrying &&
		equality.Semantic.DeepEqual(unworded(status, healing.Type), unworded(earlier, healing.Type))
	if fine || woken {
		return GoodNews
	}
	return Pressing
}

// unworded is a status without its messages, and without the condition of one type.
func unworded(status *v1alpha1.SidecarReportStatus, without string) v1alpha1.SidecarReportStatus {
	bare := *status
	bare.Conditions = nil
	for _, c := range status.Conditions {
		if c.Message = ""; c.Type != without {
			bare.Conditions = append(bare.Conditions, c)
		}
	}
	return bare
}
