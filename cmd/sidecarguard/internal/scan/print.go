package scan

import (
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/files"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

const saveCommand = "kubectl get namespaces,serviceaccounts,pods,replicasets,deployments,jobs -A -o yaml > dump.yaml"

// Context is how a scan came about.
type Context struct {
	Live, Installed bool
	// Contested is set where dumps hold different Namespaces of one name, and a verdict turns on that.
	Contested bool
	// Manifests is set where the files hold workloads that have yet to be applied, and PlanFlags then make plan read the same.
	Manifests bool
	PlanFlags []string
	// Own is set where the requirements are the cluster's.
	Own bool
	// Presets names the requirements that are presets, and Paths the files of the others.
	Presets, Paths []string
	// Flags are those by which explain would use the same requirements.
	Flags []string
}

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
				problem = terminal.Cell{Text: "template lacks " + terminal.Some(f.MissingContainers, 3), Tone: terminal.Bad}
			case f.Verdict == cel.Violation:
				pods = fmt.Sprintf("%d/%d", f.ViolatingPods, w.Pods)
				problem = terminal.Cell{Text: "lacks " + terminal.Some(f.MissingContainers, 3), Tone: terminal.Bad}
			case f.Verdict == cel.Failed:
				problem.Text = "evaluation failed: " + f.Error
			case f.Suspect:
				problem.Text = "undetermined: lacks the sidecar, but its Namespace is unknown and may opt out"
			default:
				continue
			}
			if len(f.Files) > 0 {
				problem.Text += " (in " + terminal.Some(f.Files, maxNamed) + ")"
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
	scanned := terminal.Count(s.ScannedPods, "pod")
	if s.ScannedDeployments > 0 {
		scanned += " and " + terminal.Count(s.ScannedDeployments, "Deployment")
	}
	names := map[string]bool{}
	for _, q := range r.Requirements {
		names[q.Name] = true
	}
	scanned = fmt.Sprintf("Scanned %s against %s.", scanned, terminal.Count(len(names), "requirement"))
	switch {
	case r.Violated():
		p.Linef(terminal.Bad, "%s A sidecar is missing from %s.", scanned, terminal.Count(s.ViolatingWorkloads, "workload"))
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
			terminal.Some(r.UnknownNamespaces, 5))
	}
}

type step struct{ purpose, command string }

func (r *Result) nextSteps(commands terminal.Commands) []step {
	var steps []step
	if r.Context.Contested {
		return nil // the note says what to do
	}
	if r.Context.Manifests {
		return []step{{"Next, to see whether the manifests' pods would be injected", commands.Online(append([]string{"plan"}, r.Context.PlanFlags...)...)}}
	}
	if len(r.UnknownNamespaces) > 0 && !r.Context.Live {
		return []step{{"Next, save the Namespaces too, and scan again", saveCommand}}
	}
	if len(r.Workloads) > 0 && r.Context.Live && rank(r.Workloads[0].Verdict) <= rank(cel.Failed) {
		w := r.Workloads[0]
		words := append([]string{"explain", terminal.Workload(w.Kind, w.Name), "-n", w.Namespace}, r.Context.Flags...)
		steps = append(steps, step{"To see why" + r.Context.piped(), commands.In(w.Cluster).Online(words...)})
	}
	if r.Context.Own {
		return steps
	}
	worst := r.Requirements[0]
	commands = commands.In(worst.Cluster)
	if worst.ViolatingWorkloads+worst.CompliantWorkloads+worst.FailedWorkloads == 0 {
		return append(steps, step{"Next, to see how pods ask for each preset's sidecar", commands.Offline("preset")})
	}
	if r.Context.Live && !r.Context.Installed {
		steps = append(steps, step{"To guard anything, the controller must be installed", commands.Offline("manifests", "--help")})
	}
	if slices.Contains(r.Context.Presets, worst.Name) {
		return append(steps, step{"Next, to guard " + worst.Name + ", with warnings first", commands.Create("preset", worst.Name, "--action", "Warn")})
	}
	return append(steps, step{"Next, to guard " + worst.Name + r.Context.piped(), commands.ApplyFiles(r.Context.Paths)})
}

// piped completes the purpose of a command that would wait for standard input.
func (c Context) piped() string {
	if slices.Contains(c.Paths, files.Stdin) {
		return ", pipe the same requirements into"
	}
	return ""
}
