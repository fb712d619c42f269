package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/internal/cache"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/disrupt"
	"github.com/sidecarguard/sidecarguard/controllers/internal/heal"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

const (
	// actionDeadline is how long after its evidence a disruption may still be sent.
	actionDeadline = 8 * time.Second
	// readGrace is what the live read may take of that. Without it, a slow API server would outlast every probe.
	readGrace = 4 * time.Second
)

// disrupt makes a decided disruption: it decides again on what the API server
// holds now, records the attempt, and only then acts. If the second decision is
// to do nothing, it is left in the look, and done is false.
func (r *Reconciler) disrupt(ctx context.Context, l *look) (done bool, err error) {
	if current, err := r.refresh(ctx, l); err != nil || !current {
		return true, err
	}
	l.situation.Grace = readGrace
	if l.decision = heal.Decide(l.situation); l.decision.Action == nil {
		l.decision.RequeueAt = model.Sooner(l.decision.RequeueAt, l.situation.Now.Add(4*staleRetry))
		return false, nil
	}
	s, d, action := &l.situation, &l.decision, l.decision.Action
	if !r.Limiter.Reserve(action.By, s.Ref, &action.Attempt, s.Now) {
		return true, nil
	}
	r.followUp(l)
	before := d.Record
	d.Record, d.Awaiting = heal.WithAttempt(before, action.Attempt, s.Current.TemplateHash), time.Time{}
	if _, err := r.publish(ctx, l); err != nil {
		r.Limiter.Refund(s.Ref, &action.Attempt)
		return true, err
	}
	r.Probes.Spend(s.Ref, action.Evidence)

	timely, cancel := context.WithDeadline(ctx, s.Evidence[action.Evidence].Ended.Add(actionDeadline))
	defer cancel()
	made, err := r.Disruptor.Apply(timely, s.Workload.Workload, &action.Attempt)
	switch {
	case err == nil:
		l.rebuffs, l.rebuffed = nil, 0
		// After a restart this records its generation, since an owner may revert it before our watch shows it.
		d.Record = heal.WithAttempt(before, action.Attempt, s.Current.TemplateHash)
		_, err = r.publish(ctx, l)
		return true, err
	case !disrupt.Certain(err):
		// The attempt stays pending, and is settled by what becomes of the pods. If nothing does, the report says why.
		l.rebuff(action.Attempt.Action, err, heal.EffectPatience)
		return true, fmt.Errorf("disrupting %s: %w", s.Ref, err)
	}
	return true, r.retract(ctx, l, before, made, err)
}

// refresh replaces the situation's workload by a live read. It returns false if
// the workload, its namespace or a requirement is not what the evidence was gathered under.
func (r *Reconciler) refresh(ctx context.Context, l *look) (current bool, err error) {
	s := &l.situation
	for _, name := range l.decision.Action.Attempt.Requirements {
		var live v1alpha1.SidecarRequirement
		if err := r.Reader.Get(ctx, client.ObjectKey{Name: name}, &live); err != nil {
			return false, client.IgnoreNotFound(err)
		}
		if known := s.Requirements().Get(name); live.UID != known.UID || live.Generation != known.Generation || live.DeletionTimestamp != nil {
			return false, nil
		}
	}
	w, err := cache.Load(ctx, r.Reader, s.Ref)
	if err != nil || w == nil || w.UID != s.UID || !w.Namespace.Labels.Equal(s.Namespace.Labels) || !w.Namespace.Annotations.Equal(s.Namespace.Annotations) {
		return false, err
	}
	w.Nodes = s.Nodes
	s.Workload, s.Now = compliance.Evaluate(s.Requirements(), w, s.Images), time.Now()
	return true, nil
}

// retract corrects the record after the API server has refused a disruption, or the rest of one.
func (r *Reconciler) retract(ctx context.Context, l *look, before v1alpha1.HealingRecord, made int, refusal error) error {
	s, d, attempt := &l.situation, &l.decision, l.decision.Action.Attempt
	r.Limiter.Refund(s.Ref, &attempt)
	s.Record = before
	switch {
	case made > 0:
		s.Record = heal.WithAttempt(before, heal.Narrowed(attempt, made), s.Current.TemplateHash)
	case errors.Is(refusal, disrupt.ErrUndone):
		attempt.Outcome, attempt.Message, attempt.FinishedAt, attempt.DisruptedPods = v1alpha1.OutcomeAbandoned, heal.MessageReverted, new(metav1.NewTime(attempt.StartedAt.Time)), 0
		s.Record = heal.WithAttempt(before, attempt, s.Current.TemplateHash)
		s.Record.RestartReverted = true
	case apiclient.Denied(refusal):
		r.Access.Forget(apiclient.Evict, s.Ref.Namespace)
		r.Access.Forget(apiclient.Patch(s.GroupKind), s.Ref.Namespace)
		fallthrough
	case !disrupt.Passing(refusal):
		l.rebuff(attempt.Action, refusal, 0)
	}
	// The condition is left as it is until the next look, which follows at once.
	d.Record = s.Record
	_, err := r.publish(ctx, l)
	return err
}

// rebuff holds an action back, beyond a first wait, for twice as long as the last time.
func (m *memory) rebuff(action v1alpha1.HealingAction, refusal error, wait time.Duration) {
	if m.rebuffs == nil {
		m.rebuffs = map[v1alpha1.HealingAction]heal.Rejection{}
	}
	m.rebuffs[action] = heal.Rejection{Message: refusal.Error(), Until: time.Now().Add(wait + time.Second<<min(m.rebuffed, 8))}
	m.rebuffed++
}
