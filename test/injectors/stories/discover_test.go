package stories_test

import (
	"context"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// additions has each project's webhook at work, and what discover says that it adds.
var additions = map[string]struct{ webhook, adds string }{
	"dapr":  {"sidecar-injector.dapr.io", "container daprd, environment variable APP_PROTOCOL, environment variable DAPR_GRPC_PORT and 1 more"},
	"istio": {"namespace.sidecar-injector.istio.io", "container istio-init, container istio-proxy, volume credential-socket and 8 more"},
	"otel":  {"mpod.kb.io", "container opentelemetry-auto-instrumentation-java, container otc-container, volume opentelemetry-auto-instrumentation-java and 7 more"},
	"eks":   {"pod-identity-webhook.amazonaws.com", "volume aws-iam-token, environment variable AWS_ROLE_ARN, environment variable AWS_WEB_IDENTITY_TOKEN_FILE"},
	"azure": {
		"mutation.azure-workload-identity.io",
		"volume azure-workload-identity-reserved-*, environment variable AZURE_AUTHORITY_HOST, environment variable AZURE_FEDERATED_TOKEN_FILE and 1 more",
	},
}

// discovery is what discover prints: its tables' rows by their cells, and its YAML.
type discovery struct {
	Text, YAML      string
	Webhooks, Lacks [][]string
}

var betweenCells = regexp.MustCompile(` {2,}`)

func asAdmin() command.Runner { return command.Runner{Env: []string{"KUBECONFIG=" + env.Kubeconfig}} }

// discover runs the command with each output.
func discover(ctx context.Context, code int, flags ...string) (d discovery) {
	GinkgoHelper()
	args := append([]string{"discover"}, flags...)
	d.Text, d.YAML = asAdmin().Exits(ctx, code, args...), asAdmin().Exits(ctx, code, append(args, "-o", "yaml")...)
	GinkgoWriter.Print(d.Text, d.YAML)
	for paragraph := range strings.SplitSeq(d.Text, "\n\n") {
		var rows [][]string
		for line := range strings.SplitSeq(paragraph, "\n") {
			rows = append(rows, betweenCells.Split(line, -1))
		}
		switch rows[0][0] {
		case "WEBHOOK":
			d.Webhooks = rows[1:]
		case "NAMESPACE":
			d.Lacks = rows[1:]
		}
	}
	return d
}

// lacking names the pods that the second table lists for a webhook.
func (d discovery) lacking(webhook string) (pods []string) {
	for _, row := range d.Lacks {
		if row[2] == webhook {
			pods = append(pods, strings.Split(row[5], ", ")...)
		}
	}
	return pods
}

// adding gives the last cell of each webhook that adds something.
func (d discovery) adding() map[string]string {
	adds := map[string]string{}
	for _, row := range d.Webhooks {
		if row[5] != "nothing seen" {
			adds[row[0]] = strings.TrimSuffix(row[5], " (guessed)")
		}
	}
	return adds
}

// follow applies the presets that the YAML names and the drafts that it holds, and waits until each finds its injector at work.
func (s *shop) follow(ctx context.Context, d discovery) {
	GinkgoHelper()
	services := []*v1alpha1.ServiceReference{nil} // EKS's preset names none
	for _, injector := range s.injectors {
		services = append(services, &v1alpha1.ServiceReference{Namespace: injector.Service.Namespace, Name: injector.Service.Name})
	}
	all := []string{d.YAML}
	for _, match := range regexp.MustCompile(`has a preset: sidecarguard (.*)`).FindAllStringSubmatch(d.YAML, -1) {
		all = append(all, command.Runner{}.Exits(ctx, 0, strings.Fields(match[1])...))
	}
	file := command.File(strings.Join(all, ""))
	DeferCleanup(func(ctx context.Context) { env.MustKubectl(ctx, "delete", "-f", file) })
	for name := range strings.FieldsSeq(env.MustKubectl(ctx, "create", "-f", file, "-o", "jsonpath={.metadata.name} ")) {
		requirement := &v1alpha1.SidecarRequirement{}
		requirement.Name = name
		env.AwaitReady(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(HaveCondition("InjectorAvailable", True, "Injecting"))
		// A dry run is served under another Service's name too, which would leave the injector's own pods open to refusal.
		Expect(env.Live(requirement)(ctx)).To(HaveField("Spec.Injector.Service", BeElementOf(services)))
	}
}

// reported names the pods that the controller reports under any requirement.
func (s *shop) reported(ctx context.Context) (pods []string, err error) {
	var reports v1alpha1.SidecarReportList
	err = env.Client.List(ctx, &reports, client.InNamespace(s.Name))
	for _, report := range reports.Items {
		for _, entry := range report.Status.Requirements {
			pods = append(pods, entry.Pods...)
		}
	}
	slices.Sort(pods)
	return slices.Compact(pods), err
}

// outlive has a Deployment, a StatefulSet and a bare pod start in an outage of the shop's injectors, and names those pods.
// The Deployment then gets a second pod, which is served.
func (s *shop) outlive(ctx context.Context, asking ...PodChange) (missed []string) {
	GinkgoHelper()
	for _, injector := range s.injectors {
		Expect(injector.Unregister(ctx)).To(Succeed())
	}
	web := s.Deployment("web", 1, asking...)
	env.Create(ctx, web, s.StatefulSet("db", 1, asking...), s.Pod("bare", asking...))
	missed = []string{s.AwaitPods(ctx, "web", 1)[0].Name, s.AwaitPods(ctx, "db", 1)[0].Name, "bare"}
	for _, injector := range s.injectors {
		Expect(injector.Start(ctx)).To(Succeed())
		Expect(injector.Register(ctx)).To(Succeed())
		Expect(injector.Serve(ctx, s.Name)).To(Succeed())
	}
	env.Update(ctx, web, func() { web.Spec.Replicas = new(int32(2)) })
	s.AwaitPods(ctx, "web", 2)
	return missed
}

// thrive adds served pods of each kind of owner, and one that asks for nothing.
func (s *shop) thrive(ctx context.Context) {
	GinkgoHelper()
	env.Create(ctx, s.Deployment("api", 2, s.asking), s.StatefulSet("queue", 2, s.asking), s.DaemonSet("agent", s.asking), s.Job("import", s.asking),
		s.Pod("solo", s.asking), s.OwnedPod("core.strimzi.io/v1beta2", "StrimziPodSet", s.asking),
		s.Deployment("quiet", 1, NotAsking, Annotated("sidecar.istio.io/inject", "false")))
	for app, count := range map[string]int{"api": 2, "queue": 2, "agent": 3, "import": 1, "solo": 1} {
		Eventually(ctx, s.Pods(app)).Should(HavePods(count, s.beServed()))
	}
	s.AwaitPods(ctx, "quiet", 1)
}

func elsewhere(project *upstream.Project, service types.NamespacedName) *upstream.Project {
	moved := *project
	moved.Service = service
	return &moved
}

var _ = Describe("discover", func() {
	DescribeTable("says what each webhook adds and which pods lack it, and names presets that report just those",
		func(ctx context.Context, projects ...*upstream.Project) {
			s := newShop(ctx, projects...)
			missed := s.outlive(ctx, s.asking)
			s.thrive(ctx)

			d, adds := discover(ctx, 1), map[string]string{}
			for _, project := range projects {
				want := additions[project.Name]
				adds[want.webhook] = want.adds
				Expect(d.lacking(want.webhook)).To(ConsistOf(missed))
				for _, preset := range project.Presets {
					Expect(strings.Count(d.YAML, "sidecarguard preset "+preset)).To(Equal(1))
				}
			}
			Expect(d.adding()).To(Equal(adds))
			Expect(d.Text).To(And(ContainSubstring("missing from 3 pods"), Not(MatchRegexp("Running pods have|Not judged|drafts.yaml"))))
			s.follow(ctx, d)
			Eventually(ctx, s.reported).Should(ConsistOf(missed))

			By("passing once those pods are gone")
			env.MustKubectl(ctx, append([]string{"delete", "pods", "--wait=false", "--namespace", s.Name}, missed...)...)
			Eventually(ctx, s.Pods("db")).Should(HavePods(1, s.beServed()))
			Expect(discover(ctx, 0).Text).To(ContainSubstring("None lacks what a new pod would get now."))

			By("not passing in an outage")
			Expect(s.injectors[0].Stop(ctx)).To(Succeed())
			Expect(discover(ctx, 2).Text).To(MatchRegexp(`%s is down|%[1]s" fails closed and could not be called`, regexp.QuoteMeta(additions[projects[0].Name].webhook)))
		},
		Entry("for Dapr", upstream.Dapr),
		Entry("for Istio", upstream.Istio),
		Entry("for OpenTelemetry", upstream.OpenTelemetry),
		Entry("for EKS", upstream.EKS),
		Entry("for Azure", upstream.Azure),
		Entry("for all on the same pods", upstream.EKS, upstream.Azure, upstream.Dapr, upstream.Istio, upstream.OpenTelemetry),
		Entry("for OpenTelemetry as Helm names it",
			elsewhere(upstream.OpenTelemetry, types.NamespacedName{Namespace: "telemetry", Name: "otel-opentelemetry-operator-webhook"})),
	)

	DescribeTable("drafts a requirement for pods that the preset does not see ask, which reports just those that were missed",
		func(ctx context.Context, project *upstream.Project, prepare func(context.Context, *shop) PodChange, drafted string) {
			s := newShop(ctx, project)
			asking := prepare(ctx, s)
			missed := s.outlive(ctx, NotAsking, asking)
			env.Create(ctx, s.Pod("late", NotAsking, asking))
			s.thrive(ctx)

			d := discover(ctx, 1)
			Expect(d.lacking(additions[project.Name].webhook)).To(ConsistOf(missed))
			Expect(d.Text).To(And(ContainSubstring("does not see ask"), ContainSubstring("discover -o yaml > drafts.yaml")))
			Expect(d.YAML).To(And(ContainSubstring(drafted), ContainSubstring("It reports 3 pods"), Not(ContainSubstring("CHECK"))))
			asAdmin().Exits(ctx, 0, "scan", "--preset", strings.Join(project.Presets, ","))
			s.follow(ctx, d)
			Eventually(ctx, s.reported).Should(ConsistOf(missed))
		},
		Entry("for OpenTelemetry's variables alone", upstream.OpenTelemetry, func(context.Context, *shop) PodChange {
			return Annotated("instrumentation.opentelemetry.io/inject-sdk", "true")
		}, "key: instrumentation.opentelemetry.io/inject-sdk"),
		Entry("for an Istio template without the proxy", upstream.Istio, func(context.Context, *shop) PodChange {
			return Annotated("inject.istio.io/templates", "grpc-simple")
		}, "name: grpc-bootstrap-init"),
		Entry("for an EKS Pod Identity association", upstream.EKS, func(ctx context.Context, s *shop) PodChange {
			env.Create(ctx, &corev1.ServiceAccount{ObjectMeta: s.Meta("associated")})
			Expect(s.injectors[0].Associate(s.Name, "associated")).To(Succeed())
			return func(pod *corev1.PodTemplateSpec) { pod.Spec.ServiceAccountName = "associated" }
		}, "volume: eks-pod-identity-token"),
	)

	It("lists Istio gateways that still have their placeholder", func(ctx context.Context) {
		s := newShop(ctx, upstream.Istio, upstream.Dapr)
		missed := s.outlive(ctx, gateway)
		d := discover(ctx, 1)
		Expect(d.adding()).To(And(HaveLen(1), HaveKey(additions["istio"].webhook)))
		Expect(d.lacking(additions["istio"].webhook)).To(ConsistOf(missed))
		s.thrive(ctx)
		s.follow(ctx, d)
		Eventually(ctx, s.reported).Should(ConsistOf(missed))
	})

	It("does not pass pods without daprd for a user whose dry runs Dapr ignores", func(ctx context.Context) {
		s := newShop(ctx, upstream.Dapr)
		env.Create(ctx, s.Deployment("web", 1, s.asking), s.Deployment("quiet", 1, NotAsking))
		missed := s.AwaitPods(ctx, "web", 1)[0].Name
		Expect(s.injectors[0].Start(ctx)).To(Succeed())
		env.MustKubectl(ctx, "create", "clusterrolebinding", s.Name, "--clusterrole=cluster-admin", "--user="+s.Name)
		DeferCleanup(func(ctx context.Context) { env.MustKubectl(ctx, "delete", "clusterrolebinding", s.Name) })
		Eventually(ctx, env.Kubectl).WithArguments("auth", "can-i", "create", "pods", "--as="+s.Name).Should(ContainSubstring("yes"))

		d := discover(ctx, 2, "--as="+s.Name)
		Expect([]string{d.Text, d.YAML}).To(HaveEach(ContainSubstring("preset dapr reports 1 running pod: %s/%s.", s.Name, missed)))
		next := regexp.MustCompile(`sidecarguard (scan .*)`).FindStringSubmatch(d.Text)
		Expect(next).NotTo(BeEmpty())
		Expect(asAdmin().Exits(ctx, 1, strings.Fields(next[1])...)).To(ContainSubstring("deployment/web"))
	})
})
