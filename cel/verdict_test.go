package cel_test

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

func TestCEL(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "cel")
}

var scope = cel.Scope{ControllerNamespace: "guard", ExcludedNamespaces: cel.DefaultExcludedNamespaces()}

func parse[T any](text string) *T {
	GinkgoHelper()
	var value T
	Expect(yaml.UnmarshalStrict([]byte(text), &value)).To(Succeed())
	return &value
}

func compile(spec string) *cel.Rule {
	GinkgoHelper()
	rule, err := cel.Compile("demo", parse[v1alpha1.SidecarRequirementSpec](spec), scope)
	Expect(err).NotTo(HaveOccurred())
	return rule
}

// judge takes a pod's metadata and spec, and its namespace's metadata, or "" for an unknown one.
func judge(rule *cel.Rule, meta, spec, namespace string) cel.Verdict {
	GinkgoHelper()
	object := cel.NewObject(parse[metav1.ObjectMeta](meta), parse[corev1.PodSpec](spec))
	if namespace == "" {
		return rule.Evaluate(cel.NewInput(rule.Spec().Target, object, "shop", nil))
	}
	ns := cel.NewNamespace(parse[metav1.ObjectMeta](namespace))
	return rule.Evaluate(cel.NewInput(rule.Spec().Target, object, ns.Name, ns))
}

const (
	byAnnotation = `{annotation: {key: a/b}, requiredContainer: {name: proxy}}`
	inheriting   = `{annotation: {key: a/b, inheritFromNamespace: true}, requiredContainer: {name: proxy}}`
	byNames      = `{requiredContainer: {namesExpression: 'object.metadata.annotations["a/b"].split(",").filter(n, n != "")'}}`
	filledIn     = `{annotation: {key: a/b}, requiredContainer: {name: proxy, placeholderImage: auto}}`
	placeholder  = `{containers: [{name: app}, {name: proxy, image: auto}]}`
	asks         = `{annotations: {a/b: "true"}}`
	bare         = `{containers: [{name: app}]}`
	injected     = `{containers: [{name: app}, {name: proxy}]}`
	shop         = `{name: shop}`
	askingShop   = `{name: shop, annotations: {a/b: "true"}}`
)

