package model_test

import (
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestModel(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "model")
}

var _ = It("gives each workload a valid report name of its own", func() {
	long := strings.Repeat("a.", 126)
	Expect(model.Ref{GroupKind: model.KindDeployment, Name: "web"}.ReportName()).To(Equal("deployment-web"))
	names := map[string]bool{"deployment-web": true}
	for _, ref := range []model.Ref{
		{GroupKind: schema.GroupKind{Group: "example.com", Kind: "Deployment"}, Name: "web"},
		{GroupKind: schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}, Name: "web"},
		{GroupKind: schema.GroupKind{Group: "kruise.io", Kind: "Rollout"}, Name: "web"},
		{GroupKind: schema.GroupKind{Group: "example.com", Kind: "Ü"}, Name: "a:b\n"},
		{GroupKind: model.KindDeployment, Name: long + "a"},
		{GroupKind: model.KindDeployment, Name: long + "b"},
	} {
		name := ref.ReportName()
		Expect(validation.IsDNS1123Subdomain(name)).To(BeEmpty(), name)
		Expect(names).NotTo(HaveKey(name))
		names[name] = true
	}
})

var _ = DescribeTable("A Deployment's rollout floor",
	func(replicas, floor int, maxUnavailable, maxSurge string) {
		d := &appsv1.Deployment{Spec: appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Strategy: appsv1.DeploymentStrategy{
			RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.Parse(maxUnavailable)), MaxSurge: new(intstr.Parse(maxSurge))},
		}}}
		Expect(model.NewDeployment(d).Rollout.MinAvailable).To(BeEquivalentTo(floor))
	},
	Entry("rounds a share down", 7, 6, "25%", "25%"),
	Entry("keeps a single pod by surging", 1, 1, "25%", "25%"),
	Entry("loses one pod where neither rounds to one", 1, 0, "25%", "0"),
	Entry("is never negative", 2, 0, "5", "1"),
)

var _ = DescribeTable("A ready pod is steady",
	func(state corev1.ContainerState, steady bool) {
		pod := model.NewPod(&corev1.Pod{Status: corev1.PodStatus{
			Conditions:            []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
			InitContainerStatuses: []corev1.ContainerStatus{{State: state}},
		}})
		Expect(pod.Steady()).To(Equal(steady))
	},
	Entry("while its containers run", corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}, true),
	Entry("or have finished", corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{}}, true),
	Entry("but not if one has failed", corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}, false),
	Entry("or waits to run again", corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{}}, false),
)
