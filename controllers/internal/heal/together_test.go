package heal_test

import (
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

func budgetStatus(change func(*policyv1.PodDisruptionBudgetStatus)) edit {
	return func(s *scene) { change(&s.budgets[0].Status) }
}

func parallel(s *scene) {
	owner(func(s *appsv1.StatefulSet) { s.Spec.PodManagementPolicy = appsv1.ParallelPodManagement })(s)
}

var _ = DescribeTable("Ready pods go together", plans,
	Entry("as many as the budget allows", deployment("vvvvssss"), evicts("web-0", "web-1", "web-2"), budget("web", 5)),
	Entry("under Evict too", deployment("vvvvssss"), evicts("web-0", "web-1"), budget("web", 6), mode(v1alpha1.ModeEvict)),
	Entry("but no more than run with the sidecar", deployment("vvvvvvss"), evicts("web-0", "web-1"), budget("web", 1)),
	Entry("nor than the pace allows", deployment("vvvvssss"), evicts("web-0", "web-1"), budget("web", 1), limit(func(l *model.Limit) { l.Pods = 2 })),
	Entry("from a parallel StatefulSet's top", statefulSet("vvvss"), evicts("web-2", "web-1"), budget("web", 1), edit(parallel)),
	Entry("except one whose own node is cordoned", deployment("vvvsss"), evicts("web-0", "web-2"), budget("web", 1),
		onNode(1, func(n *corev1.Node) { n.Spec.Unschedulable = true })),
	Entry("except one that is protected", deployment("vvvsss"), evicts("web-0", "web-2"), budget("web", 1), annotated(1, v1alpha1.AnnotationDoNotHeal, "true")),
	Entry("once the soak has ended", deployment("vvvvvvvnn"), evicts("web-0", "web-1"), budget("web", 1), edit(soaking), after(26*time.Second)),

	Entry("not before", deployment("vvvvvvvnn"), evicts("web-0"), budget("web", 1), edit(soaking)),
	Entry("not at first, even with the soak off", deployment("vvvv"), evicts("web-0"), budget("web", 1)),
	Entry("not without a budget", deployment("vvvvssss"), evicts("web-0")),
	Entry("not by a budget that other workloads share", deployment("vvvvssss"), evicts("web-0"), budget("web", 5),
		budgetStatus(func(s *policyv1.PodDisruptionBudgetStatus) { s.CurrentHealthy, s.DisruptionsAllowed = 20, 15 })),
	Entry("not by a status that allows more than the pods do", deployment("vvvvssss"), evicts("web-0"), budget("web", 7),
		budgetStatus(func(s *policyv1.PodDisruptionBudgetStatus) { s.DisruptionsAllowed = 3 })),
	Entry("not after a failed attempt", deployment("vvvvssss"), evicts("web-0"), budget("web", 1), edit(func(s *scene) { s.record.Failures = 1 })),
	Entry("not in an ordered StatefulSet", statefulSet("vvvss"), evicts("web-2"), budget("web", 1)),
	Entry("not while another pod is down", deployment("vvvsssd"), held(v1alpha1.ReasonRolloutInProgress, "all others are available"), budget("web", 1)),
)

func nodeDeleted(i int) edit { return func(s *scene) { s.nodes = slices.Delete(s.nodes, i, i+1) } }

var _ = DescribeTable("What a node says of its pods", plans,
	Entry("counts for nothing once the node is deleted", deployment("vs"), held(v1alpha1.ReasonRolloutInProgress, "short of 1 available pod"), nodeDeleted(1)),
	Entry("counts where no node is known", deployment("vs"), evicts("web-0"), nodeDeleted(1), nodeDeleted(0)),
	Entry("does not start the soak before the pod was created", deployment("vs"), held(v1alpha1.ReasonSoaking, ""), edit(soaking),
		onPod(1, func(pod *corev1.Pod) { pod.CreationTimestamp = metav1.NewTime(start.Add(-5 * time.Second)) })),
)

func reported(reason string) edit {
	return func(s *scene) { s.conditions = []metav1.Condition{{Type: v1alpha1.ConditionHealing, Reason: reason}} }
}

var _ = DescribeTable("A report that says Evicting", func(s *scene, stands bool, edits ...edit) {
	plans(s, HaveField("OnlyProgress", stands), append([]edit{reported(v1alpha1.ReasonEvicting)}, edits...)...)
},
	Entry("stands while the replacement starts", deployment("vvd"), true, evicted(2, 1)),
	Entry("but only for a while", deployment("vvd"), false, evicted(2, 1), edit(func(s *scene) { s.State = s.plan().State }), after(10*time.Second)),
	Entry("not for the next eviction", deployment("vvs"), false, evicted(2, 1)),
	Entry("nor for a failure", deployment("vvv"), false, evicted(2, 1)),
	Entry("nor for the soak", deployment("vvn"), false, evicted(2, 1), edit(soaking)),
	Entry("nor for the end", deployment("sss"), false, evicted(0, 3)),
	Entry("nor if it says something else", deployment("vvd"), false, evicted(2, 1), reported(v1alpha1.ReasonRateLimited)),
)
