package heal

import (
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// flappingFor is how long an injector counts as flapping after it has served a workload one moment and not the next.
	flappingFor = time.Minute
	// minInARow is how many good probes in a row an eviction then needs, and a restart always.
	minInARow = 3
	// A restart that replaces pods that have their sidecar needs more, and more for each such pod.
	restartInARow, inARowPerPod, maxInARow = 10, 2, 50
)

// flapping names a requirement whose injector has lately served some calls and not others, and when that may end by itself.
type flapping struct {
	requirement string
	ends        time.Time
}

func (c *candidate) findFlapping() flapping {
	for _, name := range c.probed {
		injector := c.Injectors[name]
		if injector.Intermittent {
			return flapping{requirement: name}
		}
		if ends := injector.FlappedAt.Add(flappingFor); !injector.FlappedAt.IsZero() && c.Now.Before(ends) {
			return flapping{name, ends}
		}
	}
	return flapping{}
}

func injectsSomePods(name string) objection {
	return because("The injector of SidecarRequirement %s injects some pods and not others. A pod is evicted only after %d probes in a row have got the sidecar. Check each of the injector's replicas.", name, minInARow)
}

// missedByFlapping tells a probe that an intermittent injector missed from an outage.
func missedByFlapping(c *candidate) objection {
	if name := c.flapping.requirement; name != "" && c.probe.Outcome == model.Admitted && c.probe.Lacks(name) && c.Injectors[name].Intermittent {
		return injectsSomePods(name)
	}
	return none
}

func awaitsProbesInARow(c *candidate) objection {
	if name := c.flapping.requirement; name != "" && c.probe.InARow < minInARow {
		return injectsSomePods(name).untilProbe(moreInARow)
	}
	return none
}

func restartWhileFlapping(c *candidate, ch *choice) objection {
	if name := c.flapping.requirement; name != "" && ch.restarts() {
		return ch.explain("The injector of SidecarRequirement %s has lately injected some pods and not others, so a restart could leave more pods without the sidecar than now. The restart waits until the injector has been steady for %s. Check each of the injector's replicas.", name, flappingFor)
	}
	return none
}

// probesForRestart is more than an eviction needs, since a restart also replaces pods that were fine.
func (c *candidate) probesForRestart() int {
	fine := c.Count(func(pod *compliance.Pod) bool {
		return !slices.ContainsFunc(pod.Violations, compliance.Violation.Missing)
	})
	if fine == 0 || c.reinject {
		return minInARow
	}
	return min(maxInARow, restartInARow+inARowPerPod*int(fine))
}

func restartAwaitsProbes(c *candidate, ch *choice) objection {
	if !ch.restarts() || c.probe.InARow >= c.probesForRestart() {
		return none
	}
	return because("A restart needs %d probes in a row that get the sidecar. They are under way. Nothing needs to be done.", c.probesForRestart()).untilProbe(moreInARow)
}

// realPodsRefused stops healing while a good probe is known to promise nothing.
func realPodsRefused(c *candidate) objection {
	for _, name := range c.probed {
		if c.Injectors[name].Contradiction == model.PodsRefused || slices.Contains(c.refusedDespiteProbe, name) {
			return because("Probes get the sidecar of SidecarRequirement %s, but real pods are refused because they lack it. A replacement might be refused too, so nothing is disrupted until they are admitted. %s",
				name, model.ContradictionNextStep)
		}
	}
	return none
}
