package cli_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

var (
	carryRequest = HaveField("ObjectMeta.Annotations", HaveKey(v1alpha1.AnnotationHealRequestedAt))
	beHealed     = And(BeReady(), HaveContainer(Sidecar))
)

// onlyLeader puts a controller with a Lease in the place of the suite's, until the spec ends.
func onlyLeader(ctx context.Context) *cluster.Controller {
	GinkgoHelper()
	env.KillController()
	lease := leaderLease()
	DeferCleanup(func(ctx context.Context) { env.Delete(ctx, lease) })
	leader := env.Replica(ctx, cluster.ControllerOptions{LeaderElect: true})
	Eventually(ctx, env.Exists(lease)).Should(BeTrue())
	return leader
}

func leaderLease() *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: cluster.Namespace, Name: v1alpha1.LeaseName}}
}

const rolloutKind = `# YAML
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: rollouts.argoproj.io}, spec: {
  group: argoproj.io, scope: Namespaced, names: {kind: Rollout, plural: rollouts},
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`

// newOwner installs a kind, and creates an object of it. Once a kind is known, the garbage collector removes what only claims such an owner.
func newOwner(ctx context.Context, ns *Namespace, crd, apiVersion, kind, name string) []metav1.OwnerReference {
	GinkgoHelper()
	Expect(env.KubectlWithInput(ctx, crd, "apply", "-f", "-")).Error().NotTo(HaveOccurred())
	manifest := fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}", apiVersion, kind, name)
	var uid string
	Eventually(ctx, func() (err error) {
		uid, err = env.KubectlWithInput(ctx, manifest, "create", "-n", ns.Name, "-f", "-", "-o", "jsonpath={.metadata.uid}")
		return err
	}).Should(Succeed())
	return []metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name, UID: types.UID(uid), Controller: new(true)}}
}

func manifestOf(deployment *appsv1.Deployment) string {
	deployment.APIVersion, deployment.Kind = "apps/v1", "Deployment"
	return string(shell.Must(yaml.Marshal(deployment)))
}

