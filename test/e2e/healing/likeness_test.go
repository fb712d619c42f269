package healing

import (
	"maps"
	"slices"
	"sync"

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

// identity is what an injector can tell of where a pod comes from.
type identity struct {
	Named        bool
	GenerateName string
	Owners       []metav1.OwnerReference
	LabelKeys    []string
}

var _ = Describe("The probe", func() {
	for probe, serving := range probes {
		It("has no name where the real pod has none, under "+string(probe), slowUnless(probe == v1alpha1.ProbeDryRun), play(func(s *scene) {
			history := s.run(s.Deployment("web", 2), 2)
			s.inject(injector.Up, serving, func(c *injector.Config) { c.Skip = func(o *injector.Object) bool { return o.Name == "" } })
			s.require(auto, probing(probe))
			s.holds(web, BeHeld("InjectorUnavailable"))
			Expect(history().LeastReady).To(Equal(2))
		}))
	}

	It("is named, owned and labelled as the real pod of each kind", play(func(s *scene) {
		var mu sync.Mutex
		seen := map[bool]map[string]identity{true: {}, false: {}}
		identities := func(dryRun bool) map[string]identity {
			mu.Lock()
			defer mu.Unlock()
			return maps.Clone(seen[dryRun])
		}
		s.inject(injector.Up, func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool {
				mu.Lock()
				defer mu.Unlock()
				// On some clusters, setting this takes rights to the owner that the controller should not have.
				o.OwnerReferences[0].BlockOwnerDeletion = nil
				seen[o.DryRun][o.Labels[AppLabel]] = identity{o.Name != "", o.GenerateName, o.OwnerReferences, slices.Sorted(maps.Keys(o.Labels))}
				return !o.DryRun
			}
		})
		workloads := []client.Object{
			s.Deployment("web", 1), s.ReplicaSet("set", 1), s.ReplicationController("old", 1), s.StatefulSet("db", 1), s.DaemonSet("agent", onOneNode),
		}
		for _, workload := range workloads {
			s.run(workload, 1)
		}
		s.require(evicting, warn)
		Eventually(s.ctx, identities).WithArguments(true).Should(HaveLen(len(workloads)))
		Expect(identities(true)).To(BeComparableTo(identities(false)))
	}))
})

var _ = Describe("A StatefulSet whose first member crashes in mid-update, under an injector that serves only the new revision,", func() {
	stuck := func(s *scene, strategy appsv1.StatefulSetUpdateStrategy) {
		set := s.StatefulSet("db", 2)
		set.Spec.UpdateStrategy = strategy
		s.run(set, 2)
		s.steer(kubelet.Behavior{CrashWithout: Sidecar})
		s.podsEventually("db", haveReady(0))
		s.update(set, func() { newImage(&set.Spec.Template) })
		Eventually(s.ctx, env.Live(set)).Should(HaveField("Status.ObservedGeneration", set.Generation))
		s.inject(injector.Up, func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool {
				return o.Spec.Containers[0].Image != set.Spec.Template.Spec.Containers[0].Image
			}
		})
	}

	It("keeps that member where it has no rollingUpdate block, since it would come back from the old one", play(func(s *scene) {
		stuck(s, appsv1.StatefulSetUpdateStrategy{Type: appsv1.RollingUpdateStatefulSetStrategyType})
		s.require(auto)
		s.holds("statefulset-db", Or(BeHeld("InjectorUnavailable"), BeHeld("RolloutInProgress")))
		Expect(s.pods("db")).To(HaveLen(2))
	}))

	It("is healed where it has that block", play(func(s *scene) {
		stuck(s, appsv1.StatefulSetUpdateStrategy{})
		s.require(auto)
		s.healed("statefulset-db", 2)
	}))
})

var _ = It("A template whose 1Gi becomes 1073741824 starts no rollout, and healing waits for none", play(func(s *scene) {
	limited := func(amount string) PodChange {
		return func(pod *corev1.PodTemplateSpec) { pod.Spec.Containers[0].Resources.Limits = memory(amount) }
	}
	deployment, set := s.Deployment("web", 2, limited("1Gi")), s.ReplicaSet("set", 2, limited("1Gi"))
	history := s.run(deployment, 2)
	s.run(set, 2)
	s.update(deployment, func() { limited("1073741824")(&deployment.Spec.Template) })
	s.update(set, func() { limited("1073741824")(&set.Spec.Template) })
	Expect(deployment.Spec.Template.Spec.Containers[0].Resources.Limits.Memory().String()).To(Equal("1073741824"))
	s.inject(injector.Up)
	s.require(auto)
	s.healed(web, 2)
	s.healed("replicaset-set", 2)
	Expect(history().Evicted).To(HaveLen(2))
}))
