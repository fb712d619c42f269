package explain

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
)

// Installed explains a workload by the cluster's own requirements.
func Installed(ctx context.Context, config *rest.Config, request Request) (*Explanation, error) {
	installed := requirement.Installed(request.Requirements)
	request.Scope = installed.Scope(request.Scope.ExcludedNamespaces)
	found, err := readWorkload(ctx, config, request)
	if apierrors.IsForbidden(err) {
		return Reported(ctx, config, request, err)
	} else if err != nil {
		return nil, err
	}
	e := newExplanation(found)
	e.Notes, e.gap = append(installed.Notes(), e.Notes...), installed.Unjudged(found.Rules)
	for i, r := range e.Requirements {
		if r.Verdict != cel.NotRequested {
			e.Requirements[i].Injector = injectorOf(installed[slices.IndexFunc(installed, func(q *v1alpha1.SidecarRequirement) bool { return q.Name == r.Name })])
		}
	}
	return e.lead(), nil
}

// injectorOf is nil unless the injector is known to fail. The message has the cause's next step.
func injectorOf(r *v1alpha1.SidecarRequirement) *Injector {
	c := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionInjectorAvailable)
	if c == nil || c.Status != metav1.ConditionFalse {
		return nil
	}
	return &Injector{Reason: c.Reason, Cause: string(r.Status.Injector.Cause), Message: c.Message}
}

// Supposing explains a workload by requirements that the cluster need not have. The note says so.
func Supposing(ctx context.Context, config *rest.Config, request Request, note string) (*Explanation, error) {
	found, err := readWorkload(ctx, config, request)
	if err != nil {
		return nil, err
	}
	e := newExplanation(found)
	e.Notes = append([]string{note}, e.Notes...)
	// The report speaks of other requirements, but a block is real whichever are supposed.
	if !e.blocked() {
		if e.Report = nil; !e.has(cel.Violation) {
			e.Healing = nil
		}
	}
	return e.lead(), nil
}

// Reported explains a workload by its report alone, for one who was refused more.
func Reported(ctx context.Context, config *rest.Config, request Request, refused error) (*Explanation, error) {
	found, err := readReported(ctx, config, request)
	if err != nil {
		return nil, err
	}
	if found.Report == nil && found.ReportHidden && found.Refusal == "" {
		return nil, fmt.Errorf("%w; nor may you get the workload's SidecarReport, which the role view allows; to judge its pods, name requirements with --preset or -f", refused)
	}
	e := newExplanation(found)
	e.Notes = append([]string{fmt.Sprintf("This is what the controller last reported. The steps of each verdict are not shown, since you lack a permission: %s.", refused)}, e.Notes...)
	switch {
	case e.Report == nil && e.blocked():
		return e.lead(), nil
	case found.Report == nil:
		e.gap = errors.New("it has no report, so either it asks for no sidecar or the controller has not seen it")
		return e.lead(), nil
	case !e.reportedAs(metav1.ConditionTrue) && !e.reportedAs(metav1.ConditionFalse):
		e.gap = errors.New("its report does not say whether it complies")
	}
	verdicts := map[string]cel.Outcome{v1alpha1.ReasonSidecarPresent: cel.Compliant, v1alpha1.ReasonEvaluationFailed: cel.Failed}
	for _, r := range found.Report.Status.Requirements {
		verdict, listed := verdicts[r.Reason]
		if !listed {
			verdict = cel.Violation
		}
		e.Requirements = append(e.Requirements, Requirement{Name: r.Name, Verdict: verdict, Subjects: []Subject{}, reported: r.Reason})
	}
	slices.SortStableFunc(e.Requirements, func(a, b Requirement) int { return compareOutcomes(a.Verdict, b.Verdict) })
	return e.lead(), nil
}
