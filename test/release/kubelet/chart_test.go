package kubelet_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/manual"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
	"github.com/sidecarguard/sidecarguard/test/internal/story"
	"github.com/sidecarguard/sidecarguard/test/release/internal/node"
)

func controllerPods(ctx context.Context) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := env.Client.List(ctx, &pods, client.InNamespace(cluster.Namespace), client.MatchingLabels{"app.kubernetes.io/name": "sidecarguard"})
	return pods.Items, err
}

// controllerProcesses is what the kernel says of each controller that runs in a container.
func controllerProcesses() (statuses []string) {
	for _, dir := range shell.Must(filepath.Glob("/proc/[0-9]*")) {
		// A process may end at any time, and then reads as empty.
		command, _ := os.ReadFile(dir + "/cmdline")
		status, _ := os.ReadFile(dir + "/status")
		if strings.HasPrefix(string(command), "/sidecarguard\x00controller") {
			statuses = append(statuses, string(status))
		}
	}
	return statuses
}

func uninstall(ctx context.Context) {
	GinkgoHelper()
	shell.Must(shell.Output(shell.Script(ctx, env, shell.Must(manual.Script("docs/install.md", "Uninstall")))))
}

// prepareInstall puts the image on the node, and has the chart uninstalled afterwards. It returns the folder that the make target wrote.
func prepareInstall(ctx context.Context, target string) string {
	GinkgoHelper()
	dist := GinkgoT().TempDir()
	shell.Must(shell.Output(shell.Command(ctx, env, "make", target, "REGISTRY=", "DIST="+dist)))
	node.Load(ctx, shell.Must(filepath.Glob(dist + "/*-image.tar"))[0])
	DeferCleanup(uninstall)
	// An earlier spec's uninstall takes the rights from a controller that still runs.
	Eventually(ctx, controllerProcesses).Should(BeEmpty())
	return dist
}

// olderChart is a copy of the chart whose CRD does not know spec.when yet.
func olderChart() string {
	GinkgoHelper()
	chart := GinkgoT().TempDir()
	Expect(os.CopyFS(chart, os.DirFS(filepath.Join(binaries.Root(), "charts", "sidecarguard")))).To(Succeed())
	crd := filepath.Join(chart, "files", "crds", "sidecarguard.io_sidecarrequirements.yaml")
	older := strings.NewReplacer(" when:\n", " formerly:\n", "self.when", "self.formerly").Replace(string(shell.Must(os.ReadFile(crd))))
	Expect(os.WriteFile(crd, []byte(older), 0o600)).To(Succeed())
	return chart
}

func scrape(ctx context.Context, address, token string) (int, string) {
	GinkgoHelper()
	request := shell.Must(http.NewRequestWithContext(ctx, http.MethodGet, "https://"+address+"/metrics", http.NoBody))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	selfSigned := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := selfSigned.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	return response.StatusCode, string(shell.Must(io.ReadAll(response.Body)))
}

var _ = It("The packaged chart and image do the main job with restricted rights", func(ctx context.Context) {
	dist := prepareInstall(ctx, "dist")
	shell.Must(shell.Helm(ctx, env, "install", "sidecarguard", shell.Must(filepath.Glob(dist + "/sidecarguard-[0-9]*.tgz"))[0], "--namespace", cluster.Namespace,
		"--create-namespace", "--wait", "--timeout=2m", "--set", "rbac.requirements={"+story.Requirement+"}"))
	story.Outage(ctx, env, v1alpha1.ProbeCanary)
})

