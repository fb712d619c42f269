package core_test

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

var _ = Describe("OpenReports", func() {
	const rights = "config/samples/openreports-rights.yaml"
	var (
		ns         *Namespace
		crd        string
		publishing = cluster.ControllerOptions{Flags: []string{"--openreports"}}
	)
	BeforeEach(func(ctx context.Context) {
		env.KillController()
		ns = env.Namespace(ctx)
		module := shell.Must(shell.Output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/openreports/reports-api")))
		crd = filepath.Join(strings.TrimSpace(module), "config/crd/openreports.io_reports.yaml")
		DeferCleanup(func(ctx context.Context) {
			env.MustKubectl(ctx, "delete", "--ignore-not-found", "-f", crd, "-f", rights)
		})
	})

	install := func(ctx context.Context) {
		GinkgoHelper()
		env.MustKubectl(ctx, "apply", "-f", crd, "-f", rights)
		Eventually(ctx, func() error { return env.Client.List(ctx, &openreports.ReportList{}) }).Should(Succeed())
	}
	// audit has a publishing controller find two pods of web without their sidecar.
	audit := func(ctx context.Context) (*appsv1.Deployment, *cluster.Controller, *v1alpha1.SidecarRequirement) {
		GinkgoHelper()
		install(ctx)
		web := ns.Deployment("web", 2)
		env.Create(ctx, web)
		ns.AwaitPods(ctx, "web", 2)
		controller, requirement := env.Replica(ctx, publishing), ns.Requirement(Action("Audit"))
		env.Require(ctx, requirement)
		return web, controller, requirement
	}
	published := func(name string) func(context.Context) (*openreports.Report, error) {
		return func(ctx context.Context) (*openreports.Report, error) {
			report := &openreports.Report{}
			return report, env.Client.Get(ctx, client.ObjectKey{Namespace: ns.Name, Name: "sidecarguard-" + name}, report)
		}
	}
	gone := func(ctx context.Context, name string) AsyncAssertion {
		return Eventually(ctx, func() bool {
			_, err := published(name)(ctx)
			return apierrors.IsNotFound(err)
		})
	}
	say := func(result, reason string) OmegaMatcher {
		return HaveField("Results", ConsistOf(And(HaveField("Result", BeEquivalentTo(result)), HaveField("Properties", HaveKeyWithValue("reason", reason)))))
	}
	haveProblem := func(matcher OmegaMatcher) OmegaMatcher {
		return HaveField("Status.Controller.OpenReportsProblem", matcher)
	}

	It("follow an outage, stand still otherwise, and are repaired and removed", func(ctx context.Context) {
		web, controller, requirement := audit(ctx)
		Eventually(ctx, published("deployment-web")).Should(And(say("fail", "SidecarMissing"),
			HaveField("Source", "sidecarguard"), HaveField("Scope.UID", web.UID), HaveField("Summary", openreports.ReportSummary{Fail: 1}),
			HaveField("Results", ConsistOf(And(HaveField("Policy", requirement.Name), HaveField("Properties", HaveKeyWithValue("healing", "ReportOnly")))))))
		first := shell.Must(published("deployment-web")(ctx))

		By("writing nothing for more pods, or after a restart")
		requests := env.RequestsFromNow()
		env.Update(ctx, web, func() { web.Spec.Replicas = new(int32(3)) })
		Eventually(ctx, ns.Report("deployment-web")).Should(HaveField("Status.ViolatingPods", BeEquivalentTo(3)))
		controller.Kill()
		controller = env.Replica(ctx, publishing)
		Eventually(ctx, controller.Logs).Should(ContainSubstring("Publishing OpenReports"))
		Consistently(ctx, func() cluster.Requests { return requests().On("reports").In(ns.Name) }).Should(BeEmpty())

		By("repairing an edit that also takes the label away")
		edited := first.DeepCopy()
		env.Update(ctx, edited, func() { edited.Labels, edited.Summary = nil, openreports.ReportSummary{Pass: 1} })
		Eventually(ctx, published("deployment-web")).Should(And(
			HaveField("Labels", first.Labels), HaveField("Summary", first.Summary), HaveField("Results", first.Results)))

		By("failing where pods are refused, and passing once they are healed")
		env.Update(ctx, requirement, func() { requirement.Spec.Admission.Action = v1alpha1.ActionDeny })
		env.AwaitReady(ctx, requirement)
		blocked := ns.Deployment("new", 1)
		env.Create(ctx, blocked)
		Eventually(ctx, published("deployment-new")).Should(say("fail", "CreationBlocked"))
		ns.Injector(ctx, injector.Up)
		Eventually(ctx, published("deployment-new")).Should(say("pass", "SidecarPresent"))

		By("going with the workload, and with the requirement")
		env.Delete(ctx, blocked)
		gone(ctx, "deployment-new").Should(BeTrue())
		env.Delete(ctx, requirement)
		gone(ctx, "deployment-web").Should(BeTrue())
	})

	It("have the time of each change of reason, and keep it through a new message and a restart", func(ctx context.Context) {
		web, controller, requirement := audit(ctx)
		await := func(field string, matcher OmegaMatcher) (result openreports.ReportResult) {
			GinkgoHelper()
			Eventually(ctx, published("deployment-web")).Should(HaveField("Results", ContainElement(HaveField(field, matcher), &result)))
			return result
		}
		last := await("Properties", HaveKeyWithValue("healing", "ReportOnly"))
		// changes expects what a Policy Reporter needs that has started since the last result.
		changes := func(property, reason string, change func()) {
			GinkgoHelper()
			Eventually(func() int64 { return time.Now().Unix() }).Should(BeNumerically(">", last.Timestamp.Seconds))
			start := time.Now().Unix()
			change()
			result := await("Properties", HaveKeyWithValue(property, reason))
			Expect(result.Timestamp.Seconds).To(And(BeNumerically(">=", start), BeNumerically("<=", time.Now().Unix())))
			Expect(result.Properties).To(And(HaveKeyWithValue("since", last.Properties["since"]), Not(HaveKeyWithValue("resultID", last.Properties["resultID"]))))
			last = result
		}
		changes("healing", "InjectorUnavailable", func() {
			env.Update(ctx, requirement, func() {
				requirement.Spec.Remediation.Mode, requirement.Spec.Admission.Action = v1alpha1.ModeEvict, v1alpha1.ActionDeny
			})
			env.AwaitReady(ctx, requirement)
		})
		changes("reason", "CreationBlocked", func() { env.Update(ctx, web, func() { web.Spec.Replicas = new(int32(3)) }) })

		env.Update(ctx, requirement, func() { requirement.Spec.Contact = "the mesh team" })
		Expect(await("Description", ContainSubstring("the mesh team"))).To(And(HaveField("Timestamp", last.Timestamp), HaveField("Properties", last.Properties)))
		controller.Kill()
		requests := env.RequestsFromNow()
		Eventually(ctx, env.Replica(ctx, publishing).Logs).Should(ContainSubstring("Publishing OpenReports"))
		Consistently(ctx, func() cluster.Requests { return requests().On("reports").In(ns.Name) }).Should(BeEmpty())
	})

	It("hold nothing up without the rights or the CRD, say so, and come once both are there", Slow, func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 2))
		ns.AwaitPods(ctx, "web", 2)
		ns.Injector(ctx, injector.Up)
		env.Replica(ctx, publishing)
		requirement := ns.Requirement(Mode("Evict"))
		env.Require(ctx, requirement)
		Eventually(ctx, ns.Report("deployment-web")).Should(BeCompliant())
		Eventually(ctx, env.Live(requirement)).Should(haveProblem(ContainSubstring("lacks rights")))

		env.MustKubectl(ctx, "apply", "-f", rights)
		for range 2 {
			Eventually(ctx, env.Live(requirement)).Should(haveProblem(ContainSubstring("Install the OpenReports CRDs")))
			install(ctx)
			Eventually(ctx, published("deployment-web")).Should(say("pass", "SidecarPresent"))
			Eventually(ctx, env.Live(requirement)).Should(haveProblem(BeEmpty()))
			env.MustKubectl(ctx, "delete", "-f", crd)
		}
	})

	It("leave someone else's Report alone, and take back one that they may not correct", Slow, func(ctx context.Context) {
		install(ctx)
		foreign := &openreports.Report{ObjectMeta: ns.Meta("sidecarguard-deployment-taken"), Source: "other"}
		other := &openreports.Report{ObjectMeta: ns.Meta("other"), Source: "other"}
		web := ns.Deployment("web", 1, WithSidecar)
		env.Create(ctx, foreign, other, ns.Deployment("taken", 1), web)
		env.Replica(ctx, publishing)
		requirement := ns.Requirement(Action("Audit"))
		env.Require(ctx, requirement)
		Eventually(ctx, published("deployment-web")).Should(say("pass", "SidecarPresent"))
		Eventually(ctx, env.Live(requirement)).Should(haveProblem(ContainSubstring("belongs to someone else")))
		Expect(published("deployment-taken")(ctx)).To(HaveField("ResourceVersion", foreign.ResourceVersion))
		env.Delete(ctx, foreign)
		Eventually(ctx, env.Live(requirement)).Should(haveProblem(BeEmpty()))

		By("being held to its own names")
		as := "--as=system:serviceaccount:" + cluster.Namespace + ":" + cluster.ServiceAccount
		_, err := env.Kubectl(ctx, "delete", "reports.openreports.io", "other", "-n", ns.Name, as)
		Expect(err).To(MatchError(ContainSubstring("names begin with sidecarguard-")))

		By("losing the right to write")
		env.MustKubectl(ctx, "patch", "clusterrole", "sidecarguard-openreports", "--type=json", "-p",
			`[{"op": "replace", "path": "/rules/0/verbs", "value": ["get", "list", "watch", "delete"]}]`)
		Eventually(ctx, func() string {
			answer, _ := env.Kubectl(ctx, "auth", "can-i", "update", "reports.openreports.io", as) // it exits with 1 for no
			return answer
		}).Should(HavePrefix("no"))
		env.Update(ctx, web, func() { web.Spec.Template = ns.Template("web") })
		gone(ctx, "deployment-web").Should(BeTrue())
		Eventually(ctx, env.Live(requirement)).Should(haveProblem(ContainSubstring("lacks rights")))
	})

	// The garbage collector takes up to a minute to learn of a new CRD.
	It("go when the flag and the rights do, and the SidecarReports lose nothing", Slow, func(ctx context.Context) {
		install(ctx)
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		controller := env.Replica(ctx, publishing)
		env.Require(ctx, ns.Requirement(Action("Audit")))
		Eventually(ctx, published("deployment-web")).Should(say("fail", "SidecarMissing"))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld("ReportOnly"))
		before := shell.Must(ns.Report("deployment-web")(ctx))

		controller.Kill()
		env.MustKubectl(ctx, "delete", "-f", rights)
		requests := env.RequestsFromNow()
		env.Replica(ctx, cluster.ControllerOptions{})
		gone(ctx, "deployment-web").WithTimeout(2 * time.Minute).Should(BeTrue())
		Eventually(ctx, ns.Report("deployment-web")).Should(And(
			HaveField("Annotations", BeEmpty()), HaveField("Status.Requirements", before.Status.Requirements),
			HaveField("Status.Conditions", ContainElement(HaveField("LastTransitionTime", before.Status.Conditions[0].LastTransitionTime)))))
		Expect(requests().On("reports").Where(func(r cluster.Request) bool { return r.Verb != "watch" })).To(BeEmpty())
		Expect(requests().On("sidecarreports").In(ns.Name).Writes().Succeeded()).To(ContainElement(HaveField("Verb", "create")))
	})
})
