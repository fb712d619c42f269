package heal_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/heal"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// sidecarHash is that of the scenes' sidecar, as reports store it: the first 8 bytes of the SHA-256 of "map[sidecar:sidecar:1]".
const sidecarHash = "48b298ac9507d292"

func ago(d time.Duration) metav1.Time { return metav1.NewTime(start.Add(-d)) }

func slowStart(change func(*model.SlowStart)) edit {
	return limit(func(l *model.Limit) { change(&l.SlowStart) })
}

func atRiskElsewhere(pods int32) edit { return slowStart(func(s *model.SlowStart) { s.AtRisk = pods }) }

func countOf(survivors int32) v1alpha1.SurvivorCount {
	return v1alpha1.SurvivorCount{Requirement: guard, SidecarHash: sidecarHash, Since: ago(5 * time.Minute), Survivors: survivors, SurvivedAt: new(ago(time.Minute))}
}

func survivedElsewhere(survivors int32) edit {
	return slowStart(func(s *model.SlowStart) {
		s.Survivors = append(s.Survivors, model.SurvivorsOf(model.Ref{Name: "other"}, new(countOf(survivors))))
	})
}

func survivedHere(survivors int32) edit {
	return func(s *scene) { s.record.SlowStart = []v1alpha1.SurvivorCount{countOf(survivors)} }
}

// watching records an eviction whose replacement, a pod of the scene, was seen ready 5 s ago.
func watching(i int) edit {
	return func(s *scene) {
		evicted(0, 0)(s)
		healedJustNow(s)
		last := model.LastAttempt(&s.record)
		last.ReplacedPods, last.SoakingSince = 1, new(ago(5*time.Second))
		s.record.Replacements = append(s.record.Replacements, v1alpha1.Replacement{
			PodReference: v1alpha1.PodReference{Name: s.pods[i].Name, UID: s.pods[i].UID}, State: v1alpha1.ReplacementSoaking,
			Requirements: []string{guard}, DisruptedAt: last.StartedAt, SeenReadyAt: last.SoakingSince, ReadySince: last.SoakingSince.Unix(),
		})
		if s.record.SlowStart == nil {
			survivedHere(0)(s)
		}
	}
}

// decided makes a decision after so long, and stores its record.
func decided(d time.Duration) edit {
	return func(s *scene) {
		result := s.decide(soaking, after(d))
		if s.record = result.Record; result.Action != nil {
			s.record = result.After(model.Applied{}, s.Now).Record
		}
	}
}

func restarted(times int32) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{RestartCount: times}}
	}
}

func down(pod *corev1.Pod) { pod.Status.Conditions = nil }

func readyAt(d time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(start.Add(d))}}
	}
}

func succeeded(pod *corev1.Pod) { pod.UID = "next" }

func survivors(n int32) matcher {
	return HaveField("Record.SlowStart", ConsistOf(HaveField("Survivors", n)))
}

func atRisk(n int32) matcher {
	return HaveField("Record", WithTransform(func(r v1alpha1.HealingRecord) int32 { return model.AtRisk(&r, guard, start) }, Equal(n)))
}

func watches(pod string) matcher {
	return HaveField("Record.Replacements", ConsistOf(HaveField("Name", pod)))
}

func evictedFrom(pod string, nodes ...string) edit {
	return attempt(func(a *v1alpha1.HealingAttempt) { a.Pods[0].Name, a.Nodes = pod, nodes })
}

func nodeReady(i int, status corev1.ConditionStatus) edit {
	return onNode(i, func(node *corev1.Node) {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status}}
	})
}

func withSoak(s *scene, expected matcher, edits ...edit) {
	decides(s, expected, append(edits, soaking)...)
}

var (
	waitsForOwn    = held(v1alpha1.ReasonSoaking, "latest replacements")
	waitsForOthers = held(v1alpha1.ReasonSoaking, "as many pods at risk")
	stillAwaited   = And(ended(v1alpha1.OutcomePending, ""), HaveField("Record.Replacements", BeEmpty()))
	noFailure      = And(HaveField("Record.Failures", BeZero()), HaveField("Unhealthy.Message", BeEmpty()))
)

