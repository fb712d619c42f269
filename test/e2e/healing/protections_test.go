package healing

import (
	"encoding/json"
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
	scenario("bare pods, Jobs' pods and those of other kinds", together, func(s *scene) {
		s.run(s.Pod("bare"), 1)
		s.run(underRollout(s.Pod("owned")), 1)
		s.run(s.Job("batch"), 1)
		s.inject(injector.Up)
		s.require(auto)
		s.eventually("pod-bare", BeHeld("NoController", "create it again"))
		s.eventually("pod-owned", BeHeld("UnknownController", "Rollout"))
		s.holds("job-batch", BeHeld("JobPod", "Let it finish"))
	})

	scenario("finished and terminating pods, which do not violate", together, func(s *scene) {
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
	})

	for carrier, object := range map[string]func(*scene, *appsv1.Deployment) client.Object{
		"Namespace":  func(s *scene, _ *appsv1.Deployment) client.Object { return s.Object() },
		"Deployment": func(_ *scene, d *appsv1.Deployment) client.Object { return d },
	} {
		scenario("a "+carrier+" with do-not-heal, until that is removed", together, func(s *scene) {
			deployment := s.Deployment("web", 2)
			s.run(deployment, 2)
			marked := object(s, deployment)
			s.update(marked, func() { annotate(marked, v1alpha1.AnnotationDoNotHeal, "true") })
			s.inject(injector.Up)
			s.require(auto)
			s.holds(web, BeHeld("Protected", carrier, v1alpha1.AnnotationDoNotHeal))

			s.update(marked, func() { delete(marked.GetAnnotations(), v1alpha1.AnnotationDoNotHeal) })
			s.healed(web, 2)
		})
	}

	for _, mark := range [][2]string{{v1alpha1.AnnotationDoNotHeal, "true"}, {doNotDisrupt, "true"}, {doNotDisrupt, "1h30m"}} {
		scenario("a pod with "+mark[0]+"="+mark[1]+", but not its sibling", together, func(s *scene) {
			history := s.run(s.Deployment("web", 2), 2)
			pods := s.pods("web")
			s.update(&pods[0], func() { annotate(&pods[0], mark[0], mark[1]) })
			s.inject(injector.Up)
			s.require(auto)
			s.podsEventually("web", ContainElement(HaveContainer(Sidecar)))
			s.stays(web, BeHeld("Protected", pods[0].Name, mark[0]))
			Expect(history().Removed).To(HaveExactElements(pods[1].Name))
		})
	}

	scenario("a workload whose restart would take a protected pod along", together, func(s *scene) {
		s.run(s.Deployment("web", 2), 2)
		pod := &s.pods("web")[0]
		s.update(pod, func() {
			annotate(pod, s.Key, "false")
			annotate(pod, doNotDisrupt, "true")
		})
		s.inject(injector.Up)
		s.require(Mode("Restart"))
		s.holds(web, BeHeld("Protected", pod.Name))
	})

	scenario("a pod under Karpenter's duration only until that has passed", patiently, func(s *scene) {
		s.run(s.StatefulSet("db", 1, Annotated(doNotDisrupt, "30s")), 1)
		started := s.pods("db")[0].Status.StartTime
		s.inject(injector.Up)
		s.require(evicting)
		s.healed("statefulset-db", 1)
		Expect(s.disruptions()).To(HaveExactElements(HaveField("Time", BeTemporally(">=", started.Add(30*time.Second)))))
	})

	scenario("pods on an unreachable node, until it returns", alone, func(s *scene) {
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
	})

	scenario("a DaemonSet's pod that a new taint would keep from coming back", alone, func(s *scene) {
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
	})
})

// addNode adds a fourth node until the scenario ends.
func (s *scene) addNode(name string) *corev1.Node {
	GinkgoHelper()
	Expect(env.Kubelet.AddNode(s.ctx, name)).To(Succeed())
	s.atEnd(func() { Expect(env.Kubelet.RemoveNode(s.ctx, name)).To(Succeed()) })
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

var _ = Describe("A change of opt-in", func() {
	heals := func(s *scene, requirement *v1alpha1.SidecarRequirement) {
		s.update(requirement, func() { requirement.Spec.Remediation.OnOptInChange = v1alpha1.OptInChangeHeal })
	}

	scenario("by a namespace label restarts nothing, also under a new leader, unless it is to be healed", acrossRestart, func(s *scene) {
		s.run(s.Deployment("web", 2, NotAsking), 2)
		s.inject(injector.Up, func(c *injector.Config) {
			c.Asks = func(_ *injector.Object, ns *corev1.Namespace) bool { return ns.Labels[s.Key] == "on" }
		})
		requirement := s.require(auto, func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Annotation = nil
			spec.NamespaceSelector = &v1alpha1.LabelSelector{}
			Expect(json.Unmarshal(fmt.Appendf(nil, `{"matchLabels": {%q: "on"}}`, s.Key), spec.NamespaceSelector)).To(Succeed())
		})
		s.nextSecond()
		s.Label(s.ctx, s.Key, "on")
		says := BeHeld("OptInChanged", "onOptInChange to Heal")
		s.holds(web, says)

		// Without its report, the new leader has only the cluster's state to go by.
		s.withoutController(func() { s.deleteReport(web) })
		s.holds(web, says)

		heals(s, requirement)
		s.healed(web, 2)
	})

	scenario("by an inherited annotation restarts only what came up bare after it", together, func(s *scene) {
		s.run(s.Deployment("web", 2, NotAsking), 2)
		s.nextSecond()
		s.Annotate(s.ctx, s.Key, "true")
		s.run(s.Deployment("late", 2, NotAsking), 2)
		s.inject(injector.Up, func(c *injector.Config) { c.InheritFromNamespace = true })
		s.require(auto, func(spec *v1alpha1.SidecarRequirementSpec) { spec.Annotation.InheritFromNamespace = true })
		s.healed("deployment-late", 2)
		s.stays(web, BeHeld("OptInChanged"))
		Expect(s.disruptions()).To(HaveEach(HaveField("Name", HavePrefix("late-"))))
	})

	scenario("to one more container, on a live pod alone, evicts nothing", together, func(s *scene) {
		s.inject(injector.Up)
		s.run(s.Deployment("web", 2), 2)
		s.require(auto, func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.RequiredContainer = v1alpha1.RequiredContainer{NamesExpression: `["sidecar"] + ("more" in object.metadata.annotations ? ["more"] : [])`}
		})
		pod := &s.pods("web")[0]
		s.update(pod, func() { annotate(pod, "more", "true") })
		s.holds(web, BeHeld("OptInChanged", "into the template"))
	})

	scenario("on a live pod alone evicts nothing, since its replacement would not ask", together, func(s *scene) {
		s.run(s.Deployment("web", 2, NotAsking), 2)
		s.inject(injector.Up)
		requirement := s.require(auto)
		pod := &s.pods("web")[0]
		s.update(pod, func() { annotate(pod, s.Key, "true") })
		s.holds(web, BeHeld("OptInChanged", pod.Name))

		heals(s, requirement)
		s.holds(web, BeHeld("OptInChanged", "into the template"))
	})
})
