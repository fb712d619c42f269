package heal

import (
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/assess"
	"github.com/sidecarguard/sidecarguard/controllers/internal/inventory"
	"github.com/sidecarguard/sidecarguard/controllers/internal/probe"
)

// Questions lists the probes that a decision about a violating workload needs.
// Where nothing may be healed, they only keep InjectorAvailable informed.
func Questions(a *assess.Assessment, now time.Time) []probe.Question {
	var questions []probe.Question
	for _, c := range newTriage(a, now).candidates {
		questions = append(questions, c.question)
	}
	if len(questions) > 0 || a.Current == nil {
		return questions
	}
	watch := question(a, probe.ToWatch, false)
	for _, pod := range a.Pods {
		for _, f := range pod.Faults {
			if f.Missing() && needsInjection(a.TemplateVerdicts(a.Current), f.Requirement.Name) {
				watch.Wants = addName(watch.Wants, f.Requirement.Name)
				watch.After = later(watch.After, pod.Created.Time().Add(time.Second))
			}
		}
	}
	reinject := question(a, probe.ToWatch, true)
	for _, f := range a.Faults {
		if f.Missing() {
			reinject.Wants = addName(reinject.Wants, f.Requirement.Name)
		}
	}
	return slices.DeleteFunc([]probe.Question{watch, reinject}, func(q probe.Question) bool { return len(q.Wants) == 0 })
}

func question(a *assess.Assessment, purpose probe.Purpose, reinject bool) probe.Question {
	return probe.Question{Purpose: purpose, Workload: a.Ref, Owner: a.Current, Space: a.Space, Reinject: reinject}
}

// Witness returns a question that the injectors named in it are known to answer, since the workload's pods were injected.
func Witness(a *assess.Assessment) (probe.Question, bool) {
	if a.Current == nil {
		return probe.Question{}, false
	}
	q := question(a, probe.ToWatch, false)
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
func Subjects(a *assess.Assessment) []probe.Subject {
	if a.Current == nil || a.GroupKind == inventory.KindJob || a.GroupKind == inventory.KindCronJob ||
		!slices.ContainsFunc(a.Results, func(r *assess.Result) bool { return r.Requirement.TracksImages() }) {
		return nil
	}
	subject := func(reinject bool) *probe.Subject {
		return &probe.Subject{Question: question(a, probe.ToCompare, reinject), Running: assess.CurrentImages{}, Uniform: true}
	}
	note := func(s *probe.Subject, verdicts []inventory.NamedVerdict, shape *inventory.Shape, created time.Time) {
		for _, v := range verdicts {
			if v.Outcome != cel.Compliant || !a.Catalog().Get(v.Requirement).TracksImages() {
				continue
			}
			images := assess.ImagesOf(shape.Object, v.Required)
			known, seen := s.Running[v.Requirement]
			s.Uniform = s.Uniform && (!seen || maps.Equal(known, images))
			if !seen || !created.Before(s.After) {
				s.Running[v.Requirement], s.After = images, later(s.After, created)
			}
			s.Wants = addName(s.Wants, v.Requirement)
		}
	}
	pods, deployment := subject(false), subject(true)
	for _, pod := range a.Pods {
		note(pods, pod.Verdicts, pod.Shape, pod.Created.Time())
	}
	if a.Top != nil {
		note(deployment, a.DeploymentVerdicts(), a.Top.Self, a.Top.Created.Time())
	}
	return slices.DeleteFunc([]probe.Subject{*pods, *deployment}, func(s probe.Subject) bool { return len(s.Wants) == 0 })
}
