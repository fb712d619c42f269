package cel_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

var _ = Describe("The keys that a rule mentions", func() {
	ruleOf := func(text string) *cel.Rule {
		GinkgoHelper()
		spec := parse[v1alpha1.SidecarRequirementSpec](text)
		if spec.RequiredContainer.NamesExpression == "" {
			spec.RequiredContainer.Name = "sidecar"
		}
		rule, err := cel.Compile("test", spec, scope)
		Expect(err).NotTo(HaveOccurred())
		return rule
	}

	DescribeTable("are", func(spec, want, withDomains string) {
		rule := ruleOf(spec)
		keys := rule.Mentions(rule.Steps()...)
		Expect(keys.String()).To(Equal(want))
		Expect(keys.WithDomains().String()).To(Equal(withDomains))
	},
		Entry("the annotation's, but not its values", `annotation: {key: a.io/x, values: ["on"]}`, "a.io/x", "a.io/x a.io/*"),
		Entry("the selector's, but not its values", `selector: {matchLabels: {b: v}, matchExpressions: [{key: a, operator: In, values: [w]}]}`, "a b", "a b"),
		Entry("literals in either kind of quotes", `when: "'a' in object.metadata.labels || \"b\" in namespaceObject.metadata.labels"`, "a b", "a b"),
		Entry("not what a comment quotes", `when: "'a' in object.metadata.labels // not 'b.io/x'"`, "a", "a"),
		Entry("not the fields that are selected", `when: "object.metadata.?labels[?'a'].hasValue()"`, "a", "a"),
		Entry("all that start with a domain", `when: "object.spec.containers.exists(c, ('a.io/' + c.name) in object.metadata.labels)"`, "a.io/*", "a.io/*"),
		Entry("all that start with part of a name", `when: "('a.io/inject-' + 'go') in object.metadata.labels"`, "go a.io/inject-*", "go a.io/* a.io/inject-*"),
		Entry("not all that start like a container", `requiredContainer: {namesExpression: "['proxy-' + object.metadata.labels['a']]"}`, "a proxy-", "a proxy-"),
	)

	DescribeTable("are told apart by step", func(step cel.Step, want string) {
		Expect(ruleOf(`
selector: {matchLabels: {pod: v}}
namespaceSelector: {matchLabels: {namespace: v}}
annotation: {key: annotation}
requiredContainer: {namesExpression: "[object.metadata.labels['names']]"}
when: "'when' in object.metadata.labels"`).Mentions(step).String()).To(Equal(want))
	},
		Entry(nil, cel.StepSelector, "pod"), Entry(nil, cel.StepNamespaceSelector, "namespace"), Entry(nil, cel.StepAnnotation, "annotation"),
		Entry(nil, cel.StepNames, "names"), Entry(nil, cel.StepWhen, "when"), Entry(nil, cel.StepExclusions, ""),
	)
})
