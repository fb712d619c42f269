package plan

import (
	"context"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// maxRounds lets an injector change its answer once or twice. What has not settled by then is not compared.
	maxRounds = 3 * model.Agreement
	// maxWait is more than a steady value needs. The controller gives one that keeps changing far longer.
	maxWait = 2 * time.Second
)

// comparison is a workload while its pods are compared with its next pod.
type comparison struct {
	*candidate
	// probed is the workload as the probes alone show it. Its report would excuse a pod that is newer than the change.
	probed *compliance.Workload
	probes model.ProbeResults
	// seen is by requirement.
	seen map[string]seen
	// wanted are the probes that would tell more.
	wanted []model.ProbeRequest
}

// seen is what a workload's dry runs have shown under one requirement. The controller waits until an answer
// that changes has settled. Plan cannot, and so calls no pod current that any of them has differed from.
type seen struct {
	// run is the latest, or nil.
	run          *dryRun
	imageChanged bool
	// differed names the values in which some pod has differed.
	differed []model.ValueName
}

// compare makes the probes that the controller would, in rounds. So all workloads share each wait.
func (p *planner) compare(ctx context.Context, candidates []*candidate) []*comparison {
	all := make([]*comparison, len(candidates))
	for i, c := range candidates {
		all[i] = &comparison{candidate: c, probes: model.ProbeResults{}, seen: map[string]seen{}}
		all[i].judge()
	}
	open := slices.Clone(all)
	for range maxRounds {
		open = slices.DeleteFunc(open, func(c *comparison) bool { return len(c.wanted) == 0 })
		due := awaitDue(ctx, open)
		p.InParallel(ctx, "Comparing", len(due), func(i int) { p.probeToCompare(ctx, due[i]) })
	}
	return all
}

// awaitDue returns those that may be probed now. If there are none, it waits until all may.
func awaitDue(ctx context.Context, open []*comparison) (due []*comparison) {
	var last time.Time
	for _, c := range open {
		var at time.Time
		for _, request := range c.wanted {
			at = model.Later(at, request.NotBefore)
		}
		if last = model.Later(last, at); time.Until(at) <= 0 {
			due = append(due, c)
		}
	}
	if len(due) > 0 || len(open) == 0 {
		return due
	}
	select {
	case <-ctx.Done():
	case <-time.After(time.Until(last)):
	}
	return open
}

// probeToCompare answers each request once. The first answer is the forecast's dry run, where that fits.
func (p *planner) probeToCompare(ctx context.Context, c *comparison) {
	for _, request := range c.wanted {
		earlier, repeated := c.probes[request.Key()]
		run := c.dryRun
		if repeated || !c.dryRunAnswers(request) {
			owner := p.Owners[request.Owner.Ref].Unpack()
			if owner == nil {
				continue
			}
			run = p.try(ctx, request, owner)
		}
		result := run.Result.After(earlier, request)
		c.probes[request.Key()] = result
		for _, name := range request.Wants {
			s := c.seen[name]
			s.run, s.imageChanged = run, s.imageChanged || repeated && !result.Present.Same(earlier.Present, name)
			for _, pod := range c.Pods {
				for _, d := range result.Values[name].Differences(c.viewOf(pod, p.requirements.Get(name))) {
					if !slices.Contains(s.differed, d.Name) {
						s.differed = append(s.differed, d.Name)
					}
				}
			}
			c.seen[name] = s
		}
	}
	c.judge()
}

// viewOf is what a requirement compares for a pod.
func (c *comparison) viewOf(pod *compliance.Pod, r *model.Requirement) *model.PodView {
	if r.Spec().Target == v1alpha1.TargetDeployment {
		return c.Root.Self
	}
	return pod.View
}

// unsettled names the values that cannot show whether a pod, which is not outdated, is current.
func (c *comparison) unsettled(pod *compliance.Pod, r *model.Requirement) (names []string) {
	values := c.result(r).Values[r.Name]
	for _, d := range values.Differences(c.viewOf(pod, r)) {
		names = model.AddName(names, d.Name.String())
	}
	for _, name := range c.seen[r.Name].differed {
		if value, _ := values.Get(name); value.Former != "" {
			names = model.AddName(names, name.String())
		}
	}
	return names
}

// judge has the controller's code judge the pods by the probes so far, and say which it wants next.
func (c *comparison) judge() {
	now := time.Now()
	c.probed, c.wanted = compliance.Evaluate(c.Requirements(), c.Workload.Workload, nil, c.probes), nil
	for _, request := range heal.Decide(heal.Input{Now: now, Workload: c.probed, Probes: c.probes}).Probes {
		if request.Purpose != model.ToCompare {
			continue
		}
		switch result, probed := c.probes[request.Key()]; {
		case probed && !slices.ContainsFunc(request.Wants, result.Has): // no sidecar to compare with
		case !result.Confirmed:
			request.NotBefore = time.Time{}
			c.wanted = append(c.wanted, request)
		case result.Began.Before(request.NotBefore) && request.NotBefore.Sub(now) <= maxWait:
			c.wanted = append(c.wanted, request)
		}
	}
}

// result is the latest probe for a requirement, with the history of those before it.
func (c *comparison) result(r *model.Requirement) model.ProbeResult {
	if c.Current == nil {
		return model.ProbeResult{}
	}
	return c.probes.Comparison(c.Current, r.Name)
}
