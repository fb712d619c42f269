package heal_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	gomegatypes "github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

type matcher = gomegatypes.GomegaMatcher

// held expects no action, for a reason whose message has these words.
func held(reason, words string) matcher {
	return And(HaveField("Action", BeNil()), HaveField("Healing.Reason", reason), HaveField("Healing.Message", ContainSubstring(words)))
}

func evicts(pods ...string) matcher {
	var names []matcher
	for _, pod := range pods {
		names = append(names, HaveField("Name", pod))
	}
	return And(HaveField("Healing.Reason", v1alpha1.ReasonEvicting), HaveField("Action", Not(BeNil())), HaveField("Action.Attempt.Pods", ConsistOf(names)))
}

func restarts() matcher {
	return And(HaveField("Healing.Reason", v1alpha1.ReasonRestarting), HaveField("Action", Not(BeNil())), HaveField("Action.Attempt.Action", v1alpha1.HealingRestart))
}

func again(d time.Duration) matcher { return HaveField("RequeueAt", BeTemporally("==", start.Add(d))) }

func ended(outcome v1alpha1.HealingOutcome, words string) matcher {
	return HaveField("Record.Attempts", ContainElement(And(HaveField("Outcome", outcome), HaveField("Message", ContainSubstring(words)))))
}

// awaitsNewerProbe has a workload that was being healed wait for 5 s.
func awaitsNewerProbe(queued bool) edit {
	return func(s *scene) {
		stale := probe(func(r *model.ProbeResult) {
			r.Began, r.Ended, r.NextQueued = start.Add(-time.Minute), start.Add(-time.Minute), queued
		})
		s.State = s.decide(stale, reported(v1alpha1.ReasonEvicting)).State
		after(5 * time.Second)(s)
	}
}

// decides is the body of every table: a scene, what its decision must be, and the edits that lead there.
func decides(s *scene, expected matcher, edits ...edit) { Expect(s.decide(edits...)).To(expected) }

var _ = DescribeTable("The choice of action", decides,
	Entry("is none for a compliant workload", deployment("ss"), And(held("", ""), HaveField("Needs.Access", false)), edit(func(s *scene) { s.Access = nil })),
	Entry("is one ready pod at a time", deployment("vvv"), evicts("web-0")),
	Entry("is all unready pods together, first", deployment("vuu"), evicts("web-1", "web-2")),
	Entry("is a StatefulSet's highest ready pod", statefulSet("vvv"), evicts("web-2")),
	Entry("is an ordered StatefulSet's lowest unready pod", statefulSet("suu"), evicts("web-1")),
	Entry("is every unready member of a parallel StatefulSet", statefulSet("uuu"), evicts("web-0", "web-1", "web-2"), edit(parallel)),
	Entry("is a restart for a lone replica under Auto", deployment("v"), restarts()),
	Entry("is a restart where a budget keeps refusing", deployment("vv"), restarts(), budget("web", 2)),
	Entry("accepts the gap of a lone replica under Evict", deployment("v"), evicts("web-0"), mode(v1alpha1.ModeEvict)),
	Entry("accepts the gap of Recreate under Restart", deployment("v"), restarts(), mode(v1alpha1.ModeRestart), edit(recreate)),
	Entry("is Evict's beside Report", deployment("vv"), evicts("web-0"), mode(v1alpha1.ModeEvict), require("other", v1alpha1.ModeReport)),
	Entry("is Restart's beside Evict", deployment("vv"), restarts(), mode(v1alpha1.ModeEvict), require("other", v1alpha1.ModeRestart)),
	Entry("is Auto's beside Evict", deployment("v"), restarts(), mode(v1alpha1.ModeEvict), require("other", v1alpha1.ModeAuto)),
	Entry("is Auto's beside Restart", deployment("vv"), evicts("web-0"), mode(v1alpha1.ModeRestart), require("other", v1alpha1.ModeAuto)),
	Entry("goes round a protected pod", deployment("vv"), evicts("web-1"), annotated(0, v1alpha1.AnnotationDoNotHeal, "true")),
	Entry("takes quantities by their value", deployment("vv"), evicts("web-0"),
		owner(func(d *appsv1.Deployment) {
			d.Spec.Template.Spec.Overhead = corev1.ResourceList{"memory": resource.MustParse("1Gi")}
		}),
		owner(func(s *appsv1.ReplicaSet) {
			s.Spec.Template.Spec.Overhead = corev1.ResourceList{"memory": resource.MustParse("1073741824")}
		})),
)

