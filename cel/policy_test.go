package cel_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/cel"
)

const (
	needsProxy     = `requiredContainer: {name: proxy}`
	whenNamespace  = `when: 'namespaceObject.metadata.name == "a"'`
	whenPod        = `when: 'object.spec.hostNetwork'`
	namespaceNames = `requiredContainer: {namesExpression: '[namespaceObject.metadata.name]'}`
	needsAndShuns  = `{matchExpressions: [{key: needed, operator: Exists}, {key: shunned, operator: DoesNotExist}]}`
	shuns          = `{matchExpressions: [{key: shunned, operator: NotIn, values: [a]}]}`
)

var _ = Describe("A pod that asks for nothing", func() {
	DescribeTable("meets a match condition", func(spec string) {
		Expect(compile("{" + spec + "}").Policy(cel.Exemptions{}).Spec.MatchConditions).To(HaveLen(1))
	},
		Entry("under an annotation of its own", `annotation: {key: a}, `+whenNamespace+", "+namespaceNames),
		Entry("where when may end it", whenPod+", "+namespaceNames),
		Entry("where the names may end it", whenNamespace+`, requiredContainer: {namesExpression: '["a"]'}`),
		Entry("where a selector leaves few others", "namespaceSelector: "+needsAndShuns+", "+whenNamespace+", "+needsProxy),
		Entry("where being selected is asking", "namespaceSelector: "+shuns+", "+needsProxy),
	)

	DescribeTable("meets none where only the namespace can tell", func(spec, before string) {
		policy := compile("{" + spec + "}").Policy(cel.Exemptions{})
		Expect(policy.Spec.MatchConditions).To(BeEmpty())
		first, _, found := strings.Cut(policy.Spec.Validations[0].Expression, " &&\nvariables.mayViolate")
		Expect(found).To(BeTrue())
		Expect(first).To(HaveSuffix(before))
	},
		Entry("by its annotation, and then the exclusions", `annotation: {key: a, values: [b], inheritFromNamespace: true}, `+whenPod+", "+needsProxy, `"kube-system"])`),
		Entry("by when, after the exclusions", "selector: "+shuns+", "+whenNamespace+", "+needsProxy, "\"kube-system\"]) &&\nvariables.when"),
		Entry("by the names, after the exclusions", whenNamespace+", "+namespaceNames, "\"kube-system\"]) &&\nvariables.needs"),
	)

	DescribeTable("meets only the selectors that may rule it out", func(selector, rest, want string) {
		match := compile("{selector: " + selector + ", namespaceSelector: " + selector + ", " + rest + "}").Policy(cel.Exemptions{}).Spec.MatchConstraints
		Expect(metav1.FormatLabelSelector(match.ObjectSelector)).To(Equal(want))
		Expect(match.NamespaceSelector.MatchExpressions).To(ConsistOf(append(match.ObjectSelector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: "sidecarguard.io/admission", Operator: "NotIn", Values: []string{"disabled"}})))
	},
		Entry("those that need a label", needsAndShuns, whenPod+", "+needsProxy, "needed"),
		Entry("which may be none", shuns, "annotation: {key: a}, "+needsProxy, "<none>"),
		Entry("or all, where nothing else asks", needsAndShuns, needsProxy, "needed,!shunned"),
	)
})
