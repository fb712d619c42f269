package controllers

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	policyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlconfig "sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/disrupt"
	"github.com/sidecarguard/sidecarguard/controllers/dryrun"
	"github.com/sidecarguard/sidecarguard/controllers/limits"
	"github.com/sidecarguard/sidecarguard/controllers/metrics"
	"github.com/sidecarguard/sidecarguard/controllers/policy"
	"github.com/sidecarguard/sidecarguard/controllers/probe"
	"github.com/sidecarguard/sidecarguard/controllers/report"
	"github.com/sidecarguard/sidecarguard/controllers/requirement"
	"github.com/sidecarguard/sidecarguard/controllers/workload"
)

// lead does the controller's work for one term. All that it builds is dropped
// afterwards, so each term starts from the cluster's state alone.
func lead(ctx context.Context, config *rest.Config, c *caches, options Options) error {
	logger := log.FromContext(ctx)
	logger.Info("Leading")
	defer logger.Info("No longer leading")
	defer metrics.Reset()
	writer, err := apiclient.New(config)
	if err != nil {
		return err
	}
	// The election, the caches and both servers outlive a term, so the manager has none of them.
	mgr, err := manager.New(config, manager.Options{
		Scheme:                  apiclient.Scheme(),
		MapperProvider:          func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return apiclient.Mapper(), nil },
		Metrics:                 metricsserver.Options{BindAddress: noServer},
		Logger:                  logger,
		BaseContext:             func() context.Context { return context.WithoutCancel(ctx) },
		GracefulShutdownTimeout: new(time.Duration(-1)), // the lease is given up only once all work has stopped
		Controller:              ctrlconfig.Controller{SkipNameValidation: new(true), UsePriorityQueue: new(true), ReconciliationTimeout: time.Minute},
	})
	if err != nil {
		return fmt.Errorf("making the manager: %w", err)
	}
	if err := setUp(ctx, mgr, writer, c, options); err != nil {
		return fmt.Errorf("setting up the controllers: %w", err)
	}
	return mgr.Start(ctx)
}

func setUp(ctx context.Context, mgr manager.Manager, writer client.WithWatch, c *caches, options Options) error {
	// These fail only for a config that the manager has refused.
	evictions, served := policyv1.NewForConfigOrDie(mgr.GetConfig()), discovery.NewDiscoveryClientForConfigOrDie(mgr.GetConfig())
	namespace, recorder := options.Scope.ControllerNamespace, mgr.GetEventRecorder(v1alpha1.ManagedBy)

	access, counts, limiter := apiclient.NewAccessReviewer(writer), report.NewCounts(), limits.NewLimiter(func() int {
		return limits.ClusterLimit(options.MaxConcurrentWorkloads, c.requirements.Current())
	})
	services := &cache.Services{Client: writer, Requirements: c.requirements}
	canaries := dryrun.NewCanaries(writer, c.workloads, namespace, options.CanaryImage)
	runner := &dryrun.Runner{
		Client: writer, Cache: c.workloads, Requirements: c.requirements.Current,
		Canaries: canaries, Webhooks: c.webhooks, Services: services, Handshakes: dryrun.NewHandshakes(inCluster(mgr.GetConfig())),
	}
	refusals := cache.NewRefusals(writer, c.workloads)
	prober := probe.NewProber(ctx, runner.Run, c.requirements.Current)
	injection := policy.NewInjection(writer, served, access, namespace)

	workloads := &workload.Reconciler{
		Reader: apiclient.Pooling(writer), Cache: c.workloads, Requirements: c.requirements, Services: services, Refusals: refusals,
		Lookups:   cache.NewLookups(writer, served, metadata.NewForConfigOrDie(mgr.GetConfig())),
		Reports:   &report.Writer{Client: writer, Reports: c.reports, Recorder: recorder, Published: options.OpenReports},
		Disruptor: &disrupt.Disruptor{Client: writer, Policy: evictions.RESTClient(), Access: access},
		Counts:    counts, Prober: prober, Access: access, Limiter: limiter,
	}
	requirements := &requirement.Reconciler{
		Client: writer, Requirements: c.requirements, Services: services, Policies: policy.NewSyncer(writer, access, c.policies, injection),
		Counts: counts, Limiter: limiter, Prober: prober, Cache: c.workloads, Webhooks: c.webhooks, AdmissionDisabled: c.admissionDisabled,
		Controller: v1alpha1.ControllerStatus{Namespace: namespace, LeaderElection: options.LeaderElect, Build: options.Build}, Recorder: recorder,
		Certificates: dryrun.NewServedCertificates(ctx, inCluster(mgr.GetConfig())),
	}
	if options.WorkloadMetrics {
		if err := mgr.Add(metrics.WorkloadProblems(c.reports.All)); err != nil {
			return err
		}
	}
	if options.OpenReports {
		publisher := report.NewPublisher(writer, workloads.Reports, c.requirements)
		requirements.OpenReports = &publisher.Problems
		if err := publisher.SetupWithManager(mgr); err != nil {
			return err
		}
	}
	return errors.Join(
		workloads.SetupWithManager(mgr), requirements.SetupWithManager(mgr),
		mgr.Add(services), mgr.Add(refusals), mgr.Add(canaries), mgr.Add(prober), mgr.Add(injection),
		mgr.Add(metrics.Holds(func() map[string]int { return c.workloads.CountHolds(namespace, time.Now()) })),
	)
}

// inCluster tells whether the controller runs as a pod of the cluster, where the names of its Services resolve.
func inCluster(config *rest.Config) bool {
	return config.BearerTokenFile == "/var/run/secrets/kubernetes.io/serviceaccount/token"
}
