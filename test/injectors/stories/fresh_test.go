package stories_test

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

const (
	freshPods = 200
	nodes     = 3
	// aRound is enough for a canary of each workload, four times over.
	aRound = 4 * time.Minute
)

var _ = DescribeTable("200 fresh pods are never outdated", func(ctx context.Context, project *upstream.Project, settings []*upstream.Setting, variants []PodChange) {
	s := newShop(ctx, project)
	injector, branches := s.injectors[0], []*shop{s, s.branch(ctx), s.branch(ctx)}
	setAll := func(value string) {
		for _, branch := range branches {
			for _, setting := range settings {
				Expect(injector.Set(ctx, setting, branch.Name, value)).To(Succeed())
			}
		}
	}
	Expect(injector.Start(ctx)).To(Succeed())
	setAll(oldValue)
	workloads := drawWorkloads(branches, variants)
	early, late := workloads[:len(workloads)/2], workloads[len(workloads)/2:]

	By("half are older than the first probe, and half are newer")
	requests, complaints := env.RequestsFromNow(), watchComplaints(ctx)
	open(ctx, early)
	// Under Warn, nothing but a comparison probes every workload.
	s.guard(ctx, Action("Warn"), Mode("Auto"), onOutdated(v1alpha1.OutdatedHeal))
	open(ctx, late)
	Eventually(ctx, func() (unprobed []string) {
		probed := map[string]bool{}
		for _, request := range requests().DryRuns().On("pods").Succeeded() {
			probed[request.Labels[AppLabel]] = true
		}
		for _, w := range workloads {
			if !probed[w.GetName()] {
				unprobed = append(unprobed, w.GetName())
			}
		}
		return unprobed
	}).WithTimeout(aRound).WithPolling(time.Second).Should(BeEmpty())
	// A difference would bring further probes before it counts.
	Eventually(ctx, func() time.Duration {
		probes := requests().DryRuns()
		return time.Since(probes[len(probes)-1].Time)
	}).WithTimeout(aRound).WithPolling(time.Second).Should(BeNumerically(">", patience))
	Expect(complaints()).To(BeEmpty())
	s.awaitRequirements(ctx, And(BeCompliant(), HaveField("Status.Workloads", BeEquivalentTo(len(workloads)))))
	Expect(requests().Writes().On("pods/eviction", "deployments", "statefulsets", "daemonsets")).To(BeEmpty())

	By("the same comparison finds every one of them after a change")
	s.edit(ctx, onOutdated(v1alpha1.OutdatedReport))
	setAll(newValue)
	restart(ctx, injector)
	want := map[string]int32{}
	for _, setting := range settings {
		want[setting.Variable] = freshPods
	}
	Eventually(ctx, func(ctx context.Context) (map[string]int32, error) {
		var reports v1alpha1.SidecarReportList
		err := env.Client.List(ctx, &reports)
		found := map[string]int32{}
		for n := range reports.Items {
			for name, pods := range outdatedPods(&reports.Items[n]) {
				found[name] += pods
			}
		}
		return found, err
	}).WithTimeout(aRound).WithPolling(time.Second).Should(Equal(want))
	Eventually(ctx, complaints).Should(ContainElement(ContainSubstring("SidecarOutdated")))
},
	Entry("under Dapr", upstream.Dapr, []*upstream.Setting{upstream.DaprTrustAnchors}, []PodChange{
		Annotated("dapr.io/app-port", "8080"),
		Annotated("dapr.io/config", "tracing"),
		Annotated("dapr.io/log-level", "debug"),
		Annotated("dapr.io/env", "A=1,B=2,DAPR_CONTROLPLANE_TRUST_DOMAIN=example.com"),
		Annotated("dapr.io/enable-native-sidecar", "true"),
		Annotated("dapr.io/sidecar-image", "example.com/daprd:pinned"),
		Annotated("dapr.io/api-token-secret", "token"),
		withVariable("DAPR_TRUST_ANCHORS", "the application's own"),
	}),
	Entry("under Istio", upstream.Istio, []*upstream.Setting{upstream.IstioTracing}, []PodChange{
		Annotated("proxy.istio.io/config", `{concurrency: 4, holdApplicationUntilProxyStarts: true, proxyMetadata: {Z: "1", M: "2", A: "3"}}`),
		Annotated("sidecar.istio.io/nativeSidecar", "false"),
		Annotated("sidecar.istio.io/proxyCPULimit", "3"),
		Annotated("sidecar.istio.io/interceptionMode", "TPROXY"),
		Annotated("traffic.sidecar.istio.io/excludeOutboundPorts", "5432"),
		Labelled("topology.istio.io/network", "east"),
		withVariable("TRUST_DOMAIN", "the application's own"),
	}),
	Entry("under OpenTelemetry", upstream.OpenTelemetry, []*upstream.Setting{upstream.InstrumentationEndpoint, upstream.CollectorEndpoint}, []PodChange{
		instrumentedFor("nodejs"),
		instrumentedFor("python"),
		instrumentedFor("dotnet"),
		instrumentedFor("apache-httpd"),
		Annotated("instrumentation.opentelemetry.io/container-names", "app,second"),
		Annotated("resource.opentelemetry.io/service.name", "named"),
		withVariable("OTEL_RESOURCE_ATTRIBUTES", "team=shop"),
		withVariable("OTEL_TRACES_SAMPLER", "always_on"),
	}),
	Entry("under EKS", upstream.EKS, []*upstream.Setting{upstream.EKSRole}, []PodChange{
		Annotated("eks.amazonaws.com/skip-containers", "second"),
		Annotated("eks.amazonaws.com/token-expiration", "3600"),
	}),
	Entry("under Azure", upstream.Azure, []*upstream.Setting{upstream.AzureClient}, []PodChange{
		Annotated("azure.workload.identity/skip-containers", "second"),
		withVariable("AZURE_TENANT_ID", "the application's own"),
	}),
)

