package cache

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/controllers/cache/trim"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// views is a Runner that watches pods and their owners, and keeps only the annotations and hashes that are read.
// It lists them all again when a requirement reads more. What it keeps only grows, so a
// record that is enough for some requirements is never replaced by one that is not.
type views struct {
	client       client.WithWatch
	requirements *Requirements
	cache        *Cache

	synced atomic.Bool
}

// Synced implements Runner.
func (v *views) Synced() bool { return v.synced.Load() }

// Run implements Runner.
func (v *views) Run(ctx context.Context) {
	if !AwaitSynced(ctx, v.requirements) {
		return
	}
	var kept model.Reads
	stop := func() {}
	v.requirements.Follow(ctx, func(rs *model.Requirements) {
		if kept.Covers(rs.Reads) {
			return
		}
		if v.Synced() {
			rs = v.settled(ctx, rs)
		}
		stop()
		kept = kept.With(rs.Reads)
		log.FromContext(ctx).Info("Listing pods and their owners", "annotations", kept.Annotations.String())
		stop = v.watch(ctx, kept)
	})
	stop()
}

// settled waits a moment for more, since requirements are applied together and each would have the lists begin again.
func (v *views) settled(ctx context.Context, rs *model.Requirements) *model.Requirements {
	const quiet, longest = 150 * time.Millisecond, 3 * time.Second
	_ = wait.PollUntilContextTimeout(ctx, quiet, longest, false, func(context.Context) (bool, error) {
		earlier := rs
		rs = v.requirements.Current()
		return earlier.Reads.Covers(rs.Reads), nil
	})
	return rs
}

func (v *views) watch(ctx context.Context, kept model.Reads) (stop func()) {
	reflectors := v.cache.viewReflectors(v.client, kept)
	if !kept.Compared.Env.Empty() {
		ctx = trim.KeepEnv(ctx, kept.Compared.Env.Has)
	}
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, reflector := range reflectors {
		running.Go(func() { reflector.Run(ctx) })
	}
	running.Go(func() {
		if AwaitSynced(ctx, reflectors...) {
			v.requirements.change(func(rs *model.Requirements) *model.Requirements { return rs.WithCached(kept) })
			v.synced.Store(true)
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// AllSynced tells whether each has had a whole list.
func AllSynced(runners ...Runner) bool {
	return !slices.ContainsFunc(runners, func(r Runner) bool { return !r.Synced() })
}

// AwaitSynced waits for AllSynced, and gives false if the context ends first.
func AwaitSynced(ctx context.Context, runners ...Runner) bool {
	return wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, func(context.Context) (bool, error) { return AllSynced(runners...), nil }) == nil
}
