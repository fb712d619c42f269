package limits_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/limits"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

func TestLimits(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "limits")
}

var _ = Describe("A limiter", func() {
	start := time.Unix(1_800_000_000, 0)
	guard := model.CompileRequirements([]*v1alpha1.SidecarRequirement{{ObjectMeta: metav1.ObjectMeta{Name: "guard"}, Spec: v1alpha1.SidecarRequirementSpec{
		When: "true", RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
		Remediation: v1alpha1.Remediation{MaxConcurrentWorkloads: 2, MaxPodsPerMinute: 10},
	}}}, cel.Scope{}, nil).Get("guard")
	ref := func(n int) model.Ref { return model.Ref{Name: fmt.Sprint(n)} }
	attempt := func(pods int32, at time.Time) *v1alpha1.HealingAttempt {
		return &v1alpha1.HealingAttempt{Requirements: []string{"guard"}, DisruptedPods: pods, StartedAt: metav1.NewTime(at), Outcome: v1alpha1.OutcomePending}
	}
	var limiter *limits.Limiter
	BeforeEach(func() { limiter = limits.NewLimiter(nil) })
	reserve := func(n int, a *v1alpha1.HealingAttempt, changes ...func(*model.Booking)) bool {
		booking := &model.Booking{Attempt: *a, By: guard}
		for _, change := range changes {
			change(booking)
		}
		return limiter.Reserve(ref(n), booking, a.StartedAt.Time)
	}
	end := func(n int, outcome v1alpha1.HealingOutcome, at time.Time) []model.Ref {
		a := attempt(1, at)
		a.Outcome, a.FinishedAt = outcome, new(metav1.NewTime(at))
		record := &v1alpha1.HealingRecord{Attempts: []v1alpha1.HealingAttempt{*a}}
		if outcome == v1alpha1.OutcomeFailed {
			record.Failures = 1
		}
		return limiter.Observe(ref(n), record, model.SlotUse{}, at)
	}

	It("hands a freed slot to one that waits", func() {
		Expect(reserve(1, attempt(1, start))).To(BeTrue())
		Expect(reserve(2, attempt(1, start))).To(BeTrue())
		Expect(reserve(3, attempt(1, start))).To(BeFalse())
		limiter.Observe(ref(3), nil, model.SlotUse{WaitsFor: []string{"guard"}}, start)
		Expect(end(1, v1alpha1.OutcomeHealed, start)).To(ConsistOf(ref(3)))
		Expect(reserve(3, attempt(1, start))).To(BeTrue())
	})

	It("counts pods over a minute, once each, and lets a restart that could never fit go alone", func() {
		Expect(reserve(1, attempt(8, start))).To(BeTrue())
		limiter.Observe(ref(1), &v1alpha1.HealingRecord{Attempts: []v1alpha1.HealingAttempt{*attempt(8, start)}}, model.SlotUse{Occupies: true}, start)
		soon := limiter.Limit(guard, ref(2), start.Add(time.Minute))
		Expect(soon.Pods).To(BeEquivalentTo(2))
		Expect(soon.Admits(3)).To(BeFalse())
		Expect(limiter.Limit(guard, ref(2), soon.MoreAt).Admits(500)).To(BeTrue())
	})

	It("stops after three failures, goes on one at a time, and stops for longer each time", func() {
		end(1, v1alpha1.OutcomeFailed, start)
		end(2, v1alpha1.OutcomeFailed, start)
		Expect(limiter.Limit(guard, ref(0), start).Slot).To(BeTrue())
		now := start
		for i, minutes := range []int{1, 2, 4, 8, 16, 32, 60, 60} {
			end(3+i, v1alpha1.OutcomeFailed, now)
			stopped := limiter.Limit(guard, ref(0), now)
			Expect(stopped).To(And(HaveField("Slot", false), HaveField("StoppedUntil", now.Add(time.Duration(minutes)*time.Minute))))
			now = stopped.StoppedUntil
		}
		Expect(reserve(20, attempt(1, now))).To(BeTrue())
		Expect(limiter.Limit(guard, ref(21), now).Slot).To(BeFalse())

		end(20, v1alpha1.OutcomeHealed, now)
		Expect(reserve(21, attempt(1, now))).To(BeTrue())
		Expect(reserve(22, attempt(1, now))).To(BeTrue())
	})

	It("goes on at once when a failed workload's report is deleted", func() {
		for n := range 3 {
			end(n, v1alpha1.OutcomeFailed, start)
		}
		limiter.Observe(ref(0), nil, model.SlotUse{}, start)
		Expect(limiter.Limit(guard, ref(9), start).Slot).To(BeTrue())
	})

	It("holds all requirements to one limit, and a failure that left pods missing counts until it is given back", func() {
		limiter = limits.NewLimiter(func() int { return 2 })
		limiter.Observe(ref(1), nil, model.SlotUse{Occupies: true}, start)
		limiter.Observe(ref(2), nil, model.SlotUse{Short: true}, start)
		Expect(limiter.Limit(guard, ref(3), start)).To(And(HaveField("Slot", true), HaveField("ClusterFull", 2)))
		Expect(reserve(3, attempt(1, start))).To(BeFalse())
		limiter.Observe(ref(3), nil, model.SlotUse{WaitsFor: []string{"guard"}}, start)
		Expect(limiter.Observe(ref(2), nil, model.SlotUse{}, start)).To(ConsistOf(ref(3)))
		Expect(reserve(3, attempt(1, start))).To(BeTrue())
	})

	It("counts pods at risk and survivors from the reports alone", func() {
		evicting := func(pods int32) *v1alpha1.HealingAttempt {
			a := attempt(pods, start)
			a.Action = v1alpha1.HealingEvict
			return a
		}
		staking := func(b *model.Booking) { b.Stakes = []model.Stake{{Requirement: guard, Sidecar: "v1"}} }
		count := v1alpha1.SurvivorCount{Requirement: "guard", SidecarHash: "v1", Since: metav1.NewTime(start)}
		limiter.Resume(ref(1), &v1alpha1.HealingRecord{Attempts: []v1alpha1.HealingAttempt{*evicting(1)}, SlowStart: []v1alpha1.SurvivorCount{count}}, start)
		Expect(reserve(2, evicting(2), staking)).To(BeFalse())

		count.Survivors = 1
		limiter.Observe(ref(2), nil, model.SlotUse{WaitsFor: []string{"guard"}}, start)
		Expect(limiter.Observe(ref(3), &v1alpha1.HealingRecord{SlowStart: []v1alpha1.SurvivorCount{count}}, model.SlotUse{}, start)).To(ConsistOf(ref(2)))
		Expect(reserve(2, evicting(2), staking)).To(BeTrue())
		Expect(limiter.Limit(guard, ref(4), start).SlowStart.AtRisk).To(BeEquivalentTo(3))
	})

	DescribeTable("keeps a pod at risk whose workload has vanished", func(peer model.Peer, until time.Duration) {
		limiter.Observe(ref(1), &v1alpha1.HealingRecord{Attempts: []v1alpha1.HealingAttempt{*attempt(1, start)}}, model.SlotUse{Fleeting: ref(9)}, start)
		limiter.Observe(ref(1), nil, model.SlotUse{}, start)
		atRisk := func(after time.Duration) int32 {
			limiter.Settle(guard, func(model.Ref, time.Time) model.Peer { return peer }, start.Add(after))
			return limiter.Limit(guard, ref(2), start.Add(after)).SlowStart.AtRisk
		}
		Expect(atRisk(until - time.Second)).To(BeEquivalentTo(1))
		Expect(atRisk(until)).To(BeZero())
	},
		Entry("for a soak", model.Peer{}, 30*time.Second),
		Entry("and until its top owner's pods have been ready for one", model.Peer{Ref: ref(3), ReadyAt: model.Instant(start.Unix() + 60)}, 92*time.Second),
		Entry("but at most 10 minutes longer", model.Peer{Ref: ref(3)}, 630*time.Second),
	)

	It("gives what is shared to one workload, also under a new leader, and then to one that waits", func() {
		sharing := attempt(1, start)
		sharing.Shares = []string{"SearchCluster logs"}
		limiter.Resume(ref(1), &v1alpha1.HealingRecord{Attempts: []v1alpha1.HealingAttempt{*sharing}}, start)
		Expect(reserve(2, sharing)).To(BeFalse())
		limiter.Observe(ref(2), nil, model.SlotUse{WaitsOn: ref(1)}, start)
		Expect(end(1, v1alpha1.OutcomeHealed, start)).To(ConsistOf(ref(2)))
		Expect(reserve(2, sharing)).To(BeTrue())
	})

	It("counts a charge that has ended since a quota was read", func() {
		charging := attempt(1, start)
		charging.QuotaCharge = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1")}
		read := func(seen model.Spendings) func(*model.Booking) {
			return func(b *model.Booking) { b.Quotas, b.Spendings = []*model.Quota{{Free: charging.QuotaCharge}}, seen }
		}
		Expect(reserve(1, charging, read(nil))).To(BeTrue())
		Expect(reserve(2, charging, read(nil))).To(BeFalse())
		seen := limiter.Spendings()
		end(1, v1alpha1.OutcomeHealed, start)
		Expect(reserve(2, charging, read(seen))).To(BeFalse())
		Expect(reserve(2, charging, read(nil))).To(BeTrue())
	})

	It("believes no quota that shows more room than its own attempts have left", func() {
		cpu := func(amount string) corev1.ResourceList {
			return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
		}
		quotas := func(hard, free string) []*model.Quota {
			return []*model.Quota{{Name: "team", Hard: cpu(hard), Free: cpu(free)}}
		}
		room := func(hard, free string, after time.Duration) string {
			return limiter.Room("", quotas(hard, free), start.Add(after))[0].Free.Cpu().String()
		}
		for n, free := range []string{"3", "1"} {
			Expect(reserve(n, attempt(1, start), func(b *model.Booking) { b.Quotas, b.Growth = quotas("8", free), cpu("1") })).To(BeTrue())
		}
		Expect(room("8", "2", 0)).To(Equal("1"))
		Expect(room("8", "0", 0)).To(Equal("0"), "others have taken the rest")
		Expect(room("9", "2", 0)).To(Equal("2"), "it was raised")
		Expect(room("8", "2", 5*time.Minute)).To(Equal("2"), "Kubernetes has counted since")
		limiter.Refund(ref(1), attempt(1, start))
		Expect(room("8", "3", 0)).To(Equal("2"))
	})

	It("remembers under a new leader the failure of a workload that is being tried again", func() {
		end(1, v1alpha1.OutcomeFailed, start)
		end(2, v1alpha1.OutcomeFailed, start)
		failed, later := attempt(1, start), start.Add(2*time.Minute)
		failed.Outcome, failed.FinishedAt = v1alpha1.OutcomeFailed, new(metav1.NewTime(start))
		limiter.Resume(ref(3), &v1alpha1.HealingRecord{Failures: 1, Attempts: []v1alpha1.HealingAttempt{*failed, *attempt(1, later)}}, later)
		Expect(limiter.Limit(guard, ref(4), later).Slot).To(BeFalse())
	})

	It("gives the next turns to those that risk least", func() {
		for n := range 20 {
			limiter.Observe(ref(n), nil, model.SlotUse{WaitsFor: []string{"guard"}, Urgently: true, Risk: model.RiskAllPods}, start)
		}
		limiter.Observe(ref(20), nil, model.SlotUse{WaitsFor: []string{"guard"}, Urgently: true, Risk: model.RiskSparePod}, start)
		Expect(limiter.Limit(guard, ref(0), start).LeastRisk).To(Equal(model.RiskSparePod))
		Expect(limiter.Observe(ref(0), nil, model.SlotUse{}, start)).To(And(HaveLen(3), ContainElement(ref(20))))
	})

	It("announces that a requirement has stopped, and that it goes on", func(ctx context.Context) {
		var announced int
		limiter.StopChanged.Subscribe(ctx, func(string) { announced++ })
		for n := range 3 {
			end(n, v1alpha1.OutcomeFailed, start)
		}
		stopped, _ := limiter.Stopped("guard", start.Add(time.Hour))
		Expect(stopped).To(BeTrue())
		end(9, v1alpha1.OutcomeHealed, start.Add(time.Hour))
		stopped, _ = limiter.Stopped("guard", start.Add(time.Hour))
		Expect(stopped).To(BeFalse())
		Expect(announced).To(Equal(2))
	})
})
