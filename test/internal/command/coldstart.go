package command

import (
	"slices"
	"strings"
)

// ColdStart is the documented JSON of `plan --cold-start`.
type ColdStart struct {
	Wakes, Message string
	Answers        []struct{ Cluster, Wakes string }
	Cycles         []struct {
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

// Patches are the kubectl commands that its text suggests, as a shell takes them.
func Patches(text string) (commands []string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "kubectl patch ") {
			commands = append(commands, line)
		}
	}
	return commands
}
