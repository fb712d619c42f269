// Package reasons keeps three things in step: the API's reasons, their rows in
// docs/healing.md, and the specs that provoke them on a real control plane.
package reasons

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	. "github.com/onsi/gomega"
)

const (
	api    = "api/v1alpha1"
	manual = "docs/healing.md"
	suites = "test/e2e"
)

func TestReasonsAreInStep(t *testing.T) {
	NewWithT(t).Expect(check(t, os.DirFS("../.."))).To(BeEmpty())
}

func TestEachKindOfGapIsFound(t *testing.T) {
	const (
		constants = `const (ConditionHealing = "Healing"; ReasonTired = "Tired")`
		row       = "| `Healing=False` | `Tired` | It is late. | Rest. |"
		spec      = `var _ = Expect(report).To(BeHeld("Tired"))`
		noSpec    = "no spec expects Healing=False/Tired"
	)
	for name, c := range map[string]struct{ constants, row, spec, want string }{
		"none":                   {constants, row, spec, ""},
		"none, by constants":     {constants, row, `var _ = HaveCondition(v1alpha1.ConditionHealing, False, v1alpha1.ReasonTired)`, ""},
		"a new constant":         {constants + `; const ReasonBored = "Bored"`, row, spec, "Bored has no row"},
		"a removed constant":     {``, row, spec, "Tired is no reason of the API"},
		"a row without advice":   {constants, "| `Healing=False` | `Tired` | It is late. | |", ``, "Tired has no row"},
		"a spec in a comment":    {constants, row, "// " + spec, noSpec},
		"a spec of its absence":  {constants, row, `var _ = Expect(report).NotTo(BeHeld("Tired"))`, noSpec},
		"a spec of either":       {constants, row, `var _ = Or(BeHeld("Tired"), BeCompliant())`, noSpec},
		"a pending spec":         {constants, row, `var _ = PIt("", func() { BeHeld("Tired") })`, noSpec},
		"an undocumented status": {constants, row, spec + `; var _ = HaveCondition("Healing", True, "Tired")`, "Healing=True/Tired has no row"},
	} {
		t.Run(name, func(t *testing.T) {
			gaps := check(t, fstest.MapFS{
				api + "/conditions.go": {Data: []byte("package a\n" + c.constants)},
				manual:                 {Data: []byte(c.row + "\n")},
				suites + "/a_test.go":  {Data: []byte("package a\n" + c.spec)},
			})
			NewWithT(t).Expect(strings.Join(gaps, "; ")).To(Equal(c.want))
		})
	}
}

// state is a condition with its status and reason.
type state struct{ condition, status, reason string }

func (s state) String() string { return s.condition + "=" + s.status + "/" + s.reason }

var rowPattern = regexp.MustCompile("(?m)^\\| `(\\w+)=(\\w+)` \\| `(\\w+)` \\| [^|\n]+ \\| [^|\n]+ \\|$")

func check(t *testing.T, checkout fs.FS) (gaps []string) {
	text, err := fs.ReadFile(checkout, manual)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	var rows []state
	for _, match := range rowPattern.FindAllStringSubmatch(string(text), -1) {
		rows = append(rows, state{match[1], match[2], match[3]})
	}
	constants := constantsOf(t, checkout)
	var reasons []string
	for _, name := range slices.Sorted(maps.Keys(constants)) {
		if strings.HasPrefix(name, "Reason") {
			reasons = append(reasons, constants[name])
		}
	}
	expected := expectedBySpecs(t, checkout, constants)

	for _, reason := range reasons {
		if !slices.ContainsFunc(rows, func(row state) bool { return row.reason == reason }) {
			gaps = append(gaps, reason+" has no row")
		}
	}
	for _, row := range rows {
		if !slices.Contains(reasons, row.reason) {
			gaps = append(gaps, row.reason+" is no reason of the API")
		} else if !slices.Contains(expected, row) {
			gaps = append(gaps, "no spec expects "+row.String())
		}
	}
	for _, s := range expected {
		// These two repeat the reason of Ready.
		if s.condition != "Reconciling" && s.condition != "Stalled" && slices.Contains(reasons, s.reason) && !slices.Contains(rows, s) {
			gaps = append(gaps, s.String()+" has no row")
		}
	}
	return gaps
}

func constantsOf(t *testing.T, checkout fs.FS) map[string]string {
	constants := map[string]string{}
	inspect(t, checkout, api, func(node ast.Node) bool {
		if spec, ok := node.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
			constants[spec.Names[0].Name] = valueOf(spec.Values[0], nil)
		}
		return true
	})
	return constants
}

// provesNothing lists the calls whose arguments need not ever match.
var provesNothing = []string{"Not", "NotTo", "ToNot", "ShouldNot", "Or", "SatisfyAny", "PIt", "PDescribe", "PEntry", "XIt", "XDescribe", "XEntry"}

// expectedBySpecs finds the uses of the fixture's two matchers that name a reason.
func expectedBySpecs(t *testing.T, checkout fs.FS, constants map[string]string) (states []state) {
	inspect(t, checkout, suites, func(node ast.Node) bool {
		call, ok := node.(*ast.CallExpr)
		if !ok {
			return true
		}
		arg := func(i int) string { return valueOf(call.Args[i], constants) }
		name := valueOf(call.Fun, nil)
		switch {
		case name == "BeHeld":
			states = append(states, state{"Healing", "False", arg(0)})
		case name == "HaveCondition" && len(call.Args) > 2:
			states = append(states, state{arg(0), strings.TrimPrefix(arg(1), "Condition"), arg(2)})
		}
		return !slices.Contains(provesNothing, name)
	})
	return states
}

// valueOf gives a string literal's text, a constant's value, or else a bare name.
func valueOf(expression ast.Expr, constants map[string]string) string {
	switch e := expression.(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(e.Value) // A number has no text.
		return text
	case *ast.SelectorExpr:
		return valueOf(e.Sel, constants)
	case *ast.Ident:
		if value, ok := constants[e.Name]; ok {
			return value
		}
		return e.Name
	case *ast.CallExpr: // append([]string{reason}, parts...)
		if len(e.Args) > 0 && valueOf(e.Fun, nil) == "append" {
			return valueOf(e.Args[0], constants)
		}
	case *ast.CompositeLit:
		if len(e.Elts) > 0 {
			return valueOf(e.Elts[0], constants)
		}
	}
	return ""
}

func inspect(t *testing.T, checkout fs.FS, folder string, visit func(ast.Node) bool) {
	NewWithT(t).Expect(fs.WalkDir(checkout, folder, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") {
			return err
		}
		source, err := fs.ReadFile(checkout, path)
		if err != nil {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, visit)
		}
		return err
	})).To(Succeed())
}
