package controllers

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/discovery"
	eventsv1 "k8s.io/client-go/kubernetes/typed/events/v1"
	policyv1 "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/internal/cache"
	"github.com/sidecarguard/sidecarguard/controllers/internal/disrupt"
	"github.com/sidecarguard/sidecarguard/controllers/internal/limits"
	"github.com/sidecarguard/sidecarguard/controllers/internal/metrics"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/policy"
	"github.com/sidecarguard/sidecarguard/controllers/internal/probe"
	"github.com/sidecarguard/sidecarguard/controllers/internal/report"
	"github.com/sidecarguard/sidecarguard/controllers/internal/requirement"
	"github.com/sidecarguard/sidecarguard/controllers/internal/workload"
)

const (
	workloadWorkers, requirementWorkers = 12, 4
	// statusDelay gathers many workloads' changes into one write of a requirement's status.
	statusDelay = 250 * time.Millisecond
	// Evidence is short-lived, so it goes first; a pass over compliant workloads goes last.
	priorityUrgent, priorityIdle = 10, -100
)

// queues is where a leader's work arrives.
type queues struct {
	workloads    priorityqueue.PriorityQueue[model.Ref]
	requirements priorityqueue.PriorityQueue[string]
	// catalog holds a token while the catalog may have changed.
	catalog chan struct{}
	counts  *report.Counts
	limiter *limits.Limiter
}

func newQueues() *queues {
	q := &queues{workloads: newQueue[model.Ref]("workload"), requirements: newQueue[string]("requirement"), catalog: make(chan struct{}, 1)}
	q.counts, q.limiter = report.NewCounts(q.InjectorChanged), limits.NewLimiter()
	return q
}

func newQueue[T comparable](name string) priorityqueue.PriorityQueue[T] {
	return priorityqueue.New(name, func(o *priorityqueue.Opts[T]) {
		// The default grows to 16 minutes, which would outlast the outage that caused it.
		o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[T](50*time.Millisecond, 10*time.Second)
	})
}

func (q *queues) enqueue(ref model.Ref, urgent bool) {
	priority := priorityIdle
	if urgent {
		priority = priorityUrgent
	}
	q.workloads.AddWithOpts(priorityqueue.AddOpts{Priority: &priority}, ref)
}

func (q *queues) requirementChanged(name string) {
	q.requirements.Add(name)
	select {
	case q.catalog <- struct{}{}:
	default:
	}
}

// EvidenceChanged implements probe.Listener.
func (q *queues) EvidenceChanged(ref model.Ref) { q.enqueue(ref, true) }

// InjectorChanged implements probe.Listener.
func (q *queues) InjectorChanged(name string) { q.requirements.AddAfter(name, statusDelay) }

