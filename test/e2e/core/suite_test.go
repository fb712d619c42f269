// Package core_test shows the main job from outside: declare a requirement,
// refuse violators, report per workload, heal. Conditions, reasons and names are
// spelled out, because they are the public contract.
package core_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var env = fixture.NewSuite(cluster.Options{
	Install: true,
	// OpenShift turns this on, and it asks more rights of whoever sets an owner.
	APIServerFlags: []string{"--enable-admission-plugins=OwnerReferencesPermissionEnforcement"},
})

func TestCore(t *testing.T) { fixture.Run(t, "core") }

type spec = v1alpha1.SidecarRequirementSpec

func policyOf(requirement *v1alpha1.SidecarRequirement) *admissionv1.ValidatingAdmissionPolicy {
	return &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: "sidecarguard-" + requirement.Name}}
}

func bindingOf(requirement *v1alpha1.SidecarRequirement) *admissionv1.ValidatingAdmissionPolicyBinding {
	return &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: policyOf(requirement).ObjectMeta}
}

func named(name string, requirement *v1alpha1.SidecarRequirement) *v1alpha1.SidecarRequirement {
	requirement.Name += "-" + name
	return requirement
}

func when(expression string) func(*spec) { return func(s *spec) { s.When = expression } }

func refresh(ctx context.Context, object client.Object) {
	GinkgoHelper()
	Expect(env.Client.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
}
