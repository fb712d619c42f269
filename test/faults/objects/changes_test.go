package objects

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = It("lets a namespace go that is deleted in mid-heal, and frees its turn for others", func(ctx context.Context) {
	t := s.Tenant(ctx, func(spec *v1alpha1.SidecarRequirementSpec) { spec.Remediation.MaxConcurrentWorkloads = 1 })
	t.Populate(ctx)
	other := t.In(s.Namespace(ctx).Name)
	s.Create(ctx, other.Deployment("web", 2))
	other.AwaitPods(ctx, "web", 2)
	// It holds the namespace in Terminating, where nothing can be created.
	anchor := &corev1.ConfigMap{ObjectMeta: t.Meta("anchor")}
	anchor.Finalizers = []string{"example.com/hold"}
	s.Create(ctx, anchor)
	t.Guard(ctx)

	trap := replica.Link.Trap(stage.Evicts)
	t.Switch(ctx, injector.Up)
	Eventually(ctx, trap.Sprung).Should(BeClosed())
	s.Delete(ctx, t.Object())
	trap.Release()
	other.Injector(ctx, injector.Up, s.Checker.Listen)
	s.Settle(ctx)

	Eventually(ctx, t.Pods("web")).Should(BeEmpty())
	Eventually(ctx, t.ReportNames).Should(BeEmpty())
	requests := s.RequestsFromNow()
	Consistently(ctx, func() cluster.Requests { return requests().In(t.Name).On("sidecarreports", "pods", "pods/eviction") }).Should(BeEmpty())
	s.Update(ctx, anchor, func() { anchor.Finalizers = nil })
	Eventually(ctx, s.Exists(t.Object())).Should(BeFalse())
	s.Settle(ctx)
})

var _ = DescribeTable("spares a workload's namesake the disruption that was decided for it",
	func(ctx context.Context, mode v1alpha1.RemediationMode) {
		t := s.Tenant(ctx, Mode(mode))
		old := t.StatefulSet("db", 2)
		s.Create(ctx, old)
		t.AwaitPods(ctx, "db", 2)
		t.Guard(ctx)

		trap := replica.Link.Trap(stage.RecordsAttempt)
		t.Switch(ctx, injector.Up)
		Eventually(ctx, trap.Sprung).Should(BeClosed())
		// A StatefulSet's pods come back under their names too.
		namesake := t.StatefulSet("db", 2)
		s.Delete(ctx, old)
		Eventually(ctx, t.Pods("db")).Should(BeEmpty())
		s.Create(ctx, namesake)
		Eventually(ctx, t.Pods("db")).Should(HavePods(2, HaveContainer(Sidecar)))
		trap.Release()

		s.Settle(ctx)
		s.ExpectDisruptions(0, 0)
		Expect(t.Report("statefulset-db")(ctx)).To(HaveField("Status.Healing.Attempts", BeEmpty()))
	},
	Entry("an eviction", v1alpha1.ModeEvict),
	Entry("a restart", v1alpha1.ModeRestart),
)

var _ = It("heals a workload that is recreated at once under its name, bare again, in mid-heal", func(ctx context.Context) {
	t := s.Broken(ctx, Action(v1alpha1.ActionWarn))
	trap := replica.Link.Trap(stage.Restarts)
	t.Switch(ctx, injector.Up)
	Eventually(ctx, trap.Sprung).Should(BeClosed())
	t.Webhook.Update(func(c *injector.Config) {
		c.Skip = func(pod *injector.Object) bool { return pod.Labels[AppLabel] == "solo" }
	})
	s.Delete(ctx, t.Deployment("solo", 1))
	s.Create(ctx, t.Deployment("solo", 1, Labelled("edition", "2")))
	trap.Release()
	Eventually(ctx, t.Pods("solo")).Should(HavePods(1, BeReady(), HaveField("Labels", HaveKey("edition"))))
	s.Settle(ctx, v1alpha1.ReasonInjectorUnavailable)

	t.Webhook.Update(func(c *injector.Config) { c.Skip = nil })
	s.Settle(ctx)
})

