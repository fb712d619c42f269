// Package harness_test checks the local cluster itself. Other suites conclude
// from it that nothing was evicted or written, so it must be able to see both.
package harness_test

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var env = fixture.NewSuite(cluster.Options{Install: true}, func(ctx context.Context, env *fixture.Env) {
	var pods corev1.PodList
	Expect(env.Client.List(ctx, &pods, client.InNamespace(cluster.Namespace))).To(Succeed())
	Expect(pods.Items).To(HaveLen(2), "the install's pods must exist before the first spec")
})

func TestHarness(t *testing.T) { fixture.Run(t, "harness") }
