// Package monitoring_test checks the alerts and the dashboard with a real Prometheus.
package monitoring_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/process"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/sandbox"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
	"github.com/sidecarguard/sidecarguard/test/internal/story"
)

const folder = "../../../config/prometheus/"

var (
	env = NewSuite(cluster.Options{Install: true})

	metricName = regexp.MustCompile(`\b(sidecarguard|leader_election)_\w+`)
	grafana    = strings.NewReplacer("$requirement", ".+", "$cluster", ".*", "$__rate_interval", "5m")
)

func TestMonitoring(t *testing.T) {
	sandbox.Need(t, sandbox.Programs("prometheus", "promtool"))
	Run(t, "monitoring")
}

func read(file string) []byte { return shell.Must(os.ReadFile(folder + file)) }

func promtool(ctx context.Context, args ...string) (string, error) {
	return shell.Output(exec.CommandContext(ctx, "promtool", args...))
}

// startPrometheus scrapes a target as the chart's ServiceMonitor says, and returns its own URL.
func startPrometheus(ctx context.Context, target, token string) string {
	GinkgoHelper()
	var monitor struct {
		Spec struct {
			Endpoints []struct {
				Scheme, Path, BearerTokenFile string
				HonorLabels                   bool
				TLSConfig                     struct{ InsecureSkipVerify bool }
			}
		}
	}
	Expect(yaml.Unmarshal([]byte(shell.Must(shell.Helm(ctx, env, "template", "charts/sidecarguard",
		"--set", "metrics.serviceMonitor.enabled=true", "--show-only", "templates/prometheus/monitor.yaml"))), &monitor)).To(Succeed())
	endpoint := monitor.Spec.Endpoints[0]
	Expect(endpoint.BearerTokenFile).To(HaveSuffix("/serviceaccount/token"))

	dir, address := GinkgoT().TempDir(), shell.Must(env.ReserveAddress())
	config := filepath.Join(dir, "prometheus.yaml")
	Expect(os.WriteFile(config, fmt.Appendf(nil, `scrape_configs:
- {job_name: sidecarguard, scrape_interval: 1s, scheme: %q, metrics_path: %q, tls_config: {insecure_skip_verify: %t},
   honor_labels: %t, authorization: {credentials: %q}, static_configs: [{targets: [%q], labels: {cluster: local, namespace: %q}}]}`,
		endpoint.Scheme, endpoint.Path, endpoint.TLSConfig.InsecureSkipVerify, endpoint.HonorLabels, token, target, cluster.Namespace), 0o600)).To(Succeed())
	DeferCleanup(shell.Must(process.Start(filepath.Join(dir, "log"), nil, "prometheus",
		"--config.file="+config, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+address)).Kill)
	return "http://" + address
}

var _ = It("The alerts pass their promtool tests, and each has one", func(ctx context.Context) {
	Expect(promtool(ctx, "test", "rules", folder+"alerts_test.yaml")).To(ContainSubstring("SUCCESS"))
	alerts := regexp.MustCompile(`- alert: (\w+)`).FindAllSubmatch(read("alerts.yaml"), -1)
	Expect(alerts).NotTo(BeEmpty())
	for _, alert := range alerts {
		Expect(string(read("alerts_test.yaml"))).To(ContainSubstring("- alertname: %s\n", alert[1]))
		Expect(string(read("alerts.yaml"))).To(ContainSubstring("/docs/monitoring.md#%s\n", strings.ToLower(string(alert[1]))))
		Expect(string(read("../../docs/monitoring.md"))).To(ContainSubstring("\n### %s\n", alert[1]))
	}
})

