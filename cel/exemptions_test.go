package cel_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

var _ = Describe("Exemptions", func() {
	declared := cel.ExemptedBy(*parse[v1alpha1.Injector](`{service: {namespace: mesh, name: injector}, dependsOn: [
		{namespace: certs, selector: {matchLabels: {app: issuer, tier: ""}}},
		{namespace: certs, selector: {matchExpressions: [{key: in, operator: Exists}, {key: role, operator: NotIn, values: [b, a]}]}},
		{namespace: dns}, {namespace: mesh, selector: {matchLabels: {app: redundant}}}]}`))

	It("are listed as kubectl takes selectors, and read back the same", func() {
		list := cel.NewExemptions(declared).List()
		Expect(list).To(Equal([]string{"certs/app in (issuer),tier in ()", "certs/in,role notin (a,b)", "dns", "mesh"}))
		Expect(cel.NewExemptions(list).List()).To(Equal(list))
	})

	DescribeTable("take in",
		func(namespace string, labels map[string]string, want bool) {
			Expect(cel.NewExemptions(declared).Include(namespace, cel.NewPairs(labels))).To(Equal(want))
		},
		Entry("the injector's whole namespace", "mesh", nil, true),
		Entry("a dependency's without a selector", "dns", nil, true),
		Entry("a pod with all labels of a selector", "certs", map[string]string{"app": "issuer", "tier": "", "more": "x"}, true),
		Entry("the empty one too", "certs", map[string]string{"app": "issuer"}, false),
		Entry("or of another selector", "certs", map[string]string{"in": "x"}, true),
		Entry("unless that shuns it", "certs", map[string]string{"in": "x", "role": "a"}, false),
		Entry("and only in that namespace", "shop", map[string]string{"app": "issuer", "tier": ""}, false),
	)

	It("tell what has ended, which is nothing that a whole namespace covers", func() {
		Expect(cel.NewExemptions(declared).Lacking([]string{"certs", "certs/app=old", "certs/in,role notin (a,b)", "dns/app=x", "old"})).
			To(Equal([]string{"certs", "certs/app=old", "old"}))
	})

	It("widen the namespaces with the longest selectors first, and fit in any number", func() {
		many := []string{"small/app=webhook", "long/" + strings.Repeat("a,", 1100) + "a"}
		for i := range 4000 {
			many = append(many, fmt.Sprintf("crowded/app=webhook-%d", i), fmt.Sprintf("%059d%04d/app=webhook", 0, i))
		}
		exempt := cel.NewExemptions(many)
		Expect(exempt.Widened()).To(And(ContainElements("crowded", "long"), Not(ContainElement("small"))))
		Expect(exempt.Include("small", cel.Pairs{})).To(BeFalse())
		Expect(exempt.Lacking(many)).To(BeEmpty())
		for _, variable := range compile(byAnnotation).Policy(exempt).Spec.Variables {
			Expect(len(variable.Expression)).To(BeNumerically("<", 100_000), variable.Name)
		}
	})
})
