package compliance

import (
	"cmp"

	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// admitted is an object as it passed admission.
type admitted struct {
	view    *model.PodView
	created model.Instant
	uid     types.UID
	name    string
}

// askedLater tells whether the object violates only because its namespace or ServiceAccount
// opted in after it was created. If so, it records that in the result.
func (w *Workload) askedLater(r *Result, object admitted) bool {
	changedAfter, violatingSince := w.reportedOptIn(r.Requirement.Name)
	later := changedAfter != 0 && object.created <= changedAfter
	if !later {
		earlier := w.Namespace.Before(object.created, object.uid, violatingSince)
		account, accountChanged := w.Namespace.AccountBefore(object.view.ServiceAccount(), object.created, object.uid, violatingSince)
		if earlier != nil || accountChanged {
			then := cel.NewInput(r.Requirement.Spec().Target, object.view.Object, w.Namespace.Name, cmp.Or(earlier, &w.Namespace.Namespace))
			later = r.Requirement.Rule().Evaluate(then.WithAccount(account)).Outcome != cel.Violation
		}
	}
	if later {
		r.OptInChangedAfter = max(r.OptInChangedAfter, object.created)
	}
	return later
}

// reportedOptIn returns what an earlier leader saw: that the namespace began to
// ask after some pods were created, or else since when pods have violated.
func (w *Workload) reportedOptIn(requirement string) (changedAfter, violatingSince model.Instant) {
	compliant := model.Condition(w.report, v1alpha1.ConditionCompliant)
	if compliant == nil {
		return 0, 0
	}
	for _, r := range w.report.Requirements {
		switch {
		case r.Name != requirement || len(r.MissingContainers) == 0:
		case r.OptInChangedAfter != nil:
			return model.Instant(r.OptInChangedAfter.Unix()), 0
		default:
			return 0, model.Instant(compliant.LastTransitionTime.Unix())
		}
	}
	return 0, 0
}
