package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/cache"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// disrupt makes a planned disruption: it plans again on what the API server
// holds now, records the attempt, and only then acts.
func (p *pass) disrupt(ctx context.Context) error {
	live, err := p.readLive(ctx)
	if live == nil {
		return err
	}
	in := &p.input
	var own corev1.Namespace
	if err := p.Reader.Get(ctx, client.ObjectKey{Name: p.Requirements.ControllerNamespace()}, &own); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("reading whether healing is paused: %w", err)
	}
	in.Pause = model.HoldOn(&own)
	in.Workload = compliance.Evaluate(in.Workload.Requirements(), live, in.Report, in.Probes)
	in.Now, in.State, in.Confirming = time.Now(), p.result.State, true
	in.OwnerHold, in.Claims = nil, nil // to be read afresh
	if err := errors.Join(p.plan(ctx), p.wake(ctx)); err != nil {
		return err
	}
	action := p.result.Action
	if action == nil {
		return p.report(ctx)
	}
	if !p.Limiter.Reserve(action.By, live.Ref, &action.Attempt, action.Unproven, in.Now) {
		return nil
	}
	if err := p.report(ctx); err != nil {
		// A report that can never be written must not keep its slots.
		p.Limiter.Refund(live.Ref, &action.Attempt)
		p.observe(live.Ref, new(p.result.After(model.Applied{}, in.Now).Record), model.Standing{Running: p.result.Running})
		return err
	}

	timely, cancel := context.WithDeadline(ctx, action.Deadline)
	defer cancel()
	applied := p.Disruptor.Apply(timely, live, &action.Attempt)
	p.result = p.result.After(applied, time.Now())
	if applied.Uncertain {
		return fmt.Errorf("disrupting %s: %w", live.Ref, applied.Error)
	}
	if !applied.Complete {
		p.Limiter.Refund(live.Ref, &action.Attempt)
	}
	return p.report(ctx)
}

// readLive returns nil if the workload, its namespace, a ServiceAccount or a requirement is not what the probe was made under.
func (p *pass) readLive(ctx context.Context) (*model.Workload, error) {
	cached := p.input.Workload
	for _, name := range p.result.Action.Attempt.Requirements {
		var live v1alpha1.SidecarRequirement
		if err := p.Reader.Get(ctx, client.ObjectKey{Name: name}, &live); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		if known := cached.Requirements().Get(name); live.UID != known.UID || live.Generation != known.Generation || live.DeletionTimestamp != nil {
			return nil, nil
		}
	}
	live, err := cache.Load(ctx, p.Reader, cached.Ref)
	if err != nil || live == nil || live.UID != cached.UID || !live.Namespace.SameKeys(cached.Namespace) {
		return nil, err
	}
	readsAccount := func(name string) bool { return cached.Requirements().Get(name).Rule().ReadsAccount() }
	if slices.ContainsFunc(p.result.Action.Attempt.Requirements, readsAccount) {
		now, err := cache.LoadAccounts(ctx, p.Reader, live.Namespace)
		if err != nil || !maps.EqualFunc(now.Accounts, cached.Namespace.Accounts, cel.Pairs.Equal) {
			return nil, err
		}
	}
	// The cached namespace also knows how its keys have changed.
	live.Namespace, live.Nodes = cached.Namespace, cached.Nodes
	return live, nil
}
