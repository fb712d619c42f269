package dryrun

import (
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/metrics"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func view(pod *corev1.Pod) cel.Object { return model.AtAdmission(&pod.ObjectMeta, &pod.Spec) }

func (p *Probe) judgePod(pod *corev1.Pod) {
	object := view(pod)
	p.Result.Containers, p.Result.Placement = maps.Collect(object.Images()), model.PlacementOf(&pod.Spec)
	if p.request.Purpose == model.ToHeal {
		p.Result.Resources = model.ResourcesOf(pod)
	}
	p.judge(v1alpha1.TargetPod, object)
}

func (p *Probe) judge(target v1alpha1.Target, object cel.Object) {
	for _, v := range compliance.Judge(p.requirements, target, object, &p.request.Namespace.Namespace) {
		delete(p.Result.Present, v.Requirement)
		delete(p.Result.Lacking, v.Requirement)
		p.Result.Tolerated = slices.DeleteFunc(p.Result.Tolerated, func(name string) bool { return name == v.Requirement })
		switch v.Outcome {
		case cel.Compliant:
			p.Result.Present[v.Requirement] = model.ImagesOf(object, v.Required)
		case cel.Violation:
			p.Result.Lacking[v.Requirement] = v.Missing
			if p.requirements.Tolerates(p.requirements.Get(v.Requirement), object, object.Labels, &p.request.Namespace.Namespace) {
				p.Result.Tolerated = append(p.Result.Tolerated, v.Requirement)
			}
		default:
		}
	}
}

// withOutcome names the requirements under which an object has that outcome.
func (p *Probe) withOutcome(target v1alpha1.Target, object cel.Object, outcome cel.Outcome) (names []string) {
	for _, v := range compliance.Judge(p.requirements, target, object, &p.request.Namespace.Namespace) {
		if v.Outcome == outcome {
			names = append(names, v.Requirement)
		}
	}
	return names
}

// fail turns an error into an outcome.
func (p *Probe) fail(err error) {
	if err == nil {
		return
	}
	r := &p.Result
	r.Detail, r.ByRule = err.Error(), apiclient.RefusedByRule(err)
	switch {
	case apiclient.Denied(err):
		r.Outcome = model.Forbidden
	case apiclient.WebhookUnreachable(err):
		r.Outcome = model.Outage
	case apiclient.Refused(err), errors.As(err, new(canaryRefusedError)):
		r.Outcome = model.Refused
	default:
		r.Outcome = model.Failed
	}
	if !r.ByRule { // else what a reinjection showed stands, and canaries add to it
		clear(r.Present)
		clear(r.Lacking)
	}
	if r.Outcome == model.Outage { // there is no telling whose webhook it is
		for _, name := range p.request.Requirements() {
			r.Lacking[name] = nil
		}
	}
}

func (p *Probe) count(kind v1alpha1.Probe, requirements ...string) {
	for _, name := range requirements {
		result := "error"
		switch outcome := p.Result.Outcome; {
		case outcome == model.Refused:
			result = "refused"
		case p.Result.Has(name):
			result = "injected"
		case outcome == model.Admitted || outcome == model.Outage:
			result = "bare"
		case outcome == model.Forbidden:
			result = "forbidden"
		}
		metrics.Probes.WithLabelValues(name, string(kind), result).Inc()
	}
}
