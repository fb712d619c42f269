package kubelet_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"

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
	cmd := shell.Script(ctx, env, prelude+shell.Must(manual.Script(page)))
	cmd.Env = append(cmd.Env, "REGISTRY="+node.Registry, "GOBIN="+GinkgoT().TempDir())
	GinkgoWriter.Print(shell.Must(shell.Output(cmd)))
},
	Entry("of the README", "README.md", SpecTimeout(10*time.Minute)),
	Entry("of the install page", "docs/install.md", SpecTimeout(10*time.Minute)),
)
