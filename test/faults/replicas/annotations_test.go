package replicas

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = It("judges nothing by an annotation that was not cached until it has listed again, as leader or standby", func(ctx context.Context) {
	const skip, own = "example.com/skip", "example.com/own"
	s := stage.New(ctx, env)
	t := s.Tenant(ctx, Mode(v1alpha1.ModeReport), Action(v1alpha1.ActionAudit))
	rewritten := t.Deployment("rewritten", 0, NotAsking)
	metav1.SetMetaDataAnnotation(&rewritten.ObjectMeta, own, "true")
	s.Create(ctx, t.Deployment("web", 2, Annotated(skip, "true")), rewritten)
	t.AwaitPods(ctx, "web", 2)
	leader := s.Join(ctx)
	Eventually(ctx, leader.Leads).Should(BeTrue())
	standby := s.Join(ctx)
	unjudged := HaveCondition("Compliant", Unknown, "NotReady")

	By("creating a requirement, under which the cached pods would not ask")
	release := leader.Link.HoldLists("/api/v1/pods")
	t.Guard(ctx)
	Consistently(ctx, s.Live(t.Rule)).Should(unjudged)
	release()
	Eventually(ctx, s.Live(t.Rule)).Should(HaveField("Status.ViolatingPods", BeEquivalentTo(2)))

	By("editing it to heal all but those pods, which as cached would be healed, while the standby takes over")
	t.Switch(ctx, injector.Up)
	requests := s.RequestsFromNow()
	leader.Link.HoldLists("/api/v1/pods")
	release = standby.Link.HoldLists("/api/v1/pods")
	s.Update(ctx, t.Rule, func() {
		t.Rule.Spec.When, t.Rule.Spec.Remediation.Mode = `!("`+skip+`" in object.metadata.annotations)`, v1alpha1.ModeEvict
	})
	s.AwaitReady(ctx, t.Rule)
	Consistently(ctx, s.Live(t.Rule)).Should(unjudged)
	Expect(leader.Stop()).To(Succeed())
	Eventually(ctx, standby.Leads).Should(BeTrue())
	Consistently(ctx, s.Live(t.Rule)).WithTimeout(3 * time.Second).Should(unjudged)
	Expect(t.Report("deployment-web")(ctx)).To(BeHeld("ReportOnly"))
	release()
	Eventually(ctx, s.Live(t.Rule)).Should(And(BeCompliant(), HaveField("Status.Workloads", BeZero())))
	Eventually(ctx, t.ReportNames).Should(BeEmpty())
	Expect(requests().On("pods/eviction")).To(BeEmpty())

	By("reading a Deployment's own annotation")
	release = standby.Link.HoldLists("/apis/" + appsv1.SchemeGroupVersion.String() + "/deployments")
	other := t.Requirement(Action(v1alpha1.ActionAudit), func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Target, spec.Annotation.Key = v1alpha1.TargetDeployment, own
	})
	other.Name += "-deployments"
	s.Require(ctx, other)
	Consistently(ctx, s.Live(other)).Should(unjudged)
	Eventually(ctx, s.Live(t.Rule)).Should(unjudged, "a requirement that has not changed must not stay green while nothing is judged")
	release()
	Eventually(ctx, s.Live(other)).Should(HaveField("Status.ViolatingWorkloads", BeEquivalentTo(1)))

	By("listing no more for annotations that are cached")
	lists := standby.Link.Counts().PodLists
	s.Update(ctx, t.Rule, func() { t.Rule.Spec.When, t.Rule.Spec.Remediation.Mode = "", v1alpha1.ModeReport })
	Eventually(ctx, s.Live(t.Rule)).Should(HaveField("Status.ViolatingPods", BeEquivalentTo(2)))
	Expect(standby.Link.Counts().PodLists).To(Equal(lists))
})
