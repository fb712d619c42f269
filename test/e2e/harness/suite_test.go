// Package harness_test checks the local cluster itself. Other suites conclude
// from it that nothing was evicted or written, so it must be able to see both.
package harness_test

import (
	"testing"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var env = fixture.NewSuite(cluster.Options{Install: true})

func TestHarness(t *testing.T) { fixture.Run(t, "harness") }
