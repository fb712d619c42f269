package heal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

// closures has the requirements whose windows forbid disrupting ready pods now.
type closures map[*model.Requirement]*model.Closure

func (c *candidate) findClosures() (found closures) {
	for _, r := range c.violated() {
		if closure := r.Windows.Closed(c.Now); closure != nil && c.Now.Before(closure.Until) {
			if found == nil {
				found = closures{}
			}
			found[r] = closure
		}
	}
	return found
}

// nextOpening is when the first of them may open, or zero.
func (cs closures) nextOpening() (next time.Time) {
	for _, closure := range cs {
		next = model.Sooner(next, closure.Until)
	}
	return next
}

func (c *candidate) closed(r *model.Requirement) bool { return c.closures[r] != nil }

// inOpenWindows leaves ready pods to the requirements whose windows are open, if any are, so that a closed one lends them neither its mode nor its pace.
func (c *candidate) inOpenWindows() []violation {
	if len(c.closures) == 0 || len(c.closures) == len(c.violated()) {
		return c.violations
	}
	return slices.DeleteFunc(slices.Clone(c.violations), func(v violation) bool {
		return c.closed(v.Requirement) && (v.pod == nil || v.pod.Ready)
	})
}

// readyPodsMustWait tells that there are ready pods, and that no requirement of the chosen mode may disrupt them now.
func (c *candidate) readyPodsMustWait() bool {
	return c.anyReady() && !slices.ContainsFunc(c.ofMode(), func(r *model.Requirement) bool { return !c.closed(r) })
}

func outsideWindow(c *candidate, ch *choice) objection {
	if ch.unready || !c.readyPodsMustWait() {
		return none
	}
	closed := slices.DeleteFunc(c.violated(), func(r *model.Requirement) bool { return !c.closed(r) })
	first := slices.MinFunc(closed, func(a, b *model.Requirement) int {
		x, y := c.closures[a], c.closures[b]
		return cmp.Or(falseFirst(!x.Opens, !y.Opens), x.Until.Compare(y.Until))
	})
	message := fmt.Sprintf("SidecarRequirement %s disrupts no ready pod outside its remediation.windows.", first.Name)
	if closure := c.closures[first]; closure.Opens {
		return because("%s The next opening is at %s, and healing starts then. If that is too late, replace the pods yourself.", message, observed.Clock(closure.Until))
	}
	return because("%s Its Deny windows leave no opening in the foreseeable future. Change them, or replace the pods yourself.", message)
}