var _ = DescribeTable("The risk", func(s *scene, risk model.Risk, edits ...edit) { Expect(s.decide(edits...).Risk).To(Equal(risk)) },
	Entry("of an eviction among replicas is least", deployment("vv"), model.RiskSparePod),
	Entry("of a lone replica's eviction is more", deployment("v"), model.RiskOnlyPod, mode(v1alpha1.ModeEvict)),
	Entry("of a restart is most", deployment("vv"), model.RiskAllPods, budget("web", 2)),
	Entry("is the same while it waits for its turn", deployment("vv"), model.RiskAllPods, budget("web", 2), limit(func(l *model.Limit) { l.Slot = false })),
	Entry("of a workload that is left alone is that of an eviction", deployment("v"), model.RiskOnlyPod, mode(v1alpha1.ModeReport)),
)

func failedAt(ago time.Duration) edit {
	return func(s *scene) {
		evicted(0, 0)(s)
		attempt(func(a *v1alpha1.HealingAttempt) {
			a.Outcome, a.Message, a.FinishedAt = v1alpha1.OutcomeFailed, "It broke.", new(metav1.NewTime(start.Add(-ago)))
		})(s)
		s.record.Failures, s.record.NotBefore = 1, new(metav1.NewTime(start.Add(time.Minute-ago)))
	}
}

func oldRevision(s *scene) {
	owner(func(set *appsv1.StatefulSet) {
		set.Status = appsv1.StatefulSetStatus{CurrentRevision: "old", UpdateRevision: "new", CurrentReplicas: *set.Spec.Replicas}
	})(s)
}

