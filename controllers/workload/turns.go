package workload

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/report"
)

// turnPause leaves the API server to more pressing work.
const turnPause = 100 * time.Millisecond

// callAfterPause is for an injector whose state keeps changing, and with it a sentence in each violator's report.
func (r *Reconciler) callAfterPause(ref model.Ref) {
	time.AfterFunc(turnPause, func() { r.queue.Add(ref) })
}

// callForGoodNews pauses while workloads wait for a probe or for their pods.
func (r *Reconciler) callForGoodNews(ref model.Ref) {
	blocks := func(requirement *model.Requirement) bool { return r.Counts.Blocked(requirement.Name) > 0 }
	if r.Prober.Busy() || slices.ContainsFunc(r.Requirements.Current().Active, blocks) {
		r.callAfterPause(ref)
	} else {
		r.queue.Add(ref)
	}
}

// mayWrite lets thousands of reports that can wait hold up no violator's, and no probe.
func (r *Reconciler) mayWrite(ref model.Ref, news report.News) bool {
	switch news {
	case report.GoodNews:
		return r.goodNews.take(ref)
	case report.Rewording:
		return r.rewordings.take(ref)
	default:
		return true
	}
}

// turns lets one workload through at a time, in the order in which they came.
type turns struct {
	// call has a workload reconciled whose turn has come.
	call func(model.Ref)

	mu sync.Mutex
	// line begins with the workload whose turn it is.
	line   []model.Ref
	inLine sets.Set[model.Ref]
}

// take tells whether it is the workload's turn. If not, it is called when that comes.
func (t *turns) take(ref model.Ref) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.line) == 0 {
		t.inLine = sets.New[model.Ref]()
	}
	if !t.inLine.Has(ref) {
		t.line = append(t.line, ref)
		t.inLine.Insert(ref)
	}
	return t.line[0] == ref
}

// leave follows each reconcile, and passes the turn on if it was the workload's.
func (t *turns) leave(ref model.Ref) {
	if next, passed := t.pass(ref); passed {
		t.call(next)
	}
}

func (t *turns) pass(ref model.Ref) (next model.Ref, passed bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.line) == 0 || t.line[0] != ref {
		return next, false
	}
	t.inLine.Delete(ref)
	if t.line = t.line[1:]; len(t.line) == 0 {
		t.line, t.inLine = nil, nil
		return next, false
	}
	return t.line[0], true
}