var _ = Describe("heal", func() {
	var (
		ns      *Namespace
		webhook *injector.Injector
	)
	BeforeEach(func(ctx context.Context) {
		env.EnsureController(ctx)
		ns = env.Namespace(ctx)
	})
	// report starts the injector once these workloads have their pods, and a requirement that only reports them.
	report := func(ctx context.Context, pods map[string]int, changes ...func(*v1alpha1.SidecarRequirementSpec)) {
		GinkgoHelper()
		for name, count := range pods {
			_, app, _ := strings.Cut(name, "-")
			ns.AwaitPods(ctx, app, count)
		}
		webhook = ns.Injector(ctx, injector.Up)
		env.Require(ctx, ns.Requirement(changes...))
		for name := range pods {
			Eventually(ctx, ns.Report(name)).Should(BeHeld(v1alpha1.ReasonReportOnly))
		}
	}
	run := func(ctx context.Context, code int, args ...string) string {
		GinkgoHelper()
		output := admin.Exits(ctx, code, append([]string{"heal", "-n", ns.Name}, args...)...)
		GinkgoWriter.Print(output)
		return output
	}

	It("mends one workload under Report with a tenant's rights, and touches no other", func(ctx context.Context) {
		web, other := ns.Deployment("web", 3), ns.Deployment("other", 1)
		env.Create(ctx, web, other, ns.Budget("web", 2), ns.Deployment("quiet", 0, NotAsking))
		report(ctx, map[string]int{"deployment-web": 3, "deployment-other": 1}, Soak(time.Second))
		tenant, began := tenantOf(ctx, ns, "edit"), time.Now()
		history, ofOther := ns.Record(ctx, "web"), ns.Record(ctx, "other")
		ns.Steer(kubelet.Behavior{StartDelay: 500 * time.Millisecond})

		output := tenant.Exits(ctx, 0, "heal", "pod/"+ns.AwaitPods(ctx, "web", 3)[0].Name, "-n", ns.Name)
		GinkgoWriter.Print(output)
		Expect(ns.Pods("web")(ctx)).To(HavePods(3, beHealed))
		Expect(output).To(And(
			contain("Requested the healing of deployment/web", "in force for a day", "deployment/web has 3 pods to replace (Evicting)", "has 1 pod to replace", "(Soaking)"),
			HaveSuffix("deployment/web is healed.\n"), Not(ContainSubstring("ReportOnly")), Not(ContainSubstring("\x1b"))))
		Expect(history(ctx)).To(And(HaveField("LeastReady", 2), HaveField("Evicted", HaveLen(3))))
		Expect(env.Live(web)(ctx)).To(And(carryRequest, HaveField("Spec.Template.ObjectMeta.Annotations", HaveLen(1))))

		Expect(tenant.Exits(ctx, 0, "heal", "deploy/web", "-n", ns.Name)).To(Equal("Nothing was changed, since deployment/web in namespace " + ns.Name + " is compliant already.\n" +
			"That is by the controller's reports. After a rotation, `sidecarguard plan --outdated` compares the pods at once.\n"))
		Expect(tenant.Fails(ctx, "heal", "deploy/quiet", "-n", ns.Name)).To(ContainSubstring("has no report"))
		Expect(tenant.Fails(ctx, "heal", "deploy/absent", "-n", ns.Name)).To(ContainSubstring("not found"))
		Expect(tenant.Fails(ctx, "heal", "serviceaccount/default", "-n", ns.Name)).To(ContainSubstring("owns no pods"))
		Expect(shell.Must(env.RequestsBy(ns.Name, accountName, began)).Writes()).To(ConsistOf(And(HaveField("Verb", "patch"), HaveField("Name", "web"))))
		Expect(ofOther(ctx)).To(HaveField("Removed", BeEmpty()))
		Expect(ns.Report("deployment-other")(ctx)).To(BeHeld(v1alpha1.ReasonReportOnly))
	})

	It("ends with the reason of a hold, and says how to withdraw the request", func(ctx context.Context) {
		web := ns.Deployment("web", 2)
		env.Create(ctx, web)
		report(ctx, map[string]int{"deployment-web": 2})
		Expect(tenantOf(ctx, ns, "view").Fails(ctx, "heal", "deploy/web", "-n", ns.Name)).To(ContainSubstring(`cannot patch resource "deployments"`))
		history := ns.Record(ctx, "web")
		admin.Exits(ctx, 0, "pause", "-n", ns.Name)

		output := run(ctx, 1, "deploy/web")
		Expect(output).To(contain("deployment/web is held (Protected): Namespace "+ns.Name+" carries sidecarguard.io/do-not-heal", "The request stays in force until"))
		env.MustKubectl(ctx, strings.Fields(regexp.MustCompile(`To withdraw it: kubectl (.*)`).FindStringSubmatch(output)[1])...)
		Eventually(ctx, ns.Report("deployment-web")).Should(And(BeHeld(v1alpha1.ReasonReportOnly), HaveField("Status.HealRequestedAt", BeNil())))
		Expect(history(ctx)).To(HaveField("Removed", BeEmpty()))
	})

	It("changes nothing where the Lease has expired", Slow, func(ctx context.Context) {
		leader, web, lease := onlyLeader(ctx), ns.Deployment("web", 1), leaderLease()
		env.Create(ctx, web)
		report(ctx, map[string]int{"deployment-web": 1})
		leader.Kill()
		env.Update(ctx, lease, func() { lease.Spec.RenewTime.Time = time.Now().Add(-time.Minute) })

		Expect(admin.Fails(ctx, "heal", "deploy/web", "-n", ns.Name)).To(contain("nothing was changed", "No controller is running", "was last renewed"))
		Expect(env.Live(web)(ctx)).NotTo(carryRequest)
	})

	It("ends where the Lease expires during the wait", Slow, func(ctx context.Context) {
		leader, lease := onlyLeader(ctx), leaderLease()
		env.Create(ctx, ns.Deployment("web", 2))
		report(ctx, map[string]int{"deployment-web": 2})
		ns.Steer(kubelet.Behavior{StartDelay: time.Hour})
		session := admin.Start(ctx, "heal", "deploy/web", "-n", ns.Name, "--timeout", "0")
		Eventually(ctx, session).Should(gbytes.Say(`\(Evicting\)`))
		leader.Kill()
		env.Update(ctx, lease, func() { lease.Spec.RenewTime.Time = time.Now().Add(-time.Minute) })
		Eventually(ctx, session).Should(gexec.Exit(2))
		Expect(session).To(gbytes.Say("No controller is running"))
	})

	It("replaces pods that are only reported as outdated", func(ctx context.Context) {
		const upgraded = "example.com/sidecar:2"
		webhook = ns.Injector(ctx, injector.Up)
		env.Create(ctx, ns.Deployment("web", 2))
		ns.AwaitPods(ctx, "web", 2)
		webhook.SetImage(upgraded)
		env.Require(ctx, ns.Requirement(func(spec *v1alpha1.SidecarRequirementSpec) { spec.Remediation.OnOutdated = v1alpha1.OutdatedReport }))
		Eventually(ctx, ns.Report("deployment-web")).Should(HaveCondition(v1alpha1.ConditionCompliant, False, v1alpha1.ReasonSidecarOutdated))
		Expect(admin.Exits(ctx, 1, "status", "-n", ns.Name)).To(ContainSubstring("a new pod would get " + upgraded))

		run(ctx, 0, "deploy/web")
		Expect(ns.Pods("web")(ctx)).To(HavePods(2, BeReady(), HaveField("Spec.Containers", ContainElement(HaveField("Image", upgraded)))))
	})

	It("replaces pods whose compared value is outdated", Slow, func(ctx context.Context) {
		giving := func(value string) func(*injector.Config) {
			return func(c *injector.Config) {
				c.Mutate = func(_ *injector.Object, sidecar *corev1.Container) {
					sidecar.Env = []corev1.EnvVar{{Name: "TRUST", Value: value}}
				}
			}
		}
		webhook = ns.Injector(ctx, injector.Up, giving("secret-old"))
		env.Create(ctx, ns.Deployment("web", 3))
		ns.AwaitPods(ctx, "web", 3)
		webhook.Update(giving("secret-new"))
		env.Require(ctx, ns.Requirement(Soak(time.Second), func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Remediation.OnOutdated, spec.Remediation.Compare = v1alpha1.OutdatedReport, &v1alpha1.Compare{Env: []string{"TRUST"}}
		}))
		Eventually(ctx, ns.Report("deployment-web")).Should(HaveCondition(v1alpha1.ConditionCompliant, False, v1alpha1.ReasonSidecarOutdated))
		Expect(admin.Exits(ctx, 1, "status", "-n", ns.Name)).To(And(ContainSubstring("TRUST"), Not(ContainSubstring("secret-"))))

		Expect(run(ctx, 0, "deploy/web")).NotTo(ContainSubstring("secret-"))
		Expect(ns.Pods("web")(ctx)).To(HavePods(3, BeReady(), HaveField("Spec.Containers", ContainElement(HaveField("Env", ContainElement(HaveField("Value", "secret-new")))))))
	})

	It("changes nothing where pods cannot be compared, or keep a sidecar that is no longer asked for, and exits as status and doctor do", func(ctx context.Context) {
		ns.Label(ctx, ns.Key, "on")
		ns.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.Asks = func(_ *injector.Object, namespace *corev1.Namespace) bool { return namespace.Labels[ns.Key] == "on" }
		})
		web := ns.Deployment("web", 1)
		env.Create(ctx, web)
		ns.AwaitPods(ctx, "web", 1)
		env.MustKubectl(ctx, "create", "quota", "full", "--hard=pods=1", "--namespace", ns.Name)
		requirement := ns.Requirement(NoChecks, func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Remediation.OnOutdated, spec.Annotation, spec.When = v1alpha1.OutdatedReport, nil, fmt.Sprintf("%q in namespaceObject.metadata.labels", ns.Key)
		})
		env.Require(ctx, requirement)
		allSay := func(code int, reason, ofRequirement string) {
			GinkgoHelper()
			Eventually(ctx, env.Live(requirement)).Should(HaveField("Status.Conditions", ContainElement(HaveField("Reason", ofRequirement))))
			Eventually(ctx, ns.Report("deployment-web")).Should(HaveField("Status.Conditions", ContainElement(HaveField("Reason", reason))))
			Expect(run(ctx, code, "deploy/web")).To(And(ContainSubstring("("+reason+")"), HaveSuffix("Nothing was changed.\n")))
			status := admin.Exits(ctx, code, "status", "-A")
			GinkgoWriter.Print(status)
			Expect(status).To(And(haveRow(ns.Name, "deployment/web", ns.Name, reason), Not(ContainSubstring("expression"))))
			Expect(admin.Exits(ctx, code, "doctor")).To(contain("("+ofRequirement+")", "Next: sidecarguard status -A"))
			Expect(env.Live(web)(ctx)).NotTo(carryRequest)
		}
		allSay(2, v1alpha1.ReasonNotCompared, v1alpha1.ReasonNotCompared)

		env.MustKubectl(ctx, "delete", "quota", "full", "--namespace", ns.Name)
		env.MustKubectl(ctx, "label", "namespace", ns.Name, ns.Key+"-")
		env.MustKubectl(ctx, "scale", "deployment/web", "--replicas=2", "--namespace", ns.Name)
		allSay(1, v1alpha1.ReasonSidecarNotRequested, v1alpha1.ReasonViolationsFound)
	})

	It("climbs from a ReplicaSet to an Argo Rollout, and waits until the controller reads that", Slow, func(ctx context.Context) {
		set := ns.ReplicaSet("web", 2)
		set.OwnerReferences = newOwner(ctx, ns, rolloutKind, "argoproj.io/v1alpha1", "Rollout", "shop")
		env.Create(ctx, set)
		ns.AwaitPods(ctx, "web", 2)
		report(ctx, nil)
		Eventually(ctx, ns.ReportNames).Should(HaveLen(1))

		Expect(run(ctx, 0, "rs/web")).To(contain("kubectl annotate rollout.argoproj.io/shop", "rollout/shop is healed"))
		Expect(ns.Pods("web")(ctx)).To(HavePods(2, beHealed))
	})

	DescribeTable("mends a namespace", func(ctx context.Context, asTenant bool) {
		web, db, good := ns.Deployment("web", 2), ns.StatefulSet("db", 2), ns.Deployment("good", 1, WithSidecar)
		env.Create(ctx, web, db, good, ns.Job("migrate"))
		report(ctx, map[string]int{"deployment-web": 2, "statefulset-db": 2, "job-migrate": 1})
		user, annotated, spared := admin, []client.Object{ns.Object()}, []client.Object{web, db, good}
		if asTenant {
			user, annotated, spared = tenantOf(ctx, ns, "edit"), []client.Object{web, db}, []client.Object{ns.Object(), good}
		}

		output := user.Exits(ctx, 1, "heal", "-n", ns.Name)
		GinkgoWriter.Print(output)
		Expect(output).To(And(ContainSubstring("job/migrate is held (JobPod)"), HaveSuffix("Of 4 workloads: 2 healed, 1 held, 1 compliant already.\n")))
		Expect(ns.Pods("web")(ctx)).To(HavePods(2, beHealed))
		Expect(ns.Pods("db")(ctx)).To(HavePods(2, beHealed))
		for _, object := range annotated {
			Expect(env.Live(object)(ctx)).To(carryRequest)
		}
		for _, object := range spared {
			Expect(env.Live(object)(ctx)).NotTo(carryRequest)
		}
	},
		Entry("by one annotation", false),
		Entry("workload by workload, for a tenant", true),
	)

	It("says that healing goes on after a time-out or Ctrl-C, as it does", Slow, func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 2))
		report(ctx, map[string]int{"deployment-web": 2})
		undo := ns.Steer(kubelet.Behavior{StartDelay: time.Hour})
		session := admin.Start(ctx, "heal", "deploy/web", "-n", ns.Name)
		Eventually(ctx, session).Should(gbytes.Say(`\(Evicting\)`))
		Eventually(ctx, session.Interrupt()).Should(gexec.Exit(2))
		Expect(session).To(gbytes.Say("The wait was interrupted, but healing goes on"))
		Expect(run(ctx, 2, "deploy/web", "--timeout", "1s")).To(ContainSubstring("The wait timed out after 1s, but healing goes on. To follow it: sidecarguard status --watch -n " + ns.Name))
		undo()
		Eventually(ctx, ns.Pods("web")).Should(HavePods(2, beHealed))
	})

	It("tells each hold from the waits that pass", Slow, func(ctx context.Context) {
		// slow waits for its pods to be available. a and b share a budget, and tight's allows only a restart.
		slow, shared := ns.Deployment("slow", 3), ns.Budget("shared", 3)
		slow.Spec.MinReadySeconds, shared.Spec.Selector = 25, &metav1.LabelSelector{MatchLabels: map[string]string{"team": "x"}}
		env.Create(ctx, slow, shared, ns.Deployment("a", 2, Labelled("team", "x")), ns.Deployment("b", 2, Labelled("team", "x")),
			ns.Deployment("tight", 2), ns.Budget("tight", 2),
			ns.StatefulSet("db", 2), ns.Budget("db", 2), ns.Deployment("cache", 2, WithEmptyDir("/data")), ns.Pod("bare"))
		report(ctx, map[string]int{"deployment-slow": 3, "deployment-a": 2, "deployment-b": 2, "deployment-tight": 2, "statefulset-db": 2, "deployment-cache": 2, "pod-bare": 1})
		Expect(run(ctx, 0, "deploy/tight")).To(contain("(DisruptionBudget)", "(Restarting)", "is healed"))

		session := admin.Start(ctx, "heal", "-n", ns.Name)
		Eventually(ctx, session).WithTimeout(3 * time.Minute).Should(gexec.Exit(1))
		Expect(string(session.Out.Contents())).To(And(
			ContainSubstring("statefulset/db is held (DisruptionBudget)"), ContainSubstring("deployment/cache is held (LocalData)"), ContainSubstring("pod/bare is held (NoController)"),
			Not(MatchRegexp(`deployment/(slow|a|b) is held`)), ContainSubstring("Of 7 workloads: 3 healed, 3 held, 1 compliant already.")))
	})

	It("waits while an old pod fills the quota", Slow, func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 2))
		report(ctx, map[string]int{"deployment-web": 2})
		env.MustKubectl(ctx, "create", "quota", "tight", "--hard=pods=3", "--namespace", ns.Name)
		Eventually(ctx, env.Kubectl).WithArguments("get", "quota/tight", "-n", ns.Name, "-o", "jsonpath={.status.used.pods}").Should(Equal("2"))
		undo := ns.Steer(kubelet.Behavior{StopDelay: 18 * time.Second})
		defer undo()
		Expect(run(ctx, 0, "deploy/web")).To(HaveSuffix("deployment/web is healed.\n"))
	})

	It("does not call a workload healed whose last replacement fails in its soak", Slow, func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 1))
		report(ctx, map[string]int{"deployment-web": 1}, DefaultSoak)
		ns.Steer(kubelet.Behavior{CrashWith: Sidecar, CrashAfter: 4 * time.Second})
		Expect(run(ctx, 1, "deploy/web")).To(And(contain("(Soaking)", "is held (BackingOff)", "has since restarted or stopped being ready"), Not(ContainSubstring("is healed"))))
	})

	It("ends where the injector is down, and where a tenant's request gets no answer", Slow, func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 2))
		report(ctx, map[string]int{"deployment-web": 2})
		Expect(webhook.SetMode(ctx, injector.Refusing)).To(Succeed())
		Expect(run(ctx, 1, "deploy/web")).To(ContainSubstring("is held (InjectorUnavailable)"))

		env.KillController()
		Expect(tenantOf(ctx, ns, "edit").Exits(ctx, 2, "heal", "deploy/web", "-n", ns.Name)).To(And(
			ContainSubstring("The controller has not answered the request"), Not(ContainSubstring("is held"))))
	})

	It("does not roll a Deployment by sending it through its injector", Slow, func(ctx context.Context) {
		web := ns.AskingDeployment("web", 2)
		env.Create(ctx, web)
		ns.AwaitPods(ctx, "web", 2)
		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Deployments = true })
		env.Require(ctx, ns.Requirement(func(spec *v1alpha1.SidecarRequirementSpec) { spec.Target = v1alpha1.TargetDeployment }))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld(v1alpha1.ReasonReportOnly))

		Expect(admin.Fails(ctx, "heal", "deploy/web", "-n", ns.Name)).To(contain("rolls its pods", "heal -n "+ns.Name))
		Expect(env.Live(web)(ctx)).NotTo(carryRequest)
		run(ctx, 0)
		Expect(ns.Pods("web")(ctx)).To(HavePods(2, beHealed))
	})

	DescribeTable("is neither undone nor repeated", func(ctx context.Context, tool string, flags ...string) {
		chart := GinkgoT().TempDir()
		deploy := func(version string) {
			GinkgoHelper()
			web := ns.Deployment("web", 2)
			web.Annotations = map[string]string{"example.com/" + version: "deployed"}
			manifest := filepath.Join(chart, "templates", "web.yaml")
			Expect(os.MkdirAll(filepath.Dir(manifest), 0o700)).To(Succeed())
			Expect(os.WriteFile(manifest, []byte(manifestOf(web)), 0o600)).To(Succeed())
			if tool == "kubectl" {
				env.MustKubectl(ctx, append([]string{"apply", "-f", manifest}, flags...)...)
				return
			}
			Expect(os.WriteFile(filepath.Join(chart, "Chart.yaml"), fmt.Appendf(nil, "{apiVersion: v2, name: web, version: %s}", version), 0o600)).To(Succeed())
			shell.Must(shell.Output(shell.Command(ctx, env, shell.Tool(ctx, tool), "upgrade", "--install", "web", chart, "-n", ns.Name)))
		}
		deploy("1.0.0")
		report(ctx, map[string]int{"deployment-web": 2})
		history := ns.Record(ctx, "web")
		run(ctx, 0, "deploy/web")
		requested := shell.Must(env.Live(ns.Deployment("web", 2))(ctx)).GetAnnotations()[v1alpha1.AnnotationHealRequestedAt]

		deploy("2.0.0")
		Eventually(ctx, env.Live(ns.Deployment("web", 2))).Should(Satisfy(func(d *appsv1.Deployment) bool { return d.Status.ObservedGeneration == d.Generation }))
		Expect(env.Live(ns.Deployment("web", 2))(ctx)).To(HaveField("ObjectMeta.Annotations", And(
			HaveKeyWithValue(v1alpha1.AnnotationHealRequestedAt, requested), HaveKey("example.com/2.0.0"), Not(HaveKey("example.com/1.0.0")),
			HaveKeyWithValue("deployment.kubernetes.io/revision", "1"))))
		Expect(history(ctx)).To(HaveField("Removed", HaveLen(2)))
	},
		Entry("by a client-side apply", Slow, "kubectl"),
		Entry("by a server-side apply, as Argo CD makes it", Slow, "kubectl", "--server-side", "--force-conflicts", "--field-manager=argocd-controller"),
		Entry("by an upgrade with Helm 3", Slow, "helm3"),
		Entry("by an upgrade with Helm 4", Slow, "helm"),
	)
})