var _ = DescribeTable("A reason not to act", decides,
	Entry("ReportOnly", deployment("vv"), held(v1alpha1.ReasonReportOnly, "only reports"), mode(v1alpha1.ModeReport)),
	Entry("NoController for a bare pod", newScene(model.KindPod, "v"), held(v1alpha1.ReasonNoController, "no controller")),
	Entry("NoController on a tainted node", newScene(model.KindDaemonSet, "vs"), held(v1alpha1.ReasonNoController, "taint of node node-0"),
		onNode(0, func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		})),
	Entry("UnknownController", newScene(model.KindPod, "v"), held(v1alpha1.ReasonUnknownController, "Kafka"),
		onPod(0, func(pod *corev1.Pod) {
			pod.OwnerReferences = ownedBy(schema.GroupKind{Group: "example.com", Kind: "Kafka"}, "web")
		})),
	Entry("JobPod", newScene(model.KindJob, "v"), held(v1alpha1.ReasonJobPod, "Job web")),

	Entry("Protected by True", deployment("vs"), held(v1alpha1.ReasonProtected, "Pod web-0"), annotated(0, v1alpha1.AnnotationDoNotHeal, "True")),
	Entry("Protected by a value that is not understood", deployment("vs"), held(v1alpha1.ReasonProtected, "Deployment web"),
		owner(func(d *appsv1.Deployment) { d.Labels = map[string]string{v1alpha1.AnnotationDoNotHeal: "168h"} })),
	Entry("Protected until a time", deployment("vs"), And(held(v1alpha1.ReasonProtected, "Namespace shop"), again(time.Hour)),
		edit(func(s *scene) {
			s.namespace.Annotations = map[string]string{v1alpha1.AnnotationDoNotHeal: start.Add(time.Hour).Format(time.RFC3339)}
		})),
	Entry("not Protected after that time", deployment("vs"), evicts("web-0"), annotated(0, v1alpha1.AnnotationDoNotHeal, start.Format(time.RFC3339))),
	Entry("not Protected by False", deployment("vs"), evicts("web-0"), annotated(0, v1alpha1.AnnotationDoNotHeal, "False")),
	Entry("Protected by a Rollout's own annotation", newScene(rollout, "vv"), held(v1alpha1.ReasonProtected, "Rollout web"), edit(func(s *scene) { s.OwnerOrders = &model.Orders{Hold: model.HoldForever} })),
	Entry("Protected while a Rollout cannot be read", newScene(rollout, "vv"), held(v1alpha1.ReasonProtected, "no route"), edit(func(s *scene) { s.OwnerUnread = "no route" })),
	Entry("Protected from the cluster autoscaler", deployment("vs"), held(v1alpha1.ReasonProtected, "safe-to-evict"), annotated(0, "cluster-autoscaler.kubernetes.io/safe-to-evict", "false")),
	Entry("Protected from the descheduler", deployment("vs"), held(v1alpha1.ReasonProtected, "prefer-no-eviction"), annotated(0, "descheduler.alpha.kubernetes.io/prefer-no-eviction", "")),
	Entry("Protected from Karpenter for a while", deployment("vs"), And(held(v1alpha1.ReasonProtected, "do-not-disrupt"), again(30*time.Second)), annotated(0, "karpenter.sh/do-not-disrupt", "1h30s")),
	Entry("not Protected from Karpenter after that", deployment("vs"), evicts("web-0"), annotated(0, "karpenter.sh/do-not-disrupt", "1h30s"), after(30*time.Second)),
	Entry("Forbidden where the live read is", deployment("vv"), And(held(v1alpha1.ReasonForbidden, "cannot get namespaces"), HaveField("Record.Attempts", BeEmpty())),
		edit(func(s *scene) { s.ReadError, s.ReadDenied = "cannot get namespaces", true })),
	Entry("RateLimited where it fails otherwise", deployment("vv"), held(v1alpha1.ReasonRateLimited, "too many requests"), edit(func(s *scene) { s.ReadError = "too many requests" })),
	Entry("Protected on an unreachable node", deployment("vs"), held(v1alpha1.ReasonProtected, "unreachable"),
		onNode(0, func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}
		})),
	Entry("Protected where a restart would take a protected pod along", deployment("vs"), held(v1alpha1.ReasonProtected, "Pod web-1"),
		mode(v1alpha1.ModeRestart), annotated(1, v1alpha1.AnnotationDoNotHeal, "true")),

	Entry("OptInChanged where only the pod asks", deployment("vs"), held(v1alpha1.ReasonOptInChanged, "onOptInChange"),
		owner(func(s *appsv1.ReplicaSet) { s.Spec.Template.Annotations = nil })),
	Entry("Forbidden to evict", deployment("vv"), held(v1alpha1.ReasonForbidden, "evict pods"), edit(func(s *scene) { s.Access.Evict = false })),
	Entry("Forbidden to restart", deployment("v"), held(v1alpha1.ReasonForbidden, "patch Deployment web"), edit(func(s *scene) { s.Access.Restart = false })),
	Entry("Forbidden to probe", deployment("vv"), held(v1alpha1.ReasonForbidden, "may not probe"), probe(func(r *model.ProbeResult) { r.Outcome = model.Forbidden })),

	Entry("InjectorUnavailable", deployment("vv"), held(v1alpha1.ReasonInjectorUnavailable, "would not get the sidecar"), edit(uninjected)),
	Entry("InjectorUnavailable where a container would be lost", deployment("vs"), held(v1alpha1.ReasonInjectorUnavailable, `container "other"`),
		onPod(0, func(pod *corev1.Pod) { pod.Spec.InitContainers = []corev1.Container{{Name: "other"}} })),
	Entry("RateLimited once a newer probe has been out for long", deployment("vv"), held(v1alpha1.ReasonRateLimited, "probe"), awaitsNewerProbe(false)),
	Entry("InjectorUnavailable then, if the requirement says so too", deployment("vv"), held(v1alpha1.ReasonInjectorUnavailable, "probe"), awaitsNewerProbe(false), edit(injectorIsDown)),
	Entry("RateLimited while the first probe is out for long", deployment("vv"), held(v1alpha1.ReasonRateLimited, "not answered"), probe(outFor8Seconds)),
	Entry("InjectorUnavailable then, if the requirement says so too", deployment("vv"), held(v1alpha1.ReasonInjectorUnavailable, "not answered"), probe(outFor8Seconds), edit(injectorIsDown)),
	Entry("the last reason while that probe only waits for its turn", deployment("vv"), held(v1alpha1.ReasonEvicting, ""), awaitsNewerProbe(true)),
	Entry("no reason yet while a stale probe is repeated", deployment("vv"), And(held("", ""), HaveField("ReportLater", true), HaveField("Probes", ContainElement(HaveField("NotBefore", BeTemporally(">", start.Add(-3*time.Second)))))),
		probe(func(r *model.ProbeResult) { r.Began, r.Ended = start.Add(-3*time.Second), start.Add(-3*time.Second) })),
	Entry("ReplacementRefused", deployment("vv"), held(v1alpha1.ReasonReplacementRefused, "exceeded quota"),
		probe(func(r *model.ProbeResult) { r.Outcome, r.Present, r.Detail = model.Refused, nil, "exceeded quota" })),

	Entry("BackingOff after a failure", deployment("vv"), And(held(v1alpha1.ReasonBackingOff, "It broke."), again(time.Minute)), failedAt(0)),
	Entry("not BackingOff once that has passed", deployment("vv"), evicts("web-0"), failedAt(time.Minute)),
	Entry("BackingOff for good while the last replacement is down", deployment("vvd"), held(v1alpha1.ReasonBackingOff, "No ready pod is touched"), failedAt(time.Hour)),
	Entry("BackingOff while the requirement is stopped", deployment("vv"), held(v1alpha1.ReasonBackingOff, "several workloads"),
		limit(func(l *model.Limit) { l.StoppedUntil = start.Add(time.Minute) })),

	Entry("RolloutInProgress", deployment("vv"), held(v1alpha1.ReasonRolloutInProgress, "unfinished"),
		owner(func(d *appsv1.Deployment) { d.Spec.Template.Spec.Containers[0].Image = "app:2" })),
	Entry("RolloutInProgress beside an unready pod", deployment("vvd"), held(v1alpha1.ReasonRolloutInProgress, "until all others are available")),
	Entry("RolloutInProgress beside a terminating pod", deployment("vvt"), held(v1alpha1.ReasonRolloutInProgress, "web-2 is terminating")),
	Entry("RolloutInProgress for minReadySeconds", deployment("vn"), And(held(v1alpha1.ReasonRolloutInProgress, "available"), again(15*time.Second)),
		owner(func(s *appsv1.ReplicaSet) { s.Spec.MinReadySeconds = 20 })),
	Entry("RolloutInProgress where a StatefulSet without a rollingUpdate block would bring back the old revision", statefulSet("uu"),
		held(v1alpha1.ReasonRolloutInProgress, "old revision"), edit(oldRevision),
		onPod(0, func(pod *corev1.Pod) { pod.Labels[appsv1.StatefulSetRevisionLabel] = "old" })),
	Entry("not RolloutInProgress where it has that block", statefulSet("uu"), evicts("web-0"), edit(oldRevision),
		owner(func(s *appsv1.StatefulSet) {
			s.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{}
		})),

	Entry("CannotRestart while paused", deployment("v"), held(v1alpha1.ReasonCannotRestart, "kubectl rollout resume"), owner(func(d *appsv1.Deployment) { d.Spec.Paused = true })),
	Entry("CannotRestart a StatefulSet under OnDelete", statefulSet("vv"), held(v1alpha1.ReasonCannotRestart, "remediation.mode to Evict"), mode(v1alpha1.ModeRestart),
		owner(func(s *appsv1.StatefulSet) { s.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType })),
	Entry("CannotRestart a DaemonSet under OnDelete", newScene(model.KindDaemonSet, "vv"), held(v1alpha1.ReasonCannotRestart, "OnDelete"), mode(v1alpha1.ModeRestart),
		owner(func(s *appsv1.DaemonSet) { s.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType })),
	Entry("CannotRestart below a partition", statefulSet("vv"), held(v1alpha1.ReasonCannotRestart, "Lower the partition"), mode(v1alpha1.ModeRestart),
		owner(func(s *appsv1.StatefulSet) {
			s.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: new(int32(1))}
		})),
	Entry("CannotRestart after a revert", deployment("v"), held(v1alpha1.ReasonCannotRestart, "reverted"), edit(func(s *scene) { s.record.RestartReverted = true })),

	Entry("LastReadyPod of a ReplicaSet", newScene(model.KindReplicaSet, "v"), held(v1alpha1.ReasonLastReadyPod, "Add a replica")),
	Entry("LastReadyPod under Recreate", deployment("v"), held(v1alpha1.ReasonLastReadyPod, "RollingUpdate"), edit(recreate)),
	Entry("LastReadyPod where the rollout does not surge", deployment("v"), held(v1alpha1.ReasonLastReadyPod, "maxUnavailable"), maxUnavailable(1)),

	Entry("DisruptionBudget that a rollout would break", deployment("vv"), held(v1alpha1.ReasonDisruptionBudget, "Lower the rollout's maxUnavailable"), maxUnavailable(1), budget("web", 2)),
	Entry("DisruptionBudget that a rollout would break, under Restart too", statefulSet("vv"), held(v1alpha1.ReasonDisruptionBudget, "keeps only 1 pod"), mode(v1alpha1.ModeRestart), budget("web", 2)),
	Entry("DisruptionBudget of a StatefulSet", statefulSet("vv"), held(v1alpha1.ReasonDisruptionBudget, "Only a Deployment can start a new pod first. Allow one disruption"), budget("web", 2)),
	Entry("DisruptionBudget that has only just refused", deployment("vv"), And(held(v1alpha1.ReasonDisruptionBudget, "allows no disruption"), again(4*time.Second)),
		budget("web", 2), edit(func(s *scene) { s.State = heal.State{} })),
	Entry("DisruptionBudget for two on one pod", deployment("vv"), held(v1alpha1.ReasonDisruptionBudget, "a and b"), budget("a", 0), budget("b", 0)),

	Entry("RateLimited by maxConcurrentWorkloads", deployment("vv"), held(v1alpha1.ReasonRateLimited, "maxConcurrentWorkloads (10)"), limit(func(l *model.Limit) { l.Slot = false })),
	Entry("RateLimited for the whole cluster", deployment("vv"), held(v1alpha1.ReasonRateLimited, "--max-concurrent-workloads"), limit(func(l *model.Limit) { l.ClusterFull = 10 })),
	Entry("RateLimited by maxPodsPerMinute", deployment("uuu"), And(held(v1alpha1.ReasonRateLimited, "maxPodsPerMinute (2)"), again(5*time.Second)),
		limit(func(l *model.Limit) { l.Pods, l.MoreAt = 0, start.Add(5*time.Second) })),
	Entry("not RateLimited for the pods that fit", deployment("uuu"), evicts("web-0", "web-1"), limit(func(l *model.Limit) { l.Pods = 2 })),
	Entry("RateLimited for a restart of more than fit", deployment("vvv"), held(v1alpha1.ReasonRateLimited, "maxPodsPerMinute"), mode(v1alpha1.ModeRestart), limit(func(l *model.Limit) { l.Pods = 2 })),
	Entry("not RateLimited for such a restart alone", deployment("vvv"), restarts(), mode(v1alpha1.ModeRestart), limit(func(l *model.Limit) { l.Pods, l.Idle = 2, true })),
)

