package core_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func leaseHolder(ctx context.Context) (string, error) {
	var leases coordinationv1.LeaseList
	err := env.Client.List(ctx, &leases, client.InNamespace(cluster.Namespace))
	if err != nil || len(leases.Items) != 1 || leases.Items[0].Spec.HolderIdentity == nil {
		return "", err
	}
	return *leases.Items[0].Spec.HolderIdentity, nil
}

var _ = Describe("The controller", func() {
	var ns *Namespace
	BeforeEach(func(ctx context.Context) {
		env.KillController()
		ns = env.Namespace(ctx)
	})

	// elected starts a replica that gives its lease up when the spec ends, so that the next need not wait.
	elected := func(ctx context.Context) *cluster.Controller {
		replica := env.Replica(ctx, cluster.ControllerOptions{LeaderElect: true})
		DeferCleanup(replica.Stop)
		return replica
	}

	It("writes nothing but its lease at rest, polls no pods, and writes nothing on a restart", func(ctx context.Context) {
		ns.Injector(ctx, injector.Up)
		env.Create(ctx, ns.Deployment("web", 2), ns.StatefulSet("db", 1))
		ns.AwaitPods(ctx, "web", 2)
		first := elected(ctx)
		requirement := ns.Requirement(Mode("Auto"))
		env.Require(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(And(BeCompliant(), HaveField("Status.Workloads", BeEquivalentTo(2))))
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition("InjectorAvailable", True, "Injecting"))
		By("letting it sweep up after earlier specs")
		// The status names a deleted namespace under the emergency label until it has gone.
		Eventually(ctx, env.Live(requirement)).Should(HaveField("Status.AdmissionDisabledNamespaces", BeEmpty()))
		Eventually(ctx, func() (cluster.Requests, error) {
			requests, err := env.Requests(time.Now().Add(-2 * time.Second))
			return requests.Writes(), err
		}).Should(BeEmpty())

		requests := env.RequestsFromNow()
		besideLease := func() cluster.Requests {
			return requests().Where(func(r cluster.Request) bool { return r.Resource != "leases" && r.Verb != "watch" })
		}
		Consistently(ctx, besideLease).WithTimeout(6 * time.Second).Should(BeEmpty())
		Expect(requests().On("leases")).To(ContainElement(HaveField("Verb", "update")))

		By("restarting")
		Expect(first.Stop()).To(Succeed())
		elected(ctx)
		Eventually(ctx, leaseHolder).ShouldNot(BeEmpty())
		Consistently(ctx, func() cluster.Requests {
			// Leader election tells of each new leader in an Event beside the lease.
			return requests().Writes().Where(func(r cluster.Request) bool { return r.Resource != "events" || r.Namespace != cluster.Namespace })
		}).WithTimeout(3 * time.Second).Should(BeEmpty())
	})

	It("works only while it leads, and hands over when it is shut down", func(ctx context.Context) {
		leader := elected(ctx)
		Eventually(ctx, leaseHolder).ShouldNot(BeEmpty())
		holder, err := leaseHolder(ctx)
		Expect(err).NotTo(HaveOccurred())
		standby := elected(ctx)
		for _, replica := range []*cluster.Controller{leader, standby} {
			Expect(replica.Healthy(ctx)).To(Succeed())
			Expect(replica.Ready(ctx)).To(Succeed())
		}

		By("pausing the leader for less than its lease")
		Expect(leader.Freeze()).To(Succeed())
		requirement := ns.Requirement()
		env.CreateForSpec(ctx, requirement)
		Consistently(ctx, env.Exists(policyOf(requirement))).Should(BeFalse())
		Expect(leader.Thaw()).To(Succeed())
		env.AwaitReady(ctx, requirement)

		By("shutting the leader down")
		Expect(leader.Stop()).To(Succeed())
		Expect(leaseHolder(ctx)).NotTo(Equal(holder), "the lease is given up, not left to expire")
		env.Update(ctx, requirement, func() { requirement.Spec.RequiredContainer.Name = "proxy" })
		env.AwaitReady(ctx, requirement)
		Expect(env.DryRun(ctx, ns.Pod("a", WithSidecar))).To(BeRefusedBy(requirement))
	})

	It("refuses to start without knowing its namespace", func(ctx context.Context) {
		lost, err := env.LaunchController(ctx, cluster.ControllerOptions{Flags: []string{"--namespace="}, Env: []string{"POD_NAMESPACE="}})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(lost.Kill)
		Eventually(ctx, lost.Done()).Should(BeClosed())
		Expect(lost.ExitCode()).To(Equal(2))
		Expect(lost.Logs()).To(ContainSubstring("--namespace"))
	})
})
