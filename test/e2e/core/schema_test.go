package core_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// These are YAML because the Go types leave out the empty values that several rules are about.
const (
	container = "requiredContainer: {name: sidecar}, "
	asking    = "annotation: {key: inject}, "
	valid     = container + asking

	longName      = "write a name of at most 63 characters"
	changedTarget = "target is immutable: create another requirement for the other target"
)

// mistake is a spec that breaks one rule, and the field and complaint that it earns.
type mistake struct{ name, spec, field, complaint string }

func long(n int) string { return strings.Repeat("a", n) }

func many(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ", ")
}

func mistakes() []mistake {
	const (
		everyPod   = "this would refuse every pod in the cluster: say who asks with annotation, serviceAccountAnnotation, when, requiredContainer.namesExpression, or a selector or namespaceSelector that is not empty"
		inject     = "inject: {container: {name: sidecar, image: example.com/sidecar}}, "
		interval   = "write a duration of at least 5s, such as 30s or 1m, or 0s for no checks"
		giveWay    = "write a duration of at least 5s, such as 30s or 10m, or 0s to never give way"
		exactlyOne = "write exactly one of name and namesExpression"
	)
	all := []mistake{
		{"nobody is said to ask", container, "spec", everyPod},
		{"only empty selectors ask", container + "selector: {matchLabels: {}}, namespaceSelector: {matchExpressions: []}", "spec", everyPod},
		{"checks too often", asking + container + "injector: {checkInterval: 1s}", "spec.injector.checkInterval", interval},
		{"checks in days", asking + container + "injector: {checkInterval: 1d}", "spec.injector.checkInterval", interval},
		{"an exception until a day that does not exist", valid + `exceptions: [{namespace: a, until: "2027-02-30", reason: r}]`, "spec.exceptions[0].until",
			"write a date that exists, such as 2027-01-31, or a time with its zone, such as 2027-01-31T18:00:00Z"},
		{"a window in days", valid + `remediation: {windows: [{kind: Allow, schedule: "0 0 * * *", duration: 1d}]}`, "spec.remediation.windows[0].duration",
			"write a duration from 1s to 8784h in hours, minutes and seconds, such as 8h or 1h30m; a day is 24h"},
		{"an unknown policy for local data", valid + "remediation: {localData: Keep}", "spec.remediation.localData", `"Protect", "Discard"`},
		{"nothing to compare", valid + "remediation: {compare: {env: []}}", "spec.remediation.compare", "write a name in env or in annotations, or remove compare"},
		{"every variable to compare", valid + `remediation: {compare: {env: ["*"]}}`, "spec.remediation.compare.env[0]", "should match"},
		{"a star within a compared name", valid + `remediation: {compare: {annotations: ["a*b"]}}`, "spec.remediation.compare.annotations[0]", "should match"},
		{"a negative soak", valid + "remediation: {soakSeconds: -1}", "spec.remediation.soakSeconds", "greater than or equal to 0"},
		{"an owner's version for its group", valid + "remediation: {evictOwners: [{apiGroup: example.com/v1, kind: PodSet}]}", "spec.remediation.evictOwners[0].apiGroup", "should match"},
		{"nothing required", asking, "spec", "write exactly one of requiredContainer and requiredAnyOf"},
		{"a container and marks", valid + "requiredAnyOf: [{env: A}]", "spec", "write exactly one of requiredContainer and requiredAnyOf"},
		{"an account that refuses", container + "serviceAccountAnnotation: {key: a}", "spec.admission.action", "an admission policy cannot see a pod's ServiceAccount: write admission.action Disabled"},
		{"an account with a canary", container + "serviceAccountAnnotation: {key: a}, admission: {action: Disabled}, injector: {probe: Canary}", "spec.serviceAccountAnnotation",
			"only a dry run of a pod has that pod's ServiceAccount: write target Pod and injector.probe DryRun, and no inject"},
		{"no marks", asking + "requiredAnyOf: []", "spec.requiredAnyOf", "at least 1"},
		{"too many marks", asking + "requiredAnyOf: [" + many(17, "{env: E%d}") + "]", "spec.requiredAnyOf", "Too many"},
		{"two marks in one", asking + "requiredAnyOf: [{env: A, volume: a}]", "spec.requiredAnyOf[0]", "write exactly one of container, volume and env in each entry"},
		{"a star within a container", asking + `requiredAnyOf: [{container: "a*b"}]`, "spec.requiredAnyOf[0].container", "should match"},
		{"any volume", asking + `requiredAnyOf: [{volume: "*"}]`, "spec.requiredAnyOf[0].volume", "should match"},
		{"a variable with a value", asking + "requiredAnyOf: [{env: A=b}]", "spec.requiredAnyOf[0].env", "should match"},
		{"a long container mark", asking + "requiredAnyOf: [{container: " + long(64) + "}]", "spec.requiredAnyOf[0].container", "Too long"},
		{"a long volume", asking + "requiredAnyOf: [{volume: " + long(64) + "}]", "spec.requiredAnyOf[0].volume", "Too long"},
		{"a long variable", asking + "requiredAnyOf: [{env: " + long(129) + "}]", "spec.requiredAnyOf[0].env", "Too long"},
		{"inject with marks", asking + inject + "requiredAnyOf: [{container: sidecar}]", "spec.inject", "inject adds one fixed container: write requiredContainer.name in place of requiredAnyOf"},
		{"an outdated volume", asking + "requiredAnyOf: [{volume: a}], remediation: {onOutdated: Report}", "spec.remediation.onOutdated",
			"a volume or an environment variable has no image to compare: write remediation.compare, or remediation.onOutdated Ignore"},
		{"neither name nor expression", asking + "requiredContainer: {}", "spec.requiredContainer", exactlyOne},
		{"both name and expression", asking + `requiredContainer: {name: a, namesExpression: "['a']"}`, "spec.requiredContainer", exactlyOne},
		{"a malformed container name", asking + "requiredContainer: {name: Side_Car}", "spec.requiredContainer.name", "should match"},
		{"a long container name", asking + "requiredContainer: {name: " + long(64) + "}", "spec.requiredContainer.name", "Too long"},
		{"a placeholder image with inject", asking + inject + "requiredContainer: {name: sidecar, placeholderImage: auto}", "spec.inject",
			"inject adds a container and cannot fill in one that the pod declares: remove requiredContainer.placeholderImage, or inject"},
		{"an empty namesExpression", `requiredContainer: {namesExpression: ""}`, "spec.requiredContainer.namesExpression", "at least 1"},
		{"a long namesExpression", "requiredContainer: {namesExpression: " + long(16385) + "}", "spec.requiredContainer.namesExpression", "Too long"},
		{"an empty when", container + `when: ""`, "spec.when", "at least 1"},
		{"a long when", container + "when: " + long(16385), "spec.when", "Too long"},
		{"no annotation key", container + "annotation: {}", "spec.annotation.key", "Required"},
		{"a malformed annotation key", container + "annotation: {key: a/b/c}", "spec.annotation.key", "should match"},
		{"a long annotation key", container + "annotation: {key: " + long(316) + "/a}", "spec.annotation.key", "Too long"},
		{"an empty list of values", container + "annotation: {key: a, values: []}", "spec.annotation.values", "at least 1"},
		{"an empty value", container + `annotation: {key: a, values: [""]}`, "spec.annotation.values[0]", "at least 1"},
		{"a long value", container + "annotation: {key: a, values: [" + long(254) + "]}", "spec.annotation.values[0]", "Too long"},
		{"too many values", container + "annotation: {key: a, values: [" + many(33, "v%d") + "]}", "spec.annotation.values", "Too many"},
		{"ignoreCase without values", container + "annotation: {key: a, ignoreCase: true}", "spec.annotation", "ignoreCase applies to values: list the values that ask, or remove ignoreCase"},
		{"a malformed excluded namespace", valid + "excludeNamespaces: [kube-*]", "spec.excludeNamespaces[0]", "should match"},
		{"a long excluded namespace", valid + "excludeNamespaces: [" + long(64) + "]", "spec.excludeNamespaces[0]", "Too long"},
		{"a repeated excluded namespace", valid + "excludeNamespaces: [a, a]", "spec.excludeNamespaces[1]", "Duplicate"},
		{"too many excluded namespaces", valid + "excludeNamespaces: [" + many(257, "n%d") + "]", "spec.excludeNamespaces", "Too many"},
		{"an unknown target", valid + "target: Job", "spec.target", `"Pod", "Deployment"`},
		{"a contact of two lines", valid + `contact: "us\nthem"`, "spec.contact",
			"write contact as one line, without tabs or control characters; a YAML block needs >- to drop its line end"},
		{"giving way too soon", valid + "admission: {giveWayAfter: 4s}", "spec.admission.giveWayAfter", giveWay},
		{"giving way in days", valid + "admission: {giveWayAfter: 1d}", "spec.admission.giveWayAfter", giveWay},
		{"Deny that gives way", valid + "admission: {action: Deny, giveWayAfter: 10m}", "spec.admission.giveWayAfter",
			"Deny never gives way: write action DenyOnceVerified, or remove giveWayAfter"},
		{"giving way to Deployments", valid + "target: Deployment, admission: {giveWayAfter: 10m}", "spec.admission.giveWayAfter",
			"target Deployment refuses the write, and never gives way: remove admission.giveWayAfter"},
		{"a dependency without a namespace", valid + "injector: {dependsOn: [{selector: {}}]}", "spec.injector.dependsOn[0].namespace", "Required"},
		{"too many dependencies", valid + "injector: {dependsOn: [" + many(33, "{namespace: n%d}") + "]}", "spec.injector.dependsOn", "Too many"},
		{"an unknown action", valid + "admission: {action: Block}", "spec.admission.action", `"Deny", "Warn", "Audit", "Disabled"`},
		{"an unknown probe", valid + "injector: {probe: Ping}", "spec.injector.probe", `"DryRun", "Canary"`},
		{"an unknown mode", valid + "remediation: {mode: Delete}", "spec.remediation.mode", `"Report", "Evict", "Restart", "Auto"`},
		{"an unknown onOptInChange", valid + "remediation: {onOptInChange: Skip}", "spec.remediation.onOptInChange", `"Report", "Heal"`},
		{"no workloads at a time", valid + "remediation: {maxConcurrentWorkloads: 0}", "spec.remediation.maxConcurrentWorkloads", "greater than or equal to 1"},
		{"no pods a minute", valid + "remediation: {maxPodsPerMinute: 0}", "spec.remediation.maxPodsPerMinute", "greater than or equal to 1"},
		{"Evict for Deployments", valid + "target: Deployment, remediation: {mode: Evict}", "spec.remediation.mode", "evicting a pod cannot heal target Deployment: write remediation.mode Restart or Auto"},
		{"Canary for Deployments", valid + "target: Deployment, injector: {probe: Canary}", "spec.injector.probe", "a canary pod proves nothing for target Deployment: write injector.probe DryRun"},
		{"an unknown onOutdated", valid + "remediation: {onOutdated: Skip}", "spec.remediation.onOutdated", `"Ignore", "Report", "Heal"`},
		{"inject without a container", valid + "inject: {}", "spec.inject.container", "Required"},
		{"inject with too many volumes", valid + "inject: {container: {name: sidecar}, volumes: [" + many(33, "{name: v%d}") + "]}", "spec.inject.volumes", "Too many"},
		{"inject for Deployments", valid + inject + "target: Deployment", "spec.inject", "inject adds a container to pods: write target Pod, or remove inject"},
		{"inject with namesExpression", inject + `requiredContainer: {namesExpression: "[]"}`, "spec.inject", "inject adds one fixed container: write requiredContainer.name in place of namesExpression"},
		{"inject of another container", asking + inject + "requiredContainer: {name: proxy}", "spec.inject.container.name", "inject must add the required container: write the same name as in requiredContainer.name"},
		{"a misspelt field", valid + "remediation: {mod: Auto}", "spec.remediation.mod", "unknown field"},
	}
	for _, fields := range [][2]string{{"name", "namespace"}, {"namespace", "name"}} {
		field, service := "spec.injector.service."+fields[0], valid+"injector: {service: {"+fields[1]+": a, "
		all = append(all,
			mistake{"a Service without a " + fields[0], service + "}}", field, "Required"},
			mistake{"a malformed Service " + fields[0], service + fields[0] + ": a.b}}", field, "should match"},
			mistake{"a long Service " + fields[0], service + fields[0] + ": " + long(64) + "}}", field, "Too long"})
	}
	return slices.Concat(all, selectorMistakes("selector"), selectorMistakes("namespaceSelector"))
}

