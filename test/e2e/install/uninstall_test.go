package install_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

// remains names every object of any kind that is ours, or in our namespace. Events expire by themselves.
func remains(ctx context.Context) ([]string, error) {
	kinds, err := shell.Output(shell.Command(ctx, env, env.BinDir+"/kubectl", "api-resources", "--verbs=list", "-o", "name"))
	if err != nil {
		return nil, err
	}
	all, err := shell.Output(shell.Command(ctx, env, env.BinDir+"/kubectl", "get", strings.Join(strings.Fields(kinds), ","), "--all-namespaces",
		"-o", `jsonpath={range .items[*]}{.kind} {.apiVersion} {.metadata.namespace}/{.metadata.name}{"\n"}{end}`))
	var ours []string
	for line := range strings.Lines(all) {
		if strings.Contains(line, "sidecarguard") && !strings.HasPrefix(line, "Event ") {
			ours = append(ours, line)
		}
	}
	return ours, err
}

var _ = Describe("The documented uninstall", func() {
	var ns *Namespace
	var requirement *v1alpha1.SidecarRequirement

	// guard brings about a policy that refuses and a report that violates.
	guard := func(ctx context.Context) *cluster.Controller {
		ns = env.Namespace(ctx)
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		controller := env.Replica(ctx, cluster.ControllerOptions{})
		requirement = ns.Requirement()
		env.Create(ctx, requirement)
		env.AwaitReady(ctx, requirement)
		Eventually(ctx, ns.Report("deployment-web")).Should(HaveCondition(v1alpha1.ConditionCompliant, False))
		Expect(env.DryRun(ctx, ns.Pod("bare"))).To(BeRefusedBy(requirement))
		Expect(remains(ctx)).To(ContainElement(HavePrefix("ValidatingAdmissionPolicyBinding ")))
		return controller
	}
	leavesNothing := func(ctx context.Context) {
		GinkgoHelper()
		Eventually(ctx, remains).Should(BeEmpty())
		Eventually(ctx, env.DryRun).WithArguments(ns.Pod("bare")).Should(Succeed())
	}

	It("leaves nothing of the charts with the controller alive, and nothing of the manifests with it dead", func(ctx context.Context) {
		shell.InstallChart(ctx, env)
		shell.Must(shell.Helm(ctx, env, "install", "sidecarguard-presets", presetsChart, "--namespace", cluster.Namespace,
			"--set", "presets.vault.enabled=true"))
		controller := guard(ctx)
		follow(ctx, "docs/install.md", "Uninstall")
		leavesNothing(ctx)
		controller.Kill()

		Expect(env.Install(ctx)).To(Succeed())
		guard(ctx).Kill()
		follow(ctx, "docs/install.md", "Uninstall the manifests")
		leavesNothing(ctx)
	})

	It("leaves nothing of the charts with the controller dead", Slow, func(ctx context.Context) {
		shell.InstallChart(ctx, env)
		guard(ctx).Kill()
		follow(ctx, "docs/install.md", "Uninstall")
		leavesNothing(ctx)
	})
})
