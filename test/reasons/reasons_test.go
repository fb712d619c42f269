package reasons

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"
)

func TestTheManualHasTheReasonsOfTheAPI(t *testing.T) {
	g, checkout := NewWithT(t), os.DirFS("../..")
	rows, err := rowsOf(checkout)
	g.Expect(err).NotTo(HaveOccurred())
	documented := map[string]bool{}
	for _, row := range rows {
		documented[row.Reason] = true
	}
	declared := reasonsOfTheAPI(g, checkout)
	g.Expect(declared).NotTo(BeEmpty())
	for _, reason := range declared {
		if !documented[reason] {
			t.Errorf("%s has no row, with its meaning and what to do, in %s", reason, manual)
		}
	}
	for reason := range documented {
		g.Expect(declared).To(ContainElement(reason), "%s has a row for what is no reason of the API", manual)
	}
}

func reasonsOfTheAPI(g Gomega, checkout fs.FS) (reasons []string) {
	paths, err := fs.Glob(checkout, "api/v1alpha1/*.go")
	g.Expect(err).NotTo(HaveOccurred())
	for _, path := range paths {
		source, err := fs.ReadFile(checkout, path)
		g.Expect(err).NotTo(HaveOccurred())
		file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.SkipObjectResolution)
		g.Expect(err).NotTo(HaveOccurred())
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(spec.Names[0].Name, "Reason") {
				literal, ok := spec.Values[0].(*ast.BasicLit)
				g.Expect(ok).To(BeTrue(), "%s is no literal", spec.Names[0])
				reason, err := strconv.Unquote(literal.Value)
				g.Expect(err).NotTo(HaveOccurred())
				reasons = append(reasons, reason)
			}
		}
	}
	return reasons
}

func TestGaps(t *testing.T) {
	const (
		row    = "| `Healing=False` | `Tired` | It is late. | Rest. |\n"
		tired  = "Healing=False/Tired"
		notMet = "no spec met " + tired
	)
	for name, c := range map[string]struct {
		row   string
		state types.SpecState
		met   []string
		want  string
	}{
		"none":                     {row, types.SpecStatePassed, []string{tired}, ""},
		"a reason that is not met": {row, types.SpecStatePassed, nil, notMet},
		"a skipped spec":           {row, types.SpecStateSkipped, []string{tired}, notMet},
		"a failed spec":            {row, types.SpecStateFailed, []string{tired}, notMet},
		"a row without advice":     {"| `Healing=False` | `Tired` | It is late. | |\n", types.SpecStatePassed, []string{tired}, tired + " has no row in " + manual},
		"an undocumented status":   {row, types.SpecStatePassed, []string{tired, "Healing=True/Tired"}, "Healing=True/Tired has no row in " + manual},
		"a repeat of Ready":        {row, types.SpecStatePassed, []string{tired, "Stalled=True/Tired"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			spec := types.SpecReport{State: c.state}
			for _, state := range c.met {
				spec.ReportEntries = append(spec.ReportEntries, types.ReportEntry{Name: Met, Value: types.WrapEntryValue(state)})
			}
			gaps, err := Gaps(fstest.MapFS{manual: {Data: []byte(c.row)}}, types.SpecReports{spec})
			NewWithT(t).Expect(strings.Join(gaps, "; "), err).To(Equal(c.want))
		})
	}
}
