package heal

import (
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// An image counts as new once this many probes in a row have shown it.
	imageAgreement  = 4
	compareInterval = time.Hour
)

func (p *planner) newRequest(purpose model.Purpose, owner *model.Owner, reinject bool) model.ProbeRequest {
	return model.ProbeRequest{Purpose: purpose, Workload: p.Ref, Owner: owner, Namespace: p.Namespace, Generations: p.Generations(), Reinject: reinject}
}

// requestProbe says what a replacement must gain and keep, and looks up the result.
func (c *candidate) requestProbe() {
	request := c.newRequest(model.ToHeal, c.owner, c.reinject)
	request.Needs = c.Deniers(c.owner)
	for _, r := range c.violated() {
		request.Wants = append(request.Wants, r.Name)
	}
	for _, pod := range c.violators() {
		request.NotBefore = model.Later(request.NotBefore, pod.Created.Time())
		// It must not lose a sidecar that it has now.
		for _, has := range pod.Verdicts {
			if has.Outcome == cel.Compliant && c.NeedsInjection(c.owner, has.Requirement) {
				request.Needs = addName(request.Needs, has.Requirement)
			}
		}
	}
	c.request, c.probe = request, c.resultOf(request)
}

// resultOf returns a request's result. One that is new has been wanted since now.
func (p *planner) resultOf(request model.ProbeRequest) model.ProbeResult {
	if result, known := p.Probes[request.Key()]; known {
		if len(result.Unsure) > 0 {
			return p.decideUnsure(request.Purpose, result)
		}
		return result
	}
	return model.ProbeResult{Began: p.Now}
}

// requestBackgroundProbes adds the requests that no disruption waits for.
func (p *planner) requestBackgroundProbes() {
	if p.Current == nil || len(p.Results) == 0 {
		return
	}
	var requests []model.ProbeRequest
	switch {
	case !p.Violates():
		requests = append(requests, p.reference())
	case !slices.ContainsFunc(p.result.Probes, func(r model.ProbeRequest) bool { return r.Purpose == model.ToHeal }):
		requests = p.watches()
	}
	for _, request := range append(requests, p.comparisons()...) {
		if len(request.Wants) > 0 {
			p.result.Probes = append(p.result.Probes, request)
		}
	}
}

// watches keep InjectorAvailable informed where nothing may be healed.
func (p *planner) watches() []model.ProbeRequest {
	pods, deployment := p.newRequest(model.ToWatch, p.Current, false), p.newRequest(model.ToWatch, p.Current, true)
	for _, pod := range p.Pods {
		for _, v := range pod.Violations {
			if v.Missing() && p.NeedsInjection(p.Current, v.Requirement.Name) {
				pods.Wants = addName(pods.Wants, v.Requirement.Name)
				pods.NotBefore = model.Later(pods.NotBefore, pod.CreatedBy())
			}
		}
	}
	for _, v := range p.Violations {
		if v.Missing() {
			deployment.Wants = addName(deployment.Wants, v.Requirement.Name)
		}
	}
	return []model.ProbeRequest{pods, deployment}
}

// reference names the injectors that are known to serve the workload, since its pods were injected.
func (p *planner) reference() model.ProbeRequest {
	request := p.newRequest(model.AsReference, p.Current, false)
	for _, pod := range p.Pods {
		for _, v := range pod.Verdicts {
			if v.Outcome == cel.Compliant && p.NeedsInjection(p.Current, v.Requirement) {
				request.Wants = addName(request.Wants, v.Requirement)
			}
		}
	}
	return request
}

// comparisons tell whether the workload's sidecars are outdated. Jobs end by themselves, and get none.
func (p *planner) comparisons() []model.ProbeRequest {
	if !p.Current.Traits().Recreates || !slices.ContainsFunc(p.Results, func(r *compliance.Result) bool { return r.Requirement.TracksImages() }) {
		return nil
	}
	pods, deployment := p.newComparison(false), p.newComparison(true)
	for _, pod := range p.Pods {
		pods.add(pod.Verdicts, pod.View, pod.Created.Time())
	}
	if p.Root != nil {
		deployment.add(p.DeploymentVerdicts(), p.Root.Self, p.Root.Created.Time())
	}
	return []model.ProbeRequest{pods.request(), deployment.request()}
}

// comparison gathers what the pods, or the Deployment itself, run now.
type comparison struct {
	*planner
	asked model.ProbeRequest
	// newest has the images of the newest object, and mixed tells that others have other images.
	newest model.CurrentImages
	mixed  bool
}

func (p *planner) newComparison(reinject bool) *comparison {
	return &comparison{planner: p, asked: p.newRequest(model.ToCompare, p.Current, reinject), newest: model.CurrentImages{}}
}

func (c *comparison) add(verdicts []model.NamedVerdict, view *model.PodView, created time.Time) {
	for _, v := range verdicts {
		if v.Outcome != cel.Compliant || !c.Requirements().Get(v.Requirement).TracksImages() {
			continue
		}
		images := model.ImagesOf(view.Object, v.Required)
		known, seen := c.newest[v.Requirement]
		c.mixed = c.mixed || seen && !maps.Equal(known, images)
		if !seen || !created.Before(c.asked.NewestPod) {
			c.newest[v.Requirement], c.asked.NewestPod = images, model.Later(c.asked.NewestPod, created)
		}
		c.asked.Wants = addName(c.asked.Wants, v.Requirement)
	}
}

func (c *comparison) request() model.ProbeRequest {
	request := c.asked
	request.InARow, request.Every, request.NotBefore = imageAgreement, compareInterval, c.compareAt
	if !c.mixed {
		request.Expected = c.newest
	}
	// A pod that is newer than the probe may know better.
	if result := c.resultOf(request); result.Confirmed && !result.Present.Same(c.newest, request.Wants...) {
		request.NotBefore = model.Later(request.NotBefore, request.NewestPod.Add(time.Second))
	}
	return request
}
