package explain

import (
	"fmt"
	"slices"
	"strings"

	celgo "github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// test is one of the operands that && joins at the top of a `when`, with the comment above it.
type test struct {
	source string
	// line counts from the start of the expression.
	line int
	// alone is a rule that is not requested exactly where the test is false.
	alone *cel.Rule
	// keys are those that it mentions.
	keys cel.Keys
}

// summary is the test's comment if it has one, and else its code.
func (t test) summary() string {
	var comment, code []string
	for line := range strings.Lines(strings.TrimSpace(t.source)) {
		if text, is := strings.CutPrefix(strings.TrimSpace(line), "//"); !is {
			code = append(code, strings.Fields(line)...)
		} else if len(code) == 0 {
			comment = append(comment, strings.Fields(text)...)
		}
	}
	if len(comment) > 0 {
		return `"` + strings.Join(comment, " ") + `"`
	}
	return fmt.Sprintf("%.200s", strings.Join(code, " "))
}

// falseTest finds the first test of a `when` that is known to be false.
func (w walk) falseTest() test {
	in := w.input()
	for _, t := range w.tests {
		if t.alone.Evaluate(in).Outcome == cel.NotRequested {
			return t
		}
	}
	return test{source: w.rule.Spec().When, line: 1, keys: w.whenKeys}
}

// testsOf cuts a `when` at its top-level && operators.
func testsOf(spec *v1alpha1.SidecarRequirementSpec) []test {
	env, err := celgo.NewEnv(celgo.OptionalTypes())
	if err != nil {
		return nil
	}
	parsed, issues := env.Parse(spec.When)
	if issues.Err() != nil {
		return nil
	}
	source := []rune(spec.When) // CEL's offsets count characters
	cuts := conjunctions(parsed.NativeRep().Expr(), parsed.NativeRep().SourceInfo())
	slices.Sort(cuts)

	var tests []test
	from := 0
	for _, to := range append(cuts, len(source)) {
		text := string(source[from:to])
		// No container has this name, so the verdict comes down to the test.
		alone, err := cel.Compile("test", &v1alpha1.SidecarRequirementSpec{
			Target: spec.Target, When: text, RequiredContainer: v1alpha1.RequiredContainer{Name: "-"},
		}, cel.Scope{})
		if err != nil {
			continue // the cut is inside parentheses
		}
		before := string(source[:from]) + strings.TrimSuffix(text, strings.TrimLeft(text, " \t\n"))
		tests = append(tests, test{source: text, line: 1 + strings.Count(before, "\n"), alone: alone, keys: alone.Mentions(cel.StepWhen)})
		from = to + len("&&")
	}
	return tests
}

func conjunctions(e ast.Expr, info *ast.SourceInfo) []int {
	at, known := info.GetOffsetRange(e.ID())
	if !known || e.Kind() != ast.CallKind || e.AsCall().FunctionName() != operators.LogicalAnd {
		return nil
	}
	offsets := []int{int(at.Start)}
	for _, operand := range e.AsCall().Args() {
		offsets = append(offsets, conjunctions(operand, info)...)
	}
	return offsets
}
