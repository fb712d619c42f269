package cache

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Requirements holds the cluster's SidecarRequirements, and keeps them compiled.
type Requirements struct {
	*Store[*v1alpha1.SidecarRequirement]
	scope cel.Scope
	// outdated tells that a requirement has changed since current was compiled.
	outdated model.Topic[struct{}]

	mu      sync.Mutex
	stale   atomic.Bool
	current *model.Requirements
}

// NewRequirements returns requirements that are compiled for a scope.
func NewRequirements(ctx context.Context, c client.WithWatch, scope cel.Scope) *Requirements {
	r := &Requirements{Store: NewStore[*v1alpha1.SidecarRequirement](c, &v1alpha1.SidecarRequirementList{}), scope: scope}
	r.Changed.Subscribe(ctx, func(*v1alpha1.SidecarRequirement) {
		r.stale.Store(true)
		r.outdated.Publish(struct{}{})
	})
	return r
}

// Current returns the requirements, compiled anew if one has changed or an exception has ended.
func (r *Requirements) Current() *model.Requirements {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stale.Swap(false) || r.current == nil || r.current.Expired() {
		r.current = model.CompileRequirements(r.All(), r.scope, r.current)
	}
	return r.current
}

// change replaces the requirements by what edit returns, and tells whether that is another set.
func (r *Requirements) change(edit func(*model.Requirements) *model.Requirements) (differed bool) {
	r.Current() // compiles r.current, which starts out nil
	r.mu.Lock()
	next := edit(r.current)
	differed, r.current = next != r.current, next
	r.mu.Unlock()
	if differed {
		r.outdated.Publish(struct{}{})
	}
	return differed
}

// Follow calls apply with the requirements, and again whenever they could judge differently, until the context ends.
func (r *Requirements) Follow(ctx context.Context, apply func(*model.Requirements)) {
	changed := make(chan struct{}, 1)
	r.outdated.Subscribe(ctx, func(struct{}) {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	for version := uint64(0); ctx.Err() == nil; {
		current := r.Current()
		if current.Version != version {
			version = current.Version
			apply(current)
		}
		var expired <-chan time.Time
		if !current.Expires.IsZero() {
			expired = time.After(time.Until(current.Expires))
		}
		select {
		case <-changed:
		case <-expired:
		case <-ctx.Done():
		}
	}
}
