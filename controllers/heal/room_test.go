package heal_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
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
	important  = corev1.PodSpec{Priority: new(int32(1000))}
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
	Entry("is looked for pod by pod", deployment("vv"), evicts("web-1"), placed(apart), cordoned(0)),
	Entry("is there on another node", deployment("vv"), evicts("web-0"), cordoned(0)),
	Entry("is there for a pod that tolerates the cordon", deployment("vv"), evicts("web-0"), cordoned(0), cordoned(1),
		placed(corev1.PodSpec{Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}})),
	Entry("does not matter to a pod that is not ready", deployment("uv"), evicts("web-0"), placed(onNodeZero), cordoned(0)),
	Entry("is lacking where the pod's own volume is on a cordoned node", statefulSet("sv"), held(v1alpha1.ReasonNoRoom, "node-1 is cordoned"), claimed("data-web-1", localVolume, "data-web-0"), cordoned(1)),
	Entry("asks for a claim that is not known", statefulSet("vv"), HaveField("Needs.Claims", ConsistOf("data-web-1")), claimed("other", localVolume, "data-web-0")),
	Entry("is lacking where a claim is being deleted", deployment("vv"), held(v1alpha1.ReasonNoRoom, "is being deleted"), claimed("data", model.Claim{Problem: "is being deleted"}, "data")),
	Entry("is lacking for a DaemonSet that surges with a host port", newScene(model.KindDaemonSet, "vv"), held(v1alpha1.ReasonNoRoom, "maxSurge"), mode(v1alpha1.ModeRestart),
		placed(corev1.PodSpec{InitContainers: hostPort.Containers}), owner(func(d *appsv1.DaemonSet) { d.Spec.UpdateStrategy.RollingUpdate.MaxSurge = new(intstr.FromInt32(1)) })),
	Entry("is freed by the evicted pod itself", deployment("vv"), evicts("web-0"), placed(apart)),
	Entry("is lacking where siblings take all other nodes", deployment("vs"), held(v1alpha1.ReasonNoRoom, "cordoned"), placed(apart), cordoned(0)),
	Entry("is lacking for a surge with a host port", deployment("v"), held(v1alpha1.ReasonNoRoom, "host port 53"), placed(hostPort)),
	Entry("is lacking for a surge with anti-affinity", deployment("v"), held(v1alpha1.ReasonNoRoom, "anti-affinity"), placed(apart)),
	Entry("is there for that surge on a spare node", deployment("v"), restarts(), placed(apart), edit(spareNode)),
	Entry("is lacking for a surge with a claim that attaches once", deployment("v"), held(v1alpha1.ReasonNoRoom, "attaches only once"), claimed("data", model.Claim{OneNode: true}, "data"), edit(spareNode)),
)

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

// requesting has the probe's pod ask for so much CPU.
func requesting(app, sidecar string, spec corev1.PodSpec) edit {
	spec.Containers = []corev1.Container{
		{Name: "app", Resources: corev1.ResourceRequirements{Requests: cpu(app)}},
		{Name: "sidecar", Resources: corev1.ResourceRequirements{Requests: cpu(sidecar)}},
	}
	return probe(func(r *model.ProbeResult) {
		r.Placement, r.Resources = model.PlacementOf(&spec), model.ResourcesOf(&corev1.Pod{Spec: spec})
	})
}

func twoCores(s *scene) {
	for _, node := range s.nodes {
		node.Status.Allocatable = cpu("2")
	}
}

// occupied puts another pod on node-0, beside the workload's own.
func occupied(amount string, priority int32) edit {
	return func(s *scene) {
		s.Occupants = map[string][]model.Occupant{"node-0": {
			{UID: "pod-0", Requests: model.ComputeOf(cpu("1"))}, {UID: "other", Priority: priority, Requests: model.ComputeOf(cpu(amount))},
		}}
	}
}

func occupants(node string, amounts ...string) edit {
	return func(s *scene) {
		s.Occupants[node] = nil
		for _, amount := range amounts {
			s.Occupants[node] = append(s.Occupants[node], model.Occupant{UID: "other", Requests: model.ComputeOf(cpu(amount)), Placement: model.PlacementOf(&corev1.PodSpec{})})
		}
	}
}

// full has each pod, of one core, beside another of 600m. Its replacement may go anywhere, and needs 1500m.
func full(s *scene) {
	requesting("1", "500m", corev1.PodSpec{})(s)
	s.Occupants = map[string][]model.Occupant{}
	for _, pod := range s.pods {
		occupants(pod.Spec.NodeName, "600m")(s)
		s.Occupants[pod.Spec.NodeName] = append(s.Occupants[pod.Spec.NodeName], model.Occupant{UID: pod.UID, Requests: model.ComputeOf(cpu("1"))})
	}
}

