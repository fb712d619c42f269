// Package leader runs the controller's work on one replica at a time. A replica
// that loses the lease stands by again with its caches warm, rather than exit.
package leader

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = 2 * time.Second
)

var errLeaseExpired = errors.New("not writing, since this replica's lease may have run out")

// Election is one replica's part in the election.
type Election struct {
	resourcelock.Interface
	// renewed is when the latest successful write of the lease was sent.
	renewed atomic.Pointer[time.Time]
}

// New prepares an election for a lease in the namespace.
func New(config *rest.Config, namespace string, build v1alpha1.Build) (*Election, error) {
	config = rest.CopyConfig(config)
	config.Timeout = renewDeadline / 2 // so that one hung request does not cost the lease
	leases, err := coordinationv1.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("making the lease's client: %w", err)
	}
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("naming this replica: %w", err)
	}
	return &Election{Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.LeaseName},
		Client:     leases,
		LockConfig: resourcelock.ResourceLockConfig{Identity: build.Holder(host + "_" + string(uuid.NewUUID()))},
	}}, nil
}

// Create implements resourcelock.Interface.
func (e *Election) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.recordRenewal(time.Now(), record, e.Interface.Create(ctx, record))
}

// Update implements resourcelock.Interface.
func (e *Election) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return e.recordRenewal(time.Now(), record, e.Interface.Update(ctx, record))
}

func (e *Election) recordRenewal(sent time.Time, record resourcelock.LeaderElectionRecord, err error) error {
	if err == nil && record.HolderIdentity == e.Identity() {
		e.renewed.Store(&sent)
	}
	return err
}

// Fence makes a transport refuse writes once another replica could be leading.
// A leader that was frozen would otherwise act for seconds before it noticed.
func (e *Election) Fence(next http.RoundTripper) http.RoundTripper { return fence{e, next} }

type fence struct {
	election *Election
	next     http.RoundTripper
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if renewed := f.election.renewed.Load(); request.Method != http.MethodGet && (renewed == nil || time.Since(*renewed) > renewDeadline+retryPeriod) {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, errLeaseExpired
	}
	return f.next.RoundTrip(request)
}

// Run calls lead for each term that this replica wins, until the context ends or lead fails.
func (e *Election) Run(ctx context.Context, lead func(context.Context) error) error {
	for ctx.Err() == nil {
		if err := e.term(ctx, lead); err != nil {
			return err
		}
	}
	return nil
}

func (e *Election) term(ctx context.Context, lead func(context.Context) error) error {
	// The election outlives the work, so that the lease is released only once that has stopped.
	electing, resign := context.WithCancel(context.WithoutCancel(ctx))
	work, stop := context.WithCancel(ctx)
	defer stop()
	won := make(chan struct{})
	var leading atomic.Bool
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: e, Name: v1alpha1.LeaseName, ReleaseOnCancel: true,
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) {
				leading.Store(true)
				context.AfterFunc(held, stop)
				close(won)
			},
			OnStoppedLeading: stop,
			OnNewLeader: func(identity string) {
				if identity != e.Identity() && leading.Load() {
					stop()
				}
			},
		},
	})
	if err != nil {
		resign()
		return fmt.Errorf("configuring the election: %w", err)
	}
	var election sync.WaitGroup
	defer election.Wait()
	defer resign()
	election.Go(func() { elector.Run(electing) })
	select {
	case <-won:
		return lead(work)
	case <-work.Done():
		return nil
	}
}
