// Package replicas takes the leader away at the worst moments.
package replicas

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func TestReplicas(t *testing.T) { Run(t, "Replicas") }

var env = NewSuite(cluster.Options{Install: true, StartDelay: 500 * time.Millisecond})

// oneAtATime keeps a kill from cutting another eviction short, for which a budget would wait two minutes. The soak does not.
func oneAtATime(spec *v1alpha1.SidecarRequirementSpec) { spec.Remediation.MaxConcurrentWorkloads = 1 }

var _ = Describe("The leader", func() {
	var s *stage.Stage
	var leader, standby *stage.Replica
	BeforeEach(func(ctx context.Context) {
		s = stage.New(ctx, env)
		leader = s.Join(ctx)
		Eventually(ctx, leader.Leads).Should(BeTrue())
		standby = s.Join(ctx)
	})
	// healUntil mends the injector, and returns once the leader has made a write whose answer it has not had.
	healUntil := func(ctx context.Context, t *stage.Tenant, match stage.Match) *stage.Trap {
		GinkgoHelper()
		if s.Leader(ctx) != leader {
			leader, standby = standby, leader
		}
		trap := leader.Link.Trap(match)
		t.Switch(ctx, injector.Up)
		Eventually(ctx, trap.Sprung).Should(BeClosed())
		return trap
	}

	DescribeTable("is killed in mid-heal, and a standby finishes from its warm cache",
		func(ctx context.Context, match stage.Match, probe v1alpha1.Probe) {
			t := s.Broken(ctx, oneAtATime, func(spec *v1alpha1.SidecarRequirementSpec) { spec.Injector.Probe = probe })
			gone := s.Tenant(ctx)
			s.Create(ctx, gone.Deployment("web", 1, WithSidecar))
			gone.Guard(ctx)
			Eventually(ctx, gone.Report("deployment-web")).Should(BeCompliant())
			healUntil(ctx, t, match)
			lists := standby.Link.Counts().PodLists
			Expect(lists).To(BeNumerically(">", 0))
			leader.Kill()

			By("deleting a requirement while nobody leads")
			s.Delete(ctx, gone.Rule)

			s.Settle(ctx)
			Expect(standby.Link.Counts().PodLists).To(Equal(lists), "the standby's lists of all pods")
			t.ExpectReplaced(ctx, stage.Population)
		},
		Entry("between recording a disruption and making it", stage.Match(stage.RecordsAttempt), v1alpha1.ProbeDryRun),
		Entry("just after an eviction", stage.Match(stage.Evicts), v1alpha1.ProbeDryRun),
		Entry("just after a restart", stage.Match(stage.Restarts), v1alpha1.ProbeDryRun),
		Entry("with a canary out", stage.Match(stage.MakesCanary), v1alpha1.ProbeCanary),
	)

	It("is frozen past its lease with a disruption decided, drops it when thawed, and can lead again", func(ctx context.Context) {
		t := s.Tenant(ctx)
		s.Create(ctx, t.Deployment("web", 3), t.Budget("web", 2))
		t.AwaitPods(ctx, "web", 3)
		t.Guard(ctx)
		history := t.Record(ctx, "web")
		trap := healUntil(ctx, t, stage.RecordsAttempt)
		Expect(leader.Freeze()).To(Succeed())
		trap.Release()

		By("letting its evidence become false, so that the pod stays there to be evicted")
		t.Switch(ctx, injector.Refusing)
		Eventually(ctx, standby.Leads).Should(BeTrue())
		s.Settle(ctx, v1alpha1.ReasonInjectorUnavailable)

		Expect(leader.Thaw()).To(Succeed())
		Eventually(ctx, leader.Leads).Should(BeFalse())
		Expect(leader.Healthy(ctx)).To(Succeed())
		Expect(history(ctx).Removed).To(BeEmpty())

		By("stopping the other replica")
		Expect(standby.Stop()).To(Succeed())
		t.Switch(ctx, injector.Up)
		s.Settle(ctx)
		t.ExpectReplaced(ctx, 3)
	})

	It("vanishes with its node and the pods on it", func(ctx context.Context) {
		const node = "node-1"
		t := s.Broken(ctx, oneAtATime)
		pods := &corev1.PodList{}
		Expect(s.Client.List(ctx, pods)).To(Succeed())
		Expect(pods.Items).To(ContainElement(And(HaveField("Namespace", t.Name), HaveField("Spec.NodeName", node))))

		healUntil(ctx, t, stage.RecordsAttempt)
		leader.Kill()
		Expect(s.Kubelet.RemoveNode(ctx, node)).To(Succeed())
		DeferCleanup(func(ctx context.Context) error { return s.Kubelet.AddNode(ctx, node) })

		for app, replicas := range map[string]int{"web": 3, "solo": 1, "db": 2} {
			Eventually(ctx, t.Pods(app)).Should(HavePods(replicas, BeReady(), HaveContainer(Sidecar), Not(HaveField("Spec.NodeName", node))))
		}
		s.Settle(ctx)
	})
})