func fullNodes(n int) edit {
	return func(s *scene) {
		for i := range n {
			s.nodes = append(s.nodes, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("full-", i)}})
			occupants(fmt.Sprint("full-", i), "1")(s)
		}
	}
}

func added(i int, ago time.Duration) edit {
	return onNode(i, func(n *corev1.Node) { n.CreationTimestamp = metav1.NewTime(start.Add(-ago)) })
}

func nodeless(i int) edit { return onPod(i, func(p *corev1.Pod) { p.Spec.NodeName = "" }) }

func justCreated(i int) edit {
	return onPod(i, func(p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(start) })
}

func roomAtHome(s *scene) { s.Occupants["node-0"][0].Requests = model.ComputeOf(cpu("500m")) }

func daemonSet(pods string) *scene { return newScene(model.KindDaemonSet, pods) }

// crowded pins all pods to node-0, where each has 400m now and is to have 700m.
func crowded(s *scene) {
	together("400m", "300m")(s)
	requesting("400m", "300m", onNodeZero)(s)
}

// together puts all pods on node-0, and fills the others.
func together(app, sidecar string) edit {
	return func(s *scene) {
		requesting(app, sidecar, corev1.PodSpec{})(s)
		s.Occupants = map[string][]model.Occupant{}
		for _, pod := range s.pods[1:] {
			occupants(pod.Spec.NodeName, "2")(s)
		}
		for _, pod := range s.pods {
			pod.Spec.NodeName = "node-0"
			s.Occupants["node-0"] = append(s.Occupants["node-0"], model.Occupant{UID: pod.UID, Requests: model.ComputeOf(cpu(app))})
		}
	}
}

