package discover

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

const maxNamed = 3

// Violated tells whether a running pod lacks what a new one would get.
func (r *Result) Violated() bool { return len(r.Lacks) > 0 }

// Incomplete says why finding no such pod does not mean that all is fine, if it does not.
func (r *Result) Incomplete() error {
	switch {
	case len(r.Losses) > 0:
		return fmt.Errorf("for %s, a dry run does not get what the running pods have", text.Count(len(r.Losses), "workload"))
	case len(r.down) > 0:
		return fmt.Errorf("webhook %s is down, so what it would add is not known", r.down[0].Name)
	case len(r.Untried) > 0:
		return fmt.Errorf("%s returned no pod", text.Count(len(r.Untried), "dry run"))
	}
	for _, f := range r.Findings {
		if len(f.suspects) > 0 {
			return fmt.Errorf("webhook %s adds nothing to a dry run, though pods ask for it", f.Webhooks[0].Name)
		}
	}
	return r.gap
}

// Print writes the result for a person.
func (r *Result) Print(p *terminal.Printer, commands terminal.Commands) {
	r.printWebhooks(p)
	p.Paragraph()
	r.printLacks(p)
	p.Paragraph()
	r.printSummary(p)
	r.excluded.Print(p)
	for _, note := range slices.Concat(r.guesses(), r.gaps()) {
		p.Linef(terminal.Warning, "%s", note)
	}
	p.Paragraph()
	if presets := r.presetsAtWork(); len(presets) > 0 {
		p.Linef(terminal.Plain, "Next, to see what the presets would report:")
		words := []string{"scan", "--preset", strings.Join(presets, ",")}
		p.Linef(terminal.Heading, "  %s", commands.Online(append(words, r.flags...)...))
	}
	if slices.ContainsFunc(r.Findings, (*Finding).needsDraft) {
		p.Linef(terminal.Plain, "Next, to draft a requirement where there is no preset:")
		p.Linef(terminal.Heading, "  %s > drafts.yaml", commands.Online(append([]string{"discover", "-o", "yaml"}, r.flags...)...))
	}
}

func (r *Result) printWebhooks(p *terminal.Printer) {
	var rows [][]terminal.Cell
	for _, f := range r.Findings {
		row := terminal.Cells(sourceOf(f), "-", "-", fmt.Sprint(f.Served), "-", addsOf(f))
		if len(f.Webhooks) == 1 {
			row[1].Text, row[2].Text, row[3].Text = f.Webhooks[0].Configuration, "Fail", fmt.Sprintf("%d/%d", f.Served, f.Matched)
			if f.Webhooks[0].FailsOpen() {
				row[2] = terminal.Cell{Text: "Ignore", Tone: terminal.Warning}
			}
		}
		if len(f.Presets) > 0 {
			row[4].Text = strings.Join(f.Presets, ",")
		}
		rows = append(rows, row)
	}
	if len(rows) > 0 {
		p.Table([]string{"WEBHOOK", "CONFIGURATION", "FAILURE-POLICY", "WORKLOADS", "PRESET", "ADDS"}, rows)
	}
}

func sourceOf(f *Finding) string {
	if len(f.Webhooks) == 1 {
		return f.Webhooks[0].Name
	}
	return "(unknown)"
}

func addsOf(f *Finding) string {
	adds := text.Some(f.Adds.Strings(), maxNamed)
	switch {
	case adds == "":
		return "nothing seen"
	case f.Guessed:
		return adds + " (guessed)"
	default:
		return adds
	}
}

func (r *Result) printLacks(p *terminal.Printer) {
	var rows [][]terminal.Cell
	for _, lack := range r.Lacks {
		rows = append(rows, append(
			terminal.Cells(lack.Namespace, terminal.Workload(lack.Kind, lack.Name), sourceOf(lack.Of), fmt.Sprintf("%d/%d", len(lack.Pods), lack.Running)),
			terminal.Cell{Text: text.Some(lack.Marks.Strings(), maxNamed), Tone: terminal.Bad}, terminal.Cell{Text: text.Some(lack.Pods, maxNamed)},
		))
	}
	if len(rows) > 0 {
		p.Table([]string{"NAMESPACE", "WORKLOAD", "WEBHOOK", "PODS", "LACKS", "NAMES"}, rows)
	}
}

