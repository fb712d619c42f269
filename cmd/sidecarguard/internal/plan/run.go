package plan

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/hint"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/requirement"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/dryrun"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// Options say what to plan for.
type Options struct {
	// Client and Lookups are nil for a plan without a cluster.
	Client  client.Client
	Lookups *cache.Lookups
	// Namespace limits a plan of the cluster's own workloads. Empty is all.
	Namespace string
	// Manifests, if set, take the place of the cluster's workloads.
	Manifests *Manifests
	// Requirements, if it names any, takes the place of the cluster's.
	Requirements *requirement.Source
	// Action and Mode, where set, replace each requirement's own.
	Action v1alpha1.AdmissionAction
	Mode   v1alpha1.RemediationMode
	// Outdated also compares the running pods with their next pod. It needs the cluster's own workloads.
	Outdated bool
	Progress *terminal.Progress
}

// planner is one call of Run.
type planner struct {
	*cluster.Snapshot
	now time.Time
	// manifests is nil for a plan of the cluster's own workloads.
	manifests    *Manifests
	installed    cluster.Installed
	requirements *model.Requirements
	// allPresets tells that the user neither named nor installed a requirement, and so may have no use for one of them.
	allPresets bool
	// unjudged is set where one of the cluster's requirements is to be used, and has never compiled.
	unjudged error
	runner   *dryrun.Runner
	lookups  *cache.Lookups
	reports  map[model.Ref]*v1alpha1.SidecarReport
	// services has the state of each requirement's injector.service.
	services map[string]model.Service

	// These two read the cluster, and are called only once a pod comes back without its sidecar.
	webhooks func() ([]*admissionv1.MutatingWebhookConfiguration, error)
	// withExemptions adds to the requirements the pods that the API server calls, which are never refused.
	withExemptions func() *model.Requirements
}

// candidate is a workload while it is being planned for.
type candidate struct {
	*compliance.Workload
	// report is nil for a workload without one.
	report *v1alpha1.SidecarReportStatus
	// row is what the plan prints of it.
	row Workload
	// source is the owner or the manifest from which its next pod is made. It is empty if there is none.
	source cluster.Packed
	hints  []hint.Hint
	// dryRun is that of its next pod. It is nil if none was made, or no later step needs it.
	dryRun *dryRun
}

func (c *candidate) namespace() *cel.Namespace { return &c.Namespace.Namespace }

// Run tries each workload's next pod in a dry run, and plans its healing. It changes nothing.
// Without a cluster, it only tells which manifests ask for a sidecar.
func Run(ctx context.Context, options Options) (*Plan, error) {
	p := newPlanner(ctx, options)
	if err := p.chooseRequirements(ctx, options); err != nil {
		return nil, err
	}
	if err := p.read(ctx); err != nil {
		return nil, err
	}
	rules := p.requirements.Rules()
	candidates := p.candidates(rules)
	predictable := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.source.Empty() && !c.isOperated() })
	finder := hint.NewFinder(rules)
	p.InParallel(ctx, "Probing", len(predictable), func(i int) {
		c := predictable[i]
		if c.isOperated() {
			p.forecastOperated(ctx, c)
			return
		}
		source := c.source.Unpack()
		c.row, c.hints = newWorkload(c.Workload, source), finder.Find(source, c.namespace())
		p.forecast(ctx, c, source)
		c.hints = append(c.hints, p.findPlaceholder(finder, c, model.AtAdmission(cluster.PodParts(source)))...)
		if !options.Outdated && !c.Violates() {
			c.dryRun = nil // which holds two whole pods
		}
	})

	var compared *Comparison
	if options.Outdated {
		compared = p.findOutdated(ctx, candidates)
	}

	plan := &Plan{
		Comparison: compared,
		Workloads:  []Workload{}, Healing: []Healing{}, Hints: []hint.Hint{}, Notes: append([]string{}, p.Notes...),
		ExcludedNamespaces: cluster.ExcludedByRules(rules, p.HasNamespace),
		manifests:          p.manifests != nil, offline: p.Client == nil, gap: cmp.Or(p.Gap, p.unjudged),
	}
	for _, c := range candidates {
		if c.source.Empty() && len(c.Pods) > 0 {
			c.hints = p.findPlaceholder(finder, c, c.Pods[0].View.Object)
		}
		plan.Hints = append(plan.Hints, c.hints...)
	}
	plan.Hints = slices.Compact(plan.Hints)
	plan.addRows(predictable)
	slices.SortStableFunc(plan.Workloads, func(a, b Workload) int { return a.NextPod.compare(b.NextPod) })
	if p.manifests == nil {
		plan.Healing = append(plan.Healing, p.planHealing(ctx, candidates)...)
	} else {
		plan.NotChecked = slices.DeleteFunc(slices.Clone(p.manifests.notChecked), func(n NotChecked) bool { return excludedByAll(rules, n.Namespace) })
	}
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	}
	return plan, nil
}

