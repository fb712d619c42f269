package heal_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

var other = model.Ref{GroupKind: model.KindStatefulSet, Namespace: "shop", Name: "other"}

func spending(by model.Spending) edit {
	return func(s *scene) { s.Spendings = append(s.Spendings, &by) }
}

func underOperator(s *scene) {
	s.owners[0].SetOwnerReferences(ownedBy(schema.GroupKind{Group: "example.com", Kind: "SearchCluster"}, "logs"))
}

func shortPeer(shares string) edit {
	return func(s *scene) { s.Peer = &model.Peer{Ref: other, Shares: shares} }
}

func readyPeer(since time.Duration) edit {
	return func(s *scene) {
		s.Peer = &model.Peer{Ref: other, Shares: "SearchCluster logs", ReadyAt: model.Instant(ago(since).Unix())}
	}
}

func syncFailed(s *scene) {
	s.budgets[0].Status.Conditions = []metav1.Condition{{Type: policyv1.DisruptionAllowedCondition, Reason: policyv1.SyncFailedReason, Message: "found no controllers"}}
}

var _ = DescribeTable("A budget or an owner that workloads share", decides,
	Entry("is recorded with the attempt", statefulSet("vv"), And(HaveField("Action.Attempt.Shares", ConsistOf("SearchCluster logs", "PodDisruptionBudget all")), HaveField("Needs.Peer", true)),
		edit(underOperator), budget("all", 1)),
	Entry("is taken by one workload at a time", statefulSet("vvv"), And(held(v1alpha1.ReasonRateLimited, "shares PodDisruptionBudget all"), HaveField("WaitsOn", other)),
		mode(v1alpha1.ModeRestart), budget("all", 1), spending(model.Spending{Workload: other, Shares: []string{"PodDisruptionBudget all"}})),
	Entry("which the report goes on saying while the other has used it up", deployment("vvv"), held(v1alpha1.ReasonRateLimited, "shares PodDisruptionBudget all"),
		budget("all", 3), spending(model.Spending{Workload: other, Shares: []string{"PodDisruptionBudget all"}})),
	Entry("is kept while an operator has not recreated its pod", operated("v"), HaveField("Holds", true), edit(evictOwners), failedAt(time.Hour),
		attempt(func(a *v1alpha1.HealingAttempt) { a.ExpectedAvailable, a.RemainingViolators = 1, 1 })),
	Entry("of its own namespace", statefulSet("vv"), evicts("web-1"), edit(underOperator), spending(model.Spending{Workload: model.Ref{Namespace: "far"}, Shares: []string{"SearchCluster logs"}})),
	Entry("waits for the others' pods under an owner", statefulSet("vv"), held(v1alpha1.ReasonRolloutInProgress, "StatefulSet other shares SearchCluster logs"), edit(underOperator), shortPeer("SearchCluster logs")),
	Entry("and for a soak of those that come and go with a pod", statefulSet("vv"), held(v1alpha1.ReasonRolloutInProgress, "only just become ready"), edit(underOperator), edit(soaking), readyPeer(31*time.Second)),
	Entry("but no longer", statefulSet("vv"), evicts("web-1"), edit(underOperator), edit(soaking), readyPeer(32*time.Second)),
	Entry("is kept while a replacement is unhealthy", statefulSet("vd"), HaveField("Holds", true), watching(1), edit(soaking)),
	Entry("and under a budget", statefulSet("vv"), held(v1alpha1.ReasonDisruptionBudget, "lacks a ready pod"), budget("all", 1), shortPeer("PodDisruptionBudget all")),
	Entry("holds no pod that is not ready", statefulSet("su"), And(evicts("web-1"), HaveField("Action.Attempt.Shares", BeEmpty())), edit(underOperator), shortPeer("SearchCluster logs"),
		spending(model.Spending{Workload: other, Shares: []string{"SearchCluster logs"}})),
	Entry("is kept through the soak while pods remain to be healed", statefulSet("vn"), HaveField("Holds", true), watching(1), edit(soaking)),
	Entry("but not after the last", statefulSet("sn"), HaveField("Holds", false), watching(1), edit(soaking)),

	Entry("allows no eviction if Kubernetes cannot count its pods", deployment("vv"), held(v1alpha1.ReasonDisruptionBudget, "found no controllers"), budget("web", 1), edit(syncFailed)),
	Entry("nor that of an unready pod", deployment("vvu"), held(v1alpha1.ReasonDisruptionBudget, "found no controllers"), budget("web", 1), edit(syncFailed)),
	Entry("nor a restart", deployment("vv"), held(v1alpha1.ReasonDisruptionBudget, "found no controllers"), mode(v1alpha1.ModeRestart), budget("web", 1), edit(syncFailed)),
	Entry("unless no pod is ready", deployment("uu"), restarts(), budget("web", 1), edit(syncFailed)),
	Entry("is broken by a StatefulSet that recreates its pods", statefulSet("vvv"), held(v1alpha1.ReasonDisruptionBudget, "keeps only 0 pods"), mode(v1alpha1.ModeRestart), budget("web", 1),
		owner(func(s *appsv1.StatefulSet) { s.Spec.UpdateStrategy.Type = appsv1.RecreateStatefulSetStrategyType })),
)