var _ = DescribeTable("Under slow start, a requirement", withSoak,
	Entry("heals a lone violator at once", deployment("ssv"), And(evicts("web-2"), atRisk(1), survivors(0))),
	Entry("restarts a lone replica at once", deployment("v"), restarts(), edit(func(s *scene) { s.State = heal.State{} })),
	Entry("has two pods at risk with no survivor", deployment("vv"), evicts("web-0"), atRiskElsewhere(1)),
	Entry("but not three, whatever has long been running", deployment("vs"), waitsForOthers, atRiskElsewhere(2)),
	Entry("has one more for each survivor", deployment("vv"), evicts("web-0"), atRiskElsewhere(4), survivedElsewhere(2), survivedHere(1)),
	Entry("and no more", deployment("vv"), waitsForOthers, atRiskElsewhere(5), survivedElsewhere(2), survivedHere(1)),
	Entry("counts no survivors of another image", deployment("vv"), waitsForOthers, atRiskElsewhere(2), survivedElsewhere(9),
		probe(func(r *model.ProbeResult) { r.Present[guard]["sidecar"] = "sidecar:2" })),
	Entry("nor those from before an outage", deployment("vv"), waitsForOthers, atRiskElsewhere(2), survivedElsewhere(9),
		edit(func(s *scene) { s.status.Outages = []v1alpha1.Outage{{Start: ago(30 * time.Second)}} })),
	Entry("nor from before one that only its pods show", deployment("vv"), waitsForOthers, atRiskElsewhere(2), survivedElsewhere(9),
		onPod(1, func(pod *corev1.Pod) { pod.CreationTimestamp = ago(30 * time.Second) })),
	Entry("nor from before a failure", deployment("vv"), waitsForOthers, atRiskElsewhere(2), survivedElsewhere(9), slowStart(func(s *model.SlowStart) { s.FailedAt = start })),
	Entry("that only its status still shows", deployment("vv"), waitsForOthers, atRiskElsewhere(2), survivedElsewhere(9), edit(func(s *scene) { s.status.HealingFailedAt = new(ago(30 * time.Second)) })),
	Entry("nor after an hour without healing", deployment("vv"), waitsForOthers, atRiskElsewhere(2), survivedElsewhere(9), after(time.Hour)),
	Entry("begins a void count again", deployment("vv"), And(evicts("web-0"), survivors(0)), survivedHere(9), after(time.Hour)),
	Entry("stakes all the pods of a restart", deployment("vvv"), waitsForOthers, mode(v1alpha1.ModeRestart), atRiskElsewhere(1), survivedElsewhere(1)),
	Entry("which survivors may cover", deployment("vvv"), restarts(), mode(v1alpha1.ModeRestart), atRiskElsewhere(1), survivedElsewhere(2)),
	Entry("or which may begin where nothing else is at risk", deployment("vvv"), And(restarts(), atRisk(3)), mode(v1alpha1.ModeRestart)),
	Entry("has restarts go last", deployment("v"), held(v1alpha1.ReasonSoaking, "restarts go last"), limit(func(l *model.Limit) { l.Urgent, l.LeastRisk = true, model.RiskSparePod })),
	Entry("gives other violators a moment to ask", deployment("v"), And(held(v1alpha1.ReasonSoaking, "restarts go last"), again(2*time.Second)),
		limit(func(l *model.Limit) { l.Contested = true }), edit(func(s *scene) { s.State = heal.State{} })),
	Entry("does not yield to an outdated sidecar, which yields to it", deployment("v"), restarts(), limit(func(l *model.Limit) { l.LeastRisk = model.RiskSparePod })),
	Entry("neither holds nor counts pods that are not ready", deployment("uuv"), And(evicts("web-0", "web-1"), atRisk(0), HaveField("Action.Stakes", BeEmpty())), atRiskElsewhere(9)),
	Entry("that only reports still has its own, where its sidecar is gained", deployment("vv"), held(v1alpha1.ReasonSoaking, "SidecarRequirement other"),
		require("other", v1alpha1.ModeReport), edit(func(s *scene) {
			s.specs["other"].Remediation.SoakSeconds, s.Limits["other"] = nil, model.Limit{SlowStart: model.SlowStart{AtRisk: 2}}
		})),
)

