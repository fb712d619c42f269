// Package presets_test holds the presets to their injectors' rules: each case
// must get its verdict from a real API server, and from scan.
package presets_test

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/manual"
)

func TestPresets(t *testing.T) { fixture.Run(t, "presets") }

// Without the default exclusions, those of the presets themselves show.
const noExclusions = "--exclude-namespaces="

// byAccount is the preset that no policy can enforce, so that only scan judges its cases.
const byAccount = "eks-pod-identity"

var (
	env = fixture.NewSuite(cluster.Options{
		Install: true, NoKubelet: true, NoAudit: true,
		// Else each of the namespaces would wait its turn for a ServiceAccount.
		APIServerFlags: []string{"--disable-admission-plugins=ServiceAccount"},
	}, createNamespaces, applyPresets, scanCases)

	offline command.Runner
	// scanned and scannedBlind are scan's verdicts with and without the Namespace objects.
	scanned, scannedBlind map[string]string
	presets               []string
)

func createNamespaces(ctx context.Context, env *fixture.Env) {
	for _, want := range all.namespaces {
		ns := &corev1.Namespace{}
		ns.Name = want.Name
		_, err := controllerutil.CreateOrPatch(ctx, env.Client, ns, func() error {
			ns.Labels, ns.Annotations = want.DeepCopy().Labels, want.Annotations
			return nil
		})
		Expect(err).NotTo(HaveOccurred())
	}
}

// applyPresets puts all in force at once. Warn shows every policy that objects,
// where Deny shows the first; Fail shows an error, which would pass for not requested.
func applyPresets(ctx context.Context, env *fixture.Env) {
	var printed []string
	for _, line := range strings.Split(strings.TrimSpace(offline.Exits(ctx, 0, "preset")), "\n")[1:] {
		name := strings.Fields(line)[0]
		if name == byAccount {
			printed = append(printed, offline.Exits(ctx, 0, "preset", name))
			continue
		}
		presets = append(presets, name)
		printed = append(printed, offline.Exits(ctx, 0, "preset", name, "--action", "Warn"))
	}
	requirements := strings.Join(printed, "")
	env.MustKubectl(ctx, "create", "--dry-run=server", "-f", command.File(requirements))
	policies := offline.Reading(requirements).Exits(ctx, 0, "render", "-f", "-", "--namespace", cluster.Namespace, noExclusions)
	policies = strings.ReplaceAll(policies, "failurePolicy: Ignore", "failurePolicy: Fail")
	env.MustKubectl(ctx, "create", "-f", command.File(policies))

	for _, preset := range presets {
		violator := all.cases[slices.IndexFunc(all.cases, func(c testCase) bool { return c.preset == preset && c.verdict == "violation" })]
		Eventually(ctx, warningsOn).WithArguments(env, violator).ShouldNot(BeEmpty())
	}
}

func scanCases(ctx context.Context, _ *fixture.Env) {
	scan := func(withNamespaces bool) map[string]string {
		return command.ParseScan(offline.Reading(all.dump(withNamespaces)).Exits(ctx, 1, "scan", "--from", "-", "-o", "json", noExclusions)).Verdicts()
	}
	scanned, scannedBlind = scan(true), scan(false)
}

type warnings []string

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	*w = append(*w, text)
}

// warningsOn gives what the case's own preset says to a dry run of it.
func warningsOn(ctx context.Context, env *fixture.Env, c testCase) ([]string, error) {
	var heard warnings
	config := rest.CopyConfig(env.Config)
	config.WarningHandlerWithContext = &heard
	listener, err := client.New(config, client.Options{Mapper: env.Client.RESTMapper()})
	if err != nil {
		return nil, err
	}
	object, _ := c.object.DeepCopyObject().(client.Object)
	err = listener.Create(ctx, object, client.DryRunAll)
	return slices.DeleteFunc(heard, func(text string) bool { return !strings.Contains(text, "'sidecarguard-"+c.preset+"'") }), err
}

