package cli_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// These specs stop the controller and write the statuses themselves, so that they test the commands alone.
var _ = Describe("What the controller has recorded", func() {
	var ns *Namespace
	var requirement *v1alpha1.SidecarRequirement
	BeforeEach(func(ctx context.Context) {
		env.EnsureController(ctx)
		ns = env.Namespace(ctx)
		ns.Injector(ctx, injector.Up)
		env.Create(ctx, ns.Deployment("a-served", 1), ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "a-served", 1)
		ns.AwaitPods(ctx, "web", 1)
		requirement = ns.Requirement()
		env.Require(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(And(HaveField("Status.Workloads", int32(2)), HaveCondition(v1alpha1.ConditionInjectorAvailable, True)))
		Eventually(ctx, ns.ReportNames).Should(HaveLen(2))
		env.Controller.Kill()
		Expect(env.Client.Get(ctx, client.ObjectKeyFromObject(requirement), requirement)).To(Succeed())
	})

	It("of a skipped workload is a problem to status, doctor and explain, and to its tenant", func(ctx context.Context) {
		tenant := account(ctx, ns, false, mayRead("sidecarreports"))
		tenant.Exits(ctx, 0, "status", "-n", ns.Name)

		report, err := ns.Report("deployment-web")(ctx)
		Expect(err).NotTo(HaveOccurred())
		meta.SetStatusCondition(&report.Status.Conditions, metav1.Condition{
			Type: v1alpha1.ConditionNextPod, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonBlocked, Message: "The selector\x1b[2J leaves it out.",
		})
		report.Status.Requirements[0].NextPod = v1alpha1.ReasonBlocked
		Expect(env.Client.Update(ctx, report)).To(Succeed())
		requirement.Status.SkippedWorkloads = 3
		requirement.Status.Skipped = []v1alpha1.Violation{{Namespace: ns.Name, Kind: "Deployment", Name: "web", Reason: string(v1alpha1.CauseNotMatched)}}
		Expect(env.Client.Status().Update(ctx, requirement)).To(Succeed())

		const message = `The selector\x1b[2J leaves it out.`
		for _, user := range []command.Runner{admin, tenant} {
			Expect(user.Exits(ctx, 1, "status", "-n", ns.Name)).To(And(
				haveRow(ns.Name, "deployment/web", ns.Name, "SidecarPresent", "0", "-", "-", "Blocked"),
				contain("NEXT POD", "deployment/web", "deployment/a-served", message), HaveSuffix("explain deployment/web -n "+ns.Name+"\n")))
			Expect(jsonOf(user.Exits(ctx, 1, "status", "-n", ns.Name, "-o", "json"))).To(HaveKeyWithValue("reports", HaveExactElements(
				HaveKeyWithValue("nextPod", HaveKeyWithValue("reason", "Blocked")), Not(HaveKey("nextPod")))))
			Expect(user.Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name)).To(contain("its next pod would be refused", "Next pod: Blocked", message))
			user.Exits(ctx, 0, "explain", "deploy/a-served", "-n", ns.Name)
		}
		named := "skip the next pod of 3 workloads: " + ns.Name + " deployment/web (NotMatched), and 2 more."
		Expect(admin.Exits(ctx, 1, "doctor")).To(contain("Problem", "(WorkloadsSkipped)", named, "status -A"))
		Expect(admin.Exits(ctx, 1, "status", "-A")).To(And(haveRow(ns.Name, "Enforcing", "Deny", "Report", "2", "0", "Injecting", "3"), ContainSubstring(named)))
		Expect(jsonOf(admin.Exits(ctx, 0, "status", "-n", "default", "-o", "json"))).To(HaveKeyWithValue("requirements", ConsistOf(HaveKeyWithValue("skippedWorkloads", 3.0))))
	})

	It("of outages is printed by doctor, with names where the record has them", func(ctx context.Context) {
		at := func(day, minute int) metav1.Time { return metav1.Date(2020, 1, day, 6, minute, 0, 0, time.UTC) }
		requirement.Status.Outages = []v1alpha1.Outage{
			{Start: at(1, 0), End: new(at(1, 5)), Cause: v1alpha1.CauseTimedOut, BlockedWorkloads: 9, HealedWorkloads: 7},
			{
				Start: at(2, 0), End: new(at(2, 12)), Cause: v1alpha1.CauseNoEndpoints, BeganUnwatched: true, Counted: []byte("hashes"),
				AffectedWorkloads: 6, BlockedWorkloads: 5, LetThroughWorkloads: 1, UninjectedWorkloads: 2, HealedWorkloads: 4, EndedWorkloads: 1,
				Workloads: []v1alpha1.AffectedWorkload{
					{Namespace: "shop", Kind: "Deployment", Name: "web", Blocked: true, Healed: true},
					{Namespace: "shop", Kind: "StatefulSet", Name: "db", Blocked: true, LetThrough: true, Uninjected: true},
					{Namespace: "shop", Kind: "Job", Name: "migrate", Uninjected: true, Ended: true},
					{Namespace: "shop", Kind: "Deployment", Name: "cart", Blocked: true, Healed: true},
				},
			},
		}
		Expect(env.Client.Status().Update(ctx, requirement)).To(Succeed())

		Expect(admin.Exits(ctx, 0, "doctor")).To(And(
			haveRow(ns.Name, "2020-01-02T06:00:00Z", "12m0s", "NoEndpoints", "5", "1", "2", "4", "1"),
			haveRow(ns.Name, "2020-01-01T06:00:00Z", "5m0s", "TimedOut", "9", "0", "0", "7", "-"),
			ContainSubstring(`%s, 2020-01-02T06:00:00Z:
  It began earlier, while no controller was watching.
  blocked, healed: shop deployment/web, shop deployment/cart
  blocked, let through, uninjected, not healed: shop statefulset/db
  uninjected, ended: shop job/migrate
  The record counts 2 other workloads, without names.
`, ns.Name), Not(ContainSubstring("2020-01-01T06:00:00Z:"))))
		Expect(jsonOf(admin.Exits(ctx, 0, "doctor", "-o", "json"))).To(HaveKeyWithValue("outages", And(
			ContainElement(And(HaveKeyWithValue("beganUnwatched", true), HaveKeyWithValue("workloads", HaveLen(4)))), HaveEach(Not(HaveKey("counted"))))))
	})
})
