package healing

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

const (
	controllers   = "system:serviceaccount:kube-system:"
	byControllers = `request.userInfo.username.startsWith("` + controllers + `")`
	fromRegistry  = `object.spec.containers.all(c, c.image.startsWith("example.com/"))`
)

// probes has, for each injector.probe, the injector that it is meant for.
var probes = map[v1alpha1.Probe]injectorChange{v1alpha1.ProbeDryRun: servingCanaries, v1alpha1.ProbeCanary: likeDapr}

func probing(probe v1alpha1.Probe) specChange {
	return func(spec *v1alpha1.SidecarRequirementSpec) { spec.Injector.Probe = probe }
}

// awaitHouseRule waits until the rule refuses a pod that breaks every rule of this file.
func (s *scene) awaitHouseRule() {
	GinkgoHelper()
	pod := s.Pod("stranger", WithSidecar)
	pod.Spec.Containers[0].Image = "example.org/app:1"
	Eventually(s.ctx, env.DryRun).WithArguments(pod).Should(MatchError(ContainSubstring(s.houseRule())))
}

func (s *scene) nameHouseRule() types.GomegaMatcher {
	return HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring(s.houseRule()))))
}

// untilWoken is a Skip for the pods of the Deployment blocked, so that no retry of Kubernetes' own can pass for waking.
func (s *scene) untilWoken(o *injector.Object) bool {
	if o.DryRun || o.Labels[AppLabel] != "blocked" {
		return false
	}
	owner, err := env.Live(&appsv1.ReplicaSet{ObjectMeta: s.Meta(metav1.GetControllerOf(o).Name)})(s.ctx)
	return err != nil || owner.GetAnnotations()[v1alpha1.AnnotationRetryAt] == ""
}

var _ = Describe("A house rule", func() {
	creationBlocked := HaveCondition("Compliant", False, "CreationBlocked")

	for text, rule := range map[string]struct {
		impose        func(*scene)
		refusesProbes bool
		// quick is the probe under which it runs in every tier.
		quick v1alpha1.Probe
	}{
		"against ownerless pods": {func(s *scene) { s.validatingPolicy(s.everywhere(), "has(object.metadata.ownerReferences)") }, false, v1alpha1.ProbeDryRun},
		"on image registries":    {func(s *scene) { s.validatingPolicy(s.everywhere(), fromRegistry) }, false, v1alpha1.ProbeCanary},
		"against pods made by anyone but controllers, as a policy,": {
			func(s *scene) { s.validatingPolicy(s.everywhere(), byControllers) }, true, v1alpha1.ProbeDryRun,
		},
		"against pods made by anyone but controllers, as a webhook,": {func(s *scene) {
			s.validatingWebhook("pods", s.everywhere(), func(r *admissionv1.AdmissionRequest) *metav1.Status {
				if strings.HasPrefix(r.UserInfo.Username, controllers) {
					return nil
				}
				// Such messages often name the pod, and so differ for every probe.
				return &metav1.Status{Code: http.StatusForbidden, Message: "pod " + r.Name + " was not made by a controller"}
			})
		}, true, v1alpha1.ProbeCanary},
	} {
		for probe, serving := range probes {
			It(text+" hides no outage and stops no healing, under "+string(probe), slowUnless(probe == rule.quick), early, play(func(s *scene) {
				rule.impose(s)
				s.awaitHouseRule()
				history := s.run(s.Deployment("bare", 2), 2)
				webhook := s.inject(injector.Refusing, serving, func(c *injector.Config) { c.Skip = s.untilWoken })
				requirement := s.require(auto, probing(probe))
				s.create(s.Deployment("blocked", 3))

				s.eventually("deployment-bare", BeHeld("InjectorUnavailable"))
				s.holds("deployment-blocked", And(creationBlocked, BeHeld("InjectorUnavailable")))
				Eventually(s.ctx, env.Live(requirement)).Should(HaveCondition("InjectorAvailable", False, "NotInjecting"))
				if rule.refusesProbes {
					s.eventually("deployment-blocked", s.nameHouseRule())
				}

				s.turn(webhook, injector.Up)
				s.healed("deployment-blocked", 3)
				s.healed("deployment-bare", 2)
				Expect(history().LeastReady).To(BeNumerically(">=", 1))
				Eventually(s.ctx, s.canaries(requirement)).Should(BeEmpty())
			}))
		}
	}

	for probe, serving := range probes {
		for text, impose := range map[string]func(*scene){
			"on labels, everywhere": func(s *scene) { s.validatingPolicy(s.everywhere(), `"team" in object.metadata.labels`) },
			"on labels, here":       func(s *scene) { s.validatingPolicy(s.here(), `"team" in object.metadata.labels`) },
			"on the sidecar, here":  func(s *scene) { s.validatingPolicy(s.here(), `object.spec.containers.all(c, c.name != "`+Sidecar+`")`) },
		} {
			quick := (probe == v1alpha1.ProbeCanary) == strings.Contains(text, "sidecar")
			It(text+", that would refuse the replacement too, is ReplacementRefused under "+string(probe), slowUnless(quick), play(func(s *scene) {
				s.run(s.Deployment("web", 2), 2)
				impose(s)
				s.awaitHouseRule()
				s.inject(injector.Up, serving)
				s.require(evicting, probing(probe))
				s.holds(web, BeHeld("ReplacementRefused", s.houseRule()))
			}))
		}
	}

	It("that refuses the probe, and that no canary can meet, is named, and the owner stays CreationBlocked", play(func(s *scene) {
		s.validatingPolicy(s.here(), byControllers)
		s.awaitHouseRule()
		s.inject(injector.Refusing, servingCanaries)
		s.require(auto)
		s.create(s.Deployment("web", 3))
		s.holds(web, And(creationBlocked, s.nameHouseRule()))
	}))

	It("on the canary's image is met by --canary-image", Serial, play(func(s *scene) {
		const image = "example.com/approved/pause:1"
		s.run(s.Deployment("web", 2), 2)
		s.validatingPolicy(s.everywhere(), fromRegistry+` && (`+s.here()+` || object.spec.containers[0].image == "`+image+`")`)
		s.awaitHouseRule()
		s.inject(injector.Up, likeDapr)
		s.require(auto, canary)
		s.holds(web, BeHeld("ReplacementRefused", s.houseRule()))

		s.withoutController(func() {
			replica := env.Replica(s.ctx, cluster.ControllerOptions{Flags: []string{"--canary-image=" + image}})
			s.healed(web, 2)
			replica.Kill()
		})
	}))
})

