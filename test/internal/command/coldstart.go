package command

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
)

// ColdStart is the documented JSON of `plan --cold-start`.
type ColdStart struct {
	Wakes, Message      string
	BlockedAfterChanges int
	Answers             []struct{ Cluster, Wakes string }
	Cycles              []struct {
		Cluster string
		Certain bool
		Changes []struct{ Configuration, Name, Field string }
	}
	Order []struct {
		Step            int
		Starts, Service string
		WaitsFor        []string
	}
	Blocked, Timeouts, Controller, Uninjected, SinglePoints, Unknown Findings
}

// Findings is one of its lists.
type Findings []Finding

// Finding is one fact about some workloads.
type Finding struct {
	Cluster, Reason, Service, Requirement, Message string
	Decisive                                       bool
	Workloads                                      []struct{ Namespace, Name string }
}

// Names lists the workloads of them all, in order.
func (all Findings) Names() (names []string) {
	for _, f := range all {
		for _, w := range f.Workloads {
			names = append(names, w.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// ParseColdStart reads the output of plan --cold-start -o json.
func ParseColdStart(stdout string) (forecast ColdStart) {
	ginkgo.GinkgoHelper()
	gomega.Expect(json.Unmarshal([]byte(stdout), &forecast)).To(gomega.Succeed(), stdout)
	return forecast
}

// PastePatches has a shell run each kubectl patch that its text suggests, and counts them.
func PastePatches(ctx context.Context, env []string, text string) (count int, err error) {
	for line := range strings.Lines(text) {
		if !strings.HasPrefix(strings.TrimSpace(line), "kubectl patch ") {
			continue
		}
		shell := exec.CommandContext(ctx, "sh", "-c", line)
		shell.Env = env
		if printed, err := shell.CombinedOutput(); err != nil {
			return count, fmt.Errorf("%s: %w: %s", line, err, printed)
		}
		count++
	}
	return count, nil
}