type drawnWorkload struct {
	client.Object

	in   *shop
	pods int
}

// drawWorkloads follows Ginkgo's seed. Each workload takes some of the variants.
func drawWorkloads(branches []*shop, variants []PodChange) (drawn []drawnWorkload) {
	dice := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	variants = append([]PodChange{withContainer("second"), withContainer("third"), withInitContainer}, variants...)
	for left := freshPods; left > 0; left -= drawn[len(drawn)-1].pods {
		w := drawnWorkload{in: branches[dice.IntN(len(branches))], pods: min(left, 1+dice.IntN(6))}
		name := fmt.Sprintf("w%d%s", len(drawn), strings.Repeat("-long", dice.IntN(10)))
		changes := []PodChange{w.in.asking}
		for _, variant := range variants {
			if dice.IntN(3) == 0 {
				changes = append(changes, variant)
			}
		}
		switch kind := dice.IntN(4); {
		case kind == 0 && left >= nodes:
			w.Object, w.pods = w.in.DaemonSet(name, changes...), nodes
		case kind == 1:
			set := w.in.StatefulSet(name, int32(w.pods), changes...)
			set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
			w.Object = set
		default:
			w.Object = w.in.Deployment(name, int32(w.pods), changes...)
		}
		drawn = append(drawn, w)
	}
	return drawn
}

func open(ctx context.Context, workloads []drawnWorkload) {
	GinkgoHelper()
	for _, w := range workloads {
		env.Create(ctx, w.Object)
	}
	for _, w := range workloads {
		w.in.AwaitPods(ctx, w.GetName(), w.pods)
	}
}

// watchComplaints returns a function that lists every version of a report, from now on, that was not compliant.
func watchComplaints(ctx context.Context) func() []string {
	GinkgoHelper()
	reports, err := cache.New(env.Config, cache.Options{Scheme: env.Client.Scheme()})
	Expect(err).NotTo(HaveOccurred())
	informer, err := reports.GetInformer(ctx, &v1alpha1.SidecarReport{})
	Expect(err).NotTo(HaveOccurred())
	var mu sync.Mutex
	var complaints []string
	see := func(object any) {
		report, _ := object.(*v1alpha1.SidecarReport)
		if c := meta.FindStatusCondition(report.Status.Conditions, v1alpha1.ConditionCompliant); c != nil && c.Status != True {
			mu.Lock()
			defer mu.Unlock()
			complaints = append(complaints, fmt.Sprintf("%s is %s: %s", report.Name, c.Reason, c.Message))
		}
	}
	Expect(informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, object any) { see(object) }})).Error().NotTo(HaveOccurred())
	go func() {
		defer GinkgoRecover()
		Expect(reports.Start(ctx)).To(Succeed())
	}()
	Expect(reports.WaitForCacheSync(ctx)).To(BeTrue())
	return func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(complaints)
	}
}

func withContainer(name string) PodChange {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, Image: "example.com/" + name + ":1"})
	}
}

func withInitContainer(pod *corev1.PodTemplateSpec) {
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, corev1.Container{Name: "migrate", Image: "example.com/migrate:1"})
}

func withVariable(name, value string) PodChange {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].Env = append(pod.Spec.Containers[0].Env, corev1.EnvVar{Name: name, Value: value})
	}
}

// instrumentedFor asks for one kind of instrumentation in place of any other.
func instrumentedFor(kind string) PodChange {
	const prefix = "instrumentation.opentelemetry.io/inject-"
	return func(pod *corev1.PodTemplateSpec) {
		maps.DeleteFunc(pod.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, prefix) })
		pod.Annotations[prefix+kind] = "true"
	}
}