// restricted meets that level of Pod Security.
func restricted(pod *corev1.PodTemplateSpec) { pod.Spec.Containers[0].SecurityContext = confined() }

func confined() *corev1.SecurityContext {
	return &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
}

var _ = Describe("A sidecar that only a canary gets", func() {
	for text, native := range map[string]bool{"a container": false, "an init container": true} {
		It("must pass the namespace's Pod Security as "+text+", or the only pod stays", slowUnless(!native), play(func(s *scene) {
			s.Label(s.ctx, "pod-security.kubernetes.io/enforce", "restricted")
			s.run(s.Deployment("web", 1, restricted), 1)
			webhook := s.inject(injector.Up, likeDapr, func(c *injector.Config) { c.Native = native })
			requirement := s.require(evicting, canary)
			s.holds(web, BeHeld("ReplacementRefused", "violates PodSecurity"))

			webhook.Update(func(c *injector.Config) { c.SecurityContext = confined() })
			// An edit brings the next probe at once.
			s.update(requirement, func() { requirement.Spec.Remediation.MaxPodsPerMinute++ })
			s.healed(web, 1)
		}))
	}

	It("must fit the namespace's quota, or the only pod stays", play(func(s *scene) {
		needing := func(amount string) PodChange {
			return func(pod *corev1.PodTemplateSpec) { pod.Spec.Containers[0].Resources.Requests = memory(amount) }
		}
		s.run(s.Deployment("web", 1, needing("10Mi")), 1)
		s.create(&corev1.ResourceQuota{ObjectMeta: s.Meta("small"), Spec: corev1.ResourceQuotaSpec{Hard: memory("100Mi")}})
		Eventually(s.ctx, env.DryRun).WithArguments(s.Pod("large", needing("1Gi"))).Should(MatchError(ContainSubstring("exceeded quota")))
		s.inject(injector.Up, likeDapr, func(c *injector.Config) { c.Resources.Requests = memory("1Gi") })
		s.require(evicting, canary)
		s.holds(web, BeHeld("ReplacementRefused", "exceeded quota: small"))
	}))
})
