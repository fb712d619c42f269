package compliance

import (
	"cmp"
	"slices"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// beforeInjection takes the sidecars of an operator's pod for an injector's work.
func beforeInjection(verdicts []model.NamedVerdict) []model.NamedVerdict {
	verdicts = slices.Clone(verdicts)
	for i := range verdicts {
		if v := &verdicts[i]; v.Outcome == cel.Compliant {
			v.Outcome, v.Missing = cel.Violation, v.Required
		}
	}
	return verdicts
}

// recallEmptied takes from the report what an operator's pods asked for, once none is left.
func (a *Workload) recallEmptied() {
	if !a.IsOperator() || len(a.Pods) > 0 || a.report == nil {
		return
	}
	for _, r := range a.report.Requirements {
		if a.Requirements().IsActive(r.Name) {
			a.result(r.Name)
		}
	}
}

// OperatorDeniers names the requirements that would refuse an operator's next pod unless it is injected.
func (a *Workload) OperatorDeniers() (names []string) {
	template := cmp.Or(a.Current.Template, &model.PodView{})
	if a.Spared(template) {
		return nil
	}
	for _, result := range a.Results {
		r := result.Requirement
		if r.Denies() && !a.Requirements().Ended(r.Name).Include(a.Namespace.Name, template.Labels) && (a.Current.Template == nil || a.NeedsInjection(a.Current, r.Name)) {
			names = append(names, r.Name)
		}
	}
	return names
}
