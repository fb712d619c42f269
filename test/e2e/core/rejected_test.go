package core_test

import (
	"context"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// revoke takes a verb on policies, and not on bindings, from the controller until the spec ends.
func revoke(ctx context.Context, verb string) {
	GinkgoHelper()
	const policies = "validatingadmissionpolicies"
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "sidecarguard"}}
	edit := func(ctx context.Context, answer string, change func()) {
		env.Update(ctx, role, change)
		Eventually(ctx, env.ControllerMay).WithArguments(verb, policies).Should(HavePrefix(answer))
	}
	var before []rbacv1.PolicyRule
	DeferCleanup(edit, "yes", func() { role.Rules = before })
	edit(ctx, "no", func() {
		before = role.DeepCopy().Rules
		rule := &role.Rules[slices.IndexFunc(role.Rules, func(r rbacv1.PolicyRule) bool {
			return slices.Contains(r.Resources, policies) && slices.Contains(r.Verbs, verb)
		})]
		bindings := rule.DeepCopy()
		bindings.Resources = []string{"validatingadmissionpolicybindings"}
		rule.Verbs = slices.DeleteFunc(rule.Verbs, func(other string) bool { return other == verb })
		role.Rules = append(role.Rules, *bindings)
	})
}

var _ = Describe("A requirement whose policy the API server refuses", func() {
	BeforeEach(env.EnsureController)

	It("quotes the refusal, and is Stalled", func(ctx context.Context) {
		revoke(ctx, "patch") // Policies are created by server-side apply.
		requirement := env.Namespace(ctx).Requirement()
		env.CreateForSpec(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(And(
			HaveCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonPolicyRejected, "cannot patch", "Nothing is enforced"),
			HaveCondition(v1alpha1.ConditionStalled, metav1.ConditionTrue)))
	})

	It("can still have its action lowered", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		revoke(ctx, "update")
		// The last good spec's policy gets this exemption too, so neither can be written.
		env.Update(ctx, requirement, func() { requirement.Spec.Injector.DependsOn = []v1alpha1.Dependency{{Namespace: "certs"}} })
		rejected := HaveCondition(v1alpha1.ConditionReady, metav1.ConditionFalse, v1alpha1.ReasonPolicyRejected, "cannot update")
		Eventually(ctx, env.Live(requirement)).Should(rejected)
		Expect(env.DryRun(ctx, ns.Replica())).To(BeRefusedBy(requirement))

		env.Update(ctx, requirement, func() { requirement.Spec.Admission.Action = v1alpha1.ActionWarn })
		Eventually(ctx, env.Live(requirement)).Should(And(rejected, HaveField("Status.AdmissionAction", v1alpha1.ActionWarn)))
		Expect(env.DryRun(ctx, ns.Replica())).To(Succeed())
	})
})
