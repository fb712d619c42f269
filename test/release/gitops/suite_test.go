// Package gitops_test installs and runs the product through a real Argo CD, with prune and self-heal.
package gitops_test

import (
	"testing"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/sandbox"
)

var env = fixture.NewSuite(cluster.Options{})

func TestArgoCD(t *testing.T) {
	sandbox.Need(t, sandbox.Programs("git", "redis-server"))
	sandbox.Enter(t)
	fixture.Run(t, "gitops")
}
