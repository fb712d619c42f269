package watch_test

import (
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func onlyDryRuns(c *injector.Config) { c.Skip = func(o *injector.Object) bool { return !o.DryRun } }
func everyCall(c *injector.Config)   { c.Skip = nil }

var _ = Describe("Real pods outrank probes", func() {
	BeforeEach(env.EnsureController)

	It("where they are refused", func(ctx context.Context) {
		s := newScene(ctx)
		s.webhook.Update(onlyDryRuns)
		env.Create(ctx, s.Deployment("new", 3), s.StatefulSet("db", 1))
		for _, report := range []string{"deployment-new", "statefulset-db"} {
			Eventually(ctx, s.Report(report)).Should(And(HaveCondition("Compliant", False, "CreationBlocked"), BeHeld("InjectorUnavailable", "Intermittent")))
		}
		s.shows(ctx, failing("Intermittent", "real pods are refused"),
			HaveField("Status.Outages", ConsistOf(HaveField("BlockedWorkloads", int32(2)))))
		cli().Exits(ctx, 1, "status", "-n", s.Name)

		s.webhook.Update(everyCall)
		env.MustKubectl(ctx, "annotate", "replicasets,statefulsets", "--all", "-n", s.Name, "example.com/retry=now")
		s.shows(ctx, injecting(), HaveField("Status.Outages", ConsistOf(HaveField("HealedWorkloads", int32(2)))))
	})

	It("where they start without the sidecar, and each time has its own Event and log lines", Slow, func(ctx context.Context) {
		s := newScene(ctx, Action(v1alpha1.ActionWarn), checkedEvery(5*time.Second))
		replace := func() string {
			old := s.AwaitPods(ctx, "web", 1)[0]
			env.Delete(ctx, &old)
			Eventually(ctx, env.Exists(&old)).Should(BeFalse())
			return s.AwaitPods(ctx, "web", 1)[0].Name
		}
		for range 2 {
			// Two more checks put the pod well within a run of good probes.
			Eventually(ctx, s.webhook.Counts).Should(HaveField("DryRuns", BeNumerically(">=", s.webhook.Counts().DryRuns+2)))
			s.webhook.Update(onlyDryRuns)
			pod := replace()
			s.shows(ctx, failing("Intermittent", "created without it"))
			Eventually(ctx, s.Events("Deployment", "web")).Should(ContainElement(And(
				HaveField("Reason", "SidecarMissing"), HaveField("Message", ContainSubstring(pod)))))
			s.webhook.Update(everyCall)
			Eventually(ctx, s.webhook.Counts).Should(HaveField("DryRuns", BeNumerically(">=", s.webhook.Counts().DryRuns+2)))
			replace()
			s.shows(ctx, injecting())
			Eventually(ctx, s.Report("deployment-web")).Should(BeCompliant())
		}
		Eventually(ctx, func() (lines []string) {
			for line := range strings.Lines(env.Controller.Logs()) {
				if strings.Contains(line, "Violation ") && strings.Contains(line, s.Name+"/Deployment/web") {
					lines = append(lines, line)
				}
			}
			return lines
		}).Should(HaveExactElements(ContainSubstring("opened"), ContainSubstring("closed"), ContainSubstring("opened"), ContainSubstring("closed")))
	})
})

var _ = Describe("With fewer rights", Slow, func() {
	// without takes the controller's rights to a resource away, for a replica that it starts.
	without := func(ctx context.Context, resource string) {
		env.KillController()
		role := &rbacv1.ClusterRole{}
		role.Name = cluster.ServiceAccount
		DeferCleanup(func(ctx context.Context) { env.MustKubectl(ctx, "apply", "-k", "config/default") })
		env.Update(ctx, role, func() {
			role.Rules = slices.DeleteFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.Resources, resource) })
		})
		env.Replica(ctx, cluster.ControllerOptions{})
	}

	It("a controller that cannot probe knows a blocked workload by its latest refusal", func(ctx context.Context) {
		without(ctx, "pods/eviction")
		ns := env.Namespace(ctx)
		refusing := ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Refuse = func(*injector.Object) string { return "not yet" } })
		env.Require(ctx, ns.Requirement(Action(v1alpha1.ActionDeny)))
		env.Create(ctx, ns.ReplicaSet("web", 1))
		Eventually(ctx, ns.Events("ReplicaSet", "web")).Should(ContainElement(HaveField("Message", ContainSubstring("not yet"))))
		Eventually(ctx, ns.Report("replicaset-web")).Should(BeCompliant())

		Expect(refusing.SetMode(ctx, injector.Unregistered)).To(Succeed())
		env.Create(ctx, ns.StatefulSet("db", 1))
		for _, report := range []string{"replicaset-web", "statefulset-db"} {
			Eventually(ctx, ns.Report(report)).Should(HaveCondition("Compliant", False, "CreationBlocked"))
		}
	})

	It("a controller that cannot read webhooks still sees the outage, and claims no cause", func(ctx context.Context) {
		without(ctx, "mutatingwebhookconfigurations")
		s := newScene(ctx, checkedEvery(5*time.Second))
		s.turn(ctx, injector.Unregistered)
		s.shows(ctx, failing("Skipped", "list and watch"))
	})
})

var _ = Describe("A controller that has stopped", Slow, func() {
	It("is the first thing that status and doctor say", func(ctx context.Context) {
		env.KillController()
		replica := env.Replica(ctx, cluster.ControllerOptions{LeaderElect: true})
		s := newScene(ctx)
		s.shows(ctx, BeCompliant())
		Expect(cli().Exits(ctx, 0, "doctor", "-o", "json")).To(ContainSubstring(`"reason": "Alive"`))
		Expect(replica.Stop()).To(Succeed())
		Expect(cli().Exits(ctx, 2, "status", "-A")).To(MatchRegexp(`^No controller is running: .* was given up`))

		env.Replica(ctx, cluster.ControllerOptions{LeaderElect: true})
		exit := func() int { return cli().Run(ctx, "doctor").Code }
		Eventually(ctx, exit).Should(BeZero())
		all := env.Controllers()
		all[len(all)-1].Kill()
		Eventually(ctx, exit).WithPolling(2 * time.Second).Should(Equal(2))
		Expect(cli().Exits(ctx, 2, "doctor")).To(MatchRegexp(`^Unknown +controller \(Dead\): .* was last renewed(?s:.*)\(Injecting\): Last known: `))

		By("judging as before with election off, though the old lease is still there")
		env.EnsureController(ctx)
		Eventually(ctx, exit).Should(BeZero())
	})
})