var _ = Describe("The chart, with the image from `make image`", Ordered, func() {
	const reader = "metrics.readers[0].namespace=default,metrics.readers[0].name=default"
	var requestsSinceInstall func() cluster.Requests

	BeforeAll(func(ctx context.Context) {
		prepareInstall(ctx, "image")
		requestsSinceInstall = env.RequestsFromNow()
	})

	It("comes up under `helm install --wait`, unprivileged", func(ctx context.Context) {
		shell.Must(shell.Helm(ctx, env, "install", "sidecarguard", olderChart(),
			"--namespace", cluster.Namespace, "--create-namespace", "--wait", "--timeout=2m"))
		pods := shell.Must(controllerPods(ctx))
		Expect(pods).To(HavePods(2, BeReady()))

		Expect(controllerProcesses()).To(And(HaveLen(2), HaveEach(And(
			ContainSubstring("Uid:\t65532"), ContainSubstring("CapBnd:\t0000000000000000"),
			ContainSubstring("NoNewPrivs:\t1"), ContainSubstring("Seccomp:\t2")))))
	})

	It("upgrades its CRDs and pods, keeps requirements, and admits no violator meanwhile", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		requirement, newer := ns.Requirement(), ns.Requirement(func(spec *v1alpha1.SidecarRequirementSpec) { spec.When = "true" })
		newer.Name += "-newer"
		createNewer := func() error {
			return env.Client.Create(ctx, newer.DeepCopy(), client.DryRunAll, client.FieldValidation("Strict"))
		}
		Expect(createNewer()).To(MatchError(ContainSubstring(`unknown field "spec.when"`)))
		env.Require(ctx, requirement)
		before := shell.Must(controllerPods(ctx))

		// The new exclusion makes the new leader rewrite the policy.
		upgraded := make(chan struct{})
		go func() {
			defer GinkgoRecover()
			defer close(upgraded)
			shell.InstallChart(ctx, env, "--wait", "--timeout=2m", "--set", "excludeNamespaces={kube-system,extra},"+reader)
			Eventually(ctx, env.Live(requirement)).Should(And(
				HaveField("Status.ExcludedNamespaces", ContainElement("extra")), HaveCondition(v1alpha1.ConditionReady, True)))
		}()
		Eventually(ctx, func() chan struct{} {
			Expect(env.DryRun(ctx, ns.Pod("bare"))).To(BeRefusedBy(requirement))
			return upgraded
		}).WithPolling(20 * time.Millisecond).WithTimeout(4 * time.Minute).Should(BeClosed())

		Expect(env.Live(requirement)(ctx)).To(HaveField("UID", requirement.UID))
		Expect(createNewer()).To(Succeed())
		Eventually(ctx, controllerPods).Should(HavePods(2, BeReady(), HaveField("Name", Not(BeElementOf(before[0].Name, before[1].Name)))))
	})

	DescribeTable("heals real pods", func(ctx context.Context, probe v1alpha1.Probe) {
		ns := story.Outage(ctx, env, probe)
		Expect(ns.Pods("pair")(ctx)).To(HaveEach(HaveField("Status.ContainerStatuses", ContainElement(
			And(HaveField("Name", Sidecar), HaveField("ContainerID", HavePrefix("containerd://")))))))
	},
		Entry("on the evidence of a dry run", v1alpha1.ProbeDryRun),
		Entry("on the evidence of a canary", v1alpha1.ProbeCanary),
	)

	It("serves metrics behind its Service, to readers only", func(ctx context.Context) {
		token := func(namespace string) string {
			return strings.TrimSpace(env.MustKubectl(ctx, "create", "token", "default", "--namespace", namespace))
		}
		endpoints := func(path string) []string {
			return strings.Fields(env.MustKubectl(ctx, "get", "endpointslices", "--namespace", cluster.Namespace,
				"--selector=kubernetes.io/service-name=sidecarguard-metrics", "-o", "jsonpath={.items[*]."+path+"}"))
		}
		addresses := endpoints("endpoints[*].addresses[0]")
		Expect(addresses).To(HaveLen(2))
		var leaders int
		for _, ip := range addresses {
			address := fmt.Sprintf("%s:%s", ip, endpoints(`ports[?(@.name=="metrics")].port`)[0])
			for token, want := range map[string]int{"": http.StatusUnauthorized, token("kube-public"): http.StatusForbidden, token("default"): http.StatusOK} {
				status, body := scrape(ctx, address, token)
				Expect(status).To(Equal(want), body)
				leaders += strings.Count(body, `leader_election_master_status{name="sidecarguard"} 1`)
			}
		}
		Expect(leaders).To(Equal(1))
	})

	It("has needed no restart, and no right that it lacks", func(ctx context.Context) {
		Expect(controllerPods(ctx)).To(HavePods(2, HaveField("Status.ContainerStatuses", HaveEach(HaveField("RestartCount", BeZero())))))
		requests := requestsSinceInstall()
		Expect(requests.Writes()).NotTo(BeEmpty())
		// Each leader finds out by trying whether it was granted rbac.inject.
		Expect(requests.Where(func(r cluster.Request) bool {
			return r.Code == http.StatusForbidden && (r.Verb != "list" || r.Resource != "mutatingadmissionpolicybindings")
		})).To(BeEmpty())
	})
})