var _ = DescribeTable("A node's capacity", func(s *scene, expected matcher, edits ...edit) { decides(s, expected, append(edits, twoCores)...) },
	Entry("is taken by one pod that is tied to it at a time", deployment("vvvv"), evicts("web-0"), budget("web", 1), edit(crowded)),
	Entry("must suffice for all the pods of a restart", statefulSet("vvvv"), held(v1alpha1.ReasonNoRoom, "all the workload's pods"), mode(v1alpha1.ModeRestart), edit(crowded)),
	Entry("which then has the node to itself", statefulSet("vv"), HaveField("Action.Attempt.Shares", ConsistOf(model.AnyNode, "Node node-0")), mode(v1alpha1.ModeRestart), edit(crowded)),
	Entry("keeps a DaemonSet's pod that would outgrow it", daemonSet("vv"), held(v1alpha1.ReasonNoRoom, "too little cpu"), requesting("1800m", "500m", corev1.PodSpec{})),
	Entry("and keeps it from a restart", daemonSet("vv"), held(v1alpha1.ReasonNoRoom, "too little cpu"), mode(v1alpha1.ModeRestart), requesting("1800m", "500m", corev1.PodSpec{})),
	Entry("counts the node's other pods", daemonSet("vs"), held(v1alpha1.ReasonNoRoom, "node-0"), requesting("1", "500m", corev1.PodSpec{}), occupied("600m", 0)),
	Entry("but not the pod that goes", daemonSet("vs"), And(evicts("web-0"), HaveField("Action.Attempt.Shares", ConsistOf("Node node-0"))), requesting("1", "500m", corev1.PodSpec{}), occupied("500m", 0)),
	Entry("nor those that it can preempt", daemonSet("vs"), evicts("web-0"), requesting("1", "500m", corev1.PodSpec{}), occupied("600m", -1)),
	Entry("which ordinary pods are not", daemonSet("vs"), held(v1alpha1.ReasonNoRoom, ""), requesting("1", "500m", important), occupied("600m", 0)),
	Entry("nor while the old pod ends", deployment("vs"), held(v1alpha1.ReasonNoRoom, "would preempt"), edit(full), edit(roomAtHome), requesting("1", "500m", important)),
	Entry("not even for a surge", deployment("v"), held(v1alpha1.ReasonNoRoom, "would preempt"), requesting("1", "500m", important), occupied("0", 0)),
	Entry("unless it never preempts", daemonSet("vs"), held(v1alpha1.ReasonNoRoom, ""), requesting("1", "500m", corev1.PodSpec{PreemptionPolicy: new(corev1.PreemptNever)}), occupied("600m", -1)),
	Entry("is not forecast for a surge, which is taken back if it stalls", deployment("v"), restarts(), requesting("1", "500m", onNodeZero), occupied("0", 0)),
	Entry("holds up no pod on another node", daemonSet("vv"), evicts("web-1"), requesting("1", "500m", corev1.PodSpec{}), occupied("600m", 0)),
	Entry("keeps a pod that selects its node by name", deployment("vs"), held(v1alpha1.ReasonNoRoom, "too little cpu"), requesting("1", "500m", onNodeZero), occupied("600m", 0)),
	Entry("keeps a pod whose volume is on it", deployment("sv"), held(v1alpha1.ReasonNoRoom, "too little cpu"), claimed("data", localVolume, "data"),
		requesting("2", "1", corev1.PodSpec{Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}})),
	Entry("keeps a pod that no node has room for", statefulSet("vs"), held(v1alpha1.ReasonNoRoom, "Add a node"), edit(full)),
	Entry("and one that is still starting", deployment("u"), held(v1alpha1.ReasonNoRoom, "too little cpu"), edit(full), justCreated(0)),
	Entry("or still waits for a node", deployment("u"), held(v1alpha1.ReasonNoRoom, "waits for a node"), edit(full), justCreated(0), nodeless(0), occupants("node-0", "1")),
	Entry("of which as many go as have room", deployment("uuu"), evicts("web-0"), edit(spareNode), edit(full), occupants("spare"),
		justCreated(0), justCreated(1), justCreated(2), nodeless(0), nodeless(1), nodeless(2), occupants("node-0", "2"), occupants("node-1", "2"), occupants("node-2", "2")),
	Entry("but not one that has failed", deployment("u"), evicts("web-0"), edit(full), justCreated(0),
		onPod(0, func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", RestartCount: 1}}
		})),
	Entry("nor one that is past its deadline", deployment("uu"), evicts("web-1"), edit(full), justCreated(0)),
	Entry("lets starting pods go together where there is plenty", deployment("uu"), evicts("web-0", "web-1"), requesting("100m", "100m", corev1.PodSpec{}), justCreated(0), justCreated(1)),
	Entry("also under Evict", deployment("vs"), held(v1alpha1.ReasonNoRoom, "too little cpu"), mode(v1alpha1.ModeEvict), edit(full)),
	Entry("and from a restart that takes it first", statefulSet("vs"), held(v1alpha1.ReasonNoRoom, "too little cpu"), mode(v1alpha1.ModeRestart), edit(full)),
	Entry("or from a rollout that may", deployment("vs"), held(v1alpha1.ReasonNoRoom, "too little cpu"), maxUnavailable(1), edit(full)),
	Entry("is left to an autoscaler by a rollout that keeps all pods", deployment("vs"), restarts(), edit(full)),
	Entry("is looked up on the pod's own node first", statefulSet("vs"), HaveField("Needs.Nodes", ConsistOf("node-0")), requesting("1", "500m", corev1.PodSpec{})),
	Entry("and then on the next", statefulSet("vs"), HaveField("Needs.Nodes", ConsistOf("node-1")), requesting("1", "500m", corev1.PodSpec{}), occupied("600m", 0)),
	Entry("is found on another node, whose last room nobody else may count on", statefulSet("vs"), And(evicts("web-0"), HaveField("Action.Attempt.Shares", ConsistOf("Node spare"))),
		edit(spareNode), edit(full), occupants("spare")),
	Entry("is there for one of a restart's pods only", statefulSet("vv"), held(v1alpha1.ReasonNoRoom, "too little cpu"), mode(v1alpha1.ModeRestart), edit(spareNode), edit(full), occupants("spare")),
	Entry("counts a pod that a restart moves only where it goes", statefulSet("vv"), restarts(), mode(v1alpha1.ModeRestart), edit(spareNode), together("1", "500m"), occupants("spare")),
	Entry("is counted for all the pods that go at once", deployment("vvvvvvvv"), HaveField("Action.Attempt.Pods", HaveLen(6)), budget("web", 1), together("160m", "120m")),
	Entry("is left to an autoscaler only once", deployment("vs"), held(v1alpha1.ReasonNoRoom, "Add a node"), edit(full), edit(func(s *scene) { s.record.Failures = 1 })),
	Entry("is looked for on the newest nodes, and then no more", statefulSet("vs"), held(v1alpha1.ReasonNoRoom, "32 newest"), edit(full), fullNodes(40)),
	Entry("so a node that is added is found", statefulSet("vs"), HaveField("Needs.Nodes", HaveExactElements(model.NoNode, "spare")), edit(full), fullNodes(40), edit(spareNode), added(42, 0)),
	Entry("which is left to Pending pods at first", statefulSet("vs"), held(v1alpha1.ReasonNoRoom, ""), edit(spareNode), added(2, 0), edit(full), occupants("spare"), occupants(model.NoNode, "1")),
	Entry("as is the pod's own", daemonSet("vs"), held(v1alpha1.ReasonNoRoom, "just become schedulable"), added(0, 0), edit(full), occupants("node-0"), occupants(model.NoNode, "1")),
	Entry("but only until the scheduler has tried them", statefulSet("vs"), evicts("web-0"), edit(spareNode), added(2, 11*time.Second), edit(full), occupants("spare"), occupants(model.NoNode, "1")),
	Entry("and only if there are any", statefulSet("vs"), evicts("web-0"), edit(spareNode), added(2, 0), edit(full), occupants("spare"), occupants(model.NoNode)),
	Entry("is shared with nobody where there is plenty", statefulSet("vs"), And(evicts("web-0"), HaveField("Action.Attempt.Shares", BeEmpty())),
		requesting("100m", "100m", corev1.PodSpec{}), occupied("0", 0)),
	Entry("goes first to a Pending pod that waits for just that room", statefulSet("vs"), held(v1alpha1.ReasonNoRoom, "Pending pods"), edit(full), edit(roomAtHome), occupants(model.NoNode, "1")),
	Entry("but not to one that is too large for it", statefulSet("vs"), evicts("web-0"), edit(full), edit(roomAtHome), occupants(model.NoNode, "1800m")),
	Entry("nor to one that selects other nodes", statefulSet("vs"), evicts("web-0"), edit(full), edit(roomAtHome), occupants(model.NoNode, "1"),
		edit(func(s *scene) {
			s.Occupants[model.NoNode][0].Placement = model.PlacementOf(&corev1.PodSpec{NodeSelector: map[string]string{"gpu": "true"}})
		})),
	Entry("nor to one that something else keeps off the node", statefulSet("vs"), evicts("web-0"), edit(full), edit(roomAtHome), occupants(model.NoNode, "400m")),
)

