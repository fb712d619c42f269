package heal_test

import (
	"maps"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func runsElsewhere(image string, since time.Duration) edit {
	return limit(func(l *model.Limit) {
		l.Running = []model.Running{{Requirement: guard, Images: model.Images{"sidecar": image}, Since: start.Add(-since)}}
	})
}

func trialsFull(s *scene) { limit(func(l *model.Limit) { l.TrialsFull = true })(s) }

func inSoak(s *scene) {
	attempt(func(a *v1alpha1.HealingAttempt) { a.SoakingSince = new(metav1.NewTime(start.Add(-5 * time.Second))) })(s)
}

func healedJustNow(s *scene) {
	attempt(func(a *v1alpha1.HealingAttempt) {
		a.Outcome, a.FinishedAt = v1alpha1.OutcomeHealed, new(metav1.NewTime(start))
	})(s)
}

func restarted(pod *corev1.Pod) {
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{
		RestartCount: 1, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(start)}},
	}}
}

var _ = DescribeTable("Proof by running", func(s *scene, expected matcher, edits ...edit) { decides(s, expected, append(edits, soaking)...) },
	Entry("lets an unproven workload lose one pod, as a trial", deployment("vvv"), And(evicts("web-0"), HaveField("Action.Unproven", ConsistOf(guard)))),
	Entry("holds the next until the first has soaked", deployment("vvn"), And(held(v1alpha1.ReasonSoaking, "30s"), again(26*time.Second))),
	Entry("lets it go then", deployment("vvn"), evicts("web-0"), after(26*time.Second)),
	Entry("lets up to a third go", deployment("vvvvvn"), evicts("web-0")),
	Entry("and no more", deployment("vvvvnn"), held(v1alpha1.ReasonSoaking, "")),
	Entry("waits for nothing beside a long-running pod", deployment("vsn"), evicts("web-0"), edit(trialsFull)),
	Entry("counts from a restart", deployment("vs"), held(v1alpha1.ReasonSoaking, ""), onPod(1, restarted)),
	Entry("takes no other image for proof", deployment("vs"), held(v1alpha1.ReasonSoaking, "at most 2"), edit(trialsFull),
		onPod(1, func(pod *corev1.Pod) { pod.Spec.Containers[1].Image = "sidecar:0" })),
	Entry("holds a third workload", deployment("vv"), held(v1alpha1.ReasonSoaking, "at most 2"), edit(trialsFull), runsElsewhere("sidecar:1", 5*time.Second)),
	Entry("lets it go once the sidecar has run elsewhere", deployment("vv"), And(evicts("web-0"), HaveField("Action.Unproven", BeEmpty())), edit(trialsFull), runsElsewhere("sidecar:1", time.Minute)),
	Entry("but not another image of it", deployment("vv"), held(v1alpha1.ReasonSoaking, ""), edit(trialsFull), runsElsewhere("sidecar:0", time.Minute)),
	Entry("lets those with replicas to spare try before a restart", deployment("v"), held(v1alpha1.ReasonSoaking, ""), limit(func(l *model.Limit) { l.Urgent, l.LeastRisk = true, model.RiskSparePod })),
	Entry("never holds pods that are not ready", deployment("uun"), And(evicts("web-0", "web-1"), HaveField("Trial", false)), edit(trialsFull)),

	Entry("keeps the attempt pending, as a trial", deployment("vvn"), And(held(v1alpha1.ReasonSoaking, "must now stay ready"), HaveField("Occupies", true), HaveField("Trial", true)), evicted(2, 1)),
	Entry("holds no slot for the soak under a proven requirement", deployment("vvn"), And(held(v1alpha1.ReasonSoaking, ""), HaveField("Occupies", false), HaveField("Trial", false)),
		evicted(2, 1), runsElsewhere("sidecar:1", time.Minute)),
	Entry("fails a replacement that stops being ready", deployment("vvd"), And(ended(v1alpha1.OutcomeFailed, "within the soak"), HaveField("Short", true), HaveField("Trial", true)), evicted(2, 1), edit(inSoak)),
	Entry("fails one whose sidecar restarts", deployment("vvn"), ended(v1alpha1.OutcomeFailed, "within the soak"), evicted(2, 1), edit(inSoak), onPod(2, restarted)),
	Entry("does not fail one that restarted before it was ready", deployment("vvn"), held(v1alpha1.ReasonSoaking, ""), evicted(2, 1), onPod(2, restarted)),
	Entry("fails where an earlier replacement of the third breaks", deployment("vvvvdd"), ended(v1alpha1.OutcomeFailed, "within the soak"), evicted(4, 2)),
	Entry("but not while only its own is starting", deployment("vvvvnd"), held(v1alpha1.ReasonEvicting, ""), evicted(4, 2)),
	Entry("fails an attempt that had ended, if its pod breaks within the soak", deployment("vvvvvd"), ended(v1alpha1.OutcomeFailed, "within the soak"), evicted(5, 1), edit(healedJustNow)),
	Entry("does not keep a trial for ever", deployment("vvd"), HaveField("Trial", false), evicted(2, 1), edit(healedJustNow), after(time.Hour)),
	Entry("keeps the slot through the soak after a stop", deployment("vvn"), HaveField("Occupies", true),
		evicted(2, 1), runsElsewhere("sidecar:1", time.Minute), limit(func(l *model.Limit) { l.OneAtATime = true })),
	Entry("does not yield to an outdated sidecar, which yields to it", deployment("v"), restarts(), limit(func(l *model.Limit) { l.LeastRisk = model.RiskSparePod })),
	Entry("gives the slot of a failure back when its back-off ends", deployment("vvd"), And(HaveField("Short", false), HaveField("Trial", false)), failedAt(time.Minute)),
)

