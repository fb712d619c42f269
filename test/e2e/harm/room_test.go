package harm_test

import (
	"context"
	"errors"
	"io/fs"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

const node = "node-1"

func onlyTheNode() *corev1.NodeSelector {
	return &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{
		{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}},
	}}}}
}

func bySelector(pod *corev1.PodTemplateSpec) {
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
}

func byAffinity(pod *corev1.PodTemplateSpec) {
	pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: onlyTheNode()}}
}

func withHostPort(port int32) PodChange {
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 53, HostPort: port}}
	}
}

func apart(pod *corev1.PodTemplateSpec) {
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
		{TopologyKey: corev1.LabelHostname, LabelSelector: Selector(pod.Labels[AppLabel])},
	}}}
}

func cores(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
}

func requesting(amount string) PodChange {
	return func(pod *corev1.PodTemplateSpec) { pod.Spec.Containers[0].Resources.Requests = cores(amount) }
}

// withVolume creates a claim and its volume, which the nodes given can reach, or else all.
func withVolume(ctx context.Context, ns *Namespace, name string, mode corev1.PersistentVolumeAccessMode, nodes *corev1.NodeSelector) PodChange {
	GinkgoHelper()
	size, modes := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}, []corev1.PersistentVolumeAccessMode{mode}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: ns.Name + "-" + name}, Spec: corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: modes,
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disks.example.com", VolumeHandle: ns.Name + name}},
	}}
	if nodes != nil {
		volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: nodes}
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: ns.Meta(name), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}, VolumeName: volume.Name,
	}}
	env.Create(ctx, volume, claim)
	return func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name},
		}}}
	}
}

