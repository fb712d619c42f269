package workload

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/limits"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/observed"
	"github.com/sidecarguard/sidecarguard/controllers/report"
)

// clients is all that a pass reads or changes beyond itself. The model test puts a model of Kubernetes behind them.
type clients struct {
	now       func() time.Time
	reader    reader
	prober    prober
	reports   reportWriter
	disruptor disruptor
	counts    *report.Counts
	limiter   *limits.Limiter
	// turnHasCome queues a workload that has waited for a limit.
	turnHasCome func(model.Ref)
	// mayWrite tells whether a report is to be written now. If not, the workload is queued when it is.
	mayWrite func(model.Ref, report.News) bool
}

type reader interface {
	lookups(ctx context.Context, w *model.Workload, fresh bool) heal.Lookups
	readLive(ctx context.Context, cached *compliance.Workload, attempt *v1alpha1.HealingAttempt) (liveRead, error)
}

type prober interface {
	Want(model.Ref, []model.ProbeRequest)
	See(model.Ref, []injector.Sighting) (skips map[string]model.Diagnosis)
}

type reportWriter interface {
	Write(ctx context.Context, w *model.Workload, old *v1alpha1.SidecarReport, status *v1alpha1.SidecarReportStatus) (*v1alpha1.SidecarReport, error)
	Delete(context.Context, *v1alpha1.SidecarReport) error
}

type disruptor interface {
	Apply(context.Context, *model.Workload, *v1alpha1.HealingAttempt) model.Applied
	TakeBack(ctx context.Context, owner *model.Owner, formerStamp string) error
	Wake(ctx context.Context, owner *model.Owner, requirements []string, now time.Time) error
}

// pass is one reconcile of one workload.
type pass struct {
	*clients
	// stored is the report as the API server has it, or nil.
	stored *v1alpha1.SidecarReport
	input  heal.Input
	result heal.Result
	// skips says, by requirement, why its injector skips the workload.
	skips map[string]model.Diagnosis
}

// run decides, and does what was decided. Even after an error, result.State is the state to keep.
func (p *pass) run(ctx context.Context) (requeueAt time.Time, err error) {
	w := p.input.Workload
	if err := p.decide(ctx); err != nil {
		p.result.State = p.input.State
		return time.Time{}, err
	}
	wakeErr := p.wake(ctx)
	if p.result.Action != nil {
		err = p.disrupt(ctx)
		return p.now().Add(staleRetry), errors.Join(err, wakeErr)
	}
	err = p.report(ctx)
	if err == nil && p.result.TakeBack != nil && !p.result.ReportLater {
		err = p.disruptor.TakeBack(ctx, w.Root, *p.result.TakeBack)
	}
	return p.result.RequeueAt, errors.Join(err, wakeErr)
}

// decide also sets the probes going that the decision calls for.
func (p *pass) decide(ctx context.Context) (err error) {
	w := p.input.Workload
	p.result, err = heal.Resolve(&p.input, p.reader.lookups(ctx, w.Workload, p.input.Confirming))
	if err != nil {
		return err
	}
	p.skips = p.prober.See(w.Ref, sightingsOf(p.input, p.result))
	p.prober.Want(w.Ref, p.result.Probes)
	p.counts.SetVerifications(w.Ref, w.Requirements(), p.result.Verifications)
	return nil
}

func (p *pass) wake(ctx context.Context) error {
	for _, blocked := range p.result.Blocked {
		if !blocked.Wake {
			continue
		}
		if err := p.disruptor.Wake(ctx, blocked.Owner, blocked.For, p.input.Now); err != nil {
			p.result = p.result.AfterFailedWake(p.input.State, err, apiclient.RefusedByRule(err))
			return err
		}
	}
	return nil
}

