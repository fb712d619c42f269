package explain

import (
	"cmp"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

var tones = map[cel.Outcome]terminal.Tone{cel.Violation: terminal.Bad, cel.Failed: terminal.Warning, cel.Compliant: terminal.Good}

// Print writes the explanation for a person.
func (e *Explanation) Print(p *terminal.Printer, _ terminal.Commands) {
	_, tone := e.answer()
	p.Linef(cmp.Or(tone, terminal.Heading), "%s", e.Answer)
	e.ExcludedNamespaces.Print(p)
	for _, note := range e.Notes {
		p.Linef(terminal.Warning, "%s", note)
	}
	var folded []string
	for _, r := range e.Requirements {
		if e.folded(r) {
			folded = append(folded, r.Name)
		} else {
			r.print(p)
		}
	}
	p.Paragraph()
	if len(folded) > 0 {
		p.Linef(terminal.Plain, "Not requested: %s. --all shows why.", text.Some(folded, 10))
	}
	p.Paragraph()
	if e.Refusal != "" {
		p.Linef(terminal.Heading, "Latest refusal:")
		p.Linef(terminal.Plain, "  %s", e.Refusal)
	}
	if e.Report != nil {
		p.Linef(terminal.Heading, "Report: %s", e.Report.Reason)
		p.Linef(terminal.Plain, "  %s", e.Report.Message)
	}
	if e.NextPod != nil {
		p.Linef(terminal.Heading, "Next pod: %s", e.NextPod.Reason)
		p.Linef(terminal.Plain, "  %s", e.NextPod.Message)
	}
	if e.Healing == nil {
		if !e.Violated() && e.Incomplete() == nil {
			p.Linef(terminal.Heading, "Healing: nothing to do")
		}
		return
	}
	p.Linef(terminal.Heading, "Healing: %s", e.Healing.Reason)
	p.Linef(terminal.Plain, "  %s", e.Healing.Message)
	if at := e.Healing.RequestedAt; !at.IsZero() {
		p.Linef(terminal.Plain, "  Healing was requested for the pods that are older than %s. The request ends at %s.", observed.Clock(at), observed.Clock(at.Add(v1alpha1.HealRequestLasts)))
	}
	if e.Healing.Assumed {
		p.Linef(terminal.Warning, "  Nothing was done. The controller does this only once its probe gets the sidecar, and as its limits allow.")
	}
}

func (r Requirement) print(p *terminal.Printer) {
	p.Paragraph()
	state, tone := r.reason()
	if state == "" || r.Verdict == cel.Violation || r.Verdict == cel.Failed {
		state, tone = string(r.Verdict), tones[r.Verdict]
	}
	p.Linef(tone, "%s: %s", r.Name, cmp.Or(r.reported, state))
	if len(r.Subjects) == 0 && r.reported == "" {
		p.Linef(terminal.Plain, "  This workload has no object of the requirement's target.")
	}
	for _, s := range r.Subjects {
		s.print(p)
	}
	if r.reported == "" { // else the report's message says it
		r.Drift.print(p)
	}
	if r.Admission != "" {
		p.Linef(terminal.Plain, "  Admission: %s.", r.Admission)
	}
	if i := r.Injector; i != nil {
		p.Linef(terminal.Bad, "  Injector: %s. %s", cmp.Or(i.Cause, i.Reason), i.Message)
	}
}

func (s Subject) print(p *terminal.Printer) {
	if len(s.Pods) > 0 {
		p.Linef(terminal.Plain, "  %s: %s", podsInWords(s.Pods), s.Verdict)
	} else {
		p.Linef(terminal.Plain, "  %s: %s", s.Kind, s.Verdict)
	}
	var rows [][]terminal.Cell
	for _, step := range s.Steps {
		rows = append(rows, terminal.Cells("    "+string(step.Step), step.Detail))
	}
	p.Table(nil, rows)
}
