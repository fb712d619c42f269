// Package plan shows what each workload's next pod would meet, and what healing would do.
//
// This file has what is printed as JSON, print.go makes the tables of it, and run.go has the steps that fill it in.
package plan

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Plan is what `plan -o json` prints. Fields may be added, but none changes.
type Plan struct {
	kube.Fleet
	// Workloads is worst first, and leaves out those that ask for nothing.
	Workloads []Workload `json:"workloads"`
	// Healing has the workloads that violate now: first those that would be healed, in their order.
	Healing []Healing `json:"healing"`
	// Hints are the likely mistakes.
	Hints []hint.Hint `json:"hints"`
	// NotChecked has the manifests that make pods, or seem to, and could not be planned.
	NotChecked []NotChecked `json:"notChecked,omitempty"`
	// Notes say what could not be read. Their wording may change.
	Notes []string `json:"notes"`

	ExcludedNamespaces cluster.Exclusions `json:"excludedNamespaces"`
	// Comparison is nil without --outdated.
	*Comparison

	// manifests tells that the workloads came from files, and offline that no cluster was asked.
	manifests, offline bool
	// seen counts the workloads that were looked at.
	seen int
	gap  error
}

// Subject is the workload that a row is about.
type Subject struct {
	Cluster string `json:"cluster,omitempty"`
	model.Reference
}

// Workload is what a workload's next pod would meet.
type Workload struct {
	Subject
	Forecast
	// Requirements names those that it asks for.
	Requirements []string `json:"requirements"`
	Volumes
}

// NotChecked is a workload whose next pod is not known, and why.
type NotChecked struct {
	Subject
	Message string `json:"message"`
}

// Volumes names those of a template whose content goes with the pod.
type Volumes struct {
	EmptyDirs []string `json:"emptyDirs,omitempty"`
	Ephemeral []string `json:"ephemeralVolumes,omitempty"`
	// LocalData has those of them for which healing leaves a running pod alone.
	LocalData []string `json:"localData,omitempty"`
}

// newWorkload fills in what needs no dry run. The source is nil where the workload has no template.
func newWorkload(w *compliance.Workload, source client.Object) Workload {
	row := Workload{Subject: Subject{Reference: w.Reference()}}
	meta, template := cluster.PodParts(source)
	for i := range template.Volumes {
		if volume := &template.Volumes[i]; model.IsEmptyDir(volume) {
			row.EmptyDirs = append(row.EmptyDirs, volume.Name)
		} else if volume.Ephemeral != nil {
			row.Ephemeral = append(row.Ephemeral, volume.Name)
		}
	}
	if slices.ContainsFunc(w.Results, func(r *compliance.Result) bool { return !r.Requirement.DiscardsData() }) {
		row.LocalData = model.LocalData(model.LocalVolumes(template), cel.NewPairs(meta.Annotations))
	}
	return row
}

// add keeps the worst forecast of all the requirements that the workload asks for.
func (w *Workload) add(requirement string, f Forecast) {
	w.Requirements = model.AddName(w.Requirements, requirement)
	if w.NextPod == "" || f.NextPod.compare(w.NextPod) < 0 {
		w.Forecast = f
	}
}

// include merges in the row of another of the workload's pod templates.
func (w *Workload) include(other Workload) {
	for _, requirement := range other.Requirements {
		w.add(requirement, other.Forecast)
	}
	w.EmptyDirs, w.Ephemeral, w.LocalData = union(w.EmptyDirs, other.EmptyDirs), union(w.Ephemeral, other.Ephemeral), union(w.LocalData, other.LocalData)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Forecast is what becomes of a pod, and why.
type Forecast struct {
	NextPod NextPod `json:"nextPod"`
	Message string  `json:"message,omitempty"`
}

func forecastf(next NextPod, format string, args ...any) Forecast {
	return Forecast{next, fmt.Sprintf(format, args...)}
}

// NextPod is what becomes of a workload's next pod.
type NextPod string

// What may become of it.
const (
	// Blocked is refused by a requirement's policy.
	Blocked NextPod = "Blocked"
	// Refused is refused by something else, such as a quota.
	Refused NextPod = "Refused"
	// Uninjected is created without its sidecar.
	Uninjected NextPod = "Uninjected"
	Unknown    NextPod = "Unknown"
	Injected   NextPod = "Injected"
)

var worstFirst = []NextPod{Blocked, Refused, Uninjected, Unknown, Injected}

func (n NextPod) compare(other NextPod) int {
	return cmp.Compare(slices.Index(worstFirst, n), slices.Index(worstFirst, other))
}

// Healing is the Healing condition that a workload's report would first get.
type Healing struct {
	Subject
	Status  metav1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
	// Assumed is set on a disruption that a probe which plan could not make may yet hold back.
	Assumed bool `json:"assumed,omitempty"`
	Volumes

	// outdated tells that the workload's report has outdated pods.
	outdated bool
}

func (p *Plan) count(next NextPod) (n int) {
	for _, w := range p.Workloads {
		if w.NextPod == next {
			n++
		}
	}
	return n
}

// Violated tells whether a pod would be blocked or go uninjected, as would that of a manifest with a mistake, could never start, or is outdated.
func (p *Plan) Violated() bool {
	mistaken := slices.ContainsFunc(p.Hints, func(h hint.Hint) bool { return p.manifests || h.Mistake == hint.UnaskedPlaceholder })
	return p.count(Blocked)+p.count(Uninjected) > 0 || mistaken || p.Comparison != nil && len(p.Outdated) > 0
}

// Incomplete says why finding no violation does not mean that all is fine, if it does not.
func (p *Plan) Incomplete() error {
	if p.IsFleet() {
		return p.AnyIncomplete()
	}
	if p.Comparison != nil && len(p.NotCompared) > 0 {
		_, n := p.sidecars()
		return fmt.Errorf("%s could not be compared, and may be outdated", text.Count(n, "running sidecar"))
	}
	if n := p.count(Refused); n > 0 {
		return fmt.Errorf("the next pod of %s is refused before it shows whether it gets its sidecar", text.Count(n, "workload"))
	}
	if n := p.count(Unknown); n > 0 && !p.offline {
		return fmt.Errorf("it is not known what would happen to the next pod of %s", text.Count(n, "workload"))
	}
	if n := len(p.NotChecked); n > 0 {
		return fmt.Errorf("%s could not be checked", text.Count(n, "workload"))
	}
	return p.gap
}
