package explain

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// byReport explains by the workload's report, to a user who was refused more. It uses what other rights there are in the namespace.
func (x explainer) byReport(ctx context.Context, refused error) (*Explanation, error) {
	ref, w, err := x.readWorkload(ctx, model.Compared{})
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	e := newExplanation(model.Reference{Namespace: ref.Namespace, Kind: ref.Kind, Name: ref.Name})
	e.Notes = append(e.Notes, fmt.Sprintf("This is what the controller last reported. The steps of each verdict are not shown, since you lack a permission: %s.", refused))
	report, err := e.readReport(ctx, x.Client, ref, w)
	if err != nil {
		return nil, err
	}
	if w != nil {
		e.APIVersion = w.APIVersion
		e.Refusal = refusalOf(compliance.Evaluate(model.CompileRequirements(nil, cel.Scope{}, nil), w, nil, nil))
	}
	if report != nil {
		e.APIVersion, e.Kind, e.Name = report.Workload.APIVersion, report.Workload.Kind, report.Workload.Name
		e.Healing = reportedHealing(report)
	}
	e.addReport(report)
	switch {
	case e.Report == nil && e.blocked(): // the refusal says all that is known
	case e.reportHidden:
		return nil, fmt.Errorf("%w; nor may you get the workload's SidecarReport, which the role view allows; to judge its pods, name requirements with --preset or -f", refused)
	case report == nil:
		e.gap = errors.New("it has no report, so either it asks for no sidecar or the controller has not seen it")
	default:
		e.addReportedVerdicts(report)
	}
	return e, nil
}

func (e *Explanation) addReportedVerdicts(report *v1alpha1.SidecarReportStatus) {
	if !e.reportedAs(metav1.ConditionTrue) && !e.reportedAs(metav1.ConditionFalse) {
		e.gap = errors.New("its report does not say whether it complies")
	}
	for _, r := range report.Requirements {
		verdict := cel.Violation
		switch r.Reason {
		case v1alpha1.ReasonSidecarPresent, v1alpha1.ReasonReplacementUnhealthy, v1alpha1.ReasonSidecarOutdated, v1alpha1.ReasonNotCompared:
			verdict = cel.Compliant
		case v1alpha1.ReasonSidecarNotRequested:
			verdict = cel.NotRequested
		case v1alpha1.ReasonEvaluationFailed:
			verdict = cel.Failed
		}
		e.Requirements = append(e.Requirements, Requirement{Name: r.Name, Verdict: verdict, Subjects: []Subject{}, Drift: reportedDrift(r), reported: r.Reason})
	}
}

// readReport gives nil where there is no report, or the user may not get it.
// If w is known, it also gives nil for a report that is left from a deleted workload of the same name.
func (e *Explanation) readReport(ctx context.Context, c client.Reader, ref model.Ref, w *model.Workload) (report *v1alpha1.SidecarReportStatus, _ error) {
	var stored v1alpha1.SidecarReport
	switch err := c.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.ReportName()}, &stored); {
	case apierrors.IsForbidden(err):
		e.reportHidden = true
		e.Notes = append(e.Notes, "You may not get the workload's SidecarReport, so what the controller has found is not shown.")
	case kube.IsNotInstalled(err): // no such report, or no such kind
	case err != nil:
		return nil, fmt.Errorf("reading the report: %w", err)
	case w == nil:
		report = &stored.Status
	default:
		report = model.StatusOf(&stored, w)
	}
	return report, nil
}

// addReport shows the report's conditions, but no Compliant that the refusal proves stale.
func (e *Explanation) addReport(report *v1alpha1.SidecarReportStatus) {
	if c := model.Condition(report, v1alpha1.ConditionNextPod); c != nil && c.Status == metav1.ConditionFalse {
		e.NextPod = conditionOf(c)
	}
	e.Report = conditionOf(model.Condition(report, v1alpha1.ConditionCompliant))
	if e.Refusal != "" && e.reportedAs(metav1.ConditionTrue) {
		e.Report = nil
		e.Notes = append(e.Notes, "Its report does not show this, so the controller may not be running.")
	}
}

// reportedAs tells whether the report's Compliant condition has this status.
func (e *Explanation) reportedAs(status metav1.ConditionStatus) bool {
	return e.Report != nil && e.Report.status == status
}

// reportedHealing is nil where a report, which may be nil, has no such condition.
func reportedHealing(report *v1alpha1.SidecarReportStatus) *Condition {
	c := conditionOf(model.Condition(report, v1alpha1.ConditionHealing))
	if c != nil {
		c.RequestedAt = timeOf(model.ReportedRequest(report))
	}
	return c
}

func timeOf(request model.HealRequest) time.Time {
	if request == 0 {
		return time.Time{}
	}
	return model.Instant(request).Time().UTC()
}

func conditionOf(c *metav1.Condition) *Condition {
	if c == nil {
		return nil
	}
	return &Condition{Reason: c.Reason, Message: c.Message, status: c.Status}
}

// refusalOf finds a block in the owners' own status, so that it shows even while no controller runs.
func refusalOf(w *compliance.Workload) (refusal string) {
	for _, short := range w.MissingReplicas {
		if short.Owner.Refusal.Requirement() != "" {
			refusal = short.Owner.Refusal.Cause()
		}
	}
	return refusal
}
