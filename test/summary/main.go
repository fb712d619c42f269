// Summary reads the JSON reports of Ginkgo suites, and prints how long each took and what it skipped.
// With -reasons it fails unless their specs have met every reason of the manual.
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2/types"

	"github.com/sidecarguard/sidecarguard/test/reasons"
)

func main() {
	everyReason := flag.Bool("reasons", false, "fail unless every reason of the manual was met")
	flag.Parse()
	if err := run(flag.Args(), *everyReason); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(paths []string, everyReason bool) error {
	var all types.SpecReports
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		var suites []types.Report
		if err := json.Unmarshal(text, &suites); err != nil {
			return fmt.Errorf("reading %s: %w", path, err)
		}
		for i := range suites {
			summarize(&suites[i])
			all = append(all, suites[i].SpecReports...)
		}
	}
	if !everyReason {
		return nil
	}
	gaps, err := reasons.Gaps(os.DirFS("."), all)
	if len(gaps) > 0 {
		return errors.New(strings.Join(gaps, "\n"))
	}
	return err
}

func summarize(suite *types.Report) {
	specs := suite.SpecReports.WithLeafNodeType(types.NodeTypeIt)
	skipped := specs.WithState(types.SpecStateSkipped | types.SpecStatePending)
	fmt.Printf("%s: %d passed, %d failed and %d skipped in %s\n", filepath.Base(suite.SuitePath),
		specs.CountWithState(types.SpecStatePassed), specs.CountWithState(types.SpecStateFailureStates), len(skipped), suite.RunTime.Round(time.Second))
	// Whoever gave a focus knows what it leaves out.
	if len(suite.SuiteConfig.FocusStrings) > 0 {
		return
	}
	for _, spec := range skipped {
		fmt.Printf("  skipped (%s): %s\n", cmp.Or(spec.Failure.Message, strings.Join(spec.Labels(), ", "), spec.State.String()), spec.FullText())
	}
}
