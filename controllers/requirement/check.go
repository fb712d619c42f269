package requirement

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// check has the injector tried if that is due, and returns when to look again.
func (r *Reconciler) check(c *model.Requirements, requirement *model.Requirement, m *memory) time.Time {
	if due := r.Prober.CheckDue(requirement); due.IsZero() || due.After(time.Now()) {
		return due
	}
	if c.AwaitsAnnotations() {
		return time.Time{} // the end of that wait queues every requirement
	}
	var turn []model.ProbeRequest
	for _, ref := range r.Counts.InTurn(requirement.Name, m.checked) {
		if request, found := checkOf(c, requirement, r.Cache.Workload(ref)); found {
			turn = append(turn, request)
		}
		if len(turn) == injector.CheckWidth {
			break
		}
	}
	if len(turn) > 0 {
		m.checked = turn[0].Workload
	}
	return r.Prober.Check(requirement, turn) // which announces its end
}

// checkOf is the probe of a workload, if its next pod depends on the injector.
func checkOf(c *model.Requirements, r *model.Requirement, w *model.Workload) (request model.ProbeRequest, found bool) {
	if w == nil || w.Current == nil || w.Current.Template == nil {
		return request, false
	}
	judged, reinject := compliance.Evaluate(c, w, nil, nil), r.Spec().Target == v1alpha1.TargetDeployment
	request = model.ProbeRequest{Purpose: model.ToCheck, Workload: w.Ref, Owner: w.Current, Namespace: w.Namespace, Reinject: reinject, Wants: []string{r.Name}}
	if reinject { // a Deployment that has the sidecar keeps it, whatever the injector does
		return request, slices.ContainsFunc(judged.Violations, func(v compliance.Violation) bool { return v.Requirement.Name == r.Name })
	}
	return request, judged.NeedsInjection(w.Current, r.Name)
}
