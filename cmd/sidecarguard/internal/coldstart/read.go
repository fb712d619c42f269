package coldstart

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cluster"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/terminal"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const readsAtOnce = 8

// Cluster is what was read of one.
type Cluster struct {
	mutating []*admissionv1.MutatingWebhookConfiguration
	// webhooks has those that a cold start may meet, in the order of their calls.
	webhooks []diagnose.Webhook
	services map[types.NamespacedName]*service
	// ownAccounts tells that each of Kubernetes' controllers calls under its own ServiceAccount.
	ownAccounts bool
	parts       []*part
}

// service is one that a webhook names, or else the reason why it could not be read.
type service struct {
	corev1.Service
	err error
}

// part is the workloads of one namespace, or of all.
type part struct {
	*cluster.Snapshot
	// newest has one whole pod of each controller.
	newest map[types.UID]livePod
	// hasNodes tells that some pod is on a node.
	hasNodes bool
}

type livePod struct {
	cluster.Packed
	created int64
}

// pod is nil if there is none.
func (l livePod) pod() *corev1.Pod {
	pod, _ := l.Unpack().(*corev1.Pod)
	return pod
}

// Read loads the snapshot, and reads the webhooks and their Services.
func Read(ctx context.Context, snapshot *cluster.Snapshot, requirements []*v1alpha1.SidecarRequirement) (*Cluster, error) {
	c, err := readWebhooks(ctx, snapshot.Client, requirements)
	if err != nil {
		return nil, err
	}
	return c, c.load(ctx, snapshot)
}

// Cycles finds a cluster's cycles, and reads only the namespaces that one can run through. A missing right fails it.
// Its changes are weighed without the other namespaces, so they are not for showing.
func Cycles(ctx context.Context, reader client.Client, installed cluster.Installed) ([]Cycle, error) {
	c, err := readWebhooks(ctx, reader, installed.Requirements)
	if err != nil || len(c.services) == 0 || !slices.ContainsFunc(c.webhooks, func(w diagnose.Webhook) bool { return !w.FailsOpen() }) {
		return nil, err
	}
	namespaces := sets.New(metav1.NamespaceSystem)
	for name, s := range c.services {
		if apierrors.IsForbidden(s.err) {
			return nil, s.err
		}
		namespaces.Insert(name.Namespace)
	}
	for _, r := range installed.Requirements {
		for _, d := range r.Spec.Injector.DependsOn {
			namespaces.Insert(d.Namespace)
		}
	}
	var snapshots []*cluster.Snapshot
	for _, name := range sets.List(namespaces) {
		snapshots = append(snapshots, cluster.NewSnapshot(reader, name, terminal.NewProgress(io.Discard)))
	}
	if err := c.load(ctx, snapshots...); err != nil {
		return nil, err
	}
	if err := c.gap(); err != nil {
		return nil, err
	}
	scope := installed.Scope(cel.DefaultExcludedNamespaces())
	cycles, _ := newScene(c, Guard{
		Installed: installed, Requirements: model.CompileRequirements(installed.Requirements, scope, nil), Presets: model.CompileRequirements(nil, scope, nil),
	}).cycles()
	return cycles, nil
}

func readWebhooks(ctx context.Context, reader client.Reader, requirements []*v1alpha1.SidecarRequirement) (*Cluster, error) {
	mutating, err := cluster.ListWebhooks(ctx, reader)
	if err != nil {
		return nil, fmt.Errorf("listing MutatingWebhookConfigurations: %w", err)
	}
	c := &Cluster{mutating: mutating, webhooks: diagnose.AllWebhooks(mutating), services: map[types.NamespacedName]*service{}}
	err = apiclient.Each(ctx, reader, &admissionv1.ValidatingWebhookConfigurationList{}, func(configuration *admissionv1.ValidatingWebhookConfiguration) {
		c.webhooks = append(c.webhooks, diagnose.ValidatingWebhooks(configuration)...)
	})
	if err != nil {
		return nil, fmt.Errorf("listing ValidatingWebhookConfigurations: %w", err)
	}
	c.webhooks = slices.DeleteFunc(c.webhooks, func(w diagnose.Webhook) bool { return !mayBeMet(w) })
	for i, w := range c.webhooks {
		c.webhooks[i] = withService(w, requirements)
		if name := c.webhooks[i].Service(); name.Name != "" {
			c.services[name] = &service{}
		}
	}
	return c, c.readServices(ctx, reader)
}

// withService believes a requirement that names both a configuration and the Service behind its URL.
func withService(w diagnose.Webhook, requirements []*v1alpha1.SidecarRequirement) diagnose.Webhook {
	for _, r := range requirements {
		if i := r.Spec.Injector; !w.Validating && w.Service().Name == "" && i.WebhookConfiguration == w.Configuration && i.Service != nil {
			w.MutatingWebhook = w.DeepCopy()
			w.ClientConfig.Service = &admissionv1.ServiceReference{Namespace: i.Service.Namespace, Name: i.Service.Name}
		}
	}
	return w
}

func (c *Cluster) readServices(ctx context.Context, reader client.Reader) error {
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for _, name := range slices.Collect(maps.Keys(c.services)) {
		group.Go(func() error {
			s := c.services[name]
			if s.err = reader.Get(ctx, name, &s.Service); s.err != nil && !apierrors.IsNotFound(s.err) && !apierrors.IsForbidden(s.err) {
				return fmt.Errorf("reading Service %s: %w", name, s.err)
			}
			return nil
		})
	}
	if slices.ContainsFunc(c.webhooks, func(w diagnose.Webhook) bool { return len(w.MatchConditions) > 0 }) {
		// Kubernetes makes this account only under --use-service-account-credentials. Any error leaves the callers unknown.
		c.ownAccounts = reader.Get(ctx, client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: accountOf[model.KindReplicaSet.Kind]}, &corev1.ServiceAccount{}) == nil
	}
	return group.Wait()
}

func (c *Cluster) load(ctx context.Context, snapshots ...*cluster.Snapshot) error {
	var group errgroup.Group
	group.SetLimit(readsAtOnce)
	for _, snapshot := range snapshots {
		p := &part{Snapshot: snapshot, newest: map[types.UID]livePod{}}
		c.parts = append(c.parts, p)
		group.Go(func() error {
			// A Service or a dependency may name a namespace that is gone.
			return client.IgnoreNotFound(p.Load(ctx, p.keep))
		})
	}
	return group.Wait()
}

func (p *part) keep(pod *corev1.Pod) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || model.HasFinished(pod) {
		return
	}
	p.hasNodes = p.hasNodes || pod.Spec.NodeName != ""
	if kept := p.newest[owner.UID]; kept.Empty() || kept.created < pod.CreationTimestamp.Unix() {
		p.newest[owner.UID] = livePod{cluster.Pack(pod), pod.CreationTimestamp.Unix()}
	}
}

// gap tells that some workloads were not read.
func (c *Cluster) gap() error {
	for _, p := range c.parts {
		if p.Gap != nil {
			return p.Gap
		}
	}
	return nil
}
