package heal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// closed tells whether a requirement's windows forbid disrupting ready pods now.
func (f *facts) closed(r *model.Requirement) bool {
	closure := r.Windows.Closed(f.Now)
	return closure != nil && f.Now.Before(closure.Until)
}

// nextOpening is when the first of the closed windows may open, or zero.
func (c *candidate) nextOpening() (next time.Time) {
	for _, r := range c.violated() {
		if c.closed(r) {
			next = model.Sooner(next, r.Windows.Closed(c.Now).Until)
		}
	}
	return next
}

// inOpenWindows leaves ready pods to the requirements whose windows are open, if any are, so that a closed one lends them neither its mode nor its pace.
func (c *candidate) inOpenWindows() []violation {
	violated := c.violated()
	closed := slices.DeleteFunc(slices.Clone(violated), func(r *model.Requirement) bool { return !c.closed(r) })
	if len(closed) == 0 || len(closed) == len(violated) {
		return c.violations
	}
	return slices.DeleteFunc(slices.Clone(c.violations), func(v violation) bool {
		return slices.Contains(closed, v.Requirement) && (v.pod == nil || v.pod.Ready)
	})
}

// readyPodsMustWait tells that there are ready pods, and that no requirement of the chosen mode may disrupt them now.
func (c *candidate) readyPodsMustWait() bool {
	mode := c.mode()
	return c.anyReady() && !slices.ContainsFunc(c.violated(), func(r *model.Requirement) bool { return r.Mode() == mode && !c.closed(r) })
}

func outsideWindow(c *candidate, ch *choice) objection {
	if ch.unready || !c.readyPodsMustWait() {
		return none
	}
	closed := slices.DeleteFunc(c.violated(), func(r *model.Requirement) bool { return !c.closed(r) })
	first := slices.MinFunc(closed, func(a, b *model.Requirement) int {
		x, y := a.Windows.Closed(c.Now), b.Windows.Closed(c.Now)
		return cmp.Or(falseFirst(!x.Opens, !y.Opens), x.Until.Compare(y.Until))
	})
	message := fmt.Sprintf("SidecarRequirement %s disrupts no ready pod outside its remediation.windows.", first.Name)
	if closure := first.Windows.Closed(c.Now); closure.Opens {
		return because("%s The next opening is at %s, and healing starts then. If that is too late, replace the pods yourself.", message, observed.Clock(closure.Until))
	}
	return because("%s Its Deny windows leave no opening in the foreseeable future. Change them, or replace the pods yourself.", message)
}
