package scan

import (
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Print writes the result for a person.
func (r *Result) Print(p *terminal.Printer, commands terminal.Commands) {
	r.printWorkloads(p)
	p.Paragraph()
	r.printRefusals(p)
	p.Paragraph()
	r.printRequirements(p)
	hint.Print(p, r.Hints)
	p.Paragraph()
	// Without requirements, no cluster was read.
	if len(r.Requirements) == 0 {
		r.PrintClusters(p)
		return
	}
	r.printSummary(p)
	r.PrintClusters(p)
	p.Paragraph()
	for _, step := range r.nextSteps(commands) {
		p.Linef(terminal.Plain, "%s:", step.purpose)
		p.Linef(terminal.Heading, "  %s", step.command)
	}
}

func (r *Result) printWorkloads(p *terminal.Printer) {
	var rows [][]terminal.Cell
	for _, w := range r.Workloads {
		for _, f := range w.Requirements {
			add := func(pods string, tone terminal.Tone, problem string) {
				if len(f.Files) > 0 {
					problem += " (in " + text.Some(f.Files, maxNamed) + ")"
				}
				rows = append(rows, append(terminal.Cells(w.Cluster, w.Namespace, terminal.Workload(w.Kind, w.Name), f.Name, pods), terminal.Cell{Text: problem, Tone: tone}))
			}
			missing, pods := text.Some(f.MissingContainers, 3), fmt.Sprintf("%d/%d", f.ViolatingPods, w.Pods)
			switch {
			case f.FinishedPods > 0:
				add(pods, terminal.Bad, fmt.Sprintf("lacks %s (%d finished)", missing, f.FinishedPods))
			case f.ViolatingPods > 0:
				add(pods, terminal.Bad, "lacks "+missing)
			case f.lacksSidecar():
				add("-", terminal.Bad, "template lacks "+missing)
			case f.Verdict == cel.Failed:
				add("-", terminal.Warning, "evaluation failed: "+f.Error)
			case f.Suspect && f.Verdict == cel.Undetermined && f.Shortage != nil:
				add("-", terminal.Warning, "undetermined: lacks pods, but its Namespace is unknown and may opt out")
			case f.Suspect && f.Verdict == cel.Undetermined:
				add("-", terminal.Warning, "undetermined: lacks the sidecar, but its Namespace is unknown and may opt out")
			}
			if f.lacksPods() {
				add("-", terminal.Bad, fmt.Sprintf("lacks pods: has %d of %d", f.Shortage.Has, f.Shortage.Wants))
			}
		}
	}
	if len(rows) > 0 {
		r.Table(p, []string{"NAMESPACE", "WORKLOAD", "REQUIREMENT", "PODS", "PROBLEM"}, rows)
	}
}

// printRefusals quotes the first few, since an outage's are all alike.
func (r *Result) printRefusals(p *terminal.Printer) {
	left := maxNamed
	for _, w := range r.Workloads {
		i := slices.IndexFunc(w.Requirements, func(f Finding) bool { return f.lacksPods() && f.Shortage.Refusal != "" })
		if i >= 0 && left > 0 {
			p.Linef(terminal.Plain, "%s was last told: %s", kube.Label(w.Cluster, w.Namespace+" "+terminal.Workload(w.Kind, w.Name)), w.Requirements[i].Shortage.Refusal)
			left--
		}
	}
}

func (r *Result) problems() string {
	var sentences []string
	if n := r.count(Finding.lacksSidecar); n > 0 {
		sentences = append(sentences, fmt.Sprintf("A sidecar is missing from %s.", text.Count(n, "workload")))
	}
	if n := r.count(Finding.lacksPods); n > 0 {
		sentences = append(sentences, fmt.Sprintf("Pods that would ask for a sidecar are missing from %s.", text.Count(n, "workload")))
	}
	return text.Sentences(sentences...)
}

// printRequirements counts workloads. It leaves out the rows, and the rare columns, that hold only zeros.
func (r *Result) printRequirements(p *terminal.Printer) {
	used := slices.DeleteFunc(slices.Clone(r.Requirements), func(q Requirement) bool { return q.Counts == Counts{} })
	if len(used) == 0 {
		return
	}
	heading, rows := []string{"REQUIREMENT"}, make([][]terminal.Cell, len(used))
	for i, q := range used {
		rows[i] = terminal.Cells(q.Cluster, q.Name)
	}
	for _, column := range []struct {
		name  string
		tone  terminal.Tone
		count func(Requirement) int
	}{
		{"VIOLATING", terminal.Bad, func(q Requirement) int { return q.ViolatingWorkloads }},
		{"COMPLIANT", terminal.Good, func(q Requirement) int { return q.CompliantWorkloads }},
		{"FAILED", terminal.Warning, func(q Requirement) int { return q.FailedWorkloads }},
		{"UNDETERMINED", terminal.Warning, func(q Requirement) int { return q.UndeterminedWorkloads }},
	} {
		if column.tone == terminal.Warning && !slices.ContainsFunc(used, func(q Requirement) bool { return column.count(q) > 0 }) {
			continue
		}
		heading = append(heading, column.name)
		for i, q := range used {
			cell := terminal.Cell{Text: fmt.Sprint(column.count(q))}
			if column.count(q) > 0 {
				cell.Tone = column.tone
			}
			rows[i] = append(rows[i], cell)
		}
	}
	r.Table(p, heading, rows)
}

func (r *Result) printSummary(p *terminal.Printer) {
	s := r.Summary
	scanned := text.Count(s.ScannedPods, "pod")
	if s.ScannedDeployments > 0 {
		scanned += " and " + text.Count(s.ScannedDeployments, "Deployment")
	}
	names := map[string]bool{}
	for _, q := range r.Requirements {
		names[q.Name] = true
	}
	scanned = fmt.Sprintf("Scanned %s against %s.", scanned, text.Count(len(names), "requirement"))
	switch {
	case r.Violated():
		p.Linef(terminal.Bad, "%s %s", scanned, r.problems())
	case r.Incomplete() != nil:
		p.Linef(terminal.Warning, "%s No violation is certain, but not everything could be judged.", scanned)
	case len(r.Workloads) == 0 && len(r.Hints) > 0:
		p.Linef(terminal.Warning, "%s No pod asks for any of their sidecars, but some seem meant to.", scanned)
	case len(r.Workloads) == 0:
		p.Linef(terminal.Plain, "%s Nothing asks for any of their sidecars.", scanned)
	default:
		p.Linef(terminal.Good, "%s Every workload that asks has its sidecar.", scanned)
	}
	r.ExcludedNamespaces.Print(p)
	for _, note := range r.Notes {
		p.Linef(terminal.Warning, "%s", note)
	}
	if len(r.UnknownNamespaces) > 0 {
		p.Linef(terminal.Warning, "Undetermined verdicts depend on the labels and annotations of a Namespace that could not be read: %s. -o json lists each.",
			text.Some(r.UnknownNamespaces, 5))
	}
}
