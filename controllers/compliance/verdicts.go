package compliance

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Judge gives an object's verdicts under every requirement of its target, leaving out those not requested.
func Judge(rs *model.Requirements, target v1alpha1.Target, object cel.Object, namespace *cel.Namespace) []model.NamedVerdict {
	verdicts, _ := evaluate(rs, target, object, namespace)
	return verdicts
}

// evaluate also returns the input, which is nil where no requirement has that target.
func evaluate(rs *model.Requirements, target v1alpha1.Target, object cel.Object, namespace *cel.Namespace) (verdicts []model.NamedVerdict, input *cel.Input) {
	for _, r := range rs.Active {
		if r.Spec().Target != target {
			continue
		}
		if input == nil {
			input = cel.NewInput(target, object, namespace.Name, namespace)
		}
		if r.Rule().Ignores(input) {
			continue
		}
		// Only unknown ServiceAccounts leave a verdict Undetermined here, and the requirement's own status tells of that.
		if v := r.Rule().Evaluate(input); v.Outcome != cel.NotRequested && v.Outcome != cel.Undetermined {
			verdicts = append(verdicts, model.NamedVerdict{Requirement: r.Name, Verdict: v})
		}
	}
	return verdicts, input
}

// judge remembers verdicts on the views themselves, until a requirement or the namespace changes.
type judge struct {
	requirements *model.Requirements
	namespace    *model.Namespace
	// last is the latest result, whose memory an equal one shares.
	last *model.VerdictCache
	// judged is the latest pod that was evaluated, and judgedAs the result.
	judged   *cel.Input
	judgedAs *model.VerdictCache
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
	// A CNI gives each replica annotations of its own. The cache drops those, unless a requirement loops
	// over the keys. Then no two replicas share a view, and judging each would take five times as long.
	if target == v1alpha1.TargetPod && j.judged != nil && j.judged.Covers(object) {
		return j.judgedAs
	}
	verdicts, input := evaluate(j.requirements, target, object, &j.namespace.Namespace)
	cached := j.last
	if cached == nil || !slices.EqualFunc(cached.Verdicts, verdicts, sameVerdict) {
		cached = &model.VerdictCache{Requirements: j.requirements.Base, Namespace: j.namespace, Verdicts: verdicts}
	}
	if target == v1alpha1.TargetPod {
		j.judged, j.judgedAs = input, cached
	}
	return cached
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
