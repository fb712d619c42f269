package healing

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("Evidence", func() {
	for _, outage := range injector.Outages {
		It("disrupts nothing while the injector is "+string(outage)+", and heals once it is back", slowUnless(outage == injector.Refusing || outage == injector.TimingOut), play(func(s *scene) {
			webHistory, apiHistory := s.run(s.Deployment("web", 2), 2), s.run(s.Deployment("api", 1), 1)
			webhook := s.inject(outage)
			requirement := s.require(auto, warn)

			s.eventually("deployment-api", BeHeld("InjectorUnavailable"))
			Eventually(s.ctx, env.Live(requirement)).Should(HaveCondition("InjectorAvailable", False, "NotInjecting"))
			s.holds(web, BeHeld("InjectorUnavailable", "Nothing is disrupted until"))

			s.turn(webhook, injector.Up)
			s.healed(web, 2)
			s.healed("deployment-api", 1)
			Expect(webHistory().Evicted).To(HaveLen(2))
			Expect(apiHistory().Evicted).To(BeEmpty())
			Eventually(s.ctx, env.Live(requirement)).Should(HaveCondition("InjectorAvailable", True, "Injecting"))
		}))
	}

	It("takes a webhook that fails closed for an outage, and quotes it", play(func(s *scene) {
		s.run(s.Deployment("web", 2), 2)
		webhook := s.inject(injector.Refusing, func(c *injector.Config) { c.FailurePolicy = registrationv1.Fail })
		requirement := s.require(auto)
		s.holds(web, BeHeld("InjectorUnavailable"))
		Eventually(s.ctx, env.Live(requirement)).Should(HaveCondition("InjectorAvailable", False, "NotInjecting", "failed calling webhook"))

		s.turn(webhook, injector.Up)
		s.healed(web, 2)
	}))

	It("records each eviction first, pins it to the pod, and makes it on a dry run of its own", play(func(s *scene) {
		s.run(s.StatefulSet("db", 3), 3)
		uids := map[string]string{}
		for _, pod := range s.pods("db") {
			uids[pod.Name] = string(pod.UID)
		}
		s.inject(injector.Up)
		s.require(evicting)
		s.healed("statefulset-db", 3)

		probed, recorded := false, ""
		for _, r := range s.requests().Succeeded() {
			switch {
			case r.Resource == "pods" && r.DryRun:
				var pod corev1.Pod
				Expect(json.Unmarshal(r.Body, &pod)).To(Succeed())
				Expect(pod.Spec.Volumes).To(ContainElement(HaveField("PersistentVolumeClaim.ClaimName", HavePrefix("data-db-"))))
				probed = true
			case r.Resource == "sidecarreports":
				recorded = string(r.Body)
			case r.Resource == "pods/eviction":
				Expect(probed).To(BeTrue(), "%s follows no dry run", r)
				Expect(recorded).To(ContainSubstring(uids[r.Name]))
				Expect(string(r.Body)).To(ContainSubstring(`"uid":%q`, uids[r.Name]))
				probed = false
			}
		}
		Expect(s.disruptions()).To(And(HaveLen(3), HaveEach(HaveField("Resource", "pods/eviction"))))
	}))

	It("stops half-way when the injector goes down", play(func(s *scene) {
		history := s.run(s.Deployment("web", 3), 3)
		undo := s.steerWhere(s.withSidecar, kubelet.Behavior{NeverReady: true})
		webhook := s.inject(injector.Up)
		s.require(evicting)
		s.podsEventually("web", haveSome(1, HaveContainer(Sidecar)))
		s.turn(webhook, injector.Skipping)
		undo()
		s.stays(web, BeHeld("InjectorUnavailable"))
		Expect(history().Removed).To(HaveLen(1))
	}))

	It("lets no skipped workload hold up another", play(func(s *scene) {
		skipped := []string{"a", "b", "c", "d", "e"}
		for _, name := range skipped {
			s.create(s.Deployment(name, 1, Labelled("skip", "true")))
		}
		for _, name := range skipped {
			s.AwaitPods(s.ctx, name, 1)
		}
		webhook := s.inject(injector.Skipping, func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool {
				return o.Labels["skip"] != "" || o.Labels[AppLabel] == "web" && !o.DryRun
			}
		})
		s.require(evicting, warn)
		s.eventually("deployment-e", BeHeld("InjectorUnavailable"))
		s.run(s.Deployment("web", 2), 2)
		webhook.Update(func(c *injector.Config) {
			c.Mode, c.Skip = injector.Up, func(o *injector.Object) bool { return o.Labels["skip"] != "" }
		})

		s.healed(web, 2)
		for _, name := range skipped {
			s.eventually("deployment-"+name, BeHeld("InjectorUnavailable", "accepts this workload"))
		}
		Expect(s.disruptions()).To(HaveEach(HaveField("Name", HavePrefix("web-"))))
	}))

	It("goes round the workloads with one probe during an outage", Serial, Slow, play(func(s *scene) {
		const workloads = 8
		for i := range workloads {
			s.create(s.Deployment(fmt.Sprint("app", i), 1))
		}
		for i := range workloads {
			s.AwaitPods(s.ctx, fmt.Sprint("app", i), 1)
		}
		s.inject(injector.Skipping)
		s.require(auto, NoChecks)
		s.withoutController(func() { s.began = time.Now() })

		// A new leader starts with three at once, and nine misses rule out chance. After those, each comes a second or more after the last.
		const first = 3 + 9
		probes := func() cluster.Requests { return s.requests().DryRuns() }
		Eventually(s.ctx, probes).WithPolling(time.Second).Should(WithTransform(func(r cluster.Requests) int { return len(r) }, BeNumerically(">=", first+4)))
		later, apps := probes()[first:first+4], map[string]bool{}
		for _, probe := range later {
			var pod corev1.Pod
			Expect(json.Unmarshal(probe.Body, &pod)).To(Succeed())
			apps[pod.Labels[AppLabel]] = true
		}
		Expect(later[3].Time.Sub(later[0].Time)).To(BeNumerically(">", 2*time.Second))
		Expect(len(apps)).To(BeNumerically(">", 1))
	}))

	It("is kept when an unrelated requirement changes", play(func(s *scene) {
		s.run(s.Deployment("web", 2), 2)
		s.budget("strict", "web", 2)
		s.inject(injector.Up)
		s.require(evicting, NoChecks)
		s.holds(web, BeHeld("DisruptionBudget"))
		probes := s.requests().DryRuns()

		_, unrelated, _ := s.second()
		s.require(unrelated)
		s.holds(web, BeHeld("DisruptionBudget"))
		Expect(s.requests().DryRuns()).To(HaveLen(len(probes)))
	}))

	Describe("that a replacement would be refused", func() {
		It("quotes a full quota, and goes on once it is raised", play(func(s *scene) {
			s.run(s.Deployment("web", 2), 2)
			quota := &corev1.ResourceQuota{ObjectMeta: s.Meta("few"), Spec: corev1.ResourceQuotaSpec{
				Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("2")},
			}}
			s.create(quota)
			Eventually(s.ctx, env.Live(quota)).Should(HaveField("Status.Used", HaveKey(corev1.ResourcePods)))
			pod := s.Pod("extra")
			Eventually(s.ctx, func() error { return env.DryRun(s.ctx, pod) }).Should(MatchError(ContainSubstring("exceeded quota")))
			s.inject(injector.Up)
			s.require(auto)
			s.holds(web, BeHeld("ReplacementRefused", "exceeded quota: few", "Remove that obstacle"))

			env.Delete(s.ctx, quota)
			s.healed(web, 2)
		}))

		It("quotes a LimitRange that the sidecar exceeds", play(func(s *scene) {
			s.create(&corev1.LimitRange{ObjectMeta: s.Meta("small"), Spec: corev1.LimitRangeSpec{
				Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Max: memory("128Mi")}},
			}})
			s.run(s.Deployment("web", 2), 2)
			s.inject(injector.Up, func(c *injector.Config) { c.Resources.Limits = memory("1Gi") })
			s.require(auto)
			s.holds(web, BeHeld("ReplacementRefused", "maximum memory usage per Container is 128Mi"))
		}))

		It("quotes a Pod Security level that the sidecar breaks", play(func(s *scene) {
			s.Label(s.ctx, "pod-security.kubernetes.io/enforce", "baseline")
			s.run(s.Deployment("web", 2), 2)
			s.inject(injector.Up, func(c *injector.Config) { c.SecurityContext = &corev1.SecurityContext{Privileged: new(true)} })
			s.require(auto)
			s.holds(web, BeHeld("ReplacementRefused", "violates PodSecurity"))
		}))

		It("quotes the injector's own refusal", play(func(s *scene) {
			s.run(s.Deployment("web", 2), 2)
			s.inject(injector.Up, func(c *injector.Config) { c.Refuse = func(*injector.Object) string { return "no such role" } })
			s.require(auto)
			s.holds(web, BeHeld("ReplacementRefused", "no such role"))
		}))
	})

	Describe("that has gone stale", func() {
		isProbe := func(o *injector.Object) bool { return o.DryRun }

		It("spares a pod whose annotation is withdrawn during the probe", play(func(s *scene) {
			s.run(s.StatefulSet("db", 1), 1)
			release := s.stall(s.inject(injector.Up), isProbe, func() { s.declare(evicting) })
			pod := &s.pods("db")[0]
			s.update(pod, func() { pod.Annotations[s.Key] = "false" })
			release()
			s.holds("statefulset-db", BeCompliant())
		}))

		It("spares a pod that takes a violator's name during the probe", play(func(s *scene) {
			s.run(s.StatefulSet("db", 1), 1)
			release := s.stall(s.inject(injector.Up), isProbe, func() { s.declare(evicting) })
			env.Delete(s.ctx, &s.pods("db")[0])
			s.podsEventually("db", HavePods(1, HaveContainer(Sidecar)))
			release()
			s.holds("statefulset-db", BeCompliant())
		}))
	})
})

func (s *scene) withSidecar(pod *corev1.Pod) bool {
	return pod.Namespace == s.Name && kubelet.HasContainer(&pod.Spec, Sidecar)
}

var _ = DescribeTable("A canary is no evidence for a namespace that the webhook leaves out",
	func(ctx context.Context, named bool) {
		play(func(s *scene) {
			s.run(s.Deployment("web", 2), 2)
			webhook := s.inject(injector.Up, func(c *injector.Config) { c.Namespaces, c.OnlyControllers = []string{cluster.Namespace}, true })
			s.require(auto, canary, func(spec *v1alpha1.SidecarRequirementSpec) {
				if named {
					spec.Injector.WebhookConfiguration = webhook.Config().Name
				}
			})
			s.holds(web, BeHeld("InjectorUnavailable", "NotMatched", "namespaceSelector"))
		})(ctx)
	},
	Entry("where the requirement names it", true),
	Entry("and where it does not", false),
)
