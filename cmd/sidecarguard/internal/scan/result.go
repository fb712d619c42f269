package scan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Result is what `scan -o json` prints. Fields may be added, but none changes.
type Result struct {
	kube.Fleet
	// Summary has the counts over all requirements.
	Summary Summary `json:"summary"`
	// Requirements counts each workload under its worst verdict.
	Requirements []Requirement `json:"requirements"`
	// Workloads is worst first, and leaves out those that ask for no sidecar.
	Workloads []*Workload `json:"workloads"`
	// UnknownNamespaces lists those for want of which a verdict is undetermined.
	UnknownNamespaces  []string           `json:"unknownNamespaces"`
	ExcludedNamespaces cluster.Exclusions `json:"excludedNamespaces"`
	// Notes are sentences on what could not be read. Their wording may change.
	Notes []string `json:"notes"`
	// Hints has the likely mistakes.
	Hints []hint.Hint `json:"hints,omitempty"`
	// Skipped lists what a dump holds beside the objects.
	Skipped []files.Skip `json:"skipped,omitempty"`

	origin origin
	// met, gap and passedOver are the scanner's.
	met             map[string]bool
	gap, passedOver error
}

// Summary counts over all requirements.
type Summary struct {
	ScannedPods        int `json:"scannedPods"`
	ScannedDeployments int `json:"scannedDeployments"`
	Counts
}

// Requirement counts for one requirement.
type Requirement struct {
	Cluster string `json:"cluster,omitempty"`
	Name    string `json:"name"`
	Counts
}

// Counts has each workload under its worst verdict.
type Counts struct {
	CompliantWorkloads    int `json:"compliantWorkloads"`
	ViolatingWorkloads    int `json:"violatingWorkloads"`
	FailedWorkloads       int `json:"failedWorkloads"`
	UndeterminedWorkloads int `json:"undeterminedWorkloads"`
	ViolatingPods         int `json:"violatingPods"`
}

