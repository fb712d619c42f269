// Package kubelet_test runs the real image on a real kubelet and containerd.
package kubelet_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/sandbox"
	"github.com/sidecarguard/sidecarguard/test/release/internal/node"
)

var env = &Env{}

func TestRealKubelet(t *testing.T) {
	sandbox.Need(t, node.Lacks(t.Context()))
	sandbox.Enter(t)
	Run(t, "kubelet")
}

var _ = BeforeSuite(func(ctx context.Context) { env.Cluster = node.Start(ctx).Cluster })

var _ = JustAfterEach(func(ctx context.Context) {
	if !CurrentSpecReport().Failed() {
		return
	}
	env.Dump(ctx)
	for _, args := range [][]string{
		{"events", "--all-namespaces", "--types=Warning"},
		{"logs", "--namespace", cluster.Namespace, "--selector=app.kubernetes.io/name=sidecarguard", "--tail=40"},
	} {
		output, _ := env.Kubectl(ctx, args...) // An error is in the output too.
		GinkgoWriter.Println(output)
	}
})
