package core_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// row reads the one row that kubectl get prints, by column.
func row(ctx context.Context, args ...string) map[string]string {
	GinkgoHelper()
	lines := strings.Split(strings.TrimSpace(env.MustKubectl(ctx, append([]string{"get"}, args...)...)), "\n")
	Expect(lines).To(HaveLen(2))
	cells := map[string]string{}
	for column := range strings.FieldsSeq(lines[0]) {
		cells[column], _, _ = strings.Cut(lines[1][strings.Index(lines[0], column):], " ")
	}
	return cells
}

var _ = Describe("Reports", func() {
	var ns *Namespace
	BeforeEach(env.EnsureController)
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

	It("are named after the highest owner, and owned by it", func(ctx context.Context) {
		workloads := map[string]client.Object{
			"deployment-web":            ns.Deployment("web", 2),
			"replicaset-lone":           ns.ReplicaSet("lone", 1),
			"replicationcontroller-old": ns.ReplicationController("old", 1),
			"statefulset-db":            ns.StatefulSet("db", 1),
			"daemonset-agent":           ns.DaemonSet("agent"),
			"cronjob-nightly":           ns.CronJob("nightly"),
			"job-once":                  ns.Job("once"),
			"pod-bare":                  ns.Pod("bare"),
		}
		for _, workload := range workloads {
			env.Create(ctx, workload)
		}
		env.Create(ctx, ns.Deployment("silent", 1, NotAsking))
		env.MustKubectl(ctx, "-n", ns.Name, "create", "job", "tonight", "--from=cronjob/nightly")
		requirement := ns.Requirement(Action("Audit"))
		env.Require(ctx, requirement)

		for name, workload := range workloads {
			Eventually(ctx, ns.Report(name)).Should(And(
				HaveCondition("Compliant", False, "SidecarMissing", "sidecar"),
				BeHeld("ReportOnly"),
				HaveField("OwnerReferences", ConsistOf(HaveField("UID", workload.GetUID())))))
		}
		Eventually(ctx, ns.ReportNames).Should(HaveLen(len(workloads)))
		Eventually(ctx, env.Live(requirement)).Should(And(
			HaveCondition("Compliant", False, "ViolationsFound"),
			HaveField("Status.Workloads", BeEquivalentTo(8)),
			HaveField("Status.ViolatingWorkloads", BeEquivalentTo(8)),
			HaveField("Status.ViolatingPods", BeEquivalentTo(11)),
			HaveField("Status.Violations", ContainElement(v1alpha1.Violation{Namespace: ns.Name, Kind: "StatefulSet", Name: "db", Reason: "SidecarMissing"}))))
	})

	It("keep names apart that are too long, or of another API group", func(ctx context.Context) {
		rollout := ns.ReplicaSet("rollout", 1)
		rollout.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Deployment", Name: "web", UID: "foreign", Controller: new(true)}}
		first, second := ns.Pod("a"), ns.Pod("b")
		first.Name, second.Name = long(252)+"1", long(252)+"2"
		env.Create(ctx, rollout, ns.Deployment("web", 1), first, second)
		env.Require(ctx, ns.Requirement(Action("Audit")))

		Eventually(ctx, ns.ReportNames).Should(ConsistOf(
			"deployment-web", HavePrefix("deployment-web-"), HavePrefix("pod-aaa"), HavePrefix("pod-aaa")))
	})

	It("gather all requirements, list 10 pods, and leave 20 violations in the requirement", func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 12, WithSidecar))
		for i := range 21 {
			env.Create(ctx, ns.Pod(fmt.Sprintf("bare-%d", i), WithSidecar))
		}
		met := named("met", ns.Requirement(Action("Audit")))
		unmet := named("unmet", ns.Requirement(Action("Audit"), func(s *spec) { s.RequiredContainer.Name = "proxy" }))
		env.Require(ctx, met, unmet)

		Eventually(ctx, ns.Report("deployment-web")).Should(HaveField("Status.Requirements", ConsistOf(
			And(HaveField("Name", met.Name), HaveField("MissingContainers", BeEmpty())),
			And(HaveField("Name", unmet.Name), HaveField("MissingContainers", ConsistOf("proxy")),
				HaveField("ViolatingPods", BeEquivalentTo(12)), HaveField("Pods", HaveLen(10))))))
		Eventually(ctx, env.Live(unmet)).Should(And(HaveField("Status.ViolatingWorkloads", BeEquivalentTo(22)), HaveField("Status.Violations", HaveLen(20))))
		Eventually(ctx, env.Live(met)).Should(And(HaveCondition("Compliant", True, "AllCompliant"), HaveField("Status.Workloads", BeEquivalentTo(1))))
	})

	It("last as long as there is something to say", func(ctx context.Context) {
		deleted, withdrawn := ns.Deployment("deleted", 1), ns.Deployment("withdrawn", 1)
		env.Create(ctx, deleted, withdrawn, ns.Deployment("idle", 0, WithSidecar), ns.Job("finishing"),
			ns.Job("compliant", WithSidecar), ns.Pod("compliant", WithSidecar))
		requirement := ns.Requirement(Action("Audit"))
		env.Require(ctx, requirement)
		Eventually(ctx, ns.ReportNames).Should(ConsistOf("deployment-deleted", "deployment-withdrawn", "deployment-idle", "job-finishing"))

		env.Delete(ctx, deleted)
		env.Update(ctx, withdrawn, func() { withdrawn.Spec.Template.Annotations = nil })
		DeferCleanup(env.Kubelet.Steer(kubelet.Labelled(ns.Name, AppLabel, "finishing"), kubelet.Behavior{Finish: corev1.PodSucceeded}))
		Eventually(ctx, ns.ReportNames).Should(ConsistOf("deployment-idle"))

		By("coming back when deleted")
		report := &v1alpha1.SidecarReport{ObjectMeta: ns.Meta("deployment-idle")}
		env.Delete(ctx, report)
		Eventually(ctx, env.Live(report)).Should(HaveCondition("Compliant", True, "SidecarPresent"))

		env.Delete(ctx, requirement)
		Eventually(ctx, ns.ReportNames).Should(BeEmpty())
	})

	It("stay as they are while a compliant workload scales and rolls", func(ctx context.Context) {
		ns.Injector(ctx, injector.Up)
		env.Require(ctx, ns.Requirement())
		web := ns.Deployment("web", 2)
		env.Create(ctx, web)
		ns.AwaitPods(ctx, "web", 2)
		Eventually(ctx, ns.Report("deployment-web")).Should(BeCompliant())
		before, err := ns.Report("deployment-web")(ctx)
		Expect(err).NotTo(HaveOccurred())

		env.Update(ctx, web, func() { web.Spec.Replicas = new(int32(5)) })
		env.MustKubectl(ctx, "-n", ns.Name, "rollout", "restart", "deployment/web")
		env.MustKubectl(ctx, "-n", ns.Name, "rollout", "status", "deployment/web", "--timeout=60s")
		ns.AwaitPods(ctx, "web", 5)
		Consistently(ctx, ns.Report("deployment-web")).Should(HaveField("ResourceVersion", before.ResourceVersion))
	})

	It("show at a glance in kubectl get", func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 3))
		ns.AwaitPods(ctx, "web", 3)
		requirement := ns.Requirement(Mode("Evict"))
		env.Require(ctx, requirement)
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld("InjectorUnavailable"))
		Eventually(ctx, env.Live(requirement)).Should(And(HaveCondition("Compliant", False), HaveCondition("InjectorAvailable", False)))

		Expect(row(ctx, "sreq", requirement.Name)).To(And(
			HaveKeyWithValue("READY", "True"), HaveKeyWithValue("STATUS", "Enforcing"), HaveKeyWithValue("ACTION", "Deny"),
			HaveKeyWithValue("MODE", "Evict"), HaveKeyWithValue("COMPLIANT", "False"), HaveKeyWithValue("WORKLOADS", "1"),
			HaveKeyWithValue("VIOLATING", "1"), HaveKeyWithValue("INJECTOR", "NotInjecting")))
		Expect(row(ctx, "srep", "-n", ns.Name)).To(And(
			HaveKeyWithValue("NAME", "deployment-web"), HaveKeyWithValue("COMPLIANT", "False"), HaveKeyWithValue("REASON", "SidecarMissing"),
			HaveKeyWithValue("VIOLATING", "3"), HaveKeyWithValue("HEALING", "InjectorUnavailable")))
		Expect(env.MustKubectl(ctx, "get", "sidecarguard", "-n", ns.Name, "-o", "name")).To(And(
			ContainSubstring("sidecarrequirement.sidecarguard.io/"+requirement.Name), ContainSubstring("sidecarreport.sidecarguard.io/deployment-web")))
	})
})
