// Package verdict_test sets generated policies, on a real API server, against
// the in-process evaluator. It is apart from the core suite because it computes
// where that one waits, and because a controller would sweep its policies up.
package verdict_test

import (
	"testing"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var env = fixture.NewSuite(cluster.Options{
	Install:   true,
	NoKubelet: true,
	NoAudit:   true,
	// It would spend a minute type checking every policy.
	NoControllerManager: true,
	// Compiling policies makes much garbage.
	APIServerEnv: []string{"GOGC=500"},
})

func TestVerdict(t *testing.T) { fixture.Run(t, "verdict") }

type spec = v1alpha1.SidecarRequirementSpec
