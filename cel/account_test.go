package cel_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/cel"
)

var _ = Describe("serviceAccountAnnotation", func() {
	const byAccount = `{serviceAccountAnnotation: {key: a/b, values: [admin], ignoreCase: true}, requiredAnyOf: [{volume: token}], admission: {action: Deny}}`
	valued := func(value string) cel.Pairs { return cel.NewPairs(map[string]string{"a/b": value}) }

	DescribeTable("is read from the pod's own account",
		func(accounts map[string]cel.Pairs, outcome cel.Outcome) {
			pod := cel.NewObject(parse[metav1.ObjectMeta](`{annotations: {a/b: admin}}`), parse[corev1.PodSpec](`{serviceAccountName: web, containers: [{name: app}]}`))
			Expect(compile(byAccount).Evaluate(cel.NewInput("Pod", pod, "shop", &cel.Namespace{Name: "shop", Accounts: accounts}))).To(HaveField("Outcome", outcome))
		},
		Entry("which asks", map[string]cel.Pairs{"web": valued("Admin")}, cel.Violation),
		Entry("which has another value", map[string]cel.Pairs{"web": valued("reader")}, cel.NotRequested),
		Entry("and from no other", map[string]cel.Pairs{"db": valued("admin")}, cel.NotRequested),
		Entry("which may be unknown", nil, cel.Undetermined),
	)

	It("refuses nothing under any action", func() {
		rule := compile(byAccount)
		Expect(rule.Binding()).To(BeNil())
		Expect(rule.Policy(cel.Exemptions{}).Spec.MatchConditions).To(ConsistOf(HaveField("Expression", "false")))
	})
})