// Workload is how one workload stands.
type Workload struct {
	Cluster    string `json:"cluster,omitempty"`
	Namespace  string `json:"namespace"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
	// Verdict is the worst of those in Requirements.
	Verdict       cel.Outcome `json:"verdict"`
	Pods          int         `json:"pods"`
	ViolatingPods int         `json:"violatingPods"`
	Requirements  []Finding   `json:"requirements"`
}

// Finding is how a workload stands with one requirement: as its worst pod does.
type Finding struct {
	Name    string      `json:"name"`
	Verdict cel.Outcome `json:"verdict"`
	// MissingContainers has the first 20.
	MissingContainers []string `json:"missingContainers,omitempty"`
	ViolatingPods     int      `json:"violatingPods"`
	// Pods names the first 10 that violate.
	Pods []string `json:"pods,omitempty"`
	// FinishedPods counts those of ViolatingPods that have finished.
	FinishedPods int `json:"finishedPods,omitempty"`
	// Shortage is set where the workload asks, and lacks pods. The verdict is then a violation.
	Shortage *Shortage `json:"lacksPods,omitempty"`
	// Files are the first 10 with objects that do not comply. They are named only where dumps share names.
	Files []string `json:"files,omitempty"`
	// Error is why an expression failed.
	Error string `json:"error,omitempty"`
	// Suspect tells that an undetermined verdict is a violation, unless the
	// namespace has a label or annotation that lifts it.
	Suspect bool `json:"suspect,omitempty"`
}

// lacksSidecar tells a pod or a Deployment without its sidecar from a mere lack of pods.
func (f Finding) lacksSidecar() bool {
	return f.Verdict == cel.Violation && (f.Shortage == nil || len(f.MissingContainers) > 0)
}

func (f Finding) lacksPods() bool { return f.Verdict == cel.Violation && f.Shortage != nil }

// count counts the workloads with such a finding.
func (r *Result) count(such func(Finding) bool) (n int) {
	for _, w := range r.Workloads {
		if slices.ContainsFunc(w.Requirements, such) {
			n++
		}
	}
	return n
}

func (c *Counts) add(verdict cel.Outcome, violatingPods int) {
	c.ViolatingPods += violatingPods
	switch verdict {
	case cel.Violation:
		c.ViolatingWorkloads++
	case cel.Failed:
		c.FailedWorkloads++
	case cel.Undetermined:
		c.UndeterminedWorkloads++
	default:
		c.CompliantWorkloads++
	}
}

func (s *scanner) result() *Result {
	r := &Result{
		Summary:   Summary{ScannedPods: s.pods, ScannedDeployments: s.deployments},
		Workloads: s.workloads(), Notes: append([]string{}, s.notes...), met: s.met, gap: s.gap, passedOver: s.passedOver,
	}
	counts := map[string]*Counts{}
	for _, rules := range s.rules {
		for _, rule := range rules {
			counts[rule.Name()] = &Counts{}
		}
	}
	unknown := map[string]bool{}
	for _, w := range r.Workloads {
		r.Summary.add(w.Verdict, w.ViolatingPods)
		for _, f := range w.Requirements {
			counts[f.Name].add(f.Verdict, f.ViolatingPods)
			if f.Verdict == cel.Undetermined {
				unknown[w.Namespace] = true
			}
		}
	}
	r.UnknownNamespaces = append([]string{}, slices.Sorted(maps.Keys(unknown))...)
	for name, c := range counts {
		r.Requirements = append(r.Requirements, Requirement{Name: name, Counts: *c})
	}
	r.sort()
	r.Hints = hint.Sort(slices.Concat(s.hints, s.stuckWorkloads(), s.unknownContainers(r)))
	return r
}

// sort puts the worst first.
func (r *Result) sort() {
	slices.SortFunc(r.Requirements, func(a, b Requirement) int {
		return cmp.Or(cmp.Compare(b.ViolatingWorkloads, a.ViolatingWorkloads), cmp.Compare(b.FailedWorkloads, a.FailedWorkloads),
			cmp.Compare(b.CompliantWorkloads, a.CompliantWorkloads), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Cluster, b.Cluster))
	})
	slices.SortFunc(r.Workloads, func(a, b *Workload) int {
		return cmp.Or(cmp.Compare(rank(a.Verdict), rank(b.Verdict)), cmp.Compare(b.ViolatingPods, a.ViolatingPods),
			cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.APIVersion, b.APIVersion))
	})
}

// workloads gathers the direct owners' counts.
func (s *scanner) workloads() []*Workload {
	byRef := map[model.Reference]*Workload{}
	for direct, counts := range s.counts {
		ref := s.owners.workloadOf(direct)
		if byRef[ref] == nil {
			byRef[ref] = &Workload{Namespace: ref.Namespace, APIVersion: ref.APIVersion, Kind: ref.Kind, Name: ref.Name}
		}
		byRef[ref].add(counts)
	}
	workloads := []*Workload{}
	for _, w := range byRef {
		if len(w.Requirements) > 0 {
			workloads = append(workloads, w)
		}
	}
	return workloads
}

func (r *Result) dropFiles() {
	for _, w := range r.Workloads {
		for i := range w.Requirements {
			w.Requirements[i].Files = nil
		}
	}
}

// Violated tells whether any workload lacks a sidecar, or asks for one and lacks pods.
func (r *Result) Violated() bool { return r.Summary.ViolatingWorkloads > 0 }

// Incomplete says why finding no violation does not mean that all is fine, if it does not.
func (r *Result) Incomplete() error {
	switch {
	case r.IsFleet():
		return r.AnyIncomplete()
	case r.Summary.FailedWorkloads > 0:
		return fmt.Errorf("a requirement's expression failed on %s", text.Count(r.Summary.FailedWorkloads, "workload"))
	case r.Summary.UndeterminedWorkloads > 0 && r.origin.contested:
		return fmt.Errorf("verdicts on %s stay open, since the dumps hold different Namespaces of one name", text.Count(r.Summary.UndeterminedWorkloads, "workload"))
	case r.Summary.UndeterminedWorkloads > 0:
		return fmt.Errorf("verdicts on %s stay open without the Namespace objects", text.Count(r.Summary.UndeterminedWorkloads, "workload"))
	}
	return r.gap
}
