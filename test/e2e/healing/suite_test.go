// Package healing tests what the controller does about violations.
//
// Healing is mostly waiting, so `make test` spreads the specs over processes that share a cluster and a controller.
package healing

import (
	"context"
	"math"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func TestHealing(t *testing.T) { Run(t, "Healing") }

var env = NewParallelSuite(cluster.Options{Install: true}, func(ctx context.Context, env *Env) {
	env.EnsureController(ctx)
	// The cluster's limit follows the largest of any requirement, and no spec here is to wait for another.
	env.Create(ctx, env.LastingNamespace(ctx).Requirement(auto, func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Remediation.MaxConcurrentWorkloads = math.MaxInt16
	}))
})

// early is for the long specs, so that none is left running by itself at the end.
const early = SpecPriority(1)

// slowUnless leaves all but some variants of a spec to the full tier.
func slowUnless(quick bool) Labels {
	if quick {
		return Label()
	}
	return Slow
}

// play gives a spec its scene.
func play(body func(*scene)) func(context.Context) {
	return func(ctx context.Context) {
		// Many specs poll one API server.
		SetDefaultEventuallyTimeout(2 * time.Minute)
		SetDefaultEventuallyPollingInterval(300 * time.Millisecond)
		SetDefaultConsistentlyPollingInterval(500 * time.Millisecond)
		if !env.Guest() {
			env.EnsureController(ctx)
		}
		s := &scene{Namespace: env.LastingNamespace(ctx), ctx: ctx, began: time.Now()}
		passed := false
		// Before the cleanup removes the evidence.
		defer func() {
			if !passed {
				GinkgoWriter.Println(s.describe())
			}
		}()
		body(s)
		Expect(env.Guest() || env.Controller.Running()).To(BeTrue(), "the controller ended by itself")
		passed = true
	}
}

// withoutController kills the controller, and afterwards starts a new one.
func (s *scene) withoutController(meanwhile func()) {
	GinkgoHelper()
	Expect(CurrentSpecReport().IsSerial).To(BeTrue(), "only a Serial spec may kill the controller")
	env.KillController()
	meanwhile()
	env.EnsureController(s.ctx)
}
