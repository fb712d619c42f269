package cli_test

import (
	"context"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("a placeholder image that nothing asks to have replaced", func() {
	const gateway = "manifests/gateway.yaml"

	It("is a likely mistake in files", func(ctx context.Context) {
		named := contain("Likely mistakes:", `edge deployment/gateway (istio): Container istio-proxy has the placeholder image "auto"`,
			`The label istio-injection="disabled" on namespace edge turns injection off: remove it`, "edge pod/gateway-1 (istio)")
		Expect(offline.Exits(ctx, 0, "scan", "--from", gateway, "--preset", "istio")).To(And(named, Not(ContainSubstring("Nothing asks"))))
		Expect(offline.Exits(ctx, 1, "plan", "--from", gateway, "--offline", "--preset", "istio")).To(named)

		data, err := os.ReadFile(gateway)
		Expect(err).NotTo(HaveOccurred())
		enabled := offline.Reading(strings.Replace(string(data), "disabled", "enabled", 1))
		Expect(enabled.Exits(ctx, 0, "plan", "--from", "-", "--offline", "--preset", "istio")).NotTo(ContainSubstring("Likely mistakes"))
		Expect(enabled.Exits(ctx, 1, "scan", "--from", "-", "--preset", "istio")).To(And(ContainSubstring("lacks istio-proxy"), Not(ContainSubstring("Likely mistakes"))))

		By("going by the pods where the dump lacks their template")
		documents := strings.Split(string(data), "---\n")
		owned := strings.Replace(documents[2], "  name: gateway-1\n", "  name: gateway-1\n  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: edge, uid: a, controller: true}]\n", 1)
		Expect(offline.Reading(documents[0]+"---\n"+owned).Exits(ctx, 0, "scan", "--from", "-", "--preset", "istio")).To(ContainSubstring("edge daemonset/edge (istio)"))
	})

	It("is one in a cluster, under any requirement, unless an injector replaces it all the same", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		placeholder := func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: Sidecar, Image: "later"})
		}
		requirement := func(key string) string {
			return fileOf(ns.Requirement(func(spec *v1alpha1.SidecarRequirementSpec) {
				spec.Annotation.Key, spec.RequiredContainer.PlaceholderImage = key, "later"
			}))
		}
		unasked := requirement("example.com/another")
		env.Create(ctx, ns.Deployment("gateway", 2, placeholder))
		ns.AwaitPods(ctx, "gateway", 2)
		piped := admin.Reading(manifests(ns.Deployment("gateway", 1, placeholder)))
		once := ConsistOf(And(HaveField("Name", "gateway"), HaveField("Mistake", "UnaskedPlaceholder")))

		Expect(parsePlan(admin.Exits(ctx, 0, "scan", "-n", ns.Name, "-f", unasked, "-o", "json")).Hints).To(once)
		Expect(parsePlan(admin.Exits(ctx, 1, "plan", "-n", ns.Name, "-f", unasked, "-o", "json")).Hints).To(once)
		Expect(parsePlan(piped.Exits(ctx, 1, "plan", "--from", "-", "-f", unasked, "-o", "json")).Hints).To(once)
		Expect(parsePlan(piped.Exits(ctx, 1, "plan", "--from", "-", "-f", requirement(ns.Key), "-o", "json")).Hints).To(BeEmpty())

		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Upgrades = true })
		Expect(parsePlan(piped.Exits(ctx, 0, "plan", "--from", "-", "-f", unasked, "-o", "json")).Hints).To(BeEmpty())
	})
})
