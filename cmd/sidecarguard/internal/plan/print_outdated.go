package plan

import (
	"fmt"
	"strings"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// maxNotCompared keeps an injector that answers no dry run from filling the screen.
const maxNotCompared = 50

func (p Pods) row(finding string, tone terminal.Tone) []terminal.Cell {
	return append(p.cells(p.Requirement, text.Some(p.Names, 3)), terminal.Cell{Text: finding, Tone: tone})
}

func (p *Plan) printNotCompared(out *terminal.Printer) {
	if len(p.NotCompared) == 0 {
		return
	}
	var rows [][]terminal.Cell
	var why reasons
	for _, n := range p.NotCompared {
		rows = append(rows, n.row(string(n.Reason), terminal.Warning))
		why.add(n.Subject, string(n.Reason), n.Message)
	}
	out.Linef(terminal.Heading, "These running pods have a sidecar that could not be compared with their next pod's, and may be outdated:")
	p.Table(out, []string{"NAMESPACE", "WORKLOAD", "REQUIREMENT", "PODS", "WHY"}, rows[:min(len(rows), maxNotCompared)])
	if len(rows) > maxNotCompared {
		out.Linef(terminal.Plain, "And %d more, which -o json lists.", len(rows)-maxNotCompared)
	}
	out.Paragraph()
	why.print(out)
}

func (p *Plan) printOutdated(out *terminal.Printer) {
	if len(p.Outdated) == 0 {
		return
	}
	var rows [][]terminal.Cell
	var why reasons
	for _, o := range p.Outdated {
		rows = append(rows, append(o.row(string(o.ComparedWith), terminal.Plain), terminal.Cell{Text: text.Some(o.Phrases(), 5), Tone: terminal.Bad}))
		why.add(o.Subject, string(o.ComparedWith), o.Message)
	}
	out.Linef(terminal.Heading, "These running pods have an outdated sidecar:")
	p.Table(out, []string{"NAMESPACE", "WORKLOAD", "REQUIREMENT", "PODS", "COMPARED WITH", "DIFFERS IN"}, rows)
	out.Paragraph()
	why.print(out)
}

// sidecars counts them. A pod may have several.
func (c *Comparison) sidecars() (outdated, notCompared int) {
	for _, o := range c.Outdated {
		outdated += len(o.Names)
	}
	for _, n := range c.NotCompared {
		notCompared += len(n.Names)
	}
	return outdated, notCompared
}

// summary gives no count of zero, which would read as an all-clear beside sidecars that were not compared.
func (c *Comparison) summary() string {
	outdated, notCompared := c.sidecars()
	var counts []string
	add := func(n int, state string) {
		if n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, state))
		}
	}
	add(outdated, "outdated")
	add(notCompared, "not compared")
	add(c.CurrentSidecars, "current")
	if len(counts) == 0 {
		return "No running pod was found with one of these sidecars."
	}
	return "Running sidecars: " + strings.Join(counts, ", ") + "."
}
