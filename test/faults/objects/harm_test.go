package objects

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/faults/internal/stage"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = It("leaves each workload of several pods a ready one where the sidecar crashes late", func(ctx context.Context) {
	t := s.Broken(ctx, Soak(stage.SoakPeriod))
	// No budget stands in for the soak here.
	s.Delete(ctx, t.Budget("web", 0), t.Budget("db", 0))
	mend := t.BreakSidecar()
	t.Switch(ctx, injector.Up)
	Eventually(ctx, t.Pods("web")).Should(ContainElement(HaveContainer(Sidecar)))
	Consistently(ctx, s.Checker.Conduct).WithTimeout(2 * stage.SoakPeriod).WithPolling(2 * time.Second).Should(Succeed())
	Eventually(ctx, t.Report("deployment-web")).Should(BeHeld(v1alpha1.ReasonBackingOff))
	for _, app := range []string{"web", "db"} {
		Expect(t.Pods(app)(ctx)).To(ContainElement(BeReady()))
	}
	mend()
	s.Recover(ctx)
})

var _ = DescribeTable("does no harm while the injector fails by chance",
	func(ctx context.Context, action v1alpha1.AdmissionAction) {
		t := s.Broken(ctx, Action(action))
		stop := t.FailByChance(GinkgoRandomSeed())
		t.Switch(ctx, injector.Up)
		Eventually(ctx, func() int {
			evictions, _ := s.Disruptions()
			return evictions
		}).ShouldNot(BeZero(), "healing must have met the failures")
		Consistently(ctx, s.Checker.Conduct).WithTimeout(15 * time.Second).WithPolling(3 * time.Second).Should(Succeed())
		stop()
		s.Recover(ctx)
	},
	Entry("where a replacement can come up without the sidecar", v1alpha1.ActionWarn),
	Entry("where a replacement can be refused", v1alpha1.ActionDeny),
)

var _ = It("disrupts nothing while every node is cordoned, and goes on afterwards", func(ctx context.Context) {
	t := s.Broken(ctx)
	uncordon := s.Cordon(ctx, s.Kubelet.Nodes()...)
	t.Switch(ctx, injector.Up)
	s.Settle(ctx, v1alpha1.ReasonNoRoom)
	s.ExpectDisruptions(0, 0)
	uncordon(ctx)
	s.Settle(ctx)
})
