package install_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/manual"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

// follow runs the commands under one heading of a page, with these KEY=value pairs set.
func follow(ctx context.Context, page, heading string, variables ...string) {
	GinkgoHelper()
	prelude := fmt.Sprintf("sidecarguard() { %q \"$@\"; }\n", shell.Must(binaries.Sidecarguard(ctx)))
	cmd := shell.Script(ctx, env, prelude+shell.Must(manual.Script(page, heading)))
	cmd.Env = append(cmd.Env, variables...)
	shell.Must(shell.Output(cmd))
}

var _ = It("The OpenReports page gives an install without Helm the flag and the rights", func(ctx context.Context) {
	shell.InstallChart(ctx, env)
	DeferCleanup(func(ctx context.Context) {
		env.MustKubectl(ctx, "delete", "-f", "config/samples/openreports-rights.yaml")
		// Helm's next upgrade would conflict with the patch.
		env.MustKubectl(ctx, "delete", "deployment", "-n", cluster.Namespace, "sidecarguard")
	})
	follow(ctx, "docs/openreports.md", "Without Helm")
	Eventually(rights(ctx, "default", writing)).Should(ContainElements(each("reports", "create update delete")))
	Expect(env.MustKubectl(ctx, "get", "deployment", "-n", cluster.Namespace, "sidecarguard", "-o", "jsonpath={..args}")).To(HaveSuffix(`"--openreports"]`))
})

var _ = It("The rollout page ends in refusals, and the emergency page ends them with the controller dead", func(ctx context.Context) {
	shell.InstallChart(ctx, env)
	Eventually(rights(ctx, "default", writing)).Should(ContainElement("pods create"))
	controller := env.Replica(ctx, cluster.ControllerOptions{})
	ns, other := env.Namespace(ctx), env.Namespace(ctx)
	asking := Annotated("vault.hashicorp.com/agent-inject", "true")
	admission := func(in *Namespace) func() error {
		return func() error { return env.DryRun(ctx, in.Pod("bare", asking)) }
	}
	vault := &v1alpha1.SidecarRequirement{}
	vault.Name = "vault"
	DeferCleanup(func(ctx context.Context) {
		shell.Must(shell.Helm(ctx, env, "uninstall", "sidecarguard-presets", "--namespace", cluster.Namespace, "--ignore-not-found"))
	})

	for _, step := range []string{"2. Audit", "3. Warn", "4. Heal", "5. Deny"} {
		follow(ctx, "docs/rollout.md", step)
		Expect(admission(ns)()).To(Succeed())
	}
	follow(ctx, "docs/rollout.md", "Refuse at once")
	Expect(admission(ns)()).To(BeRefusedBy(vault))

	controller.Kill()
	env.Create(ctx, ns.Deployment("web", 1, asking))
	emergency := func(heading string) {
		GinkgoHelper()
		follow(ctx, "docs/emergency.md", heading, "NAMESPACE="+ns.Name, "REQUIREMENT=vault")
	}
	emergency("Let one namespace through")
	Eventually(admission(ns)).Should(Succeed())
	Expect(admission(other)()).To(BeRefusedBy(vault))
	emergency("Wake the workloads")
	ns.AwaitPods(ctx, "web", 1)
	// An earlier spec's namespace could go between kubectl's list and its write, and so fail the script.
	Eventually(ctx, env.Kubectl).WithArguments("get", "namespaces", "--field-selector=status.phase=Terminating", "-o", "name").Should(BeEmpty())
	emergency("Let every namespace through")
	Eventually(admission(other)).Should(Succeed())
	emergency("Afterwards")
	Eventually(admission(ns)).Should(BeRefusedBy(vault))
	emergency("Remove a requirement")
	Eventually(admission(ns)).Should(Succeed())
})