var _ = It("ends an attempt that waits only for a node, once that is back", func(ctx context.Context) {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node-3"}}
	onNode := func(pod *corev1.PodTemplateSpec) {
		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
	}
	t := s.Tenant(ctx, Mode(v1alpha1.ModeEvict))
	s.Create(ctx, t.Deployment("web", 1, onNode), t.Deployment("skipped", 1, onNode))
	t.AwaitPods(ctx, "web", 1)
	t.AwaitPods(ctx, "skipped", 1)
	t.Guard(ctx)
	t.Webhook.Update(func(c *injector.Config) {
		c.Skip = func(pod *injector.Object) bool { return pod.Labels[AppLabel] == "skipped" }
	})
	mend := t.Steer(kubelet.Behavior{CrashWith: Sidecar})
	t.Switch(ctx, injector.Up)
	Eventually(ctx, t.Pods("web")).Should(HavePods(1, HaveContainer(Sidecar)))

	By("letting the news of the pod come before that of its node")
	// Kubernetes leaves a taint with this effect alone.
	taint := corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectPreferNoSchedule}
	s.Update(ctx, node, func() { node.Spec.Taints = []corev1.Taint{taint} })
	Eventually(ctx, t.Report("deployment-skipped")).Should(BeHeld(v1alpha1.ReasonProtected))
	mend()
	t.AwaitPods(ctx, "web", 1)
	Consistently(ctx, s.Checker.Settled).Should(MatchError(ContainSubstring("still pending")))
	s.Update(ctx, node, func() { node.Spec.Taints = nil })
	s.Settle(ctx, v1alpha1.ReasonInjectorUnavailable)
})

var _ = It("keeps its exclusions, heals, and writes little while a platform overwrites its selectors", func(ctx context.Context) {
	t := s.Broken(ctx)
	requests := s.RequestsFromNow()
	stop := t.OverwriteSelectors(ctx)
	Eventually(ctx, s.Live(t.Rule)).Should(HaveCondition(v1alpha1.ConditionReady, True, v1alpha1.ReasonEnforcing, "keeps rewriting"))
	Consistently(ctx, func(g Gomega) {
		g.Expect(s.DryRun(ctx, t.Pod("bare"))).To(BeRefusedBy(t.Rule))
		g.Expect(s.DryRun(ctx, t.In(cluster.Namespace).Pod("bare"))).To(Succeed())
		g.Expect(s.DryRun(ctx, t.In(metav1.NamespaceSystem).Pod("bare"))).To(Succeed())
	}).WithTimeout(15 * time.Second).WithPolling(500 * time.Millisecond).Should(Succeed())
	t.Switch(ctx, injector.Up)
	s.Settle(ctx)
	stop()
	// The waits between repairs double, so this many would take over an hour.
	Expect(len(requests().Writes().Succeeded().On("validatingadmissionpolicies"))).To(BeNumerically("<=", 20))
})

var _ = DescribeTable("does no harm while the injector flaps every second",
	func(ctx context.Context, action v1alpha1.AdmissionAction) {
		t := s.Broken(ctx, Action(action))
		t.Switch(ctx, injector.Up)
		stop := t.Flap(ctx)
		Consistently(ctx, s.Checker.Conduct).WithTimeout(15 * time.Second).WithPolling(3 * time.Second).Should(Succeed())
		Eventually(ctx, func() int {
			evictions, restarts := s.Disruptions()
			return evictions + restarts
		}).ShouldNot(BeZero(), "healing must have met the flapping")
		stop()
		s.Recover(ctx)
	},
	Entry("where a replacement can come up bare", v1alpha1.ActionWarn),
	Entry("where a replacement can be refused", v1alpha1.ActionDeny),
)