func flapped(ago time.Duration) edit {
	return func(s *scene) { s.Injectors[guard] = model.Injector{FlappedAt: start.Add(-ago)} }
}

func inARow(n int) edit { return probe(func(r *model.ProbeResult) { r.InARow = n }) }

func asksInARow(n int) matcher {
	return And(HaveField("Action", BeNil()), HaveField("Probes", ContainElement(HaveField("InARow", n))))
}

var _ = DescribeTable("An injector that may fail by chance", decides,
	Entry("gets three probes before any restart", deployment("v"), asksInARow(3), inARow(2)),
	Entry("gets more for each pod that is fine", deployment("vss"), asksInARow(14), mode(v1alpha1.ModeRestart), inARow(13)),
	Entry("and then the restart", deployment("vss"), restarts(), mode(v1alpha1.ModeRestart), inARow(14)),
	Entry("gets no restart soon after it came out both ways", deployment("v"), And(held(v1alpha1.ReasonInjectorUnavailable, "steady for 1m"), again(50*time.Second)), flapped(10*time.Second)),
	Entry("gets one a minute later", deployment("v"), restarts(), flapped(time.Minute)),
	Entry("gets an eviction only after a clean run", deployment("vv"), asksInARow(3), flapped(0), inARow(2)),
	Entry("and then the eviction", deployment("vv"), evicts("web-0"), flapped(0), inARow(3)),
)

func placed(spec corev1.PodSpec) edit {
	return probe(func(r *model.ProbeResult) { r.Placement = model.PlacementOf(&spec) })
}

func cordoned(i int) edit { return onNode(i, func(n *corev1.Node) { n.Spec.Unschedulable = true }) }

func spareNode(s *scene) {
	s.nodes = append(s.nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "spare", Labels: map[string]string{corev1.LabelHostname: "spare"}}})
}

func claimed(name string, claim model.Claim, inProbe string) edit {
	return func(s *scene) {
		s.Claims = map[string]model.Claim{name: claim}
		placed(corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: inProbe}}}}})(s)
	}
}

var (
	onNodeZero = corev1.PodSpec{NodeSelector: map[string]string{corev1.LabelHostname: "node-0"}}
	hostPort   = corev1.PodSpec{Containers: []corev1.Container{{Ports: []corev1.ContainerPort{{HostPort: 53}}}}}
	apart      = corev1.PodSpec{Affinity: &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}}},
	}}}
	localVolume = model.Claim{Nodes: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{"node-1"}}},
	}}}}
)

