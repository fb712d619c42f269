// Package timing_test shows windows, pauses and exceptions. It has a cluster of
// its own, since it kills the controller and pauses all healing.
package timing_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func TestTiming(t *testing.T) { fixture.Run(t, "timing") }

var (
	env = fixture.NewSuite(cluster.Options{Install: true}, func(_ context.Context, env *fixture.Env) {
		cli.Env = []string{"HOME=" + GinkgoT().TempDir(), "KUBECONFIG=" + env.Kubeconfig}
	})
	cli command.Runner
)

var _ = BeforeEach(env.EnsureController)

type spec = v1alpha1.SidecarRequirementSpec

// in is the whole second that is at least so far away.
func in(d time.Duration) time.Time { return time.Now().Add(d + time.Second).Truncate(time.Second) }

func stamp(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }

func restartController(ctx context.Context) {
	GinkgoHelper()
	env.KillController()
	env.EnsureController(ctx)
}