func backsOff(d time.Duration) matcher {
	return HaveField("Record.NotBefore.Time", BeTemporally("==", start.Add(d)))
}

// refused has the ReplicaSet want one more pod, which our policy has refused.
func refused(s *scene) {
	owner(func(d *appsv1.Deployment) { d.Spec.Replicas = new(*d.Spec.Replicas + 1) })(s)
	owner(func(set *appsv1.ReplicaSet) {
		set.Spec.Replicas = new(int32(len(s.pods) + 1))
		set.Status.Conditions = []appsv1.ReplicaSetCondition{{
			Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue, Reason: "FailedCreate", Message: "ValidatingAdmissionPolicy 'sidecarguard-guard' denied request",
		}}
	})(s)
}

var _ = DescribeTable("An attempt", decides,
	Entry("has healed once the replacement is available, and the next follows", deployment("vn"), And(ended(v1alpha1.OutcomeHealed, ""), evicts("web-0")), evicted(1, 1)),
	Entry("is pending until then", deployment("vd"), And(held(v1alpha1.ReasonEvicting, "gone"), HaveField("Occupies", true)), evicted(1, 1)),
	Entry("fails at the progress deadline", deployment("vd"), And(ended(v1alpha1.OutcomeFailed, "did not become available"), HaveField("Short", true)), evicted(1, 1), after(10*time.Minute)),
	Entry("fails on an uninjected replacement, for a minute", deployment("vv"), And(ended(v1alpha1.OutcomeFailed, "without the sidecar"), backsOff(time.Minute), HaveField("Short", false)), evicted(1, 1)),
	Entry("fails a second time for two", deployment("vv"), backsOff(2*time.Minute), failedAt(time.Hour), evicted(1, 1)),
	Entry("does not fail on a refusal at once", deployment("v"), held(v1alpha1.ReasonEvicting, "gone"), edit(refused), edit(uninjected), evicted(1, 1)),
	Entry("holds no slot while only the old pod ends", deployment("vnt"), And(held(v1alpha1.ReasonEvicting, ""), HaveField("Occupies", false)),
		evicted(1, 1), onPod(2, func(pod *corev1.Pod) { pod.UID = "gone" })),
	Entry("does not wait for a quorum while more members are down", deployment("duu"), evicts("web-1", "web-2"),
		evicted(2, 1), attempt(func(a *v1alpha1.HealingAttempt) { a.Unready = true })),
)

