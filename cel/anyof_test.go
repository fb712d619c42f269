package cel_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/cel"
)

var _ = Describe("requiredAnyOf", func() {
	const anyOf = `{annotation: {key: a/b}, requiredAnyOf: [{volume: token}, {volume: hashed-*}, {env: POD_UID}, {container: proxy-*}]}`
	object := func(spec string) cel.Object { return cel.NewObject(&metav1.ObjectMeta{}, parse[corev1.PodSpec](spec)) }

	DescribeTable("is met by one of its marks",
		func(pod string, found ...string) {
			rule := compile(anyOf)
			verdict := judge(rule, asks, pod, shop)
			Expect(rule.Lacks(object(pod), nil)).To(Equal(len(found) == 0))
			if len(found) > 0 {
				Expect(verdict).To(And(HaveField("Outcome", cel.Compliant), HaveField("Required", found)))
				return
			}
			Expect(verdict).To(And(HaveField("Outcome", cel.Violation),
				HaveField("Missing", ConsistOf("volume token or hashed-* or environment variable POD_UID or container proxy-*"))))
		},
		Entry("none", bare),
		Entry("a volume", `{containers: [{name: app}], volumes: [{name: data}, {name: token}]}`, "volume token"),
		Entry("a name is no prefix", `{containers: [{name: app}], volumes: [{name: token-2}]}`),
		Entry("a prefix", `{containers: [{name: app}], volumes: [{name: hashed-1f}]}`, "volume hashed-*"),
		Entry("a variable in one container of two", `{containers: [{name: app}, {name: b, env: [{name: POD_UID}]}]}`, "environment variable POD_UID"),
		Entry("a variable in an init container", `{containers: [{name: app}], initContainers: [{name: b, env: [{name: POD_UID}]}]}`, "environment variable POD_UID"),
		Entry("a value is no name", `{containers: [{name: app, env: [{name: A, value: POD_UID}]}]}`),
		Entry("another kind of the same name", `{containers: [{name: token}], volumes: [{name: proxy-a}]}`),
		Entry("a container, by its own name", `{containers: [{name: app}], initContainers: [{name: proxy-a}]}`, "proxy-a"),
	)

	It("is refused without a word of containers", func() {
		rule := compile(`{annotation: {key: a/b, inheritFromNamespace: true}, requiredAnyOf: [{volume: token}, {env: POD_UID}]}`)
		refusal := rule.Policy(cel.Exemptions{}).Spec.Validations[0]
		Expect(refusal.Message).To(HavePrefix(`this pod lacks volume "token" or environment variable "POD_UID", which`))
		Expect(refusal.Message + refusal.MessageExpression).NotTo(ContainSubstring("container"))
	})

	It("takes replicas for alike whatever their token volumes are called", func() {
		with := func(volume string) cel.Object {
			return object(`{containers: [{name: app}], volumes: [{name: ` + volume + `}]}`)
		}
		Expect(with("kube-api-access-bcdfg").Equal(with("kube-api-access-24567"))).To(BeTrue())
		Expect(with("kube-api-access-bcdfg").Equal(with("kube-api-access-mine"))).To(BeFalse())
		Expect(with("a").Sharing(with("b")).Equal(with("a"))).To(BeTrue())
	})
})
