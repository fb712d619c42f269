package model

import (
	"context"
	"slices"
	"sync"
)

// Topic passes values to whoever subscribes to it. The caches outlive each term
// of leadership, and the controllers of a term subscribe while they run.
// The zero value is ready to use.
type Topic[T any] struct {
	mu          sync.RWMutex
	subscribers []*func(T)
}

// Subscribe has receive called until the context ends. It may be called under the publisher's locks, and must only take note.
func (t *Topic[T]) Subscribe(ctx context.Context, receive func(T)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.subscribers = append(t.subscribers, &receive)
	context.AfterFunc(ctx, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.subscribers = slices.DeleteFunc(t.subscribers, func(s *func(T)) bool { return s == &receive })
	})
}

// Publish calls the subscribers, in the order in which they came.
func (t *Topic[T]) Publish(value T) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, receive := range t.subscribers {
		(*receive)(value)
	}
}
