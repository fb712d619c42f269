package workload

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// disrupt makes a planned disruption: it plans again on what the API server
// holds now, records the attempt, and only then acts.
func (p *pass) disrupt(ctx context.Context) error {
	if confirmed, err := p.confirm(ctx); !confirmed {
		return err
	}
	in, live := &p.input, p.input.Workload.Workload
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
		p.observe(live.Ref, new(p.result.After(model.Applied{}, in.Now).Record), model.SlotUse{Running: p.result.Running})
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

// confirm plans again on a live read, and once more if that plan needs another read.
func (p *pass) confirm(ctx context.Context) (bool, error) {
	in, failure := &p.input, errors.New("it changed between one read and the next")
	for range 2 {
		live, pause, err := p.readLive(ctx)
		if err != nil {
			failure = err
			break
		}
		if live.Workload == nil {
			return false, nil
		}
		in.Workload = compliance.Evaluate(in.Workload.Requirements(), live.Workload, in.Report, in.Probes)
		in.Now, in.State, in.Pause, in.Confirming = time.Now(), p.result.State, pause, true
		in.OwnerHold, in.Claims = nil, nil // to be read afresh
		if err := errors.Join(p.plan(ctx), p.wake(ctx)); err != nil {
			return false, err
		}
		if action := p.result.Action; action == nil || live.Suffices(&action.Attempt) {
			return true, nil
		}
	}
	// This may last, and the report must not stay green meanwhile.
	in.ReadError, in.ReadDenied = failure.Error(), apiclient.Denied(failure)
	return false, errors.Join(failure, p.plan(ctx), p.report(ctx))
}

// readLive returns no workload if it, its namespace, a ServiceAccount or a requirement is not what the probe was made under.
func (p *pass) readLive(ctx context.Context) (live cache.Confirmed, pause model.Hold, err error) {
	cached, attempt := p.input.Workload, &p.result.Action.Attempt
	var own corev1.Namespace
	var sameRules bool
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		live, err = p.Cache.Confirm(ctx, p.Reader, cached.Workload, attempt)
		return err
	})
	reads.Go(func() (err error) {
		if err := p.Reader.Get(ctx, client.ObjectKey{Name: p.Requirements.ControllerNamespace()}, &own); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading whether healing is paused: %w", err)
		}
		sameRules, err = p.sameRules(ctx, attempt.Requirements)
		return err
	})
	if err := reads.Wait(); err != nil || !sameRules || live.Workload == nil || live.UID != cached.UID || !live.Namespace.SameKeys(cached.Namespace) {
		return cache.Confirmed{}, pause, err
	}
	// The cached namespace also knows how its keys have changed.
	live.Namespace, live.Nodes = cached.Namespace, cached.Nodes
	return live, model.HoldOn(&own), nil
}

// sameRules tells whether the requirements, and any ServiceAccounts that they read, are as the cache has them.
func (p *pass) sameRules(ctx context.Context, requirements []string) (bool, error) {
	cached, readsAccounts := p.input.Workload, false
	for _, name := range requirements {
		live := &metav1.PartialObjectMetadata{}
		live.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("SidecarRequirement"))
		if err := p.Reader.Get(ctx, client.ObjectKey{Name: name}, live); err != nil {
			return false, client.IgnoreNotFound(err)
		}
		known := cached.Requirements().Get(name)
		if live.UID != known.UID || live.Generation != known.Generation || live.DeletionTimestamp != nil {
			return false, nil
		}
		readsAccounts = readsAccounts || known.Rule().ReadsAccount()
	}
	if !readsAccounts {
		return true, nil
	}
	now, err := cache.LoadAccounts(ctx, p.Reader, cached.Namespace)
	return err == nil && maps.EqualFunc(now.Accounts, cached.Namespace.Accounts, cel.Pairs.Equal), err
}
