package controllers

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/cache/trim"
	"github.com/sidecarguard/sidecarguard/controllers/leader"
	"github.com/sidecarguard/sidecarguard/controllers/policy"
)

// Options configures the controller.
type Options struct {
	// Scope must name the controller's namespace.
	Scope       cel.Scope
	Build       v1alpha1.Build
	LeaderElect bool
	// MaxConcurrentWorkloads limits healing across requirements. Zero is the largest of their own limits.
	MaxConcurrentWorkloads int
	// CanaryImage, if set, is the image of every canary.
	CanaryImage string
	// OpenReports publishes each SidecarReport as an OpenReports Report too.
	OpenReports bool
	// MetricsAddress and HealthAddress are host:port, or "0" for no server.
	MetricsAddress, HealthAddress string
	// MetricsSecure serves metrics over HTTPS, to callers that the API server authorises.
	MetricsSecure bool
	// WorkloadMetrics adds series that name the workloads in trouble.
	WorkloadMetrics bool
}

// Run runs the controller until the context ends. It outlasts any outage of the API server.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	if options.Scope.ControllerNamespace == "" {
		return errors.New("the controller's namespace is not known, so it could not keep its policies from blocking itself")
	}
	config = rest.CopyConfig(config)
	config.QPS = -1 // the API server's own flow control, and our bounded workers, set the pace
	// Inside a cluster, gzip costs both ends more time than it saves, as Kubernetes' own controllers find.
	config.DisableCompression = true
	reading := rest.CopyConfig(config)
	reading.Wrap(apiclient.NarrowWindows)
	if err := apiclient.BulkPages(reading); err != nil {
		return err
	}
	reading.Wrap(trim.Transport)
	reader, err := apiclient.New(reading)
	if err != nil {
		return err
	}
	c := newCaches(ctx, reader, options.Scope)
	run := func(ctx context.Context, lead func(context.Context) error) error { return lead(ctx) }
	writing := rest.CopyConfig(config)
	if options.LeaderElect {
		election, err := leader.New(config, options.Scope.ControllerNamespace, options.Build)
		if err != nil {
			return err
		}
		writing.Wrap(election.Fence)
		run = election.Run
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serveHealth(ctx, options.HealthAddress, c.synced) })
	group.Go(func() error { return serveMetrics(ctx, config, options) })
	for _, reflector := range c.reflectors {
		group.Go(func() error {
			reflector.Run(ctx)
			return nil
		})
	}
	group.Go(func() error {
		// A replica that cannot see the cluster must not take the lease from one that can.
		if !cache.AwaitSynced(ctx, c.reflectors...) {
			return nil
		}
		log.FromContext(ctx).Info("Caches are warm")
		return run(ctx, func(ctx context.Context) error { return lead(ctx, writing, c, options) })
	})
	return group.Wait()
}

// caches is what every replica keeps, leading or not.
type caches struct {
	workloads    *cache.Cache
	requirements *cache.Requirements
	reports      *cache.Store[*v1alpha1.SidecarReport]
	policies     policy.Stores
	webhooks     *cache.Webhooks
	// admissionDisabled has the namespaces under the emergency label.
	admissionDisabled *cache.Store[*corev1.Namespace]
	reflectors        []cache.Runner
}

func newCaches(ctx context.Context, reader client.WithWatch, scope cel.Scope) *caches {
	c := &caches{
		workloads:    cache.New(),
		requirements: cache.NewRequirements(ctx, reader, scope),
		reports:      cache.NewStore[*v1alpha1.SidecarReport](reader, &v1alpha1.SidecarReportList{}),
		policies:     policy.NewStores(reader),
		webhooks:     cache.NewWebhooks(reader),
		admissionDisabled: cache.NewStore[*corev1.Namespace](reader, &corev1.NamespaceList{},
			client.MatchingLabels{v1alpha1.LabelAdmission: v1alpha1.LabelAdmissionDisabled}),
	}
	c.reflectors = append(c.workloads.Reflectors(reader, c.requirements), c.requirements, c.reports, c.policies.Policies, c.policies.Bindings, c.webhooks, c.admissionDisabled,
		cache.NewCalled(reader, c.requirements), &cache.Accounts{Client: reader, Requirements: c.requirements, Cache: c.workloads})
	return c
}

func (c *caches) synced() bool { return cache.AllSynced(c.reflectors...) }