var _ = DescribeTable("Under slow start, a workload", withSoak,
	Entry("loses one pod at first, whatever its budget and its old pods", deployment("vvvvssss"), evicts("web-0"), budget("web", 1), survivedElsewhere(50)),
	Entry("watches the newest pod once its replacement is ready", deployment("vvsn"),
		And(ended(v1alpha1.OutcomeHealed, ""), watches("web-3"), atRisk(1), waitsForOwn, again(31*time.Second)), evicted(2, 2)),
	Entry("holds no slot for the soak", deployment("vvn"), And(waitsForOwn, HaveField("Occupies", false)), watching(2)),
	Entry("except after a stop", deployment("vvn"), HaveField("Occupies", true), watching(2), limit(func(l *model.Limit) { l.OneAtATime = true })),
	Entry("has a survivor after it, and then loses two", deployment("vvvn"), And(survivors(1), evicts("web-0", "web-1")), watching(3), budget("web", 1), after(26*time.Second)),
	Entry("has none a second sooner", deployment("vvvn"), And(survivors(0), waitsForOwn), watching(3), after(25*time.Second)),
	Entry("nor while it cannot watch", deployment("vvvn"), survivors(0), watching(3), after(time.Minute), edit(func(s *scene) { s.WatchFailing = true })),
	Entry("stakes at most half of its pods", deployment("vvvvvv"), evicts("web-0", "web-1", "web-2"), budget("web", 1), survivedHere(9)),
	Entry("counts those still in their soak", deployment("vvnn"), waitsForOwn, survivedHere(9), watching(2), watching(3)),
	Entry("goes by its own clock where the node's is ahead", deployment("vvn"), survivors(1), survivedHere(0), onPod(2, readyAt(time.Hour)), evicted(2, 1), decided(0), after(31*time.Second)),
	Entry("and where it is behind", deployment("vvs"), waitsForOwn, evicted(2, 1), decided(0), after(30*time.Second)),
	Entry("takes a scale-up for no failure", deployment("vvnd"), noFailure, watching(2)),
	Entry("nor for a survivor", deployment("vvnn"), survivors(1), watching(2), after(time.Minute)),
	Entry("takes a drained replacement for neither", deployment("vvn"), And(noFailure, survivors(0), evicts("web-0")), watching(2), onPod(2, succeeded), after(time.Minute)),
	Entry("but watches the pod that follows it", deployment("n"), And(unhealthy("web-0"), HaveField("Record.Failures", BeZero())),
		watching(0), onPod(0, succeeded), decided(0), decided(time.Second), onPod(0, down)),
	Entry("does not wait for an older pod that has gone down", deployment("vsn"), And(ended(v1alpha1.OutcomeHealed, ""), watches("web-2")), evicted(1, 2), onPod(1, down)),
	Entry("nor for another member", statefulSet("nd"), And(ended(v1alpha1.OutcomeHealed, ""), watches("web-0")), evicted(0, 2), evictedFrom("web-0")),
	Entry("but for the newest", deployment("vsd"), stillAwaited, evicted(1, 2)),
	Entry("gives up on an old pod that never ends", statefulSet("st"), ended(v1alpha1.OutcomeFailed, "web-1 is still terminating"), stuckTerminating(0), after(10*time.Minute)),
	Entry("but not in its grace period", statefulSet("st"), stillAwaited, stuckTerminating(time.Hour), after(time.Hour)),
	Entry("takes for neither a replacement whose node is lost", deployment("vvd"), And(noFailure, atRisk(0)), watching(2), nodeDeleted(2)),
	Entry("or shuts down", deployment("vvd"), And(noFailure, atRisk(0)), watching(2), nodeReady(2, corev1.ConditionFalse)),
	Entry("even after the soak, and for a while", deployment("n"), noFailure, watching(0), decided(time.Minute),
		nodeReady(0, corev1.ConditionFalse), onPod(0, down), decided(2*time.Minute), nodeReady(0, corev1.ConditionTrue)),
	Entry("takes no other member of a StatefulSet for the replacement", statefulSet("dsn"), And(stillAwaited, atRisk(1)), evicted(0, 2), evictedFrom("web-0")),
	Entry("but the one of its name", statefulSet("nsn"), watches("web-0"), evicted(0, 2), evictedFrom("web-0")),
	Entry("unless that was scaled away", statefulSet("sn"), And(ended(v1alpha1.OutcomeHealed, ""), atRisk(0)), evicted(0, 3), evictedFrom("web-2")),
	Entry("records the node of a DaemonSet's pod", newScene(model.KindDaemonSet, "sv"), HaveField("Action.Attempt.Nodes", ConsistOf("node-1"))),
	Entry("takes no pod of a new node for its replacement", newScene(model.KindDaemonSet, "dsn"), stillAwaited, evicted(0, 2), evictedFrom("gone", "node-0")),
	Entry("also while that is not scheduled", newScene(model.KindDaemonSet, "dsn"), And(stillAwaited, unhealthy("cannot be scheduled")), evicted(0, 2), evictedFrom("gone", "node-0"),
		onPod(0, unschedulable), onPod(0, func(pod *corev1.Pod) { pod.Spec.NodeName = "" })),
	Entry("but the one of its node", newScene(model.KindDaemonSet, "nsn"), watches("web-0"), evicted(0, 2), evictedFrom("gone", "node-0")),
	Entry("unless that has gone", newScene(model.KindDaemonSet, "sn"), And(ended(v1alpha1.OutcomeHealed, ""), atRisk(0)), evicted(0, 2), evictedFrom("gone", "node-9")),
	Entry("watches each pod of a restart", deployment("vn"), watches("web-1"), edit(stuckRestart)),
	Entry("goes on with an attempt that the last release left in its soak", deployment("vvn"), And(waitsForOwn, atRisk(1)), evicted(2, 1),
		attempt(func(a *v1alpha1.HealingAttempt) { a.SoakingSince = new(ago(5 * time.Second)) })),
)

