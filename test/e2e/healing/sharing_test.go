package healing

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// member is a StatefulSet whose pods are also those of a larger app.
func (s *scene) member(app, name string, replicas int32, owners ...metav1.OwnerReference) *appsv1.StatefulSet {
	set := s.StatefulSet(name, replicas, Labelled(AppLabel, app), Labelled("set", name))
	set.Spec.Selector.MatchLabels, set.OwnerReferences = map[string]string{"set": name}, owners
	set.Spec.VolumeClaimTemplates, set.Spec.Template.Spec.Containers[0].VolumeMounts = nil, nil
	set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
	return set
}

// operatorsObject need not exist: Kubernetes' garbage collector leaves owners of unknown kinds alone.
func operatorsObject(kind string) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "example.com/v1", Kind: kind, Name: "main", UID: uuid.NewUUID(), Controller: new(true)}
}

func (s *scene) allowOneDown(app string) *policyv1.PodDisruptionBudget {
	budget := s.Budget(app, 0)
	budget.Spec.MinAvailable, budget.Spec.MaxUnavailable = nil, new(intstr.FromInt32(1))
	s.create(budget)
	return budget
}

// groups acts as a LeaderWorkerSet's operator does. Each leader gets a StatefulSet of workers, and goes if it loses one of them.
type groups struct {
	*scene
	// workers has, by leader, those that first made its group whole.
	workers map[types.UID][]types.UID
	// least is the fewest groups that were whole at once, since it was last set.
	least atomic.Int32
}

const workersPerGroup = 2

func (s *scene) runGroups(count int32) *groups {
	g := &groups{scene: s, workers: map[types.UID][]types.UID{}}
	s.create(s.member("llm", "llm", count, operatorsObject("LeaderWorkerSet")))
	running, stop := context.WithCancel(s.ctx)
	DeferCleanup(stop)
	go wait.UntilWithContext(running, func(ctx context.Context) {
		pods, err := s.Pods("llm")(ctx)
		if err != nil {
			return
		}
		var whole int32
		for i := range pods {
			if leader := &pods[i]; leader.Labels["set"] == "llm" && leader.DeletionTimestamp == nil && g.operate(ctx, leader, pods) {
				whole++
			}
		}
		if least := g.least.Load(); whole < least {
			g.least.CompareAndSwap(least, whole)
		}
	}, 200*time.Millisecond)
	return g
}

// operate tells whether the leader's group is whole. What fails is tried again.
func (g *groups) operate(ctx context.Context, leader *corev1.Pod, pods []corev1.Pod) (whole bool) {
	name := fmt.Sprintf("%s-%.5s", leader.Name, leader.UID)
	var ready []types.UID
	for i := range pods {
		if pods[i].Labels["set"] == name && recorder.Ready(&pods[i]) {
			ready = append(ready, pods[i].UID)
		}
	}
	switch known := g.workers[leader.UID]; {
	case known != nil && !slices.Equal(known, ready):
		_ = env.Client.Delete(ctx, leader, client.Preconditions{UID: &leader.UID})
		return false
	case len(ready) == workersPerGroup:
		g.workers[leader.UID] = ready
		return recorder.Ready(leader)
	case len(ready) == 0 && recorder.Ready(leader):
		_ = env.Client.Create(ctx, g.member("llm", name, workersPerGroup, *metav1.NewControllerRef(leader, corev1.SchemeGroupVersion.WithKind("Pod"))))
	}
	return false
}

