package dryrun

import (
	"maps"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// hashValues gives the result the compared values of each sidecar that was wanted and is there.
func (p *Probe) hashValues() {
	maps.DeleteFunc(p.Result.Values, func(name string, _ *model.Values) bool { return !p.Result.Has(name) })
	for _, name := range p.request.Wants {
		// The first dry run's stand: an injector skips the one that follows a canary, if that gained its sidecar too.
		if !p.Result.Has(name) || p.requirements.Get(name).Compared.Empty() || p.Result.Values[name] != nil {
			continue
		}
		if values := p.valuesUnder(p.requirements.Get(name)); values != nil {
			if p.Result.Values == nil {
				p.Result.Values = map[string]*model.Values{}
			}
			p.Result.Values[name] = values
		}
	}
}

func (p *Probe) valuesUnder(r *model.Requirement) *model.Values {
	made := p.canaries[r.Name]
	switch {
	case made != nil && p.servesControllersOnly(r.Name):
		return r.Compared.OfCanary(made.sent, made.created, p.Result.Began)
	case made != nil, p.Admitted == nil:
		// A rule refuses the dry run. Our namespace may have another configuration than the workload's.
		return nil
	}
	annotations, spec := p.Admitted.Annotations, &p.Admitted.Spec
	if p.request.Reinject {
		annotations, spec = p.deployment.Spec.Template.Annotations, &p.deployment.Spec.Template.Spec
	}
	return r.Compared.Probed(annotations, spec, model.Instant(p.Admitted.CreationTimestamp.Unix()), p.Result.Began)
}
