package workload

import (
	"context"
	"runtime"

	"k8s.io/client-go/util/workqueue"

	"github.com/sidecarguard/sidecarguard/controllers/internal/heal"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// maxResyncers leaves the rest of a large node to its other pods.
const maxResyncers = 4

// resync judges every workload under these requirements, and queues those that have or
// need a report. It writes nothing, so the requirements' counts are complete
// long before thousands of reports could be. It stops if they change.
func (r *Reconciler) resync(ctx context.Context, c *model.Requirements) {
	if c.AwaitsAnnotations() {
		return
	}
	wanted := func() bool { return ctx.Err() == nil && r.Requirements.Current().Version == c.Version }
	refs := r.Cache.Workloads()
	workqueue.ParallelizeUntil(ctx, min(runtime.GOMAXPROCS(0), maxResyncers), len(refs), func(i int) {
		if wanted() {
			r.count(c, refs[i])
		}
	})
	if !wanted() {
		return
	}
	for _, old := range r.Reports.Reports.All() {
		r.enqueue(model.ReportedWorkload(old), priorityIdle)
	}
	r.Counts.Judged(c)
}

func (r *Reconciler) count(c *model.Requirements, ref model.Ref) {
	w := r.Cache.Workload(ref)
	if w == nil {
		return
	}
	in := r.read(c, w, r.Reports.Get(ref))
	in.Access = &model.Access{Evict: true, Restart: true, Wake: true} // nothing is applied, and Reconcile will ask
	result := heal.Plan(in)
	r.Counts.SetVerifications(ref, in.Workload.Requirements(), result.Verifications)
	// A Reconcile that ran meanwhile may be overwritten, and so is run again.
	switch had := r.Counts.Set(ref, statusOf(in, result, nil)); {
	case len(in.Workload.Results) > 0 && (in.Workload.Violates() || len(in.Workload.MissingReplicas) > 0):
		r.enqueue(ref, priorityUrgent)
	case had || len(in.Workload.Results) > 0:
		r.enqueue(ref, priorityIdle)
	}
}
