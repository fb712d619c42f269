package compliance

import (
	"cmp"
	"slices"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// beforeInjection turns the verdicts on an operator's pod into those on its next pod before admission,
// assuming that an injector added each sidecar.
func beforeInjection(verdicts []model.NamedVerdict) []model.NamedVerdict {
	verdicts = slices.Clone(verdicts)
	for i := range verdicts {
		if v := &verdicts[i]; v.Outcome == cel.Compliant {
			v.Outcome, v.Missing = cel.Violation, v.Required
		}
	}
	return verdicts
}

// addReportedRequirements takes from the report what an operator's pods asked for, once no pod is left.
func (w *Workload) addReportedRequirements() {
	if !w.IsOperator() || len(w.Pods) > 0 || w.report == nil {
		return
	}
	for _, r := range w.report.Requirements {
		if w.Requirements().IsActive(r.Name) {
			w.result(r.Name)
		}
	}
}

// OperatorDeniers names the requirements that would refuse an operator's next pod unless it is injected.
func (w *Workload) OperatorDeniers() (names []string) {
	template := cmp.Or(w.Current.Template, &model.PodView{})
	if w.Spared(template) {
		return nil
	}
	for _, result := range w.Results {
		r := result.Requirement
		if r.Denies() && !w.Requirements().Ended(r.Name).Include(w.Namespace.Name, template.Labels) && (w.Current.Template == nil || w.NeedsInjection(w.Current, r.Name)) {
			names = append(names, r.Name)
		}
	}
	return names
}