// compared pins each preset's remediation.compare. Under onOutdated: Heal, a name that is added replaces pods.
var compared = map[string]string{
	"azure-workload-identity": "AZURE_CLIENT_ID AZURE_TENANT_ID AZURE_AUTHORITY_HOST AZURE_KUBERNETES_CA_DATA",
	"consul":                  "CONSUL_CACERT_PEM CONSUL_USE_TLS CONSUL_TLS_SERVER_NAME CONSUL_ADDRESSES",
	"dapr":                    "DAPR_TRUST_ANCHORS DAPR_CONTROLPLANE_NAMESPACE DAPR_CONTROLPLANE_TRUST_DOMAIN",
	"datadog":                 "DD_AGENT_HOST DD_TRACE_AGENT_URL DD_DOGSTATSD_URL",
	"dynatrace":               "DT_NETWORK_ZONE",
	"eks-pod-identity":        "AWS_ROLE_ARN",
	"gcs-fuse":                "",
	"istio":                   "PROXY_CONFIG CA_ADDR TRUST_DOMAIN ISTIO_META_CLUSTER_ID ISTIO_META_NETWORK",
	"jaeger":                  "",
	"kuma":                    "KUMA_CONTROL_PLANE_CA_CERT KUMA_CONTROL_PLANE_URL",
	"linkerd": "linkerd.io/trust-root-sha256 LINKERD2_PROXY_IDENTITY_SVC_NAME " +
		"LINKERD2_PROXY_INBOUND_DEFAULT_POLICY LINKERD2_PROXY_POLICY_CLUSTER_NETWORKS",
	"otel-instrumentation": "OTEL_EXPORTER_* OTEL_TRACES_* OTEL_METRICS_EXPORTER OTEL_LOGS_EXPORTER OTEL_PROPAGATORS",
	"otel-sidecar":         "OTEL_CONFIG",
	"vault":                "VAULT_CACERT_BYTES VAULT_ADDR",
}