var _ = It("fails an attempt whose replacement is still refused a minute later", func() {
	s := deployment("v")
	s.State = s.decide(refused, uninjected, evicted(1, 1)).State
	Expect(s.decide(after(59 * time.Second))).To(HaveField("Record.Failures", BeZero()))
	Expect(s.decide(after(time.Minute))).To(ended(v1alpha1.OutcomeFailed, "still refused"))
})

var _ = It("starts a StatefulSet's deadline only once the old pod has ended", func() {
	s := statefulSet("vt")
	leaving := s.decide(owner(func(set *appsv1.StatefulSet) { set.Spec.Replicas = new(int32(2)) }),
		evicted(1, 1), onPod(1, func(pod *corev1.Pod) { pod.UID = "gone" }), after(time.Hour))
	Expect(leaving).To(held(v1alpha1.ReasonEvicting, "gone"))
	s.State, s.pods = leaving.State, s.pods[:1]
	gone := s.decide()
	Expect(gone).To(held(v1alpha1.ReasonEvicting, "gone"))
	s.State = gone.State
	Expect(s.decide(after(time.Hour + 10*time.Minute))).To(ended(v1alpha1.OutcomeFailed, "did not become available"))
})

var _ = It("uses a probe for one disruption only", func() {
	s := deployment("uu")
	first := s.decide(limit(func(l *model.Limit) { l.Pods = 1 }))
	s.State = first.After(model.Applied{}, start).State
	Expect(s.decide()).To(HaveField("Action", BeNil()))
	Expect(s.decide(after(time.Millisecond))).To(evicts("web-0"))
})

