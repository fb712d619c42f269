package core_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = It("A requirement whose policy the API server refuses quotes the refusal, and is Stalled", func(ctx context.Context) {
	const policies = "validatingadmissionpolicies"
	env.EnsureController(ctx)
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "sidecarguard"}}
	setVerbs := func(ctx context.Context, mayCreate string, change func([]string) []string) {
		env.Update(ctx, role, func() {
			rule := &role.Rules[slices.IndexFunc(role.Rules, func(r rbacv1.PolicyRule) bool { return slices.Contains(r.Resources, policies) })]
			rule.Verbs = change(rule.Verbs)
		})
		Eventually(ctx, func(ctx context.Context) string {
			answer, _ := env.Kubectl(ctx, "auth", "can-i", "create", policies, "--all-namespaces", // No is an error too.
				"--as=system:serviceaccount:"+cluster.Namespace+":"+cluster.ServiceAccount)
			return answer
		}).Should(HavePrefix(mayCreate))
	}
	DeferCleanup(setVerbs, "yes", func(verbs []string) []string { return append(verbs, "create") })
	setVerbs(ctx, "no", func(verbs []string) []string {
		return slices.DeleteFunc(verbs, func(verb string) bool { return verb == "create" })
	})

	requirement := env.Namespace(ctx).Requirement()
	env.CreateForSpec(ctx, requirement)
	Eventually(ctx, env.Live(requirement)).Should(And(
		HaveCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonPolicyRejected, "cannot create", "Nothing is enforced"),
		HaveCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue)))
})
