package kubelet_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

// The scheduler is real; these nodes are only objects. A roomy one would draw both replicas.
var _ = DescribeTable("The replicas are spread", func(ctx context.Context, zones map[string]string) {
	ns := env.Namespace(ctx)
	for name, zone := range zones {
		room := corev1.ResourceList{"cpu": resource.MustParse("200m"), "memory": resource.MustParse("512Mi"), "pods": resource.MustParse("10")}
		if strings.HasPrefix(name, "roomy") {
			room["cpu"], room["memory"] = resource.MustParse("64"), resource.MustParse("256Gi")
		}
		labels := map[string]string{"pool": ns.Name, corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}
		if zone != "" {
			labels[corev1.LabelTopologyZone] = zone
		}
		env.CreateForSpec(ctx, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
			// The chart tolerates this taint, which keeps other pods away.
			Spec:   corev1.NodeSpec{Taints: []corev1.Taint{{Key: "CriticalAddonsOnly", Effect: corev1.TaintEffectNoSchedule}}},
			Status: corev1.NodeStatus{Capacity: room, Allocatable: room},
		})
	}
	deployment := shell.Must(shell.Helm(ctx, env, "template", "charts/sidecarguard", "--namespace", ns.Name,
		"--show-only", "templates/manager/deployment.yaml",
		"--set", "serviceAccount.name=default,priorityClass.create=false,priorityClass.name=,nodeSelector.pool="+ns.Name))
	shell.Must(env.KubectlWithInput(ctx, deployment, "apply", "-f", "-"))
	DeferCleanup(func(ctx context.Context) {
		env.MustKubectl(ctx, "delete", "deployments,replicasets,pods", "--all", "--force", "--namespace", ns.Name)
	})

	Eventually(func() []string {
		return strings.Fields(env.MustKubectl(ctx, "get", "pods", "--namespace", ns.Name, "-o", "jsonpath={.items[*].spec.nodeName}"))
	}).Should(ConsistOf(HavePrefix("roomy"), HavePrefix("tight")))
},
	Entry("over nodes that have no zone", map[string]string{"roomy": "", "tight": ""}),
	Entry("over zones", map[string]string{"roomy-1": "a", "roomy-2": "a", "tight-3": "b"}),
)
