package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// maxOutages keeps the table to a screen.
const maxOutages = 10

// Outage is one entry of a requirement's status.outages.
type Outage struct {
	Cluster     string `json:"cluster,omitempty"`
	Requirement string `json:"requirement"`
	v1alpha1.Outage
}

func outagesOf(requirements []*v1alpha1.SidecarRequirement) []Outage {
	outages := []Outage{}
	for _, r := range requirements {
		for _, outage := range r.Status.Outages {
			outage.Counted = nil // it means something only to the controller
			outages = append(outages, Outage{Requirement: r.Name, Outage: outage})
		}
	}
	return outages
}

func (d *Diagnosis) printOutages(p *terminal.Printer) {
	if len(d.Outages) == 0 {
		p.Linef(terminal.Plain, "No outage is on record.")
		return
	}
	shown := d.Outages[:min(maxOutages, len(d.Outages))]
	var rows [][]terminal.Cell
	for _, o := range shown {
		rows = append(rows, o.row())
	}
	d.Table(p, []string{"REQUIREMENT", "OUTAGE BEGAN", "LASTED", "CAUSE", "BLOCKED", "LET THROUGH", "UNINJECTED", "HEALED", "ENDED"}, rows)
	if more := len(d.Outages) - maxOutages; more > 0 {
		p.Linef(terminal.Plain, "-o json shows %s.", text.Count(more, "older outage"))
	}
	for _, o := range shown {
		if details := o.details(); len(details) > 0 {
			p.Paragraph()
			p.Linef(terminal.Heading, "%s, %s:", kube.Label(o.Cluster, o.Requirement), o.began())
			for _, line := range details {
				p.Linef(terminal.Plain, "  %s", line)
			}
		}
	}
}

func (o Outage) began() string { return o.Start.UTC().Format(time.RFC3339) }

func (o Outage) row() []terminal.Cell {
	lasted, ended := "not over", fmt.Sprint(o.EndedWorkloads)
	if o.End != nil {
		lasted = o.End.Sub(o.Start.Time).String()
	}
	// An earlier release did not count them.
	if o.AffectedWorkloads == 0 && o.BlockedWorkloads+o.UninjectedWorkloads > 0 {
		ended = "-"
	}
	return terminal.Cells(o.Cluster, o.Requirement, o.began(), lasted, string(o.Cause),
		fmt.Sprint(o.BlockedWorkloads), fmt.Sprint(o.LetThroughWorkloads), fmt.Sprint(o.UninjectedWorkloads), fmt.Sprint(o.HealedWorkloads), ended)
}

// details names the workloads, with a line for all that fared alike.
func (o Outage) details() (lines []string) {
	if o.BeganUnwatched {
		lines = append(lines, "It began earlier, while no controller was watching.")
	}
	var fates []string
	names := map[string][]string{}
	for _, w := range o.Workloads {
		fate := fateOf(w)
		if names[fate] == nil {
			fates = append(fates, fate)
		}
		names[fate] = append(names[fate], nameOf(w.Namespace, w.Kind, w.Name))
	}
	for _, fate := range fates {
		lines = append(lines, fate+": "+strings.Join(names[fate], ", "))
	}
	if more := int(o.AffectedWorkloads) - len(o.Workloads); more > 0 {
		lines = append(lines, fmt.Sprintf("The record counts %s, without names.", text.Count(more, "other workload")))
	}
	return lines
}

func fateOf(w v1alpha1.AffectedWorkload) string {
	var words []string
	add := func(applies bool, word string) {
		if applies {
			words = append(words, word)
		}
	}
	add(w.Blocked, "blocked")
	add(w.LetThrough, "let through")
	add(w.Uninjected, "uninjected")
	add(w.Healed, "healed")
	add(w.Ended, "ended")
	add(!w.Healed && !w.Ended, "not healed")
	return strings.Join(words, ", ")
}
