package heal_test

import (
	"context"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func budgetStatus(change func(*policyv1.PodDisruptionBudgetStatus)) edit {
	return func(s *scene) { change(&s.budgets[0].Status) }
}

func parallel(s *scene) {
	owner(func(s *appsv1.StatefulSet) { s.Spec.PodManagementPolicy = appsv1.ParallelPodManagement })(s)
}

// oneReplaced records that a ready pod was evicted, and that its replacement has just come up well.
func oneReplaced(s *scene) {
	evicted(0, 0)(s)
	healedJustNow(s)
}

var _ = DescribeTable("With slow start off, ready pods go together", decides,
	Entry("as many as the budget allows", deployment("vvvvssss"), evicts("web-0", "web-1", "web-2"), budget("web", 5)),
	Entry("under Evict too", deployment("vvvvssss"), evicts("web-0", "web-1"), budget("web", 6), mode(v1alpha1.ModeEvict)),
	Entry("and no more than the pace allows", deployment("vvvvssss"), evicts("web-0", "web-1"), budget("web", 1), limit(func(l *model.Limit) { l.Pods = 2 })),
	Entry("from a parallel StatefulSet's top", statefulSet("vvss"), evicts("web-1", "web-0"), budget("web", 1), edit(parallel)),
	Entry("except one whose own node is cordoned", deployment("vvvsss"), evicts("web-0", "web-2"), budget("web", 1),
		onNode(1, func(n *corev1.Node) { n.Spec.Unschedulable = true })),
	Entry("except one that is protected", deployment("vvvsss"), evicts("web-0", "web-2"), budget("web", 1), annotated(1, v1alpha1.AnnotationDoNotHeal, "true")),

	Entry("not after a failed attempt", deployment("vvvvssss"), evicts("web-0"), budget("web", 1), failedAt(time.Hour)),
	Entry("not while the injector fails now and then", deployment("vvvvssss"), evicts("web-0"), budget("web", 1), edit(func(s *scene) { s.Injectors[guard] = model.Injector{Intermittent: true} })),
	Entry("not without a budget", deployment("vvvvssss"), evicts("web-0")),
	Entry("not by a budget that other workloads share", deployment("vvvvssss"), evicts("web-0"), budget("web", 5),
		budgetStatus(func(s *policyv1.PodDisruptionBudgetStatus) { s.CurrentHealthy, s.DisruptionsAllowed = 20, 15 })),
	Entry("not by a status that allows more than the pods do", deployment("vvvvssss"), evicts("web-0"), budget("web", 7),
		budgetStatus(func(s *policyv1.PodDisruptionBudgetStatus) { s.DisruptionsAllowed = 3 })),
	Entry("not in an ordered StatefulSet", statefulSet("vvvss"), evicts("web-2"), budget("web", 1)),
	Entry("not while another pod is down", deployment("vvvsssd"), held(v1alpha1.ReasonRolloutInProgress, "all others are available"), budget("web", 1)),
)

// sparedFirst adds the first pod, which is still there, to the attempt.
func sparedFirst(s *scene) {
	attempt(func(a *v1alpha1.HealingAttempt) {
		a.Pods, a.DisruptedPods = append(a.Pods, v1alpha1.PodReference{Name: "web-0", UID: "pod-0"}), 2
	})(s)
}

var _ = DescribeTable("A group that was only partly evicted", decides,
	Entry("fails where a replacement lacks the sidecar", deployment("vvv"), ended(v1alpha1.OutcomeFailed, "without the sidecar"), evicted(1, 2), edit(sparedFirst)),
	Entry("waits for its replacements", deployment("vvd"), And(held(v1alpha1.ReasonEvicting, "Evicting gone,"), HaveField("Occupies", true)), evicted(1, 2), edit(sparedFirst)),
	Entry("ends well with them", deployment("vvs"), ended(v1alpha1.OutcomeHealed, ""), evicted(1, 2), edit(sparedFirst)),
)

// cutOff evicts a group of three, of which the API server accepts the first and leaves the second unanswered for 8 s.
func cutOff(s *scene) {
	result := s.decide(budget("web", 1))
	Expect(result).To(evicts("web-0", "web-1", "web-2"))
	result = result.After(model.Applied{Count: 1, Uncertain: true, Error: context.DeadlineExceeded}, start.Add(8*time.Second))
	s.State, s.record = result.State, result.Record
}

func firstReplaced(s *scene) {
	s.pods = s.pods[1:]
	s.addPod(4, 's')
}

var _ = DescribeTable("A group whose second eviction gets no answer", decides,
	Entry("waits 10 s more for that pod", deployment("vvvs"), held(v1alpha1.ReasonEvicting, "web-1"), edit(cutOff), edit(firstReplaced), after(17*time.Second)),
	Entry("then goes on with the others", deployment("vvvs"), evicts("web-1", "web-2"), edit(cutOff), edit(firstReplaced), after(19*time.Second)),
	Entry("but not while the watch has yet to show the first", deployment("vvvs"), held(v1alpha1.ReasonEvicting, "web-0"), edit(cutOff), after(time.Minute)),
)

var _ = It("waits no longer after each group that is cut off", func() {
	result := deployment("vvvs").decide(budget("web", 1))
	partly := model.Applied{Count: 1, Uncertain: true, Error: context.DeadlineExceeded}
	once := result.After(partly, start)
	Expect(once.After(partly, start).State).To(Equal(once.State))
})

func trailing(s *scene) {
	budgetStatus(func(s *policyv1.PodDisruptionBudgetStatus) { s.CurrentHealthy, s.DisruptionsAllowed = 2, 0 })(s)
}

var _ = DescribeTable("A budget that refuses after an eviction", decides,
	Entry("is waited for while its status trails the pods", deployment("vvs"), held(v1alpha1.ReasonEvicting, ""), oneReplaced, budget("web", 2), edit(trailing), after(time.Minute)),
	Entry("or the eviction", deployment("vvs"), held(v1alpha1.ReasonEvicting, ""), oneReplaced, budget("web", 2), after(time.Minute),
		budgetStatus(func(s *policyv1.PodDisruptionBudgetStatus) { s.DisruptionsAllowed = 0 })),
	Entry("but not for ever", deployment("vvs"), restarts(), oneReplaced, budget("web", 2), edit(trailing), after(3*time.Minute)),
	Entry("nor where it would refuse anyway", deployment("vvs"), restarts(), oneReplaced, budget("web", 3), edit(trailing), after(3*time.Second)),
	Entry("nor for longer where the attempt's end is not yet written", deployment("vvs"), restarts(), evicted(2, 1), budget("web", 3), reported(v1alpha1.ReasonEvicting),
		edit(func(s *scene) { s.State = s.decide().State }), after(3*time.Second)),
)

func nodeDeleted(i int) edit { return func(s *scene) { s.nodes = slices.Delete(s.nodes, i, i+1) } }

var _ = DescribeTable("What a node says of its pods", decides,
	Entry("counts for nothing once the node is deleted", deployment("vs"), held(v1alpha1.ReasonRolloutInProgress, "short of 1 available pod"), nodeDeleted(1)),
	Entry("counts where no node is known", deployment("vs"), evicts("web-0"), nodeDeleted(1), nodeDeleted(0)),
)

func reported(reason string) edit {
	return func(s *scene) { s.conditions = []metav1.Condition{{Type: v1alpha1.ConditionHealing, Reason: reason}} }
}

var _ = DescribeTable("A report that says Evicting", func(s *scene, stands bool, edits ...edit) {
	decides(s, HaveField("OnlyProgress", stands), append([]edit{reported(v1alpha1.ReasonEvicting)}, edits...)...)
},
	Entry("stands while the replacement starts", deployment("vvd"), true, evicted(2, 1)),
	Entry("but only for a while", deployment("vvd"), false, evicted(2, 1), edit(func(s *scene) { s.State = s.decide().State }), after(10*time.Second)),
	Entry("not for the next eviction", deployment("vvs"), false, evicted(2, 1)),
	Entry("nor for a failure", deployment("vvv"), false, evicted(2, 1)),
	Entry("nor for the soak", deployment("vvn"), false, evicted(2, 1), edit(soaking)),
	Entry("nor for the end", deployment("sss"), false, evicted(0, 3)),
	Entry("nor if it says something else", deployment("vvd"), false, evicted(2, 1), reported(v1alpha1.ReasonRateLimited)),
)