func (r *Result) printSummary(p *terminal.Printer) {
	if !slices.ContainsFunc(r.Findings, func(f *Finding) bool { return len(f.Webhooks) > 0 }) {
		p.Linef(terminal.Plain, "No mutating webhook takes new pods.")
	}
	tried := fmt.Sprintf("Tried %s, and compared %s.", text.Count(r.Tried, "workload"), text.Count(r.Compared, "running pod"))
	lacking := map[string]bool{}
	for _, lack := range r.Lacks {
		for _, name := range lack.Pods {
			lacking[lack.Namespace+"/"+name] = true
		}
	}
	switch {
	case r.Violated():
		p.Linef(terminal.Bad, "%s What a new pod would get is missing from %s.", tried, text.Count(len(lacking), "pod"))
	case r.Incomplete() != nil:
		p.Linef(terminal.Warning, "%s No pod is known to lack anything, but not everything could be judged.", tried)
	default:
		p.Linef(terminal.Plain, "%s None lacks what a new pod would get now.", tried)
	}
}

// guesses says where a row of the table is less than certain.
func (r *Result) guesses() (notes []string) {
	var idle []string
	for _, f := range r.Findings {
		adds := text.Some(f.Adds.Strings(), maxNamed)
		switch {
		case len(f.Webhooks) == 0:
			notes = append(notes, fmt.Sprintf("No webhook matches the pods that gain %s. A MutatingAdmissionPolicy, or a webhook that the API does not list, may add it.", adds))
		case len(f.Webhooks) > 1:
			notes = append(notes, fmt.Sprintf("It is not known which of these adds %s: %s.", adds, text.Some(cluster.WebhookNames(f.Webhooks), 5)))
		case f.Idle() && len(f.suspects) == 0 && !slices.Contains(r.down, f.Webhooks[0]):
			idle = append(idle, f.Webhooks[0].Name)
		}
	}
	if slices.ContainsFunc(r.Findings, func(f *Finding) bool { return f.Guessed }) {
		notes = append(notes, "A row is guessed where other webhooks match the same pods. What the pods gain and lack was seen.")
	}
	if len(idle) > 0 {
		notes = append(notes, fmt.Sprintf("Nothing was seen to be added by %s. A webhook that fails open looks the same when it is down.", text.Some(idle, 5)))
	}
	return notes
}

// gaps has a sentence for each cause of what could not be judged.
func (r *Result) gaps() (notes []string) {
	for _, w := range r.down {
		notes = append(notes, fmt.Sprintf("Webhook %s is down: Service %s/%s is missing or has no ready endpoint. Pods start without its changes, and are not listed.",
			w.Name, w.ClientConfig.Service.Namespace, w.ClientConfig.Service.Name))
	}
	for _, f := range r.Findings {
		presets := strings.Join(f.Presets, " or ")
		if len(f.suspects) > 0 {
			notes = append(notes, fmt.Sprintf("Webhook %s adds nothing to a dry run, but preset %s reports %s: %s.",
				f.Webhooks[0].Name, presets, text.Count(len(f.suspects), "running pod"), text.Some(f.suspects, maxNamed)))
		}
		if f.needsDraft() && presets != "" {
			notes = append(notes, fmt.Sprintf("%s also serves pods that preset %s does not see ask, and would not report: %s.",
				describe(f), presets, text.Some(workloadsOf(f.unguarded), maxNamed)))
		}
	}
	workloads := map[string][]string{}
	for _, loss := range r.Losses {
		note := fmt.Sprintf("Running pods have %s, and a dry run does not get it. Its webhook may be down or gone, or serve only Kubernetes' own controllers. See",
			text.Some(loss.Marks.Strings(), maxNamed))
		workloads[note] = append(workloads[note], loss.String())
	}
	for _, s := range r.Untried {
		note := "Not judged, since " + s.Untried + ":"
		workloads[note] = append(workloads[note], s.String())
	}
	for _, note := range slices.Sorted(maps.Keys(workloads)) {
		notes = append(notes, fmt.Sprintf("%s %s.", note, text.Some(slices.Compact(workloads[note]), maxNamed)))
	}
	return append(notes, r.notes...)
}

// presetsAtWork names the presets of the webhooks that add something, or whose work only a preset can judge.
func (r *Result) presetsAtWork() (names []string) {
	for _, f := range r.Findings {
		if f.Served > 0 || f.Idle() {
			names = append(names, f.Presets...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
