package giveway_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("The clock of giving way", func() {
	var s *scene
	BeforeEach(func(ctx context.Context) { s = newScene(ctx) })
	const stands = "That clock stands"
	// runInjectorPod puts a pod behind the injector's Service. Simulated pods have no address, so it is no endpoint.
	runInjectorPod := func(ctx context.Context) {
		GinkgoHelper()
		service := &corev1.Service{ObjectMeta: s.mesh.Meta("injector")}
		env.Update(ctx, service, func() { service.Spec.Selector = map[string]string{AppLabel: "injector"} })
		env.Create(ctx, s.mesh.Deployment("injector", 1, NotAsking))
		s.mesh.AwaitPods(ctx, "injector", 1)
	}
	eachNode := func(ctx context.Context, do func(context.Context, string) error) {
		GinkgoHelper()
		for _, node := range env.Kubelet.Nodes() {
			Expect(do(ctx, node)).To(Succeed())
		}
	}

	It("stands through a night with every node stopped, so that no pod starts without its sidecar", func(ctx context.Context) {
		runInjectorPod(ctx)
		s.guard(ctx, givingWayAfter(2*soon))
		DeferCleanup(eachNode, env.Kubelet.RecoverNode)
		eachNode(ctx, env.Kubelet.LoseNode)
		s.turn(ctx, injector.Refusing)
		s.drain(ctx)
		Eventually(ctx, s.Report("deployment-web")).Should(beBlocked(stands))
		Consistently(ctx, s.Pods("web"), longPast).Should(BeEmpty())

		eachNode(ctx, env.Kubelet.RecoverNode)
		Eventually(ctx, s.Report("deployment-web")).Should(beBlocked("the requirement gives way"))
		s.turn(ctx, injector.Up)
		Eventually(ctx, s.Pods("web")).Should(HavePods(2, BeReady(), HaveContainer(Sidecar)))
	})

	It("runs for a pool that is scaled to zero once the injector's pods have a node", Slow, func(ctx context.Context) {
		s.guard(ctx, givingWayAfter(soon))
		s.turn(ctx, injector.Refusing)
		env.Create(ctx, s.Deployment("gpu", 1, func(pod *corev1.PodTemplateSpec) { pod.Spec.NodeSelector = map[string]string{"pool": "gpu"} }))
		Eventually(ctx, s.Report("deployment-gpu")).Should(beBlocked(stands))
		Consistently(ctx, s.Pods("gpu"), longPast).Should(BeEmpty())
		runInjectorPod(ctx)
		Eventually(ctx, s.Pods("gpu")).Should(HaveLen(1))
	})

	DescribeTable("counts no time", Slow, func(ctx context.Context, away func(context.Context, time.Duration)) {
		const wait = 6 * soon
		s.guard(ctx, givingWayAfter(wait))
		s.turn(ctx, injector.Refusing)
		s.drain(ctx)
		Eventually(ctx, s.Report("deployment-web")).Should(beBlocked("the requirement gives way"))
		away(ctx, wait)
		Consistently(ctx, s.Pods("web"), wait/3).Should(BeEmpty())
		Eventually(ctx, s.Pods("web")).Should(HaveLen(2))
		// Without an API server, the simulated nodes' watches back off for up to a minute, and again to list anew.
		Eventually(ctx, s.Pods("web")).WithTimeout(3 * time.Minute).Should(runBare(2))
	},
		Entry("without a leader", func(ctx context.Context, night time.Duration) {
			env.KillController()
			time.Sleep(night)
			env.EnsureController(ctx)
		}),
		Entry("in which the leader is frozen", func(_ context.Context, night time.Duration) {
			Expect(env.Controller.Freeze()).To(Succeed())
			time.Sleep(night)
			Expect(env.Controller.Thaw()).To(Succeed())
		}),
		Entry("without an API server", func(ctx context.Context, night time.Duration) {
			env.StopControlPlane()
			time.Sleep(night)
			Expect(env.StartControlPlane(ctx)).To(Succeed())
		}),
	)
})