func unhealthy(words string) matcher {
	return And(HaveField("Unhealthy.Message", ContainSubstring(words)), HaveField("Unhealthy.Requirements", ConsistOf(guard)))
}

func unschedulable(pod *corev1.Pod) {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/3 nodes are available"}}
}

func waiting(reason string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "sidecar", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}}}
	}
}

// killed has a pod end without being deleted, and another take its name.
func killed(i int) edit {
	return func(s *scene) { s.ended, s.pods[i].UID = append(s.ended, s.pods[i].UID), "next" }
}

// stuckTerminating records the eviction of the second of two members, whose grace period ends after so long.
func stuckTerminating(grace time.Duration) edit {
	return func(s *scene) {
		evicted(0, 2)(s)
		owner(func(set *appsv1.StatefulSet) { set.Spec.Replicas = new(int32(2)) })(s)
		s.record.Attempts[0].Pods, s.pods[1].DeletionTimestamp = []v1alpha1.PodReference{{Name: "web-1", UID: "pod-1"}}, new(ago(-grace))
	}
}

// alsoRenewed makes the last pod but one a stuck restart's too.
func alsoRenewed(s *scene) {
	pod, last := s.pods[len(s.pods)-2], s.pods[len(s.pods)-1]
	pod.OwnerReferences, pod.Annotations = last.OwnerReferences, last.Annotations
	s.record.Attempts[0].DisruptedPods = 2
}