func selectorMistakes(selector string) []mistake {
	all := []mistake{
		{"a malformed label key", "matchLabels: {a b: c}", "matchLabels", "write each key as a label key, such as app or example.com/tier"},
		{"a malformed label value", "matchLabels: {a: b c}", "matchLabels.a", "should match"},
		{"a long label value", "matchLabels: {a: " + long(64) + "}", "matchLabels.a", "Too long"},
		{"too many labels", "matchLabels: {" + many(33, "k%d: v") + "}", "matchLabels", "Too many"},
		{"too many terms", "matchExpressions: [" + many(33, "{key: k%d, operator: Exists}") + "]", "matchExpressions", "Too many"},
		{"a term without a key", "matchExpressions: [{operator: Exists}]", "matchExpressions[0].key", "Required"},
		{"a malformed key", "matchExpressions: [{key: a b, operator: Exists}]", "matchExpressions[0].key", "should match"},
		{"a long key", "matchExpressions: [{key: " + long(316) + "/a, operator: Exists}]", "matchExpressions[0].key", "Too long"},
		{"a term without an operator", "matchExpressions: [{key: a}]", "matchExpressions[0].operator", "Required"},
		{"an unknown operator", "matchExpressions: [{key: a, operator: Gt}]", "matchExpressions[0].operator", `"In", "NotIn", "Exists", "DoesNotExist"`},
		{"In without values", "matchExpressions: [{key: a, operator: In}]", "matchExpressions[0]", "In and NotIn need values: list some, or write Exists or DoesNotExist"},
		{"Exists with values", "matchExpressions: [{key: a, operator: Exists, values: [b]}]", "matchExpressions[0]", "Exists and DoesNotExist take no values: remove them, or write In or NotIn"},
		{"too many values", "matchExpressions: [{key: a, operator: In, values: [" + many(65, "v%d") + "]}]", "matchExpressions[0].values", "Too many"},
	}
	for i, m := range all {
		all[i] = mistake{m.name + " in " + selector, valid + selector + ": {" + m.spec + "}", "spec." + selector + "." + m.field, m.complaint}
	}
	return all
}

