// Package requirement is the controller of SidecarRequirements: their policies, status and gauges.
package requirement

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/dryrun"
	"github.com/sidecarguard/sidecarguard/controllers/limits"
	"github.com/sidecarguard/sidecarguard/controllers/metrics"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/policy"
	"github.com/sidecarguard/sidecarguard/controllers/probe"
	"github.com/sidecarguard/sidecarguard/controllers/report"
	"github.com/sidecarguard/sidecarguard/controllers/text"
)

// staleRetry is the wait after finding that a cache is behind.
const staleRetry = 100 * time.Millisecond

// Reconciler looks after all requirements for one term of leadership.
type Reconciler struct {
	Client       client.Client
	Requirements *cache.Requirements
	Services     *cache.Services
	Policies     *policy.Syncer
	Counts       *report.Counts
	Limiter      *limits.Limiter
	Prober       *probe.Prober
	Cache        *cache.Cache
	Webhooks     *cache.Webhooks
	Certificates *dryrun.ServedCertificates
	// AdmissionDisabled has the namespaces under the emergency label.
	AdmissionDisabled *cache.Store[*corev1.Namespace]
	Controller        v1alpha1.ControllerStatus
	Recorder          events.EventRecorder
	// OpenReports is nil unless they are published.
	OpenReports *report.Problems

	// hadEndpoints has the requirements whose Service has had a ready endpoint in this term.
	hadEndpoints sync.Map
	// written has each one's latest statusWrite.
	written       sync.Map
	finishedKnown atomic.Bool

	relisting relisting
}

// Reconcile keeps one requirement's policies and status, or sweeps up after it.
func (r *Reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	object, c := r.Requirements.Get(cache.Key{Name: name}), r.Requirements.Current()
	if object == nil || object.DeletionTimestamp != nil {
		metrics.Forget(name)
		r.hadEndpoints.Delete(name)
		r.written.Delete(name)
		r.Counts.ForgetHits(name, time.Now(), time.Now())
		r.Limiter.Forget(name)
		return reconcile.Result{}, r.Policies.Remove(ctx, name)
	}
	f := facts{Requirement: c.Get(name), all: c, finishedKnown: r.finishedKnown.Load()}
	if f.Requirement == nil || f.UID != object.UID || f.Generation != object.Generation {
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	}
	wasReady := wasInForce(object)
	var syncErr error
	f.ready, syncErr = r.Policies.Sync(ctx, f.Requirement, r.admitted(c, name), wasReady)
	switch {
	case apiclient.Stale(syncErr):
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	case syncErr != nil && wasReady:
		return reconcile.Result{}, syncErr // a failed call is no sign that the policy has gone
	case syncErr != nil:
		f.ready = policy.Outcome{Reason: v1alpha1.ReasonPending, Message: "The policy could not be written yet: " + text.Quote(syncErr.Error()) + "."}
	}
	if !wasReady && f.ready.Applied && f.ready.Reason != v1alpha1.ReasonPending && object.Spec.Inject != nil {
		r.Prober.Signal(name) // an injection of our own has come into force
	}
	if f.Rule() != nil {
		f.accountsForbidden = f.Rule().ReadsAccount() && c.AccountWatch.Forbidden
		f.summary, f.judged = r.Counts.Summary(f.Requirement)
		f.ready.RequeueAt = model.Sooner(f.ready.RequeueAt, r.watchInjector(&f))
		if f.judged && (f.Verifying() || len(f.ended()) > 0) {
			f.verification, f.verificationWhole = r.Counts.Verification(name, c, f.injector.WebhookSince)
		}
	}
	if overdue := r.relisting.overdueAt(c, time.Now()); time.Now().Before(overdue) {
		f.ready.RequeueAt = model.Sooner(f.ready.RequeueAt, overdue)
	} else {
		f.relisting = !overdue.IsZero()
	}
	status := nextStatus(object, f, time.Now())
	status.Controller = r.controllerStatus(object.Status.Controller)
	// It outlasts the report that shows it, which users are told to delete.
	status.HealingFailedAt = model.Timestamp(model.Later(model.TimeOf(status.HealingFailedAt), r.Limiter.FailedAt(name)))
	recorded := r.countOutages(&object.Status, &status, f)
	export(name, &status, f)
	exportInjector(name, &status, f)
	f.ready.RequeueAt = model.Sooner(f.ready.RequeueAt, r.exportStop(name))
	if due := r.lastWrite(name).at.Add(progressDelay); time.Now().Before(due) && f.onlyProgress(&object.Status, &status) {
		status, f.ready.RequeueAt = object.Status, model.Sooner(f.ready.RequeueAt, due)
	}
	err := r.write(ctx, object, status)
	if err == nil {
		recorded()
	}
	switch {
	case apiclient.Stale(err):
		return reconcile.Result{RequeueAfter: staleRetry}, nil
	case err != nil || syncErr != nil || f.ready.RequeueAt.IsZero():
		return reconcile.Result{}, errors.Join(syncErr, err)
	}
	return reconcile.Result{RequeueAfter: max(time.Until(f.ready.RequeueAt), time.Millisecond)}, nil
}

// maxLetThrough keeps a policy far below the size of an object. Each owner that has its pods makes room for the next.
const maxLetThrough = 5000

func (r *Reconciler) admitted(c *model.Requirements, name string) policy.Admitted {
	owners := slices.Concat(slices.Collect(maps.Values(r.Counts.LetThrough(name)))...)
	slices.Sort(owners)
	return policy.Admitted{Exempt: c.ExemptionsWith(c.Ended(name).List()), LetThrough: owners[:min(len(owners), maxLetThrough)]}
}

// controllerStatus keeps the problem that the last leader left, until this one has looked.
func (r *Reconciler) controllerStatus(earlier v1alpha1.ControllerStatus) v1alpha1.ControllerStatus {
	status, known := r.Controller, true
	status.HoldPlaces = r.Cache.HoldPlaces()
	if r.OpenReports != nil {
		status.OpenReportsProblem, known = r.OpenReports.Current()
	}
	if !known {
		status.OpenReportsProblem = earlier.OpenReportsProblem
	}
	return status
}

type statusWrite struct {
	resourceVersion string
	at              time.Time
}

func (r *Reconciler) lastWrite(name string) statusWrite {
	stored, _ := r.written.Load(name)
	last, _ := stored.(statusWrite)
	return last
}

func (r *Reconciler) write(ctx context.Context, object *v1alpha1.SidecarRequirement, status v1alpha1.SidecarRequirementStatus) error {
	if equality.Semantic.DeepEqual(object.Status, status) {
		return nil
	}
	next := object.DeepCopy()
	next.Status = status
	if err := r.Client.Status().Update(ctx, next); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("writing the status: %w", err))
	}
	r.written.Store(next.Name, statusWrite{next.ResourceVersion, time.Now()})
	r.Requirements.Wrote(next)
	r.announceRefusing(ctx, &object.Status, next)
	return nil
}

// relistGrace spares every requirement two writes of its status, where a new list is quick.
const relistGrace = 5 * time.Second

// relisting times the pause in which pods are listed again, and no workload is judged.
type relisting struct {
	mu    sync.Mutex
	since time.Time
}

// overdueAt is when the counts can no longer be believed, or zero if there is no pause.
func (r *relisting) overdueAt(c *model.Requirements, now time.Time) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !c.AwaitsList() {
		r.since = time.Time{}
		return time.Time{}
	}
	if r.since.IsZero() {
		r.since = now
	}
	return r.since.Add(relistGrace)
}
