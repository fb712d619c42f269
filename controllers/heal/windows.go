package heal

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// closed tells whether a requirement's windows forbid disrupting ready pods now, and if so plans again when they open.
func (p *planner) closed(r *model.Requirement) bool {
	closure := r.Windows.Closed(p.Now)
	return closure != nil && p.until(closure.Until)
}

// anotherIsOpen leaves ready pods to the requirements whose windows are open, so that a closed one lends them neither its mode nor its pace.
func anotherIsOpen(c *candidate) (message string, goesOn bool) {
	if slices.ContainsFunc(c.violated(), func(r *model.Requirement) bool { return !c.closed(r) }) {
		c.violations = slices.DeleteFunc(c.violations, func(v violation) bool {
			return c.closed(v.Requirement) && (v.pod == nil || v.pod.Ready)
		})
	}
	return "", true
}

// readyPodsMustWait tells that there are ready pods, and that no requirement of the chosen mode may disrupt them now.
func (c *candidate) readyPodsMustWait() bool {
	mode := c.mode()
	return c.anyReady() && !slices.ContainsFunc(c.violated(), func(r *model.Requirement) bool { return r.Mode() == mode && !c.closed(r) })
}

func outsideWindow(c *candidate, ch *choice) string {
	if ch.unready || !c.readyPodsMustWait() {
		return ""
	}
	closed := slices.DeleteFunc(c.violated(), func(r *model.Requirement) bool { return !c.closed(r) })
	first := slices.MinFunc(closed, func(a, b *model.Requirement) int {
		x, y := a.Windows.Closed(c.Now), b.Windows.Closed(c.Now)
		return cmp.Or(falseFirst(!x.Opens, !y.Opens), x.Until.Compare(y.Until))
	})
	message := fmt.Sprintf("SidecarRequirement %s disrupts no ready pod outside its remediation.windows.", first.Name)
	if closure := first.Windows.Closed(c.Now); closure.Opens {
		return fmt.Sprintf("%s The next opening is at %s, and healing starts then. If that is too late, replace the pods yourself.", message, clock(closure.Until))
	}
	return message + " Its Deny windows leave no opening in the foreseeable future. Change them, or replace the pods yourself."
}
