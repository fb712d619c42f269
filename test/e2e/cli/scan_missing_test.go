package cli_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("scan of workloads without live pods", func() {
	var ns *Namespace
	var scan []string
	BeforeEach(func(ctx context.Context) {
		ns = env.Namespace(ctx)
		scan = []string{"scan", "-f", fileOf(ns.Requirement()), "-n", ns.Name}
	})
	dump := func(ctx context.Context) command.Runner {
		return offline.Reading(env.MustKubectl(ctx, "get", "all,namespaces", "-n", ns.Name, "-o", "yaml"))
	}
	deny := func(ctx context.Context) {
		env.EnsureController(ctx)
		env.Require(ctx, ns.Requirement())
	}

	It("names a Deployment that is blocked at 0 of 2, or says that it cannot tell", func(ctx context.Context) {
		deny(ctx)
		web := ns.Deployment("web", 2)
		env.Create(ctx, web)
		Eventually(ctx, env.Live(web)).Should(HaveField("Status.Conditions", ContainElement(HaveField("Reason", "FailedCreate"))))

		named := And(haveRow(ns.Name, "deployment/web", ns.Name, "-", "lacks pods: has 0 of 2"),
			contain("deployment/web was last told: ValidatingAdmissionPolicy 'sidecarguard-"+ns.Name, "are missing from 1 workload"))
		user := account(ctx, ns, true, mayScan)
		Expect(user.Exits(ctx, 1, scan...)).To(named)
		Expect(dump(ctx).Exits(ctx, 1, append(scan, "--from", "-")...)).To(named)
		Expect(jsonOf(user.Exits(ctx, 1, append(scan, "-o", "json")...))).To(HaveKeyWithValue("workloads", ConsistOf(And(
			HaveKeyWithValue("verdict", "violation"),
			HaveKeyWithValue("requirements", ConsistOf(HaveKeyWithValue("lacksPods", And(HaveKeyWithValue("has", 0.0), HaveKeyWithValue("wants", 2.0)))))))))

		blind := account(ctx, env.Namespace(ctx), true, mayList("pods", "namespaces", "deployments", "jobs"))
		Expect(blind.Exits(ctx, 2, scan...)).To(And(contain("lack pods are not found", "may not list: ReplicaSets"), Not(ContainSubstring("Nothing asks"))))
	})

	It("names each other kind that is blocked, and a rollout that is", func(ctx context.Context) {
		webhook := ns.Injector(ctx, injector.Up)
		web := ns.Deployment("web", 2)
		env.Create(ctx, web)
		ns.AwaitPods(ctx, "web", 2)
		deny(ctx)
		Expect(webhook.SetMode(ctx, injector.Refusing)).To(Succeed())
		env.Update(ctx, web, func() { web.Spec.Template.Spec.Containers[0].Image += "-next" })
		env.Create(ctx, ns.StatefulSet("db", 2), ns.DaemonSet("agent"), ns.ReplicationController("old", 1), ns.CronJob("nightly"))
		env.MustKubectl(ctx, "create", "job", "once", "--from", "cronjob/nightly", "-n", ns.Name)

		Eventually(ctx, admin.Run).WithArguments("scan", "--installed", "-n", ns.Name).Should(And(HaveField("Code", 1), HaveField("Stdout", And(
			haveRow(ns.Name, "deployment/web", ns.Name, "-", "lacks pods: has 0 of 1"),
			haveRow(ns.Name, "statefulset/db", ns.Name, "-", "lacks pods: has 0 of 2"),
			haveRow(ns.Name, "daemonset/agent", ns.Name, "-", "lacks pods: has 0 of 3"),
			haveRow(ns.Name, "replicationcontroller/old", ns.Name, "-", "lacks pods: has 0 of 1"),
			haveRow(ns.Name, "cronjob/nightly", ns.Name, "-", "lacks pods: has 0 of 1"),
			Not(ContainSubstring("A sidecar is missing"))))))
	})

	It("names no workload that has a reason of its own to lack pods", func(ctx context.Context) {
		ns.Injector(ctx, injector.Up)
		steer := func(app string, behavior kubelet.Behavior) {
			DeferCleanup(env.Kubelet.Steer(func(pod *corev1.Pod) bool { return pod.Namespace == ns.Name && pod.Labels[AppLabel] == app }, behavior))
		}
		steer("done", kubelet.Behavior{Finish: corev1.PodSucceeded})
		steer("retried", kubelet.Behavior{Finish: corev1.PodFailed})
		steer("ordered", kubelet.Behavior{NeverReady: true})
		suspended, done, retried, web := ns.Job("suspended"), ns.Job("done"), ns.Job("retried"), ns.Deployment("web", 8)
		suspended.Spec.Suspend, retried.Spec.BackoffLimit = new(true), new(int32(6))
		unable := ns.Deployment("quiet", 1, NotAsking, func(pod *corev1.PodTemplateSpec) { pod.Spec.ServiceAccountName = "absent" })
		env.Create(ctx, ns.Deployment("idle", 0), ns.CronJob("nightly"), ns.StatefulSet("ordered", 3), suspended, done, retried, web, unable)
		ns.AwaitPods(ctx, "web", 8)
		Eventually(ctx, env.Live(done)).Should(HaveField("Status.Succeeded", int32(1)))
		Eventually(ctx, env.Live(retried)).Should(HaveField("Status.Failed", Not(BeZero())))

		env.Update(ctx, web, func() { web.Spec.Template.Spec.Containers[0].Image += "-next" })
		Eventually(ctx, func(ctx context.Context) (any, error) {
			Expect(admin.Exits(ctx, 0, scan...)).To(ContainSubstring("Every workload that asks has its sidecar"))
			return env.Live(web)(ctx)
		}).Should(Satisfy(func(d *appsv1.Deployment) bool {
			return d.Status.ObservedGeneration == web.Generation && d.Status.UpdatedReplicas == 8
		}))
		Expect(dump(ctx).Exits(ctx, 0, append(scan, "--from", "-")...)).To(ContainSubstring("Every workload that asks has its sidecar"))
	})

	It("finds with --finished the pods that ran without their sidecar", func(ctx context.Context) {
		ns.Steer(kubelet.Behavior{Finish: corev1.PodSucceeded})
		job, good := ns.Job("migrate"), ns.Job("good", WithSidecar)
		once := ns.Pod("once", func(pod *corev1.PodTemplateSpec) { pod.Spec.RestartPolicy = corev1.RestartPolicyNever })
		env.Create(ctx, job, good, once)
		Eventually(ctx, env.Live(job)).Should(HaveField("Status.Succeeded", int32(1)))
		Eventually(ctx, env.Live(good)).Should(HaveField("Status.Succeeded", int32(1)))
		Eventually(ctx, env.Live(once)).Should(HaveField("Status.Phase", corev1.PodSucceeded))
		Expect(admin.Exits(ctx, 0, scan...)).To(ContainSubstring("Scanned 0 pods"))

		found := And(haveRow(ns.Name, "job/migrate", ns.Name, "1/1", "lacks sidecar (1 finished)"), haveRow(ns.Name, "pod/once"),
			ContainSubstring("Scanned 3 pods"), Not(ContainSubstring("job/good")), Not(ContainSubstring("explain")))
		Expect(admin.Exits(ctx, 1, append(scan, "--finished")...)).To(found)
		Expect(dump(ctx).Exits(ctx, 1, append(scan, "--finished", "--from", "-")...)).To(found)
	})
})