// lead does the controller's work for one term. All that it builds is dropped
// afterwards, so each term starts from the cluster's state alone.
func lead(ctx context.Context, config *rest.Config, c *caches, namespace string) error {
	log.FromContext(ctx).Info("Leading")
	defer log.FromContext(ctx).Info("No longer leading")
	defer metrics.Reset()
	writer, err := apiclient.New(config)
	if err != nil {
		return err
	}
	// These fail only for a config that newClient has refused.
	evictions, served, handler := policyv1.NewForConfigOrDie(config), discovery.NewDiscoveryClientForConfigOrDie(config), eventsv1.NewForConfigOrDie(config)

	group, ctx := errgroup.WithContext(ctx)
	broadcaster := events.NewBroadcaster(&events.EventSinkImpl{Interface: handler})
	defer broadcaster.Shutdown()
	if err := broadcaster.StartRecordingToSinkWithContext(ctx); err != nil {
		return fmt.Errorf("starting to record Events: %w", err)
	}

	q, checker := newQueues(), apiclient.NewAccessReviewer(writer)
	canaries := probe.NewCanaries(writer, c.inventory, namespace)
	runner := &probe.Runner{Client: writer, Requirements: c.catalog.Current, Canaries: canaries}
	probes, survey := probe.NewScheduler(ctx, runner.Run, c.catalog.Current, q), probe.NewSurvey(runner.Run, q)
	injectorChanged := func(name string) {
		probes.Signal(name)
		survey.Again(name)
	}
	services := cache.NewServices(writer, func(service v1alpha1.ServiceReference) {
		for _, r := range c.catalog.Current().Active {
			if named := r.Spec().Injector.Service; named != nil && *named == service {
				injectorChanged(r.Name)
			}
		}
	})
	defer services.Wait()
	runner.Services = services
	injection := policy.NewInjection(writer, served, checker, namespace, q.requirements.Add)
	workloads := &workload.Reconciler{
		Reader: writer, Cache: c.inventory, Requirements: c.catalog.Current, Probes: probes, Survey: survey,
		Reports:   &report.Writer{Client: writer, Reports: c.reports, Recorder: broadcaster.NewRecorder(writer.Scheme(), v1alpha1.ManagedBy)},
		Disruptor: &disrupt.Disruptor{Client: writer, Policy: evictions.RESTClient()},
		Access:    checker, Limiter: q.limiter, Counts: q.counts, Enqueue: q.enqueue,
	}
	requirements := &requirement.Reconciler{
		Client: writer, Requirements: c.requirements, Requirements: c.catalog.Current, Policies: policy.NewSyncer(writer, c.policies, injection),
		Counts: q.counts, Limiter: q.limiter, Probes: probes, Services: services, InjectorChanged: injectorChanged,
	}

	workloads.Resume()
	c.queues.Store(q)
	defer c.queues.Store(nil)
	c.policies.Announce(q.requirements.Add)
	for _, background := range []func(context.Context){
		canaries.Sweep, survey.Run, injection.Run,
		func(context.Context) { probes.Run() },
		func(ctx context.Context) { followCatalog(ctx, c, q, services, workloads) },
	} {
		group.Go(func() error {
			background(ctx)
			return nil
		})
	}
	group.Go(func() error {
		return work(ctx, "workload", model.Ref.Path, q.workloads, workloadWorkers, workloads)
	})
	group.Go(func() error {
		return work(ctx, "requirement", strings.Clone, q.requirements, requirementWorkers, requirements)
	})
	return group.Wait()
}

// followCatalog looks at everything whenever the requirements change, and once to begin with.
func followCatalog(ctx context.Context, c *caches, q *queues, services *cache.Services, workloads *workload.Reconciler) {
	var version uint64
	for {
		if current := c.catalog.Current(); current.Version != version {
			version = current.Version
			services.Follow(ctx, current)
			// Each policy names every requirement's injector namespace.
			for _, r := range c.requirements.All() {
				q.requirements.Add(r.Name)
			}
			workloads.Resync(ctx, current)
			// The counts are complete, so there is nothing for statusDelay to gather.
			for _, r := range current.Active {
				q.requirements.Add(r.Name)
			}
		}
		select {
		case <-q.catalog:
		case <-ctx.Done():
			return
		}
	}
}

func work[T comparable](ctx context.Context, name string, describe func(T) string, queue priorityqueue.PriorityQueue[T], workers int, reconciler reconcile.TypedReconciler[T]) error {
	logger := log.FromContext(ctx).WithValues("controller", name)
	c, err := controller.NewTypedUnmanaged(name, controller.TypedOptions[T]{
		Reconciler: reconciler, MaxConcurrentReconciles: workers, ReconciliationTimeout: time.Minute,
		SkipNameValidation: new(true), // each term uses the name again
		NewQueue:           func(string, workqueue.TypedRateLimiter[T]) workqueue.TypedRateLimitingInterface[T] { return queue },
		LogConstructor: func(item *T) logr.Logger {
			if item == nil {
				return logger
			}
			return logger.WithValues(name, describe(*item))
		},
	})
	if err != nil {
		return fmt.Errorf("making the %s controller: %w", name, err)
	}
	return c.Start(ctx)
}
