package requirement

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/model"
	"github.com/sidecarguard/sidecarguard/controllers/report"
)

// finishedTimeout bounds how long the end of an outage waits for the list of finished pods.
const finishedTimeout = 30 * time.Second

// finishedPods is one requirement's pods that ran without the sidecar, and finished.
type finishedPods struct {
	// since leaves out those that an earlier outage's record has had its chance at.
	since time.Time
	// open tells that an outage began then, and lasts.
	open bool
	// workloads has when the newest of each was created, and injected the newest finished pod with the sidecar.
	workloads map[model.Ref]time.Time
	injected  time.Time
	count     int
	named     []string
}

func newFinishedPods(object *v1alpha1.SidecarRequirement) *finishedPods {
	f := &finishedPods{since: object.CreationTimestamp.Time, open: isOpen(object.Status.Outages), workloads: map[model.Ref]time.Time{}}
	if n := len(object.Status.Outages); n > 0 {
		last := object.Status.Outages[n-1]
		f.since = model.Later(last.Start.Time, model.TimeOf(last.End))
	}
	return f
}

func (f *finishedPods) add(pod cache.FinishedPod, outcome cel.Outcome) {
	switch {
	case outcome == cel.Compliant:
		f.injected = model.Later(f.injected, pod.Created)
	case outcome == cel.Violation && !pod.Created.Before(f.since):
		f.workloads[pod.Workload] = model.Later(f.workloads[pod.Workload], pod.Created)
		if f.count++; len(f.named) < report.MaxNamed {
			f.named = append(f.named, pod.Workload.Namespace+"/"+pod.Name)
		}
	}
}

// findFinished looks, once in a term, for the pods that came and went while no leader watched.
func (r *Reconciler) findFinished(ctx context.Context) {
	defer r.finishedKnown.Store(true)
	found := map[string]*finishedPods{}
	for _, object := range r.Requirements.All() {
		if object.Status.LastGoodSpec != "" && object.Spec.Target != v1alpha1.TargetDeployment { // so an earlier leader has had it
			found[object.Name] = newFinishedPods(object)
		}
	}
	if len(found) == 0 {
		return
	}
	select {
	case <-r.Counts.FirstJudged():
	case <-ctx.Done():
		return
	}
	// An outage that this leader has found began after the newest pod that got the sidecar. That moves on once it is over.
	for name, f := range found {
		f.injected = r.Prober.Injector(name).NewestInjectedPod.Time()
	}
	timely, cancel := context.WithTimeout(ctx, finishedTimeout)
	defer cancel()
	requirements, logger := r.Requirements.Current(), log.FromContext(ctx)
	err := r.Cache.EachFinished(timely, r.Client, func(pod cache.FinishedPod) {
		for _, v := range compliance.Judge(requirements, v1alpha1.TargetPod, pod.Object, &pod.Namespace.Namespace) {
			if f := found[v.Requirement]; f != nil {
				f.add(pod, v.Outcome)
			}
		}
	})
	if err != nil && ctx.Err() == nil {
		logger.Error(err, "Could not list the finished pods, so an outage's record may lack some")
	}
	for _, name := range sets.List(sets.KeySet(found)) {
		f := found[name]
		if f.count > 0 {
			logger.Info("Finished pods ran without the sidecar", "requirement", name, "count", f.count, "pods", f.named)
		}
		for workload, created := range f.workloads {
			if f.open || !created.Before(f.injected) {
				r.Counts.Finished(name, workload, created)
			}
		}
	}
}
