// Package plan shows what each workload's next pod would meet, and what healing would do.
package plan

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Plan is what `plan -o json` prints. Fields may be added, but none changes.
type Plan struct {
	// Workloads leaves out those that ask for nothing.
	Workloads []Workload  `json:"workloads"`
	Healing   []Healing   `json:"healing"`
	Hints     []hint.Hint `json:"hints"`
	Notes     []string    `json:"notes"`

	source Source
	// seen counts the workloads that were looked at.
	seen int
	gap  error
}

// Source is where the workloads came from.
type Source struct{ Manifests, Offline bool }

// Workload is what a workload's next pod would meet.
type Workload struct {
	model.Reference
	NextPod      NextPod  `json:"nextPod"`
	Message      string   `json:"message,omitempty"`
	Requirements []string `json:"requirements"`
	EmptyDirs    []string `json:"emptyDirs,omitempty"`
}

// Healing is the Healing condition that a workload's report would first get.
type Healing struct {
	model.Reference
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
	// Assumed marks a disruption that a probe which plan could not make may yet hold back.
	Assumed   bool     `json:"assumed,omitempty"`
	EmptyDirs []string `json:"emptyDirs,omitempty"`
}

// New puts a preview into its printed form, worst first. The notes go before its own.
func New(found *Preview, source Source, notes []string) *Plan {
	p := &Plan{
		Workloads: []Workload{}, Healing: []Healing{}, Hints: []hint.Hint{}, Notes: append(append([]string{}, notes...), found.Notes...),
		source: source, seen: len(found.Workloads), gap: found.Gap,
	}
	finder := hint.NewFinder(found.Rules)
	for _, w := range found.Workloads {
		p.Hints = append(p.Hints, finder.Find(w.Object, w.In)...)
		if len(w.Requirements) > 0 {
			p.Workloads = append(p.Workloads, Workload{w.Reference, w.NextPod, w.Message, w.Requirements, w.EmptyDirs})
		}
	}
	slices.SortStableFunc(p.Workloads, func(a, b Workload) int { return a.NextPod.Compare(b.NextPod) })
	for _, h := range found.Healing {
		p.Healing = append(p.Healing, Healing{h.Reference, h.Condition.Status, h.Condition.Reason, h.Condition.Message, h.Assumed, h.EmptyDirs})
	}
	return p
}

func (p *Plan) count(next NextPod) (n int) {
	for _, w := range p.Workloads {
		if w.NextPod == next {
			n++
		}
	}
	return n
}

// Violated tells whether a pod would be blocked or go uninjected. So would that of a manifest with a mistake.
func (p *Plan) Violated() bool {
	return p.count(Blocked)+p.count(Uninjected) > 0 || p.source.Manifests && len(p.Hints) > 0
}

// Incomplete says why finding no violation does not mean that all is fine, if it does not.
func (p *Plan) Incomplete() error {
	if n := p.count(Refused); n > 0 {
		return fmt.Errorf("the next pod of %s is refused before it shows whether it gets its sidecar", terminal.Count(n, "workload"))
	}
	if n := p.count(Unknown); n > 0 && !p.source.Offline {
		return fmt.Errorf("it is not known what would happen to the next pod of %s", terminal.Count(n, "workload"))
	}
	return p.gap
}
