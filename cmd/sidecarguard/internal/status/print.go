package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// maxMessages keeps an outage's thousand like messages from burying the tables.
const maxMessages = 5

// Print writes the status for a person.
func (s *Status) Print(p *terminal.Printer, commands terminal.Commands) {
	for _, c := range s.Controllers {
		if c.State == cluster.Dead {
			p.Linef(terminal.Bad, "%s", kube.Label(c.Cluster, c.Message))
		}
	}
	p.Paragraph()
	if s.troubleFirst {
		s.printHeadline(p)
		p.Paragraph()
		s.printReports(p, commands)
		p.Paragraph()
		s.printRequirements(p)
	} else {
		s.printRequirements(p)
		p.Paragraph()
		s.printReports(p, commands)
	}
	s.printHolds(p)
	p.Paragraph()
	for _, note := range s.Notes {
		p.Linef(terminal.Warning, "%s", note)
	}
	s.ExcludedNamespaces.Print(p)
	s.PrintClusters(p)
	s.printNext(p, commands)
}

// printHeadline sums up what is wrong, if anything is.
func (s *Status) printHeadline(p *terminal.Printer) {
	var unready, down, skipping []string
	for _, r := range s.Requirements {
		name := r.Name
		if r.Cluster != "" {
			name += " (" + r.Cluster + ")"
		}
		if r.Ready.Status != metav1.ConditionTrue {
			unready = append(unready, name)
		}
		if r.InjectorAvailable.Status == metav1.ConditionFalse {
			down = append(down, name)
		}
		if r.SkippedWorkloads > 0 {
			skipping = append(skipping, name)
		}
	}
	line := func(format string, requirements []string) {
		if len(requirements) > 0 {
			p.Linef(terminal.Bad, format, text.Some(requirements, maxMessages))
		}
	}
	line("Requirements that are not ready: %s.", unready)
	line("Injection fails for: %s.", down)
	line("Injection skips some workloads for: %s.", skipping)
	if troubled := len(s.troubled()); troubled > 0 {
		p.Linef(terminal.Bad, "Workloads that need attention: %d of %d.", troubled, len(s.Reports))
	}
}

// troubled has the reports that are not fine, which are sorted first.
func (s *Status) troubled() []Report {
	if fine := slices.IndexFunc(s.Reports, func(r Report) bool { return r.trouble() == nil }); fine >= 0 {
		return s.Reports[:fine]
	}
	return s.Reports
}

func (s *Status) printNext(p *terminal.Printer, commands terminal.Commands) {
	troubled := slices.IndexFunc(s.Requirements, Requirement.hasTroubledWorkloads)
	down := slices.IndexFunc(s.Requirements, func(r Requirement) bool { return r.InjectorAvailable.Status == metav1.ConditionFalse })
	switch {
	case len(s.Reports) > 0 && s.Reports[0].trouble() != nil:
		worst := s.Reports[0]
		p.Linef(terminal.Plain, "Next: %s", commands.In(worst.Cluster).Online("explain", terminal.Workload(worst.Kind, worst.Name), "-n", worst.Namespace))
	case (s.Namespace != "" || s.namespacesDiffer) && troubled >= 0:
		p.Linef(terminal.Plain, "Next, for the workloads of all namespaces: %s", commands.In(s.Requirements[troubled].Cluster).Online("status", "-A"))
	case down >= 0:
		p.Linef(terminal.Plain, "Next: %s", commands.In(s.Requirements[down].Cluster).Online("doctor", s.Requirements[down].Name))
	case len(s.Requirements) == 0 && !s.requirementsHidden && !s.IsFleet():
		p.Linef(terminal.Plain, "Next, to see which presets this cluster needs: %s", commands.Online("scan"))
	}
}

func (s *Status) printRequirements(p *terminal.Printer) {
	if len(s.Requirements) == 0 {
		return
	}
	var rows [][]terminal.Cell
	for _, r := range s.Requirements {
		injector := r.InjectorAvailable.cell()
		if r.Cause != "" {
			injector.Text += " (" + string(r.Cause) + ")"
		}
		rows = append(rows, []terminal.Cell{
			{Text: r.Cluster}, {Text: r.Name}, r.Ready.cell(), {Text: string(r.Action)}, {Text: string(r.Mode)},
			{Text: fmt.Sprint(r.Workloads)}, troubleCount(r.ViolatingWorkloads), injector, troubleCount(r.SkippedWorkloads),
		})
	}
	s.table(p, []string{"REQUIREMENT", "STATUS", "ACTION", "MODE", "WORKLOADS", "VIOLATING", "INJECTOR", "SKIPPED"}, rows)
	p.Paragraph()
	for _, r := range s.Requirements {
		switch {
		case r.Ready.Status != metav1.ConditionTrue:
			r.Ready.print(p, kube.Label(r.Cluster, r.Name))
		case r.Compliant.Status == metav1.ConditionUnknown:
			r.Compliant.print(p, kube.Label(r.Cluster, r.Name))
		}
		if r.InjectorAvailable.Status == metav1.ConditionFalse {
			r.InjectorAvailable.print(p, kube.Label(r.Cluster, r.Name))
		}
		for _, skip := range r.skips {
			p.Linef(terminal.Plain, "%s: %s", kube.Label(r.Cluster, r.Name), skip.Message)
		}
		for _, warning := range r.Warnings {
			p.Linef(terminal.Warning, "%s: %s", kube.Label(r.Cluster, r.Name), warning.Message)
		}
	}
}

