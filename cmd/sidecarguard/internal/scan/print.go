package scan

import (
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Print writes the result for a person.
func (r *Result) Print(p *terminal.Printer, commands terminal.Commands) {
	r.printWorkloads(p)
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
			pods, problem := "-", terminal.Cell{Tone: terminal.Warning}
			switch {
			case f.Verdict == cel.Violation && f.ViolatingPods == 0:
				problem = terminal.Cell{Text: "template lacks " + text.Some(f.MissingContainers, 3), Tone: terminal.Bad}
			case f.Verdict == cel.Violation:
				pods = fmt.Sprintf("%d/%d", f.ViolatingPods, w.Pods)
				problem = terminal.Cell{Text: "lacks " + text.Some(f.MissingContainers, 3), Tone: terminal.Bad}
			case f.Verdict == cel.Failed:
				problem.Text = "evaluation failed: " + f.Error
			case f.Suspect:
				problem.Text = "undetermined: lacks the sidecar, but its Namespace is unknown and may opt out"
			default:
				continue
			}
			if len(f.Files) > 0 {
				problem.Text += " (in " + text.Some(f.Files, maxNamed) + ")"
			}
			rows = append(rows, append(terminal.Cells(w.Cluster, w.Namespace, terminal.Workload(w.Kind, w.Name), f.Name, pods), problem))
		}
	}
	if len(rows) > 0 {
		r.Table(p, []string{"NAMESPACE", "WORKLOAD", "REQUIREMENT", "PODS", "PROBLEM"}, rows)
	}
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
		p.Linef(terminal.Bad, "%s A sidecar is missing from %s.", scanned, text.Count(s.ViolatingWorkloads, "workload"))
	case r.Incomplete() != nil:
		p.Linef(terminal.Warning, "%s No violation is certain, but not everything could be judged.", scanned)
	case len(r.Workloads) == 0 && len(r.Hints) > 0:
		p.Linef(terminal.Warning, "%s No pod asks for any of their sidecars, but some seem meant to.", scanned)
	case len(r.Workloads) == 0:
		p.Linef(terminal.Plain, "%s Nothing asks for any of their sidecars.", scanned)
	default:
		p.Linef(terminal.Good, "%s Every workload that asks has its sidecar.", scanned)
	}
	for _, note := range r.Notes {
		p.Linef(terminal.Warning, "%s", note)
	}
	if len(r.UnknownNamespaces) > 0 {
		p.Linef(terminal.Warning, "Undetermined verdicts depend on the labels and annotations of a Namespace that could not be read: %s. -o json lists each.",
			text.Some(r.UnknownNamespaces, 5))
	}
}