var _ = Describe("Under the real scheduler", Ordered, ContinueOnFailure, func() {
	var ns *Namespace
	BeforeAll(func() {
		stop, err := env.StartScheduler()
		if errors.Is(err, fs.ErrNotExist) {
			Skip(env.BinDir + " lacks kube-scheduler")
		}
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(stop)
	})
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

	DescribeTable("ready pods stay while their only node", func(ctx context.Context, closing, opening []string) {
		set := ns.StatefulSet("db", 2, bySelector)
		set.Spec.VolumeClaimTemplates, set.Spec.Template.Spec.Containers[0].VolumeMounts = nil, nil
		local := withVolume(ctx, ns, "local", corev1.ReadWriteMany, onlyTheNode())
		env.Create(ctx, set, ns.Deployment("affine", 2, byAffinity), ns.Deployment("local", 2, local), ns.Deployment("free", 2))
		tied := map[string]string{"db": "statefulset-db", "affine": "deployment-affine", "local": "deployment-local"}
		for _, app := range []string{"db", "affine", "local", "free"} {
			ns.AwaitPods(ctx, app, 2)
		}
		env.MustKubectl(ctx, closing...)
		// It fails where the spec has come far enough to do so itself.
		DeferCleanup(func(ctx context.Context) { _, _ = env.Kubectl(ctx, opening...) })
		ns.Injector(ctx, injector.Up)
		requests := env.RequestsFromNow()
		env.Require(ctx, ns.Requirement(auto))

		Eventually(ctx, ns.Pods("free")).Should(HavePods(2, BeReady(), HaveContainer(Sidecar)))
		for _, report := range tied {
			Eventually(ctx, ns.Report(report)).Should(BeHeld("NoRoom", node))
		}
		Expect(requests().In(ns.Name).Writes().On("pods/eviction", "deployments", "statefulsets")).To(HaveEach(HaveField("Name", HavePrefix("free-"))))

		env.MustKubectl(ctx, opening...)
		for app := range tied {
			Eventually(ctx, ns.Pods(app)).Should(HavePods(2, BeReady(), HaveContainer(Sidecar)))
		}
	},
		Entry("is cordoned", []string{"cordon", node}, []string{"uncordon", node}),
		Entry("is tainted", Slow, []string{"taint", "node", node, "example.com/reserved:NoSchedule"}, []string{"taint", "node", node, "example.com/reserved-"}),
	)

	It("one replica that cannot run twice is not restarted, and one that can is", func(ctx context.Context) {
		single := map[string][]PodChange{
			"port":    {bySelector, withHostPort(5353)},
			"apart":   {bySelector, apart},
			"disk":    {withVolume(ctx, ns, "disk", corev1.ReadWriteOnce, nil)},
			"private": {withVolume(ctx, ns, "private", corev1.ReadWriteOncePod, nil)},
		}
		double := map[string][]PodChange{
			"port-anywhere":  {withHostPort(5354)},
			"apart-anywhere": {apart},
			"shared":         {withVolume(ctx, ns, "shared", corev1.ReadWriteMany, nil)},
		}
		for _, group := range []map[string][]PodChange{single, double} {
			for name, changes := range group {
				env.Create(ctx, ns.Deployment(name, 1, changes...))
				ns.AwaitPods(ctx, name, 1)
			}
		}
		ns.Injector(ctx, injector.Up)
		env.Require(ctx, ns.Requirement(auto))

		for name := range double {
			Eventually(ctx, ns.Pods(name)).Should(HavePods(1, BeReady(), HaveContainer(Sidecar)))
		}
		for name := range single {
			Eventually(ctx, ns.Report("deployment-"+name)).Should(BeHeld("NoRoom"))
			Expect(ns.Pods(name)(ctx)).To(HavePods(1, BeReady(), Not(HaveContainer(Sidecar))))
		}
	})

	It("a DaemonSet's pod stays where its node lacks room for the sidecar, and goes once there is", func(ctx context.Context) {
		// Each node has 64 cores.
		neighbour := ns.Pod("neighbour", NotAsking, bySelector, requesting("3"))
		env.Create(ctx, neighbour, ns.DaemonSet("edge", requesting("60")))
		DeferCleanup(func(ctx context.Context) { env.MustKubectl(ctx, "delete", "daemonsets,pods", "--all", "-n", ns.Name) })
		ns.AwaitPods(ctx, "neighbour", 1)
		ns.AwaitPods(ctx, "edge", 3)
		history := ns.Record(ctx, "edge")
		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Resources.Requests = cores("2") })
		env.Require(ctx, ns.Requirement(auto))

		Eventually(ctx, ns.Report("daemonset-edge")).Should(And(BeHeld("NoRoom", node, "too little cpu"), HaveField("Status.ViolatingPods", BeEquivalentTo(1))))
		Expect(ns.Pods("edge")(ctx)).To(HavePods(3, BeReady()))
		Expect(history(ctx)).To(HaveField("Removed", HaveLen(2)))

		env.Delete(ctx, neighbour)
		Eventually(ctx, ns.Pods("edge")).Should(HavePods(3, BeReady(), HaveContainer(Sidecar)))
	})

	It("a hard spread keeps the pod of a cordoned node, and no other", func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("api", 3, func(pod *corev1.PodTemplateSpec) {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
				{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: Selector("api")},
			}
		}))
		ns.AwaitPods(ctx, "api", 3)
		env.MustKubectl(ctx, "cordon", node)
		DeferCleanup(func(ctx context.Context) { env.MustKubectl(ctx, "uncordon", node) })
		ns.Injector(ctx, injector.Up)
		env.Require(ctx, ns.Requirement(auto))

		Eventually(ctx, ns.Report("deployment-api")).Should(And(BeHeld("NoRoom", node), HaveField("Status.ViolatingPods", BeEquivalentTo(1))))
		Consistently(ctx, ns.Pods("api")).Should(HavePods(3, BeReady()))
	})

	It("a pod stays while no node has the capacity for its sidecar, and goes once one has", func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		history := ns.Record(ctx, "web")
		webhook := ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Resources.Requests = cores("100") })
		env.Require(ctx, ns.Requirement(Mode(v1alpha1.ModeEvict)))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld("NoRoom", "too little cpu"))
		Expect(history(ctx)).To(HaveField("Removed", BeEmpty()))

		Expect(env.Kubelet.AddNode(ctx, "large", func(node *corev1.Node) { node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("128") })).To(Succeed())
		DeferCleanup(env.Kubelet.RemoveNode, "large")
		Eventually(ctx, ns.Pods("web")).Should(HavePods(1, BeReady(), HaveContainer(Sidecar)))
		Expect(webhook.Counts().Injected).To(Equal(1))
	})

	It("a pod stays where the node that is added goes to a Pending pod", Slow, func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		history := ns.Record(ctx, "web")
		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Resources.Requests = cores("100") })
		env.Require(ctx, ns.Requirement(Mode(v1alpha1.ModeEvict)))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld("NoRoom", "too little cpu"))

		// Its affinity keeps the scheduler from placing it, so that the test can do so as late as a scheduler in back-off.
		elsewhere := env.Namespace(ctx)
		batch := elsewhere.Pod("batch", requesting("100"))
		batch.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
			{TopologyKey: corev1.LabelHostname, LabelSelector: Selector("nobody")},
		}}}
		env.Create(ctx, batch)
		env.MustKubectl(ctx, "wait", "--namespace", elsewhere.Name, "pod/batch", "--for=condition=PodScheduled=false")
		Expect(env.Kubelet.AddNode(ctx, "large", func(node *corev1.Node) { node.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("128") })).To(Succeed())
		DeferCleanup(env.Kubelet.RemoveNode, "large")
		Consistently(ctx, history).WithTimeout(3 * time.Second).Should(HaveField("Removed", BeEmpty()))
		Expect(env.Client.SubResource("binding").Create(ctx, batch, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: batch.Name}, Target: corev1.ObjectReference{Name: "large"}})).To(Succeed())
		Consistently(ctx, history).WithTimeout(15 * time.Second).Should(HaveField("Removed", BeEmpty()))
	})

	It("a replacement that stays Pending has the scheduler's message in its report", func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 2))
		ns.AwaitPods(ctx, "web", 2)
		history := ns.Record(ctx, "web")
		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Resources.Requests = cores("100") })
		env.Require(ctx, ns.Requirement(auto))
		Eventually(ctx, ns.Report("deployment-web")).Should(And(
			HaveCondition("Compliant", False, "SidecarMissing", "Insufficient cpu"), HaveCondition("Healing", True, "Restarting", "Insufficient cpu")))
		Expect(history(ctx)).To(HaveField("LeastReady", 2))
	})

	It("a restart for which no node has the capacity is taken back", func(ctx context.Context) {
		deployment := ns.Deployment("large", 1, bySelector, requesting("40"))
		deadline(5)(deployment)
		env.Create(ctx, deployment)
		ns.AwaitPods(ctx, "large", 1)
		history := ns.Record(ctx, "large")
		ns.Injector(ctx, injector.Up)
		env.Require(ctx, ns.Requirement(auto))

		Eventually(ctx, history).Should(HaveField("Created", HaveLen(1)))
		Eventually(ctx, ns.Pods("large")).Should(HavePods(1, BeReady()))
		Expect(env.Live(deployment)(ctx)).To(HaveField("Spec.Template", deployment.Spec.Template))
		Eventually(ctx, ns.Report("deployment-large")).Should(HaveCondition("Healing", False))
		Consistently(ctx, history).Should(And(HaveField("LeastReady", 1), HaveField("Created", HaveLen(1))))
	})
})

// The simulated scheduler pays no heed to taints, as one that makes a node for each pod need not.
var _ = It("Pods of another scheduler are healed although no node would take them", func(ctx context.Context) {
	ns := env.Namespace(ctx)
	const taint = "eks.amazonaws.com/compute-type"
	env.MustKubectl(ctx, "taint", "nodes", "--all", taint+"=fargate:NoSchedule")
	DeferCleanup(func(ctx context.Context) { env.MustKubectl(ctx, "taint", "nodes", "--all", taint+"-") })
	env.Create(ctx, ns.Deployment("orders", 2, func(pod *corev1.PodTemplateSpec) { pod.Spec.SchedulerName = "fargate-scheduler" }))
	ns.AwaitPods(ctx, "orders", 2)
	ns.Injector(ctx, injector.Up)
	env.Require(ctx, ns.Requirement(auto))
	Eventually(ctx, ns.Pods("orders")).Should(HavePods(2, BeReady(), HaveContainer(Sidecar)))
})