// addRows gives each workload one row, however many pod templates it has.
func (p *Plan) addRows(candidates []*candidate) {
	for i, c := range candidates {
		if i+1 < len(candidates) && candidates[i+1].Workload == c.Workload {
			candidates[i+1].row.include(c.row)
			continue
		}
		if p.seen++; len(c.row.Requirements) > 0 {
			p.Workloads = append(p.Workloads, c.row)
		}
	}
}

// findPlaceholder goes by the dry run where that met the namespace as it will be, since an injector may serve a pod that no requirement covers.
func (p *planner) findPlaceholder(finder *hint.Finder, c *candidate, pod cel.Object) []hint.Hint {
	if c.dryRun != nil && c.dryRun.Admitted != nil && !p.changesNamespace(c) {
		pod = model.AtAdmission(cluster.PodParts(c.dryRun.Admitted))
	}
	var deployment *cel.Object
	if c.Root != nil && c.Root.Self != nil {
		deployment = &c.Root.Self.Object
	}
	return finder.FindPlaceholder(c.Reference(), pod, deployment, c.namespace())
}

func excludedByAll(rules []*cel.Rule, namespace string) bool {
	return !slices.ContainsFunc(rules, func(rule *cel.Rule) bool { return !slices.Contains(rule.ExcludedNamespaces(), namespace) })
}

func newPlanner(ctx context.Context, options Options) *planner {
	p := &planner{
		Snapshot: cluster.NewSnapshot(options.Client, options.Namespace, options.Progress), now: time.Now(), manifests: options.Manifests, lookups: options.Lookups,
		reports: map[model.Ref]*v1alpha1.SidecarReport{}, services: map[string]model.Service{},
	}
	p.webhooks = sync.OnceValues(func() ([]*admissionv1.MutatingWebhookConfiguration, error) {
		return cluster.ListWebhooks(ctx, p.Client)
	})
	p.withExemptions = sync.OnceValue(func() *model.Requirements { return p.readCalled(ctx) })
	if p.manifests != nil && len(p.manifests.subfolders) > 0 {
		p.Notef("Not read without -R: %s.", text.Some(p.manifests.subfolders, 3))
	}
	return p
}

// candidates judges every workload, but for those of a namespace that all rules exclude.
func (p *planner) candidates(rules []*cel.Rule) (all []*candidate) {
	for w := range p.Workloads(func(namespace string) bool { return excludedByAll(rules, namespace) }) {
		report := model.StatusOf(p.reports[w.Ref], w)
		c := &candidate{Workload: compliance.Evaluate(p.requirements, w, report, nil), report: report, source: p.Owners[w.Ref]}
		if w.Current != nil {
			c.source = p.Owners[w.NextOwner().Ref]
		}
		c.row.Reference = w.Reference()
		if p.manifests == nil || w.Root != nil || w.Current == nil {
			all = append(all, c)
			continue
		}
		// A manifest of another kind has a set for each of its pod templates.
		for _, set := range w.Sets {
			all = append(all, &candidate{Workload: c.Workload, source: p.Owners[set.Owner.Ref]})
		}
	}
	return all
}
