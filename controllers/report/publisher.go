package report

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	publishers = 2
	// A worker rests after a failure, so that a missing right costs few requests however many workloads there are.
	failureRest, failureRetry = 250 * time.Millisecond, 5 * time.Second
	// repairDelay bounds our writes against a party that keeps rewriting, and lets a watch catch up.
	repairDelay = time.Second
	// Bad news goes first, and what has failed before goes last.
	priorityBadNews, priorityRetry = 10, -10
)

var errNameTaken = errors.New("a Report of that name belongs to someone else")

// Publisher keeps an OpenReports Report beside each SidecarReport, for one term of
// leadership. It has its own queue and workers, so that nothing else waits for it.
type Publisher struct {
	Problems Problems

	client       client.Client
	sources      *Writer
	requirements *cache.Requirements
	published    *cache.Store[*openreports.Report]
	// listed is false while the Reports cannot be listed.
	listed atomic.Bool
}

// NewPublisher returns a publisher of what a writer writes.
func NewPublisher(c client.WithWatch, sources *Writer, requirements *cache.Requirements) *Publisher {
	p := &Publisher{client: c, sources: sources, requirements: requirements}
	p.published = cache.NewStore[*openreports.Report](retryingClient{c, p}, &openreports.ReportList{}, client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy})
	return p
}

// SetupWithManager adds the publisher to the manager of one term.
func (p *Publisher) SetupWithManager(mgr manager.Manager) error {
	return builder.TypedControllerManagedBy[model.Ref](mgr).
		Named("openreports").
		WithOptions(controller.TypedOptions[model.Ref]{MaxConcurrentReconciles: publishers}).
		WatchesRawSource(source.TypedFunc[model.Ref](p.watch)).
		Complete(p)
}

func (p *Publisher) watch(ctx context.Context, plain workqueue.TypedRateLimitingInterface[model.Ref]) error {
	queue, ok := plain.(priorityqueue.PriorityQueue[model.Ref])
	if !ok {
		return fmt.Errorf("the queue of Reports is a %T, which has no priorities", plain)
	}
	changed := func(report *v1alpha1.SidecarReport) {
		var options priorityqueue.AddOpts
		if violates(model.Condition(&report.Status, v1alpha1.ConditionCompliant)) {
			options.Priority = new(priorityBadNews)
		}
		queue.AddWithOpts(options, model.ReportedWorkload(report))
	}
	p.sources.Reports.Changed.Subscribe(ctx, changed)
	p.sources.deleted.Subscribe(ctx, changed)
	check := func(report *openreports.Report) {
		if report.Scope != nil {
			queue.AddAfter(scopeOf(report), repairDelay)
		}
	}
	p.published.Changed.Subscribe(ctx, check)
	p.published.Listed = func() {
		p.listed.Store(true)
		p.Problems.note(ctx, listing, nil)
		for _, report := range p.sources.Reports.All() {
			changed(report)
		}
		for _, report := range p.published.All() {
			check(report)
		}
	}
	go p.published.Run(ctx)
	return nil
}

// Reconcile brings one workload's Report up to date. Failures go to Problems, not into the log each time.
func (p *Publisher) Reconcile(ctx context.Context, workload model.Ref) (reconcile.Result, error) {
	var err error
	if p.listed.Load() { // or else the next list queues every workload
		err = p.publish(ctx, workload)
	}
	if apiclient.Stale(err) || apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return reconcile.Result{RequeueAfter: repairDelay}, nil // a watch is about to say why
	}
	p.Problems.note(ctx, "write the Report of "+workload.Path(), err)
	if err == nil {
		return reconcile.Result{}, nil
	}
	time.Sleep(failureRest)
	return reconcile.Result{RequeueAfter: failureRetry, Priority: new(priorityRetry)}, nil
}

func (p *Publisher) publish(ctx context.Context, workload model.Ref) error {
	key := cache.Key{Namespace: workload.Namespace, Name: openReportName(workload)}
	from, old := p.sources.Get(workload), p.published.Get(key)
	if from == nil || from.DeletionTimestamp != nil {
		return p.remove(ctx, old)
	}
	if !mayOwnReport(from) {
		return nil // the writer is about to annotate it
	}
	err := p.write(ctx, from, old)
	if apierrors.IsAlreadyExists(err) {
		// The watch sees only Reports with our label. This one has lost it, or never had it.
		old = &openreports.Report{}
		if err = p.client.Get(ctx, key, old); err == nil {
			err = p.write(ctx, from, old)
		}
	}
	return err
}

func (p *Publisher) write(ctx context.Context, from *v1alpha1.SidecarReport, old *openreports.Report) (err error) {
	report := openReport(from, p.requirements.Current(), old, time.Now())
	switch {
	case old == nil:
		err = p.client.Create(ctx, report)
	case !ours(old):
		return errNameTaken
	case equality.Semantic.DeepEqual(old, report):
		return nil
	default:
		if err = p.client.Update(ctx, report); apierrors.IsNotFound(err) {
			p.published.Deleted(old)
		} else if apiclient.Refused(err) || apiclient.WebhookUnreachable(err) {
			_ = p.remove(ctx, old) // no Report is better than one that says pass in an outage
		}
	}
	if err == nil {
		p.published.Wrote(report)
	}
	return err
}

// remove is quicker than the garbage collector, which may take a while to learn of a new kind.
func (p *Publisher) remove(ctx context.Context, report *openreports.Report) error {
	if report == nil || !ours(report) || report.DeletionTimestamp != nil {
		return nil
	}
	if err := p.client.Delete(ctx, report, client.Preconditions{UID: &report.UID}); client.IgnoreNotFound(err) != nil {
		return err
	}
	p.published.Deleted(report)
	return nil
}

// retryingClient waits for the CRD and the rights, where a reflector would fill the log.
type retryingClient struct {
	client.WithWatch
	publisher *Publisher
}

func (c retryingClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	for {
		err := c.WithWatch.List(ctx, list, options...)
		if err == nil || apierrors.IsResourceExpired(err) {
			return err
		}
		c.publisher.listed.Store(false)
		c.publisher.Problems.note(ctx, listing, err)
		select {
		case <-time.After(failureRetry):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c retryingClient) Watch(ctx context.Context, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	events, err := c.WithWatch.Watch(ctx, list, options...)
	if err == nil || apierrors.IsForbidden(err) { // a list meets any other failure too
		c.publisher.Problems.note(ctx, "watch Reports", err)
	}
	return events, err
}
