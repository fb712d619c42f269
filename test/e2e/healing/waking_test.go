package healing

import (
	"fmt"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// blockade is one workload of each kind, whose pods are all refused.
type blockade struct {
	*scene

	webhook     *injector.Injector
	requirement *v1alpha1.SidecarRequirement
	// owners has the direct owners, and reports their workloads' reports, by app.
	owners  map[string]client.Object
	reports map[string]string

	mu    sync.Mutex
	tries map[string]int
}

func (s *scene) block(spec specChange, changes ...injectorChange) *blockade {
	GinkgoHelper()
	b := &blockade{scene: s, tries: map[string]int{}}
	b.webhook = s.inject(injector.Up, append(changes, func(c *injector.Config) {
		c.Skip = func(o *injector.Object) bool {
			b.mu.Lock()
			defer b.mu.Unlock()
			if !o.DryRun {
				b.tries[o.Labels[AppLabel]]++
			}
			return true
		}
	})...)
	b.requirement = s.require(spec)

	cron, nightly := s.CronJob("nightly"), s.Job("nightly")
	s.create(cron)
	nightly.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(cron, batchv1.SchemeGroupVersion.WithKind("CronJob"))}
	b.owners = map[string]client.Object{
		"set": s.ReplicaSet("set", 1), "old": s.ReplicationController("old", 1), "db": s.StatefulSet("db", 1),
		"agent": s.DaemonSet("agent", onOneNode), "batch": s.Job("batch"), "nightly": nightly, "shop": underRollout(s.ReplicaSet("shop", 1)),
	}
	for _, owner := range b.owners {
		s.create(owner)
	}
	s.create(s.Deployment("web", 1))
	var sets appsv1.ReplicaSetList
	Eventually(s.ctx, func() ([]appsv1.ReplicaSet, error) {
		err := env.Client.List(s.ctx, &sets, client.InNamespace(s.Name), client.MatchingLabels{AppLabel: "web"})
		return sets.Items, err
	}).Should(HaveLen(1))
	b.owners["web"] = &sets.Items[0]

	b.reports = map[string]string{
		"web": web, "set": "replicaset-set", "old": "replicationcontroller-old", "db": "statefulset-db", "agent": "daemonset-agent",
		"batch": "job-batch", "nightly": "cronjob-nightly", "shop": s.rolloutReport(),
	}
	for _, report := range b.reports {
		s.eventually(report, And(
			HaveCondition("Compliant", False, "CreationBlocked", b.requirement.Name, v1alpha1.LabelAdmission),
			BeHeld("InjectorUnavailable")))
	}
	return b
}

func onOneNode(pod *corev1.PodTemplateSpec) {
	pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "node-1"}
}

// prolong stands in for a long outage. Each write makes an owner try again, and
// each refusal doubles its wait, up to 17 minutes. A Job's never exceeds one.
func (b *blockade) prolong() *blockade {
	GinkgoHelper()
	Eventually(b.ctx, func() (hasty []string) {
		for app, owner := range b.owners {
			b.mu.Lock()
			n := b.tries[app]
			b.mu.Unlock()
			if _, job := owner.(*batchv1.Job); !job && n < 18 {
				hasty = append(hasty, app)
				patch := fmt.Appendf(nil, `{"metadata": {"annotations": {"example.com/nudge": "%d"}}}`, n)
				Expect(env.Client.Patch(b.ctx, owner, client.RawPatch(client.Merge.Type(), patch))).To(Succeed())
			}
		}
		return hasty
	}).WithPolling(50 * time.Millisecond).Should(BeEmpty())
	return b
}

// mend makes the injector serve probes, and the owners that have been woken. So no retry of Kubernetes' own can pass for waking.
func (b *blockade) mend() {
	b.webhook.Update(func(c *injector.Config) {
		c.Skip = func(o *injector.Object) bool {
			if o.DryRun || isCanary(o) {
				return false
			}
			owner, err := env.Live(b.owners[o.Labels[AppLabel]])(b.ctx)
			return err != nil || owner.GetAnnotations()[v1alpha1.AnnotationRetryAt] == ""
		}
	})
}

// woken waits until every owner has its pod, and sees that a write to its metadata was all it took.
func (b *blockade) woken(pod types.GomegaMatcher) {
	GinkgoHelper()
	for app := range b.owners {
		b.podsEventually(app, HavePods(1, pod))
	}
	Expect(b.disruptions()).To(BeEmpty())
}

