package model_test

import (
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestOnlyARequirementThatFindsOutdatedPodsHasAnythingHashed(t *testing.T) {
	g := NewWithT(t)
	reads := func(policy v1alpha1.OutdatedPolicy, compare *v1alpha1.Compare) model.Reads {
		return model.CompileRequirements([]*v1alpha1.SidecarRequirement{{ObjectMeta: metav1.ObjectMeta{Name: "guard"}, Spec: v1alpha1.SidecarRequirementSpec{
			Annotation: &v1alpha1.AnnotationOptIn{Key: "inject"}, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
			Remediation: v1alpha1.Remediation{OnOutdated: policy, Compare: compare},
		}}}, cel.Scope{}, nil).Reads
	}
	kept := func(reads model.Reads, trust, token string) *model.PodView {
		return reads.Compared.NewPod(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"trust": trust}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "sidecar", Env: []corev1.EnvVar{{Name: "TRUST", Value: trust}, {Name: "TOKEN", Value: token}}}}},
		}).Keeping(reads.Annotations).View
	}
	compare := &v1alpha1.Compare{Env: []string{"TRUST"}, Annotations: []string{"trust"}}
	ignoring, reporting := reads(v1alpha1.OutdatedIgnore, compare), reads(v1alpha1.OutdatedReport, compare)
	g.Expect(ignoring).To(Equal(reads(v1alpha1.OutdatedIgnore, nil)))
	g.Expect(kept(ignoring, "a", "1").Hashes).To(BeZero())

	first := kept(reporting, "a", "1")
	g.Expect(first.Annotations.Has("trust")).To(BeFalse())
	g.Expect(kept(reporting, "a", "2").Sharing(first)).To(BeIdenticalTo(first))
	g.Expect(kept(reporting, "b", "1").Sharing(first).Hashes).To(And(Not(BeZero()), Not(BeIdenticalTo(first.Hashes))))
}
