package install_test

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/manual"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

var _ = DescribeTable("The manual's commands work in order, from the install through an emergency to an upgrade", Slow, func(ctx context.Context, tool string) {
	// It installs and uninstalls everything, so it has a cluster of its own.
	env := NewEnv(ctx, cluster.Options{})
	ns, vault := env.Namespace(ctx), &v1alpha1.SidecarRequirement{}
	vault.Name = "vault"
	command := func(script string) *exec.Cmd {
		cmd := shell.Script(ctx, env, fmt.Sprintf("helm() { %q \"$@\"; }\n%s", shell.Tool(ctx, tool), script))
		cmd.Env = append(cmd.Env, "REGISTRY=example.com", "NAMESPACE="+ns.Name, "REQUIREMENT=vault")
		return cmd
	}
	under := func(page string, headings ...string) *exec.Cmd {
		return command(shell.Must(manual.Script("docs/"+page+".md", headings...)))
	}
	run := func(page string, headings ...string) {
		GinkgoHelper()
		shell.Must(shell.Output(under(page, headings...)))
	}
	stands := func(action v1alpha1.AdmissionAction, mode v1alpha1.RemediationMode) {
		GinkgoHelper()
		Expect(env.Live(vault)(ctx)).To(And(HaveCondition("Ready", True), HaveField("Spec.Admission.Action", action), HaveField("Spec.Remediation.Mode", mode)))
	}
	asking := []PodChange{Annotated("vault.hashicorp.com/agent-inject", "true"), Annotated("vault.hashicorp.com/agent-pre-populate", "false")}
	webhook := ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Container = "vault-agent" })
	env.Create(ctx, ns.Deployment("web", 1, asking...))

	By("installing, which waits until the requirement is in force")
	install, installed := under("install", "Install"), make(chan error, 1)
	go func() {
		_, err := shell.Output(install)
		installed <- err
	}()
	Eventually(ctx, env.Live(vault)).ShouldNot(BeNil())
	Consistently(installed, 3*time.Second).ShouldNot(Receive())
	env.Replica(ctx, cluster.ControllerOptions{})
	Eventually(installed).Should(Receive(Succeed()))
	stands(v1alpha1.ActionDenyOnceVerified, v1alpha1.ModeReport)

	By("rolling out")
	run("rollout", "2. Audit")
	stands(v1alpha1.ActionAudit, v1alpha1.ModeReport)
	run("rollout", "3. Warn", "4. Heal", "5. Deny")
	Eventually(ctx, env.Live(vault)).Should(HaveField("Status.AdmissionAction", v1alpha1.ActionDeny))

	By("upgrading during an outage")
	Expect(webhook.SetMode(ctx, injector.Refusing)).To(Succeed())
	run("install", "Upgrade")
	stands(v1alpha1.ActionDenyOnceVerified, v1alpha1.ModeAuto)
	Expect(env.DryRun(ctx, ns.Replica(asking...))).To(BeRefusedBy(vault))

	By("upgrading in the middle of an emergency, and after it")
	run("emergency", "Let one namespace through", "Let every namespace through", "Wake the workloads", "Stop the healing")
	run("install", "Upgrade")
	stands(v1alpha1.ActionDenyOnceVerified, v1alpha1.ModeReport)
	Expect(env.DryRun(ctx, ns.Replica(asking...))).To(Succeed())
	run("emergency", "Afterwards", "Remove a requirement", "Resume the healing")
	run("install", "Upgrade")
	run("rollout", "4. Heal", "Refuse at once")
	stands(v1alpha1.ActionDeny, v1alpha1.ModeAuto)

	By("upgrading after a kubectl patch, as the section on conflicts tells")
	env.MustKubectl(ctx, "patch", "sidecarrequirement", "vault", "--type=merge", "--patch", `{"spec": {"admission": {"action": "Warn"}}}`)
	_, err := shell.Output(under("install", "Upgrade"))
	if tool == "helm3" {
		Expect(err).NotTo(HaveOccurred())
		stands(v1alpha1.ActionWarn, v1alpha1.ModeAuto)
	} else {
		Expect(err).To(MatchError(ContainSubstring("conflict")))
		shell.Must(shell.Output(command(regexp.MustCompile(`helm upgrade sidecarguard-presets .* --force-conflicts`).FindString(shell.Must(manual.Section("docs/install.md", "Conflicts"))))))
		run("install", "Upgrade")
		stands(v1alpha1.ActionDeny, v1alpha1.ModeAuto)
	}
	run("install", "Uninstall")
	Eventually(ctx, env.DryRun).WithArguments(ns.Replica(asking...)).Should(Succeed())
},
	Entry("with Helm 3", "helm3"),
	Entry("with Helm 4", "helm"),
)

var _ = It("The rollout page works without Helm", Slow, func(ctx context.Context) {
	shell.InstallChart(ctx, env)
	Eventually(rights(ctx, "default", writing)).Should(ContainElement("pods create"))
	env.Replica(ctx, cluster.ControllerOptions{})
	vault := &v1alpha1.SidecarRequirement{}
	vault.Name = "vault"
	DeferCleanup(func(ctx context.Context) { env.Delete(ctx, vault) })
	follow(ctx, "docs/rollout.md", "Without Helm")
	Expect(env.Live(vault)(ctx)).To(HaveField("Status.AdmissionAction", v1alpha1.ActionWarn))
})

var _ = DescribeTable("An install from the manifests moves to the chart, and goes on refusing", Slow, func(ctx context.Context, tool string) {
	env := NewEnv(ctx, cluster.Options{Install: true})
	env.Replica(ctx, cluster.ControllerOptions{})
	ns := env.Namespace(ctx)
	vault := ns.Requirement()
	vault.Name = "vault"
	env.Require(ctx, vault)

	move := regexp.MustCompile(`(?s)helm install .*--wait`).FindString(shell.Must(manual.Section("docs/install.md", "Move to the chart")))
	move = strings.ReplaceAll(move, `\ `, "")
	if tool == "helm3" {
		move = strings.ReplaceAll(move, "--force-conflicts", "")
	}
	cmd := shell.Script(ctx, env, fmt.Sprintf("helm() { %q \"$@\"; }\n%s", shell.Tool(ctx, tool), move))
	cmd.Env = append(cmd.Env, "REGISTRY=example.com")
	shell.Must(shell.Output(cmd))

	Eventually(ctx, env.ControllerMay).WithArguments("update", "validatingadmissionpolicies/sidecarguard.self-restraint").Should(HavePrefix("no"))
	Expect(env.ControllerMay(ctx, "update", "validatingadmissionpolicies/sidecarguard-vault")).To(HavePrefix("yes"))
	Expect(env.MustKubectl(ctx, "get", "validatingadmissionpolicy", "sidecarguard.self-restraint", "-o", "jsonpath={.spec.validations}")).To(ContainSubstring("allowWebhookChanges"))
	Expect(env.Live(vault)(ctx)).To(And(HaveField("UID", vault.UID), HaveCondition(v1alpha1.ConditionReady, True)))
	Expect(env.DryRun(ctx, ns.Pod("bare"))).To(BeRefusedBy(vault))
},
	Entry("with Helm 3", "helm3"),
	Entry("with Helm 4", "helm"),
)
