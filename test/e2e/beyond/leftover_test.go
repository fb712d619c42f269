package beyond_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = DescribeTable("A sidecar that its namespace no longer asks for is reported, and never healed", func(ctx context.Context, asking func(*v1alpha1.SidecarRequirementSpec, string)) {
	ns := env.Namespace(ctx)
	ns.Label(ctx, ns.Key, "on")
	ns.Injector(ctx, injector.Up, func(c *injector.Config) {
		c.Asks = func(_ *injector.Object, namespace *corev1.Namespace) bool { return namespace.Labels[ns.Key] == "on" }
	})
	env.Create(ctx, ns.Deployment("web", 2))
	ns.AwaitPods(ctx, "web", 2)
	history := ns.Record(ctx, "web")
	guard := ns.Requirement(Mode(v1alpha1.ModeAuto), func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Remediation.OnOutdated = v1alpha1.OutdatedHeal
		asking(spec, ns.Key)
	})
	env.Require(ctx, guard)
	Eventually(ctx, ns.Report("deployment-web")).Should(BeCompliant())

	env.MustKubectl(ctx, "label", "namespace", ns.Name, ns.Key+"-")
	env.MustKubectl(ctx, "scale", "deployment/web", "--replicas=3", "--namespace", ns.Name)
	reported := And(HaveCondition(v1alpha1.ConditionCompliant, False, v1alpha1.ReasonSidecarNotRequested, "2 pods"), BeHeld(v1alpha1.ReasonReportOnly, "restart the workload"))
	Eventually(ctx, ns.Report("deployment-web")).Should(reported)
	Eventually(ctx, env.Live(guard)).Should(HaveField("Status.Violations", ContainElement(And(HaveField("Namespace", ns.Name), HaveField("Reason", v1alpha1.ReasonSidecarNotRequested)))))
	env.KillController()
	ns.Annotate(ctx, v1alpha1.AnnotationHealRequestedAt, time.Now().Add(time.Minute).Format(time.RFC3339))
	env.EnsureController(ctx)
	Eventually(ctx, ns.Report("deployment-web")).Should(And(reported, HaveField("Status.HealRequestedAt", Not(BeNil()))))
	Expect(history(ctx).Removed).To(BeEmpty())

	env.MustKubectl(ctx, "rollout", "restart", "deployment/web", "--namespace", ns.Name)
	Eventually(ctx, ns.ReportNames).Should(BeEmpty())
},
	Entry("by when", func(spec *v1alpha1.SidecarRequirementSpec, key string) {
		spec.Annotation, spec.When = nil, fmt.Sprintf("%q in namespaceObject.metadata.labels", key)
	}),
	Entry("by a selector beside the annotation", Slow, func(spec *v1alpha1.SidecarRequirementSpec, key string) {
		spec.NamespaceSelector = &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{key: "on"}}
	}),
)
