package status

import (
	"slices"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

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
	d.ExcludedNamespaces.Print(p)
	d.PrintClusters(p)
	if i := slices.IndexFunc(d.Findings, func(f Finding) bool { return f.Reason == reasonCycle }); i >= 0 {
		p.Linef(terminal.Plain, "For the change that breaks a cycle: %s", commands.In(d.Findings[i].Cluster).Online("plan", "--cold-start"))
	}
	if i := slices.IndexFunc(d.Findings, func(f Finding) bool { return reportsTellMore(f.Reason) || f.Reason == reasonSkipped }); i >= 0 {
		p.Linef(terminal.Plain, "Next: %s", commands.In(d.Findings[i].Cluster).Online("status", "-A"))
	}
}
