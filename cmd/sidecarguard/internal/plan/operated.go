package plan

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/dryrun"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// isOperated tells an operator's workload that asks for a sidecar. It has pods, and no template.
func (c *candidate) isOperated() bool {
	return c.source.Empty() && c.IsOperator() && len(c.Results) > 0
}

// forecastOperated tries a copy of the newest pod. Only a copy that gets its sidecar proves anything, as to the controller.
func (p *planner) forecastOperated(ctx context.Context, c *candidate) {
	set := c.Sets[slices.IndexFunc(c.Sets, func(s model.Set) bool { return s.Owner == c.Current })]
	newest := slices.MaxFunc(set.Pods, model.OldestFirst)
	var live corev1.Pod
	if err := p.Client.Get(ctx, client.ObjectKey{Namespace: c.Ref.Namespace, Name: newest.Name}, &live); err != nil || metav1.GetControllerOf(&live) == nil {
		for _, result := range c.Results {
			c.row.add(result.Requirement.Name, forecastf(Unknown, "It has no pod template, and its pod %s could not be read and copied.", text.Clean(newest.Name)))
		}
		return
	}
	p.forecast(ctx, c, dryrun.Uninjected(p.requirements, c.Namespace, &live))
	c.dryRun = nil // which answers nothing about another of its pods
	if c.row.NextPod != Injected {
		c.row.Forecast = forecastf(Unknown, "It has no pod template, so a copy of its newest pod was tried. A real pod may fare better. %s", c.row.Message)
	}
}
