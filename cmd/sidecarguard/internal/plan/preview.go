package plan

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// PreviewRequest says what to preview.
type PreviewRequest struct {
	// Requirements must have their defaults applied.
	Requirements []*v1alpha1.SidecarRequirement
	Scope        cel.Scope
	// Namespace limits a preview of the cluster's own workloads. Empty is all.
	Namespace string
	// Manifests, if set, take the place of the cluster's workloads.
	Manifests *Manifests
	Now       time.Time
	// Progress is told what is going on, by one goroutine at a time.
	Progress func(format string, args ...any)
}

// Preview is what the requirements would do.
type Preview struct {
	Rules []*cel.Rule
	// Workloads has all that were looked at, whether they ask or not, in order of their names.
	Workloads []*PreviewedWorkload
	// Healing has the workloads that violate now: first those that would be healed, in their order.
	Healing []PlannedHealing
	Notes   []string
	// Gap is set where some workloads could not be looked at.
	Gap error
}

// PreviewedWorkload is what a workload's next pod would meet.
type PreviewedWorkload struct {
	model.Reference
	// Object is what the pod is made from, and In is its namespace.
	Object client.Object
	In     *cel.Namespace
	// Requirements names those that it asks for. Without any, there is no forecast.
	Requirements []string
	Forecast
	// EmptyDirs names the emptyDir volumes of its template.
	EmptyDirs []string

	workload *compliance.Workload
	// probe is nil where none was made.
	probe *cluster.Trial
}

// previewer is one call of Plan.
type previewer struct {
	*cluster.Snapshot
	Manifests    *Manifests
	Now          time.Time
	Rules        []*cel.Rule
	Workloads    []*PreviewedWorkload
	Healing      []PlannedHealing
	lookups      *cache.Lookups
	requirements *model.Requirements
	// webhooks are listed only once a pod comes back without its sidecar.
	webhooks func() ([]*admissionv1.MutatingWebhookConfiguration, error)
	// exempting is the requirements with the pods that the API server calls, which are listed only then too.
	exempting func() *model.Requirements
	// services has the state of each requirement's injector.service.
	services map[string]model.Service
	reports  map[model.Ref]*v1alpha1.SidecarReport
	// stored has, for manifests, each namespace as the cluster has it. One that it lacks is nil.
	stored map[string]*cel.Namespace
	// reannotated has the ServiceAccounts whose annotations the manifests change.
	reannotated map[client.ObjectKey]bool
}

// Predict tries each workload's next pod in a dry run, and plans its healing. It changes nothing.
// With a nil config it reaches no cluster, and only tells which manifests ask.
func Predict(ctx context.Context, config *rest.Config, request PreviewRequest) (*Preview, error) {
	snapshot, err := cluster.NewSnapshot(config, request.Namespace, request.Progress)
	if err != nil {
		return nil, err
	}
	p := &previewer{
		Snapshot: snapshot, Manifests: request.Manifests, Now: request.Now, requirements: model.CompileRequirements(request.Requirements, request.Scope, nil),
		reports: map[model.Ref]*v1alpha1.SidecarReport{}, stored: map[string]*cel.Namespace{}, reannotated: map[client.ObjectKey]bool{},
	}
	if config != nil {
		config = rest.CopyConfig(config)
		config.QPS = -1
		// These fail only for a config that the client has refused.
		p.lookups = cache.NewLookups(p.Client, discovery.NewDiscoveryClientForConfigOrDie(config), metadata.NewForConfigOrDie(config))
	}
	read := p.readCluster
	if p.Manifests != nil {
		read = p.readManifests
	}
	if err := read(ctx); err != nil {
		return nil, err
	}
	if err := errors.Join(p.readAccounts(ctx), p.readServices(ctx)); err != nil {
		return nil, err
	}
	p.Rules = p.requirements.Rules()
	p.webhooks = sync.OnceValues(func() ([]*admissionv1.MutatingWebhookConfiguration, error) {
		return cluster.ListWebhooks(ctx, p.Client)
	})
	p.exempting = sync.OnceValue(func() *model.Requirements { return p.readCalled(ctx) })
	all := p.evaluate()
	p.InParallel(ctx, "Probing", len(p.Workloads), func(i int) { p.forecast(ctx, p.Workloads[i]) })
	if p.Manifests == nil {
		p.planHealing(ctx, all)
	}
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	}
	return &Preview{p.Rules, p.Workloads, p.Healing, p.Notes, p.Gap}, nil
}

// evaluate judges every workload, and lists in Workloads those that will have a next pod.
func (p *previewer) evaluate() (all []*PreviewedWorkload) {
	for _, ref := range p.SortedWorkloads() {
		w := p.Cache.Workload(ref)
		if w == nil || p.excluded(ref.Namespace) {
			continue
		}
		one := &PreviewedWorkload{
			Reference: model.Reference{Namespace: ref.Namespace, APIVersion: w.APIVersion, Kind: w.Kind, Name: w.Name}, In: &w.Namespace.Namespace,
			workload: compliance.Evaluate(p.requirements, w, model.StatusOf(p.reports[ref], w), nil),
		}
		if one.Object = p.Owners[ref]; w.Current != nil {
			one.Object = p.Owners[w.NextOwner().Ref]
		}
		if all = append(all, one); one.Object != nil {
			one.EmptyDirs = emptyDirs(cluster.OwnerOf(one.Object).Template)
			p.Workloads = append(p.Workloads, one)
		} else if w.IsOperator() && len(one.workload.Results) > 0 {
			p.Notef("%s in namespace %s has no pod template, so its next pod is not predicted.", text.Clean(w.String()), ref.Namespace)
		}
	}
	return all
}

// excluded tells a namespace that no requirement looks at, and in which nothing is tried.
func (p *previewer) excluded(namespace string) bool {
	return !slices.ContainsFunc(p.Rules, func(rule *cel.Rule) bool { return !slices.Contains(rule.ExcludedNamespaces(), namespace) })
}

func emptyDirs(template *corev1.PodTemplateSpec) (names []string) {
	for _, volume := range template.Spec.Volumes {
		// In a manifest, a volume of no type is yet to become one.
		if volume.EmptyDir != nil || volume.VolumeSource == (corev1.VolumeSource{}) {
			names = append(names, volume.Name)
		}
	}
	return names
}

func (p *previewer) try(ctx context.Context, object client.Object, request model.ProbeRequest) *cluster.Trial {
	if p.Manifests == nil {
		return p.Try(ctx, p.requirements, nil, object, request)
	}
	return p.Try(ctx, p.requirements, p.Manifests.ServiceAccounts, object, request)
}
