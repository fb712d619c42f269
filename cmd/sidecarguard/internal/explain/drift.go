package explain

import (
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Drift is how pods that have their sidecar differ from the workload's next pod. No verdict shows that.
type Drift struct {
	Outdated *Outdated `json:"outdated,omitempty"`
	// NotCompared tells that the controller cannot say whether a pod is outdated.
	NotCompared bool `json:"notCompared,omitempty"`
	// LeftoverPods have the sidecar, while the others do not and the template no longer asks.
	LeftoverPods []string `json:"leftoverPods,omitempty"`
}

// Outdated is which pods are, and in what.
type Outdated struct {
	Pods []string `json:"pods,omitempty"`
	cluster.Difference
}

func (d Drift) isOutdated() bool    { return d.Outdated != nil }
func (d Drift) isNotCompared() bool { return d.NotCompared }
func (d Drift) isLeftover() bool    { return len(d.LeftoverPods) > 0 }

// driftOf compares the live pods with what the report says of the next one. Leftovers need no report, and so no onOutdated.
func driftOf(w *compliance.Workload, r *model.Requirement, report *v1alpha1.SidecarReportStatus) Drift {
	d, result := Drift{LeftoverPods: w.Leftover(r)}, w.Result(r.Name)
	switch {
	case result == nil:
	case result.Outdated:
		d.Outdated = &Outdated{Difference: cluster.NewDifference(result.OutdatedContainers, result.OutdatedValues)}
		for _, pod := range w.Pods {
			if !pod.Terminating && !cluster.DifferenceOf(w, pod, r).Empty() {
				d.Outdated.Pods = append(d.Outdated.Pods, pod.Name)
			}
		}
	case result.Undecided: // a pod differs that is newer than the change, which only the controller's probes can judge
		d.Outdated = reportedDrift(model.ReportedResult(report, r.Name)).Outdated
		d.NotCompared = d.Outdated == nil
	default:
		d.NotCompared = result.Refused || len(result.OutdatedValues) > 0
	}
	return d
}

func reportedDrift(r v1alpha1.RequirementResult) (d Drift) {
	switch r.Reason {
	case v1alpha1.ReasonSidecarOutdated:
		d.Outdated = &Outdated{r.Pods, cluster.NewDifference(r.OutdatedContainers, r.OutdatedValues)}
	case v1alpha1.ReasonNotCompared:
		d.NotCompared = true
	case v1alpha1.ReasonSidecarNotRequested:
		d.LeftoverPods = r.Pods
	}
	return d
}

// drifts tells whether the workload passes a test under any requirement.
func (e *Explanation) drifts(test func(Drift) bool) bool {
	return slices.ContainsFunc(e.Requirements, func(r Requirement) bool { return test(r.Drift) })
}

func (e *Explanation) namedBy(test func(Drift) bool) string {
	return e.names(func(r Requirement) bool { return test(r.Drift) })
}

// reason is the one that a report has for it. It is empty where nothing has drifted.
func (d Drift) reason() (string, terminal.Tone) {
	switch {
	case d.isOutdated():
		return v1alpha1.ReasonSidecarOutdated, terminal.Bad
	case d.isLeftover():
		return v1alpha1.ReasonSidecarNotRequested, terminal.Bad
	case d.NotCompared:
		return v1alpha1.ReasonNotCompared, terminal.Warning
	}
	return "", terminal.Plain
}

func (d Drift) print(p *terminal.Printer) {
	if d.isOutdated() {
		p.Linef(terminal.Bad, "  Outdated: %s, in %s.", podsInWords(d.Outdated.Pods), text.Some(d.Outdated.Phrases(), 10))
	}
	if d.NotCompared {
		p.Linef(terminal.Warning, "  Not compared: it is not known whether a pod is outdated. `sidecarguard plan --outdated` tries with your own rights.")
	}
	if d.isLeftover() {
		p.Linef(terminal.Bad, "  Left over: the sidecar is still in %s. The other pods run without it, and so will new ones.", podsInWords(d.LeftoverPods))
		p.Linef(terminal.Plain, "  This is never healed. To remove the sidecar, restart the workload. To keep it, first restore the label or annotation that asked.")
	}
}

func podsInWords(pods []string) string {
	if len(pods) == 0 {
		return "the template"
	}
	return fmt.Sprintf("%s (%s)", text.Count(len(pods), "pod"), text.Some(pods, 3))
}
