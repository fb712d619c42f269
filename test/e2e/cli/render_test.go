package cli_test

import (
	"context"
	"encoding/json"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
)

const (
	requirementHead = "apiVersion: sidecarguard.io/v1alpha1\nkind: SidecarRequirement\n"
	asks            = "annotation: {key: example.com/inject}, requiredContainer: {name: proxy}"
)

func requirementWith(spec string) string {
	return requirementHead + "metadata: {name: mine}\nspec: " + spec + "\n"
}

func requirementNamed(metadata string) string {
	return requirementHead + "metadata: " + metadata + "\nspec: {" + asks + "}\n"
}

func render(ctx context.Context, text string) command.Result {
	return offline.Reading(text).Run(ctx, "render", "-f", "-", "--namespace", cluster.Namespace)
}

var _ = Describe("A requirement in a file", func() {
	DescribeTable("passes offline exactly when the API server takes it",
		func(ctx context.Context, text, fault string) {
			answer, err := env.KubectlWithInput(ctx, text, "create", "--dry-run=server", "-o", "yaml", "-f", "-")
			result := render(ctx, text)
			if fault != "" {
				Expect(err).To(HaveOccurred())
				Expect(result).To(And(HaveField("Code", 2), HaveField("Stdout", ""), HaveField("Stderr", contain("standard input: document 1", fault))))
				return
			}
			Expect(err).NotTo(HaveOccurred())
			Expect(result.Code).To(BeZero(), result.Stderr)
			Expect(render(ctx, answer)).To(Equal(result), "with the server's defaults filled in")
		},
		Entry("the least", requirementWith("{"+asks+"}"), ""),
		Entry("nulls", requirementWith("{"+asks+", admission: null, when: null, remediation: {mode: null}}"), ""),
		Entry("a namespace and a status", requirementNamed("{name: mine, namespace: shop}")+"status: {workloads: many}\n", ""),
		Entry("anchors", requirementWith("{selector: &s {matchLabels: {a: b}}, namespaceSelector: {<<: *s}, requiredContainer: {name: proxy}}"), ""),
		Entry("yes as a boolean", requirementWith("{annotation: {key: a, inheritFromNamespace: yes}, requiredContainer: {name: proxy}}"), ""),
		Entry("a container to inject", requirementWith("{"+asks+", inject: {container: {name: proxy, image: a, resources: {limits: {cpu: 1, memory: 1Gi}}}}}"), ""),
		Entry("a misspelt field", requirementWith("{"+asks+", remediaton: {}}"), "spec.remediaton: unknown field; did you mean remediation?"),
		Entry("a field in the wrong case", requirementWith("{"+asks+", Target: Pod}"), "spec.Target: unknown field"),
		Entry("an unknown field of a saved one", requirementNamed(`{name: mine, resourceVersion: "1", colour: red}`), "metadata.colour: unknown field"),
		Entry("an unquoted true", requirementWith("{annotation: {key: a, values: [true]}, requiredContainer: {name: proxy}}"), "spec.annotation.values[0]: must be a string"),
		Entry("an unquoted on", requirementWith("{selector: {matchLabels: {mesh: on}}, requiredContainer: {name: proxy}}"), "matchLabels[mesh]: must be a string"),
		Entry("a value outside the enum", requirementWith("{"+asks+", admission: {action: deny}}"), "spec.admission.action"),
		Entry("a pace of zero", requirementWith("{"+asks+", remediation: {maxPodsPerMinute: 0}}"), "maxPodsPerMinute"),
		Entry("a pace beyond 32 bits", requirementWith("{"+asks+", remediation: {maxPodsPerMinute: 4294967297}}"), "maxPodsPerMinute"),
		Entry("an empty when", requirementWith("{"+asks+`, when: ""}`), "spec.when"),
		Entry("a namespace twice", requirementWith("{"+asks+", excludeNamespaces: [a, a]}"), "Duplicate value"),
		Entry("nobody asking", requirementWith("{requiredContainer: {name: proxy}}"), "would refuse every pod"),
		Entry("a contradiction", requirementWith("{"+asks+", target: Deployment, injector: {probe: Canary}}"), "write injector.probe DryRun"),
		Entry("no spec", requirementHead+"metadata: {name: mine}\n", "spec: Required"),
		Entry("no name", requirementNamed("{}"), "metadata.name"),
		Entry("a long name", requirementNamed("{name: "+strings.Repeat("a", 64)+"}"), "at most 63"),
		Entry("a bad label", requirementNamed("{name: mine, labels: {a: b c}}"), "metadata.labels"),
		Entry("another version", strings.Replace(requirementWith("{"+asks+"}"), "v1alpha1", "v1", 1), "write sidecarguard.io/v1alpha1"),
	)

	It("is refused where the controller would find its expression invalid", func(ctx context.Context) {
		Expect(render(ctx, requirementWith(`{when: "object.spec.nodeName == 'a'", requiredContainer: {name: proxy}}`))).To(
			And(HaveField("Code", 2), HaveField("Stderr", contain("InvalidExpression", "spec.when", "nodeName"))))
	})

	It("becomes a mutating policy too where it injects", func(ctx context.Context) {
		Expect(render(ctx, requirementWith("{"+asks+", inject: {container: {name: proxy, image: example.com/proxy}}}")).Stdout).To(contain(
			"kind: ValidatingAdmissionPolicyBinding\n", "kind: MutatingAdmissionPolicy\n", "example.com/proxy", "kind: MutatingAdmissionPolicyBinding\n"))
	})

	It("is rendered as it starts, with a word on what only the controller knows", func(ctx context.Context) {
		Expect(render(ctx, requirementWith("{"+asks+"}"))).To(And(
			HaveField("Stdout", contain("validationActions:\n  - Warn\n")),
			HaveField("Stderr", contain("every webhook and aggregated API; render cannot know them", "mine is DenyOnceVerified"))))
	})

	It("may be repeated, but not with another spec", func(ctx context.Context) {
		first := requirementWith("{" + asks + "}")
		Expect(render(ctx, first+"---\n"+first)).To(Equal(render(ctx, first)))
		Expect(render(ctx, first+"---\n"+requirementWith("{"+asks+", target: Deployment}")).Stderr).To(contain("document 2", "already taken", "document 1"))
	})
})

