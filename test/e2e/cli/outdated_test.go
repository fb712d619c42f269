package cli_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

const (
	oldCA, newCA = "old-s3cr3t-bundle", "new-s3cr3t-bundle"
	caNames      = "annotation example.com/trust, env TRUST of container sidecar"
)

// trusting has an injector put a bundle into each pod, twice.
func trusting(bundle string) func(*injector.Config) {
	return trustingEach(func() string { return bundle })
}

func trustingEach(next func() string) func(*injector.Config) {
	return func(c *injector.Config) {
		c.Mutate = func(pod *injector.Object, sidecar *corev1.Container) {
			bundle := next()
			sidecar.Env = []corev1.EnvVar{{Name: "TRUST", Value: bundle}}
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "example.com/trust", bundle)
		}
	}
}

func comparingTrust(spec *v1alpha1.SidecarRequirementSpec) {
	spec.Remediation.Compare = &v1alpha1.Compare{Env: []string{"TRUST"}, Annotations: []string{"example.com/trust"}}
}

func reportingOutdated(spec *v1alpha1.SidecarRequirementSpec) {
	spec.Remediation.OnOutdated = v1alpha1.OutdatedReport
}

// discreetly runs a command for text and for JSON, and searches all its output for a bundle and for a hash.
func discreetly(ctx context.Context, user command.Runner, code int, args ...string) (text, asJSON string) {
	GinkgoHelper()
	results := []command.Result{user.Run(ctx, args...), user.Run(ctx, slices.Concat(args, []string{"-o", "json"})...)}
	for _, r := range results {
		Expect(r.Code).To(Equal(code), r.String())
		Expect(r.Stdout + r.Stderr).NotTo(MatchRegexp(`s3cr3t|[0-9a-f]{16}|v1:|currentHash`))
	}
	GinkgoWriter.Print(results[0].Stdout)
	return results[0].Stdout, results[1].Stdout
}

// comparedIn sums up each row of plan --outdated -o json.
func comparedIn(stdout string) (rows []string) {
	GinkgoHelper()
	type row struct {
		Name, ComparedWith, Reason string
		Pods                       []string
	}
	var plan struct {
		Outdated, NotCompared []row
		CurrentSidecars       int
	}
	Expect(json.Unmarshal([]byte(stdout), &plan)).To(Succeed(), stdout)
	for _, o := range plan.Outdated {
		rows = append(rows, fmt.Sprintf("%s: %d outdated by %s", o.Name, len(o.Pods), o.ComparedWith))
	}
	for _, n := range plan.NotCompared {
		rows = append(rows, fmt.Sprintf("%s: %d %s", n.Name, len(n.Pods), n.Reason))
	}
	return append(rows, fmt.Sprint(plan.CurrentSidecars, " current"))
}

