package workload

import (
	"context"
	"runtime"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/sidecarguard/sidecarguard/controllers/internal/catalog"
	"github.com/sidecarguard/sidecarguard/controllers/internal/heal"
	"github.com/sidecarguard/sidecarguard/controllers/internal/inventory"
	"github.com/sidecarguard/sidecarguard/controllers/internal/pace"
	"github.com/sidecarguard/sidecarguard/controllers/internal/report"
)

// mostSweepers leaves the rest of a large node to its other pods.
const mostSweepers = 4

// Resume takes up the attempts and failures that an earlier leader left in the reports. It comes before any Reconcile.
func (r *Reconciler) Resume() {
	for _, old := range r.Reports.Reports.All() {
		r.Ledger.Observe(report.WorkloadOf(old), pace.Standing{Record: &old.Status.Healing}, time.Now())
	}
}

// Sweep judges every workload under a catalog, and queues those that have or
// need a report. It writes nothing, so the requirements' counts are complete
// long before thousands of reports could be. It stops if a newer catalog comes.
func (r *Reconciler) Sweep(ctx context.Context, c *catalog.Catalog) {
	wanted := func() bool { return ctx.Err() == nil && r.Catalog().Version == c.Version }
	refs := r.Inventory.Workloads()
	workqueue.ParallelizeUntil(ctx, min(runtime.GOMAXPROCS(0), mostSweepers), len(refs), func(i int) {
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
	r.Tally.Judged(c)
}

func (r *Reconciler) count(ref inventory.Ref) {
	w := r.Inventory.Workload(ref)
	if w == nil {
		return
	}
	now, earlier := time.Now(), report.StatusOf(r.Reports.Get(ref), w)
	f := report.Findings{Assessment: r.assess(w, earlier)}
	for _, short := range heal.Track(f.Assessment, nil, report.BlockedBy(earlier), now) {
		if len(short.BlockedBy) > 0 {
			f.Blocked = append(f.Blocked, short)
		}
	}
	// A Reconcile that ran meanwhile may be overwritten, and so is run again.
	if had := r.Tally.Set(ref, report.Status(f, nil, now)); had || len(f.Results) > 0 {
		r.Enqueue(ref, f.Violates() || len(f.Shortfalls) > 0)
	}
}
