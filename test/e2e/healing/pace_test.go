package healing

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("Pace", func() {
	It("heals no more workloads at once than maxConcurrentWorkloads", play(func(s *scene) {
		apps := []string{"a", "b", "c"}
		for _, app := range apps {
			s.run(s.Deployment(app, 2), 2)
		}
		undo := s.steerWhere(s.withSidecar, kubelet.Behavior{NeverReady: true})
		s.inject(injector.Up)
		s.require(auto, func(spec *v1alpha1.SidecarRequirementSpec) { spec.Remediation.MaxConcurrentWorkloads = 2 })
		busy := HaveCondition("Healing", True, "Evicting")
		twoOfThree := ConsistOf(busy, busy, BeHeld("RateLimited", "maxConcurrentWorkloads (2)"))
		Eventually(s.ctx, s.reports).Should(twoOfThree)
		Consistently(s.ctx, s.reports).Should(twoOfThree)
		Expect(s.disruptions()).To(HaveLen(2))

		undo()
		for _, app := range apps {
			s.healed("deployment-"+app, 2)
		}
	}))

	twoPodsPerMinute := func(spec *v1alpha1.SidecarRequirementSpec) { spec.Remediation.MaxPodsPerMinute = 2 }

	It("keeps to maxPodsPerMinute under a new leader", Serial, Slow, play(func(s *scene) {
		s.run(s.Deployment("a", 3), 3)
		s.run(s.Deployment("b", 3), 3)
		s.inject(injector.Up)
		s.require(Mode("Restart"), twoPodsPerMinute)
		Eventually(s.ctx, s.reports).Should(ContainElement(BeCompliant()))
		s.probedByNewLeader()
		s.settles(func(first, next cluster.Request) {
			Expect(next.Time.Sub(first.Time)).To(BeNumerically(">", 50*time.Second))
		}, 1)
	}))
})

// settles gives the controller time for more disruptions than n, and checks each such one against the nth.
// On a slow machine a wait of a minute may rightly be over.
func (s *scene) settles(check func(nth, later cluster.Request), n int) {
	GinkgoHelper()
	Consistently(s.ctx, func() int {
		made := s.disruptions()
		for _, later := range made[min(n, len(made)):] {
			check(made[n-1], later)
		}
		return len(made)
	}).Should(BeNumerically(">=", n))
}

func (s *scene) reports() (reports []*v1alpha1.SidecarReport, err error) {
	var list v1alpha1.SidecarReportList
	err = env.Client.List(s.ctx, &list, client.InNamespace(s.Name))
	for i := range list.Items {
		reports = append(reports, &list.Items[i])
	}
	return reports, err
}

var _ = Describe("Back-off", func() {
	aMinuteLater := func(nth, later cluster.Request) {
		Expect(later.Time.Sub(nth.Time)).To(BeNumerically(">", 58*time.Second))
	}
	// bareReplacement leaves a workload backing off, and then mends the injector.
	bareReplacement := func(s *scene, workload client.Object, report string) {
		s.run(workload, 2)
		webhook := s.inject(injector.Up, onlyDryRuns)
		s.require(evicting, warn)
		s.eventually(report, BeHeld("BackingOff", "came up without the sidecar", "delete this report"))
		s.AwaitPods(s.ctx, workload.GetName(), 2)
		webhook.Update(skipNothing)
	}
	// prolong stands in for many failures, so that the wait cannot end by itself during a spec.
	prolong := func(s *scene, name string) {
		report := &v1alpha1.SidecarReport{ObjectMeta: s.Meta(name)}
		s.update(report, func() { report.Status.Healing.NotBefore = new(metav1.NewTime(time.Now().Add(time.Hour))) })
	}

	It("follows a restart whose pods come up bare", play(func(s *scene) {
		s.run(s.Deployment("web", 2), 2)
		s.inject(injector.Up, onlyDryRuns)
		s.require(Mode("Restart"), warn)
		s.stays(web, And(BeHeld("BackingOff"), haveAttempts(attempt("Restart", "Failed"))))
	}))

	It("follows a replacement that is still refused a minute later", Slow, early, play(func(s *scene) {
		history := s.run(s.Deployment("web", 3), 3)
		webhook := s.inject(injector.Skipping, onlyDryRuns)
		s.require(auto)
		s.turn(webhook, injector.Up)
		s.stays(web, And(BeHeld("BackingOff", "was still refused after 1m"), haveAttempts(attempt("Evict", "Failed"))))
		Expect(history().Removed).To(HaveLen(1))
	}))

	It("makes a sidecar that breaks the application cost a lone replica nothing, and takes the restart back", play(func(s *scene) {
		history := s.run(impatient(s.Deployment("web", 1)), 1)
		s.steer(kubelet.Behavior{CrashWith: Sidecar})
		s.inject(injector.Up)
		s.require(auto)
		s.stays(web, And(BeHeld("BackingOff", "did not become available"), haveAttempts(attempt("Restart", "Failed"))))
		s.podsEventually("web", HavePods(1, BeReady(), Not(HaveContainer(Sidecar))))
		Expect(history()).To(And(HaveField("LeastReady", 1), HaveField("Removed", Equal(history().Created))))
	}))

	It("survives a new leader, and ends when the report is deleted", Serial, play(func(s *scene) {
		bareReplacement(s, s.Deployment("web", 2), web)
		s.probedByNewLeader(func() { prolong(s, web) })
		s.stays(web, BeHeld("BackingOff"))
		Expect(s.disruptions()).To(HaveLen(1))

		s.deleteReport(web)
		s.healed(web, 2)
		Expect(s.healing(web).Failures).To(BeZero())
	}))

	It("ends with a new template", play(func(s *scene) {
		set := s.ReplicaSet("web", 2)
		bareReplacement(s, set, "replicaset-web")
		notBefore := s.healing("replicaset-web").NotBefore.Time
		s.update(set, func() { Annotated("example.com/config", "2")(&set.Spec.Template) })
		s.healed("replicaset-web", 2)
		Expect(s.healing("replicaset-web").Attempts[1].StartedAt.Time).To(BeTemporally("<", notBefore))
	}))

	brokenFleet := func(s *scene) {
		apps := []string{"a", "b", "c", "d", "e"}
		for _, app := range apps {
			s.create(impatient(s.Deployment(app, 2)))
		}
		for _, app := range apps {
			s.AwaitPods(s.ctx, app, 2)
		}
		s.steer(kubelet.Behavior{CrashWith: Sidecar})
		s.inject(injector.Up)
		s.require(auto, oneAtATime)
	}
	failed := haveAttempts(attempt("Evict", "Failed"))
	spared := And(BeHeld("BackingOff", "several workloads"), HaveField("Status.Healing.Attempts", BeEmpty()))

	It("keeps a requirement stopped under a new leader", Serial, Slow, play(func(s *scene) {
		brokenFleet(s)
		Eventually(s.ctx, s.reports).Should(ConsistOf(failed, failed, failed, spared, spared))
		s.probedByNewLeader()
		s.settles(aMinuteLater, 3)
	}))
})
