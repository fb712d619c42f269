package cel_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/cel"
)

// with adds fields to a spec.
func with(spec, fields string) string { return strings.TrimSuffix(spec, "}") + ", " + fields + "}" }

var _ = Describe("DenyOnceVerified", func() {
	const misnamed = `{annotation: {key: a/b}, requiredContainer: {name: prxy}}`
	onceVerified := func(spec string) *cel.Rule { return compile(with(spec, "admission: {action: DenyOnceVerified}")) }
	injecting := with(byAnnotation, "inject: {container: {name: proxy, image: proxy}}")

	DescribeTable("acts by the last rule that refused",
		func(spec, last, action string, verifying bool) {
			var before *cel.Rule
			if last != "" {
				before = compile(last)
			}
			rule := onceVerified(spec).After(before)
			Expect(rule.Binding().Spec.ValidationActions).To(ConsistOf(BeEquivalentTo(action)))
			Expect(rule.Verifying()).To(Equal(verifying))
		},
		Entry("none", byAnnotation, "", "Warn", true),
		Entry("itself", byAnnotation, byAnnotation, "Deny", false),
		Entry("itself under Deny", byAnnotation, with(byAnnotation, "admission: {action: Deny}"), "Deny", false),
		Entry("one that judges alike", with(byAnnotation, "contact: us, remediation: {mode: Auto}"), byAnnotation, "Deny", false),
		Entry("another name", misnamed, byAnnotation, "Deny", true),
		Entry("another opt-in of the namespace", inheriting, byAnnotation, "Deny", true),
		Entry("more exclusions", byAnnotation, with(byAnnotation, "excludeNamespaces: [shop]"), "Deny", true),
		Entry("a namespace selector", byAnnotation, with(byAnnotation, "namespaceSelector: {matchLabels: {a: b}}"), "Deny", true),
		Entry("one without inject", injecting, byAnnotation, "Deny", false),
		Entry("one with inject", byAnnotation, injecting, "Warn", true),
	)

	It("tolerates only what the last rule would admit", func() {
		rule, ns := onceVerified(misnamed).After(compile(byAnnotation)), cel.NewNamespace(parse[metav1.ObjectMeta](shop))
		pod := func(spec string) cel.Object {
			return cel.NewObject(parse[metav1.ObjectMeta](asks), parse[corev1.PodSpec](spec))
		}
		Expect(rule.Tolerates(pod(injected), ns)).To(BeTrue())
		Expect(rule.Tolerates(pod(bare), ns)).To(BeFalse())
	})
})
