package compliance

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Judge gives an object's verdicts under every requirement of its target, leaving out those not requested.
func Judge(rs *model.Requirements, target v1alpha1.Target, object cel.Object, namespace *cel.Namespace) (verdicts []model.NamedVerdict) {
	input := cel.NewInput(target, object, namespace.Name, namespace)
	for _, r := range rs.Active {
		if r.Spec().Target != target || r.Rule().Ignores(input) {
			continue
		}
		// Only unknown ServiceAccounts leave a verdict Undetermined here, and the requirement's own status tells of that.
		if v := r.Rule().Evaluate(input); v.Outcome != cel.NotRequested && v.Outcome != cel.Undetermined {
			verdicts = append(verdicts, model.NamedVerdict{Requirement: r.Name, Verdict: v})
		}
	}
	return verdicts
}

// judge remembers verdicts on the views themselves, until a requirement or the namespace changes.
type judge struct {
	requirements *model.Requirements
	namespace    *model.Namespace
	// last is the latest result, whose memory an equal one shares.
	last *model.VerdictCache
}

func (j *judge) verdicts(target v1alpha1.Target, view *model.PodView) []model.NamedVerdict {
	if view == nil {
		return nil
	}
	cached := view.Cached.Load()
	if cached == nil || cached.Requirements != j.requirements.Base || cached.Namespace != j.namespace {
		cached = j.evaluate(target, view.Object)
		view.Cached.Store(cached)
	}
	j.last = cached
	return cached.Verdicts
}

func (j *judge) evaluate(target v1alpha1.Target, object cel.Object) *model.VerdictCache {
	verdicts := Judge(j.requirements, target, object, &j.namespace.Namespace)
	if j.last != nil && slices.EqualFunc(j.last.Verdicts, verdicts, sameVerdict) {
		return j.last
	}
	return &model.VerdictCache{Requirements: j.requirements.Base, Namespace: j.namespace, Verdicts: verdicts}
}

func sameVerdict(a, b model.NamedVerdict) bool {
	return a.Requirement == b.Requirement && a.Outcome == b.Outcome && a.Err == nil && b.Err == nil &&
		slices.Equal(a.Required, b.Required) && slices.Equal(a.Missing, b.Missing) && slices.Equal(a.Placeholders, b.Placeholders)
}

func outcomeOf(verdicts []model.NamedVerdict, requirement string) cel.Outcome {
	for _, v := range verdicts {
		if v.Requirement == requirement {
			return v.Outcome
		}
	}
	return cel.NotRequested
}