// submit makes a dry run, as strict about unknown fields as kubectl is.
func submit(ctx context.Context, name, spec string) error {
	manifest := fmt.Sprintf("apiVersion: sidecarguard.io/v1alpha1\nkind: SidecarRequirement\nmetadata: {name: %s}\nspec: {%s}\n", name, spec)
	return env.Clientset.Discovery().RESTClient().Post().AbsPath("/apis/sidecarguard.io/v1alpha1/sidecarrequirements").
		Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationStrict).
		SetHeader("Content-Type", "application/yaml").Body([]byte(manifest)).Do(ctx).Error()
}

// walk visits each node of the spec and status of an installed CRD.
func walk(ctx context.Context, plural string, visit func(path string, node *apiextensionsv1.JSONSchemaProps)) {
	GinkgoHelper()
	crd := &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: plural + ".sidecarguard.io"}}
	refresh(ctx, crd)
	var descend func(string, *apiextensionsv1.JSONSchemaProps)
	descend = func(path string, node *apiextensionsv1.JSONSchemaProps) {
		visit(path, node)
		for name, property := range node.Properties {
			if path != plural || name == "spec" || name == "status" {
				descend(path+"."+name, &property)
			}
		}
		if node.Items != nil {
			descend(path+"[]", node.Items.Schema)
		}
		if node.AdditionalProperties != nil {
			descend(path+"[]", node.AdditionalProperties.Schema)
		}
	}
	descend(plural, crd.Spec.Versions[0].Schema.OpenAPIV3Schema)
}

