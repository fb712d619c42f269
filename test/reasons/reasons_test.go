package reasons

import (
	"io/fs"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/onsi/ginkgo/v2/types"
	. "github.com/onsi/gomega"
)

// The page is generated, and a change of its layout must not leave Gaps with fewer rows to ask for.
func TestEveryRowOfTheManualIsRead(t *testing.T) {
	g, checkout := NewWithT(t), os.DirFS("../..")
	text, err := fs.ReadFile(checkout, manual)
	g.Expect(err).NotTo(HaveOccurred())
	reasons, _, _ := strings.Cut(string(text), "\n## Causes")
	g.Expect(rowsOf(checkout)).To(And(Not(BeEmpty()), HaveLen(strings.Count(reasons, "\n| `"))))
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