// disrupt decides again on what the API server holds now, reserves a slot, records the attempt, and only then acts.
func (p *pass) disrupt(ctx context.Context) error {
	if confirmed, err := p.confirm(ctx); !confirmed {
		return err
	}
	live, now, action := p.input.Workload.Workload, p.input.Now, p.result.Action
	if action == nil {
		return p.report(ctx)
	}
	if !p.limiter.Reserve(live.Ref, &action.Booking, now) {
		return nil
	}
	if err := p.report(ctx); err != nil {
		// A report that can never be written must not keep its slots.
		p.limiter.Refund(live.Ref, &action.Attempt)
		p.observe(live.Ref, new(p.result.After(model.Applied{}, now).Record), model.SlotUse{})
		return err
	}

	timely, cancel := context.WithDeadline(ctx, action.Deadline)
	defer cancel()
	applied := p.disruptor.Apply(timely, live, &action.Attempt)
	p.result = p.result.After(applied, p.now())
	if applied.Uncertain {
		return fmt.Errorf("disrupting %s: %w", live.Ref, applied.Error)
	}
	if applied.Count == 0 { // where only some pods went, the report corrects the pace
		p.limiter.Refund(live.Ref, &action.Attempt)
	}
	return p.report(ctx)
}

// confirm decides again on a live read, and once more if that decision needs another read.
func (p *pass) confirm(ctx context.Context) (bool, error) {
	in, failure := &p.input, errors.New("it changed between one read and the next")
	for range 2 {
		live, err := p.reader.readLive(ctx, in.Workload, &p.result.Action.Attempt)
		if err != nil {
			failure = err
			break
		}
		if live.workload == nil {
			return false, nil
		}
		live.workload.Quotas = p.limiter.Room(in.Workload.Ref.Namespace, live.workload.Quotas, p.now())
		in.Workload = compliance.Evaluate(in.Workload.Requirements(), live.workload, in.Report, in.Probes)
		in.Now, in.State, in.Pause, in.Confirming = p.now(), p.result.State, live.pause, true
		in.Found = in.Before(p.result.Action)
		if err := errors.Join(p.decide(ctx), p.wake(ctx)); err != nil {
			return false, err
		}
		if action := p.result.Action; action == nil || live.suffices(&action.Attempt) {
			return true, nil
		}
	}
	// This may last, and the report must not stay green meanwhile.
	in.ReadError, in.ReadDenied = failure.Error(), apiclient.Denied(failure)
	return false, errors.Join(failure, p.decide(ctx), p.report(ctx))
}

// report writes the report, and tells the counts and the limiter.
func (p *pass) report(ctx context.Context) error {
	w := p.input.Workload
	if p.result.ReportLater {
		return nil
	}
	earlier := model.StatusOf(p.stored, w.Workload)
	status := statusOf(p.input, p.result, p.skips, earlier)
	if status == nil || p.result.Gone {
		if w.Transient() && slices.ContainsFunc(w.Pods, observed.Wanted) {
			p.counts.Mended(w.Ref)
		}
		return p.drop(ctx, w.Ref, p.stored)
	}
	p.counts.Set(w.Ref, status)
	if !p.result.OnlyProgress && p.mayWrite(w.Ref, report.NewsIn(status, earlier)) {
		written, err := p.reports.Write(ctx, w.Workload, p.stored, status)
		if err != nil {
			return err
		}
		p.stored = written
	}
	p.observe(w.Ref, &status.Healing, p.result.SlotUse)
	return nil
}

func sightingsOf(in heal.Input, result heal.Result) []injector.Sighting {
	return injector.SightingsOf(observed.Facts{Workload: in.Workload, Report: in.Report, Probes: in.Probes}, result.Blocked, result.Probes)
}

func statusOf(in heal.Input, result heal.Result, skips map[string]model.Diagnosis, earlier *v1alpha1.SidecarReportStatus) *v1alpha1.SidecarReportStatus {
	return report.Status(report.Findings{
		Workload: in.Workload, Blocked: result.Blocked, GiveWay: result.GiveWay, WantedPods: result.WantedPods,
		Healing: result.Healing, Request: result.Request, Record: result.Record, Unhealthy: result.Unhealthy, Probes: in.Probes, Injectors: in.Injectors, Skips: skips,
	}, earlier, in.Now)
}

func (c *clients) observe(ref model.Ref, record *v1alpha1.HealingRecord, use model.SlotUse) {
	for _, next := range c.limiter.Observe(ref, record, use, c.now()) {
		c.turnHasCome(next)
	}
}

// drop is for a workload that should have no report.
func (c *clients) drop(ctx context.Context, ref model.Ref, old *v1alpha1.SidecarReport) error {
	c.counts.Set(ref, nil)
	c.observe(ref, nil, model.SlotUse{})
	if old == nil || old.DeletionTimestamp != nil {
		return nil
	}
	return c.reports.Delete(ctx, old)
}
