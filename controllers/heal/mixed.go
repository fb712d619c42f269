package heal

import (
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// mixedFor is how long an injector that has come out both ways counts as having done so lately.
	mixedFor = time.Minute
	// cleanRun is how many good probes in a row an eviction then needs, and a restart always.
	cleanRun = 3
	// A restart that replaces pods that have their sidecar needs more, and more for each such pod.
	restartRun, restartRunPerPod, longestRun = 10, 2, 50
)

// mixed names a requirement of the probe whose injector has lately served some calls and not others.
func (c *candidate) mixed() string {
	for _, name := range c.request.Requirements() {
		if injector := c.Injectors[name]; injector.Intermittent || !injector.MixedAt.IsZero() && c.until(injector.MixedAt.Add(mixedFor)) {
			return name
		}
	}
	return ""
}

func servesByChance(name string) string {
	return fmt.Sprintf("The injector of SidecarRequirement %s injects some pods and not others. A pod is evicted only after %d probes in a row have got the sidecar. Check each of the injector's replicas.", name, cleanRun)
}

// missedByChance tells a probe that an intermittent injector missed from an outage.
func missedByChance(c *candidate) string {
	name := c.mixed()
	if name == "" {
		return ""
	}
	c.request.InARow = cleanRun
	if c.probe.Outcome == model.Admitted && c.probe.Lacks(name) && c.Injectors[name].Intermittent {
		return servesByChance(name)
	}
	return ""
}

func awaitsCleanRun(c *candidate) string {
	if name := c.mixed(); name != "" && c.probe.InARow < cleanRun {
		return servesByChance(name)
	}
	return ""
}

func restartOnMixedInjector(c *candidate, ch *choice) string {
	if name := c.mixed(); name != "" && ch.restarts() {
		return ch.explain("The injector of SidecarRequirement %s has lately injected some pods and not others, so a restart could leave more pods without the sidecar than now. The restart waits until the injector has been steady for %s. Check each of the injector's replicas.", name, mixedFor)
	}
	return ""
}

// restartAwaitsProbes asks for more than an eviction does, since a restart also replaces pods that were fine.
func restartAwaitsProbes(c *candidate, ch *choice) string {
	if !ch.restarts() {
		return ""
	}
	needed := cleanRun
	fine := c.count(func(pod *compliance.Pod) bool {
		return !slices.ContainsFunc(pod.Violations, compliance.Violation.Missing)
	})
	if fine > 0 && !c.reinject {
		needed = min(longestRun, restartRun+restartRunPerPod*int(fine))
	}
	if c.request.InARow = needed; c.probe.InARow >= needed {
		return ""
	}
	c.awaitNewerProbe()
	return fmt.Sprintf("A restart needs %d probes in a row that get the sidecar. They are under way. Nothing needs to be done.", needed)
}
