package healing

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func isCanary(o *injector.Object) bool { return o.Namespace == cluster.Namespace }

// canaries lists the names of a requirement's canary ReplicaSets and of their pods.
func (s *scene) canaries(requirement *v1alpha1.SidecarRequirement) func() ([]string, error) {
	return func() (names []string, err error) {
		var sets appsv1.ReplicaSetList
		var pods corev1.PodList
		key, ours := requirement.Spec.Annotation.Key, client.InNamespace(cluster.Namespace)
		if err := env.Client.List(s.ctx, &sets, ours); err != nil {
			return nil, err
		}
		err = env.Client.List(s.ctx, &pods, ours)
		for _, set := range sets.Items {
			if set.Spec.Template.Annotations[key] != "" {
				names = append(names, set.Name)
			}
		}
		for _, pod := range pods.Items {
			if pod.Annotations[key] != "" {
				names = append(names, pod.Name)
			}
		}
		return names, err
	}
}

var _ = Describe("An injector that serves only Kubernetes' controllers", func() {
	It("gives a dry run no evidence, but a canary, which never runs and is removed", play(func(s *scene) {
		s.run(s.Deployment("web", 2, Annotated("example.com/private", "tenant")), 2)
		seen := make(chan *injector.Object, 1)
		s.inject(injector.Up, likeDapr, func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool {
				if isCanary(o) {
					select {
					case seen <- o:
					default:
					}
				}
				return false
			}
		})
		requirement := s.require(auto)
		s.holds(web, BeHeld("InjectorUnavailable"))
		Expect(seen).NotTo(Receive())

		s.update(requirement, func() { canary(&requirement.Spec) })
		s.healed(web, 2)
		Expect(seen).To(Receive(And(
			HaveField("Spec.SchedulingGates", Not(BeEmpty())),
			HaveField("ObjectMeta.Annotations", Equal(map[string]string{s.Key: "true"})))))
		// A probe that began before the last pod was healed may still make one.
		Eventually(s.ctx, s.canaries(requirement)).MustPassRepeatedly(7).Should(BeEmpty())
	}))

	It("causes no disruption while it is down", play(func(s *scene) {
		s.run(s.Deployment("web", 2), 2)
		webhook := s.inject(injector.Erroring, likeDapr)
		s.require(auto, canary)
		s.holds(web, BeHeld("InjectorUnavailable"))
		s.turn(webhook, injector.Up)
		s.healed(web, 2)
	}))

	It("has its refusal of the canary quoted", play(func(s *scene) {
		s.run(s.Deployment("web", 2), 2)
		webhook := s.inject(injector.Up, likeDapr, func(c *injector.Config) {
			c.Refuse = func(*injector.Object) string { return "no app id" }
		})
		requirement := s.require(auto, canary)
		s.holds(web, BeHeld("ReplacementRefused", "canary", "no app id"))
		webhook.Update(func(c *injector.Config) { c.Refuse = nil })
		s.healed(web, 2)
		Eventually(s.ctx, s.canaries(requirement)).Should(BeEmpty())
	}))

	It("leaves no canary behind after a crash", Serial, Slow, play(func(s *scene) {
		s.run(s.Deployment("web", 2), 2)
		var requirement *v1alpha1.SidecarRequirement
		// A check of the injector would make a second canary.
		unchecked := func(spec *v1alpha1.SidecarRequirementSpec) { spec.Injector.CheckInterval = &metav1.Duration{} }
		release := s.stall(s.inject(injector.Up, likeDapr), isCanary, func() { requirement = s.declare(auto, canary, unchecked) })
		s.withoutController(func() {
			release()
			Eventually(s.ctx, s.canaries(requirement)).Should(HaveLen(2))
		})
		s.healed(web, 2)
		Eventually(s.ctx, s.canaries(requirement)).Should(BeEmpty())
	}))
})

var _ = Describe("injector.service", func() {
	It("is watched, and named by InjectorAvailable and the report", play(func(s *scene) {
		// Not this namespace, where nothing would be refused.
		service := client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: s.Name}
		named := "Service " + service.String()
		requirement := s.require(auto, warn, func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: service.Namespace, Name: service.Name}
		})
		live := env.Live(requirement)
		Eventually(s.ctx, live).Should(HaveCondition("InjectorAvailable", False, "ServiceNotFound", named))

		webhook := s.inject(injector.Up, func(c *injector.Config) { c.Service = service })
		Eventually(s.ctx, live).Should(HaveCondition("InjectorAvailable", Unknown, "NotProbed"))
		s.turn(webhook, injector.Refusing)
		Eventually(s.ctx, live).Should(HaveCondition("InjectorAvailable", False, "NotInjecting", named, "no ready endpoints"))
		Expect(s.requests().DryRuns()).To(BeEmpty(), "no workload asks, so nothing is probed")

		// A ready endpoint is no evidence.
		s.run(s.Deployment("web", 2), 2)
		s.turn(webhook, injector.Skipping)
		s.holds(web, BeHeld("InjectorUnavailable", named))

		s.turn(webhook, injector.Up)
		s.healed(web, 2)
		Eventually(s.ctx, live).Should(HaveCondition("InjectorAvailable", True, "Injecting"))
	}))
})

var _ = Describe("Ready", func() {
	It("is Pending until the policy is loaded, and says when admission is Disabled", play(func(s *scene) {
		changes, err := env.Client.Watch(s.ctx, &v1alpha1.SidecarRequirementList{}, client.MatchingFields{"metadata.name": s.Name + "-" + Sidecar})
		Expect(err).NotTo(HaveOccurred())
		defer changes.Stop()
		requirement := s.require(auto)
		Eventually(s.ctx, changes.ResultChan()).Should(Receive(HaveField("Object", HaveCondition("Ready", False, "Pending"))))

		s.update(requirement, func() { requirement.Spec.Admission.Action = v1alpha1.ActionDisabled })
		Eventually(s.ctx, env.Live(requirement)).Should(HaveCondition("Ready", True, "AdmissionDisabled"))
	}))
})
