package policy

import (
	"sync"
	"time"
)

const (
	// A load is measured by a write, but may meet a busier moment.
	backlogMargin  = 2
	longestBacklog = 30 * time.Second
)

// backlog estimates how far the API server is behind with loading our policies.
// It compiles each once to validate the write, and again, one after another, to
// load them. So slow writes, or many, foretell a late load.
type backlog struct {
	mu    sync.Mutex
	until time.Time
}

// add notes how long a write took, and returns the whole backlog.
func (b *backlog) add(now time.Time, write time.Duration) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	left := min(longestBacklog, max(0, b.until.Sub(now))+backlogMargin*write)
	b.until = now.Add(left)
	return left
}
