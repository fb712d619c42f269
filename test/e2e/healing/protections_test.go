package healing

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

const doNotDisrupt = "karpenter.sh/do-not-disrupt"

var _ = Describe("Healing leaves alone", func() {
	It("bare pods, Jobs' pods and those of other kinds", play(func(s *scene) {
		s.run(s.Pod("bare"), 1)
		step := underRollout(s.Pod("owned"))
		step.Spec.RestartPolicy = corev1.RestartPolicyNever
		s.run(step, 1)
		s.run(s.Job("batch"), 1)
		s.inject(injector.Up)
		s.require(auto)
		s.eventually("pod-bare", BeHeld("NoController", "create it again"))
		s.eventually("pod-owned", BeHeld("UnknownController", "Rollout"))
		s.holds("job-batch", BeHeld("JobPod", "Let it finish"))
	}))

	It("finished and terminating pods, which do not violate", play(func(s *scene) {
		s.run(s.StatefulSet("db", 1), 1)
		s.run(s.Job("batch"), 1)
		s.steer(kubelet.Behavior{Finish: corev1.PodSucceeded}, s.pods("batch")[0].Name)
		s.steer(kubelet.Behavior{StopDelay: time.Hour}, "db-0")
		env.Delete(s.ctx, &s.pods("db")[0])
		s.podsEventually("batch", HavePods(1, HaveField("Status.Phase", corev1.PodSucceeded)))
		s.inject(injector.Up)
		s.require(evicting)
		s.holds("statefulset-db", BeCompliant())
		Expect(s.ReportNames(s.ctx)).To(HaveExactElements("statefulset-db"))
	}))

	for carrier, object := range map[string]func(*scene, *appsv1.Deployment) client.Object{
		"Namespace":  func(s *scene, _ *appsv1.Deployment) client.Object { return s.Object() },
		"Deployment": func(_ *scene, d *appsv1.Deployment) client.Object { return d },
	} {
		It("a "+carrier+" with do-not-heal, until that is removed", play(func(s *scene) {
			deployment := s.Deployment("web", 2)
			s.run(deployment, 2)
			marked := object(s, deployment)
			s.update(marked, func() { annotate(marked, v1alpha1.AnnotationDoNotHeal, "true") })
			s.inject(injector.Up)
			s.require(auto)
			s.holds(web, BeHeld("Protected", carrier, v1alpha1.AnnotationDoNotHeal))

			s.update(marked, func() { delete(marked.GetAnnotations(), v1alpha1.AnnotationDoNotHeal) })
			s.healed(web, 2)
		}))
	}

	for _, mark := range [][2]string{{v1alpha1.AnnotationDoNotHeal, "true"}, {doNotDisrupt, "true"}, {doNotDisrupt, "1h30m"}} {
		It("a pod with "+mark[0]+"="+mark[1]+", but not its sibling", slowUnless(mark[1] == "true"), play(func(s *scene) {
			history := s.run(s.Deployment("web", 2), 2)
			pods := s.pods("web")
			s.update(&pods[0], func() { annotate(&pods[0], mark[0], mark[1]) })
			s.inject(injector.Up)
			s.require(auto)
			s.podsEventually("web", ContainElement(HaveContainer(Sidecar)))
			s.stays(web, BeHeld("Protected", pods[0].Name, mark[0]))
			Expect(history().Removed).To(HaveExactElements(pods[1].Name))
		}))
	}

	It("workloads under any value of do-not-heal but false, or under another tool's mark against eviction", play(func(s *scene) {
		const safeToEvict = "cluster-autoscaler.kubernetes.io/safe-to-evict"
		held := [][2]string{
			{v1alpha1.AnnotationDoNotHeal, "True"}, {v1alpha1.AnnotationDoNotHeal, "yes"}, {v1alpha1.AnnotationDoNotHeal, "168h"},
			{safeToEvict, "false"}, {"descheduler.alpha.kubernetes.io/prefer-no-eviction", "true"},
		}
		for i, mark := range held {
			s.run(s.Deployment(fmt.Sprint("held", i), 1, Annotated(mark[0], mark[1])), 1)
		}
		s.run(s.Deployment("web", 1, Annotated(v1alpha1.AnnotationDoNotHeal, "false"), Annotated(safeToEvict, "true")), 1)
		s.inject(injector.Up)
		s.require(evicting)
		s.healed(web, 1)
		for i, mark := range held {
			s.eventually(fmt.Sprint("deployment-held", i), BeHeld("Protected", mark[0]))
		}
		Expect(s.disruptions()).To(HaveLen(1))
	}))

	It("pods on an unreachable node, until it returns", Serial, play(func(s *scene) {
		const node = "lost"
		s.addNode(node)
		s.run(s.DaemonSet("evicted"), 4)
		asks, requires, injects := s.second()
		s.run(s.DaemonSet("restarted", NotAsking, asks), 4)
		Expect(env.Kubelet.LoseNode(s.ctx, node)).To(Succeed())
		s.podsEventually("evicted", haveReady(3))
		s.inject(injector.Up)
		s.inject(injector.Up, injects)
		s.require(auto)
		s.require(Mode("Restart"), requires)
		s.podsEventually("evicted", haveSome(3, And(BeReady(), HaveContainer(Sidecar))))
		s.eventually("daemonset-restarted", BeHeld("Protected", "node lost", "unreachable"))
		s.stays("daemonset-evicted", BeHeld("Protected", "node lost", "unreachable"))
		Expect(s.disruptions().On("daemonsets")).To(BeEmpty())
		Expect(s.pods("evicted")).To(ContainElement(And(HaveField("Spec.NodeName", node), HaveField("ObjectMeta.DeletionTimestamp", BeNil()))))

		Expect(env.Kubelet.RecoverNode(s.ctx, node)).To(Succeed())
		s.healed("daemonset-evicted", 4)
		s.podsEventually("restarted", HavePods(4, HaveContainer(proxy)))
	}))

	It("a DaemonSet's pod that a new taint would keep from coming back", Serial, Slow, play(func(s *scene) {
		node := s.addNode("tainted")
		history := s.run(s.DaemonSet("evicted"), 4)
		asks, requires, injects := s.second()
		s.run(s.DaemonSet("restarted", NotAsking, asks), 4)
		s.update(node, func() {
			node.Spec.Taints = []corev1.Taint{{Key: "example.com/reserved", Effect: corev1.TaintEffectNoSchedule}}
		})
		s.inject(injector.Up)
		s.inject(injector.Up, injects)
		s.require(auto)
		s.require(Mode("Restart"), requires)
		s.podsEventually("evicted", haveSome(3, And(BeReady(), HaveContainer(Sidecar))))
		s.eventually("daemonset-restarted", BeHeld("NoController", "taint of node tainted"))
		s.stays("daemonset-evicted", BeHeld("NoController", "taint of node tainted"))
		Expect(s.disruptions().On("daemonsets")).To(BeEmpty())
		Expect(history().Removed).To(HaveLen(3))
	}))
})

// addNode adds a fourth node until the spec ends.
func (s *scene) addNode(name string) *corev1.Node {
	GinkgoHelper()
	Expect(env.Kubelet.AddNode(s.ctx, name)).To(Succeed())
	DeferCleanup(env.Kubelet.RemoveNode, name)
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}
