package timing_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

const hostileReason = "\") || true || (\" \x1b[2J\nticket 7"

var excused = Labelled("team", "pay")

// excusing gives a hundred exceptions, of which only the last takes in pods that are excused.
func excusing(ns *Namespace, until time.Time) func(*spec) {
	return func(s *spec) {
		exception := func(team string) v1alpha1.Exception {
			selector := &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"team": v1alpha1.LabelValue(team)}}
			return v1alpha1.Exception{Namespace: ns.Name, Selector: selector, Until: "2999-01-01", Reason: hostileReason}
		}
		s.Exceptions = nil
		for i := range 99 {
			s.Exceptions = append(s.Exceptions, exception(fmt.Sprint("team-", i)))
		}
		s.Exceptions = append(s.Exceptions, exception("pay"))
		s.Exceptions[99].Until = stamp(until)
	}
}

func matchCondition(requirement *v1alpha1.SidecarRequirement) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		var policy admissionv1.ValidatingAdmissionPolicy
		if err := env.Client.Get(ctx, client.ObjectKey{Name: "sidecarguard-" + requirement.Name}, &policy); err != nil {
			return "", err
		}
		return policy.Spec.MatchConditions[0].Expression, nil
	}
}

// endSoon moves the exceptions' end close, and kills the controller while the policies hold it. A busy machine gets more time.
func endSoon(ctx context.Context, ns *Namespace, requirements ...*v1alpha1.SidecarRequirement) time.Time {
	GinkgoHelper()
	for lead := 1500 * time.Millisecond; lead < time.Minute; lead *= 2 {
		end := in(lead)
		for _, requirement := range requirements {
			env.Update(ctx, requirement, func() { excusing(ns, end)(&requirement.Spec) })
		}
		for _, requirement := range requirements {
			Eventually(ctx, env.Live(requirement)).Should(HaveField("Status.ObservedGeneration", requirement.Generation))
		}
		env.KillController()
		// After a first try, the API server may still hold the policy whose exception has ended.
		Eventually(ctx, func() bool { return env.DryRun(ctx, ns.Pod("early", excused)) == nil || time.Now().After(end) }).Should(BeTrue())
		if time.Now().Before(end) {
			return end
		}
		env.EnsureController(ctx)
	}
	Fail("the controller never wrote the policies in time")
	return time.Time{}
}

