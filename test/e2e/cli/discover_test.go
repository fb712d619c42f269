package cli_test

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("discover", func() {
	const secret = "hunter2"
	withSecret := func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "PASSWORD", Value: secret}}
	}
	var ns *Namespace
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

	// applied applies drafts as they are, and returns a function that lists the pods which the controller reports.
	applied := func(ctx context.Context, drafts string) func(context.Context) ([]string, error) {
		GinkgoHelper()
		env.EnsureController(ctx)
		file := command.File(drafts)
		env.MustKubectl(ctx, "apply", "-f", file)
		DeferCleanup(func(ctx context.Context) { env.MustKubectl(ctx, "delete", "-f", file, "--wait=false") })
		return func(ctx context.Context) (pods []string, err error) {
			var reports v1alpha1.SidecarReportList
			err = env.Client.List(ctx, &reports, client.InNamespace(ns.Name))
			for _, report := range reports.Items {
				for _, requirement := range report.Status.Requirements {
					pods = append(pods, requirement.Pods...)
				}
			}
			return pods, err
		}
	}

	It("finds an injector without a preset, and drafts a requirement that reports exactly the pods that it missed", func(ctx context.Context) {
		web := ns.Deployment("web", 1, withSecret, Annotated("a.example.com/scrape", "true"))
		env.Create(ctx, web, ns.StatefulSet("db", 1), ns.Pod("bare", withSecret),
			ns.Deployment("quiet", 1, NotAsking), ns.Deployment("off", 1, Annotated(ns.Key, "false")))
		missed := []string{ns.AwaitPods(ctx, "web", 1)[0].Name, ns.AwaitPods(ctx, "db", 1)[0].Name, "bare"}
		inHouse := ns.Injector(ctx, injector.Up)
		name := inHouse.Config().Name
		webhook := name + ".injector.test"
		env.Update(ctx, web, func() { web.Spec.Replicas = new(int32(2)) })
		for app, count := range map[string]int{"web": 2, "quiet": 1, "off": 1} {
			ns.AwaitPods(ctx, app, count)
		}
		user := account(ctx, ns, true, mayList("*"), rbacv1.PolicyRule{Verbs: []string{"get", "create"}, APIGroups: []string{""}, Resources: []string{"pods", "namespaces"}})
		start := time.Now()

		Expect(user.Exits(ctx, 0, "scan", "-n", ns.Name)).To(contain("No preset is known", webhook, "discover"))
		table := user.Exits(ctx, 1, "discover", "-n", ns.Name)
		Expect(table).To(And(
			haveRow(webhook, name, "Ignore", "3/5", "-", "container sidecar"),
			haveRow(ns.Name, "deployment/web", webhook, "1/2", "container sidecar", missed[0]),
			haveRow(ns.Name, "statefulset/db", webhook, "1/1"), haveRow(ns.Name, "pod/bare", webhook, "1/1"),
			contain("compared 6 running pods", "missing from 3 pods", "sidecarguard discover -o yaml -n "+ns.Name),
		))
		drafts := user.Exits(ctx, 1, "discover", "-n", ns.Name, "-o", "yaml")
		GinkgoWriter.Print(table, drafts)
		Expect(drafts).To(contain("It reports 3 pods", "action: Warn", "# GUESSED: which values ask", "key: "+ns.Key, "mode: Report"))
		Expect(table + drafts).NotTo(Or(ContainSubstring(secret), ContainSubstring("CHECK")))
		requests, err := env.RequestsBy(ns.Name, "user", start)
		Expect(err).NotTo(HaveOccurred())
		Expect(requests.DryRuns()).NotTo(BeEmpty())
		Expect(requests.On("pods").Where(func(r cluster.Request) bool { return !r.DryRun }).Writes()).To(BeEmpty())

		Eventually(ctx, applied(ctx, drafts)).Should(ConsistOf(missed))

		By("not passing a cluster whose injector is down")
		Expect(inHouse.SetMode(ctx, injector.Erroring)).To(Succeed())
		Expect(user.Exits(ctx, 2, "discover", "-n", ns.Name)).To(contain("nothing seen", "Running pods have container sidecar", "may be down", "deployment/web"))
	})

	It("does not pass a cluster where a webhook is down and no pod has its sidecar", func(ctx context.Context) {
		env.Create(ctx, ns.Pod("bare"))
		name := ns.Injector(ctx, injector.Skipping).Config().Name
		Expect(admin.Exits(ctx, 0, "discover", "-n", ns.Name)).To(ContainSubstring("looks the same when it is down"))

		env.MustKubectl(ctx, "patch", "mutatingwebhookconfiguration", name, "--type=json", "--patch",
			`[{"op": "replace", "path": "/webhooks/0/clientConfig", "value": {"service": {"namespace": "`+ns.Name+`", "name": "gone"}}}]`)
		Expect(admin.Exits(ctx, 2, "discover", "-n", ns.Name)).To(contain(name+".injector.test is down", "Service "+ns.Name+"/gone is missing"))
	})

	It("tells two webhooks apart, names a preset, and repeats no refusal's words", func(ctx context.Context) {
		traced := ns.Pod("traced")
		traced.OwnerReferences = []metav1.OwnerReference{{APIVersion: "core.strimzi.io/v1beta2", Kind: "StrimziPodSet", Name: "kafka", UID: "1", Controller: new(true)}}
		env.Create(ctx, ns.Pod("orders", NotAsking, Annotated("dapr.io/enabled", "true")), traced, ns.Pod("spoilt", withSecret))
		ns.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.Name, c.Annotation, c.Container = "daprd-"+ns.Name, "dapr.io/enabled", "daprd"
		})
		ns.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.Name, c.Env = "tracer-"+ns.Name, "TRACER_URL"
			c.Refuse = func(o *injector.Object) string {
				if slices.ContainsFunc(o.Spec.Containers[0].Env, func(v corev1.EnvVar) bool { return v.Value == secret }) {
					return "I do not like " + secret
				}
				return ""
			}
		})
		dapr, tracer := "daprd-"+ns.Name, "tracer-"+ns.Name
		table, drafts := admin.Exits(ctx, 1, "discover", "-n", ns.Name), admin.Exits(ctx, 1, "discover", "-n", ns.Name, "-o", "yaml")
		GinkgoWriter.Print(table, drafts)
		Expect(table).To(And(
			haveRow(dapr+".injector.test", dapr, "Ignore", "1/2", "dapr", "container daprd (guessed)"),
			haveRow(tracer+".injector.test", tracer, "Ignore", "1/2", "-", "environment variable TRACER_URL (guessed)"),
			haveRow(ns.Name, "strimzipodset/kafka", tracer+".injector.test", "1/1", "environment variable TRACER_URL", "traced"),
			contain(`Not judged, since the dry run was refused over webhook "`+tracer, "pod/spoilt", "sidecarguard scan --preset dapr"),
		))
		Expect(drafts).To(contain("sidecarguard preset dapr", "# GUESSED: this webhook adds it", "- env: TRACER_URL"))
		Expect(table + drafts).NotTo(ContainSubstring(secret))
		Eventually(ctx, applied(ctx, drafts)).Should(ConsistOf("traced", "spoilt"))

		reader := account(ctx, ns, true, mayList("*"), rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"pods", "namespaces"}})
		Expect(reader.Exits(ctx, 2, "discover", "-n", ns.Name)).To(ContainSubstring("Not judged, since you may not create pods"))
		Expect(admin.Fails(ctx, "discover", "-n", "kube-system")).To(ContainSubstring("namespace kube-system is excluded"))
	})
})
