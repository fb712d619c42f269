package cli_test

import (
	"context"
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("explain", func() {
	var ns *Namespace
	BeforeEach(func(ctx context.Context) {
		env.EnsureController(ctx)
		ns = env.Namespace(ctx)
	})

	It("says which annotation on which object asked, and why healing waits", func(ctx context.Context) {
		ns.Annotate(ctx, ns.Key, "yes")
		env.Create(ctx, ns.Deployment("web", 2, NotAsking), ns.Deployment("out", 1, Annotated(ns.Key, "false")), ns.Deployment("good", 1, WithSidecar))
		pods := ns.AwaitPods(ctx, "web", 2)
		ns.AwaitPods(ctx, "out", 1)
		ns.AwaitPods(ctx, "good", 1)
		env.Require(ctx, ns.Requirement(Mode(v1alpha1.ModeAuto), func(spec *v1alpha1.SidecarRequirementSpec) { spec.Annotation.InheritFromNamespace = true }))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld(v1alpha1.ReasonInjectorUnavailable))

		text := admin.Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name)
		Expect(text).To(contain(
			"deployment/web in namespace "+ns.Name, ns.Name+": violation", "2 pods (", "is not excluded",
			ns.Key+` is "yes" on namespace `+ns.Name+", which asks", "the pod lacks sidecar", "Deny refuses", "Healing: InjectorUnavailable"))
		for _, same := range [][]string{{"Deployment", "web"}, {"deployments.apps/web"}, {"po/" + pods[0].Name}, {"rs/" + pods[0].OwnerReferences[0].Name}} {
			Expect(admin.Exits(ctx, 1, append([]string{"explain", "-n", ns.Name}, same...)...)).To(contain("deployment/web in", "2 pods ("))
		}
		Expect(admin.Exits(ctx, 0, "explain", "deploy/out", "-n", ns.Name)).To(contain("not-requested", `is "false" on the pod, which does not ask`, "nothing to do"))
		Expect(admin.Exits(ctx, 0, "explain", "deploy/good", "-n", ns.Name)).To(contain(": compliant", "the pod has sidecar", "nothing to do"))

		var explanation map[string]any
		Expect(json.Unmarshal([]byte(admin.Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name, "-o", "json")), &explanation)).To(Succeed())
		Expect(explanation).To(And(
			HaveKeyWithValue("healing", HaveKeyWithValue("reason", v1alpha1.ReasonInjectorUnavailable)),
			HaveKeyWithValue("requirements", ConsistOf(HaveKeyWithValue("subjects", ConsistOf(And(
				HaveKeyWithValue("pods", HaveLen(2)), HaveKeyWithValue("steps", ContainElement(HaveKeyWithValue("step", "annotation"))))))))))

		ns.Label(ctx, v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)
		Expect(admin.Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name)).To(ContainSubstring("nothing is refused in namespace " + ns.Name))
	})

	It("names a placeholder image, and the label for which nothing is refused in a namespace", func(ctx context.Context) {
		pod := ns.Pod("gateway", WithSidecar)
		pod.Spec.Containers[1].Image = "auto"
		env.Create(ctx, pod)
		explain := []string{"explain", "pod/gateway", "-n", ns.Name, "-f", fileOf(ns.Requirement(func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.RequiredContainer.PlaceholderImage = "auto"
		}))}
		Expect(admin.Exits(ctx, 1, explain...)).To(ContainSubstring(`lacks sidecar; sidecar still has the placeholder image "auto"; it has app` + "\n"))
		ns.Label(ctx, "control-plane", "true")
		Expect(admin.Exits(ctx, 1, explain...)).To(ContainSubstring("nothing is refused in namespace %s, since it is labelled control-plane=true", ns.Name))
	})

	It("says what healing would do now, and does not do it", func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("web", 2))
		before := ns.AwaitPods(ctx, "web", 2)
		env.Controller.Kill()
		env.CreateForSpec(ctx, ns.Requirement(Mode(v1alpha1.ModeEvict)))

		Expect(admin.Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name)).To(contain("has not seen this spec", "Healing: Evicting", "Nothing was done"))
		Expect(ns.AwaitPods(ctx, "web", 2)).To(Equal(before))
	})

	It("shows a workload whose pods are refused", func(ctx context.Context) {
		env.Require(ctx, ns.Requirement())
		env.Create(ctx, ns.Deployment("web", 1))
		Eventually(ctx, ns.Report("deployment-web")).Should(HaveCondition(v1alpha1.ConditionCompliant, False, v1alpha1.ReasonCreationBlocked))
		Expect(admin.Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name)).To(contain("Template: requested", "on the template, which asks", "Deny refuses"))
	})

	It("names the part of a preset that skips a pod", func(ctx context.Context) {
		ns.Label(ctx, "istio-injection", "enabled")
		env.Create(ctx, ns.Pod("plain"), ns.Pod("labelled", Labelled("sidecar.istio.io/inject", "false")),
			ns.Pod("annotated", Annotated("sidecar.istio.io/inject", "false")),
			ns.Pod("host", func(pod *corev1.PodTemplateSpec) { pod.Spec.HostNetwork = true }))
		Expect(admin.Exits(ctx, 1, "explain", "pod/plain", "-n", ns.Name, "--preset", "istio")).To(
			ContainSubstring(`it is true (label istio-injection="enabled" on namespace ` + ns.Name))
		for pod, why := range map[string]string{
			"labelled":  `not selected: its label sidecar.istio.io/inject is "false"`,
			"annotated": `where the label is absent." (annotation sidecar.istio.io/inject="false" on the pod)`,
			"host":      ": !object.spec.?hostNetwork.orValue(false)\n",
		} {
			Expect(admin.Exits(ctx, 0, "explain", "pod/"+pod, "-n", ns.Name, "--preset", "istio")).To(ContainSubstring(why))
		}
	})

	It("judges the Deployment itself for that target, and lets no control character through", func(ctx context.Context) {
		deployment := ns.Deployment("web", 0, NotAsking)
		deployment.Annotations = map[string]string{ns.Key: "\x1b[2J"}
		env.Create(ctx, deployment)
		requirement := fileOf(ns.Requirement(func(spec *v1alpha1.SidecarRequirementSpec) { spec.Target = v1alpha1.TargetDeployment }))
		Expect(admin.Exits(ctx, 1, "explain", "deploy/web", "-n", ns.Name, "-f", requirement)).To(
			And(contain("Deployment: violation", `is "\x1b[2J" on the Deployment`), Not(ContainSubstring("\x1b"))))
	})

	It("exits with 2 for what is no workload", func(ctx context.Context) {
		for object, cause := range map[string]string{
			"web": "KIND/NAME", "deploy/web": `"web" not found`, "gadget/web": `no kind "gadget"`, "svc/web": "does not exist",
		} {
			Expect(admin.Fails(ctx, "explain", object, "-n", ns.Name)).To(ContainSubstring(cause))
		}
	})
})