var _ = DescribeTable("A verdict",
	func(spec, meta, pod, namespace string, outcome cel.Outcome, step cel.Step) {
		Expect(judge(compile(spec), meta, pod, namespace)).To(And(HaveField("Outcome", outcome), HaveField("Step", step)))
	},
	Entry("asks and lacks", byAnnotation, asks, bare, shop, cel.Violation, cel.StepContainers),
	Entry("asks and has", byAnnotation, asks, injected, shop, cel.Compliant, cel.StepContainers),
	Entry("has a native sidecar", byAnnotation, asks, `{containers: [{name: app}], initContainers: [{name: proxy}]}`, shop, cel.Compliant, cel.StepContainers),
	Entry("has no annotations", byAnnotation, `{}`, bare, askingShop, cel.NotRequested, cel.StepAnnotation),
	Entry("says FALSE", byAnnotation, `{annotations: {a/b: "FALSE"}}`, bare, shop, cel.NotRequested, cel.StepAnnotation),
	Entry("is in our namespace", byAnnotation, asks, bare, `{name: guard}`, cel.NotRequested, cel.StepExclusions),
	Entry("is a mirror pod", byAnnotation, `{annotations: {a/b: x, kubernetes.io/config.mirror: ""}}`, bare, shop, cel.NotRequested, cel.StepExclusions),
	Entry("is hidden by AKS", byAnnotation, asks, bare, `{name: shop, labels: {kubernetes.azure.com/managedby: aks}}`, cel.Violation, cel.StepContainers),
	Entry("is hidden by AKS as its control plane", byAnnotation, asks, bare, `{name: shop, labels: {control-plane: "true"}}`, cel.Violation, cel.StepContainers),
	Entry("is beside an operator", byAnnotation, asks, bare, `{name: shop, labels: {control-plane: controller-manager}}`, cel.Violation, cel.StepContainers),
	Entry("has only the placeholder", filledIn, asks, placeholder, shop, cel.Violation, cel.StepContainers),
	Entry("has only a native placeholder", filledIn, asks, `{containers: [{name: app}], initContainers: [{name: proxy, image: auto}]}`, shop, cel.Violation, cel.StepContainers),
	Entry("has the placeholder filled in", filledIn, asks, `{containers: [{name: app, image: auto}, {name: proxy, image: "auto:1"}]}`, shop, cel.Compliant, cel.StepContainers),
	Entry("has no image, which is no placeholder", filledIn, asks, injected, shop, cel.Compliant, cel.StepContainers),
	Entry("knows no placeholder unless told", byAnnotation, asks, placeholder, shop, cel.Compliant, cel.StepContainers),
	Entry("is under the emergency label", byAnnotation, asks, bare, `{name: shop, labels: {sidecarguard.io/admission: disabled}}`, cel.Violation, cel.StepContainers),
	Entry("inherits over an empty value", inheriting, `{annotations: {a/b: ""}}`, bare, askingShop, cel.Violation, cel.StepContainers),
	Entry("overrides its namespace", inheriting, `{annotations: {a/b: "false"}}`, bare, askingShop, cel.NotRequested, cel.StepAnnotation),
	Entry("folds the case of other scripts", `{annotation: {key: a/b, values: ["да.+"], ignoreCase: true}, requiredContainer: {name: proxy}}`,
		`{annotations: {a/b: "ДА.+"}}`, bare, shop, cel.Violation, cel.StepContainers),
	Entry("takes a value as text, not as a pattern", `{annotation: {key: a/b, values: ["да.+"], ignoreCase: true}, requiredContainer: {name: proxy}}`,
		`{annotations: {a/b: "дааа"}}`, bare, shop, cel.NotRequested, cel.StepAnnotation),
	Entry("tells an absent label from an empty one", `{selector: {matchLabels: {tier: ""}}, requiredContainer: {name: proxy}}`, `{}`, bare, shop, cel.NotRequested, cel.StepSelector),
	Entry("lets NotIn select an absent label", `{namespaceSelector: {matchExpressions: [{key: k, operator: NotIn, values: [v]}]}, requiredContainer: {name: proxy}}`,
		`{}`, bare, shop, cel.Violation, cel.StepContainers),
	Entry("is compliant before when is asked", `{when: "false", requiredContainer: {name: proxy}}`, `{}`, injected, shop, cel.Compliant, cel.StepContainers),
	Entry("ends at when", `{when: "false // never", requiredContainer: {name: proxy}}`, `{}`, bare, shop, cel.NotRequested, cel.StepWhen),
	Entry("needs no names", byNames, `{annotations: {a/b: ""}}`, bare, shop, cel.NotRequested, cel.StepNames),
	Entry("fails on an absent map", byNames, `{}`, bare, shop, cel.Failed, cel.StepNames),
	Entry("reads a Deployment's template", `{target: Deployment, when: "object.spec.template.spec.hostNetwork", requiredContainer: {name: proxy}}`,
		`{}`, `{hostNetwork: true, containers: [{name: app}]}`, shop, cel.Violation, cel.StepWhen),
	Entry("stays open without the namespace", inheriting, `{}`, bare, "", cel.Undetermined, cel.StepAnnotation),
	Entry("needs no namespace where the pod decides", inheriting, asks, bare, "", cel.Violation, cel.StepContainers),
	Entry("needs no namespace where the sidecar is there", inheriting, `{}`, injected, "", cel.Compliant, cel.StepContainers),
	Entry("stays open where the namespace gives the names", `{requiredContainer: {namesExpression: '[namespaceObject.metadata.name]'}}`,
		`{}`, bare, "", cel.Undetermined, cel.StepNames),
)

var _ = It("tells a placeholder from a container that is not there", func() {
	rule := compile(`{requiredContainer: {namesExpression: '["app", "proxy", "agent"]', placeholderImage: auto}}`)
	Expect(judge(rule, `{}`, placeholder, shop)).To(And(
		HaveField("Missing", []string{"proxy", "agent"}), HaveField("Placeholders", []string{"proxy"})))
})

var _ = DescribeTable("Labels and annotations are a whole CEL map",
	func(when string) {
		rule := compile(fmt.Sprintf(`{when: %q, requiredContainer: {name: proxy}}`, when))
		const meta = `{name: shop, labels: {a: "1", b: ""}, annotations: {a: "1", b: ""}}`
		Expect(judge(rule, meta, bare, meta).Outcome).To(Equal(cel.Violation))
	},
	func(when string) string { return when },
	Entry(nil, `size(object.metadata.labels) == 2 && "b" in object.metadata.labels && !("c" in object.metadata.labels)`),
	Entry(nil, `has(object.metadata.labels.b) && !has(object.metadata.labels.c) && object.metadata.labels.a == "1"`),
	Entry(nil, `object.metadata.labels == {"a": "1", "b": ""} && {"a": "1"} != namespaceObject.metadata.labels`),
	Entry(nil, `object.metadata.annotations == namespaceObject.metadata.labels && type(object.metadata.labels) == map`),
	Entry(nil, `namespaceObject.metadata.annotations.filter(k, namespaceObject.metadata.annotations[k] == "") == ["b"]`),
)