var _ = Describe("After a trust bundle is rotated,", func() {
	var (
		ns   *Namespace
		stub *injector.Injector
		web  *appsv1.Deployment
		old  []corev1.Pod
	)
	BeforeEach(func(ctx context.Context) {
		ns = env.Namespace(ctx)
		stub, web = ns.Injector(ctx, injector.Up, trusting(oldCA)), ns.Deployment("web", 2)
		env.Create(ctx, web)
		old = ns.AwaitPods(ctx, "web", 2)
	})
	plan := func(changes ...func(*v1alpha1.SidecarRequirementSpec)) []string {
		return []string{"plan", "--outdated", "-n", ns.Name, "-f", fileOf(ns.Requirement(append(changes, comparingTrust)...))}
	}
	rows := func(ctx context.Context, code int, args ...string) []string {
		GinkgoHelper()
		return comparedIn(admin.Exits(ctx, code, append(args, "-o", "json")...))
	}
	scale := func(ctx context.Context, replicas int32) {
		env.Update(ctx, web, func() { web.Spec.Replicas = &replicas })
		ns.AwaitPods(ctx, "web", int(replicas))
	}

	It("plan --outdated lists who still has the old one, by its name alone, with nothing installed", func(ctx context.Context) {
		before := stub.Counts().DryRuns
		Expect(admin.Exits(ctx, 0, plan()...)).To(ContainSubstring("Running sidecars: 2 current."))
		Expect(stub.Counts().DryRuns-before).To(Equal(1), "pods that agree with the first dry run need no second")

		env.Create(ctx, ns.Pod("old-bare"), ns.Job("old-job"))
		ns.AwaitPods(ctx, "old-job", 1)
		stub.Update(trusting(newCA))
		env.Create(ctx, ns.Pod("new-bare"), ns.StatefulSet("db", 1))
		ns.AwaitPods(ctx, "db", 1)
		scale(ctx, 3)
		text, asJSON := discreetly(ctx, admin, 1, plan()...)
		Expect(comparedIn(asJSON)).To(ConsistOf(
			"web: 2 outdated by NextPod", "old-bare: 1 outdated by OtherWorkloads", "old-job: 1 outdated by OtherWorkloads", "new-bare: 1 BarePod", "2 current"))
		Expect(text).To(And(
			haveRow(ns.Name, "deployment/web", ns.Name, old[0].Name+", "+old[1].Name, "NextPod", caNames),
			haveRow(ns.Name, "pod/new-bare", ns.Name, "new-bare", "BarePod"), ContainSubstring("Running sidecars: 4 outdated, 1 not compared, 2 current.")))
		Expect(jsonOf(asJSON)["outdated"]).To(ContainElement(HaveKeyWithValue("values", []any{
			map[string]any{"name": "example.com/trust"}, map[string]any{"container": Sidecar, "name": "TRUST"},
		})))

		By("a requirement that compares only images")
		stub.SetImage("example.com/sidecar:2")
		images := []string{"plan", "-n", ns.Name, "-f", fileOf(ns.Requirement())}
		Expect(admin.Exits(ctx, 1, append(images, "--outdated")...)).To(contain(
			"deployment/web", "the image of container sidecar (example.com/sidecar:1 instead of example.com/sidecar:2)\n", "names nothing in remediation.compare"))
		Expect(jsonOf(admin.Exits(ctx, 0, append(images, "-o", "json")...))).NotTo(HaveKey("outdated"))
		Expect(ns.AwaitPods(ctx, "web", 3)).To(ContainElements(old))
	})

	It("plan --outdated gives no all-clear where it cannot compare", func(ctx context.Context) {
		By("an injector that gives both bundles, and ends on the old one")
		var calls atomic.Int32
		stub.Update(trustingEach(func() string { return map[bool]string{true: newCA, false: oldCA}[calls.Add(1) == 1] }))
		Expect(rows(ctx, 2, plan()...)).To(ConsistOf("web: 2 Unsettled", "0 current"))
		stub.Update(trustingEach(func() string { return fmt.Sprint(newCA, calls.Add(1)) }))
		text, _ := discreetly(ctx, admin, 2, plan()...)
		Expect(text).To(ContainSubstring("keeps changing from one dry run to the next: " + caNames))

		By("one that gives two images")
		calls.Store(0)
		stub.Update(trusting(oldCA))
		stub.Update(func(c *injector.Config) {
			c.ImageFor = func(*injector.Object) string { return fmt.Sprint("example.com/sidecar:", 1+calls.Add(1)%2) }
		})
		Expect(rows(ctx, 2, plan()...)).To(ConsistOf("web: 2 Unsettled", "0 current"))

		By("no right to a dry run")
		text, _ = discreetly(ctx, account(ctx, ns, true, mayList("*"), mayRead("namespaces")), 2, plan()...)
		Expect(text).To(contain("NoAnswer", "You may not try it", "Running sidecars: 2 not compared."))

		By("an injector that is down")
		Expect(stub.SetMode(ctx, injector.Erroring)).To(Succeed())
		Expect(rows(ctx, 1, plan()...)).To(ConsistOf("web: 2 NoAnswer", "0 current"))

		By("a full quota")
		quota := &corev1.ResourceQuota{ObjectMeta: ns.Meta("full"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("2")}}}
		env.Create(ctx, quota)
		Eventually(ctx, env.Live(quota)).Should(HaveField("Status.Used", Not(BeEmpty())))
		Expect(admin.Exits(ctx, 2, plan()...)).To(contain("NoAnswer", "exceeded quota"))

		for _, flags := range [][]string{{"--offline"}, {"--from", "manifests/chart.yaml"}} {
			Expect(offline.Fails(ctx, append([]string{"plan", "--outdated"}, flags...)...)).To(ContainSubstring("cannot be used with --from or --offline"))
		}
	})

	It("plan --outdated goes by the newest pod where the injector serves only controllers", func(ctx context.Context) {
		stub.Update(trusting(newCA))
		stub.Update(func(c *injector.Config) { c.OnlyControllers = true })
		canary := plan(func(spec *v1alpha1.SidecarRequirementSpec) { spec.Injector.Probe = v1alpha1.ProbeCanary })
		Expect(admin.Exits(ctx, 2, canary...)).To(contain("NoAnswer", "--as-group system:masters", "do not differ from the newest pod", "may be outdated itself"))
		Expect(rows(ctx, 1, append(canary, "--as", "system:serviceaccount:kube-system:planner", "--as-group", "system:masters")...)).To(
			ConsistOf("web: 2 outdated by NextPod", "0 current"))

		// The comparison above has waited until a new pod is a second newer.
		env.Create(ctx, ns.Deployment("api", 1))
		newest := ns.AwaitPods(ctx, "api", 1)[0]
		text, asJSON := discreetly(ctx, admin, 1, canary...)
		Expect(comparedIn(asJSON)).To(ConsistOf("web: 2 outdated by NewestPod", "api: 1 NoAnswer", "0 current"))
		Expect(text).To(MatchRegexp(`They differ from the newest pod with this sidecar, %s/%s, which is \d+s old`, ns.Name, newest.Name))
	})

	It("plan --outdated names the pods that it leaves out, and compares a Deployment that is injected itself", Slow, func(ctx context.Context) {
		env.Update(ctx, web, func() { web.Spec.Paused, web.Spec.Template.Spec.Containers[0].Image = true, "example.com/app:2" })
		env.Create(ctx, ns.Deployment("by-hand", 1, NotAsking, WithSidecar), ns.Deployment("own", 1, WithSidecar))
		ns.AwaitPods(ctx, "by-hand", 1)
		ns.AwaitPods(ctx, "own", 1)
		ns.Operate(ctx, 1)
		text, asJSON := discreetly(ctx, admin, 1, plan()...)
		Expect(comparedIn(asJSON)).To(ConsistOf("web: 2 OldRevision", "by-hand: 1 outdated by OtherWorkloads", HaveSuffix(": 1 OperatorsPod"), "own: 1 outdated by OtherWorkloads", "0 current"))
		Expect(text).To(contain("do not ask for it", "has the sidecar itself"))

		ns = env.Namespace(ctx)
		stub = ns.Injector(ctx, injector.Up, trusting(oldCA), func(c *injector.Config) { c.Deployments, c.Upgrades = true, true })
		env.Create(ctx, ns.AskingDeployment("web", 2))
		ns.AwaitPods(ctx, "web", 2)
		ofDeployment := plan(func(spec *v1alpha1.SidecarRequirementSpec) { spec.Target = v1alpha1.TargetDeployment })
		Expect(rows(ctx, 0, ofDeployment...)).To(ConsistOf("2 current"))
		stub.Update(trusting(newCA))
		Expect(rows(ctx, 1, ofDeployment...)).To(ConsistOf("web: 2 outdated by NextPod", "0 current"))
	})

	It("explain and plan agree with the controller, and with a request to heal", func(ctx context.Context) {
		env.EnsureController(ctx)
		stub.Update(trusting(newCA))
		requirement := ns.Requirement(comparingTrust)
		env.Require(ctx, requirement)
		explain, installed := []string{"explain", "deploy/web", "-n", ns.Name}, []string{"plan", "-n", ns.Name}
		Expect(rows(ctx, 1, append(installed, "--outdated")...)).To(ConsistOf("web: 2 outdated by NextPod", "0 current"), "under onOutdated: Ignore")

		env.Update(ctx, requirement, func() { reportingOutdated(&requirement.Spec) })
		Eventually(ctx, ns.Report("deployment-web")).Should(And(HaveCondition(v1alpha1.ConditionCompliant, False, v1alpha1.ReasonSidecarOutdated), BeHeld(v1alpha1.ReasonReportOnly)))
		answer := HavePrefix("deployment/web in namespace %s has an outdated sidecar of %[1]s. Healing is held (ReportOnly).", ns.Name)
		outdated := HaveKeyWithValue("requirements", ConsistOf(HaveKeyWithValue("outdated", And(HaveKeyWithValue("pods", HaveLen(2)), HaveKeyWithValue("values", HaveLen(2))))))
		tenant := account(ctx, ns, false, mayRead("pods", "*"))
		for _, user := range []command.Runner{admin, tenant} {
			text, asJSON := discreetly(ctx, user, 1, explain...)
			Expect(text).To(And(answer, contain(": SidecarOutdated", caNames, "sidecarguard heal deployment/web")))
			Expect(jsonOf(asJSON)).To(outdated)
		}
		text, _ := discreetly(ctx, admin, 0, installed...)
		Expect(text).To(And(ContainSubstring("or are reported as outdated"), haveRow(ns.Name, "deployment/web", "ReportOnly")))

		By("a request that no controller has seen")
		env.Controller.Kill()
		at := time.Now().Add(time.Second).UTC().Format(time.RFC3339)
		env.Update(ctx, web, func() { metav1.SetMetaDataAnnotation(&web.ObjectMeta, v1alpha1.AnnotationHealRequestedAt, at) })
		text, asJSON := discreetly(ctx, admin, 1, explain...)
		Expect(text).To(contain("Healing is due (Evicting)", "Healing was requested for the pods that are older than "+at))
		Expect(jsonOf(asJSON)).To(HaveKeyWithValue("healing", HaveKeyWithValue("requestedAt", at)))
		Expect(admin.Exits(ctx, 0, installed...)).To(haveRow(ns.Name, "deployment/web", "Evicting"))

		By("a dry run that shows nothing")
		stub.Update(func(c *injector.Config) { c.OnlyControllers = true })
		Expect(rows(ctx, 1, append(installed, "--outdated")...)).To(ConsistOf("web: 2 outdated by Report", "0 current"))
	})

	It("explain does not know, where the controller's probe is refused", Slow, func(ctx context.Context) {
		env.EnsureController(ctx)
		quota := &corev1.ResourceQuota{ObjectMeta: ns.Meta("full"), Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("2")}}}
		env.Create(ctx, quota)
		Eventually(ctx, env.Live(quota)).Should(HaveField("Status.Used", Not(BeEmpty())))
		env.Require(ctx, ns.Requirement(comparingTrust, reportingOutdated))
		Eventually(ctx, ns.Report("deployment-web")).Should(HaveCondition(v1alpha1.ConditionCompliant, metav1.ConditionUnknown, v1alpha1.ReasonNotCompared))
		for _, user := range []command.Runner{admin, account(ctx, ns, false, mayRead("pods", "*"))} {
			text, _ := discreetly(ctx, user, 2, "explain", "deploy/web", "-n", ns.Name)
			Expect(text).To(And(contain("it is not known whether its sidecar of "+ns.Name+" is outdated", ": NotCompared"), Not(ContainSubstring("nothing to do"))))
		}
	})
})

