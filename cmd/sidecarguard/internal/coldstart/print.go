package coldstart

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const maxFindings = 20

var tones = map[Verdict]terminal.Tone{No: terminal.Bad, Unknown: terminal.Warning, Yes: terminal.Good}

// Print writes the forecast for a person, the answer first.
func (f *Forecast) Print(p *terminal.Printer, commands terminal.Commands) {
	p.Linef(tones[f.Wakes], "%s", f.Message)
	if !f.IsFleet() {
		f.printDetails(p, commands)
	}
	for _, m := range f.members {
		p.Paragraph()
		p.Linef(tones[m.Found.Wakes], "=== %s: %s", m.Name, m.Found.Message)
		m.Found.printDetails(p, commands.In(m.Name))
	}
	p.Paragraph()
	f.PrintClusters(p)
	p.Linef(terminal.Plain, "This is what admission would do if every pod were recreated at once. Nothing was changed.")
}

func (f *Forecast) printDetails(p *terminal.Printer, commands terminal.Commands) {
	for _, c := range f.Cycles {
		c.print(p, commands)
	}
	p.Paragraph()
	if slices.ContainsFunc(f.Cycles, func(c Cycle) bool { return len(c.Changes) > 0 }) {
		p.Linef(terminal.Plain, "Make the changes in the order shown. Make each also in the chart or operator that writes the webhook, or that will undo it.")
	}
	switch left := f.BlockedAfterChanges; {
	case left == nil:
	case *left == 0:
		p.Linef(terminal.Good, "They end every wait that is listed below.")
	default:
		p.Linef(terminal.Bad, "They are not enough: %s would still wait for ever, for the other causes below.", text.Count(*left, "workload"))
	}
	f.Blocked.print(p, terminal.Bad, "These waits never end:")
	f.printOrder(p)
	f.Timeouts.print(p, terminal.Warning, "Timeouts that together outlast a request:")
	f.Controller.print(p, terminal.Warning, "Webhooks that hold up sidecarguard:")
	f.Uninjected.print(p, terminal.Warning, "Workloads that may start without their sidecar:")
	f.SinglePoints.print(p, terminal.Warning, "Webhooks that depend on one pod or one node:")
	f.Unknown.print(p, terminal.Plain, "Not known:")
	p.Paragraph()
	for _, note := range f.Notes {
		p.Linef(terminal.Warning, "%s", note)
	}
}

func (c *Cycle) print(p *terminal.Printer, commands terminal.Commands) {
	p.Paragraph()
	if c.Certain {
		p.Linef(terminal.Bad, "A cycle:")
	} else {
		p.Linef(terminal.Warning, "Perhaps a cycle:")
	}
	for _, l := range c.Waits {
		p.Linef(terminal.Plain, "  %s", l.Message)
	}
	if len(c.Changes) > 0 {
		p.Linef(terminal.Heading, "The smallest change that breaks it:")
	}
	p.Linef(terminal.Plain, "  %s", c.Message)
	for _, change := range c.Changes {
		p.Paragraph()
		p.Linef(terminal.Plain, "  # %s %s, webhook %s", change.Kind, change.Configuration, change.Name)
		p.Linef(terminal.Plain, "  %s:", change.Field)
		selector, _ := yaml.Marshal(change.Selector) // it holds only strings
		for line := range strings.Lines(string(selector)) {
			p.Linef(terminal.Plain, "    %s", strings.TrimSuffix(line, "\n"))
		}
		p.Paragraph()
		p.Linef(terminal.Plain, "  %s", commands.Kubectl("patch", strings.ToLower(change.Kind), change.Configuration, "--patch", change.Patch))
	}
}

func (f *Forecast) printOrder(p *terminal.Printer) {
	p.Paragraph()
	if len(f.Order) == 0 {
		p.Linef(terminal.Plain, "No webhook is called for pods.")
		return
	}
	var rows [][]terminal.Cell
	for _, s := range f.Order {
		step := terminal.Cell{Text: map[Verdict]string{No: "never", Unknown: "unknown", Yes: fmt.Sprint(s.Step)}[s.Starts], Tone: tones[s.Starts]}
		var workloads, webhooks []string
		for _, w := range s.Workloads {
			workloads = append(workloads, terminal.Workload(w.Kind, w.Name))
		}
		for _, w := range s.Webhooks {
			webhooks = append(webhooks, w.Name)
		}
		rows = append(rows, append([]terminal.Cell{step}, terminal.Cells(s.Service+s.URL, someOrNone(workloads, 2), someOrNone(s.WaitsFor, 3), text.Some(webhooks, 2))...))
	}
	p.Linef(terminal.Heading, "The order in which the webhooks' pods can start:")
	p.Table([]string{"STEP", "SERVICE", "WORKLOAD", "WAITS FOR", "WEBHOOKS"}, rows)
}

func someOrNone(names []string, most int) string {
	if len(names) == 0 {
		return "-"
	}
	return text.Some(names, most)
}

func (all Findings) print(p *terminal.Printer, tone terminal.Tone, heading string) {
	if len(all) == 0 {
		return
	}
	p.Paragraph()
	p.Linef(terminal.Heading, "%s", heading)
	for _, f := range all[:min(len(all), maxFindings)] {
		about, tone := string(f.Reason), tone
		if f.Decisive {
			about, tone = about+", which could keep the cluster down", terminal.Warning
		}
		if len(f.Workloads) > 0 {
			about += ": " + text.Some(referenceNames(f.Workloads), 5)
		}
		p.Linef(tone, "  %s", about)
		p.Linef(terminal.Plain, "    %s", f.Message)
	}
	if len(all) > maxFindings {
		p.Linef(terminal.Plain, "  And %d more, which -o json lists.", len(all)-maxFindings)
	}
}