var _ = Describe("A preset", func() {
	for _, c := range all.cases {
		It(c.preset+" finds "+c.name+" "+c.verdict, func(ctx context.Context) {
			Expect(cmp.Or(scanned[c.key()], "not-requested")).To(Equal(c.verdict), "from scan")
			if c.page != "" {
				Expect(offline.Exits(ctx, 0, "preset", c.preset)).To(ContainSubstring(c.page), "the preset does not tell of a disagreement")
			}

			// Nothing is refused where an injector runs.
			if c.verdict == "violation" && c.object.GetNamespace() != "kuma-system" && c.preset != byAccount {
				Expect(warningsOn(ctx, env, c)).To(ConsistOf(MatchRegexp("lacks (container|volume|environment variable)")))
			} else {
				Expect(warningsOn(ctx, env, c)).To(BeEmpty())
			}

			if blind := scannedBlind[c.key()]; blind != "undetermined" {
				agrees := (blind == "violation") == (c.verdict == "violation")
				Expect(agrees).To(BeTrue(), "scan guessed %q without the namespace", blind)
			}
		})
	}

	It("passes the API server's type check", func(ctx context.Context) {
		Expect(presets).To(HaveLen(13))
		for _, preset := range presets {
			policy := &admissionv1.ValidatingAdmissionPolicy{}
			policy.Name = "sidecarguard-" + preset
			Eventually(ctx, env.Live(policy)).Should(And(
				HaveField("Status.ObservedGeneration", int64(1)),
				HaveField("Status.TypeChecking", HaveField("ExpressionWarnings", BeEmpty()))))
		}
	})

	It("has its action and its Service in the manual's table", func(ctx context.Context) {
		table, err := manual.Section("docs/presets.md", "The presets")
		Expect(err).NotTo(HaveOccurred())
		for _, preset := range append([]string{byAccount}, presets...) {
			requirement := &v1alpha1.SidecarRequirement{}
			Expect(yaml.UnmarshalStrict([]byte(offline.Exits(ctx, 0, "preset", preset)), requirement)).To(Succeed())
			service := "None"
			if s := requirement.Spec.Injector.Service; s != nil {
				service = "`" + s.Namespace + "/" + s.Name + "`"
			}
			Expect(table).To(MatchRegexp("\\| `%s` \\|[^|]+\\|[^|]+\\| %s \\| %s \\|", preset, requirement.Spec.Admission.Action, service))
		}
	})

	It("compares what is pinned, says what it leaves out, and compares only once it is told to", func(ctx context.Context) {
		for _, preset := range append([]string{byAccount}, presets...) {
			printed, requirement := offline.Exits(ctx, 0, "preset", preset), &v1alpha1.SidecarRequirement{}
			Expect(yaml.UnmarshalStrict([]byte(printed), requirement)).To(Succeed())
			remediation, names := &requirement.Spec.Remediation, ""
			if remediation.Compare != nil {
				names = strings.Join(slices.Concat(remediation.Compare.Annotations, remediation.Compare.Env), " ")
			}
			Expect(compared).To(HaveKeyWithValue(preset, names))
			Expect(printed).To(ContainSubstring("# Not compared: "), preset)
			Expect(remediation.OnOutdated).To(BeEmpty(), preset)
			remediation.OnOutdated = v1alpha1.OutdatedHeal
			Expect(env.DryRun(ctx, requirement)).To(Succeed())
		}
	})

	It("that reads ServiceAccounts is not checked without them, and says so", func(ctx context.Context) {
		const dump = `{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}}`
		Expect(offline.Reading(dump).Exits(ctx, 2, "scan", "--from", "-", "--preset", byAccount)).To(ContainSubstring("Not checked"))
		Expect(offline.Reading(dump).Exits(ctx, 2, "scan", "--from", "-", "--preset", byAccount, "--preset", "dapr")).To(ContainSubstring("Not checked"))
		Expect(offline.Fails(ctx, "preset", byAccount, "--action", "Warn")).To(ContainSubstring("write admission.action Disabled"))
	})

	It("for Dynatrace takes the containers that a DynaKube excludes, as its comment says", func(ctx context.Context) {
		const shipped, edited = "c.name in []", "c.name in ['backup']"
		preset := offline.Exits(ctx, 0, "preset", "dynatrace")
		Expect(preset).To(ContainSubstring("change `%s` to `%s`", shipped, edited))
		dump := command.File(`{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {dynakube.internal.dynatrace.com/instance: a}}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: excluded}, spec: {containers: [{name: backup}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: half}, spec: {containers: [{name: backup}, {name: app}]}}
---
{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: by-halves, annotations: {container.inject.dynatrace.com/app: "false"}}, spec: {containers: [{name: backup}, {name: app}]}}`)
		scan := func(requirement string) map[string]string {
			return command.ParseScan(offline.Reading(requirement).Exits(ctx, 1, "scan", "-f", "-", "--from", dump, "-o", "json")).Verdicts()
		}
		Expect(scan(preset)).To(And(HaveLen(3), HaveEach("violation")))
		Expect(scan(strings.Replace(preset, shipped, edited, 1))).To(Equal(map[string]string{"shop Pod/half dynatrace": "violation"}))
	})

	It("follows --injector-namespace into its rules", func(ctx context.Context) {
		moved := offline.Exits(ctx, 0, "preset", "kuma", "--injector-namespace", "mesh")
		Expect(moved).NotTo(ContainSubstring("kuma-system"))
		dump := command.File(strings.ReplaceAll(all.dump(true), "kuma-system", "mesh"))
		verdicts := command.ParseScan(offline.Reading(moved).Exits(ctx, 1, "scan", "-f", "-", "--from", dump, "-o", "json")).Verdicts()
		got := map[string]string{}
		for _, c := range all.cases {
			if c.object.GetNamespace() == "kuma-system" {
				got[c.name] = verdicts[strings.Replace(c.key(), "kuma-system", "mesh", 1)]
			}
		}
		Expect(got).To(Equal(map[string]string{"in-own-namespace": "", "zone-proxy-in-own-namespace": "violation"}))
	})
})