func blocked(wake bool) matcher {
	return HaveField("Blocked", ConsistOf(And(HaveField("By", ConsistOf(guard)), HaveField("Wake", wake))))
}

var _ = It("keeps an owner blocked in an outage, and wakes it once a probe gets the sidecar", func() {
	s := deployment("s")
	outage := s.decide(refused, uninjected)
	Expect(outage).To(And(blocked(false), held(v1alpha1.ReasonInjectorUnavailable, "As soon as injection works")))
	s.State = outage.State
	Expect(s.decide(probe(func(*model.ProbeResult) {}))).To(And(blocked(true), held(v1alpha1.ReasonRetrying, "")))
})

var _ = DescribeTable("wakes an owner again once Kubernetes has had time for all that were woken", func(others int, wait time.Duration) {
	s := deployment("s")
	s.Injectors[guard] = model.Injector{Blocked: 1 + others}
	first := s.decide(refused)
	Expect(first).To(blocked(true))
	s.State = first.State
	early := s.decide(after(wait - time.Second))
	Expect(early).To(And(blocked(false), HaveField("Probes", ContainElement(HaveField("NotBefore", start.Add(wait))))))
	Expect(s.decide(after(wait))).To(blocked(true))
},
	Entry("alone", 0, 3*time.Second),
	Entry("among 200", 199, 10*time.Second),
	Entry("among any number", 10000, 30*time.Second),
)

