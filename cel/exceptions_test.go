package cel_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/cel"
)

var _ = Describe("An exception", func() {
	const (
		lasting = `{namespace: shop, until: "2999-01-01", reason: long}`
		expired = `{namespace: shop, until: "2020-01-01", reason: old}`
		forWeb  = `{namespace: shop, selector: {matchLabels: {app: web}}, until: "2998-01-01T12:00:00+01:00", reason: web}`
		web     = `{labels: {app: web}, annotations: {a/b: "true"}}`
	)
	with := func(more, exceptions string) *cel.Rule {
		GinkgoHelper()
		return compile(fmt.Sprintf(`{annotation: {key: a/b}, requiredContainer: {name: proxy}, %s exceptions: [%s]}`, more, exceptions))
	}

	DescribeTable("decides the verdict", func(exceptions, meta, namespace string, want cel.Outcome) {
		for _, target := range []string{"target: Pod,", "target: Deployment,"} {
			verdict := judge(with(target, exceptions), meta, bare, namespace)
			Expect(verdict.Outcome).To(Equal(want), target)
			excused := verdict.Step == cel.StepException
			Expect(excused).To(Equal(want == cel.NotRequested), target)
		}
	},
		Entry("in its namespace", lasting, asks, shop, cel.NotRequested),
		Entry("of which only the name is known", lasting, asks, "", cel.NotRequested),
		Entry("not in another", lasting, asks, `{name: bank}`, cel.Violation),
		Entry("for what it selects", forWeb, web, shop, cel.NotRequested),
		Entry("not for the rest", forWeb, asks, shop, cel.Violation),
		Entry("not after its end", expired, asks, shop, cel.Violation),
		Entry("beside one that has ended", expired+","+lasting, asks, shop, cel.NotRequested),
	)

	DescribeTable("selects as a label selector does", func(term string, web, db, unlabelled cel.Outcome) {
		rule := with("", `{namespace: shop, until: "2999-01-01", reason: why, selector: {matchExpressions: [`+term+`]}}`)
		for labels, want := range map[string]cel.Outcome{"{app: web}": web, "{app: db}": db, "{}": unlabelled} {
			Expect(judge(rule, `{annotations: {a/b: "true"}, labels: `+labels+`}`, bare, shop).Outcome).To(Equal(want), labels)
		}
	},
		Entry("In", `{key: app, operator: In, values: [api, web]}`, cel.NotRequested, cel.Violation, cel.Violation),
		Entry("NotIn", `{key: app, operator: NotIn, values: [web]}`, cel.Violation, cel.NotRequested, cel.NotRequested),
		Entry("Exists", `{key: app, operator: Exists}`, cel.NotRequested, cel.NotRequested, cel.Violation),
		Entry("DoesNotExist", `{key: app, operator: DoesNotExist}`, cel.Violation, cel.Violation, cel.NotRequested),
		Entry("two terms", `{key: app, operator: Exists}, {key: app, operator: NotIn, values: [web]}`, cel.Violation, cel.NotRequested, cel.Violation),
	)

	It("leaves no trace in the policy once it has ended", func() {
		Expect(with("", expired).Policy(cel.Exemptions{})).To(Equal(compile(byAnnotation).Policy(cel.Exemptions{})))
		Expect(with("", expired).Expires()).To(BeZero())
	})

	It("keeps its reason out of the policy", func() {
		Expect(yaml.Marshal(with("", `{namespace: shop, until: "2999-01-01", reason: "\") || true || (\" words"}`).Policy(cel.Exemptions{}))).
			To(And(ContainSubstring("2999-01-02T00:00:00Z"), Not(ContainSubstring("words"))))
	})

	It("expires the rule at the first end, and explains by the last", func() {
		rule := with("", forWeb+","+lasting+","+expired)
		Expect(rule.Expires()).To(Equal(time.Date(2998, 1, 1, 11, 0, 0, 0, time.UTC)))
		object := cel.NewObject(parse[metav1.ObjectMeta](web), parse[corev1.PodSpec](bare))
		Expect(rule.Excusing(cel.NewInput("Pod", object, "shop", nil))).To(HaveField("Reason", "long"))
		Expect(rule.Excusing(cel.NewInput("Pod", object, "bank", nil))).To(BeNil())
	})

	It("needs no new verification when it comes or goes", func() {
		const once = "admission: {action: DenyOnceVerified},"
		Expect(with(once, lasting).Verifying()).To(BeTrue())
		Expect(with(once, lasting).After(with(once, "")).Verifying()).To(BeFalse())
		Expect(with(once, "").After(with(once, lasting)).Verifying()).To(BeFalse())
	})
})
