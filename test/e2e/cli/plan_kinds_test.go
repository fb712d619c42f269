package cli_test

import (
	"context"
	"fmt"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
)

// otherKinds has workloads that ask by this annotation.
func otherKinds(key string) string {
	GinkgoHelper()
	data, err := os.ReadFile("manifests/other-kinds.yaml")
	Expect(err).NotTo(HaveOccurred())
	return strings.ReplaceAll(string(data), "example.com/inject", key)
}

const workflow = "{apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow, metadata: {name: etl}, spec: {workflowSpec: {templates: [{container: {image: a}}]}}}\n---\n"

var _ = Describe("plan --from, with kinds that Kubernetes lacks,", func() {
	planOffline := []string{"plan", "--from", "-", "--offline", "-n", "shop"}
	workloads := []string{
		"cloneset/clones", "deployment/db", "deploymentconfig/legacy", "leaderworkerset/model", "rollout/borrowing", "rollout/checkout",
		"scaledjob/invoices", "service.serving.knative.dev/hello", "statefulset.apps.kruise.io/db",
	}

	It("tries each pod template against a cluster that knows none of them", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		piped, plan := admin.Reading(otherKinds(ns.Key)), []string{"plan", "--from", "-", "-n", ns.Name, "-f", fileOf(ns.Requirement()), "--action", "Deny"}
		down := piped.Exits(ctx, 1, plan...)
		ns.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool { return o.Labels["role"] == "skipped" }
		})
		up := piped.Exits(ctx, 0, plan...)
		for _, workload := range workloads {
			Expect(down).To(haveRow(ns.Name, workload, ns.Name, "Blocked"))
			Expect(up).To(haveRow(ns.Name, workload, ns.Name, "Injected"))
		}
		Expect(up).To(ContainSubstring("9 of 9 workloads"))

		By("showing the worst of a workload's templates")
		Expect(admin.Reading(strings.Replace(otherKinds(ns.Key), "role: worker", "role: skipped", 1)).Exits(ctx, 1, plan...)).To(And(
			haveRow(ns.Name, "leaderworkerset/model", ns.Name, "Blocked"), ContainSubstring("This is the pod of spec.leaderWorkerTemplate.workerTemplate.")))

		By("leaving open what it cannot try")
		Expect(admin.Reading(workflow+strings.Replace(otherKinds(ns.Key), "name: leader,", "name: $(ROLE),", 1)).Exits(ctx, 2, plan...)).To(And(
			haveRow(ns.Name, "leaderworkerset/model", ns.Name, "Unknown"), ContainSubstring("its controller may complete it"), contain("Not checked:", "cronworkflow/etl")))
	})

	It("lists those that ask without a cluster, once however often they come", func(ctx context.Context) {
		twice := offline.Reading(otherKinds("dapr.io/enabled") + "---\n" + otherKinds("dapr.io/enabled"))
		out := twice.Exits(ctx, 0, planOffline...)
		for _, workload := range workloads {
			Expect(out).To(haveRow("shop", workload, "dapr", "Unknown"))
		}
		Expect(out).To(ContainSubstring("9 of 9 workloads"))
		Expect(jsonOf(twice.Exits(ctx, 0, append(planOffline, "-o", "json")...))).To(And(Not(HaveKey("notChecked")), HaveKeyWithValue("workloads", ContainElement(And(
			HaveKeyWithValue("apiVersion", "serving.knative.dev/v1"), HaveKeyWithValue("kind", "Service"), HaveKeyWithValue("name", "hello"))))))
	})

	It("finds their mistakes, and so does scan", func(ctx context.Context) {
		mistaken := offline.Reading(otherKinds("linkerd.io/inject"))
		const said = `shop rollout/checkout (linkerd): The annotation linkerd.io/inject="true" on the pod template has a value that the injector does not accept`
		Expect(mistaken.Exits(ctx, 1, planOffline...)).To(ContainSubstring(said))
		Expect(mistaken.Exits(ctx, 2, "scan", "--from", "-", "-n", "shop")).To(ContainSubstring(said))

		rollout, _, _ := strings.Cut(otherKinds("dapr.io/enabled"), "---")
		Expect(offline.Reading(rollout).Exits(ctx, 2, "scan", "--from", "-", "--from", "testdata", "--preset", "dapr")).To(
			ContainSubstring("These manifests ask for a sidecar, which only their pods can show: rollout/checkout."))
	})

	It("names what it cannot plan, and does not call that fine", func(ctx context.Context) {
		const borrower = "{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web}, spec: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: \"web\\e[2J\"}}}"
		Expect(offline.Reading(workflow+borrower).Exits(ctx, 2, planOffline...)).To(contain("Not checked:",
			"shop cronworkflow/etl: It has a container outside of a pod template", `shop rollout/web: Its pod template is that of deployment/web\x1b[2J`, "Not checked: 2."))
		Expect(jsonOf(offline.Reading(workflow).Exits(ctx, 2, append(planOffline, "-o", "json")...))).To(HaveKeyWithValue("notChecked", ConsistOf(And(
			HaveKeyWithValue("namespace", "shop"), HaveKeyWithValue("kind", "CronWorkflow"), HaveKeyWithValue("name", "etl"), HaveKey("message")))))
		offline.Reading(workflow).Exits(ctx, 0, append(planOffline, "--exclude-namespaces", "shop")...)
		offline.Reading(workflow+otherKinds("linkerd.io/inject")).Exits(ctx, 1, planOffline...)

		var many strings.Builder
		for i := range 25 {
			many.WriteString(strings.Replace(workflow, "etl", fmt.Sprint("etl-", i), 1))
		}
		Expect(offline.Reading(many.String()).Exits(ctx, 2, planOffline...)).To(ContainSubstring("And 5 more, which -o json lists."))
	})
})
