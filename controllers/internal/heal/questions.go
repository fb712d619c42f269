package heal

import (
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/probe"
)

// Questions lists the probes that a decision about a violating workload needs.
// Where nothing may be healed, they only keep InjectorAvailable informed.
func Questions(a *compliance.Workload, now time.Time) []model.ProbeRequest {
	var questions []model.ProbeRequest
	for _, c := range newTriage(a, now).candidates {
		questions = append(questions, c.question)
	}
	if len(questions) > 0 || a.Current == nil {
		return questions
	}
	watch := question(a, model.ToWatch, false)
	for _, pod := range a.Pods {
		for _, f := range pod.Violations {
			if f.Missing() && needsInjection(a.TemplateVerdicts(a.Current), f.Requirement.Name) {
				watch.Wants = addName(watch.Wants, f.Requirement.Name)
				watch.After = model.Later(watch.After, pod.Created.Time().Add(time.Second))
			}
		}
	}
	reinject := question(a, model.ToWatch, true)
	for _, f := range a.Violations {
		if f.Missing() {
			reinject.Wants = addName(reinject.Wants, f.Requirement.Name)
		}
	}
	return slices.DeleteFunc([]model.ProbeRequest{watch, reinject}, func(q model.ProbeRequest) bool { return len(q.Wants) == 0 })
}

func question(a *compliance.Workload, purpose model.Purpose, reinject bool) model.ProbeRequest {
	return model.ProbeRequest{Purpose: purpose, Workload: a.Ref, Owner: a.Current, Namespace: a.Namespace, Reinject: reinject}
}

// Witness returns a question that the injectors named in it are known to answer, since the workload's pods were injected.
func Witness(a *compliance.Workload) (model.ProbeRequest, bool) {
	if a.Current == nil {
		return model.ProbeRequest{}, false
	}
	q := question(a, model.ToWatch, false)
	for _, pod := range a.Pods {
		for _, v := range pod.Verdicts {
			if v.Outcome == cel.Compliant && needsInjection(a.TemplateVerdicts(a.Current), v.Requirement) {
				q.Wants = addName(q.Wants, v.Requirement)
			}
		}
	}
	return q, len(q.Wants) > 0
}

// Subjects lists what must be surveyed to tell whether the workload's sidecars
// are outdated. Jobs end by themselves, and are not surveyed.
func Subjects(a *compliance.Workload) []probe.Subject {
	if a.Current == nil || !a.Current.Traits().Recreates ||
		!slices.ContainsFunc(a.Results, func(r *compliance.Result) bool { return r.Requirement.TracksImages() }) {
		return nil
	}
	subject := func(reinject bool) *probe.Subject {
		return &probe.Subject{ProbeRequest: question(a, model.ToCompare, reinject), Running: model.CurrentImages{}, Uniform: true}
	}
	note := func(s *probe.Subject, verdicts []model.NamedVerdict, shape *model.PodView, created time.Time) {
		for _, v := range verdicts {
			if v.Outcome != cel.Compliant || !a.Requirements().Get(v.Requirement).TracksImages() {
				continue
			}
			images := model.ImagesOf(shape.Object, v.Required)
			known, seen := s.Running[v.Requirement]
			s.Uniform = s.Uniform && (!seen || maps.Equal(known, images))
			if !seen || !created.Before(s.After) {
				s.Running[v.Requirement], s.After = images, model.Later(s.After, created)
			}
			s.Wants = addName(s.Wants, v.Requirement)
		}
	}
	pods, deployment := subject(false), subject(true)
	for _, pod := range a.Pods {
		note(pods, pod.Verdicts, pod.View, pod.Created.Time())
	}
	if a.Root != nil {
		note(deployment, a.DeploymentVerdicts(), a.Root.Self, a.Root.Created.Time())
	}
	return slices.DeleteFunc([]probe.Subject{*pods, *deployment}, func(s probe.Subject) bool { return len(s.Wants) == 0 })
}
