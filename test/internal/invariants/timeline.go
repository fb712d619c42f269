package invariants

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// Timeline has a line for each change of a pod, refusal, write of the controller and disturbance, in seconds from a time.
func (c *Checker) Timeline(zero time.Time) string {
	p, err := c.past()
	creations, unread := c.cluster.PodCreations()
	if err = cmp.Or(err, unread); err != nil {
		return err.Error()
	}
	type line struct {
		time time.Time
		text string
	}
	var lines []line
	for _, pod := range p.changes {
		lines = append(lines, line{pod.time, pod.String()})
	}
	for _, r := range creations {
		if r.Code >= 300 {
			lines = append(lines, line{r.Time, fmt.Sprintf("a pod of %s is refused: %.200s", r.Labels[fixture.AppLabel], r.Message)})
		}
	}
	for _, r := range p.requests.Writes() {
		lines = append(lines, line{r.Time, fmt.Sprintf("controller: %s %s %s/%s: %d %s", r.Verb, r.Resource, r.Namespace, r.Name, r.Code, restartStamp.Find(r.Body))})
	}
	for _, d := range p.disturbances {
		lines = append(lines, line{d.time, "the test disturbs " + cmp.Or(d.workload, "everything")})
	}
	for container, all := range p.renewals {
		for _, r := range all {
			lines = append(lines, line{r.time, fmt.Sprintf("injector %s gives %v", container, r.Edition)})
		}
	}
	slices.SortStableFunc(lines, func(a, b line) int { return a.time.Compare(b.time) })
	var text strings.Builder
	for _, l := range lines {
		fmt.Fprintf(&text, "%6.1f %s\n", l.time.Sub(zero).Seconds(), l.text)
	}
	return text.String()
}

func (c change) String() string {
	parts := []string{"pod " + c.name + " on " + cmp.Or(c.node, "no node")}
	for i, holds := range c.state() {
		if holds {
			parts = append(parts, [...]string{"ready", "removed", "sidecar crashing", "failing", "unschedulable", "preempted", "finished"}[i])
		}
	}
	for _, name := range slices.Sorted(slices.Values(sidecarsOf(c.annotations))) {
		if edition, has := c.editions[name]; has {
			parts = append(parts, "has "+strings.TrimSpace(path.Base(edition.Image)+" "+strings.TrimPrefix(edition.Trust, world.Secret)))
		}
	}
	if c.bare() {
		parts = append(parts, "lacks "+strings.Join(c.lacks, " and "))
	}
	return strings.Join(parts, ", ")
}
