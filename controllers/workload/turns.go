package workload

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/report"
)

// rewordingPause is for an injector whose state keeps changing, and with it a sentence in each violator's report.
const rewordingPause = 100 * time.Millisecond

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
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.line) == 0 || t.line[0] != ref {
		return
	}
	t.inLine.Delete(ref)
	if t.line = t.line[1:]; len(t.line) > 0 {
		t.call(t.line[0])
	} else {
		t.line, t.inLine = nil, nil
	}
}
