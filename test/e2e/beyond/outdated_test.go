package beyond_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

const v1, v2 = injector.DefaultImage, "example.com/sidecar:2"

func runSidecar(image string) types.GomegaMatcher {
	return HaveField("Spec.Containers", ContainElement(And(HaveField("Name", Sidecar), HaveField("Image", image))))
}

func beOutdated(message ...string) types.GomegaMatcher {
	return HaveCondition(v1alpha1.ConditionCompliant, False, append([]string{v1alpha1.ReasonSidecarOutdated}, message...)...)
}

var _ = Describe("An outdated sidecar", func() {
	var (
		ns      *Namespace
		webhook *injector.Injector
	)
	start := func(ctx context.Context, changes ...func(*injector.Config)) {
		ns = env.Namespace(ctx)
		service := client.ObjectKey{Namespace: env.Namespace(ctx).Name, Name: "injector"}
		webhook = ns.Injector(ctx, injector.Up, append(changes, func(c *injector.Config) { c.Service = service })...)
	}
	requirement := func(policy v1alpha1.OutdatedPolicy, changes ...func(*v1alpha1.SidecarRequirementSpec)) *v1alpha1.SidecarRequirement {
		return ns.Requirement(append(changes, Mode(v1alpha1.ModeAuto), func(spec *v1alpha1.SidecarRequirementSpec) {
			service := webhook.Config().Service
			spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: service.Namespace, Name: service.Name}
			spec.Remediation.OnOutdated, spec.Remediation.MaxPodsPerMinute = policy, 1000
		})...)
	}
	// rollInjector changes the injector's endpoints, as its own rollout does.
	rollInjector := func(ctx context.Context) {
		GinkgoHelper()
		Expect(webhook.SetEndpointReady(ctx, false)).To(Succeed())
		Expect(webhook.SetEndpointReady(ctx, true)).To(Succeed())
	}
	upgrade := func(ctx context.Context, image string) {
		GinkgoHelper()
		webhook.SetImage(image)
		rollInjector(ctx)
	}

	It("cannot be told while the probe is refused, and the report says so", func(ctx context.Context) {
		start(ctx)
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		env.MustKubectl(ctx, "create", "quota", "full", "--hard=pods=1", "--namespace", ns.Name)
		env.Require(ctx, requirement(v1alpha1.OutdatedReport))
		upgrade(ctx, v2)
		Eventually(ctx, ns.Report("deployment-web")).Should(beNotCompared("not known whether a pod is outdated"))
		env.MustKubectl(ctx, "delete", "quota", "full", "--namespace", ns.Name)
		rollInjector(ctx)
		Eventually(ctx, ns.Report("deployment-web")).Should(beOutdated(v2))
	})
	// probedAgain has every workload surveyed once more, and waits until that has been done.
	probedAgain := func(ctx context.Context, workloads int) {
		GinkgoHelper()
		before := webhook.Counts().DryRuns
		rollInjector(ctx)
		Eventually(ctx, webhook.Counts).Should(HaveField("DryRuns", BeNumerically(">=", before+workloads)))
	}
	web := func(ctx context.Context, replicas int32, changes ...PodChange) func(context.Context) recorder.History {
		GinkgoHelper()
		env.Create(ctx, ns.Deployment("web", replicas, changes...))
		ns.AwaitPods(ctx, "web", int(replicas))
		return ns.Record(ctx, "web")
	}

	It("follows an upgrade and its rollback in 20 workloads, within their budgets, and then rests", Slow, func(ctx context.Context) {
		start(ctx)
		histories := map[string]func(context.Context) recorder.History{}
		for i := range 20 {
			name := fmt.Sprint("app-", i)
			env.Create(ctx, ns.Deployment(name, 2), ns.Budget(name, 1))
			histories[name] = nil
		}
		for name := range histories {
			ns.AwaitPods(ctx, name, 2)
			histories[name] = ns.Record(ctx, name)
		}
		guard := requirement(v1alpha1.OutdatedHeal)
		// A missing sidecar that is only reported must not keep outdated ones waiting.
		reported := ns.Requirement(Action(v1alpha1.ActionDisabled), func(spec *v1alpha1.SidecarRequirementSpec) { spec.RequiredContainer.Name = "absent" })
		reported.Name += "-reported"
		env.Require(ctx, guard, reported)

		for _, image := range []string{v2, v1} {
			upgrade(ctx, image)
			for name := range histories {
				Eventually(ctx, ns.Pods(name)).WithTimeout(3 * time.Minute).Should(HavePods(2, BeReady(), runSidecar(image)))
			}
			Eventually(ctx, env.Live(guard)).Should(BeCompliant())
		}
		probedAgain(ctx, 20)
		requests := env.RequestsFromNow()
		probedAgain(ctx, 20)
		Consistently(ctx, func() []string {
			var writes []string
			for _, write := range requests().Writes().On("pods/eviction", "deployments") {
				writes = append(writes, write.String())
			}
			return writes
		}).Should(BeEmpty())
		for name, history := range histories {
			Expect(history(ctx)).To(And(HaveField("LeastReady", BeNumerically(">=", 1)), HaveField("Removed", HaveLen(4))), name)
		}
	})

	It("is named with both images under Report, is still admitted, and stays reported across a restart", func(ctx context.Context) {
		start(ctx)
		history := web(ctx, 2)
		guard := requirement(v1alpha1.OutdatedReport)
		env.Require(ctx, guard)
		upgrade(ctx, v2)

		outdated := And(beOutdated(v1, v2), BeHeld(v1alpha1.ReasonReportOnly, "onOutdated"))
		Eventually(ctx, ns.Report("deployment-web")).Should(And(outdated, HaveField("Status.Requirements", ConsistOf(HaveField("OutdatedContainers",
			ConsistOf(v1alpha1.OutdatedContainer{Name: Sidecar, RunningImage: v1, CurrentImage: v2}))))))
		Eventually(ctx, env.Live(guard)).Should(HaveField("Status.Violations", ConsistOf(HaveField("Reason", v1alpha1.ReasonSidecarOutdated))))
		Expect(env.DryRun(ctx, ns.Pod("old", WithSidecar))).To(Succeed())

		env.KillController()
		requests := env.RequestsFromNow()
		env.EnsureController(ctx)
		Consistently(ctx, ns.Report("deployment-web")).Should(outdated)
		Expect(requests().Writes().On("sidecarreports").In(ns.Name)).To(BeEmpty())
		Expect(history(ctx).Removed).To(BeEmpty())
	})

	It("is noticed, with no change of endpoints, when a new pod shows another image", func(ctx context.Context) {
		start(ctx)
		web(ctx, 1)
		env.Require(ctx, requirement(v1alpha1.OutdatedReport))
		probedAgain(ctx, 1)
		Consistently(ctx, ns.Report("deployment-web")).Should(BeCompliant())

		webhook.SetImage(v2)
		env.Create(ctx, ns.Deployment("newcomer", 1))
		Eventually(ctx, ns.Report("deployment-web")).Should(beOutdated(v2))
		Expect(ns.Report("deployment-newcomer")(ctx)).To(BeCompliant())
	})

	It("costs no probe under Ignore", func(ctx context.Context) {
		start(ctx)
		web(ctx, 1)
		requests := env.RequestsFromNow()
		ignoring := requirement("")
		NoChecks(&ignoring.Spec)
		env.Require(ctx, ignoring)
		upgrade(ctx, v2)
		env.Create(ctx, ns.Deployment("newcomer", 1))
		Eventually(ctx, ns.Report("deployment-newcomer")).Should(BeCompliant())
		Consistently(ctx, ns.Report("deployment-web")).WithTimeout(3 * time.Second).Should(BeCompliant())
		Expect(requests().DryRuns().In(ns.Name)).To(BeEmpty())
	})

	It("is not one that the workload pins, or whose tag a webhook pins to its digest", func(ctx context.Context) {
		start(ctx, func(c *injector.Config) {
			c.ImageFor = func(o *injector.Object) string {
				if pinned := o.Annotations["example.com/image"]; pinned != "" {
					return pinned
				} else if o.DryRun {
					return v2
				}
				return v2 + "@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
			}
		})
		env.Create(ctx, ns.Deployment("pinned", 2, Annotated("example.com/image", v1)))
		ns.AwaitPods(ctx, "pinned", 2)
		web(ctx, 2)
		requests, guard := env.RequestsFromNow(), requirement(v1alpha1.OutdatedHeal)
		env.Require(ctx, guard)
		probedAgain(ctx, 2)
		Consistently(ctx, env.Live(guard)).Should(And(BeCompliant(), HaveField("Status.Workloads", BeEquivalentTo(2))))
		Expect(requests().Writes().On("pods/eviction", "deployments")).To(BeEmpty())
	})

	It("costs one pod where only real pods get their registry rewritten, and still follows a real upgrade", func(ctx context.Context) {
		var tag atomic.Value
		tag.Store("1")
		start(ctx, func(c *injector.Config) {
			c.ImageFor = func(o *injector.Object) string {
				if o.DryRun {
					return fmt.Sprint("example.com/sidecar:", tag.Load())
				}
				return fmt.Sprint("mirror.example.com/sidecar:", tag.Load())
			}
		})
		history := web(ctx, 3)
		env.Require(ctx, requirement(v1alpha1.OutdatedHeal))
		held := BeHeld(v1alpha1.ReasonBackingOff, "mirror.example.com/sidecar:1", "rewrites images")
		Eventually(ctx, ns.Report("deployment-web")).Should(held)
		env.KillController()
		env.EnsureController(ctx)
		probedAgain(ctx, 1)
		Consistently(ctx, history).Should(HaveField("Removed", HaveLen(1)))

		tag.Store("2")
		rollInjector(ctx)
		Eventually(ctx, ns.Pods("web")).Should(HavePods(3, BeReady(), runSidecar("mirror.example.com/sidecar:2")))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld(v1alpha1.ReasonBackingOff, "mirror.example.com/sidecar:2"))
		Consistently(ctx, history).Should(HaveField("Removed", HaveLen(1+3)))
	})

	It("waits while two versions of the injector answer in turn, and then replaces each pod once", func(ctx context.Context) {
		start(ctx)
		history := web(ctx, 3)
		env.Require(ctx, requirement(v1alpha1.OutdatedHeal))
		var calls atomic.Int64
		webhook.Update(func(c *injector.Config) {
			c.ImageFor = func(*injector.Object) string { return []string{v1, v2}[calls.Add(1)%2] }
		})
		rollInjector(ctx)
		Eventually(ctx, calls.Load).Should(BeNumerically(">=", 2))
		probedAgain(ctx, 2)
		Consistently(ctx, history).Should(HaveField("Removed", BeEmpty()))

		webhook.Update(func(c *injector.Config) { c.ImageFor = nil })
		upgrade(ctx, v2)
		Eventually(ctx, ns.Pods("web")).Should(HavePods(3, BeReady(), runSidecar(v2)))
		Expect(history(ctx).Removed).To(HaveLen(3))
	})

	It("is still healed where a replacement meets the old injector in mid-upgrade", Slow, func(ctx context.Context) {
		start(ctx)
		history := web(ctx, 2)
		env.Require(ctx, requirement(v1alpha1.OutdatedHeal))
		var replacements atomic.Int64
		webhook.Update(func(c *injector.Config) {
			c.ImageFor = func(o *injector.Object) string {
				if !o.DryRun && replacements.Add(1) == 1 {
					return v1
				}
				return v2
			}
		})
		rollInjector(ctx)
		// That may cost one back-off.
		Eventually(ctx, ns.Pods("web")).WithTimeout(3 * time.Minute).Should(HavePods(2, BeReady(), runSidecar(v2)))
		Expect(history(ctx)).To(And(HaveField("LeastReady", 1), HaveField("Removed", HaveLen(3))))
	})

	It("stops at one pod if the new sidecar breaks the application", func(ctx context.Context) {
		start(ctx)
		deployment := ns.Deployment("web", 3)
		deployment.Spec.ProgressDeadlineSeconds = new(int32(3))
		env.Create(ctx, deployment)
		ns.AwaitPods(ctx, "web", 3)
		history := ns.Record(ctx, "web")
		DeferCleanup(env.Kubelet.Steer(func(pod *corev1.Pod) bool {
			return pod.Namespace == ns.Name && pod.Spec.Containers[1].Image == v2
		}, kubelet.Behavior{NeverReady: true}))
		env.Require(ctx, requirement(v1alpha1.OutdatedHeal))
		upgrade(ctx, v2)
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld(v1alpha1.ReasonBackingOff, "did not become available"))
		Expect(history(ctx)).To(And(HaveField("LeastReady", 2), HaveField("Removed", HaveLen(1))))
	})

	It("has its turn after missing sidecars", func(ctx context.Context) {
		start(ctx)
		web(ctx, 2)
		Expect(webhook.SetMode(ctx, injector.Skipping)).To(Succeed())
		bare := []string{"bare-a", "bare-b", "bare-c"}
		for _, name := range bare {
			env.Create(ctx, ns.Deployment(name, 2))
			ns.AwaitPods(ctx, name, 2)
		}
		// The first to be healed keeps the only slot until the others wait for it.
		release := ns.Steer(kubelet.Behavior{StartDelay: time.Hour})
		Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
		requests := env.RequestsFromNow()
		env.Require(ctx, requirement(v1alpha1.OutdatedHeal, func(spec *v1alpha1.SidecarRequirementSpec) { spec.Remediation.MaxConcurrentWorkloads = 1 }))
		upgrade(ctx, v2)
		Eventually(ctx, ns.Report("deployment-web")).Should(And(beOutdated(), BeHeld(v1alpha1.ReasonRateLimited, "missing sidecars before")))
		// They keep their place even while their probes are the slower ones.
		webhook.Update(func(c *injector.Config) {
			c.ImageFor = func(object *injector.Object) string {
				if object.DryRun && strings.HasPrefix(object.Labels[AppLabel], "bare-") {
					time.Sleep(time.Second)
				}
				return v2
			}
		})
		release()

		for _, name := range append(bare, "web") {
			Eventually(ctx, ns.Pods(name)).Should(HavePods(2, BeReady(), runSidecar(v2)))
		}
		evictions := requests().On("pods/eviction").In(ns.Name).Succeeded()
		Expect(evictions[:2*len(bare)]).To(HaveEach(HaveField("Name", HavePrefix("bare-"))))
	})

	It("is healed under target Deployment by sending the Deployment through the injector", func(ctx context.Context) {
		start(ctx, func(c *injector.Config) { c.Deployments, c.Upgrades = true, true })
		env.Create(ctx, ns.AskingDeployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		history := ns.Record(ctx, "web")
		env.Require(ctx, requirement(v1alpha1.OutdatedHeal, func(spec *v1alpha1.SidecarRequirementSpec) { spec.Target = v1alpha1.TargetDeployment }))
		upgrade(ctx, v2)
		Eventually(ctx, ns.Pods("web")).Should(HavePods(1, BeReady(), runSidecar(v2)))
		Eventually(ctx, ns.Report("deployment-web")).Should(And(BeCompliant(), HaveField("Status.Healing.Attempts",
			ConsistOf(And(HaveField("Action", v1alpha1.HealingReinject), HaveField("Outcome", v1alpha1.OutcomeHealed))))))
		Expect(history(ctx).LeastReady).To(Equal(1))
	})
})
