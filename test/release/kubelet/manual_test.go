package kubelet_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/manual"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
	"github.com/sidecarguard/sidecarguard/test/release/internal/node"
)

// CI runs the demo and the tests by themselves, and a playground never ends, so here their targets need only exist.
const prelude = `PATH=$GOBIN:$PATH
make() { case ${1-} in demo | playground | test* | e2e | lint | bench*) command make --dry-run "$@" >/dev/null ;; *) command make "$@" ;; esac; }
`

// Each page runs as one script from the top of the checkout, on a cluster with nothing installed.
var _ = DescribeTable("The commands succeed, as written", func(ctx context.Context, page string) {
	DeferCleanup(func(ctx context.Context) {
		uninstall(ctx)
		shell.Must(env.Kubectl(ctx, "delete", "-k", "config/default", "--ignore-not-found"))
	})
	// The pages' reader runs Vault's injector. Without it, `status` would find a problem.
	vault := env.LastingNamespace(ctx, func(ns *corev1.Namespace) { ns.Name = "vault" })
	DeferCleanup(func(ctx context.Context) {
		env.MustKubectl(ctx, "delete", "namespace", vault.Name)
	})
	vault.Injector(ctx, injector.Up, func(c *injector.Config) {
		c.Service = types.NamespacedName{Namespace: vault.Name, Name: "vault-agent-injector-svc"}
	})
	cmd := shell.Script(ctx, env, prelude+shell.Must(manual.Script(page)))
	cmd.Env = append(cmd.Env, "REGISTRY="+node.Registry, "GOBIN="+GinkgoT().TempDir())
	GinkgoWriter.Print(shell.Must(shell.Output(cmd)))
},
	Entry("of the README", "README.md", SpecTimeout(10*time.Minute)),
	Entry("of the install page", "docs/install.md", SpecTimeout(10*time.Minute)),
)
