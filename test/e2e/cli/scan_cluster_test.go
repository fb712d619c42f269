package cli_test

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var mayScan = mayList("pods", "namespaces", "deployments", "replicasets", "replicationcontrollers", "statefulsets", "daemonsets", "jobs")

var _ = Describe("scan of a cluster", func() {
	var ns *Namespace
	var requirement string
	BeforeEach(func(ctx context.Context) {
		ns = env.Namespace(ctx)
		requirement = fileOf(ns.Requirement())
	})

	It("says that it leaves a pipe unread, as plan does", func(ctx context.Context) {
		user := account(ctx, ns, true, mayScan)
		for _, name := range []string{"scan", "plan"} {
			Expect(user.Reading("kind: Deployment").Run(ctx, name, "-f", requirement, "-n", ns.Name).Stderr).To(ContainSubstring("add --from -"))
		}
		Expect(user.Run(ctx, "scan", "-f", requirement, "-n", ns.Name)).To(And(HaveField("Code", 0), HaveField("Stderr", BeEmpty())))
	})

	It("groups pods as the controller does, with only list rights, and agrees with a dump", func(ctx context.Context) {
		rollout := ns.ReplicaSet("canary", 1)
		rollout.OwnerReferences = newOwner(ctx, ns, rolloutKind, "argoproj.io/v1alpha1", "Rollout", "shiny")
		env.Create(ctx, ns.Deployment("web", 3), ns.Deployment("good", 1, WithSidecar), ns.Deployment("quiet", 1, NotAsking),
			ns.StatefulSet("db", 1), ns.CronJob("nightly"), ns.Pod("bare"), rollout)
		env.MustKubectl(ctx, "create", "job", "once", "--from", "cronjob/nightly", "-n", ns.Name)
		for app, count := range map[string]int{"web": 3, "good": 1, "quiet": 1, "db": 1, "nightly": 1, "canary": 1} {
			ns.AwaitPods(ctx, app, count)
		}
		user := account(ctx, ns, true, mayScan)

		table := user.Exits(ctx, 1, "scan", "-f", requirement)
		Expect(strings.Split(table, "\n")[1]).To(haveRow(ns.Name, "deployment/web", ns.Name, "3/3", "lacks sidecar"))
		Expect(table).To(HaveSuffix("  kubectl apply -f " + requirement + "\n"))

		live := command.ParseScan(user.Exits(ctx, 1, "scan", "-f", requirement, "-n", ns.Name, "-o", "json"))
		want := map[string]string{ns.Name + " Deployment/good " + ns.Name: "compliant"}
		for _, workload := range []string{"Deployment/web", "StatefulSet/db", "CronJob/nightly", "Pod/bare", "Rollout/shiny"} {
			want[ns.Name+" "+workload+" "+ns.Name] = "violation"
		}
		Expect(live.Verdicts()).To(Equal(want))

		formats := []string{"yaml", "json"}
		if env.Version.Minor() >= 35 {
			formats = append(formats, "kyaml")
		}
		for _, format := range formats {
			dump := env.MustKubectl(ctx, "get", "all,namespaces", "-n", ns.Name, "-o", format, "--show-managed-fields")
			Expect(command.ParseScan(offline.Reading(dump).Exits(ctx, 1, "scan", "-f", requirement, "--from", "-", "-o", "json"))).To(Equal(live), format)
		}

		namespace := command.File(env.MustKubectl(ctx, "get", "namespace", ns.Name, "-o", "yaml"))
		for _, format := range []string{"json", "yaml"} {
			dump := env.MustKubectl(ctx, "cluster-info", "dump", "--namespaces", ns.Name, "-o", format)
			Expect(offline.Reading(dump).Exits(ctx, 1, "scan", "-f", requirement, "--from", "-", "--from", namespace)).To(
				And(haveRow(ns.Name, "deployment/web", ns.Name, "3/3"), ContainSubstring("container logs")), format)
		}

		env.EnsureController(ctx)
		env.Require(ctx, ns.Requirement(Action(v1alpha1.ActionDisabled)))
		for _, w := range live.Workloads {
			Eventually(ctx, func(ctx context.Context) (string, error) {
				return env.Kubectl(ctx, "get", "srep", "-n", ns.Name, "-o", `jsonpath={range .items[*].status}{.workload.kind}/{.workload.name}={.violatingPods} {end}`)
			}).Should(ContainSubstring("%s/%s=%d ", w.Kind, w.Name, w.ViolatingPods))
		}
	})

	It("pages through pods", func(ctx context.Context) {
		const pods = 501
		gated := func(pod *corev1.PodTemplateSpec) {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/never"}}
		}
		for i := range pods {
			env.Create(ctx, ns.Pod(fmt.Sprint("pod-", i), gated))
		}
		DeferCleanup(func(ctx context.Context) error {
			return env.Clientset.CoreV1().Pods(ns.Name).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
		})
		user, start := account(ctx, ns, true, mayList("*")), time.Now()
		scan := command.ParseScan(user.Exits(ctx, 1, "scan", "-f", requirement, "-n", ns.Name, "-o", "json"))
		Expect(scan.Summary).To(HaveKeyWithValue("violatingPods", pods))
		Eventually(func() (cluster.Requests, error) {
			requests, err := env.RequestsBy(ns.Name, "user", start)
			return requests.On("pods"), err
		}).Should(HaveLen(2))
	})

	It("does what it can with a tenant's rights, and says what it could not", func(ctx context.Context) {
		ns.Label(ctx, "istio-injection", "enabled")
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		tenant := account(ctx, ns, false, mayList("pods"))

		Expect(tenant.Fails(ctx, "scan")).To(contain("forbidden", "pass -n"))
		Expect(tenant.Exits(ctx, 1, "scan", "-n", ns.Name, "-f", requirement)).To(And(haveRow(ns.Name, "deployment/web"), ContainSubstring("may not list ReplicaSets")))
		Expect(tenant.Exits(ctx, 2, "scan", "-n", ns.Name, "--preset", "istio")).To(contain("may not list namespaces", "could not be read: "+ns.Name))
		Expect(tenant.Exits(ctx, 2, "scan", "-n", ns.Name, "--preset", "jaeger")).To(ContainSubstring("Not checked, since you may not list Deployments: jaeger"))

		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}}
		env.Update(ctx, role, func() {
			role.Rules = append(role.Rules, rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"namespaces"}})
		})
		Eventually(ctx, tenant.Run).WithArguments("scan", "-n", ns.Name, "--preset", "istio").Should(HaveField("Stdout", ContainSubstring("lacks istio-proxy")))
	})

	It("refuses a namespace that does not exist", func(ctx context.Context) {
		Expect(admin.Fails(ctx, "scan", "-n", "typo")).To(ContainSubstring(`there is no namespace "typo"`))
	})

	It("says so when the cluster does not answer", func(ctx context.Context) {
		address, err := env.ReserveAddress()
		Expect(err).NotTo(HaveOccurred())
		Expect(admin.Fails(ctx, "scan", "--server", "https://"+address)).To(ContainSubstring("connection refused"))
	})
})

