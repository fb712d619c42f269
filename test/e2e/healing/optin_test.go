package healing

import (
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// kubectl labels or annotates the namespace. All its keys of one verb share a managedFields entry, and so one time.
func (s *scene) kubectl(verb, pair string) {
	GinkgoHelper()
	env.MustKubectl(s.ctx, verb, "namespace", s.Name, pair)
}

// byNamespace is how a requirement and its injector follow a key that `kubectl VERB` sets to on.
func (s *scene) byNamespace(verb string) (specChange, injectorChange) {
	if verb == "annotate" {
		return func(spec *v1alpha1.SidecarRequirementSpec) { spec.Annotation.InheritFromNamespace = true },
			func(c *injector.Config) { c.InheritFromNamespace = true }
	}
	selecting := func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Annotation, spec.NamespaceSelector = nil, &v1alpha1.LabelSelector{}
		Expect(json.Unmarshal(fmt.Appendf(nil, `{"matchLabels": {%q: "on"}}`, s.Key), spec.NamespaceSelector)).To(Succeed())
	}
	return selecting, func(c *injector.Config) {
		c.Asks = func(_ *injector.Object, ns *corev1.Namespace) bool { return ns.Labels[s.Key] == "on" }
	}
}

var _ = Describe("Another key on the namespace is no change of opt-in, where it is set by", func() {
	for verb, other := range map[string]string{"label": "sidecarguard.io/admission=disabled", "annotate": "example.com/owner=shop"} {
		for when, watched := range map[string]bool{"while the pods are held": true, "before the requirement": false} {
			It("kubectl "+verb+" "+when, slowUnless(watched == (verb == "label")), play(func(s *scene) {
				requires, injects := s.byNamespace(verb)
				s.kubectl(verb, s.Key+"=on")
				s.run(s.Deployment("web", 2, NotAsking), 2)
				webhook := s.inject(injector.Refusing, injects)
				if watched {
					s.require(auto, requires)
					s.eventually(web, BeHeld("InjectorUnavailable"))
				}
				s.nextSecond()
				s.kubectl(verb, other)
				if !watched {
					s.require(auto, requires)
				}
				s.stays(web, BeHeld("InjectorUnavailable"))
				s.turn(webhook, injector.Up)
				s.healed(web, 2)
			}))
		}
	}
})

var _ = Describe("A change of opt-in", func() {
	heals := func(s *scene, requirement *v1alpha1.SidecarRequirement) {
		s.update(requirement, func() { requirement.Spec.Remediation.OnOptInChange = v1alpha1.OptInChangeHeal })
	}

	says := BeHeld("OptInChanged", "onOptInChange to Heal")

	It("that managedFields show restarts nothing, unless it is to be healed", play(func(s *scene) {
		requires, injects := s.byNamespace("label")
		s.run(s.Deployment("web", 2, NotAsking), 2)
		s.nextSecond()
		s.kubectl("label", s.Key+"=on")
		s.inject(injector.Up, injects)
		requirement := s.require(auto, requires)
		s.holds(web, says)

		heals(s, requirement)
		s.healed(web, 2)
	}))

	for _, verb := range []string{"label", "annotate"} {
		It("by kubectl "+verb+" that managedFields hide among other keys restarts nothing, also under a new leader", Serial, slowUnless(verb == "label"), play(func(s *scene) {
			requires, injects := s.byNamespace(verb)
			s.kubectl(verb, "example.com/owner=shop")
			s.run(s.Deployment("web", 2, NotAsking), 2)
			s.inject(injector.Up, injects)
			requirement := s.require(auto, requires)
			s.nextSecond()
			s.kubectl(verb, s.Key+"=on")
			s.holds(web, says)

			s.withoutController(func() {})
			// An edit shows when the new leader is at work.
			s.update(requirement, func() { requirement.Spec.Remediation.MaxPodsPerMinute++ })
			env.AwaitReady(s.ctx, requirement)
			s.holds(web, says)
		}))
	}

	It("by an inherited annotation restarts only what came up bare after it", play(func(s *scene) {
		s.run(s.Deployment("web", 2, NotAsking), 2)
		s.nextSecond()
		s.kubectl("annotate", s.Key+"=true")
		s.run(s.Deployment("late", 2, NotAsking), 2)
		s.inject(injector.Up, func(c *injector.Config) { c.InheritFromNamespace = true })
		s.require(auto, func(spec *v1alpha1.SidecarRequirementSpec) { spec.Annotation.InheritFromNamespace = true })
		s.healed("deployment-late", 2)
		s.stays(web, BeHeld("OptInChanged"))
		Expect(s.disruptions()).To(HaveEach(HaveField("Name", HavePrefix("late-"))))
	}))

	It("to one more container, on a live pod alone, evicts nothing", play(func(s *scene) {
		s.inject(injector.Up)
		s.run(s.Deployment("web", 2), 2)
		s.require(auto, func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.RequiredContainer = v1alpha1.RequiredContainer{NamesExpression: `["sidecar"] + ("more" in object.metadata.annotations ? ["more"] : [])`}
		})
		pod := &s.pods("web")[0]
		s.update(pod, func() { annotate(pod, "more", "true") })
		s.holds(web, BeHeld("OptInChanged", "that asks to the template"))
	}))

	It("on a live pod alone evicts nothing, since its replacement would not ask", play(func(s *scene) {
		s.run(s.Deployment("web", 2, NotAsking), 2)
		s.inject(injector.Up)
		requirement := s.require(auto)
		pod := &s.pods("web")[0]
		s.update(pod, func() { annotate(pod, s.Key, "true") })
		s.holds(web, BeHeld("OptInChanged", pod.Name))

		heals(s, requirement)
		s.holds(web, BeHeld("OptInChanged", "that asks to the template"))
	}))
})