var _ = Describe("The schema", func() {
	for _, m := range mistakes() {
		It("refuses "+m.name, func(ctx context.Context) {
			Expect(submit(ctx, "a", m.spec)).To(MatchError(And(ContainSubstring(m.field), ContainSubstring(m.complaint))))
		})
	}

	It("takes a name of 63 characters and no more", func(ctx context.Context) {
		Expect(submit(ctx, long(63), valid)).To(Succeed())
		Expect(submit(ctx, long(64), valid)).To(MatchError(ContainSubstring(longName)))
	})

	It("refuses a change of target", func(ctx context.Context) {
		requirement := env.Namespace(ctx).Requirement()
		env.CreateForSpec(ctx, requirement)
		Expect(env.TryUpdate(ctx, requirement, func() { requirement.Spec.Target = "Deployment" })).To(And(
			MatchError(apierrors.IsInvalid, "invalid"), MatchError(ContainSubstring(changedTarget))))
	})

	It("has no CEL rule that is not provoked here", func(ctx context.Context) {
		provoked := []string{longName, changedTarget}
		for _, m := range mistakes() {
			provoked = append(provoked, m.complaint)
		}
		var messages []string
		walk(ctx, "sidecarrequirements", func(_ string, node *apiextensionsv1.JSONSchemaProps) {
			for _, rule := range node.XValidations {
				messages = append(messages, rule.Message)
			}
		})
		Expect(messages).To(HaveEach(BeElementOf(provoked)))
	})

	DescribeTable("bounds every string, list and map, and documents every field", func(ctx context.Context, plural string) {
		walk(ctx, plural, func(path string, node *apiextensionsv1.JSONSchemaProps) {
			switch {
			case strings.Contains(path, ".inject.container."), strings.Contains(path, ".inject.volumes[]"):
				return // These are core/v1's own types.
			case node.Type == "string" && node.Enum == nil && node.Format != "date-time":
				Expect(node.MaxLength).NotTo(BeNil(), path)
			case node.Type == "array":
				Expect(node.MaxItems).NotTo(BeNil(), path)
			case node.AdditionalProperties != nil:
				Expect(node.MaxProperties).NotTo(BeNil(), path)
			}
			if !strings.HasSuffix(path, "[]") {
				Expect(node.Description).NotTo(BeEmpty(), path)
			}
		})
	}, Entry(nil, "sidecarrequirements"), Entry(nil, "sidecarreports"))

	DescribeTable("is content with any one way of asking", func(ctx context.Context, spec string) {
		Expect(submit(ctx, "a", spec)).To(Succeed())
	},
		Entry(nil, container+`when: "true"`),
		Entry(nil, `requiredContainer: {namesExpression: "[]"}`),
		Entry(nil, container+"selector: {matchLabels: {a: b}}"),
		Entry(nil, container+"selector: {matchExpressions: [{key: a, operator: Exists}]}"),
		Entry(nil, container+"namespaceSelector: {matchLabels: {a: b}}"),
		Entry(nil, container+"namespaceSelector: {matchExpressions: [{key: a, operator: Exists}]}"),
	)

	It("applies nested defaults where their parents are left out", func(ctx context.Context) {
		requirement := env.Namespace(ctx).Requirement(func(s *spec) { s.Admission, s.Remediation = v1alpha1.Admission{}, v1alpha1.Remediation{} })
		env.CreateForSpec(ctx, requirement)
		Expect(requirement.Spec).To(And(
			HaveField("Target", BeEquivalentTo("Pod")),
			HaveField("Admission", v1alpha1.Admission{Action: "DenyOnceVerified"}),
			HaveField("Injector", v1alpha1.Injector{Probe: "DryRun", CheckInterval: &metav1.Duration{Duration: time.Minute}}),
			HaveField("Remediation", v1alpha1.Remediation{Mode: "Report", MaxConcurrentWorkloads: 10, MaxPodsPerMinute: 120, SoakSeconds: new(int32(30)), LocalData: "Protect", OnOptInChange: "Report", OnOutdated: "Ignore"})))
		Expect(requirement.Status.ObservedGeneration).To(BeEquivalentTo(-1))
	})

	It("accepts the samples", func(ctx context.Context) {
		Expect(env.MustKubectl(ctx, "apply", "--dry-run=server", "-f", "config/samples")).To(ContainSubstring("created"))
	})
})
