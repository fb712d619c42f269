package plan

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/controllers/dryrun"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// isOperated tells an operator's workload that asks for a sidecar. It has pods, and no template.
func (c *candidate) isOperated() bool {
	return c.source.Empty() && c.IsOperator() && len(c.Results) > 0
}

// forecastOperated tries a copy of the newest pod. Only a copy that gets its sidecar proves anything, as to the controller.
func (p *planner) forecastOperated(ctx context.Context, c *candidate) {
	c.row.Reference = c.Reference()
	live := p.newestOperated(ctx, c)
	if live == nil || metav1.GetControllerOf(live) == nil {
		for _, result := range c.Results {
			c.row.add(result.Requirement.Name, Forecast{Unknown, "It has no pod template, and its newest pod could not be read and copied."})
		}
		return
	}
	p.forecast(ctx, c, dryrun.Uninjected(p.requirements, c.Namespace, live))
	c.dryRun = nil // which answers nothing about another of its pods
	if c.row.NextPod != Injected && p.Client != nil {
		c.row.Forecast = forecastf(Unknown, "It has no pod template, so a copy of its newest pod was tried. A real pod may fare better. %s", c.row.Message)
	}
}

// newestOperated is nil if that pod is gone, or cannot be read.
func (p *planner) newestOperated(ctx context.Context, c *candidate) *corev1.Pod {
	set := c.Sets[slices.IndexFunc(c.Sets, func(s model.Set) bool { return s.Owner == c.Current })]
	newest := slices.MaxFunc(set.Pods, model.OldestFirst)
	if p.manifests != nil {
		pod, _ := p.Owners[model.Ref{GroupKind: model.KindPod, Namespace: c.Ref.Namespace, Name: newest.Name}].Unpack().(*corev1.Pod)
		return pod
	}
	pod, _ := dryrun.ReadPod(ctx, p.Client, c.Ref.Namespace, newest.Reference())
	return pod
}
