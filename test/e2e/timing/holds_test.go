package timing_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

// window opens each day in the minute of from, and first closes at end.
func window(kind v1alpha1.WindowKind, from, end time.Time) func(*spec) {
	const zone = "Asia/Kathmandu"
	start := from.Truncate(time.Minute).In(time.FixedZone(zone, (5*60+45)*60))
	return func(s *spec) {
		s.Remediation.Windows = []v1alpha1.Window{{
			Kind: kind, Schedule: fmt.Sprintf("%d %d * * *", start.Minute(), start.Hour()), Duration: metav1.Duration{Duration: end.Sub(start)}, TimeZone: zone,
		}}
	}
}

// violator runs the Deployment web without its sidecar, in a namespace of its own whose injector then works.
func violator(ctx context.Context) *Namespace {
	GinkgoHelper()
	ns := env.Namespace(ctx)
	env.Create(ctx, ns.Deployment("web", 1))
	ns.AwaitPods(ctx, "web", 1)
	ns.Injector(ctx, injector.Up)
	return ns
}

// healingBegan waits until web is healed, and returns the second in which that began.
func healingBegan(ctx context.Context, ns *Namespace) time.Time {
	GinkgoHelper()
	Eventually(ctx, ns.Pods("web")).Should(HavePods(1, BeReady(), HaveContainer(Sidecar)))
	report, err := ns.Report("deployment-web")(ctx)
	Expect(err).NotTo(HaveOccurred())
	Expect(report.Status.Healing.Attempts).NotTo(BeEmpty())
	return report.Status.Healing.Attempts[0].StartedAt.Time
}

var _ = Describe("Healing", func() {
	It("waits for a pause and a window under a new leader, and starts by itself when each ends", func(ctx context.Context) {
		paused, frozen, held := violator(ctx), violator(ctx), violator(ctx)
		began, far := time.Now(), in(time.Hour)
		DeferCleanup(func(ctx context.Context) { cli.Exits(ctx, 0, "resume") })
		Expect(cli.Exits(ctx, 0, "pause", "--until", stamp(far))).
			To(Equal("Healing is on hold for the whole cluster (by namespace " + cluster.Namespace + "), until " + stamp(far) + ".\n"))
		Expect(cli.Exits(ctx, 0, "pause", "deploy/web", "-n", held.Name)).
			To(ContainSubstring("Deployment " + held.Name + "/web, with no end.\nHealing stays on hold for the whole cluster"))
		env.KillController()
		freeze := frozen.Requirement(Mode("Evict"), window("Deny", began, far))
		for _, requirement := range []*v1alpha1.SidecarRequirement{paused.Requirement(Mode("Evict")), freeze, held.Requirement(Mode("Evict"))} {
			env.CreateForSpec(ctx, requirement)
		}
		env.EnsureController(ctx)
		Eventually(ctx, paused.Report("deployment-web")).Should(BeHeld("Paused", stamp(far)))
		Eventually(ctx, held.Report("deployment-web")).Should(BeHeld("Protected"))

		By("ending the cluster's pause")
		end := in(time.Second)
		Expect(cli.Exits(ctx, 0, "pause", "--until", stamp(end))).To(ContainSubstring("Before, it was held until " + stamp(far)))
		Eventually(ctx, frozen.Report("deployment-web")).Should(BeHeld("OutsideWindow", stamp(far)))
		Expect(held.Report("deployment-web")(ctx)).To(BeHeld("Protected"))

		By("ending the Deny window and the workload's pause")
		opening := in(time.Second)
		env.Update(ctx, freeze, func() { window("Deny", began, opening)(&freeze.Spec) })
		Expect(cli.Exits(ctx, 0, "resume", "deploy/web", "-n", held.Name)).To(Equal("Ended the hold on Deployment " + held.Name + "/web.\n"))
		Expect(healingBegan(ctx, paused)).To(BeTemporally(">=", end))
		Expect(healingBegan(ctx, frozen)).To(BeTemporally(">=", opening))
		healingBegan(ctx, held)
	})

	It("starts within 2 s of an Allow window's opening, under a new leader", Slow, func(ctx context.Context) {
		ns := violator(ctx)
		opening := time.Now().Add(80 * time.Second).Truncate(time.Minute)
		env.Require(ctx, ns.Requirement(Mode("Auto"), window("Allow", opening, opening.Add(time.Hour))))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld("OutsideWindow", stamp(opening)))
		restartController(ctx)
		time.Sleep(time.Until(opening))
		// Attempts are dated in whole seconds.
		Expect(healingBegan(ctx, ns).Sub(opening)).To(BeElementOf(time.Duration(0), time.Second))
	})

	It("stops under a window that never opens, while admission goes on", func(ctx context.Context) {
		ns := violator(ctx)
		requirement := ns.Requirement(Action("Deny"), Mode("Evict"), window("Allow", time.Now(), in(time.Hour)))
		requirement.Spec.Remediation.Windows[0].Schedule = "0 0 30 2 *"
		env.CreateForSpec(ctx, requirement)

		requirement.APIVersion, requirement.Kind = v1alpha1.GroupVersion.String(), "SidecarRequirement"
		manifest, err := yaml.Marshal(requirement)
		Expect(err).NotTo(HaveOccurred())
		Expect(cli.Reading(string(manifest)).Fails(ctx, "render", "-f", "-", "-n", cluster.Namespace)).To(ContainSubstring("InvalidWindow: spec.remediation.windows[0].schedule"))

		Eventually(ctx, env.Live(requirement)).Should(And(
			HaveCondition("Ready", False, "InvalidWindow", `"0 0 30 2 *" never opens`), HaveCondition("Compliant", False, "ViolationsFound")))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld("ReportOnly", "remediation.windows"))
		Eventually(ctx, env.DryRun).WithArguments(ns.In("default").Pod("new")).Should(BeRefusedBy(requirement))
		Expect(ns.Pods("web")(ctx)).To(HavePods(1, BeReady(), Not(HaveContainer(Sidecar))))
	})
})

