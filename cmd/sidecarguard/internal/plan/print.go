package plan

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// maxInjected keeps a healthy cluster's rows from burying the others.
const maxInjected = 20

var tones = map[NextPod]terminal.Tone{
	Blocked: terminal.Bad, Uninjected: terminal.Bad,
	Refused: terminal.Warning, Unknown: terminal.Warning, Injected: terminal.Good,
}

func (s Subject) name() string {
	return strings.TrimSpace(s.Cluster + " " + s.Namespace + " " + cluster.Name(s.Reference))
}

// cells begins a row of a fleet's table.
func (s Subject) cells(more ...string) []terminal.Cell {
	return terminal.Cells(append([]string{s.Cluster, s.Namespace, cluster.Name(s.Reference)}, more...)...)
}

// Print writes the plan for a person.
func (p *Plan) Print(out *terminal.Printer, _ terminal.Commands) {
	p.printWorkloads(out)
	p.printNotChecked(out)
	hint.Print(out, p.Hints)
	out.Paragraph()
	p.printHealing(out)
	out.Paragraph()
	p.printVolumes(out)
	out.Paragraph()
	if p.Comparison != nil {
		p.printNotCompared(out)
		out.Paragraph()
		p.printOutdated(out)
		out.Paragraph()
	}
	p.printSummary(out)
	p.ExcludedNamespaces.Print(out)
	for _, note := range p.Notes {
		out.Linef(terminal.Warning, "%s", note)
	}
	p.PrintClusters(out)
}

func (p *Plan) printWorkloads(out *terminal.Printer) {
	var rows [][]terminal.Cell
	var why reasons
	folded := !p.manifests && p.count(Injected) > maxInjected
	for _, w := range p.Workloads {
		if folded && w.NextPod == Injected {
			continue
		}
		rows = append(rows, append(w.cells(strings.Join(w.Requirements, ",")),
			terminal.Cell{Text: string(w.NextPod), Tone: tones[w.NextPod]}))
		if !p.offline {
			why.add(w.Subject, string(w.NextPod), w.Message)
		}
	}
	if len(rows) > 0 {
		p.Table(out, []string{"NAMESPACE", "WORKLOAD", "ASKS FOR", "NEXT POD"}, rows)
	}
	out.Paragraph()
	why.print(out)
}

func (p *Plan) printNotChecked(out *terminal.Printer) {
	const maxShown = 20
	if len(p.NotChecked) == 0 {
		return
	}
	out.Paragraph()
	out.Linef(terminal.Heading, "Not checked:")
	for _, n := range p.NotChecked[:min(len(p.NotChecked), maxShown)] {
		out.Linef(terminal.Warning, "  %s: %s", n.name(), n.Message)
	}
	if more := len(p.NotChecked) - maxShown; more > 0 {
		out.Linef(terminal.Plain, "  And %d more, which -o json lists.", more)
	}
}

func (p *Plan) printHealing(out *terminal.Printer) {
	if len(p.Healing) == 0 {
		return
	}
	var rows [][]terminal.Cell
	var why reasons
	for _, h := range p.Healing {
		reason := terminal.Cell{Text: h.Reason, Tone: terminal.Warning}
		if h.Status == metav1.ConditionTrue {
			reason.Tone = terminal.Good
		}
		if h.Assumed {
			reason.Text += ", if the controller's own probe gets the sidecar"
		}
		rows = append(rows, append(h.cells(), reason))
		why.add(h.Subject, h.Reason, h.Message)
	}
	about := "lack their sidecar now"
	if slices.ContainsFunc(p.Healing, func(h Healing) bool { return h.outdated }) {
		about += " or are reported as outdated"
	}
	out.Linef(terminal.Heading, "What healing would do about the pods that %s, in order:", about)
	p.Table(out, []string{"NAMESPACE", "WORKLOAD", "HEALING"}, rows)
	out.Paragraph()
	why.print(out)
}

// printVolumes names first the workloads that are up for healing now.
func (p *Plan) printVolumes(out *terminal.Printer) {
	var held, losing []string
	named := map[Subject]bool{}
	add := func(r Subject, v Volumes) {
		list, volumes := &held, v.LocalData
		if len(volumes) == 0 {
			list, volumes = &losing, slices.Concat(v.EmptyDirs, v.Ephemeral)
		}
		if len(volumes) > 0 && !named[r] {
			*list, named[r] = append(*list, fmt.Sprintf("%s (%s)", r.name(), text.Some(volumes, 3))), true
		}
	}
	for _, h := range p.Healing {
		add(h.Subject, h.Volumes)
	}
	for _, w := range p.Workloads {
		add(w.Subject, w.Volumes)
	}
	if len(held) > 0 {
		out.Linef(terminal.Warning, "Healing leaves the running pods of these workloads alone (LocalData), since they would lose the data in these volumes: %s. Set remediation.localData to Discard if it can go.", text.Some(held, 20))
	}
	const warning = "Healing replaces pods, and a replaced pod loses what is in its own emptyDir and generic ephemeral volumes."
	if len(losing) > 0 {
		out.Linef(terminal.Warning, "%s These workloads have one: %s.", warning, text.Some(losing, 20))
	} else if len(p.Healing) > 0 && len(held) == 0 {
		out.Linef(terminal.Plain, "%s None of these workloads' templates has one.", warning)
	}
}

func (p *Plan) printSummary(out *terminal.Printer) {
	tone := terminal.Good
	if p.Violated() {
		tone = terminal.Bad
	} else if p.Incomplete() != nil || p.offline {
		tone = terminal.Warning
	}
	summary := fmt.Sprintf("Asking for a sidecar: %d of %s.", len(p.Workloads), text.Count(p.seen, "workload"))
	if len(p.NotChecked) > 0 {
		summary += fmt.Sprintf(" Not checked: %d.", len(p.NotChecked))
	}
	if p.offline {
		out.Linef(tone, "%s Without --offline, their pods are tried against the cluster.", summary)
		return
	}
	var counts []string
	for _, next := range worstFirst {
		if n := p.count(next); n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, next))
		}
	}
	if len(counts) > 0 {
		summary += " Next pods: " + strings.Join(counts, ", ") + "."
	}
	if p.Comparison != nil {
		summary += " " + p.summary()
	}
	out.Linef(tone, "%s Nothing was changed.", summary)
}

// reasons groups the workloads that have one message, so that an outage says it once.
type reasons struct {
	order [][2]string
	names map[[2]string][]string
}

func (r *reasons) add(workload Subject, heading, message string) {
	if message == "" {
		return
	}
	key := [2]string{heading, message}
	if r.names == nil {
		r.names = map[[2]string][]string{}
	}
	if r.names[key] == nil {
		r.order = append(r.order, key)
	}
	if names, name := r.names[key], workload.name(); len(names) == 0 || names[len(names)-1] != name {
		r.names[key] = append(names, name)
	}
}

func (r *reasons) print(out *terminal.Printer) {
	const maxEach = 10
	shown := map[string]int{}
	left := slices.DeleteFunc(slices.Clone(r.order), func(key [2]string) bool {
		shown[key[0]]++
		return shown[key[0]] > maxEach
	})
	for _, key := range left {
		out.Linef(terminal.Heading, "%s: %s", key[0], text.Some(r.names[key], 3))
		out.Linef(terminal.Plain, "  %s", key[1])
	}
	if len(left) < len(r.order) {
		out.Linef(terminal.Plain, "And %d more, which -o json lists.", len(r.order)-len(left))
	}
}