func (s *Status) printReports(p *terminal.Printer, commands terminal.Commands) {
	if len(s.Reports) == 0 {
		switch {
		case s.gap != nil: // a note says so
		case s.IsFleet() && (s.namespacesDiffer || s.AnyIncomplete() != nil):
			p.Linef(terminal.Plain, "No report was found.")
		case s.Namespace == "":
			p.Linef(terminal.Plain, "No workload has a report.")
		default:
			p.Linef(terminal.Plain, "No workload in namespace %s has a report.", s.Namespace)
		}
		return
	}
	shown := s.Reports
	if s.folded {
		shown = s.troubled()
	}
	if len(shown) > 0 {
		s.printReportTable(p, shown)
	}
	if fine := len(s.Reports) - len(shown); fine > 0 {
		all := commands.Online("status", "-A", "--all")
		if s.IsFleet() {
			all = "add --all"
		}
		p.Linef(terminal.Good, "Workloads that are fine: %d. To list them: %s", fine, all)
	}
	p.Paragraph()
	for _, r := range shown[:min(maxMessages, len(shown))] {
		r.printMessages(p)
	}
}

func (s *Status) printReportTable(p *terminal.Printer, reports []Report) {
	var rows [][]terminal.Cell
	for _, r := range reports {
		var names, missing []string
		for _, result := range r.Requirements {
			names, missing = append(names, result.Name), append(missing, result.MissingContainers...)
		}
		slices.Sort(missing)
		rows = append(rows, []terminal.Cell{
			{Text: r.Cluster}, {Text: r.Namespace}, {Text: terminal.Workload(r.Kind, r.Name)}, {Text: strings.Join(names, ",")}, r.Compliant.cell(),
			{Text: fmt.Sprint(r.ViolatingPods)}, r.Healing.cell(), {Text: cmp.Or(text.Some(slices.Compact(missing), 3), "-")}, r.NextPod.cell(),
		})
	}
	s.table(p, []string{"NAMESPACE", "WORKLOAD", "REQUIREMENTS", "STATUS", "VIOLATING", "HEALING", "MISSING", "NEXT POD"}, rows)
}

func (r Report) printMessages(p *terminal.Printer) {
	subject := kube.Label(r.Cluster, r.subject())
	// The table names what is missing, but not what differs.
	differs := r.Compliant.Reason == v1alpha1.ReasonSidecarOutdated || r.Compliant.Reason == v1alpha1.ReasonSidecarNotRequested
	if differs || r.Healing == nil && r.Compliant.Status != metav1.ConditionTrue {
		r.Compliant.print(p, subject)
	}
	r.Healing.print(p, subject)
	r.NextPod.print(p, subject)
}

// table leaves out the last column unless it has bad news, which is rare.
func (s *Status) table(p *terminal.Printer, heading []string, rows [][]terminal.Cell) {
	if !slices.ContainsFunc(rows, func(row []terminal.Cell) bool { return row[len(row)-1].Tone == terminal.Bad }) {
		heading = heading[:len(heading)-1]
		for i, row := range rows {
			rows[i] = row[:len(row)-1]
		}
	}
	s.Table(p, heading, rows)
}

func troubleCount(n int32) terminal.Cell {
	cell := terminal.Cell{Text: fmt.Sprint(n)}
	if n > 0 {
		cell.Tone = terminal.Bad
	}
	return cell
}

func (c *Condition) cell() terminal.Cell {
	if c == nil {
		return terminal.Cell{Text: "-"}
	}
	tones := map[metav1.ConditionStatus]terminal.Tone{
		metav1.ConditionTrue: terminal.Good, metav1.ConditionFalse: terminal.Bad, metav1.ConditionUnknown: terminal.Warning,
	}
	return terminal.Cell{Text: c.Reason, Tone: tones[c.Status]}
}

func (c *Condition) print(p *terminal.Printer, subject string) {
	if c != nil && c.Message != "" {
		p.Linef(terminal.Plain, "%s: %s", subject, c.Message)
	}
}