var _ = Describe("The command pause", func() {
	It("refuses what it cannot take for sure, and changes nothing", Slow, func(ctx context.Context) {
		for message, args := range map[string][]string{
			"48h for two days":     {"--for", "2d"},
			"a second or more":     {"--for", "-1h"},
			"is neither a date":    {"--until", "2030-02-30"},
			"a time with its zone": {"--until", ""},
			"has passed":           {"--until", "2020-01-01"},
			"--namespace is empty": {"-n", ""},
			"KIND/NAME":            {"web"},
			"not found":            {"deploy/absent"},
			"owns no pods":         {"service/kubernetes"},
		} {
			Expect(cli.Fails(ctx, append([]string{"pause"}, args...)...)).To(ContainSubstring(message))
		}
		Expect(cli.Exits(ctx, 0, "resume")).To(HavePrefix("There was no hold on the whole cluster"))
	})

	It("does not roll a Deployment by sending it through its injector", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		missed, served := ns.AskingDeployment("missed", 0), ns.AskingDeployment("served", 0)
		env.Create(ctx, missed)
		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Deployments = true })
		env.Create(ctx, served)

		Expect(cli.Fails(ctx, "pause", "deploy/missed", "-n", ns.Name)).To(ContainSubstring("rolls its pods; pause the namespace instead: pause -n " + ns.Name))
		Expect(env.Live(missed)(ctx)).To(And(
			HaveField("Spec.Template.Spec.Containers", HaveLen(1)), HaveField("ObjectMeta.Annotations", Not(HaveKey(v1alpha1.AnnotationDoNotHeal)))))
		Expect(cli.Exits(ctx, 0, "pause", "deploy/served", "-n", ns.Name)).To(ContainSubstring("Healing is on hold for Deployment"))
	})

	It("outlasts a Helm upgrade", Slow, func(ctx context.Context) {
		own := NewEnv(ctx, cluster.Options{NoKubelet: true})
		there := command.Runner{Env: []string{"KUBECONFIG=" + own.Kubeconfig}}
		Expect(there.Fails(ctx, "pause")).To(ContainSubstring("it is not installed"))
		shell.InstallChart(ctx, own)
		Expect(there.Exits(ctx, 0, "pause")).To(ContainSubstring("the whole cluster (by namespace " + cluster.Namespace))
		shell.InstallChart(ctx, own, "--set", "commonAnnotations.changed=yes")
		Expect(there.Exits(ctx, 0, "resume")).To(HavePrefix("Ended the hold on the whole cluster"))
	})

	It("outlasts applying the install again, on either side", Slow, func(ctx context.Context) {
		cli.Exits(ctx, 0, "pause", "--for", "1h")
		env.MustKubectl(ctx, "apply", "-k", "config/default")
		env.MustKubectl(ctx, "apply", "-k", "config/default", "--server-side", "--force-conflicts")
		Expect(cli.Exits(ctx, 0, "resume")).To(HavePrefix("Ended the hold on the whole cluster"))
	})
})
