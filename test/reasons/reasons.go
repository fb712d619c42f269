// Package reasons keeps two things in step: the rows of the generated
// docs/reasons.md, and the specs that provoke them on a real control plane.
package reasons

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"

	"github.com/onsi/ginkgo/v2/types"
)

// Met names the entries of a spec's report that each hold a State which its matchers asked for and found.
const Met = "met"

const manual = "docs/reasons.md"

// State is a condition with its status and reason.
type State struct{ Condition, Status, Reason string }

func (s State) String() string { return s.Condition + "=" + s.Status + "/" + s.Reason }

var (
	rowPattern = regexp.MustCompile("(?m)^\\| `(\\w+)=(\\w+)` \\| `(\\w+)` \\| [^|\n]+ \\| [^|\n]+ \\|$")
	// Reconciling and Stalled repeat the reason of Ready.
	repeats = regexp.MustCompile(`^(Reconciling|Stalled)=`)
)

func rowsOf(checkout fs.FS) (rows []State, err error) {
	text, err := fs.ReadFile(checkout, manual)
	for _, match := range rowPattern.FindAllStringSubmatch(string(text), -1) {
		rows = append(rows, State{match[1], match[2], match[3]})
	}
	return rows, err
}

// Gaps names each row of the manual that no passing spec has met, and each state that one met and that has no row.
func Gaps(checkout fs.FS, specs types.SpecReports) (gaps []string, err error) {
	rows, err := rowsOf(checkout)
	if err != nil {
		return nil, err
	}
	var met []string
	for _, spec := range specs.WithState(types.SpecStatePassed) {
		for _, entry := range spec.ReportEntries {
			if state := entry.Value.String(); entry.Name == Met && !repeats.MatchString(state) && !slices.Contains(met, state) {
				met = append(met, state)
			}
		}
	}
	for _, row := range rows {
		if !slices.Contains(met, row.String()) {
			gaps = append(gaps, fmt.Sprintf("no spec met %s", row))
		}
	}
	for _, state := range met {
		if !slices.ContainsFunc(rows, func(row State) bool { return row.String() == state }) {
			gaps = append(gaps, fmt.Sprintf("%s has no row in %s", state, manual))
		}
	}
	return gaps, nil
}
