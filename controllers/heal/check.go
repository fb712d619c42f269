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

type test func(*candidate) finding

// finding is what a test makes of a candidate.
type finding struct {
	objection
	// remaining has the violations that may still be healed.
	remaining []violation
	needs     Needs
}

// objection is why something may not be done, and until when.
type objection struct {
	message string
	// ends is when it may cease to apply with no event to say so, or zero.
	ends time.Time
	// awaits is what a probe has to show first.
	awaits awaited
	// turnAt has the requirements at which the workload has to get its turn first.
	turnAt []*model.Requirement
	// waitsOn is a workload whose healing has to get on first.
	waitsOn model.Ref
}

// awaited is a set of things that probes have yet to show.
type awaited uint8

const (
	anyAnswer awaited = 1 << iota
	otherAnswer
	sameAnswer
	moreInARow
	fresherAnswer
)

// none lets the candidate go on.
var none objection

func because(format string, args ...any) objection {
	return objection{message: fmt.Sprintf(format, args...)}
}

func (o objection) applies() bool { return o.message != "" }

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

func (o objection) untilDoneWith(workload model.Ref) objection {
	o.waitsOn = workload
	return o
}

// and keeps the first message, and what both wait for.
func (o objection) and(other objection) objection {
	o.message, o.waitsOn = cmp.Or(o.message, other.message), cmp.Or(o.waitsOn, other.waitsOn)
	for _, r := range other.turnAt {
		if !slices.Contains(o.turnAt, r) {
			o = o.untilTurnAt(r)
		}
	}
	return o.until(other.ends).untilProbe(other.awaits)
}

// ofWorkload makes a test whose objection stops the whole candidate.
func ofWorkload(objects func(*candidate) objection) test {
	return func(c *candidate) finding {
		if o := objects(c); o.applies() {
			return finding{objection: o}
		}
		return finding{remaining: c.violations}
	}
}

// ofChoice is ofWorkload for an objection to the chosen eviction or restart.
func ofChoice(objects func(*candidate, *choice) objection) test {
	return ofWorkload(func(c *candidate) objection { return objects(c, &c.choice) })
}

// ofRestartedPod stops a restart if there is an objection to any pod, since it replaces them all.
func ofRestartedPod(objects func(*candidate, *compliance.Pod) objection) test {
	return ofChoice(func(c *candidate, ch *choice) objection {
		if !ch.restarts() {
			return none
		}
		return c.anyPod(objects)
	})
}

// ofAnyViolation drops each violation to which there is an objection. Its reason is reported if it drops any.
func ofAnyViolation(objects func(*candidate, violation) objection) test {
	return func(c *candidate) finding {
		result := finding{remaining: c.violations}
		for i, v := range c.violations {
			switch o := objects(c, v); {
			case o.applies() && !result.applies():
				result.objection, result.remaining = o, slices.Clone(c.violations[:i])
			case o.applies():
				result.objection = result.and(o)
			case result.applies():
				result.remaining = append(result.remaining, v)
			}
		}
		return result
	}
}

// ofPod is ofAnyViolation for an objection to the violating pod. Where a Deployment itself violates, any of its pods counts.
func ofPod(objects func(*candidate, *compliance.Pod) objection) test {
	return ofAnyViolation(func(c *candidate, v violation) objection {
		if v.pod == nil {
			return c.anyPod(objects)
		}
		return objects(c, v.pod)
	})
}

// ofEveryViolation drops violations as ofAnyViolation does, but its reason is reported only if it drops them all.
func ofEveryViolation(objects func(*candidate, violation) objection) test {
	drop := ofAnyViolation(objects)
	return func(c *candidate) finding {
		result := drop(c)
		if len(result.remaining) > 0 {
			result.message = ""
		}
		return result
	}
}

// needing is for a test that reads what is not watched. So that is looked up only for a candidate that gets this far.
func needing(lacks func(*candidate) Needs, reads test) test {
	return func(c *candidate) finding {
		result := reads(c)
		result.needs = lacks(c)
		return result
	}
}