// quotaWithRoom has so much CPU left. The application asks for 100m, and the sidecar for as much.
func quotaWithRoom(amount string, scopes ...corev1.ResourceQuotaScope) edit {
	return func(s *scene) {
		requesting("100m", "100m", corev1.PodSpec{})(s)
		s.quotas = append(s.quotas, &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "team"}, Spec: corev1.ResourceQuotaSpec{Scopes: scopes}, Status: corev1.ResourceQuotaStatus{Hard: cpu(amount)},
		})
	}
}

var _ = DescribeTable("A quota", decides,
	Entry("lets a group go that it has room for", deployment("vvvvs"), evicts("web-0", "web-1", "web-2", "web-3"), budget("web", 1), quotaWithRoom("800m")),
	Entry("keeps what their sidecars take", deployment("vvvvs"), WithTransform(func(r heal.Result) string { return r.Action.Growth.Cpu().String() }, Equal("400m")), budget("web", 1), quotaWithRoom("800m")),
	Entry("lets no more go", deployment("vvvvs"), evicts("web-0", "web-1"), budget("web", 1), quotaWithRoom("500m")),
	Entry("of unready pods either", deployment("uuuu"), evicts("web-0"), quotaWithRoom("300m")),
	Entry("counts what other workloads are about to take", deployment("vv"), And(held(v1alpha1.ReasonRateLimited, "ResourceQuota team"), HaveField("WaitsOn", other)),
		quotaWithRoom("300m"), spending(model.Spending{Workload: other, Charge: cpu("200m")})),
	Entry("and has room beside that", deployment("vv"), evicts("web-0"), quotaWithRoom("400m"), spending(model.Spending{Workload: other, Charge: cpu("200m")})),
	Entry("needs room for one pod and every other sidecar of a restart", deployment("vvv"), held(v1alpha1.ReasonReplacementRefused, "ResourceQuota team"), mode(v1alpha1.ModeRestart), quotaWithRoom("399m")),
	Entry("and for no more", deployment("vvv"), restarts(), mode(v1alpha1.ModeRestart), quotaWithRoom("400m")),
	Entry("that is full holds a pod even if the probe did not meet it", deployment("vv"), held(v1alpha1.ReasonReplacementRefused, "no room"), quotaWithRoom("100m")),
	Entry("unless it may be for other pods", deployment("vv"), evicts("web-0"), quotaWithRoom("0", corev1.ResourceQuotaScopeTerminating)),
	Entry("is about to be charged until the replacement exists", deployment("vt"), HaveField("Charges", true), edit(charged), edit(wantsOneMore)),
	Entry("and no longer", deployment("vd"), HaveField("Charges", false), edit(charged)),
)

func charged(s *scene) {
	evicted(1, 1)(s)
	model.LastAttempt(&s.record).QuotaCharge = cpu("200m")
}

func wantsOneMore(s *scene) {
	owner(func(set *appsv1.ReplicaSet) { set.Spec.Replicas = new(*set.Spec.Replicas + 1) })(s)
}

var _ = It("waits as long as flow control has asked", func() {
	s := deployment("vv")
	s.State = s.decide().After(model.Applied{RetryAfter: 7 * time.Second}, start).State
	Expect(s.decide(after(6 * time.Second))).To(And(held(v1alpha1.ReasonRateLimited, "flow control"), again(7*time.Second)))
	Expect(s.decide(after(7 * time.Second))).To(evicts("web-0"))
})

var _ = DescribeTable("The last room on a node", decides,
	Entry("that an eviction counts on holds up a restart", deployment("v"), And(held(v1alpha1.ReasonRateLimited, "node-0"), HaveField("WaitsOn", other)),
		requesting("1", "500m", corev1.PodSpec{}), spending(model.Spending{Workload: other, Shares: []string{"Node node-0"}})),
	Entry("is not counted on beside a restart", daemonSet("vs"), held(v1alpha1.ReasonRateLimited, "is being restarted"),
		edit(twoCores), requesting("1", "500m", corev1.PodSpec{}), occupied("500m", 0), spending(model.Spending{Workload: other, Shares: []string{model.AnyNode}})),
	Entry("keeps no restart from another", deployment("v"), And(restarts(), HaveField("Action.Attempt.Shares", ConsistOf(model.AnyNode))),
		requesting("1", "500m", corev1.PodSpec{}), spending(model.Spending{Workload: other, Shares: []string{model.AnyNode}})),
)
