package harm_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = It("A sidecar that crashes after the soak shows everywhere, for as long as that lasts", func(ctx context.Context) {
	ns, controller := env.Namespace(ctx), env.OnlyReplica(ctx)
	fleet(ctx, ns, 3, 1)
	ns.Injector(ctx, injector.Up)
	requirement := ns.Requirement(auto, Soak(time.Second))
	env.Require(ctx, requirement)
	survived := HaveField("Status.Healing.Attempts", ConsistOf(And(HaveField("Outcome", v1alpha1.OutcomeHealed), HaveField("SoakingSince", BeNil()))))
	Eventually(ctx, reportsIn(ns)).Should(And(HaveLen(3), HaveEach(And(BeCompliant(), survived))))

	mend := ns.Steer(kubelet.Behavior{CrashWith: Sidecar})
	Eventually(ctx, reportsIn(ns)).Should(HaveEach(And(
		HaveCondition("Compliant", False, "ReplacementUnhealthy", "CrashLoopBackOff"), BeHeld("BackingOff"),
		HaveField("Status.Healing.Attempts", ConsistOf(HaveField("Outcome", v1alpha1.OutcomeFailed))))))
	Eventually(ctx, env.Live(requirement)).Should(And(HaveCondition("Compliant", False, "ViolationsFound"), HaveField("Status.ViolatingWorkloads", BeEquivalentTo(3))))
	Eventually(ctx, Metrics).WithArguments(controller).Should(ContainSubstring(`sidecarguard_unhealthy_workloads{requirement="%s"} 3`, requirement.Name))
	for _, args := range [][]string{{"status", "-A"}, {"doctor"}, {"explain", "deploy/app-0", "-n", ns.Name}} {
		Expect(command.Runner{}.Exits(ctx, 1, append(args, "--kubeconfig", env.Kubeconfig)...)).To(ContainSubstring("ReplacementUnhealthy"))
	}

	mend()
	Eventually(ctx, reportsIn(ns)).Should(HaveEach(BeCompliant()))
})