var _ = It("lists each missing name once", func() {
	Expect(judge(compile(byNames), `{annotations: {a/b: "x,proxy,z,x"}}`, injected, shop).Missing).To(Equal([]string{"x", "z"}))
})

var _ = Describe("A user's expression", func() {
	compileWhen := func(when string) error {
		_, err := cel.Compile("demo", &v1alpha1.SidecarRequirementSpec{When: when, RequiredContainer: v1alpha1.RequiredContainer{Name: "proxy"}}, scope)
		return err
	}
	DescribeTable("is refused with its cause",
		func(when, cause string) {
			Expect(compileWhen(when)).To(MatchError(And(HavePrefix("spec.when: "), ContainSubstring(cause))))
		},
		func(when, _ string) string { return when },
		Entry(nil, `object.spec.nodeName == "a"`, "undefined field 'nodeName'"),
		Entry(nil, `object.metadata.?name.orValue("") == "a"`, "undefined field 'name'"),
		Entry(nil, `object.spec.containers.exists(c, c.env.exists(e, has(e.value)))`, "undefined field 'value'"),
		Entry(nil, `namespaceObject.status.phase == "Active"`, "undefined field 'status'"),
		Entry(nil, `request.dryRun`, "undeclared reference to 'request'"),
		Entry(nil, `dyn(object).spec.nodeName == "a"`, "dyn()"),
		Entry(nil, `object.spec.containers[0] == object.spec.containers[1]`, "whole object"),
		Entry(nil, `sets.contains(object.spec.containers, object.spec.initContainers)`, "whole object"),
		Entry(nil, `"a" in ["b", object.spec.serviceAccountName]`, "wrap them in string()"),
		Entry(nil, `true) || (false`, "Syntax error"),
		Entry(nil, `object.metadata.labels["a"]`, "must give bool, but gives string"),
		Entry(nil, `object.metadata.labels.all(k, v, v == k)`, "undeclared reference"),
	)
	DescribeTable("may read",
		func(when string) { Expect(compileWhen(when)).To(Succeed()) },
		func(when string) string { return when },
		Entry(nil, `namespaceObject != null && namespaceObject.metadata.name == object.metadata.namespace`),
		Entry(nil, `(object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, c.image.startsWith("a") && c.?restartPolicy.hasValue())`),
		Entry(nil, `size(object.spec.containers.filter(c, c.?env.orValue([]).exists(e, e.name == "A"))) > 0`),
		Entry(nil, `object.spec.containers[0].name == object.spec.serviceAccountName`),
		Entry(nil, `has(object.spec.automountServiceAccountToken) || object.spec.?shareProcessNamespace.orValue(false)`),
	)
})

var _ = Describe("A policy", func() {
	It("is the same whatever the order of its inputs", func() {
		spec := `{selector: {matchLabels: {a: a, b: b, c: c, d: d, e: e}}, excludeNamespaces: %s, requiredContainer: {name: proxy}}`
		first := compile(fmt.Sprintf(spec, "[m, z]")).Policy(cel.NewExemptions([]string{"i", "j", "k/a=b", "k/c", "l/d"}), "1", "2")
		for range 20 {
			Expect(compile(fmt.Sprintf(spec, "[z, m]")).Policy(cel.NewExemptions([]string{"l/d", "k/c", "j", "i", "j", "k/a=b"}), "2", "1")).To(Equal(first))
		}
	})
	It("has no binding while admission is disabled", func() {
		Expect(compile(`{admission: {action: Disabled}, annotation: {key: a}, requiredContainer: {name: proxy}}`).Binding()).To(BeNil())
	})
})

var _ = It("keeps an object's meaning when it shares another's memory", func() {
	object := func(meta, spec string) cel.Object {
		return cel.NewObject(parse[metav1.ObjectMeta](meta), parse[corev1.PodSpec](spec))
	}
	one := object(`{labels: {a: b}, annotations: {ip: "1", same: x}}`, bare)
	other := object(`{labels: {a: b}, annotations: {ip: "2", same: x, more: z}}`, injected)
	Expect(other.Sharing(one).Equal(other)).To(BeTrue())
	Expect(other.Sharing(one).Equal(one)).To(BeFalse())
})