var _ = It("takes an owner for blocked by its report, unless it has had its pods since", func() {
	reported := func(s *scene) {
		s.results = []v1alpha1.RequirementResult{{Name: guard, Reason: v1alpha1.ReasonCreationBlocked}}
	}
	scaledUp := owner(func(set *appsv1.ReplicaSet) { set.Spec.Replicas = new(int32(2)) })
	Expect(deployment("s").decide(reported, scaledUp)).To(blocked(true))
	s := deployment("s")
	s.State = s.decide(reported).State
	Expect(s.State.IsZero()).To(BeFalse())
	Expect(s.decide(scaledUp).Blocked).To(BeEmpty())
})

var _ = It("does not wake an owner again as it gains its pods", func() {
	s := deployment("")
	s.State = s.decide(refused, owner(func(set *appsv1.ReplicaSet) { set.Spec.Replicas = new(int32(3)) })).State
	s.addPod(0, 'd')
	gaining := s.decide(after(time.Second))
	Expect(gaining).To(blocked(false))
	s.State = gaining.State
	Expect(s.decide(after(4 * time.Second))).To(blocked(true))
})

var _ = It("takes an owner whose refusal names our policy for blocked, before any probe has answered", func() {
	Expect(deployment("s").decide(refused, probe(func(r *model.ProbeResult) { *r = model.ProbeResult{Began: start} }))).To(blocked(false))
})

var _ = It("keeps an owner blocked where a rule refuses the probe, names the rule, and has the owner try again", func() {
	s := deployment("s")
	first := s.decide(refused, probe(func(r *model.ProbeResult) {
		r.Outcome, r.ByRule, r.Present, r.Detail = model.Refused, true, nil, "owned-pods"
	}))
	Expect(first).To(And(blocked(false), held(v1alpha1.ReasonReplacementRefused, "owned-pods")))
	s.State = first.State
	Expect(s.decide(after(3 * time.Second))).To(blocked(true))
})

var _ = DescribeTable("where a rule refuses the probe and no policy of ours the pods, an owner is woken", func(refusal string, woken int) {
	s := deployment("s")
	s.State = s.decide(refused, owner(func(set *appsv1.ReplicaSet) { set.Status.Conditions[0].Message = refusal }), probe(func(r *model.ProbeResult) {
		r.Outcome, r.ByRule, r.Present, r.Detail = model.Refused, true, nil, `admission webhook "rule" denied the request: no`
	})).State
	Expect(s.decide(after(3 * time.Second)).Blocked).To(HaveLen(woken))
},
	Entry("if its pods met something else, which may be over", `failed calling webhook "injector"`, 1),
	Entry("not if its pods meet that rule too", `admission webhook "rule" denied the request: no`, 0),
	Entry("nor if an Event says so", `Error creating: admission webhook "rule" denied the request: no`, 0),
)

func upgraded(s *scene) {
	s.specs[guard].Remediation.OnOutdated = v1alpha1.OutdatedHeal
	s.probe = func(r *model.ProbeResult) {
		r.Present[guard]["sidecar"], r.Containers["sidecar"] = "sidecar:2", "sidecar:2"
	}
}

var _ = It("hashes images as the reports of every release have stored it", func() {
	// The first 8 bytes of the SHA-256 of "guard map[sidecar:sidecar:2]\n".
	Expect(deployment("ss").decide(upgraded)).To(HaveField("Action.Attempt.ImagesHash", "36d1de2d2d904fa7"))
})

var _ = It("tries again after a replacement got the old image, but not for ever", func() {
	s := deployment("ss")
	result := s.decide(upgraded)
	for try, wait := range []time.Duration{time.Minute, 2 * time.Minute, 24 * time.Hour} {
		Expect(result).To(evicts("web-0"), "try %d", try)
		s.record, s.pods[0].UID = result.Record, types.UID(fmt.Sprint("replacement-", try))
		result = s.decide()
		Expect(result).To(held(v1alpha1.ReasonBackingOff, "got image sidecar:1"))
		s.record, s.Now = result.Record, s.Now.Add(wait)
		result = s.decide()
	}
	Expect(result).To(held(v1alpha1.ReasonBackingOff, "3 times"))
})