var _ = DescribeTable("Room", decides,
	Entry("is lacking where the only fitting node is cordoned", deployment("vv"), held(v1alpha1.ReasonNoRoom, "node-0 is cordoned"), placed(onNodeZero), cordoned(0)),
	Entry("or tainted", deployment("vv"), held(v1alpha1.ReasonNoRoom, "gpu:NoSchedule"), placed(onNodeZero),
		onNode(0, func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
		})),
	Entry("is there on another node", deployment("vv"), evicts("web-0"), cordoned(0)),
	Entry("is there for a pod that tolerates the cordon", deployment("vv"), evicts("web-0"), cordoned(0), cordoned(1),
		placed(corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}})),
	Entry("does not matter to a pod that is not ready", deployment("uv"), evicts("web-0"), placed(onNodeZero), cordoned(0)),
	Entry("is lacking where the pod's own volume is on a cordoned node", statefulSet("vv"), held(v1alpha1.ReasonNoRoom, "node-1 is cordoned"), claimed("data-web-1", localVolume, "data-web-0"), cordoned(1)),
	Entry("asks for a claim that is not known", statefulSet("vv"), HaveField("Needs.Claims", ConsistOf("data-web-1")), claimed("other", localVolume, "data-web-0")),
	Entry("is lacking where a claim is being deleted", deployment("vv"), held(v1alpha1.ReasonNoRoom, "is being deleted"), claimed("data", model.Claim{Problem: "is being deleted"}, "data")),
	Entry("is lacking for a DaemonSet that surges with a host port", newScene(model.KindDaemonSet, "vv"), held(v1alpha1.ReasonNoRoom, "maxSurge"), mode(v1alpha1.ModeRestart),
		placed(corev1.PodSpec{InitContainers: hostPort.Containers}), owner(func(d *appsv1.DaemonSet) { d.Spec.UpdateStrategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(1)) })),
	Entry("is freed by the evicted pod itself", deployment("vv"), evicts("web-0"), placed(apart)),
	Entry("is lacking where siblings take all other nodes", deployment("vv"), held(v1alpha1.ReasonNoRoom, "cordoned"), placed(apart), cordoned(0)),
	Entry("is lacking for a surge with a host port", deployment("v"), held(v1alpha1.ReasonNoRoom, "host port 53"), placed(hostPort)),
	Entry("is lacking for a surge with anti-affinity", deployment("v"), held(v1alpha1.ReasonNoRoom, "anti-affinity"), placed(apart)),
	Entry("is there for that surge on a spare node", deployment("v"), restarts(), placed(apart), edit(spareNode)),
	Entry("is lacking for a surge with a claim that attaches once", deployment("v"), held(v1alpha1.ReasonNoRoom, "attaches only once"), claimed("data", model.Claim{OneNode: true}, "data"), edit(spareNode)),
)

// stuckRestart is a restart of 10 s ago, whose one new pod is the scene's last.
func stuckRestart(s *scene) {
	evicted(0, 0)(s)
	last := &s.record.Attempts[0]
	last.Action, last.Pods, last.Generation = v1alpha1.HealingRestart, nil, 2
	old := int32(len(s.pods) - 1)
	next := replicaSet("web-b", 1, ownedBy(model.KindDeployment, "web"))
	next.Spec.Template.Annotations[model.AnnotationRestartedAt] = model.Stamp(last)
	owner(func(d *appsv1.Deployment) {
		d.Generation, d.Spec.Replicas, d.Spec.Template = 2, &old, next.Spec.Template
	})(s)
	owner(func(set *appsv1.ReplicaSet) { set.Spec.Replicas = &old })(s)
	s.owners = append(s.owners, next)
	s.pods[old].OwnerReferences, s.pods[old].Annotations = ownedBy(model.KindReplicaSet, "web-b"), maps.Clone(next.Spec.Template.Annotations)
}

var _ = DescribeTable("A restart", decides,
	Entry("goes on within its deadline", deployment("vd"), And(held(v1alpha1.ReasonRestarting, ""), HaveField("TakeBack", BeNil())), edit(stuckRestart)),
	Entry("is taken back after it", deployment("vd"), And(ended(v1alpha1.OutcomeFailed, "taken back"), HaveField("TakeBack", HaveValue(BeEmpty()))), edit(stuckRestart), after(10*time.Minute)),
	Entry("is taken back where it would cost fine pods their sidecar", deployment("vssv"), And(ended(v1alpha1.OutcomeFailed, "without the sidecar"), HaveField("TakeBack", Not(BeNil()))), edit(stuckRestart)),
	Entry("is left where that would replace a pod that serves", deployment("vn"), And(ended(v1alpha1.OutcomeFailed, "did not become"), HaveField("TakeBack", BeNil())), edit(stuckRestart), after(10*time.Minute)),
	Entry("or a protected one", deployment("vssv"), HaveField("TakeBack", BeNil()), edit(stuckRestart), annotated(3, v1alpha1.AnnotationDoNotHeal, "true")),
	Entry("or any, during a pause", deployment("vssv"), HaveField("TakeBack", BeNil()), edit(stuckRestart), pause(model.HoldForever)),
	Entry("is left where no pod has one to lose", deployment("vv"), And(ended(v1alpha1.OutcomeFailed, "without the sidecar"), HaveField("TakeBack", BeNil())), edit(stuckRestart)),
)
