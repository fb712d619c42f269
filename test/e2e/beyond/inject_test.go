package beyond_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/manual"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

func canInject() bool { return env.Version.AtLeast(version.MajorMinor(1, 36)) }

func injecting(changes ...func(*v1alpha1.Injection)) func(*v1alpha1.SidecarRequirementSpec) {
	return func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Inject = &v1alpha1.Injection{Container: corev1.Container{Name: Sidecar, Image: v1}}
		for _, change := range changes {
			change(spec.Inject)
		}
	}
}

func read[T any](path string) *T {
	GinkgoHelper()
	content, err := os.ReadFile(path)
	Expect(err).NotTo(HaveOccurred())
	var value T
	Expect(yaml.UnmarshalStrict(content, &value)).To(Succeed())
	return &value
}

// admitted returns a pod as admission leaves it.
func admitted(ctx context.Context, pod *corev1.Pod) *corev1.Pod {
	GinkgoHelper()
	Expect(env.Client.Create(ctx, pod, client.DryRunAll)).To(Succeed())
	return pod
}

func named(names ...string) types.GomegaMatcher {
	matchers := make([]types.GomegaMatcher, len(names))
	for i, name := range names {
		matchers[i] = HaveField("Name", name)
	}
	return HaveExactElements(matchers)
}

// keepCreating tries pods out, one after another, until the function that it returns is called for their refusals.
func keepCreating(ctx context.Context, pods ...*corev1.Pod) (stop func() []error) {
	var refusals []error
	var running sync.WaitGroup
	trying, cancel := context.WithTimeout(ctx, 2*time.Minute)
	running.Go(func() {
		for ticker := time.NewTicker(20 * time.Millisecond); trying.Err() == nil; <-ticker.C {
			for _, pod := range pods {
				if err := env.DryRun(ctx, pod); err != nil {
					refusals = append(refusals, err)
				}
			}
		}
	})
	return func() []error {
		cancel()
		running.Wait()
		return refusals
	}
}

var _ = DescribeTable("The schema refuses inject",
	func(ctx context.Context, change func(*v1alpha1.SidecarRequirementSpec), message string) {
		Expect(env.DryRun(ctx, env.Namespace(ctx).Requirement(injecting(), change))).To(MatchError(ContainSubstring(message)))
	},
	Entry("with target Deployment", func(s *v1alpha1.SidecarRequirementSpec) { s.Target = v1alpha1.TargetDeployment }, "write target Pod"),
	Entry("with namesExpression", func(s *v1alpha1.SidecarRequirementSpec) {
		s.RequiredContainer = v1alpha1.RequiredContainer{NamesExpression: `["sidecar"]`}
	}, "in place of namesExpression"),
	Entry("under another name", func(s *v1alpha1.SidecarRequirementSpec) { s.Inject.Container.Name = "other" }, "the same name as in requiredContainer.name"),
)

var _ = It("is not blinded by a number in inject that fits no port", func(ctx context.Context) {
	ns := env.Namespace(ctx)
	huge := &v1alpha1.SidecarRequirement{ObjectMeta: metav1.ObjectMeta{Name: "huge"}}
	DeferCleanup(func(ctx context.Context) { env.Delete(ctx, huge) })
	output, err := env.KubectlWithInput(ctx, `# YAML
{apiVersion: sidecarguard.io/v1alpha1, kind: SidecarRequirement, metadata: {name: huge}, spec: {
  annotation: {key: huge}, requiredContainer: {name: a}, inject: {container: {name: a, image: a, ports: [{containerPort: 4294967297}]}}}}`, "create", "-f", "-")
	if err != nil { // newer API servers check the range themselves
		Expect(output).To(ContainSubstring("containerPort"))
	} else {
		Eventually(ctx, env.Live(huge)).Should(HaveCondition(v1alpha1.ConditionReady, False, v1alpha1.ReasonInvalidExpression, "spec.inject", "containerPort"))
	}
	env.KillController()
	env.EnsureController(ctx)
	env.Require(ctx, ns.Requirement())
})

