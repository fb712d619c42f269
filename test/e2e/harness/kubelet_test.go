package harness_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("The simulated nodes", func() {
	var ns *Namespace
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

	It("run StatefulSets with claims, a DaemonSet's pod on each node, and Jobs to their end", func(ctx context.Context) {
		job := ns.Job("once")
		env.Create(ctx, ns.StatefulSet("db", 2), ns.DaemonSet("agent"), job)
		ns.AwaitPods(ctx, "db", 2)
		Expect(ns.AwaitPods(ctx, "agent", 3)).To(ConsistOf(
			HaveField("Spec.NodeName", "node-1"), HaveField("Spec.NodeName", "node-2"), HaveField("Spec.NodeName", "node-3")))
		ns.AwaitPods(ctx, "once", 1)
		DeferCleanup(env.Kubelet.Steer(kubelet.Labelled(ns.Name, AppLabel, "once"), kubelet.Behavior{Finish: corev1.PodSucceeded}))
		Eventually(ctx, env.Live(job)).Should(HaveField("Status.Succeeded", BeEquivalentTo(1)))
	})

	It("leave gated pods unbound, and start others after their delay", func(ctx context.Context) {
		ns.Steer(kubelet.Behavior{StartDelay: time.Second})
		gated := ns.Pod("gated")
		gated.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/gate"}}
		began := time.Now()
		env.Create(ctx, gated, ns.Pod("slow"))
		ns.AwaitPods(ctx, "slow", 1)
		Expect(time.Since(began)).To(BeNumerically(">=", time.Second))
		Expect(env.Live(gated)(ctx)).To(HaveField("Spec.NodeName", ""))
	})

	It("crash pods for the lack or the presence of a container", func(ctx context.Context) {
		crashing := ContainElement(HaveField("State.Waiting", Not(BeNil())))
		ns.Steer(kubelet.Behavior{CrashWithout: Sidecar})
		env.Create(ctx, ns.Pod("bare"), ns.Pod("injected", WithNativeSidecar))
		Eventually(ctx, ns.Pods("bare")).Should(HavePods(1, HaveField("Status.ContainerStatuses", crashing), Not(BeReady())))
		ns.AwaitPods(ctx, "injected", 1)

		ns.Steer(kubelet.Behavior{CrashWith: Sidecar})
		Eventually(ctx, ns.Pods("injected")).Should(HavePods(1, HaveField("Status.InitContainerStatuses", crashing), Not(BeReady())))
		ns.AwaitPods(ctx, "bare", 1)
	})

	It("crash a sidecar late, and count its restarts as a kubelet does", func(ctx context.Context) {
		env.Create(ctx, ns.Pod("a", WithSidecar))
		started := ns.AwaitPods(ctx, "a", 1)[0].Status.ContainerStatuses
		statuses := func(sidecar ...OmegaMatcher) OmegaMatcher {
			return HaveField("Status.ContainerStatuses", HaveExactElements(Equal(started[0]), And(sidecar...)))
		}
		ns.Steer(kubelet.Behavior{CrashWith: Sidecar, CrashAfter: time.Hour})
		Consistently(ctx, ns.Pods("a")).WithTimeout(500 * time.Millisecond).Should(HavePods(1, BeReady()))

		ns.Steer(kubelet.Behavior{CrashWith: Sidecar, CrashAfter: 1500 * time.Millisecond})
		Eventually(ctx, ns.Pods("a")).Should(HavePods(1, Not(BeReady()), statuses(
			HaveField("RestartCount", BeEquivalentTo(1)),
			HaveField("State.Waiting.Reason", "CrashLoopBackOff"),
			HaveField("LastTerminationState.Terminated.StartedAt", started[1].State.Running.StartedAt))))

		ns.Steer(kubelet.Behavior{CrashWith: Sidecar, RestartEvery: 500 * time.Millisecond})
		ns.AwaitPods(ctx, "a", 1)
		Eventually(ctx, ns.Pods("a")).Should(HavePods(1, BeReady(), statuses(
			HaveField("RestartCount", BeNumerically(">", 4)),
			HaveField("State.Running.StartedAt.Time", BeTemporally(">", started[1].State.Running.StartedAt.Time)))))
	})

	It("keep pods unready until a quorum of them has a container", func(ctx context.Context) {
		ns.Steer(kubelet.Behavior{CrashWithout: Sidecar, Quorum: 2})
		set := ns.ReplicaSet("ring", 1, WithSidecar)
		env.Create(ctx, set)
		Eventually(ctx, ns.Pods("ring")).Should(HavePods(1, HaveField("Status.Phase", corev1.PodRunning)))
		Consistently(ctx, ns.Pods("ring")).WithTimeout(500 * time.Millisecond).Should(HavePods(1, Not(BeReady())))
		env.Update(ctx, set, func() { set.Spec.Replicas = new(int32(2)) })
		ns.AwaitPods(ctx, "ring", 2)
	})

	It("finish no deletion on a lost node until it is back", func(ctx context.Context) {
		pod := ns.Pod("a")
		env.Create(ctx, pod)
		node := ns.AwaitPods(ctx, "a", 1)[0].Spec.NodeName
		Expect(env.Kubelet.LoseNode(ctx, node)).To(Succeed())
		Eventually(ctx, ns.Pods("a")).Should(HavePods(1, Not(BeReady())))
		env.Delete(ctx, pod)
		Consistently(ctx, env.Exists(pod)).WithTimeout(500 * time.Millisecond).Should(BeTrue())
		Expect(env.Kubelet.RecoverNode(ctx, node)).To(Succeed())
		Eventually(ctx, env.Exists(pod)).Should(BeFalse())
	})

	It("are recorded: the least ready, and evictions apart from deletions", func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 3))
		pods := ns.AwaitPods(ctx, "web", 3)
		history := ns.Record(ctx, "web")

		Expect(env.Client.SubResource("eviction").Create(ctx, &pods[0], &policyv1.Eviction{})).To(Succeed())
		ns.AwaitPods(ctx, "web", 3)
		env.Delete(ctx, &pods[1])
		ns.AwaitPods(ctx, "web", 3)

		Expect(history(ctx)).To(And(
			HaveField("LeastReady", 2),
			HaveField("Created", HaveLen(2)),
			HaveField("Evicted", []string{pods[0].Name}),
			HaveField("Removed", []string{pods[0].Name, pods[1].Name})))
	})
})