// spreadBy gives the pods a constraint over nodes, and the scene's own pods as their neighbours.
func spreadBy(change func(*corev1.TopologySpreadConstraint)) edit {
	constraint := corev1.TopologySpreadConstraint{
		MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
	}
	if change != nil {
		change(&constraint)
	}
	return func(s *scene) {
		placed(corev1.PodSpec{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{constraint}})(s)
		for _, pod := range s.pods {
			s.Neighbours = append(s.Neighbours, model.NewPod(pod))
		}
	}
}

var _ = DescribeTable("A topology spread", decides,
	Entry("keeps the pod of a cordoned domain", deployment("vss"), held(v1alpha1.ReasonNoRoom, "node-0 is cordoned"), spreadBy(nil), cordoned(0)),
	Entry("lets the others go", deployment("vvv"), evicts("web-1"), spreadBy(nil), cordoned(0)),
	Entry("holds a restart", deployment("vvv"), held(v1alpha1.ReasonNoRoom, "web-2"), mode(v1alpha1.ModeRestart), spreadBy(nil), cordoned(2)),
	Entry("holds a surge that only a cordoned domain could take", deployment("v"), held(v1alpha1.ReasonNoRoom, "topology spread"), edit(spareNode), spreadBy(nil), cordoned(1)),
	Entry("but not one that is spread by revision", deployment("v"), restarts(), edit(spareNode), cordoned(1),
		spreadBy(func(c *corev1.TopologySpreadConstraint) {
			c.MatchLabelKeys = []string{appsv1.DefaultDeploymentUniqueLabelKey}
		})),
	Entry("allows its maxSkew", deployment("vss"), evicts("web-0"), spreadBy(func(c *corev1.TopologySpreadConstraint) { c.MaxSkew = 2 }), cordoned(0)),
	Entry("may leave tainted domains out", deployment("vss"), evicts("web-0"), cordoned(0),
		spreadBy(func(c *corev1.TopologySpreadConstraint) { c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) })),
	Entry("counts other workloads' pods", deployment("vss"), evicts("web-0"), spreadBy(nil), cordoned(0),
		edit(func(s *scene) { s.Neighbours = append(s.Neighbours, model.NewPod(s.pods[0])) })),
	Entry("holds nothing if it is only a wish", deployment("vss"), evicts("web-0"), cordoned(0),
		spreadBy(func(c *corev1.TopologySpreadConstraint) { c.WhenUnsatisfiable = corev1.ScheduleAnyway })),
	Entry("is not forecast for another scheduler, and nor is anything else", deployment("vv"), evicts("web-0"), cordoned(0), cordoned(1), placed(corev1.PodSpec{SchedulerName: "fargate-scheduler"})),
)

var _ = DescribeTable("A node's last room is kept for a replacement", func(s *scene, needed bool, edits ...edit) {
	Expect(s.decide(append(edits, evicted(0, 2))...).Placed).To(Equal(!needed))
},
	Entry("that has yet to be created", deployment("ts"), true, owner(func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(2)) }), owner(func(set *appsv1.ReplicaSet) { set.Spec.Replicas = new(int32(2)) })),
	Entry("or scheduled", deployment("tsd"), true, onPod(2, func(p *corev1.Pod) { p.Spec.NodeName = "" })),
	Entry("but not for one that has its node, ready or not", deployment("tsd"), false),
)
