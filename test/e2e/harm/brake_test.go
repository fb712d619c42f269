package harm_test

import (
	"context"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// hit names the workloads of a fleet that these requests have evicted from or restarted.
func hit(requests cluster.Requests) (workloads []string) {
	for _, r := range requests.Writes().Succeeded().On("pods/eviction", "deployments") {
		workloads = append(workloads, r.Namespace+"/app-"+strings.Split(r.Name, "-")[1])
	}
	slices.Sort(workloads)
	return slices.Compact(workloads)
}

var _ = Describe("The limit across requirements", func() {
	// brokenTenants each have a requirement whose sidecar is never ready.
	brokenTenants := func(ctx context.Context, tenants, workloads int, progressDeadline int32) (namespaces []*Namespace, mend func()) {
		var requirements []*v1alpha1.SidecarRequirement
		var undos []func()
		for range tenants {
			ns := env.LastingNamespace(ctx)
			fleet(ctx, ns, workloads, 2, deadline(progressDeadline))
			undos = append(undos, ns.Steer(kubelet.Behavior{CrashWith: Sidecar}))
			ns.Injector(ctx, injector.Up)
			namespaces, requirements = append(namespaces, ns), append(requirements, ns.Requirement(auto))
		}
		env.Require(ctx, requirements...)
		return namespaces, func() {
			for _, undo := range undos {
				undo()
			}
		}
	}

	It("is --max-concurrent-workloads, which a new leader keeps to, and the rest follow when the sidecar works", func(ctx context.Context) {
		options := cluster.ControllerOptions{Flags: []string{"--max-concurrent-workloads=3"}}
		env.KillController()
		leader, requests := env.Replica(ctx, options), env.RequestsFromNow()
		namespaces, mend := brokenTenants(ctx, 2, 2, 600)
		workloadsHit := func() []string { return hit(requests()) }
		Eventually(ctx, workloadsHit).Should(HaveLen(3))
		Eventually(ctx, reportsIn(namespaces...)).Should(ContainElement(BeHeld("RateLimited", "--max-concurrent-workloads")))

		leader.Kill()
		env.Replica(ctx, options)
		Consistently(ctx, workloadsHit).WithTimeout(4 * time.Second).Should(HaveLen(3))

		mend()
		Eventually(ctx, reportsIn(namespaces...)).Should(HaveEach(BeCompliant()))
	})

	It("lets a sidecar that is never ready cost 10 of 60 workloads a pod until the first back-off ends, with the soak off", Slow, func(ctx context.Context) {
		requests := env.RequestsFromNow()
		namespaces, _ := brokenTenants(ctx, 3, 20, 10)
		var failed []*v1alpha1.SidecarReport
		Eventually(ctx, reportsIn(namespaces...)).WithPolling(time.Second).Should(ContainElement(HaveField("Status.Healing.NotBefore", Not(BeNil())), &failed))
		first := slices.MinFunc(failed, func(a, b *v1alpha1.SidecarReport) int {
			return a.Status.Healing.NotBefore.Compare(b.Status.Healing.NotBefore.Time)
		}).Status.Healing.NotBefore.Time

		Consistently(ctx, func() int {
			return len(hit(requests().Where(func(r cluster.Request) bool { return r.Time.Before(first) })))
		}).WithTimeout(time.Until(first)).WithPolling(time.Second).Should(And(BeNumerically(">", 0), BeNumerically("<=", 10)))
		Expect(reportsIn(namespaces...)(ctx)).To(And(HaveLen(60), HaveEach(HaveCondition("Compliant", False, "SidecarMissing"))))
	})

	It("is not used up by 10 workloads whose old pods take an hour to end", func(ctx context.Context) {
		slow := env.LastingNamespace(ctx)
		other := slow.In(env.LastingNamespace(ctx).Name)
		fleet(ctx, slow, 10, 2)
		fleet(ctx, other, 2, 2)
		slow.Steer(kubelet.Behavior{StopDelay: time.Hour})
		slow.Injector(ctx, injector.Up)
		other.Injector(ctx, injector.Up)
		other.Annotate(ctx, v1alpha1.AnnotationDoNotHeal, "true")
		requests := env.RequestsFromNow()
		env.Require(ctx, slow.Requirement(auto))
		Eventually(ctx, func() []string { return hit(requests()) }).Should(HaveLen(10))

		other.Annotate(ctx, v1alpha1.AnnotationDoNotHeal, "false")
		Eventually(ctx, reportsIn(other)).Should(And(HaveLen(2), HaveEach(BeCompliant())))
		Expect(requests().In(slow.Name).On("pods/eviction").Writes().Succeeded()).To(HaveLen(10))
	})
})

var _ = Describe("30 Deployments of 3", Slow, func() {
	It("lose a pod in at most 4, and all in none, to a sidecar that crashes for good after 10 s, and their reports say why", func(ctx context.Context) {
		ns := env.LastingNamespace(ctx)
		names := fleet(ctx, ns, 30, 3)
		ns.Steer(kubelet.Behavior{CrashWith: Sidecar, CrashAfter: 10 * time.Second})
		ns.Injector(ctx, injector.Up)
		requests := env.RequestsFromNow()
		env.Require(ctx, ns.Requirement(auto, DefaultSoak))

		Consistently(ctx, func() int { return len(hit(requests())) }).WithTimeout(90 * time.Second).WithPolling(time.Second).Should(BeNumerically("<=", 4))
		for _, name := range names {
			Expect(ns.Pods(name)(ctx)).To(ContainElement(And(BeReady(), Not(HaveContainer(Sidecar)))))
		}
		Expect(reportsIn(ns)(ctx)).To(And(
			HaveLen(30),
			HaveEach(Or(BeHeld("BackingOff"), HaveCondition("Healing", True, "Soaking"), HaveCondition("Healing", True, "Evicting"))),
			ContainElement(HaveField("Status.Healing.Attempts", ContainElement(HaveField("Outcome", v1alpha1.OutcomeFailed))))))
	})

	// Survivors double with each: 2, 6, 14, 30, 60 and 90 pods. The soak is too long to end by itself, so that its periods can be counted on a machine of any speed.
	It("wait for at most six soak periods where the sidecar is healthy", func(ctx context.Context) {
		const period = 5 * time.Minute
		ns := env.LastingNamespace(ctx)
		fleet(ctx, ns, 30, 3)
		ns.Injector(ctx, injector.Up)
		requests := env.RequestsFromNow()
		env.Require(ctx, ns.Requirement(auto, Soak(period)))
		atRest := func() bool {
			writes := requests().Writes().On("pods/eviction", "sidecarreports")
			return len(writes) > 0 && time.Since(writes[len(writes)-1].Time) > 5*time.Second
		}

		healed, periods := And(HaveLen(30), HaveEach(BeCompliant())), 0
		for ; periods <= 6; periods++ {
			Eventually(ctx, atRest).WithTimeout(period / 2).WithPolling(time.Second).MustPassRepeatedly(3).Should(BeTrue())
			if done, _ := healed.Match(reportsIn(ns)(ctx)); done {
				break
			}
			ns.Age(ctx, period)
		}
		AddReportEntry("Soak periods", periods)
		Expect(periods).To(And(BeNumerically(">", 0), BeNumerically("<=", 6)))
	})
})
