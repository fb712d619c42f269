package assess

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/catalog"
	"github.com/sidecarguard/sidecarguard/controllers/internal/inventory"
)

// Judge gives an object's verdicts under every requirement of its target, leaving out those not requested.
func Judge(c *catalog.Catalog, target v1alpha1.Target, object cel.Object, namespace *cel.Namespace) []inventory.NamedVerdict {
	verdicts, _ := evaluate(c, target, object, namespace)
	return verdicts
}

// evaluate also returns the input, which is nil where no requirement has that target.
func evaluate(c *catalog.Catalog, target v1alpha1.Target, object cel.Object, namespace *cel.Namespace) (verdicts []inventory.NamedVerdict, input *cel.Input) {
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
			verdicts = append(verdicts, inventory.NamedVerdict{Requirement: r.Name, Verdict: v})
		}
	}
	return verdicts, input
}

// judge remembers verdicts on the shapes themselves, until the catalog or the namespace changes.
type judge struct {
	catalog *catalog.Catalog
	space   *inventory.Namespace
	last    *inventory.Memo
	// judged is the latest pod that was evaluated, and judgedAs the result.
	judged   *cel.Input
	judgedAs *inventory.Memo
}

func (j *judge) verdicts(target v1alpha1.Target, shape *inventory.Shape) []inventory.NamedVerdict {
	if shape == nil {
		return nil
	}
	memo := shape.Memo.Load()
	if memo == nil || memo.Catalog != j.catalog.Version || memo.Namespace != j.space {
		memo = j.memo(target, shape.Object)
		shape.Memo.Store(memo)
	}
	j.last = memo
	return memo.Verdicts
}

func (j *judge) memo(target v1alpha1.Target, object cel.Object) *inventory.Memo {
	// A CNI gives each replica annotations of its own, which few requirements read.
	if target == v1alpha1.TargetPod && j.judged != nil && j.judged.Covers(object) {
		return j.judgedAs
	}
	verdicts, input := evaluate(j.catalog, target, object, &j.space.Namespace)
	memo := j.last
	if memo == nil || !slices.EqualFunc(memo.Verdicts, verdicts, sameVerdict) {
		memo = &inventory.Memo{Catalog: j.catalog.Version, Namespace: j.space, Verdicts: verdicts}
	}
	if target == v1alpha1.TargetPod {
		j.judged, j.judgedAs = input, memo
	}
	return memo
}

func sameVerdict(a, b inventory.NamedVerdict) bool {
	return a.Requirement == b.Requirement && a.Outcome == b.Outcome && a.Err == nil && b.Err == nil &&
		slices.Equal(a.Required, b.Required) && slices.Equal(a.Missing, b.Missing)
}

// askedLater tells whether a violation turns on a namespace key that is newer than the object.
func (j *judge) askedLater(r *catalog.Requirement, shape *inventory.Shape, created inventory.Instant) bool {
	if r.Mode() == v1alpha1.ModeReport {
		return false // no answer would change anything
	}
	earlier := j.space.At(created)
	return earlier != nil && r.Rule().Evaluate(cel.NewInput(r.Spec().Target, shape.Object, earlier.Name, earlier)).Outcome != cel.Violation
}

func outcomeOf(verdicts []inventory.NamedVerdict, requirement string) cel.Outcome {
	for _, v := range verdicts {
		if v.Requirement == requirement {
			return v.Outcome
		}
	}
	return cel.NotRequested
}
