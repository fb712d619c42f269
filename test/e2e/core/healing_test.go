package core_test

import (
	"context"
	"encoding/json"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("Healing by eviction", func() {
	var ns *Namespace
	BeforeEach(env.EnsureController)
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

	It("waits for the injector, then heals five replicas under a budget of four with four always ready", func(ctx context.Context) {
		webhook := ns.Injector(ctx, injector.Refusing)
		env.Create(ctx, ns.Deployment("web", 5), ns.Budget("web", 4))
		bare := map[string]types.UID{}
		for _, pod := range ns.AwaitPods(ctx, "web", 5) {
			bare[pod.Name] = pod.UID
		}
		ns.Steer(kubelet.Behavior{StartDelay: 500 * time.Millisecond, StopDelay: 200 * time.Millisecond})
		history, requests := ns.Record(ctx, "web"), env.RequestsFromNow()
		requirement := ns.Requirement(Mode("Evict"))
		env.Require(ctx, requirement)

		By("evicting nothing while the injector is down")
		Eventually(ctx, ns.Report("deployment-web")).Should(And(HaveCondition("Compliant", False, "SidecarMissing"), BeHeld("InjectorUnavailable")))
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition("InjectorAvailable", False, "NotInjecting"))
		Consistently(ctx, history).WithTimeout(3 * time.Second).Should(HaveField("Removed", BeEmpty()))
		Expect(requests().On("pods/eviction").Writes()).To(BeEmpty())

		By("healing all five once it is back")
		Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
		Eventually(ctx, ns.Pods("web")).Should(HavePods(5, BeReady(), HaveContainer(Sidecar)))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeCompliant())
		Eventually(ctx, env.Live(requirement)).Should(And(HaveCondition("Compliant", True, "AllCompliant"), HaveCondition("InjectorAvailable", True, "Injecting")))
		Expect(history(ctx)).To(And(HaveField("LeastReady", 4), HaveField("Evicted", HaveLen(5)), HaveField("Removed", HaveLen(5))))

		By("trying a dry run before each eviction, pinning each to its pod, and writing to no pod")
		tried := false
		for _, request := range requests().In(ns.Name).On("pods", "pods/eviction").Succeeded() {
			switch {
			case request.Resource == "pods":
				tried = tried || request.DryRun
			case !request.DryRun:
				var eviction policyv1.Eviction
				Expect(json.Unmarshal(request.Body, &eviction)).To(Succeed())
				Expect(eviction.DeleteOptions).To(HaveField("Preconditions.UID", HaveValue(Equal(bare[request.Name]))))
				Expect(tried).To(BeTrue(), "no dry run came before %s", request)
				tried = false
			}
		}
		Expect(requests().On("pods/eviction").Writes().Succeeded()).To(HaveLen(5))
		Expect(requests().On("pods", "pods/status").Writes()).To(BeEmpty())

		By("telling each change of reason in an Event on the workload")
		Eventually(ctx, ns.Events("Deployment", "web")).Should(ContainElements(
			And(HaveField("Reason", "SidecarMissing"), HaveField("Type", corev1.EventTypeWarning)),
			HaveField("Reason", "InjectorUnavailable"),
			HaveField("Reason", "Evicting"),
			And(HaveField("Reason", "SidecarPresent"), HaveField("Type", corev1.EventTypeNormal))))
	})

	It("takes one ready pod at a time where there is no budget", func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 3))
		ns.AwaitPods(ctx, "web", 3)
		ns.Steer(kubelet.Behavior{StartDelay: 500 * time.Millisecond})
		ns.Injector(ctx, injector.Up)
		history := ns.Record(ctx, "web")
		env.Require(ctx, ns.Requirement(Mode("Evict")))

		Eventually(ctx, ns.Pods("web")).Should(HavePods(3, BeReady(), HaveContainer(Sidecar)))
		Expect(history(ctx)).To(And(HaveField("LeastReady", 2), HaveField("Evicted", HaveLen(3))))
	})

	It("is held by a budget that allows nothing, names it, and goes on when it is relaxed", func(ctx context.Context) {
		budget := ns.Budget("web", 2)
		budget.Name = "keep-both"
		env.Create(ctx, ns.Deployment("web", 2), budget)
		ns.AwaitPods(ctx, "web", 2)
		ns.Injector(ctx, injector.Up)
		history := ns.Record(ctx, "web")
		env.Require(ctx, ns.Requirement(Mode("Evict")))

		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld("DisruptionBudget", "keep-both"))
		Expect(history(ctx)).To(HaveField("Removed", BeEmpty()))

		env.Update(ctx, budget, func() { budget.Spec.MinAvailable.IntVal = 1 })
		Eventually(ctx, ns.Pods("web")).Should(HavePods(2, BeReady(), HaveContainer(Sidecar)))
		Expect(history(ctx)).To(HaveField("LeastReady", 1))
	})

	It("leaves bare, Job and finished pods alone while it heals their neighbour", func(ctx context.Context) {
		DeferCleanup(env.Kubelet.Steer(kubelet.Named(ns.Name, "finished"), kubelet.Behavior{Finish: corev1.PodSucceeded}))
		env.Create(ctx, ns.Pod("bare"), ns.Job("once"), ns.Pod("finished"), ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "once", 1)
		neighbour := ns.AwaitPods(ctx, "web", 1)[0]
		Eventually(ctx, ns.Pods("finished")).Should(HavePods(1, HaveField("Status.Phase", corev1.PodSucceeded)))
		ns.Injector(ctx, injector.Up)
		requests := env.RequestsFromNow()
		env.Require(ctx, ns.Requirement(Mode("Evict")))

		Eventually(ctx, ns.Report("pod-bare")).Should(BeHeld("NoController"))
		Eventually(ctx, ns.Report("job-once")).Should(BeHeld("JobPod"))
		Eventually(ctx, ns.Pods("web")).Should(HavePods(1, BeReady(), HaveContainer(Sidecar)))
		Expect(ns.ReportNames(ctx)).To(ConsistOf("pod-bare", "job-once", "deployment-web"))
		Expect(requests().On("pods", "pods/eviction").Writes()).To(HaveEach(HaveField("Name", neighbour.Name)))
	})
})
