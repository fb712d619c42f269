// Package verification_test shows that the first day is safe with nothing set:
// a requirement refuses only once it is verified, and never what the cluster needs in order to start.
package verification_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var env = NewSuite(cluster.Options{Install: true})

func TestVerification(t *testing.T) { Run(t, "verification") }

var _ = BeforeEach(env.EnsureController)

type spec = v1alpha1.SidecarRequirementSpec

func misnamed(s *spec) { s.RequiredContainer.Name = "sidcar" }

func beVerifying(action string, message ...string) types.GomegaMatcher {
	return And(HaveCondition("Ready", True, append([]string{"Verifying"}, message...)...), HaveField("Status.AdmissionAction", BeEquivalentTo(action)))
}

func beDenying() types.GomegaMatcher {
	return And(HaveCondition("Ready", True, "Enforcing"), HaveField("Status.AdmissionAction", BeEquivalentTo("Deny")))
}

// admitting returns a function for Eventually that tells what becomes of a ReplicaSet's new pod.
func admitting(ns *Namespace, changes ...PodChange) func(context.Context) error {
	return func(ctx context.Context) error { return env.DryRun(ctx, ns.Replica(changes...)) }
}
