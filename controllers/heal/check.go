package heal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// check is one reason not to act. Its test gets a copy of the candidate that is then thrown away, and only reads what that points to.
// So it calls no method that fills a cache: Windows.Closed, and those of compliance.Workload that judge or find sidecars.
// A step of decision.passesChecks does, and puts the answer in the candidate.
type check struct {
	reason string
	test   test
}

type test func(*candidate) verdict

// verdict is what a test makes of a candidate.
type verdict struct {
	objection
	// left has the violations that may still be healed.
	left  []violation
	needs Needs
}

// objection is why something may not be done, and until when.
type objection struct {
	message string
	// ends is when it may cease to hold with no event to say so, or zero.
	ends time.Time
	// awaits is what a probe has to show first.
	awaits awaited
	// turnAt has the requirements at which the workload has to get its turn first.
	turnAt []*model.Requirement
}

// awaited is a set of things that probes have yet to show.
type awaited uint8

const (
	anyAnswer awaited = 1 << iota
	otherAnswer
	sameImages
	moreInARow
	fresherAnswer
)

// none lets the candidate go on.
var none objection

func because(format string, args ...any) objection {
	return objection{message: fmt.Sprintf(format, args...)}
}

func (o objection) holds() bool { return o.message != "" }

func (o objection) until(moment time.Time) objection {
	o.ends = model.Sooner(o.ends, moment)
	return o
}

func (o objection) untilProbe(shows awaited) objection {
	o.awaits |= shows
	return o
}

func (o objection) untilTurnAt(requirements ...*model.Requirement) objection {
	o.turnAt = slices.Concat(o.turnAt, requirements)
	return o
}

// and keeps the first message, and what both wait for.
func (o objection) and(other objection) objection {
	o.message = cmp.Or(o.message, other.message)
	for _, r := range other.turnAt {
		if !slices.Contains(o.turnAt, r) {
			o = o.untilTurnAt(r)
		}
	}
	return o.until(other.ends).untilProbe(other.awaits)
}

// ofWorkload holds the whole candidate.
func ofWorkload(objects func(*candidate) objection) test {
	return func(c *candidate) verdict {
		if o := objects(c); o.holds() {
			return verdict{objection: o}
		}
		return verdict{left: c.violations}
	}
}

// ofChoice holds the eviction or restart that would heal what is left of the candidate.
func ofChoice(objects func(*candidate, *choice) objection) test {
	return ofWorkload(func(c *candidate) objection { return objects(c, &c.choice) })
}

// ofRestartedPod holds a restart on account of any pod, since it replaces them all.
func ofRestartedPod(objects func(*candidate, *compliance.Pod) objection) test {
	return ofChoice(func(c *candidate, ch *choice) objection {
		if !ch.restarts() {
			return none
		}
		return c.anyPod(objects)
	})
}

// leaving drops the violations that it holds for, and says so even if others remain.
func leaving(objects func(*candidate, violation) objection) test {
	return func(c *candidate) verdict {
		result := verdict{left: c.violations}
		for i, v := range c.violations {
			switch o := objects(c, v); {
			case o.holds() && !result.holds():
				result.objection, result.left = o, slices.Clone(c.violations[:i])
			case o.holds():
				result.objection = result.and(o)
			case result.holds():
				result.left = append(result.left, v)
			}
		}
		return result
	}
}

// ofPod leaves the pods that it holds for. Where a Deployment itself violates, any of its pods counts.
func ofPod(objects func(*candidate, *compliance.Pod) objection) test {
	return leaving(func(c *candidate, v violation) objection {
		if v.pod == nil {
			return c.anyPod(objects)
		}
		return objects(c, v.pod)
	})
}

// ofViolation drops the violations that it holds for, and says so only if none remains.
func ofViolation(objects func(*candidate, violation) objection) test {
	leave := leaving(objects)
	return func(c *candidate) verdict {
		result := leave(c)
		if len(result.left) > 0 {
			result.message = ""
		}
		return result
	}
}

// needing is for a test that reads what is not watched. So that is looked up only for a candidate that gets this far.
func needing(lacks func(*candidate) Needs, reads test) test {
	return func(c *candidate) verdict {
		result := reads(c)
		result.needs = lacks(c)
		return result
	}
}