var _ = Describe("Blocked owners of every kind are woken", func() {
	report := Mode(v1alpha1.ModeReport)

	It("when the injector returns, even under Report", early, play(func(s *scene) {
		b := s.block(report).prolong()
		Eventually(s.ctx, env.Live(b.requirement)).Should(HaveCondition("Compliant", False, "ViolationsFound"))
		Expect(s.requests().Writes().Where(func(r cluster.Request) bool { return r.Verb == "patch" && r.Resource != "events" })).To(BeEmpty())

		b.mend()
		b.woken(HaveContainer(Sidecar))
		Eventually(s.ctx, env.Live(b.requirement)).Should(HaveCondition("Compliant", True, "AllCompliant"))
		s.eventually(web, HaveCondition("Compliant", True, "SidecarPresent"))
		Eventually(s.ctx, s.ReportNames).ShouldNot(ContainElement("job-batch"))
	}))

	It("when a canary shows that it has", play(func(s *scene) {
		b := s.block(canary, likeDapr)
		b.mend()
		b.woken(HaveContainer(Sidecar))
	}))

	It("when it returned while there was no controller", Serial, Slow, play(func(s *scene) {
		b := s.block(auto)
		s.withoutController(b.mend)
		b.woken(HaveContainer(Sidecar))
	}))

	It("by the emergency label", early, play(func(s *scene) {
		b := s.block(report).prolong()
		s.Label(s.ctx, v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)
		b.woken(Not(HaveContainer(Sidecar)))
		s.eventually(web, HaveCondition("Compliant", False, "SidecarMissing"))
	}))

	It("when Deny becomes Warn", Slow, play(func(s *scene) {
		b := s.block(report).prolong()
		s.update(b.requirement, func() { warn(&b.requirement.Spec) })
		b.woken(Not(HaveContainer(Sidecar)))
	}))

	It("when the requirement is deleted", early, play(func(s *scene) {
		b := s.block(report).prolong()
		env.Delete(s.ctx, b.requirement)
		b.woken(Not(HaveContainer(Sidecar)))
	}))

	It("again if that came too early, though all pods are listed anew meanwhile", Slow, play(func(s *scene) {
		b := s.block(report).prolong()
		b.webhook.Update(func(c *injector.Config) { c.Skip, c.Refuse = nil, func(*injector.Object) string { return "not yet" } })
		env.Delete(s.ctx, b.requirement)
		// The next wake is then 4 s away, by when the new requirement has ceased to cause reconciles.
		Eventually(s.ctx, func() int { return len(s.requests().Writes().On("statefulsets")) }).Should(BeNumerically(">=", 3))
		s.require(func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Annotation.Key, spec.RequiredContainer.Name = s.Key+"-new", "other"
		})
		b.webhook.Update(func(c *injector.Config) { c.Refuse = nil })
		b.woken(HaveContainer(Sidecar))
	}))
})

var _ = Describe("CreationBlocked", func() {
	It("says Retrying until the woken owner has its pod", play(func(s *scene) {
		webhook := s.inject(injector.Skipping)
		s.require()
		s.create(s.Deployment("web", 1))
		s.eventually(web, HaveCondition("Compliant", False, "CreationBlocked"))
		webhook.Update(func(c *injector.Config) {
			c.Mode = injector.Up
			onlyDryRuns(c)
		})
		s.eventually(web, HaveCondition("Healing", True, "Retrying"))
		webhook.Update(skipNothing)
		s.healed(web, 1)
	}))

	It("is not said, and nothing is woken, where something else refuses the pods", play(func(s *scene) {
		s.inject(injector.Up, func(c *injector.Config) { c.Refuse = func(*injector.Object) string { return "no such role" } })
		s.require(auto)
		s.create(s.Deployment("web", 1))
		Eventually(s.ctx, func() cluster.Requests { return s.requests().DryRuns() }).ShouldNot(BeEmpty())
		// Longer than the 3 s after which an owner that cannot be probed is woken.
		Consistently(s.ctx, func() cluster.Requests { return s.requests().Writes().On("replicasets") }).WithTimeout(5 * time.Second).Should(BeEmpty())
		s.stays(web, BeCompliant())
	}))

	It("is said of an injector that fails closed too", play(func(s *scene) {
		webhook := s.inject(injector.Refusing, func(c *injector.Config) { c.FailurePolicy = registrationv1.Fail })
		s.require()
		s.create(s.Deployment("web", 1))
		s.eventually(web, HaveCondition("Compliant", False, "CreationBlocked"))
		s.turn(webhook, injector.Up)
		s.healed(web, 1)
	}))
})