var _ = It("explain says that a namespace no longer asks for the sidecar that some pods have", func(ctx context.Context) {
	env.EnsureController(ctx)
	ns := env.Namespace(ctx)
	ns.Label(ctx, "istio-injection", "enabled")
	ns.Injector(ctx, injector.Up, func(c *injector.Config) {
		c.Container = "istio-proxy"
		c.Asks = func(_ *injector.Object, in *corev1.Namespace) bool { return in.Labels["istio-injection"] == "enabled" }
	})
	web := ns.Deployment("web", 4, NotAsking)
	env.Create(ctx, web)
	ns.AwaitPods(ctx, "web", 4)
	env.MustKubectl(ctx, "label", "namespace", ns.Name, "istio-injection-")
	env.Update(ctx, web, func() { web.Spec.Replicas = new(int32(5)) })
	ns.AwaitPods(ctx, "web", 5)

	explain := []string{"explain", "deploy/web", "-n", ns.Name}
	answer := func(requirement string) OmegaMatcher {
		return HavePrefix("deployment/web in namespace %s no longer asks for the sidecar of %s, and only some of its pods have it.\n", ns.Name, requirement)
	}
	text, asJSON := discreetly(ctx, admin, 1, append(explain, "--preset", "istio,vault")...)
	Expect(text).To(And(answer("istio"), contain("istio: SidecarNotRequested", "still in 4 pods (", "restart the workload"), Not(ContainSubstring("nothing to do"))))
	Expect(jsonOf(asJSON)["requirements"]).To(ContainElement(HaveKeyWithValue("leftoverPods", HaveLen(4))))

	env.Require(ctx, ns.Requirement(reportingOutdated, func(spec *v1alpha1.SidecarRequirementSpec) { spec.RequiredContainer.Name = "istio-proxy" }))
	Eventually(ctx, ns.Report("deployment-web")).Should(HaveCondition(v1alpha1.ConditionCompliant, False, v1alpha1.ReasonSidecarNotRequested))
	for _, user := range []command.Runner{admin, account(ctx, ns, false, mayRead("pods", "*"))} {
		text, _ = discreetly(ctx, user, 1, explain...)
		Expect(text).To(And(answer(ns.Name), ContainSubstring("restart the workload")))
	}
	Expect(comparedIn(admin.Exits(ctx, 2, "plan", "--outdated", "-n", ns.Name, "-o", "json"))).To(ConsistOf("web: 4 NotRequested", "0 current"))
})

const releaseCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: releases.delivery.example.com}
spec:
  group: delivery.example.com
  scope: Namespaced
  names: {kind: Release, plural: releases}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

var _ = It("plan honours a request to heal on an owner of a kind that is not watched", Slow, func(ctx context.Context) {
	ns := env.Namespace(ctx)
	set := ns.ReplicaSet("web", 2)
	set.OwnerReferences = newOwner(ctx, ns, releaseCRD, "delivery.example.com/v1", "Release", "web")
	env.Create(ctx, set)
	ns.AwaitPods(ctx, "web", 2)
	ns.Injector(ctx, injector.Up)
	plan := []string{"plan", "-n", ns.Name, "-f", fileOf(ns.Requirement())}
	Expect(admin.Exits(ctx, 0, plan...)).To(haveRow(ns.Name, "release/web", "ReportOnly"))
	env.MustKubectl(ctx, "annotate", "-n", ns.Name, "releases.delivery.example.com/web", v1alpha1.AnnotationHealRequestedAt+"="+time.Now().Add(time.Second).UTC().Format(time.RFC3339))
	Expect(admin.Exits(ctx, 0, plan...)).To(haveRow(ns.Name, "release/web", "Evicting"))
})
