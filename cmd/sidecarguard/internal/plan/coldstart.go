package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/coldstart"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// ColdStart tells what would happen if every pod were recreated at once. It makes no dry run.
func ColdStart(ctx context.Context, options Options) (*coldstart.Forecast, error) {
	p := newPlanner(ctx, options)
	p.Whole = true
	chosen, err := p.requirementsForColdStart(ctx, options)
	if err != nil {
		return nil, err
	}
	p.compile(ctx, chosen, options)
	presets, err := (&requirement.Source{Excluded: options.Requirements.Excluded}).Load(ctx)
	if err != nil {
		return nil, err
	}
	for _, r := range presets.Requirements() {
		r.Status.LastGoodSpec = model.EncodeSpec(&r.Spec) // so only what is used is compiled
	}
	guard := coldstart.Guard{
		Installed: p.installed, Requirements: p.requirements, Admission: p.admission,
		Presets: model.CompileRequirements(presets.Requirements(), p.scope(options.Requirements), nil),
	}
	for _, r := range chosen {
		if !slices.ContainsFunc(p.installed.Requirements, func(stored *v1alpha1.SidecarRequirement) bool {
			return stored.Name == r.Name && equality.Semantic.DeepEqual(stored.Spec, r.Spec)
		}) {
			guard.Proposed = append(guard.Proposed, r.Name)
		}
	}
	read, err := coldstart.Read(ctx, p.Snapshot, chosen)
	if err != nil {
		return nil, err
	}
	// Some presets read the ServiceAccounts, so they are there for any requirement that does.
	if err := p.readAccounts(ctx, guard.Presets); err != nil {
		return nil, err
	}
	if p.installed.Forbidden != nil {
		p.Gap = cmp.Or(p.Gap, errors.New("you may not list SidecarRequirements"))
	}
	p.Progress.Showf("Working out who waits for whom")
	forecast := read.Predict(guard)
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	}
	return forecast, nil
}

// requirementsForColdStart has those that the user named beside the cluster's own, since any two may wait for each other.
func (p *planner) requirementsForColdStart(ctx context.Context, options Options) (chosen []*v1alpha1.SidecarRequirement, err error) {
	if p.installed, err = cluster.ReadInstalled(ctx, p.Client); err != nil {
		return nil, err
	}
	p.Notes = append(p.Notes, p.installed.Notes()...)
	if options.Requirements.Named() || len(p.installed.Requirements) == 0 && options.Action != "" {
		if chosen, err = p.loadAsApplied(ctx, options.Requirements); err != nil {
			return nil, err
		}
	}
	for _, stored := range p.installed.Requirements {
		if !slices.ContainsFunc(chosen, func(r *v1alpha1.SidecarRequirement) bool { return r.Name == stored.Name }) {
			chosen = append(chosen, stored.DeepCopy())
		}
	}
	return chosen, nil
}
