package heal

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Result is how the workloads stood when the command ended.
type Result struct {
	// subject is what was to be healed.
	subject   string
	workloads []*workload
	// compliant counts those that were fine from the start.
	compliant int
	// requestEnds is zero where nothing was changed.
	requestEnds time.Time
	// stopped says why the wait ended early, and dead that no controller runs.
	stopped, dead string
}

// count counts the workloads whose answer this is.
func (r *Result) count(o outcome) (n int) {
	for _, w := range r.workloads {
		if w.settled && w.outcome == o {
			n++
		}
	}
	return n
}

// open counts those without an answer.
func (r *Result) open() int {
	return len(r.workloads) - r.count(healed) - r.count(held) - r.count(unknown)
}

// Violated tells whether healing is held, or has left a workload with a replacement that does not serve.
func (r *Result) Violated() bool {
	return r.count(held) > 0 || slices.ContainsFunc(r.workloads, func(w *workload) bool { return w.unhealthy })
}

// Incomplete says why it is not known that all is healed, if it is not.
func (r *Result) Incomplete() error {
	for _, w := range r.workloads {
		switch {
		case !w.settled:
			return fmt.Errorf("the wait %s, before %s was healed", r.stopped, w)
		case w.outcome == unknown:
			return fmt.Errorf("it is not known whether %s is healed (%s)", w, w.reason)
		}
	}
	return nil
}

// Print ends the lines of progress.
func (r *Result) Print(p *terminal.Printer, commands terminal.Commands) {
	if len(r.workloads) == 0 {
		p.Linef(terminal.Good, "Nothing was changed, since %s is compliant already.", r.subject)
		p.Linef(terminal.Plain, "That is by the controller's reports. After a rotation, `sidecarguard plan --outdated` compares the pods at once.")
		return
	}
	if len(r.workloads)+r.compliant > 1 {
		p.Linef(terminal.Plain, "Of %s: %s.", text.Count(len(r.workloads)+r.compliant, "workload"), r.tally())
	}
	ends := r.requestEnds.Format(time.RFC3339)
	switch {
	case r.dead != "":
		p.Linef(terminal.Bad, "%s", r.dead)
		if !r.requestEnds.IsZero() {
			p.Linef(terminal.Plain, "Healing goes on if a controller returns before %s.", ends)
		}
	case r.open() > 0:
		p.Linef(terminal.Warning, "The wait %s, but healing goes on. To follow it: %s", r.stopped, commands.Online("status", "--watch", "-n", r.workloads[0].Namespace))
	case r.requestEnds.IsZero():
		p.Linef(terminal.Plain, "Nothing was changed.")
	case slices.ContainsFunc(r.workloads, func(w *workload) bool { return w.outcome != healed && !w.requestedAt.IsZero() }):
		p.Linef(terminal.Plain, "The request stays in force until %s. Until then, healing goes on by itself as soon as it can.", ends)
	}
}

func (r *Result) tally() string {
	var parts []string
	add := func(n int, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprint(n, " ", what))
		}
	}
	add(r.count(healed), "healed")
	add(r.count(held), "held")
	add(r.open(), "still being healed")
	add(r.count(unknown), "not known")
	add(r.compliant, "compliant already")
	return strings.Join(parts, ", ")
}