var _ = Describe("preset", func() {
	It("lists the presets with their actions", func(ctx context.Context) {
		list := offline.Exits(ctx, 0, "preset")
		for name, action := range map[string]string{
			"dapr": "DenyOnceVerified", "istio": "DenyOnceVerified", "linkerd": "DenyOnceVerified",
			"consul": "DenyOnceVerified", "vault": "DenyOnceVerified", "kuma": "DenyOnceVerified",
			"jaeger": "Warn", "otel-sidecar": "Warn", "otel-instrumentation": "Warn",
		} {
			Expect(list).To(haveRow(name, action))
			Expect(offline.Exits(ctx, 0, "preset", name)).To(contain("\n# ", "name: "+name+"\n", "mode: Report\n"))
		}
	})

	It("changes only what its flags name", func(ctx context.Context) {
		var want, got v1alpha1.SidecarRequirement
		Expect(yaml.UnmarshalStrict([]byte(offline.Exits(ctx, 0, "preset", "consul")), &want)).To(Succeed())
		want.Spec.Admission.Action, want.Spec.Remediation.Mode = v1alpha1.ActionAudit, v1alpha1.ModeAuto
		want.Spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: "no", Name: "webhook"}
		changed := offline.Exits(ctx, 0, "preset", "consul", "--action", "audit", "--mode", "Auto", "--injector-namespace", "no", "--injector-service", "webhook")
		Expect(yaml.UnmarshalStrict([]byte(changed), &got)).To(Succeed())
		Expect(got).To(Equal(want))
	})
})

var _ = It("render gives what the controller applies", func(ctx context.Context) {
	env.EnsureController(ctx)
	var requirements strings.Builder
	for name, action := range map[string]string{"vault": "Deny", "kuma": "DenyOnceVerified", "jaeger": "Warn", "otel-instrumentation": "Disabled"} {
		requirements.WriteString(offline.Exits(ctx, 0, "preset", name, "--action", action))
	}
	path := command.File(requirements.String())
	env.MustKubectl(ctx, "apply", "-f", path)
	DeferCleanup(func(ctx context.Context) { env.MustKubectl(ctx, "delete", "-f", path) })

	specs := func(list string) map[string]any {
		var objects struct {
			Items []struct {
				Kind     string
				Metadata metav1.ObjectMeta
				Spec     any
			}
		}
		Expect(json.Unmarshal([]byte(list), &objects)).To(Succeed())
		byName := map[string]any{}
		for _, o := range objects.Items {
			byName[o.Kind+"/"+o.Metadata.Name] = []any{o.Metadata.Labels, o.Spec}
		}
		return byName
	}
	rendered := specs(offline.Exits(ctx, 0, "render", "-f", path, "--namespace", cluster.Namespace, "-o", "json"))
	Expect(rendered).To(HaveKey("ValidatingAdmissionPolicyBinding/sidecarguard-vault"))
	Eventually(ctx, func(ctx context.Context) map[string]any {
		return specs(env.MustKubectl(ctx, "get", "validatingadmissionpolicies,validatingadmissionpolicybindings", "-l", "app.kubernetes.io/managed-by=sidecarguard", "-o", "json"))
	}).Should(Equal(rendered))
})