var _ = It("scan does not offer a preset that is applied already", func(ctx context.Context) {
	ns := env.Namespace(ctx)
	env.Create(ctx, ns.Pod("orders", Annotated("dapr.io/enabled", "true")))
	preset := command.File(offline.Exits(ctx, 0, "preset", "dapr", "--action", "Disabled"))
	env.MustKubectl(ctx, "create", "-f", preset)
	DeferCleanup(func(ctx context.Context) { env.MustKubectl(ctx, "delete", "-f", preset) })
	Expect(admin.Exits(ctx, 1, "scan", "-n", ns.Name)).To(And(contain("has the requirement dapr", "status --all-namespaces"), Not(ContainSubstring("kubectl create"))))
})

var _ = It("A cluster with nothing installed can be scanned and explained, but has no status", func(ctx context.Context) {
	bare := NewEnv(ctx, cluster.Options{NoControllerManager: true, NoKubelet: true, NoAudit: true})
	ns := bare.Namespace(ctx)
	where := []string{"--kubeconfig", bare.Kubeconfig, "--server", bare.APIServer.URL}
	Expect(offline.Exits(ctx, 0, append([]string{"scan"}, where...)...)).To(ContainSubstring("Scanned 0 pods"))

	bare.Create(ctx, ns.Pod("orders", Annotated("dapr.io/enabled", "true")))
	table := offline.Exits(ctx, 1, append([]string{"scan"}, where...)...)
	explain := append([]string{"explain", "pod/orders", "-n", ns.Name, "--preset", "dapr"}, where...)
	Expect(table).To(contain("lacks daprd", "sidecarguard "+strings.Join(explain, " ")+"\n", "sidecarguard manifests"))
	Expect(table).To(HaveSuffix("sidecarguard preset dapr --action Warn | kubectl create -f - " + strings.Join(where, " ") + "\n"))

	Expect(offline.Exits(ctx, 1, explain...)).To(contain("dapr: violation", "dapr.io/enabled"))
	Expect(using(bare.Kubeconfig).Exits(ctx, 1, "explain", "pod/orders", "-n", ns.Name)).To(contain("Judged by the presets", "dapr: violation"))
	Expect(using(bare.Kubeconfig).Fails(ctx, "status")).To(ContainSubstring("not installed"))
})
