package workload

import (
	"context"
	"runtime"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/sidecarguard/sidecarguard/controllers/internal/heal"
	"github.com/sidecarguard/sidecarguard/controllers/internal/limits"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
	"github.com/sidecarguard/sidecarguard/controllers/internal/report"
)

// maxResyncers leaves the rest of a large node to its other pods.
const maxResyncers = 4

// Resume takes up the attempts and failures that an earlier leader left in the reports. It comes before any Reconcile.
func (r *Reconciler) Resume() {
	for _, old := range r.Reports.Reports.All() {
		r.Limiter.Observe(report.WorkloadOf(old), limits.Standing{Record: &old.Status.Healing}, time.Now())
	}
}

// Resync judges every workload under a catalog, and queues those that have or
// need a report. It writes nothing, so the requirements' counts are complete
// long before thousands of reports could be. It stops if a newer catalog comes.
func (r *Reconciler) Resync(ctx context.Context, c *model.Requirements) {
	wanted := func() bool { return ctx.Err() == nil && r.Requirements().Version == c.Version }
	refs := r.Cache.Workloads()
	workqueue.ParallelizeUntil(ctx, min(runtime.GOMAXPROCS(0), maxResyncers), len(refs), func(i int) {
		if wanted() {
			r.count(refs[i])
		}
	})
	if !wanted() {
		return
	}
	for _, old := range r.Reports.Reports.All() {
		r.Enqueue(report.WorkloadOf(old), false)
	}
	r.Counts.Judged(c)
}

func (r *Reconciler) count(ref model.Ref) {
	w := r.Cache.Workload(ref)
	if w == nil {
		return
	}
	now, earlier := time.Now(), report.StatusOf(r.Reports.Get(ref), w)
	f := report.Findings{Workload: r.assess(w, earlier)}
	for _, short := range heal.Track(f.Workload, nil, report.BlockedBy(earlier), now) {
		if len(short.BlockedBy) > 0 {
			f.Blocked = append(f.Blocked, short)
		}
	}
	// A Reconcile that ran meanwhile may be overwritten, and so is run again.
	if had := r.Counts.Set(ref, report.Status(f, nil, now)); had || len(f.Results) > 0 {
		r.Enqueue(ref, f.Violates() || len(f.MissingReplicas) > 0)
	}
}
