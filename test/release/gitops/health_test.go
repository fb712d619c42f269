package gitops_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

// States that a live cluster passes through too quickly, judged by Argo CD's own evaluator.
var _ = DescribeTable("The health checks",
	func(ctx context.Context, kind, status, health, message string) {
		dir := GinkgoT().TempDir()
		write := func(name, content string) string {
			Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)).To(Succeed())
			return filepath.Join(dir, name)
		}
		settings := "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm}\n" + string(shell.Must(os.ReadFile("../../../config/argocd/argocd-cm.yaml")))
		object := fmt.Sprintf("apiVersion: sidecarguard.io/v1alpha1\nkind: Sidecar%s\nmetadata: {name: a, generation: 2}\n%s", kind, status)
		Expect(shell.Output(shell.Command(ctx, env, shell.Tool(ctx, "argocd"), "admin", "settings", "resource-overrides", "health",
			write("object.yaml", object), "--argocd-cm-path", write("settings.yaml", settings)))).
			To(Equal(fmt.Sprintf("STATUS: %s\nMESSAGE: %s\n", health, message)))
	},
	Entry("a requirement with no status", "Requirement", "", "Progressing", "Waiting for the sidecarguard controller to see this spec"),
	Entry("a stale failure", "Requirement",
		`status: {observedGeneration: 1, conditions: [{type: Stalled, status: "True", reason: InvalidExpression, message: m}]}`,
		"Progressing", "Waiting for the sidecarguard controller to see this spec"),
	Entry("a passing Ready=False", "Requirement",
		`status: {observedGeneration: 2, conditions: [{type: Ready, status: "False", reason: Pending, message: m}]}`,
		"Progressing", "Pending: m"),
	Entry("a failure of a reason that is yet to come", "Requirement",
		`status: {observedGeneration: 2, conditions: [{type: Ready, status: "False"}, {type: Stalled, status: "True", reason: New, message: m}]}`,
		"Degraded", "New: m"),
	Entry("an expression that fails while the injector is down", "Requirement",
		`status: {observedGeneration: 2, conditions: [{type: Ready, status: "True"},
  {type: Compliant, status: Unknown, reason: EvaluationFailed, message: a.},
  {type: InjectorAvailable, status: "False", reason: NotInjecting, message: b.}]}`,
		"Healthy", "EvaluationFailed: a. NotInjecting: b."),
	Entry("a workload that cannot be compared", "Requirement",
		`status: {observedGeneration: 2, conditions: [{type: Ready, status: "True"}, {type: Compliant, status: Unknown, reason: NotCompared, message: a.}]}`,
		"Healthy", "NotCompared: a."),
	Entry("a requirement that waits to be verified", "Requirement",
		`status: {observedGeneration: 2, conditions: [{type: Ready, status: "True", reason: Verifying, message: a.},
  {type: Compliant, status: "False", reason: ViolationsFound, message: b.}]}`,
		"Healthy", "Verifying: a. ViolationsFound: b."),
	Entry("a requirement that is about to give way", "Requirement",
		`status: {observedGeneration: 2, giveWayAt: "2030-01-01T06:10:00Z", conditions: [{type: Ready, status: "True", reason: Enforcing},
  {type: Compliant, status: "False", reason: ViolationsFound, message: a.}]}`,
		"Healthy", "ViolationsFound: a. A blocked workload will be let through without its sidecar at 2030-01-01T06:10:00Z."),
	Entry("a requirement whose injector skips workloads", "Requirement",
		`status: {observedGeneration: 2, skippedWorkloads: 12, conditions: [{type: Ready, status: "True", reason: Enforcing}]}`,
		"Healthy", "Workloads whose next pod the injector would skip: 12."),
	Entry("a requirement whose injector skips none", "Requirement",
		`status: {observedGeneration: 2, skippedWorkloads: 0, conditions: [{type: Ready, status: "True", reason: Enforcing, message: m}]}`,
		"Healthy", "Enforcing: m"),
	Entry("a compliant report whose next pod would be refused", "Report",
		`status: {conditions: [{type: Compliant, status: "True", reason: SidecarPresent, message: a.}, {type: NextPod, status: "False", reason: Blocked, message: b.}]}`,
		"Degraded", "SidecarPresent: a. Blocked: b."),
	Entry("a report with no status", "Report", "", "Progressing", "Waiting for a verdict"),
	Entry("a report that cannot tell", "Report",
		`status: {conditions: [{type: Compliant, status: Unknown, reason: EvaluationFailed, message: m}]}`, "Unknown", "EvaluationFailed: m"),
)
