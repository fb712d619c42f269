package objects

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/invariants"
)

const longestLabel, longestName = validation.DNS1123LabelMaxLength, validation.DNS1123SubdomainMaxLength

var _ = It("enforces 100 requirements at once, and disrupts a pod that violates them all only once", func(ctx context.Context) {
	t := s.Tenant(ctx)
	requirements, asks := []*v1alpha1.SidecarRequirement{t.Rule}, []PodChange{}
	for i := 1; i < 100; i++ {
		key := fmt.Sprintf("%s-%d", t.Key, i)
		r := t.Requirement(Mode(v1alpha1.ModeAuto), func(spec *v1alpha1.SidecarRequirementSpec) { spec.Annotation.Key = key })
		r.Name = fmt.Sprintf("%s-%02d", t.Name, i)
		requirements, asks = append(requirements, r), append(asks, Annotated(key, "true"))
	}
	s.Create(ctx, t.Deployment("web", 3, asks...), t.Budget("web", 2))
	t.AwaitPods(ctx, "web", 3)
	s.Require(ctx, requirements...)
	for _, r := range requirements {
		pod := t.Pod("bare", NotAsking, Annotated(r.Spec.Annotation.Key, "true"))
		Eventually(ctx, func() error { return s.DryRun(ctx, pod) }).Should(BeRefusedBy(r))
	}
	s.Settle(ctx, v1alpha1.ReasonInjectorUnavailable)

	By("probing once for them all")
	requests := s.RequestsFromNow()
	Consistently(ctx, func() int { return len(requests().DryRuns()) }).WithTimeout(5 * time.Second).WithPolling(time.Second).Should(BeNumerically("<", len(requirements)/2))

	t.Switch(ctx, injector.Up)
	s.Settle(ctx)
	t.ExpectReplaced(ctx, 3)

	for _, r := range requirements {
		s.Delete(ctx, r)
	}
	s.Settle(ctx)
})

var _ = It("reports and heals where every name is as long as Kubernetes allows", func(ctx context.Context) {
	ns := s.Namespace(ctx, func(n *corev1.Namespace) { n.Name = stage.LongName(n.Name, longestLabel) })
	ns.Key = strings.Repeat(stage.LongName("key", 62)+".", 4) + "x/" + stage.LongName("inject", longestLabel)
	Expect(ns.Key).To(HaveLen(longestName + 1 + longestLabel))
	webhook := ns.Injector(ctx, injector.Refusing, s.Checker.Listen, func(c *injector.Config) {
		c.Name, c.OnlyControllers = "long-names", true
	})
	deployment := func(name string, replicas int32) {
		d := ns.Deployment(invariants.App(name), replicas)
		d.Name = name
		s.Create(ctx, d)
		ns.AwaitPods(ctx, invariants.App(name), int(replicas))
	}
	// A ReplicaSet's name is 11 longer than its Deployment's, and so is a revision's label than a StatefulSet's.
	deployment(stage.LongName("web", longestName-11), 2)
	deployment(stage.LongName("solo", longestName-11), 1)
	db := stage.LongName("db", longestLabel-11)
	s.Create(ctx, ns.StatefulSet(db, 2))
	ns.AwaitPods(ctx, db, 2)
	// These differ only where a report's name has no room left.
	for _, last := range []string{"a", "b"} {
		pod := ns.Pod("stray")
		pod.Name = stage.LongName("stray", longestName-1) + last
		s.Create(ctx, pod)
	}
	requirement := ns.Requirement(Mode(v1alpha1.ModeAuto), stage.Canary)
	s.Require(ctx, requirement)
	Eventually(ctx, func() error { return s.DryRun(ctx, ns.Pod("bare")) }).Should(BeRefusedBy(requirement))
	s.Settle(ctx, v1alpha1.ReasonInjectorUnavailable, v1alpha1.ReasonNoController)

	Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
	s.Settle(ctx, v1alpha1.ReasonNoController)
	s.ExpectDisruptions(4, 1)
	Eventually(ctx, ns.Events("Deployment", stage.LongName("web", longestName-11))).Should(ContainElement(HaveField("Reason", v1alpha1.ReasonSidecarMissing)))
	Eventually(ctx, ns.Events("Pod", stage.LongName("stray", longestName-1)+"a")).Should(ContainElement(HaveField("Reason", v1alpha1.ReasonNoController)))
})

var _ = It("refuses, reports and heals pods with 200 KB of annotations and 100 containers", func(ctx context.Context) {
	t := s.Tenant(ctx)
	s.Create(ctx, t.Deployment("web", 2, stage.Giant), t.Budget("web", 1), t.Deployment("solo", 1, stage.Giant), t.Budget("solo", 1))
	t.AwaitPods(ctx, "web", 2)
	t.AwaitPods(ctx, "solo", 1)
	t.Guard(ctx)
	Eventually(ctx, func() error { return s.DryRun(ctx, t.Pod("bare", stage.Giant)) }).Should(BeRefusedBy(t.Rule))
	s.Settle(ctx, v1alpha1.ReasonInjectorUnavailable)

	t.Switch(ctx, injector.Up)
	s.Settle(ctx)
	t.ExpectReplaced(ctx, 3)
})
