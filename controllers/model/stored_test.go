package model_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func template(memory string) *corev1.PodTemplateSpec {
	size := resource.MustParse(memory)
	return &corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": "web"}},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{{Name: "app", Image: "app:1", Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{corev1.ResourceMemory: size}}}},
			Volumes:    []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: &size}}}},
		},
	}
}

var _ = It("hashes a template as the reports of every release have stored it", func() {
	restarted := template("1Gi")
	restarted.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "5d8f"
	restarted.Annotations = map[string]string{model.AnnotationRestartedAt: "2026-01-01T00:00:00Z"}
	Expect([]string{model.HashTemplate(template("1Gi")), model.HashTemplate(restarted)}).To(HaveEach("4d0556adda5cdb30"))
})

var _ = DescribeTable("Two Deployments' templates",
	func(a, b string, same bool) {
		owner := func(memory string) *model.Owner {
			return model.NewDeployment(&appsv1.Deployment{Spec: appsv1.DeploymentSpec{Template: *template(memory)}})
		}
		Expect(owner(a).SameTemplate(owner(b))).To(Equal(same))
	},
	Entry("are the same in bytes and in Gi", "1Gi", "1073741824", true),
	Entry("are the same with an exponent", "1G", "1e9", true),
	Entry("are the same with a fraction", "1.5Gi", "1610612736", true),
	Entry("are the same in Ki and in thousands", "4G", "3906250Ki", true),
	Entry("are the same with zeros that Kubernetes keeps", "1.500", "1500m", true),
	Entry("are the same beyond 64 bits of thousandths", "1Ei", "1152921504606846976", true),
	Entry("are the same below a thousandth", "1500u", "0.0015", true),
	Entry("are the same at zero", "0", "0Mi", true),
	Entry("differ below a thousandth", "1500u", "1600u", false),
	Entry("differ by a byte", "1Gi", "1073741825", false),
)
