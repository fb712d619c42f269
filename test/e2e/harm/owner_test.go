package harm_test

import (
	"context"
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

const foreignKind = `# YAML
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[3]s.%[1]s}, spec: {
  group: %[1]s, scope: Namespaced, names: {kind: %[2]s, plural: %[3]s},
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

const foreignOwner = `# YAML
{apiVersion: %s/v1alpha1, kind: %s, metadata: {name: shop, annotations: {sidecarguard.io/do-not-heal: "true"}}}`

var _ = Describe("do-not-heal on the owner of a ReplicaSet", func() {
	// underMarkedOwner runs two pods under a kind that stays installed, and returns its resource.
	underMarkedOwner := func(ctx context.Context, ns *Namespace, group, kind string) string {
		GinkgoHelper()
		plural := strings.ToLower(kind) + "s"
		Expect(env.KubectlWithInput(ctx, fmt.Sprintf(foreignKind, group, kind, plural), "create", "-f", "-")).Error().NotTo(HaveOccurred())
		var uid string
		Eventually(ctx, func() (err error) {
			uid, err = env.KubectlWithInput(ctx, fmt.Sprintf(foreignOwner, group, kind), "create", "-n", ns.Name, "-f", "-", "-o", "jsonpath={.metadata.uid}")
			return err
		}).Should(Succeed())
		set := ns.ReplicaSet("web", 2)
		set.OwnerReferences = []metav1.OwnerReference{{APIVersion: group + "/v1alpha1", Kind: kind, Name: "shop", UID: types.UID(uid), Controller: new(true)}}
		env.Create(ctx, set)
		ns.AwaitPods(ctx, "web", 2)
		ns.Injector(ctx, injector.Up)
		return plural + "." + group
	}

	It("holds on a Rollout, which the account may read, until it is removed", func(ctx context.Context) {
		ns := env.LastingNamespace(ctx)
		rollouts := underMarkedOwner(ctx, ns, "argoproj.io", "Rollout")
		history, requirement := ns.Record(ctx, "web"), ns.Requirement(auto)
		env.Require(ctx, requirement)
		Eventually(ctx, reportsIn(ns)).Should(ConsistOf(BeHeld("Protected", "Rollout", "do-not-heal")))
		Consistently(ctx, history).Should(HaveField("Removed", BeEmpty()))

		env.MustKubectl(ctx, "annotate", rollouts, "shop", "-n", ns.Name, "sidecarguard.io/do-not-heal-")
		Eventually(ctx, ns.Pods("web")).Should(HavePods(2, BeReady(), HaveContainer(Sidecar)))
	})

	It("stops no healing on a kind that it may not", func(ctx context.Context) {
		ns := env.LastingNamespace(ctx)
		underMarkedOwner(ctx, ns, "example.com", "Release")
		env.Require(ctx, ns.Requirement(auto))
		Eventually(ctx, ns.Pods("web")).Should(HavePods(2, BeReady(), HaveContainer(Sidecar)))
	})
})
