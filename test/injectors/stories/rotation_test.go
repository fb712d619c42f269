package stories_test

import (
	"context"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// Parts of compared values, which nothing else in a cluster spells.
const oldValue, newValue = "q7old4zebra", "k2new9walrus"

// rotation is a change of what an injector copies into pods.
type rotation struct {
	project *upstream.Project
	setting *upstream.Setting
	// restarts is for an injector that is restarted with the change. Else only a periodic check can find it.
	restarts bool
	// bystander makes a pod of another namespace immune. It is nil where no running pod can be.
	bystander PodChange
}

func asItIs(*corev1.PodTemplateSpec) {}

var _ = DescribeTable("A rotation replaces exactly the pods affected, once, and shows no value", func(ctx context.Context, r rotation) {
	env.KillController()
	controller := env.Replica(ctx, cluster.ControllerOptions{Flags: []string{"--metrics-secure=false", "--log-level=debug"}})
	s := newShop(ctx, r.project)
	injector, other := s.injectors[0], s.branch(ctx)
	Expect(injector.Start(ctx)).To(Succeed())
	for _, namespace := range []string{s.Name, other.Name} {
		Expect(injector.Set(ctx, r.setting, namespace, oldValue)).To(Succeed())
	}
	s.guard(ctx, Mode("Auto"), onOutdated(v1alpha1.OutdatedHeal), func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Injector.CheckInterval = &metav1.Duration{Duration: 5 * time.Second}
	})

	By("before: nothing is outdated")
	s.openCheckout(ctx)
	db := s.StatefulSet("db", 2, s.asking)
	db.Annotations = map[string]string{v1alpha1.AnnotationDoNotHeal: "true"}
	env.Create(ctx, db, s.Budget("db", 2))
	s.AwaitPods(ctx, "db", 2)
	Eventually(ctx, s.Report("statefulset-db")).Should(BeCompliant())
	var spared []func(context.Context) (recorder.History, error)
	if r.bystander != nil {
		env.Create(ctx, other.Deployment("web", 2, s.asking, r.bystander))
		other.AwaitPods(ctx, "web", 2)
		spared = append(spared, other.record(ctx, "web"))
	}
	ofCheckout, ofDB := s.record(ctx, "checkout"), s.record(ctx, "db")
	Consistently(ctx, ofCheckout).WithTimeout(patience).Should(beUntouched())

	By("changed: old pods are found with no new pod to show it, and replaced within their budget")
	Expect(injector.Set(ctx, r.setting, s.Name, newValue)).To(Succeed())
	if r.restarts {
		restart(ctx, injector)
	}
	s.awaitCheckout(ctx, beGiven(r.setting, newValue))

	By("held: of a workload with old and new pods, only the old are reported")
	env.Update(ctx, db, func() { db.Spec.Replicas = new(int32(3)) })
	env.Create(ctx, s.Deployment("later", 2, s.asking))
	s.AwaitPods(ctx, "db", 3)
	s.AwaitPods(ctx, "later", 2)
	spared = append(spared, s.record(ctx, "later"))
	Eventually(ctx, s.Report("statefulset-db")).Should(And(
		HaveCondition("Compliant", False, "SidecarOutdated", r.setting.Variable), BeHeld("Protected"),
		WithTransform(outdatedPods, Equal(map[string]int32{r.setting.Variable: 2}))))
	Expect(ofDB(ctx)).To(beUntouched())
	Expect(env.MustKubectl(ctx, "get", "pods", "--namespace", s.Name, "-o", "json")).To(And(ContainSubstring(oldValue), ContainSubstring(newValue)))
	s.expectNoValueShown(ctx, controller, r.setting.Variable)

	By("released: only the old are replaced")
	env.Update(ctx, db, func() { db.Annotations = nil })
	Eventually(ctx, s.Pods("db")).Should(HavePods(3, BeReady(), beGiven(r.setting, newValue)))
	s.awaitRequirements(ctx, BeCompliant())
	Consistently(ctx, ofDB).WithTimeout(patience).Should(And(HaveField("Evicted", ConsistOf("db-0", "db-1")), HaveField("Removed", HaveLen(2)), HaveField("LeastReady", 2)))
	Expect(ofCheckout(ctx)).To(beReplacedWithinBudget())
	for _, history := range spared {
		Expect(history(ctx)).To(beUntouched())
	}
	s.expectNoValueShown(ctx, controller)
},
	Entry("of Dapr's trust anchors", rotation{project: upstream.Dapr, setting: upstream.DaprTrustAnchors, restarts: true}),
	Entry("of Istio's proxy configuration", rotation{
		project: upstream.Istio, setting: upstream.IstioTracing,
		bystander: Annotated("proxy.istio.io/config", `tracing: {zipkin: {address: "own.example.com:9411"}}`),
	}),
	Entry("of an Instrumentation's endpoint", rotation{project: upstream.OpenTelemetry, setting: upstream.InstrumentationEndpoint, bystander: asItIs}),
	Entry("of a collector's configuration", rotation{project: upstream.OpenTelemetry, setting: upstream.CollectorEndpoint, bystander: asItIs}),
	Entry("of an IAM role", rotation{project: upstream.EKS, setting: upstream.EKSRole, bystander: asItIs}),
	Entry("of an Azure client ID", rotation{project: upstream.Azure, setting: upstream.AzureClient, bystander: asItIs}),
)

