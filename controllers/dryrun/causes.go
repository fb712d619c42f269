package dryrun

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// findCauses says why each sidecar that the request is about is lacking.
func (p *Probe) findCauses(ctx context.Context) {
	for _, name := range p.request.Requirements() {
		if !p.Result.Lacks(name) || !p.requirements.IsActive(name) || p.Result.ByRule {
			continue
		}
		r := p.requirements.Get(name)
		e, sent := p.Evidence(r, p.Result.Lacking[name])
		if !sent || r.Spec().Inject != nil { // which has no webhook
			continue
		}
		e.Now, e.Service = time.Now(), p.runner.Services.Get(r)
		e.Configurations, e.Readable = p.runner.Webhooks.All(), p.runner.Webhooks.Known()
		e.Handshake = func(w diagnose.Webhook) error { return p.runner.Handshakes.verify(ctx, w) }
		if p.Result.Causes == nil {
			p.Result.Causes = map[string]model.Diagnosis{}
		}
		p.Result.Causes[name] = diagnose.Diagnose(e)
	}
}

// Evidence is what the probe shows of why the missing names of a requirement were not added. The caller adds the
// time, and what it knows of the Service and the webhooks. It returns false if the probe sent nothing that the requirement is about.
func (p *Probe) Evidence(r *model.Requirement, missing []string) (e diagnose.Evidence, sent bool) {
	e = diagnose.Evidence{Injector: r.Spec().Injector, Took: p.took, CallError: p.Result.Detail, Missing: missing, Gained: p.strayContainers(r, missing)}
	labels := maps.Collect(p.request.Namespace.Labels.All())
	switch target := r.Spec().Target; {
	case target == v1alpha1.TargetDeployment && p.deployment != nil:
		e.Request = diagnose.Updating(p.deployment, labels)
	case target != v1alpha1.TargetDeployment && p.Sent != nil:
		e.Request = diagnose.Creating(p.Sent, labels)
	default:
		return e, false
	}
	return e, true
}

// strayContainers names the containers that the probe gained, less those that are known to be another injector's:
// what another requirement asks for, and what a running pod has beside this requirement's sidecar.
func (p *Probe) strayContainers(r *model.Requirement, missing []string) []string {
	if p.Sent == nil || r.Rule().AnyOf() { // whose webhook need add no container
		return nil
	}
	before := view(p.Sent)
	if owner := p.request.Owner; owner != nil { // a reinjection has already added to the pod that was sent
		if owner.Template == nil {
			return nil
		}
		before = owner.Template.Object
	}
	gained := maps.Clone(p.Result.Containers)
	for name := range before.Images() {
		delete(gained, name)
	}
	for _, images := range p.Result.Present {
		maps.DeleteFunc(gained, func(name, _ string) bool { _, required := images[name]; return required })
	}
	if w := p.runner.Cache.Workload(p.request.Workload); w != nil && len(gained) > 0 {
		for _, set := range w.Sets {
			for _, pod := range set.Pods {
				has := func(name string) bool { _, found := pod.View.Image(name); return found }
				if !slices.ContainsFunc(missing, func(name string) bool { return !has(name) }) {
					maps.DeleteFunc(gained, func(name, _ string) bool { return has(name) })
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(gained))
}