var _ = DescribeTable("A replacement", withSoak,
	Entry("that stops being ready in its soak fails, and keeps its place for a minute", deployment("vvd"),
		And(ended(v1alpha1.OutcomeFailed, "within the soak"), unhealthy("web-2"), HaveField("Short", true), atRisk(1), again(time.Minute)), watching(2)),
	Entry("so does one that restarts", deployment("vvn"), ended(v1alpha1.OutcomeFailed, "within the soak"), watching(2), onPod(2, restarted(1))),
	Entry("and one that its node evicts", deployment("vvn"), And(ended(v1alpha1.OutcomeFailed, "ended within the soak"), unhealthy("web-2")), watching(2), killed(2)),
	Entry("even after the soak", deployment("n"), ended(v1alpha1.OutcomeFailed, "ended within 10 minutes"), watching(0), decided(time.Minute), killed(0)),
	Entry("and one that was down unseen", deployment("vvn"), ended(v1alpha1.OutcomeFailed, "within the soak"), watching(2), onPod(2, readyAt(0))),
	Entry("but not one that restarted before it was ready", deployment("vvn"), noFailure, evicted(2, 1), onPod(2, restarted(1)), decided(0)),
	Entry("that fails beside another counts as one failure", deployment("vvdd"), HaveField("Record.Failures", BeEquivalentTo(1)), watching(2),
		attempt(func(a *v1alpha1.HealingAttempt) { a.StartedAt = ago(time.Minute) }), watching(3)),
	Entry("that fails ends the count of survivors", deployment("vvd"), And(survivors(0), HaveField("Record", WithTransform(func(r v1alpha1.HealingRecord) time.Time { return model.FailedAt(&r, guard) }, Equal(start)))),
		survivedHere(9), watching(2)),
	Entry("that fails does not fail the next attempt too", deployment("vvdn"), And(ended(v1alpha1.OutcomeFailed, "web-2"), ended(v1alpha1.OutcomeHealed, "")), watching(2), evicted(2, 2)),
	Entry("doubles the back-off if it fails again", deployment("vvd"), backsOff(2*time.Minute), failedAt(time.Hour), watching(2), onPod(2, readyAt(-5*time.Second)), decided(0), onPod(2, down)),
	Entry("that comes after its attempt has failed is watched too", deployment("n"), unhealthy("web-0"),
		failedAt(time.Hour), attempt(func(a *v1alpha1.HealingAttempt) { a.ExpectedAvailable = 1 }), decided(0), onPod(0, down), after(10*time.Second)),
	Entry("that fails takes its restart back at once", deployment("vvn"), And(ended(v1alpha1.OutcomeFailed, "within the soak"), ended(v1alpha1.OutcomeFailed, "taken back"), HaveField("TakeBack", Not(BeNil()))),
		edit(stuckRestart), decided(0), onPod(2, restarted(1))),
	Entry("and keeps what it shares while that still rolls", deployment("vvn"), HaveField("Holds", true), edit(stuckRestart), decided(0), onPod(2, restarted(1))),
	Entry("also beside a new pod that serves, to save more old ones", deployment("vvnn"), HaveField("TakeBack", Not(BeNil())), edit(stuckRestart), edit(alsoRenewed), decided(0), onPod(3, down)),
	Entry("but not to save as few", deployment("vnn"), And(ended(v1alpha1.OutcomeFailed, ""), HaveField("TakeBack", BeNil())), edit(stuckRestart), edit(alsoRenewed), decided(0), onPod(2, down)),
	Entry("until that fails too", deployment("vnn"), HaveField("TakeBack", Not(BeNil())), edit(stuckRestart), edit(alsoRenewed), decided(0), onPod(2, down), decided(0), onPod(1, down)),
	Entry("ends the back-off by surviving", deployment("vvn"), noFailure, failedAt(time.Hour), watching(2), after(time.Minute)),

	Entry("that stops being ready after its soak fails after all", deployment("n"),
		And(ended(v1alpha1.OutcomeFailed, "within 10 minutes"), unhealthy("web-0"), held(v1alpha1.ReasonBackingOff, "nothing to replace")), watching(0), decided(time.Minute), onPod(0, down)),
	Entry("even if its attempt is no longer listed", deployment("n"), ended(v1alpha1.OutcomeFailed, "web-0"), watching(0), decided(time.Minute), onPod(0, down),
		attempt(func(a *v1alpha1.HealingAttempt) { a.StartedAt = ago(0) })),
	Entry("so does one that keeps restarting", deployment("n"), ended(v1alpha1.OutcomeFailed, "kept restarting"), watching(0), decided(time.Minute), onPod(0, restarted(2))),
	Entry("but not one that restarts once", deployment("n"), noFailure, watching(0), decided(time.Minute), onPod(0, restarted(1))),
	Entry("nor one that lasts 10 minutes", deployment("n"), noFailure, watching(0), decided(time.Minute), onPod(0, down), after(11*time.Minute)),
	Entry("is unhealthy for as long as that lasts", deployment("d"), unhealthy("CrashLoopBackOff"), watching(0), decided(0), onPod(0, waiting("CrashLoopBackOff")), after(24*time.Hour)),
	Entry("and so is the pod that follows it", deployment("d"), unhealthy("web-0 has taken its place"), watching(0), decided(0), onPod(0, succeeded), onPod(0, readyAt(0))),
	Entry("for one soak, however often the first has failed", deployment("d"), noFailure, watching(0), onPod(0, restarted(9)), decided(0),
		onPod(0, succeeded), onPod(0, readyAt(0)), decided(0), after(31*time.Second)),
	Entry("keeps every other ready pod while it is", deployment("vvn"), held(v1alpha1.ReasonBackingOff, "until pod web-2"), watching(2), onPod(2, down), decided(0), onPod(2, readyAt(0)), after(time.Hour)),
	Entry("is well again after another soak", deployment("d"), noFailure, watching(0), decided(0), onPod(0, readyAt(0)), decided(time.Second), after(32*time.Second)),
	Entry("but only after two, once it has failed twice", deployment("d"), And(unhealthy(""), again(63*time.Second)), watching(0), decided(0),
		onPod(0, readyAt(0)), decided(time.Second), onPod(0, readyAt(time.Second)), decided(2*time.Second), after(61*time.Second)),
	Entry("of a pod that was not ready is shown, and stops nothing", deployment("n"), And(unhealthy("web-0"), HaveField("Record.Failures", BeZero())),
		evicted(0, 1), attempt(func(a *v1alpha1.HealingAttempt) { a.Unready = true }), decided(0), onPod(0, down)),

	Entry("that cannot be scheduled has the scheduler quoted", deployment("vd"), And(held(v1alpha1.ReasonEvicting, "0/3 nodes are available"), unhealthy("cannot be scheduled")), evicted(1, 1), onPod(1, unschedulable)),
	Entry("also where it is the last", deployment("d"), And(held(v1alpha1.ReasonEvicting, "ImagePullBackOff"), unhealthy("sidecar")), evicted(0, 1), onPod(0, waiting("ImagePullBackOff"))),
	Entry("that is only starting is not unhealthy", deployment("d"), noFailure, evicted(0, 1), onPod(0, waiting("ContainerCreating"))),
	Entry("until it has left no pod ready for a minute", deployment("d"), And(held(v1alpha1.ReasonEvicting, ""), unhealthy("no replacement is ready yet")), evicted(0, 1), after(50*time.Second)),
	Entry("or else is only mentioned", deployment("sd"), And(noFailure, held(v1alpha1.ReasonEvicting, "")), evicted(0, 2), after(time.Minute)),
	Entry("until half its deadline", deployment("sd"), unhealthy("is not ready after 5m0s"), evicted(0, 2), after(5*time.Minute)),
	Entry("that waits for the old pod's place is not unhealthy", deployment("sdt"), noFailure, evicted(0, 2), onPod(1, unschedulable),
		attempt(func(a *v1alpha1.HealingAttempt) { a.RemainingViolators = 1 })),
	Entry("nor is a pod that is added after a failed one has recovered", deployment("vnd"), HaveField("Unhealthy.Message", BeEmpty()), failedAt(time.Second),
		attempt(func(a *v1alpha1.HealingAttempt) { a.ReplacedPods = 1 })),
	Entry("that never gets ready fails at its deadline", deployment("d"), unhealthy("did not become available"), evicted(0, 1), after(10*time.Minute)),
)

var _ = It("keeps a pod at risk whose eviction the watch has yet to show", func() {
	s := deployment("vv")
	evicting := s.decide(soaking).After(model.Applied{Complete: true, Count: 1}, start)
	s.State, s.record = evicting.State, evicting.Record
	Expect(s.decide(after(time.Minute))).To(And(held(v1alpha1.ReasonEvicting, "web-0"), atRisk(1)))
})

var _ = It("gives the scheduler 15 s from the old pod's end", func() {
	s := deployment("sdt")
	s.State = s.decide(evicted(1, 2), onPod(1, unschedulable)).State
	s.pods = s.pods[:2]
	ended := s.decide(after(30 * time.Second))
	Expect(ended).To(And(noFailure, again(45*time.Second)))
	s.State = ended.State
	Expect(s.decide(after(45 * time.Second))).To(unhealthy("cannot be scheduled"))
})
