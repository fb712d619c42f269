package plan

import (
	"context"
	"fmt"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// chooseRequirements compiles the cluster's requirements, unless the user named others or it has none.
func (p *planner) chooseRequirements(ctx context.Context, options Options) (err error) {
	source := options.Requirements
	if p.Client != nil {
		if err := p.readInstalled(ctx, source.Named()); err != nil {
			return err
		}
	}
	chosen := p.installed.Requirements
	clustersOwn := len(chosen) > 0 && !source.Named()
	if clustersOwn {
		p.Notes = append(p.Notes, p.installed.Notes()...)
	} else if chosen, err = p.loadAsApplied(ctx, source); err != nil {
		return err
	}
	if p.allPresets = len(p.installed.Requirements) == 0 && !source.Named(); p.allPresets && p.Client != nil {
		p.Notef("The cluster has no SidecarRequirement. Planned with all presets, as if they were applied.")
	}
	if others := p.installed.OthersThan(chosen); len(others) > 0 {
		p.Notef("Planned as if the cluster had only the requirements that you named. It has others: %s.", text.Some(others, 5))
	}
	p.compile(ctx, chosen, options)
	if clustersOwn {
		p.unjudged = p.installed.Unjudged(p.requirements.Rules())
	}
	return nil
}

// scope has the controller's exclusions, unless the user gave others.
func (p *planner) scope(source *requirement.Source) cel.Scope {
	scope := p.installed.Scope(source.Excluded)
	if source.ExcludedGiven {
		scope.ExcludedNamespaces = source.Excluded
	}
	return scope
}

// compile changes the requirements as the flags say.
func (p *planner) compile(ctx context.Context, chosen []*v1alpha1.SidecarRequirement, options Options) {
	for _, r := range chosen {
		p.override(ctx, r, options)
	}
	p.requirements = model.CompileRequirements(chosen, p.scope(options.Requirements), nil)
	p.runner, p.Compared = p.Runner(p.requirements), p.requirements.Reads.Compared
}

func (p *planner) readInstalled(ctx context.Context, named bool) (err error) {
	p.installed, err = cluster.ReadInstalled(ctx, p.Client)
	switch {
	case err != nil:
		return err
	case p.installed.Forbidden != nil && named:
		p.Notef("You may not list the cluster's own SidecarRequirements, which may refuse more.")
	case p.installed.Forbidden != nil:
		return fmt.Errorf("%w; name some with --preset or -f", p.installed.Forbidden)
	}
	return nil
}

// loadAsApplied returns the user's requirements, or the presets, as the cluster would hold them once they were applied.
func (p *planner) loadAsApplied(ctx context.Context, source *requirement.Source) (applied []*v1alpha1.SidecarRequirement, err error) {
	set, err := source.Load(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range set.Requirements() {
		applied = append(applied, p.installed.AsIfApplied(r))
	}
	return applied, nil
}

// override applies --action and --mode, each where the requirement can take it, and --outdated.
func (p *planner) override(ctx context.Context, r *v1alpha1.SidecarRequirement, options Options) {
	change := func(flag, value string, set func(*v1alpha1.SidecarRequirementSpec)) {
		if value == "" {
			return
		}
		if err := requirement.Change(ctx, r, set); err != nil {
			p.Notef("Requirement %s cannot take --%s %s, and keeps its own: %s.", r.Name, flag, value, err)
		}
	}
	change("action", string(options.Action), func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Admission.Action = options.Action
		if options.Action == v1alpha1.ActionDeny {
			spec.Admission.GiveWayAfter = nil // the schema would refuse the two together
		}
	})
	change("mode", string(options.Mode), func(spec *v1alpha1.SidecarRequirementSpec) { spec.Remediation.Mode = options.Mode })
	if options.Outdated && r.Spec.Remediation.OnOutdated != v1alpha1.OutdatedHeal {
		r.Spec.Remediation.OnOutdated = v1alpha1.OutdatedReport
	}
}
