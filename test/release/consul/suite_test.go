// Package consul_test runs `orphans consul` between a real API server and real Consul servers, with ACLs and without.
// It registers entries as consul-k8s does, which does not run here.
package consul_test

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func TestConsul(t *testing.T) { fixture.Run(t, "consul") }

var (
	consul *server
	// kubeconfig is that of the sample's ServiceAccount.
	kubeconfig string

	env = fixture.NewSuite(cluster.Options{Install: true, NoControllerManager: true, NoKubelet: true, NoAudit: true}, func(ctx context.Context, env *fixture.Env) {
		consul = startWithACLs(ctx, env, "deny")
		env.MustKubectl(ctx, "label", "namespace", "sidecarguard-system", "pod-security.kubernetes.io/warn=restricted")
		env.MustKubectl(ctx, "apply", "--warnings-as-errors", "-f", "config/samples/consul-orphans.yaml")
		var err error
		kubeconfig, err = env.APIServer.KubeconfigFor(ctx, "sidecarguard-system", "consul-orphans")
		Expect(err).NotTo(HaveOccurred())
		Eventually(ctx, env.Kubectl).WithArguments("auth", "can-i", "list", "pods", "-A", "--kubeconfig", kubeconfig).Should(ContainSubstring("yes"))
	})
)
