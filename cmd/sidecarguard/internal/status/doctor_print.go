package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// maxOutages keeps the output to a screen.
const maxOutages = 10

var tones = map[Severity]terminal.Tone{SeverityProblem: terminal.Bad, SeverityUnknown: terminal.Warning, SeverityWarning: terminal.Warning, SeverityOK: terminal.Good}

// Print writes the diagnosis for a person.
func (d *Diagnosis) Print(p *terminal.Printer, commands terminal.Commands) {
	for _, f := range d.Findings {
		p.Linef(tones[f.Severity], "%-7s  %s (%s): %s", f.Severity, kube.Label(f.Cluster, f.subject()), f.Reason, f.Message)
	}
	d.printHolds(p)
	p.Paragraph()
	d.printOutages(p)
	p.Paragraph()
	d.PrintClusters(p)
	if i := slices.IndexFunc(d.Findings, func(f Finding) bool { return f.Reason == v1alpha1.ReasonViolationsFound }); i >= 0 {
		p.Linef(terminal.Plain, "Next: %s", commands.In(d.Findings[i].Cluster).Online("status", "-A"))
	}
}

func (d *Diagnosis) printOutages(p *terminal.Printer) {
	if len(d.Outages) == 0 {
		p.Linef(terminal.Plain, "No outage is on record.")
		return
	}
	var rows [][]terminal.Cell
	for _, o := range d.Outages[:min(maxOutages, len(d.Outages))] {
		lasted := "not over"
		if o.End != nil {
			lasted = o.End.Sub(o.Start.Time).String()
		}
		rows = append(rows, terminal.Cells(o.Cluster, o.Requirement, o.Start.UTC().Format(time.RFC3339), lasted, string(o.Cause),
			fmt.Sprint(o.BlockedWorkloads), fmt.Sprint(o.LetThroughWorkloads), fmt.Sprint(o.UninjectedWorkloads), fmt.Sprint(o.HealedWorkloads)))
	}
	d.Table(p, []string{"REQUIREMENT", "OUTAGE BEGAN", "LASTED", "CAUSE", "BLOCKED", "LET THROUGH", "UNINJECTED", "HEALED"}, rows)
	if more := len(d.Outages) - maxOutages; more > 0 {
		p.Linef(terminal.Plain, "-o json shows %s.", text.Count(more, "older outage"))
	}
}
