package heal

import (
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
)

const compareInterval = time.Hour

// backgroundProbes returns the requests that no disruption waits for, beside those that are made already.
// Pods are compared again at compareAt, unless that is zero.
func backgroundProbes(f observed.Facts, made []model.ProbeRequest, compareAt time.Time) (requests []model.ProbeRequest) {
	if f.Current == nil || len(f.Results) == 0 {
		return nil
	}
	if f.Violates() && !slices.ContainsFunc(made, func(r model.ProbeRequest) bool { return r.Purpose == model.ToHeal }) {
		requests = watches(f)
	}
	return slices.DeleteFunc(append(requests, comparisons(f, compareAt)...), func(r model.ProbeRequest) bool { return len(r.Wants) == 0 })
}

// watches keep InjectorAvailable informed where nothing may be healed.
func watches(f observed.Facts) []model.ProbeRequest {
	pods, deployment := f.NewRequest(model.ToWatch, f.Current, false), f.NewRequest(model.ToWatch, f.Current, true)
	for _, pod := range f.Pods {
		for _, v := range pod.Violations {
			if v.Missing() && f.NeedsInjection(f.Current, v.Requirement.Name) {
				pods.Wants = model.AddName(pods.Wants, v.Requirement.Name)
				pods.NotBefore, pods.Violators = model.Later(pods.NotBefore, pod.CreatedBy()), pods.Violators+1
			}
		}
	}
	for _, v := range f.Violations {
		if v.Missing() {
			deployment.Wants = model.AddName(deployment.Wants, v.Requirement.Name)
		}
	}
	return []model.ProbeRequest{pods, deployment}
}

// comparisons tell whether the workload's sidecars are outdated. Jobs end by themselves, and get none.
func comparisons(f observed.Facts, notBefore time.Time) []model.ProbeRequest {
	if !f.Current.Traits().Recreates || !slices.ContainsFunc(f.Results, func(r *compliance.Result) bool { return r.Requirement.FindsOutdated() }) {
		return nil
	}
	pods, deployment := newComparison(f, false), newComparison(f, true)
	for _, pod := range f.Pods {
		pods.add(pod.Verdicts, pod.View, pod.Created.Time())
	}
	pods.bridgeAttempt()
	if f.Root != nil {
		deployment.add(f.DeploymentVerdicts(), f.Root.Self, f.Root.Created.Time())
	}
	return []model.ProbeRequest{pods.request(notBefore), deployment.request(notBefore)}
}

// comparison gathers what the pods, or the Deployment itself, run now.
type comparison struct {
	observed.Facts
	asked model.ProbeRequest
	// newest has the images of the newest object, and differ tells that others have other images.
	newest model.CurrentImages
	differ bool
}

func newComparison(f observed.Facts, reinject bool) *comparison {
	return &comparison{Facts: f, asked: f.NewRequest(model.ToCompare, f.Current, reinject), newest: model.CurrentImages{}}
}

func (c *comparison) add(verdicts []model.NamedVerdict, view *model.PodView, created time.Time) {
	for _, v := range verdicts {
		if v.Outcome != cel.Compliant || !c.Requirements().Get(v.Requirement).FindsOutdated() {
			continue
		}
		c.asked.NotBefore = model.Sooner(c.asked.NotBefore, c.Result(v.Requirement).ProbeAt)
		images := model.ImagesOf(view.Object, v.Required)
		known, seen := c.newest[v.Requirement]
		c.differ = c.differ || seen && !maps.Equal(known, images)
		if !seen || !created.Before(c.asked.NewestPod) {
			c.newest[v.Requirement], c.asked.NewestPod = images, model.Later(c.asked.NewestPod, created)
		}
		c.asked.Wants = model.AddName(c.asked.Wants, v.Requirement)
	}
}

// bridgeAttempt keeps the probe, and so what is known of each value, while healing has taken the only pod.
func (c *comparison) bridgeAttempt() {
	if c.Report == nil || len(c.asked.Wants) > 0 {
		return
	}
	if last := model.LastAttempt(&c.Report.Healing); last == nil || last.Outcome != v1alpha1.OutcomePending || len(last.Values) == 0 {
		return
	}
	for _, r := range c.Results {
		if r.Requirement.FindsOutdated() && c.NeedsInjection(c.Current, r.Requirement.Name) {
			c.asked.Wants = append(c.asked.Wants, r.Requirement.Name)
		}
	}
}

func (c *comparison) request(notBefore time.Time) model.ProbeRequest {
	request := c.asked
	request.InARow, request.Every = model.Agreement, compareInterval
	if !c.differ {
		request.Expected = c.newest
	}
	result := c.ResultOf(request)
	probeAt := func(moment time.Time) {
		if result.Began.Before(moment) {
			request.NotBefore = model.Sooner(request.NotBefore, moment)
		}
	}
	probeAt(notBefore)
	// A pod that is newer than the probe may know better.
	if result.Confirmed && !result.Present.Same(c.newest, request.Wants...) {
		probeAt(request.NewestPod.Add(time.Second))
	}
	return request
}
