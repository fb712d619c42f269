package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// probesAtOnce bounds the load on the API server and on the injectors.
const probesAtOnce = 8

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
	WorkloadRef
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
	probe *trial
}

// previewer is one call of Plan or Discover.
type previewer struct {
	PreviewRequest
	Preview
	// client is nil without a cluster.
	client       client.Client
	lookups      *cache.Lookups
	requirements *model.Requirements
	cache        *cache.Cache
	// webhooks are listed only once a pod comes back without its sidecar.
	webhooks func() ([]*admissionv1.MutatingWebhookConfiguration, error)
	// exempting is the requirements with the pods that the API server calls, which are listed only then too.
	exempting func() *model.Requirements
	// services has the state of each requirement's injector.service.
	services map[string]model.Service
	// owners has those with a template, whole.
	owners  map[model.Ref]client.Object
	reports map[model.Ref]*v1alpha1.SidecarReport
	// stored has, for manifests, each namespace as the cluster has it. One that it lacks is nil.
	stored map[string]*cel.Namespace
	// reannotated has the ServiceAccounts whose annotations the manifests change.
	reannotated map[client.ObjectKey]bool
}

func newPreviewer(config *rest.Config, request PreviewRequest) (*previewer, error) {
	p := &previewer{
		PreviewRequest: request, requirements: model.CompileRequirements(request.Requirements, request.Scope, nil), cache: cache.New(),
		owners: map[model.Ref]client.Object{}, reports: map[model.Ref]*v1alpha1.SidecarReport{}, stored: map[string]*cel.Namespace{},
		reannotated: map[client.ObjectKey]bool{},
	}
	if config != nil {
		config = rest.CopyConfig(config)
		config.QPS = -1 // probesAtOnce sets the pace
		var err error
		if p.client, err = apiclient.New(config); err != nil {
			return nil, err
		}
		// These fail only for a config that the client has refused.
		p.lookups = cache.NewLookups(p.client, discovery.NewDiscoveryClientForConfigOrDie(config), metadata.NewForConfigOrDie(config))
	}
	return p, nil
}

// Plan tries each workload's next pod in a dry run, and plans its healing. It changes nothing.
// With a nil config it reaches no cluster, and only tells which manifests ask.
func Plan(ctx context.Context, config *rest.Config, request PreviewRequest) (*Preview, error) {
	p, err := newPreviewer(config, request)
	if err != nil {
		return nil, err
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
	p.Rules = rulesOf(p.requirements)
	p.webhooks = sync.OnceValues(func() ([]*admissionv1.MutatingWebhookConfiguration, error) { return listWebhooks(ctx, p.client) })
	p.exempting = sync.OnceValue(func() *model.Requirements { return p.readCalled(ctx) })
	all := p.evaluate()
	p.inParallel(ctx, "Probing", len(p.Workloads), func(i int) { p.forecast(ctx, p.Workloads[i]) })
	if p.Manifests == nil {
		p.planHealing(ctx, all)
	}
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	}
	return &p.Preview, nil
}

func (p *previewer) sortedWorkloads() []model.Ref {
	refs := p.cache.Workloads()
	slices.SortFunc(refs, func(a, b model.Ref) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
	})
	return refs
}

// evaluate judges every workload, and lists in Workloads those that will have a next pod.
func (p *previewer) evaluate() (all []*PreviewedWorkload) {
	for _, ref := range p.sortedWorkloads() {
		w := p.cache.Workload(ref)
		if w == nil || p.excluded(ref.Namespace) {
			continue
		}
		one := &PreviewedWorkload{
			WorkloadRef: WorkloadRef{w.APIVersion, w.Kind, ref.Namespace, w.Name}, In: &w.Namespace.Namespace,
			workload: compliance.Evaluate(p.requirements, w, model.StatusOf(p.reports[ref], w), nil),
		}
		if one.Object = p.owners[ref]; w.Current != nil {
			one.Object = p.owners[w.NextOwner().Ref]
		}
		if all = append(all, one); one.Object != nil {
			one.EmptyDirs = emptyDirs(ownerOf(one.Object).Template)
			p.Workloads = append(p.Workloads, one)
		} else if w.IsOperator() && len(one.workload.Results) > 0 {
			p.notef("%s in namespace %s has no pod template, so its next pod is not predicted.", text.Clean(w.String()), ref.Namespace)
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

func (p *previewer) inParallel(ctx context.Context, doing string, count int, do func(int)) {
	var mu sync.Mutex
	done := 0
	workqueue.ParallelizeUntil(ctx, probesAtOnce, count, func(i int) {
		do(i)
		mu.Lock()
		defer mu.Unlock()
		done++
		p.Progress("%s: %d of %d workloads", doing, done, count)
	})
}

func (p *previewer) notef(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}