var _ = Describe("inject", Ordered, ContinueOnFailure, func() {
	It("is InjectionUnsupported without the rights or the Kubernetes for it, refuses nothing, and harms no other requirement", func(ctx context.Context) {
		ns, other := env.Namespace(ctx), env.Namespace(ctx)
		guard, plain := ns.Requirement(), other.Requirement()
		env.Require(ctx, guard, plain)
		env.Update(ctx, guard, func() { injecting()(&guard.Spec) })

		cause := "Kubernetes 1.36"
		if canInject() {
			cause = "rbac.inject"
		}
		Eventually(ctx, env.Live(guard)).Should(And(
			HaveCondition(v1alpha1.ConditionReady, False, v1alpha1.ReasonInjectionUnsupported, cause),
			HaveCondition(v1alpha1.ConditionStalled, True)))
		Eventually(ctx, func() error { return env.DryRun(ctx, ns.Pod("bare")) }).Should(Succeed())
		Expect(env.DryRun(ctx, other.Pod("bare"))).To(BeRefusedBy(plain))
		Expect(env.Live(plain)(ctx)).To(HaveCondition(v1alpha1.ConditionReady, True))

		By("waking a workload that asks for both, once the other's injector is there")
		env.Create(ctx, other.Deployment("both", 1, Annotated(ns.Key, "true")))
		Eventually(ctx, other.Report("deployment-both")).Should(HaveCondition(v1alpha1.ConditionCompliant, False, v1alpha1.ReasonCreationBlocked))
		Expect(other.Report("deployment-both")(ctx)).To(HaveField("Status.Requirements",
			ContainElement(And(HaveField("Name", guard.Name), HaveField("Reason", Not(Equal(v1alpha1.ReasonCreationBlocked)))))))
		other.Injector(ctx, injector.Up)
		Eventually(ctx, other.Pods("both")).Should(HavePods(1, HaveContainer(Sidecar)))
	})

	Context("where it is supported", func() {
		var ns *Namespace
		BeforeAll(func(ctx context.Context) {
			if !canInject() {
				Skip("MutatingAdmissionPolicy needs K8S=1.37")
			}
			env.MustKubectl(ctx, "apply", "-f", "config/samples/inject-rights.yaml")
			env.KillController() // rather than wait for it to ask for its rights again
			env.EnsureController(ctx)
		})
		BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

		It("goes on, LimitRange defaults included, with the controller dead and the API server restarted", func(ctx context.Context) {
			memory := corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("64Mi")}
			env.Create(ctx, &corev1.LimitRange{ObjectMeta: ns.Meta("defaults"), Spec: corev1.LimitRangeSpec{
				Limits: []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer, Default: memory}},
			}})
			env.Require(ctx, ns.Requirement(injecting()))
			env.KillController()
			Expect(env.APIServer.Restart(ctx)).To(Succeed())

			for i := range 20 {
				pod := admitted(ctx, ns.Pod(fmt.Sprint("pod-", i)))
				Expect(pod.Spec.Containers).To(named("app", Sidecar))
				Expect(pod.Spec.Containers[1].Resources.Limits.Memory().String()).To(Equal("64Mi"))
			}
			env.Create(ctx, ns.Deployment("web", 2))
			Eventually(ctx, ns.Pods("web")).WithTimeout(2 * time.Minute).Should(HavePods(2, HaveContainer(Sidecar)))
		})

		It("adds the container to exactly the pods that would otherwise violate, once", func(ctx context.Context) {
			// A webhook that changes the pod has the policy run a second time.
			ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Container = "other" })
			asking := env.Namespace(ctx, func(n *corev1.Namespace) {
				n.Annotations, n.Labels = map[string]string{ns.Key: "true"}, map[string]string{v1alpha1.LabelAdmission: v1alpha1.LabelAdmissionDisabled, "control-plane": "true"}
			})
			env.Require(ctx, ns.Requirement(injecting(), func(spec *v1alpha1.SidecarRequirementSpec) {
				spec.Annotation.InheritFromNamespace, spec.When = true, "!object.spec.?hostNetwork.orValue(false)"
			}))
			containers := func(pod *corev1.Pod) []corev1.Container { return admitted(ctx, pod).Spec.Containers }

			Expect(containers(ns.Pod("asks"))).To(named("app", Sidecar, "other"))
			Expect(containers(ns.Pod("has-it", WithSidecar))).To(named("app", Sidecar, "other"))
			Expect(containers(ns.Pod("silent", NotAsking))).To(named("app"))
			Expect(containers(ns.Pod("skipped", func(p *corev1.PodTemplateSpec) { p.Spec.HostNetwork = true }))).To(named("app", "other"))
			Expect(containers(asking.Pod("inherits", NotAsking))).To(named("app", Sidecar))
			Expect(containers(ns.In("kube-system").Pod("excluded"))).To(named("app"))
		})

		It("adds the container to a pod whose opt-in comes from a webhook", func(ctx context.Context) {
			const profile = "example.com/profile"
			ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Annotation, c.Container, c.Stamps = profile, "other", ns.Key })
			env.Require(ctx, ns.Requirement(injecting()))
			Expect(admitted(ctx, ns.Pod("late", NotAsking, Annotated(profile, "true"))).Spec.Containers).To(named("app", "other", Sidecar))
		})

		It("delivers every field of a native sidecar intact, before the pod's own init containers", func(ctx context.Context) {
			inject := read[v1alpha1.Injection]("testdata/every-field.yaml")
			env.Require(ctx, ns.Requirement(func(spec *v1alpha1.SidecarRequirementSpec) { spec.Inject = inject.DeepCopy() }))
			setup := corev1.Container{Name: "setup", Image: "example.com/setup:1"}
			plain := func(p *corev1.PodTemplateSpec) { p.Spec.AutomountServiceAccountToken = new(false) }

			got := admitted(ctx, ns.Pod("injected", plain, func(p *corev1.PodTemplateSpec) { p.Spec.InitContainers = []corev1.Container{setup} }))
			byHand := admitted(ctx, ns.Pod("by-hand", plain, func(p *corev1.PodTemplateSpec) {
				p.Spec.InitContainers, p.Spec.Volumes = []corev1.Container{inject.Container, setup}, inject.Volumes
			}))
			Expect(got.Spec.InitContainers).To(named(Sidecar, "setup"))
			Expect(got.Spec).To(BeComparableTo(byHand.Spec))
			Expect(admitted(ctx, ns.Pod("no-init")).Spec.InitContainers).To(named(Sidecar))
		})

		It("passes on the pod's own values in the sample, and shares a volume whose name the pod has taken", func(ctx context.Context) {
			sample := read[v1alpha1.SidecarRequirement]("../../../config/samples/inject.yaml")
			env.Require(ctx, sample)
			asks := Annotated(sample.Spec.Annotation.Key, "payments")
			name := sample.Spec.Inject.Volumes[0].Name
			own := corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}}

			pod := admitted(ctx, ns.Pod("clash", asks, func(p *corev1.PodTemplateSpec) { p.Spec.Volumes = []corev1.Volume{own} }))
			Expect(pod.Spec.Volumes).To(And(ContainElement(own), Not(ContainElement(sample.Spec.Inject.Volumes[0]))))
			Expect(pod.Spec.InitContainers[0]).To(And(
				HaveField("VolumeMounts", ContainElement(HaveField("Name", name))),
				HaveField("Env", ContainElement(HaveField("ValueFrom.FieldRef.FieldPath", "metadata.annotations['"+sample.Spec.Annotation.Key+"']")))))
			Expect(admitted(ctx, ns.Pod("plain", asks)).Spec.Volumes).To(ContainElement(sample.Spec.Inject.Volumes[0]))
		})

		It("catches a container that the API server would refuse, and keeps the last good one", func(ctx context.Context) {
			broken := injecting(func(i *v1alpha1.Injection) {
				i.Container.Image, i.Container.VolumeMounts = v2, []corev1.VolumeMount{{Name: "absent", MountPath: "/absent"}}
			})
			rejected := HaveCondition(v1alpha1.ConditionReady, False, v1alpha1.ReasonPolicyRejected, "spec.inject.container.volumeMounts[0].name", "absent")
			guard := ns.Requirement(broken)
			stop := keepCreating(ctx, ns.Pod("any"))
			env.CreateForSpec(ctx, guard)
			Eventually(ctx, env.Live(guard)).Should(rejected)

			env.Update(ctx, guard, func() { injecting()(&guard.Spec) })
			env.AwaitReady(ctx, guard)
			env.Update(ctx, guard, func() { broken(&guard.Spec) })
			Eventually(ctx, env.Live(guard)).Should(rejected)
			Consistently(ctx, func() corev1.Pod { return *admitted(ctx, ns.Pod("any")) }).Should(runSidecar(v1))
			Expect(stop()).To(BeEmpty())
		})

		It("refuses no pod while it comes into force, is renamed and narrowed, or is disabled and deleted", func(ctx context.Context) {
			guard := ns.Requirement(injecting())
			stop := keepCreating(ctx, ns.Pod("any"), ns.Pod("left-out", Labelled("tier", "batch")))
			env.Require(ctx, guard)
			env.Update(ctx, guard, func() {
				guard.Spec.RequiredContainer.Name, guard.Spec.Inject.Container.Name = "renamed", "renamed"
				guard.Spec.When = `object.metadata.labels[?"tier"].orValue("") != "batch"`
			})
			env.AwaitReady(ctx, guard)
			Expect(admitted(ctx, ns.Pod("any")).Spec.Containers).To(named("app", "renamed"))

			env.Update(ctx, guard, func() { guard.Spec.Admission.Action = v1alpha1.ActionDisabled })
			env.AwaitReady(ctx, guard)
			env.Delete(ctx, guard)
			meta := metav1.ObjectMeta{Name: "sidecarguard-" + guard.Name}
			Eventually(ctx, env.Exists(&admissionv1.MutatingAdmissionPolicy{ObjectMeta: meta})).Should(BeFalse())
			Eventually(ctx, env.Exists(&admissionv1.MutatingAdmissionPolicyBinding{ObjectMeta: meta})).Should(BeFalse())
			Eventually(ctx, func() []corev1.Container { return admitted(ctx, ns.Pod("any")).Spec.Containers }).Should(named("app"))
			Expect(stop()).To(BeEmpty())
		})

		It("ends refusal before injection when one edit ends both", func(ctx context.Context) {
			guard := ns.Requirement(injecting())
			env.Require(ctx, guard)
			stop, requests := keepCreating(ctx, ns.Pod("any")), env.RequestsFromNow()
			env.Update(ctx, guard, func() { guard.Spec.Inject, guard.Spec.Admission.Action = nil, v1alpha1.ActionAudit })
			env.AwaitReady(ctx, guard)
			Expect(admitted(ctx, ns.Pod("any")).Spec.Containers).To(named("app"))
			Expect(stop()).To(BeEmpty())
			deletions := requests().Where(func(r cluster.Request) bool { return r.Verb == "delete" && r.Name == "sidecarguard-"+guard.Name })
			Expect(deletions).To(HaveExactElements(HaveField("Resource", "validatingadmissionpolicybindings"),
				HaveField("Resource", "mutatingadmissionpolicybindings"), HaveField("Resource", "mutatingadmissionpolicies")))
		})

		It("keeps its validating binding where an edit ends injection after the rights to it are gone", func(ctx context.Context) {
			const rights = "config/samples/inject-rights.yaml"
			guard := ns.Requirement(injecting())
			env.Require(ctx, guard)
			env.MustKubectl(ctx, "delete", "-f", rights)
			grant := func(ctx context.Context) { env.MustKubectl(ctx, "apply", "-f", rights) }
			DeferCleanup(grant)
			Eventually(ctx, env.ControllerMay).WithArguments("delete", "mutatingadmissionpolicybindings").Should(HavePrefix("no"))

			env.Update(ctx, guard, func() { guard.Spec.Inject, guard.Spec.RequiredContainer.Name = nil, "renamed" })
			Eventually(ctx, env.Live(guard)).Should(HaveCondition(v1alpha1.ConditionReady, False))
			binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "sidecarguard-" + guard.Name}}
			Consistently(ctx, env.Exists(binding)).WithTimeout(5 * time.Second).Should(BeTrue())

			grant(ctx)
			env.KillController() // rather than wait for it to ask for its rights again
			env.EnsureController(ctx)
			env.AwaitReady(ctx, guard)
			Expect(env.DryRun(ctx, ns.Pod("any"))).To(BeRefusedBy(guard))
			Expect(env.Exists(&admissionv1.MutatingAdmissionPolicy{ObjectMeta: binding.ObjectMeta})(ctx)).To(BeFalse())
		})

		It("heals the pods that were there before, follows an edit of its image, repairs its policy, and rests", func(ctx context.Context) {
			env.Create(ctx, ns.Deployment("web", 2))
			ns.AwaitPods(ctx, "web", 2)
			history := ns.Record(ctx, "web")
			guard := ns.Requirement(injecting(), Mode(v1alpha1.ModeAuto), func(spec *v1alpha1.SidecarRequirementSpec) { spec.Remediation.OnOutdated = v1alpha1.OutdatedHeal })
			env.Require(ctx, guard)
			Eventually(ctx, ns.Pods("web")).Should(HavePods(2, BeReady(), runSidecar(v1)))

			env.Update(ctx, guard, func() { guard.Spec.Inject.Container.Image = v2 })
			Eventually(ctx, ns.Pods("web")).Should(HavePods(2, BeReady(), runSidecar(v2)))
			Expect(history(ctx)).To(And(HaveField("LeastReady", 1), HaveField("Evicted", HaveLen(4))))

			policy := &admissionv1.MutatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: "sidecarguard-" + guard.Name}}
			env.Delete(ctx, policy)
			Eventually(ctx, env.Exists(policy)).Should(BeTrue())
			env.KillController()
			requests := env.RequestsFromNow()
			env.EnsureController(ctx)
			env.AwaitReady(ctx, guard)
			Consistently(ctx, func() cluster.Requests {
				return requests().Writes().Where(func(r cluster.Request) bool { return strings.Contains(r.Resource, "admissionpolic") })
			}).Should(BeEmpty())
		})

		It("leaves nothing after the documented uninstall, with the controller dead", func(ctx context.Context) {
			env.Require(ctx, ns.Requirement(injecting()))
			env.KillController()
			left := func() string {
				return env.MustKubectl(ctx, "get", "mutatingadmissionpolicies,mutatingadmissionpolicybindings,clusterroles,clusterrolebindings", "-o", "name")
			}
			ours := MatchRegexp(`mutatingadmissionpolicy|sidecarguard-inject`)
			Expect(left()).To(ours)
			shell.Must(shell.Output(shell.Script(ctx, env, shell.Must(manual.Script("docs/beyond-guarding.md", "Uninstall")))))
			Expect(left()).NotTo(ours)
		})
	})
})
