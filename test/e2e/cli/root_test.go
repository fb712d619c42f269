package cli_test

import (
	"context"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/command"
)

var _ = Describe("The binary", func() {
	It("has examples in each command's help", func(ctx context.Context) {
		for _, name := range []string{"scan", "status", "explain", "heal", "render", "preset", "version"} {
			Expect(offline.Exits(ctx, 0, name, "--help")).To(contain("Examples:", "sidecarguard "+name))
		}
	})

	DescribeTable("exits with 2 and names the cause",
		func(ctx context.Context, cause string, args ...string) {
			Expect(offline.Fails(ctx, args...)).To(ContainSubstring(cause))
		},
		Entry("of a misspelt command", "Did you mean this? scan", "scna"),
		Entry("of an unknown flag", "see 'sidecarguard scan --help'", "scan", "--fast"),
		Entry("of an unknown format", "write one of text, json", "status", "-o", "xml"),
		Entry("of an unknown preset", "the presets are azure-workload-identity, consul, dapr", "scan", "--preset", "envoy"),
		Entry("of an impossible namespace", `"Shop" cannot be a namespace`, "scan", "-n", "Shop"),
		Entry("of an impossible exclusion", `"a b" cannot be a namespace`, "scan", "--exclude-namespaces", "a b"),
		Entry("of a missing file", "no such file or folder", "scan", "--from", "testdata/none.yaml"),
		Entry("of an empty file name", "no such file or folder", "scan", "--from", ""),
		Entry("of two readers of one pipe", "cannot both read", "scan", "-f", "-", "--from", "-"),
		Entry("of pods given as requirements", "write --from instead of -f", "scan", "-f", "testdata"),
		Entry("of scan without a cluster", "no cluster is configured", "scan"),
		Entry("of status without a cluster", "no cluster is configured", "status"),
		Entry("of explain without a cluster", "no cluster is configured", "explain", "deploy/web"),
		Entry("of heal without a workload", "or a namespace with -n", "heal"),
		Entry("of heal with an empty namespace", "--namespace is empty", "heal", "-n", ""),
		Entry("of heal without a kind", "KIND/NAME", "heal", "web"),
		Entry("of a time-out without a unit", "missing unit", "heal", "deploy/web", "--timeout", "5"),
		Entry("of a negative time-out", "--timeout is negative", "heal", "deploy/web", "--timeout", "-1s"),
		Entry("of a watch of several clusters", "--watch follows one cluster", "status", "-w", "--context", "east", "--context", "west"),
		Entry("of an unknown context", `"elsewhere" does not exist`, "scan", "--context", "elsewhere"),
		Entry("of several clusters and a dump", "--from reads no cluster", "scan", "--all-contexts", "--from", "testdata"),
		Entry("of all contexts where there is none", "has no context", "status", "--all-contexts"),
		Entry("of orphans without a registry", "orphans consul", "orphans"),
		Entry("of orphans without an address", "--address or CONSUL_HTTP_ADDR", "orphans", "consul"),
		Entry("of node metadata without a value", "write KEY=VALUE", "orphans", "consul", "--node-meta", "cluster="),
		Entry("of node metadata that proves nothing", "every cluster's nodes", "orphans", "consul", "--node-meta", "synthetic-node=true"),
		Entry("of render without requirements", "-f or --preset", "render", "-n", "guard"),
		Entry("of render without a namespace", "--namespace", "render", "--preset", "dapr"),
		Entry("of flags without a preset", "name the preset", "preset", "--mode", "Auto"),
		Entry("of an unknown action", "Deny, Warn, Audit, Disabled", "preset", "dapr", "--action", "Block"),
		Entry("of a mode that the schema refuses", "write remediation.mode Restart or Auto", "preset", "jaeger", "--mode", "Evict"),
		Entry("of an impossible injector namespace", "spec.injector.service.namespace", "preset", "kuma", "--injector-namespace", "a'b"),
	)

	It("completes commands, presets and values", func(ctx context.Context) {
		for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
			Expect(offline.Exits(ctx, 0, "completion", shell)).To(ContainSubstring("sidecarguard"))
		}
		Expect(offline.Exits(ctx, 0, "__complete", "preset", "otel")).To(HavePrefix("otel-instrumentation\notel-sidecar\n"))
		Expect(offline.Exits(ctx, 0, "__complete", "preset", "dapr", "--mode", "")).To(HavePrefix("Report\nEvict\nRestart\nAuto\n"))
	})

	It("runs as a kubectl plugin, with completion", func(ctx context.Context) {
		dir := GinkgoT().TempDir()
		for _, name := range []string{"kubectl-sidecarguard", "kubectl_complete-sidecarguard"} {
			Expect(os.Symlink(command.Binary(ctx), filepath.Join(dir, name))).To(Succeed())
		}
		kubectl := command.Runner{Program: filepath.Join(env.BinDir, "kubectl"), Env: append([]string{"PATH=" + dir}, admin.Env...)}
		Expect(kubectl.Exits(ctx, 1, "sidecarguard", "scan", "--from", "testdata")).To(ContainSubstring("  kubectl sidecarguard preset istio"))
		Expect(kubectl.Exits(ctx, 0, "sidecarguard", "scan", "--help")).To(contain("Usage:\n  kubectl sidecarguard scan", "Examples:", "kubectl sidecarguard scan"))
		Expect(kubectl.Exits(ctx, 0, "__complete", "sidecarguard", "preset", "va")).To(HavePrefix("vault\n"))
		Expect(kubectl.Exits(ctx, 0, "__complete", "sidecarguard", "status", "-n", "kube-sy")).To(HavePrefix("kube-system\n"))
	})
})
