package verification_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = It("A requirement is verified by its own inject, and starts from Warn once that is removed", Slow, func(ctx context.Context) {
	if !env.Version.AtLeast(version.MajorMinor(1, 36)) {
		Skip("MutatingAdmissionPolicy needs K8S=1.37")
	}
	env.MustKubectl(ctx, "apply", "-f", "config/samples/inject-rights.yaml")
	ns := env.Namespace(ctx)
	env.Create(ctx, ns.Deployment("web", 0))
	requirement := ns.Requirement(ByDefault, func(s *spec) {
		s.Inject = &v1alpha1.Injection{Container: corev1.Container{Name: Sidecar, Image: injector.DefaultImage}}
	})
	env.CreateForSpec(ctx, requirement)
	neverRefusing := func(ctx context.Context) (any, error) {
		Expect(admitting(ns)(ctx)).To(Succeed())
		return env.Live(requirement)(ctx)
	}
	Eventually(ctx, neverRefusing).Should(beDenying())
	env.Update(ctx, requirement, func() { requirement.Spec.Inject = nil })
	Eventually(ctx, neverRefusing).Should(beVerifying("Warn", "Deployment "+ns.Name+"/web"))
})