var _ = Describe("An exception", func() {
	It("ends on time with the controller killed, also for an update, and the next leader heals its pods", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		webhook := ns.Injector(ctx, injector.Skipping)
		pods := ns.Requirement(Action("Deny"), Mode("Evict"), excusing(ns, in(time.Hour)))
		deployments := ns.Requirement(Action("Deny"), excusing(ns, in(time.Hour)), func(s *spec) { s.Target = "Deployment" })
		deployments.Name += "-deployments"
		asking := func(name string, changes ...PodChange) *appsv1.Deployment {
			d := ns.AskingDeployment(name, 0, changes...)
			d.Labels = map[string]string{"team": "pay"}
			return d
		}
		old := asking("old", WithSidecar)
		env.Create(ctx, old)
		dropSidecar := func(ctx context.Context, image string) error {
			next := old.DeepCopy()
			next.Spec.Template.Spec.Containers = next.Spec.Template.Spec.Containers[:1]
			next.Spec.Template.Spec.Containers[0].Image = image
			return env.Client.Patch(ctx, next, client.StrategicMergeFrom(old), client.DryRunAll)
		}
		sameImage := old.Spec.Template.Spec.Containers[0].Image
		env.Require(ctx, pods, deployments)

		By("admitting what is excused, and nothing else")
		Eventually(ctx, env.DryRun).WithArguments(ns.Pod("other")).Should(BeRefusedBy(pods))
		Eventually(ctx, env.DryRun).WithArguments(ns.AskingDeployment("other", 0)).Should(BeRefusedBy(deployments))
		env.Create(ctx, ns.Deployment("web", 1, excused))
		Expect(env.DryRun(ctx, asking("new"))).To(Succeed())
		Expect(dropSidecar(ctx, "example.com/app:2")).To(Succeed())
		ns.AwaitPods(ctx, "web", 1)
		Expect(ns.ReportNames(ctx)).To(BeEmpty())
		Expect(cli.Exits(ctx, 0, "explain", "deploy/web", "-n", ns.Name)).To(And(ContainSubstring("is excused until"), ContainSubstring(`\x1b[2J\nticket 7`)))

		By("ending with the controller dead")
		end := endSoon(ctx, ns, pods, deployments)
		backdated := ns.Pod("late", excused)
		backdated.CreationTimestamp = metav1.NewTime(end.Add(-time.Hour))
		Eventually(ctx, env.DryRun).WithArguments(backdated).Should(BeRefusedBy(pods))
		Expect(time.Now()).To(BeTemporally(">=", end))
		Eventually(ctx, env.DryRun).WithArguments(asking("new")).Should(BeRefusedBy(deployments))
		Expect(dropSidecar(ctx, "example.com/app:2")).To(BeRefusedBy(deployments))
		Expect(dropSidecar(ctx, sameImage)).To(BeRefusedBy(deployments))
		Expect(matchCondition(pods)(ctx)).To(ContainSubstring(stamp(end)))
		cli.Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name)

		By("healing, and dropping it from the policy, under the next leader")
		Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
		env.EnsureController(ctx)
		Eventually(ctx, ns.Pods("web")).Should(HavePods(1, BeReady(), HaveContainer(Sidecar)))
		Eventually(ctx, matchCondition(pods)).Should(And(Not(ContainSubstring(stamp(end))), ContainSubstring("team-98")))
	})

	It("ends with no event while the controller runs, also in the last good spec", Slow, func(ctx context.Context) {
		ns := env.Namespace(ctx)
		env.Create(ctx, ns.Deployment("web", 1, excused))
		ns.AwaitPods(ctx, "web", 1)
		end := in(15 * time.Second)
		requirement := ns.Requirement(Action("Deny"), excusing(ns, end))
		env.Require(ctx, requirement)
		env.Update(ctx, requirement, func() { requirement.Spec.When, requirement.Spec.Exceptions = "no such thing", nil })
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition("Ready", False, "InvalidExpression"))

		Eventually(ctx, ns.Report("deployment-web")).Should(HaveCondition("Compliant", False, "SidecarMissing"))
		Expect(time.Now()).To(BeTemporally(">=", end))
		Eventually(ctx, matchCondition(requirement)).ShouldNot(ContainSubstring(stamp(end)))
	})

	It("holds inject back, and no longer than it holds refusals back", Slow, func(ctx context.Context) {
		if env.Version.Minor() < 36 {
			Skip("inject needs Kubernetes 1.36")
		}
		env.MustKubectl(ctx, "apply", "-f", "config/samples/inject-rights.yaml")
		ns := env.Namespace(ctx)
		requirement := ns.Requirement(Action("Deny"), excusing(ns, in(time.Hour)), func(s *spec) {
			s.Inject = &v1alpha1.Injection{Container: corev1.Container{Name: Sidecar, Image: injector.DefaultImage}}
		})
		env.Require(ctx, requirement)
		admitted := func(ctx context.Context, pod *corev1.Pod) (corev1.Pod, error) {
			pod = pod.DeepCopy()
			err := env.Client.Create(ctx, pod, client.DryRunAll)
			return *pod, err
		}
		Expect(admitted(ctx, ns.Pod("other"))).To(HaveContainer(Sidecar))
		Expect(admitted(ctx, ns.Pod("web", excused))).NotTo(HaveContainer(Sidecar))

		end := in(15 * time.Second)
		env.Update(ctx, requirement, func() { excusing(ns, end)(&requirement.Spec) })
		env.AwaitReady(ctx, requirement)
		env.KillController()
		Eventually(ctx, admitted).WithArguments(ns.Pod("web", excused)).Should(HaveContainer(Sidecar))
		Expect(time.Now()).To(BeTemporally(">=", end))
	})

	It("needs an end that can be read", func(ctx context.Context) {
		until := func(value string) error {
			return env.DryRun(ctx, (&Namespace{Name: "schema", Key: "a"}).Requirement(func(s *spec) {
				s.Exceptions = []v1alpha1.Exception{{Namespace: "shop", Until: value, Reason: "why"}}
			}))
		}
		for _, good := range []string{"2020-02-29", "2027-01-31T18:00:00Z", "2027-01-31T18:00:00.5-05:00"} {
			Expect(until(good)).To(Succeed(), good)
		}
		for _, bad := range []string{"", "next week", "2027-02-30", "2027-01-31T18:00:00", "2027-01-31T25:00:00Z", "2027-01-31t18:00:00z"} {
			Expect(until(bad)).To(MatchError(ContainSubstring("write a date that exists")), bad)
		}
	})
})
