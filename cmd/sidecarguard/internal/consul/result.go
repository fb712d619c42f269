package consul

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
)

// Result is what `orphans consul -o json` prints. Fields may be added, but none changes.
type Result struct {
	Orphans        []Orphan `json:"orphans"`
	CheckedEntries int      `json:"checkedEntries"`
	// ForeignEntries are on nodes whose metadata contradicts Options.NodeMeta. They are not checked.
	ForeignEntries int `json:"foreignEntries"`
	// Notes are sentences on what could not be read. Their wording may change.
	Notes []string `json:"notes"`

	gap, failure error
}

// Orphan is an entry whose pod this cluster does not have.
type Orphan struct {
	Node      string `json:"node"`
	ServiceID string `json:"serviceID"`
	Service   string `json:"service"`
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// Reason says in words what became of the pod.
	Reason string `json:"reason"`
	// Proven tells whether the entry is this cluster's, and Proof why or why not.
	Proven  bool   `json:"proven"`
	Proof   string `json:"proof"`
	Removed bool   `json:"removed"`
	// Kept says what, other than proof, stands in the way of removal.
	Kept string `json:"kept,omitempty"`

	entry entry
}

func (o Orphan) removable() bool { return o.Proven && !o.Removed && o.Kept == "" }

func (r *Result) noteGap(why string) {
	r.gap = cmp.Or(r.gap, errors.New(why))
	r.Notes = append(r.Notes, "The check is incomplete, since "+why+".")
}

// Violated tells whether an orphan is left. A removal that failed is an error instead.
func (r *Result) Violated() bool {
	return r.failure == nil && slices.ContainsFunc(r.Orphans, func(o Orphan) bool { return !o.Removed })
}

// Incomplete says why the catalog may not be clean although no orphan is listed as left.
func (r *Result) Incomplete() error { return cmp.Or(r.failure, r.gap) }

// Print writes the result for a person.
func (r *Result) Print(p *terminal.Printer, _ terminal.Commands) {
	var rows [][]terminal.Cell
	removed := 0
	for _, o := range r.Orphans {
		rows = append(rows, append(terminal.Cells(o.Node, o.ServiceID, o.Namespace+"/"+o.Pod), o.state()))
		if o.Removed {
			removed++
		}
	}
	if len(rows) > 0 {
		p.Table([]string{"CONSUL NODE", "SERVICE ID", "POD", "STATE"}, rows)
	}
	p.Paragraph()
	tone := terminal.Good
	if r.Violated() || r.Incomplete() != nil {
		tone = terminal.Bad
	}
	p.Linef(tone, "Entries checked: %d. Orphans: %d. Removed: %d.", r.CheckedEntries, len(r.Orphans), removed)
	if r.ForeignEntries > 0 {
		p.Linef(terminal.Plain, "Entries left out, since their nodes have other values than --node-meta: %d.", r.ForeignEntries)
	}
	for _, note := range r.Notes {
		p.Linef(terminal.Warning, "%s", note)
	}
	p.Paragraph()
	if slices.ContainsFunc(r.Orphans, Orphan.removable) {
		p.Linef(terminal.Plain, "To remove the proven entries, run this again with --remove.")
	}
	if slices.ContainsFunc(r.Orphans, func(o Orphan) bool { return !o.Proven }) {
		p.Linef(terminal.Plain, "An unproven entry may be live in another cluster. If its node was this cluster's, name it with --consul-node.")
	}
}

func (o Orphan) state() terminal.Cell {
	switch {
	case o.Removed:
		return terminal.Cell{Text: "removed: " + o.Reason, Tone: terminal.Good}
	case !o.Proven:
		return terminal.Cell{Text: "unproven: " + o.Proof, Tone: terminal.Warning}
	case o.Kept != "":
		return terminal.Cell{Text: "kept: " + o.Kept, Tone: terminal.Bad}
	}
	return terminal.Cell{Text: "proven: " + o.Reason + ", and " + o.Proof, Tone: terminal.Bad}
}