var _ = Describe("Workloads that share", func() {
	slowPods := kubelet.Behavior{StartDelay: time.Second}

	It("a budget are restarted one at a time", early, play(func(s *scene) {
		for _, name := range []string{"hot", "warm", "cold"} {
			s.create(s.member("index", name, 2))
		}
		s.AwaitPods(s.ctx, "index", 6)
		Eventually(s.ctx, env.Live(s.allowOneDown("index"))).Should(HaveField("Status.DisruptionsAllowed", BeEquivalentTo(1)))
		history := s.record("index")
		s.steer(slowPods)
		s.inject(injector.Up)
		s.require(Mode(v1alpha1.ModeRestart))
		s.podsEventually("index", HavePods(6, BeReady(), HaveContainer(Sidecar)))
		Expect(history()).To(HaveField("LeastReady", 5))
	}))

	It("an operator's object are healed one after the other, and only while the others are ready", early, play(func(s *scene) {
		owner := operatorsObject("SearchCluster")
		for _, name := range []string{"a", "b", "c"} {
			s.create(s.member("logs", name, 2, owner))
		}
		s.AwaitPods(s.ctx, "logs", 6)
		history := s.record("logs")
		s.steer(slowPods)
		s.inject(injector.Up)
		master := s.member("master", "master", 1, owner)
		mend := s.steer(kubelet.Behavior{NeverReady: true}, "master-0")
		s.create(master)
		s.podsEventually("master", HaveLen(1))
		s.require(auto)
		s.holds("statefulset-a", BeHeld("RolloutInProgress", "StatefulSet master shares SearchCluster main"))

		mend()
		s.podsEventually("logs", HavePods(6, BeReady(), HaveContainer(Sidecar)))
		Expect(history()).To(HaveField("LeastReady", 5))
	}))

	It("an owner through pods keep a whole group, as a LeaderWorkerSet needs", early, play(func(s *scene) {
		s.steer(slowPods)
		g := s.runGroups(2)
		s.AwaitPods(s.ctx, "llm", 2*(1+workersPerGroup))
		s.inject(injector.Up)
		g.least.Store(2)
		s.require(auto)
		s.podsEventually("llm", HavePods(2*(1+workersPerGroup), BeReady(), HaveContainer(Sidecar)))
		Expect(g.least.Load()).To(BeEquivalentTo(1))
	}))

	It("such an owner lose one group to a sidecar that crashes, although its report goes with it", early, play(func(s *scene) {
		s.steer(slowPods)
		g := s.runGroups(3)
		s.AwaitPods(s.ctx, "llm", 3*(1+workersPerGroup))
		s.inject(injector.Up, func(c *injector.Config) { c.Skip = func(o *injector.Object) bool { return o.Labels["set"] == "llm" } })
		s.steer(kubelet.Behavior{StartDelay: time.Second, CrashWith: Sidecar, CrashAfter: 3 * time.Second})
		g.least.Store(3)
		s.require(auto, Soak(8*time.Second), func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Selector = &v1alpha1.LabelSelector{MatchExpressions: []v1alpha1.LabelSelectorRequirement{{Key: "set", Operator: metav1.LabelSelectorOpNotIn, Values: []v1alpha1.LabelValue{"llm"}}}}
		})
		Eventually(s.ctx, s.disruptions).Should(HaveLen(1))
		Consistently(s.ctx, s.disruptions).WithTimeout(15 * time.Second).Should(HaveLen(1))
		Expect(g.least.Load()).To(BeEquivalentTo(2))
		Expect(s.reports()).To(ContainElement(BeHeld("RolloutInProgress", "LeaderWorkerSet main")))
	}))

	It("a quota lose no more pods than it has room for", early, play(func(s *scene) {
		// Only the sidecar asks for memory, and there is room for three.
		none := func(pod *corev1.PodTemplateSpec) {
			pod.Labels["fleet"], pod.Spec.Containers[0].Resources.Requests = "true", memory("0")
		}
		s.run(s.Deployment("group", 6, none), 6)
		s.budget("group", "group", 1)
		for i := range 5 {
			s.run(s.Deployment(fmt.Sprint("app-", i), 2, none), 2)
		}
		quota := &corev1.ResourceQuota{ObjectMeta: s.Meta("team"), Spec: corev1.ResourceQuotaSpec{Hard: memory("300Mi")}}
		s.create(quota)
		Eventually(s.ctx, env.Live(quota)).Should(HaveField("Status.Used", Not(BeEmpty())))
		fleet, err := recorder.Start(s.ctx, env.Clientset, s.Name, labels.Set{"fleet": "true"})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(fleet.Stop)
		s.inject(injector.Up, func(c *injector.Config) { c.Resources.Requests = memory("100Mi") })
		s.require(auto)
		Eventually(s.ctx, s.reports).Should(HaveEach(Or(BeHeld("ReplacementRefused", "team"), BeCompliant())))
		Expect(fleet.History(s.ctx)).To(And(HaveField("Removed", HaveLen(3)), HaveField("Created", HaveLen(3))))
	}))

	It("a budget whose pods Kubernetes cannot count are left alone", play(func(s *scene) {
		// It cannot tell how many pods a DaemonSet wants.
		s.run(s.DaemonSet("agent"), 3)
		Eventually(s.ctx, env.Live(s.allowOneDown("agent"))).Should(HaveField("Status.Conditions", ContainElement(HaveField("Reason", policyv1.SyncFailedReason))))
		s.inject(injector.Up)
		s.require(Mode(v1alpha1.ModeRestart))
		s.holds("daemonset-agent", BeHeld("DisruptionBudget", "cannot count", "scale subresource"))
	}))
})
