package report

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// logViolation writes one line when a report begins to show a violation, and one when it ends. Either status may be nil.
func logViolation(ctx context.Context, earlier, status *v1alpha1.SidecarReportStatus) {
	was, is := model.Condition(earlier, v1alpha1.ConditionCompliant), model.Condition(status, v1alpha1.ConditionCompliant)
	logger := log.FromContext(ctx) // it names the workload
	switch {
	case violates(is) && !violates(was):
		names, pods := violated(status)
		logger.Info("Violation opened", "reason", is.Reason, "requirements", names, "pods", pods)
	case violates(was) && !violates(is):
		names, _ := violated(earlier)
		outcome := "ReportDeleted"
		if is != nil {
			outcome = is.Reason
		}
		logger.Info("Violation closed", "reason", was.Reason, "requirements", names, "outcome", outcome,
			"seconds", int(time.Since(was.LastTransitionTime.Time).Seconds()))
	}
}

func violates(compliant *metav1.Condition) bool {
	return compliant != nil && compliant.Status == metav1.ConditionFalse
}

func violated(status *v1alpha1.SidecarReportStatus) (requirements, pods []string) {
	for _, r := range status.Requirements {
		if r.Reason != v1alpha1.ReasonSidecarPresent {
			requirements, pods = append(requirements, r.Name), append(pods, r.Pods...)
		}
	}
	return requirements, pods
}