var _ = It("Every panel has data, and every alert its metrics, once an outage has been healed", func(ctx context.Context) {
	env.MustKubectl(ctx, "create", "clusterrolebinding", "prometheus", "--clusterrole=sidecarguard-metrics-reader", "--serviceaccount=default:default")
	controller := env.Replica(ctx, cluster.ControllerOptions{LeaderElect: true, Flags: []string{"--metrics-secure=true", "--workload-metrics"}})
	prometheus := startPrometheus(ctx, controller.MetricsAddress, strings.TrimSpace(env.MustKubectl(ctx, "create", "token", "default")))
	query := func(expression string) func(context.Context) (string, error) {
		return func(ctx context.Context) (string, error) {
			return promtool(ctx, "query", "instant", prometheus, expression)
		}
	}
	Eventually(ctx, query("up")).WithPolling(time.Second).Should(ContainSubstring("=> 1 "))

	ns := story.Outage(ctx, env, v1alpha1.ProbeDryRun)
	// A policy to repair, and a workload to leave alone.
	env.Delete(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "sidecarguard-" + ns.Name}})
	other := env.Namespace(ctx)
	env.Create(ctx, other.Deployment("web", 1))
	other.AwaitPods(ctx, "web", 1)
	webhook := other.Injector(ctx, injector.Skipping)
	env.Require(ctx, other.Requirement(Action(v1alpha1.ActionDeny), func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Injector.WebhookConfiguration = webhook.Config().Name
		spec.Injector.CheckInterval = &metav1.Duration{Duration: time.Minute}
	}))
	Eventually(ctx, query(`sidecarguard_injector_cause{cause="Skipped"}`)).WithPolling(time.Second).Should(ContainSubstring(other.Name))

	By("naming the one workload in trouble, under its own namespace")
	Eventually(ctx, query(`sum by (namespace, workload, reason) (sidecarguard_workload_problem)`)).WithPolling(time.Second).Should(MatchRegexp(
		`^\{namespace="%s", reason="SidecarMissing", workload="Deployment/web"\} => 1 \S+\s*$`, other.Name))

	By("counting refusals in the API server, under the labels that the alert reads")
	Expect(env.DryRun(ctx, other.Pod("bare"))).NotTo(Succeed())
	Expect(env.MustKubectl(ctx, "get", "--raw", "/metrics")).To(MatchRegexp(
		`(?m)^apiserver_validating_admission_policy_check_total\{enforcement_action="deny",.*policy="sidecarguard-%s"`, other.Name))

	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	Expect(json.Unmarshal(read("dashboard.json"), &dashboard)).To(Succeed())
	Expect(dashboard.Panels).To(And(Not(BeEmpty()), HaveEach(HaveField("Targets", Not(BeEmpty())))))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			expected := []OmegaMatcher{MatchRegexp(`=> [0-9]`)}
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				expected = append(expected, ContainSubstring(label[1]+`="`))
			}
			Eventually(ctx, query(grafana.Replace(target.Expr))).WithPolling(time.Second).Should(And(expected...), panel.Title)
		}
	}
	for _, name := range metricName.FindAllString(string(read("alerts.yaml"))+string(read("dashboard.json")), -1) {
		Expect(query(name)(ctx)).To(ContainSubstring(name+"{"), "no such metric")
	}

	By("starting each counter at zero, or a rate would miss its first events")
	for _, name := range []string{"actions_total", "attempts_total", "probes_total", "policy_repairs_total", "time_to_heal_seconds_count"} {
		Eventually(ctx, query(fmt.Sprintf(`sidecarguard_%s{requirement=%q} == 0`, name, other.Name))).Should(ContainSubstring("=> 0"), name)
		unforeseen := fmt.Sprintf(`sidecarguard_%s unless ignoring (requirement) sidecarguard_%[1]s{requirement=%q}`, name, other.Name)
		Expect(query(unforeseen)(ctx)).NotTo(ContainSubstring("=>"))
	}

	By("exporting nothing that is undocumented, and nothing else that grows with the workloads")
	exported := shell.Must(query(`{__name__=~"sidecarguard_.*"}`)(ctx))
	manual := string(shell.Must(os.ReadFile("../../../docs/metrics.md")))
	for _, name := range metricName.FindAllString(exported, -1) {
		if !strings.HasPrefix(name, "sidecarguard_time_to_heal_seconds_") {
			Expect(manual).To(ContainSubstring("`" + name + "`"))
		}
	}
	others := shell.Must(query(`{__name__=~"sidecarguard_.*", __name__!="sidecarguard_workload_problem"}`)(ctx))
	others = strings.ReplaceAll(others, fmt.Sprintf("namespace=%q", cluster.Namespace), "") // the scrape's own
	for _, label := range regexp.MustCompile(`(\w+)="`).FindAllStringSubmatch(others, -1) {
		Expect(label[1]).To(BeElementOf("job", "instance", "cluster", "cause", "scope", "requirement", "reason", "action", "outcome", "probe", "result", "le"))
	}
})

var _ = It("Only a leader with --workload-metrics names workloads, and only while they are in trouble", func(ctx context.Context) {
	ns := env.Namespace(ctx)
	web := ns.Deployment("web", 1)
	env.Create(ctx, web)
	ns.AwaitPods(ctx, "web", 1)
	plain := env.OnlyReplica(ctx)
	env.Require(ctx, ns.Requirement())
	Eventually(ctx, ns.Report("deployment-web")).Should(HaveCondition("Compliant", False, "SidecarMissing"))
	Expect(Metrics(ctx, plain)).To(And(ContainSubstring("sidecarguard_workloads{"), Not(ContainSubstring("sidecarguard_workload_problem"))))
	plain.Kill()

	options := cluster.ControllerOptions{LeaderElect: true, Flags: []string{"--metrics-secure=false", "--workload-metrics"}}
	leader := env.Replica(ctx, options)
	scrape := func() string { return Metrics(ctx, leader) }
	Eventually(ctx, scrape).WithTimeout(time.Minute).Should(ContainSubstring(`sidecarguard_workload_problem{namespace=%q`, ns.Name))
	Expect(Metrics(ctx, env.Replica(ctx, options))).NotTo(ContainSubstring("sidecarguard_workload_problem"))
	env.Delete(ctx, web)
	Eventually(ctx, scrape).Should(And(ContainSubstring("sidecarguard_workload_problems_omitted 0"), Not(ContainSubstring(`namespace=%q`, ns.Name))))
})
