package workload

import (
	"context"
	"runtime"
	"slices"

	"k8s.io/client-go/util/workqueue"

	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// maxResyncers leaves the rest of a large node to its other pods.
const maxResyncers = 4

// resync judges every workload under these requirements, and queues those that have or
// need a report. It writes nothing, so the requirements' counts are complete
// long before thousands of reports could be. It stops if their verdicts may have changed,
// and returns the latest under which it has ended, which were earlier until then.
func (r *Reconciler) resync(ctx context.Context, earlier, current *model.Requirements) *model.Requirements {
	if current.AwaitsList() {
		return earlier
	}
	wanted := func() bool { return ctx.Err() == nil && !r.Requirements.Current().Rebased(current) }
	refs := r.Cache.Workloads()
	// Reconciles that are not urgent would only slow this pass down.
	idle := make([]bool, len(refs))
	defer func() {
		for i, ref := range refs {
			if idle[i] {
				r.enqueue(ref, priorityIdle)
			}
		}
	}()
	workqueue.ParallelizeUntil(ctx, min(runtime.GOMAXPROCS(0), maxResyncers), len(refs), func(i int) {
		if wanted() {
			idle[i] = r.countAndQueue(earlier, current, refs[i])
		}
	})
	if !wanted() {
		return earlier
	}
	r.Counts.Judged(current)
	if current.Rebased(earlier) {
		for _, old := range r.Reports.Reports.All() {
			r.enqueue(model.ReportedWorkload(old), priorityIdle)
		}
	}
	// No timer outlasts a new list of pods, and an owner that is to be woken again may have no report.
	for _, ref := range r.withState() {
		r.enqueue(ref, priorityIdle)
	}
	return current
}

// countAndQueue adds a workload to its requirements' counts, and queues it at once if it violates or lacks pods.
// Otherwise it tells whether the workload still needs a reconcile, at idle priority.
func (r *Reconciler) countAndQueue(earlier, current *model.Requirements, ref model.Ref) (idle bool) {
	w := r.Cache.Workload(ref)
	if w == nil {
		return false
	}
	in := r.read(current, w, r.Reports.Get(ref))
	changed := func(result *compliance.Result) bool { return current.Changed(earlier, result.Requirement.Name) }
	if !current.Rebased(earlier) && !slices.ContainsFunc(in.Workload.Results, changed) && !in.Workload.Violates() {
		return false
	}
	in.Access = &model.Access{Evict: true, Restart: true, Wake: true} // nothing is applied, and Reconcile will ask
	result := heal.Decide(in)
	// The pass goes on under later requirements of the same Base, and is whole only with every workload in it.
	if !r.Counts.SetVerifications(ref, current, result.Verifications) {
		later := r.Requirements.Current()
		return !later.Rebased(current) && later.Version > current.Version && r.countAndQueue(nil, later, ref)
	}
	// A Reconcile that ran meanwhile may be overwritten, and so is run again.
	r.Prober.See(ref, sightingsOf(in, result))
	had := r.Counts.Set(ref, statusOf(in, result, nil, nil))
	if len(in.Workload.Results) > 0 && (in.Workload.Violates() || len(in.Workload.MissingReplicas) > 0) {
		r.enqueue(ref, priorityUrgent)
		return false
	}
	return had || len(in.Workload.Results) > 0
}
