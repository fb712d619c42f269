package watch_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// finish has an app's one pod succeed.
func finish(ctx context.Context, s *Namespace, app string) {
	GinkgoHelper()
	DeferCleanup(env.Kubelet.Steer(kubelet.Labelled(s.Name, AppLabel, app), kubelet.Behavior{Finish: corev1.PodSucceeded}))
	Eventually(ctx, s.Pods(app)).Should(HavePods(1, HaveField("Status.Phase", corev1.PodSucceeded)))
}

var _ = Describe("The record of an outage", func() {
	BeforeEach(env.EnsureController)

	It("names each workload of a whole restart, through two changes of leader", func(ctx context.Context) {
		s := newScene(ctx, ByDefault)
		s.shows(ctx, HaveField("Status.AdmissionAction", v1alpha1.ActionDeny))
		tools := s.In(env.Namespace(ctx).Name)
		inEmergency(ctx, tools)
		env.KillController()
		s.turn(ctx, injector.Refusing)
		env.Delete(ctx, &s.AwaitPods(ctx, "web", 1)[0])
		env.Create(ctx, s.Job("report"), tools.Pod("unseen"))
		finish(ctx, tools, "unseen")

		env.EnsureController(ctx)
		s.shows(ctx, failing("NoEndpoints"), HaveField("Status.Outages", HaveExactElements(HaveField("AffectedWorkloads", int32(3)))))
		Expect(env.Controller.Logs()).To(MatchRegexp(`Finished pods ran without the sidecar.*%s/unseen`, tools.Name))
		env.Create(ctx, tools.Pod("seen"))
		Eventually(ctx, tools.Report("pod-seen")).Should(HaveCondition("Compliant", False, "SidecarMissing"))
		finish(ctx, tools, "seen")
		s.shows(ctx, HaveField("Status.Outages", HaveExactElements(HaveField("EndedWorkloads", int32(2)))))

		env.KillController()
		env.Create(ctx, s.StatefulSet("db", 1))
		env.EnsureController(ctx)
		Eventually(ctx, s.Report("statefulset-db")).Should(HaveCondition("Compliant", False, "CreationBlocked"))
		s.turn(ctx, injector.Up)
		workload := func(kind, name string, blocked bool) v1alpha1.AffectedWorkload {
			namespace := map[bool]string{true: s.Name, false: tools.Name}[blocked]
			return v1alpha1.AffectedWorkload{Namespace: namespace, Kind: kind, Name: name, Blocked: blocked, Healed: blocked, Uninjected: !blocked, Ended: !blocked}
		}
		s.shows(ctx, injecting(), BeCompliant(), HaveField("Status.Outages", HaveExactElements(And(
			HaveField("BeganUnwatched", true), HaveField("End", Not(BeNil())), HaveField("Counted", BeEmpty()),
			HaveField("AffectedWorkloads", int32(5)), HaveField("BlockedWorkloads", int32(3)), HaveField("UninjectedWorkloads", int32(2)),
			HaveField("HealedWorkloads", int32(3)), HaveField("EndedWorkloads", int32(2)),
			HaveField("Workloads", ConsistOf(workload("Deployment", "web", true), workload("Job", "report", true), workload("StatefulSet", "db", true),
				workload("Pod", "unseen", false), workload("Pod", "seen", false)))))))
		Expect(cli().Exits(ctx, 0, "doctor", s.Name)).To(And(ContainSubstring("report"), ContainSubstring("unseen")))
	})

	It("has a Job that ran without its sidecar, and nothing from before", func(ctx context.Context) {
		s := newScene(ctx, Action(v1alpha1.ActionWarn), checkedEvery(time.Hour))
		s.turn(ctx, injector.Skipping)
		env.Create(ctx, s.Pod("first"))
		s.shows(ctx, failing("Skipped"))
		finish(ctx, s.Namespace, "first")
		s.turn(ctx, injector.Up)
		s.shows(ctx, injecting(), BeCompliant())

		s.turn(ctx, injector.Refusing)
		env.Create(ctx, s.Job("backup"))
		Eventually(ctx, s.Report("job-backup")).Should(HaveCondition("Compliant", False, "SidecarMissing"))
		finish(ctx, s.Namespace, "backup")
		s.turn(ctx, injector.Up)
		s.shows(ctx, injecting(), HaveField("Status.Outages", And(HaveEach(HaveField("BeganUnwatched", false)), HaveExactElements(
			HaveField("Workloads", ConsistOf(HaveField("Name", "first"))),
			HaveField("Workloads", ConsistOf(v1alpha1.AffectedWorkload{Namespace: s.Name, Kind: "Job", Name: "backup", Uninjected: true, Ended: true}))))))
		Expect(cli().Exits(ctx, 1, "scan", "--installed", "--finished", "-n", s.Name)).To(ContainSubstring("backup"))
	})
})

var _ = It("A blocked CronJob stays so while concurrencyPolicy Replace takes one Job for the next", Slow, func(ctx context.Context) {
	env.EnsureController(ctx)
	s := newScene(ctx)
	s.turn(ctx, injector.Refusing)
	cron := s.CronJob("nightly")
	cron.Spec.Suspend, cron.Spec.ConcurrencyPolicy = nil, batchv1.ReplaceConcurrent
	env.Create(ctx, cron)
	blocked := HaveCondition("Compliant", False, "CreationBlocked")
	Eventually(ctx, s.Report("cronjob-nightly")).WithTimeout(90 * time.Second).Should(blocked)
	var jobs batchv1.JobList
	Expect(env.Client.List(ctx, &jobs, client.InNamespace(s.Name))).To(Succeed())
	Eventually(ctx, s.Report("cronjob-nightly")).WithTimeout(90 * time.Second).ShouldNot(HaveCondition("Compliant", False, "CreationBlocked", jobs.Items[0].Name))
	Consistently(ctx, s.Report("cronjob-nightly")).WithTimeout(6 * time.Second).Should(blocked)
	Expect(s.Events("CronJob", "nightly")(ctx)).NotTo(ContainElement(HaveField("Reason", "SidecarPresent")))
})
