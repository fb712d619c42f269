package cluster

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/dryrun"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// probesAtOnce bounds the load on the API server and on the injectors.
const probesAtOnce = 8

// InParallel calls do with each index below count, for as many workloads at once as may be probed.
func (s *Snapshot) InParallel(ctx context.Context, doing string, count int, do func(int)) {
	var mu sync.Mutex
	done := 0
	workqueue.ParallelizeUntil(ctx, probesAtOnce, count, func(i int) {
		do(i)
		mu.Lock()
		defer mu.Unlock()
		done++
		s.Progress.Showf("%s: %d of %d workloads", doing, done, count)
	})
}

// Runner makes the controller's dry runs, and judges them by these requirements.
func (s *Snapshot) Runner(requirements *model.Requirements) *dryrun.Runner {
	return &dryrun.Runner{Client: s.Client, Cache: s.Cache, Requirements: func() *model.Requirements { return requirements }}
}

// Try makes a dry run of an owner's next pod, or of a pod as it is.
func Try(ctx context.Context, runner *dryrun.Runner, request model.ProbeRequest, object client.Object) *dryrun.Probe {
	if pod, isPod := object.(*corev1.Pod); isPod {
		return runner.TryPod(ctx, request, pod)
	}
	owner := describe(object)
	request.Owner = owner.Owner
	return runner.Try(ctx, request, owner)
}
