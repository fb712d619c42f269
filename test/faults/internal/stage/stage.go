package stage

import (
	"context"
	"errors"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/invariants"
)

// Patience bounds each wait. After an outage, Kubernetes' own controllers back off for up to a minute.
const Patience = 4 * time.Minute

// Stage lasts for one spec.
type Stage struct {
	*fixture.Env

	Checker *invariants.Checker
	// Replicas has those that were launched, dead or alive.
	Replicas []*Replica
}

// Replica is a controller that takes part in the election.
type Replica struct {
	*cluster.Controller

	// Link is nil where it talks straight to an API server.
	Link *Link
}

// New starts a checker on a cluster in which no controller runs.
func New(ctx context.Context, env *fixture.Env) *Stage {
	GinkgoHelper()
	SetDefaultEventuallyTimeout(Patience)
	// Else the first replica would wait out the lease of an earlier spec's.
	env.Delete(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: "sidecarguard"}})
	checker, err := invariants.Start(ctx, env.Cluster)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(checker.Stop)
	return &Stage{Env: env, Checker: checker}
}

// Account writes a kubeconfig of the product's ServiceAccount.
func (s *Stage) Account(ctx context.Context) string {
	GinkgoHelper()
	kubeconfig, err := s.APIServer.KubeconfigFor(ctx, cluster.Namespace, cluster.ServiceAccount)
	Expect(err).NotTo(HaveOccurred())
	return kubeconfig
}

// Launch runs a replica without waiting for it.
func (s *Stage) Launch(ctx context.Context, kubeconfig string) *Replica {
	GinkgoHelper()
	controller, err := s.LaunchController(ctx, cluster.ControllerOptions{LeaderElect: true, Kubeconfig: kubeconfig, Flags: []string{"--metrics-secure=false"}})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(controller.Kill)
	replica := &Replica{Controller: controller}
	s.Replicas = append(s.Replicas, replica)
	return replica
}

// Join runs a replica behind a link of its own, to the first API server and any others, and waits until its caches are warm.
func (s *Stage) Join(ctx context.Context, others ...*cluster.APIServer) *Replica {
	GinkgoHelper()
	link, err := NewLink(append([]*cluster.APIServer{s.APIServer}, others...), uint64(GinkgoRandomSeed())+uint64(len(s.Replicas)))
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(link.Close)
	path := s.Account(ctx)
	Expect(link.Route(path)).To(Succeed())
	replica := s.Launch(ctx, path)
	replica.Link = link
	Expect(replica.Await(ctx, replica.Ready)).To(Succeed())
	return replica
}

// Terms counts the times that a replica has become the leader.
func (r *Replica) Terms() int { return strings.Count(r.Logs(), `"msg":"Leading"`) }

// Leads tells whether a replica takes itself for the leader.
func (r *Replica) Leads() bool {
	log := r.Logs()
	return r.Running() && strings.LastIndex(log, `"msg":"Leading"`) > strings.LastIndex(log, `"msg":"No longer leading"`)
}

// Leader waits until exactly one replica leads.
func (s *Stage) Leader(ctx context.Context) *Replica {
	GinkgoHelper()
	var leaders []*Replica
	Eventually(ctx, func() int {
		leaders = nil
		for _, replica := range s.Replicas {
			if replica.Leads() {
				leaders = append(leaders, replica)
			}
		}
		return len(leaders)
	}).Should(Equal(1), "the number of leaders")
	return leaders[0]
}

// Settle waits until every violator is healed, or held for one of these reasons, and
// nothing is stale. It fails if the controller did any harm on the way.
func (s *Stage) Settle(ctx context.Context, held ...string) {
	GinkgoHelper()
	Eventually(ctx, func() string { return text(s.Checker.Settled(ctx, held...)) }).WithPolling(time.Second).Should(BeEmpty())
	Expect(text(s.Checker.Conduct(ctx))).To(BeEmpty())
}

// Recover is Settle after a fault that can make attempts fail. It accepts a back-off, ends it, and then accepts none.
func (s *Stage) Recover(ctx context.Context, held ...string) {
	GinkgoHelper()
	s.Settle(ctx, append([]string{v1alpha1.ReasonBackingOff}, held...)...)
	Expect(EndBackOffs(ctx, s.Client)).To(Succeed())
	s.Settle(ctx, held...)
}

// EndBackOffs does so as a user would, by deleting the reports with failures.
func EndBackOffs(ctx context.Context, c client.Client) error {
	var reports v1alpha1.SidecarReportList
	err := c.List(ctx, &reports)
	for i := range reports.Items {
		if report := &reports.Items[i]; report.Status.Healing.Failures > 0 {
			err = errors.Join(err, client.IgnoreNotFound(c.Delete(ctx, report)))
		}
	}
	return err
}

// text keeps Gomega from printing the insides of joined errors.
func text(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// Disruptions counts the controller's evictions and restarts in this spec.
func (s *Stage) Disruptions() (evictions, restarts int) {
	GinkgoHelper()
	evictions, restarts, err := s.Checker.Disruptions()
	Expect(err).NotTo(HaveOccurred())
	return evictions, restarts
}

// ExpectDisruptions fails unless the controller has made exactly so many in this spec.
func (s *Stage) ExpectDisruptions(evictions, restarts int) {
	GinkgoHelper()
	evicted, restarted := s.Disruptions()
	Expect([]int{evicted, restarted}).To(Equal([]int{evictions, restarts}), "evictions and restarts")
}

// Cordon keeps new pods off some nodes until uncordon is called or the spec ends.
func (s *Stage) Cordon(ctx context.Context, nodes ...string) (uncordon func(context.Context)) {
	GinkgoHelper()
	s.MustKubectl(ctx, append([]string{"cordon"}, nodes...)...)
	uncordon = func(ctx context.Context) { s.MustKubectl(ctx, append([]string{"uncordon"}, nodes...)...) }
	DeferCleanup(uncordon)
	return uncordon
}

// Hold lets a fault last. It is no way to wait for an outcome.
func Hold(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}

// Repeat calls do at an interval, until stop is called or the spec ends.
func Repeat(ctx context.Context, interval time.Duration, do func(ctx context.Context, turn int)) (stop func()) {
	// A turn is never cut short, so that it leaves nothing half done.
	turns := context.WithoutCancel(ctx)
	going, cancel := context.WithCancel(turns)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer GinkgoRecover()
		for turn := 0; going.Err() == nil; turn++ {
			do(turns, turn)
			Hold(going, interval)
		}
	}()
	stop = func() { cancel(); <-done }
	DeferCleanup(stop)
	return stop
}
