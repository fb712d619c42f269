package requirement

import (
	"sync"
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// relistPatience spares every requirement two writes of its status, where a new list is quick.
const relistPatience = 5 * time.Second

// relisting times the pause in which pods are listed again, and no workload is judged.
type relisting struct {
	mu    sync.Mutex
	since time.Time
}

// overdueAt is when the counts can no longer be believed, or zero if there is no pause.
func (r *relisting) overdueAt(c *model.Requirements, now time.Time) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !c.AwaitsAnnotations() {
		r.since = time.Time{}
		return time.Time{}
	}
	if r.since.IsZero() {
		r.since = now
	}
	return r.since.Add(relistPatience)
}
