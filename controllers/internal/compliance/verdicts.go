package compliance

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// Judge gives an object's verdicts under every requirement of its target, leaving out those not requested.
func Judge(c *model.Requirements, target v1alpha1.Target, object cel.Object, namespace *cel.Namespace) []model.NamedVerdict {
	verdicts, _ := evaluate(c, target, object, namespace)
	return verdicts
}

// evaluate also returns the input, which is nil where no requirement has that target.
func evaluate(c *model.Requirements, target v1alpha1.Target, object cel.Object, namespace *cel.Namespace) (verdicts []model.NamedVerdict, input *cel.Input) {
	for _, r := range c.Active {
		if r.Spec().Target != target {
			continue
		}
		if input == nil {
			input = cel.NewInput(target, object, namespace.Name, namespace)
		}
		if r.Rule().Ignores(input) {
			continue
		}
		if v := r.Rule().Evaluate(input); v.Outcome != cel.NotRequested {
			verdicts = append(verdicts, model.NamedVerdict{Requirement: r.Name, Verdict: v})
		}
	}
	return verdicts, input
}

// judge remembers verdicts on the shapes themselves, until the catalog or the namespace changes.
type judge struct {
	catalog *model.Requirements
	space   *model.Namespace
	last    *model.VerdictCache
	// judged is the latest pod that was evaluated, and judgedAs the result.
	judged   *cel.Input
	judgedAs *model.VerdictCache
}

func (j *judge) verdicts(target v1alpha1.Target, shape *model.PodView) []model.NamedVerdict {
	if shape == nil {
		return nil
	}
	memo := shape.Cached.Load()
	if memo == nil || memo.Requirements != j.catalog.Version || memo.Namespace != j.space {
		memo = j.memo(target, shape.Object)
		shape.Cached.Store(memo)
	}
	j.last = memo
	return memo.Verdicts
}

func (j *judge) memo(target v1alpha1.Target, object cel.Object) *model.VerdictCache {
	// A CNI gives each replica annotations of its own, which few requirements read.
	if target == v1alpha1.TargetPod && j.judged != nil && j.judged.Covers(object) {
		return j.judgedAs
	}
	verdicts, input := evaluate(j.catalog, target, object, &j.space.Namespace)
	memo := j.last
	if memo == nil || !slices.EqualFunc(memo.Verdicts, verdicts, sameVerdict) {
		memo = &model.VerdictCache{Requirements: j.catalog.Version, Namespace: j.space, Verdicts: verdicts}
	}
	if target == v1alpha1.TargetPod {
		j.judged, j.judgedAs = input, memo
	}
	return memo
}

func sameVerdict(a, b model.NamedVerdict) bool {
	return a.Requirement == b.Requirement && a.Outcome == b.Outcome && a.Err == nil && b.Err == nil &&
		slices.Equal(a.Required, b.Required) && slices.Equal(a.Missing, b.Missing)
}

// askedLater tells whether a violation turns on a namespace key that is newer than the object.
func (j *judge) askedLater(r *model.Requirement, shape *model.PodView, created model.Instant) bool {
	if r.Mode() == v1alpha1.ModeReport {
		return false // no answer would change anything
	}
	earlier := j.space.At(created)
	return earlier != nil && r.Rule().Evaluate(cel.NewInput(r.Spec().Target, shape.Object, earlier.Name, earlier)).Outcome != cel.Violation
}

func outcomeOf(verdicts []model.NamedVerdict, requirement string) cel.Outcome {
	for _, v := range verdicts {
		if v.Requirement == requirement {
			return v.Outcome
		}
	}
	return cel.NotRequested
}
