package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("A namespace", func() {
	var ns *Namespace
	BeforeEach(func(ctx context.Context) {
		env.EnsureController(ctx)
		ns = env.Namespace(ctx)
	})

	It("that is labelled control-plane=true is never refused, and every command shows what its pods lack", func(ctx context.Context) {
		ns.Label(ctx, "control-plane", "true")
		env.Require(ctx, ns.Requirement())
		env.Create(ctx, ns.Deployment("web", 2))
		ns.AwaitPods(ctx, "web", 2)

		Expect(admin.Exits(ctx, 1, "scan", "--installed", "-n", ns.Name)).To(haveRow(ns.Name, "deployment/web", ns.Name, "2/2", "lacks sidecar"))
		Expect(admin.Exits(ctx, 1, "plan", "-n", ns.Name)).To(And(
			haveRow(ns.Name, "deployment/web", ns.Name, "Uninjected"), ContainSubstring("the namespace is labelled control-plane=true")))
		Eventually(ctx, ns.Report("deployment-web")).Should(HaveField("Status.ViolatingPods", int32(2)))
		Expect(admin.Exits(ctx, 1, "status", "-n", ns.Name)).To(haveRow(ns.Name, "deployment/web", ns.Name, "SidecarMissing", "2"))
	})

	It("that is excluded is named by every command", func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		other := env.Namespace(ctx)
		env.Require(ctx, other.Requirement(), ns.Requirement(func(spec *v1alpha1.SidecarRequirementSpec) { spec.ExcludeNamespaces = []string{ns.Name} }))
		own := ns.Name + " (by " + ns.Name + ")."
		all := "kube-node-lease, kube-public, kube-system, sidecarguard-system, " + own
		for _, c := range []struct {
			args []string
			want string
		}{
			{[]string{"scan", "--installed"}, all},
			{[]string{"status", "-A"}, all},
			{[]string{"doctor"}, all},
			{[]string{"plan"}, all},
			{[]string{"status", "-n", ns.Name}, own},
			{[]string{"explain", "deploy/web", "-n", ns.Name}, own},
		} {
			Expect(admin.Run(ctx, c.args...).Stdout).To(ContainSubstring("\nNamespaces left out: %s\n", c.want), c.args[0])
			Expect(jsonOf(admin.Run(ctx, append(c.args, "-o", "json")...).Stdout)).To(HaveKeyWithValue("excludedNamespaces",
				ContainElement(And(HaveKeyWithValue("namespace", ns.Name), HaveKeyWithValue("requirements", ConsistOf(ns.Name))))), c.args[0])
		}
		for _, format := range []string{"text", "yaml"} {
			Expect(admin.Run(ctx, "discover", "--exclude-namespaces", ns.Name, "-o", format).Stdout).To(ContainSubstring("Namespaces left out: %s.", ns.Name))
		}
		Expect(admin.Exits(ctx, 0, "scan", "--installed", "-n", other.Name)).NotTo(ContainSubstring("left out"))
	})
})