// expectNoValueShown searches all that the product writes or prints. The variables are those that are outdated now.
func (s *shop) expectNoValueShown(ctx context.Context, controller *cluster.Controller, variables ...string) {
	GinkgoHelper()
	admin := command.Runner{Env: []string{"HOME=" + GinkgoT().TempDir(), "KUBECONFIG=" + env.Kubeconfig}}
	shown := map[string]string{
		"reports": env.MustKubectl(ctx, "get", "sidecarreports,sidecarrequirements", "--all-namespaces", "-o", "json"),
		"events":  env.MustKubectl(ctx, "get", "events", "--all-namespaces", "-o", "json"),
		"log":     controller.Logs(),
		"metrics": Metrics(ctx, controller),
	}
	explain := "explain statefulset/db -n " + s.Name
	for _, line := range []string{
		"status -A", "status -A -o json", "doctor", "doctor -o json", explain, explain + " -o json",
		"plan", "plan -o json", "plan --outdated", "plan --outdated -o json", "scan --installed", "scan --installed -o json",
	} {
		result := admin.Run(ctx, strings.Fields(line)...)
		Expect(result.Code).To(BeElementOf(0, 1), "%s: %s", line, result)
		shown[line] = result.Stdout + result.Stderr
	}
	for where, text := range shown {
		Expect(text).To(And(Not(BeEmpty()), Not(ContainSubstring(oldValue)), Not(ContainSubstring(newValue))), where)
	}
	// These tell of the difference, so they had the chance to tell too much.
	for _, variable := range variables {
		for _, where := range []string{"reports", "events", "status -A -o json", explain, "plan --outdated", "plan --outdated -o json"} {
			Expect(shown[where]).To(ContainSubstring(variable), where)
		}
	}
}

func restart(ctx context.Context, injector *upstream.Injector) {
	GinkgoHelper()
	Expect(injector.Stop(ctx)).To(Succeed())
	Expect(injector.Start(ctx)).To(Succeed())
}

func beGiven(setting *upstream.Setting, value string) types.GomegaMatcher {
	return Satisfy(func(pod corev1.Pod) bool { return setting.In(&pod.Spec, value) })
}

// outdatedPods counts a report's pods under each name that is outdated.
func outdatedPods(report *v1alpha1.SidecarReport) map[string]int32 {
	pods := map[string]int32{}
	for _, result := range report.Status.Requirements {
		for _, value := range result.OutdatedValues {
			pods[value.Name] = result.ViolatingPods
		}
	}
	return pods
}
