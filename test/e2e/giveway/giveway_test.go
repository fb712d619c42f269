package giveway_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

var _ = Describe("The default action", func() {
	var s *scene
	BeforeEach(func(ctx context.Context) { s = newScene(ctx) })
	doctor := func(ctx context.Context) string { return cli().Run(ctx, "doctor", s.requirement.Name).Stdout }

	It("ends a wait that the API does not show by giving way, says so, and heals afterwards", func(ctx context.Context) {
		controller := env.OnlyReplica(ctx)
		env.Create(ctx, s.Deployment("certs", 1))
		s.AwaitPods(ctx, "certs", 1)
		s.guard(ctx, givingWayAfter(2*soon), Mode(v1alpha1.ModeAuto))

		By("recreating every pod, with an injector that is ready only once certs is")
		s.turn(ctx, injector.Refusing)
		s.drain(ctx)
		Eventually(ctx, s.Report("deployment-certs")).Should(And(beBlocked("the requirement gives way"), HaveField("Status.Requirements", HaveEach(HaveField("GiveWayAt", Not(BeNil()))))))
		Eventually(ctx, doctor).Should(And(ContainSubstring("Our own refusal may be the cause"), MatchRegexp(`It will give way to the first at 20`)))
		Eventually(ctx, s.Pods("certs")).Should(runBare(1))
		Eventually(ctx, s.Pods("web")).Should(runBare(2))

		Eventually(ctx, s.Report("deployment-certs")).Should(HaveCondition("Compliant", False, "SidecarMissing", "was let through at"))
		Eventually(ctx, s.Events("Deployment", "certs")).Should(ContainElement(And(HaveField("Reason", "LetThrough"), HaveField("Type", corev1.EventTypeWarning))))
		Eventually(ctx, doctor).Should(And(
			ContainSubstring("deployment/certs in namespace %s was let through", s.Name), ContainSubstring("deployment/web in namespace %s was let through", s.Name)))
		Expect(Metrics(ctx, controller)).To(And(
			ContainSubstring("sidecarguard_let_through_workloads{requirement=%q} 2\n", s.Name), ContainSubstring("sidecarguard_let_through_total{requirement=%q} 2\n", s.Name)))
		s.refusesAgain(ctx, s.AwaitPods(ctx, "certs", 1)[0])

		s.turn(ctx, injector.Up)
		Eventually(ctx, s.Pods("certs")).Should(HavePods(1, BeReady(), HaveContainer(Sidecar)))
		Eventually(ctx, s.Pods("web")).Should(HavePods(2, BeReady(), HaveContainer(Sidecar)))
		Eventually(ctx, env.Live(s.requirement)).Should(And(BeCompliant(), HaveField("Status.LetThrough", BeEmpty()), HaveField("Status.Outages", HaveExactElements(
			And(HaveField("BlockedWorkloads", int32(2)), HaveField("LetThroughWorkloads", int32(2)), HaveField("HealedWorkloads", int32(2)))))))
		cli().Exits(ctx, 0, "doctor", s.requirement.Name)
	})

	It("lets every kind through that is mostly down, and no rollout that has its pods", func(ctx context.Context) {
		rolling := s.Deployment("rolling", 4)
		env.Create(ctx, rolling)
		s.AwaitPods(ctx, "rolling", 4)
		s.Operate(ctx, 3)
		s.guard(ctx, givingWayAfter(soon))
		s.turn(ctx, injector.Refusing)
		env.Update(ctx, rolling, func() { rolling.Spec.Template.Spec.Containers[0].Image += "1" })
		env.Create(ctx, s.StatefulSet("db", 3), s.DaemonSet("agent"), s.Job("once"), s.ReplicationController("old", 1))
		env.Delete(ctx, &s.AwaitPods(ctx, "web", 2)[0])
		for _, pod := range s.AwaitPods(ctx, "kafka", 3) {
			env.Delete(ctx, &pod)
		}

		for app, pods := range map[string]int{"db": 3, "agent": 3, "once": 1, "old": 1, "kafka": 3} {
			Eventually(ctx, s.Pods(app)).Should(runBare(pods), app)
			s.refusesAgain(ctx, s.AwaitPods(ctx, app, pods)[0])
		}
		for app, pods := range map[string]int{"rolling": 3, "web": 1} {
			Expect(s.Pods(app)(ctx)).To(HavePods(pods, BeReady(), HaveContainer(Sidecar)), app)
			Expect(s.Report("deployment-" + app)(ctx)).To(beBlocked("only to a workload that is mostly down"))
		}
	})

	DescribeTable("does not give way", Slow, func(ctx context.Context, change func(*spec)) {
		s.guard(ctx, change)
		s.turn(ctx, injector.Refusing)
		s.drain(ctx)
		Eventually(ctx, doctor).Should(ContainSubstring("it never gives way"))
		Consistently(ctx, s.Report("deployment-web"), longPast).Should(And(beBlocked(), HaveField("Status.Requirements", HaveEach(HaveField("GiveWayAt", BeNil())))))
		Expect(s.Pods("web")(ctx)).To(BeEmpty())

		By("until it is told to")
		env.Update(ctx, s.requirement, func() {
			ByDefault(&s.requirement.Spec)
			givingWayAfter(soon)(&s.requirement.Spec)
		})
		Eventually(ctx, s.Pods("web")).Should(runBare(2))
	},
		Entry("with giveWayAfter 0s", givingWayAfter(0)),
		Entry("once it is Deny", Action(v1alpha1.ActionDeny)),
	)

	It("goes on letting through under a new leader, and stops once injection works", Slow, func(ctx context.Context) {
		s.guard(ctx, givingWayAfter(soon))
		s.turn(ctx, injector.Refusing)
		s.Steer(kubelet.Behavior{NeverReady: true}) // so that the StatefulSet never gets past its first pod
		env.Create(ctx, s.StatefulSet("db", 3))
		Eventually(ctx, s.Pods("db")).Should(HaveLen(1))
		first, next := shell.Must(s.Pods("db")(ctx))[0], s.Replica()
		next.OwnerReferences = first.OwnerReferences
		Expect(cli().Exits(ctx, 1, "explain", "-n", s.Name, "statefulset/db")).To(ContainSubstring("has given way"))
		Expect(cli().Exits(ctx, 1, "plan", "-n", s.Name)).To(MatchRegexp(`statefulset/db .* Uninjected\n`))
		Expect(cli().Exits(ctx, 1, "plan", "-n", s.Name, "--action", "Deny")).To(MatchRegexp(`statefulset/db .* Blocked\n`))

		env.KillController()
		requests := env.RequestsFromNow()
		env.EnsureController(ctx)
		Consistently(ctx, env.DryRun, soon).WithArguments(next).Should(Succeed())
		Expect(requests().Writes().On("validatingadmissionpolicies")).To(BeEmpty())

		s.webhook.Update(func(c *injector.Config) { c.Skip = func(o *injector.Object) bool { return o.Name == next.Name } })
		s.turn(ctx, injector.Up)
		s.refusesAgain(ctx, first)
	})

	It("lets an operator through whose pods went while no controller ran", Slow, func(ctx context.Context) {
		s.Operate(ctx, 3)
		s.guard(ctx, givingWayAfter(soon))
		Eventually(ctx, s.ReportNames).Should(HaveLen(2))
		env.KillController()
		s.turn(ctx, injector.Refusing)
		s.drain(ctx)
		env.EnsureController(ctx)
		Eventually(ctx, s.Pods("kafka")).Should(runBare(3))
		s.refusesAgain(ctx, s.AwaitPods(ctx, "kafka", 3)[0])
	})

	It("lets an operator through that the injector skipped before its pods went unwatched", Slow, func(ctx context.Context) {
		s.Operate(ctx, 3)
		s.guard(ctx, givingWayAfter(soon), func(spec *spec) { spec.Injector.CheckInterval = &metav1.Duration{Duration: 5 * time.Second} })
		Eventually(ctx, s.ReportNames).Should(HaveLen(2))
		s.webhook.Update(func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool { return o.Labels[AppLabel] == "kafka" }
		})
		Eventually(ctx, func(ctx context.Context) string {
			return env.MustKubectl(ctx, "get", "sidecarreports", "-n", s.Name, "--no-headers")
		}).Should(MatchRegexp(`kafka.* Blocked `))
		env.KillController()
		s.drain(ctx)
		env.EnsureController(ctx)
		Eventually(ctx, s.Pods("kafka")).Should(runBare(3))
	})

	It("lets an operator through that has lost every pod while the injector serves only dry runs", Slow, func(ctx context.Context) {
		s.Operate(ctx, 3)
		s.guard(ctx, givingWayAfter(soon))
		Eventually(ctx, s.ReportNames).Should(HaveLen(2))
		s.webhook.Update(func(c *injector.Config) { c.Skip = func(o *injector.Object) bool { return !o.DryRun } })
		// The Deployment keeps a pod, so it stays refused, which shows the injector's fault.
		env.Delete(ctx, &s.AwaitPods(ctx, "web", 2)[0])
		for _, pod := range s.AwaitPods(ctx, "kafka", 3) {
			env.Delete(ctx, &pod)
		}
		Eventually(ctx, s.Pods("kafka")).Should(runBare(3))
	})

	It("keeps an operator's report through a drain that the injector outlasts, and lets it through in the morning", Slow, func(ctx context.Context) {
		recreates := s.Operate(ctx, 3)
		s.guard(ctx, givingWayAfter(soon))
		Eventually(ctx, s.ReportNames).Should(HaveLen(2))
		nodes := func(ctx context.Context, verb string) {
			env.MustKubectl(ctx, append([]string{verb}, env.Kubelet.Nodes()...)...)
		}
		DeferCleanup(nodes, "uncordon")
		nodes(ctx, "cordon")
		recreates.Store(false) // the operator's own pod has gone too
		s.drain(ctx)
		Consistently(ctx, s.ReportNames, longPast+soon).Should(HaveLen(2))

		env.KillController()
		env.EnsureController(ctx)
		Consistently(ctx, s.ReportNames, longPast+soon).Should(HaveLen(2))
		s.turn(ctx, injector.Refusing)
		recreates.Store(true)
		nodes(ctx, "uncordon")
		Eventually(ctx, s.Pods("kafka")).Should(runBare(3))
	})

	It("gives back a pod that healing took, a minute after refusing its replacement", Slow, func(ctx context.Context) {
		s.turn(ctx, injector.Skipping)
		env.Create(ctx, s.Deployment("wide", 4))
		s.AwaitPods(ctx, "wide", 4)
		// Probes are served, and real pods are not.
		s.webhook.Update(func(c *injector.Config) { c.Skip = func(o *injector.Object) bool { return !o.DryRun } })
		s.turn(ctx, injector.Up)
		s.guard(ctx)
		env.Update(ctx, s.requirement, func() { s.requirement.Spec.Remediation.Mode = v1alpha1.ModeEvict })
		Eventually(ctx, s.Report("deployment-wide")).Should(beBlocked("the requirement gives way"))
		Consistently(ctx, s.Pods("wide"), 45*time.Second).Should(HaveLen(3))
		Eventually(ctx, s.Pods("wide")).Should(runBare(4))
		Eventually(ctx, s.Report("deployment-wide")).Should(HaveCondition("Compliant", False, "SidecarMissing", "was let through at"))
	})

	It("has doctor offer to delete the requirement of an injector that is gone", func(ctx context.Context) {
		s.guard(ctx)
		Expect(s.webhook.Remove(ctx)).To(Succeed())
		Eventually(ctx, doctor).Should(ContainSubstring("kubectl delete sidecarrequirement " + s.requirement.Name))
	})
})
