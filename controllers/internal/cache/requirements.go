package cache

import (
	"sync"
	"sync/atomic"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// Requirements keeps a catalog current.
type Requirements struct {
	scope cel.Scope
	list  func() []*v1alpha1.SidecarRequirement

	mu      sync.Mutex
	stale   atomic.Bool
	current *model.Requirements
}

// NewRequirements returns a source that builds from what list returns.
func NewRequirements(scope cel.Scope, list func() []*v1alpha1.SidecarRequirement) *Requirements {
	return &Requirements{scope: scope, list: list}
}

// Invalidate notes that a requirement has changed.
func (s *Requirements) Invalidate() { s.stale.Store(true) }

// Current returns the catalog, built anew if a requirement has changed.
func (s *Requirements) Current() *model.Requirements {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stale.Swap(false) || s.current == nil {
		s.current = model.CompileRequirements(s.list(), s.scope, s.current)
	}
	return s.current
}
