package install_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
	"github.com/sidecarguard/sidecarguard/test/internal/story"
)

// restrictTo installs the chart with one name in rbac.requirements, and waits until the rights and the restraint are those.
func restrictTo(ctx context.Context, name string, flags ...string) {
	GinkgoHelper()
	shell.InstallChart(ctx, env, append([]string{"--set", "rbac.requirements={" + name + "}"}, flags...)...)
	Eventually(ctx, env.ControllerMay).WithArguments("update", "validatingadmissionpolicies/sidecarguard-"+name).Should(HavePrefix("yes"))
	Eventually(ctx, env.ControllerMay).WithArguments("update", "validatingadmissionpolicies/any").Should(HavePrefix("no"))
}

// named is a namespace's requirement under the name that the chart lists.
func named(requirement *v1alpha1.SidecarRequirement) *v1alpha1.SidecarRequirement {
	requirement.Name = story.Requirement
	return requirement
}

// houseRule is somebody else's policy, which refuses updates of ReplicaSets that are not as the expression says.
func houseRule(ctx context.Context, ns *Namespace, expression string) {
	GinkgoHelper()
	manifests := fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: %[1]s}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [replicasets], operations: [UPDATE]}]},
  validations: [{expression: %[2]q, message: not in this house}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: %[1]s}, spec: {
  policyName: %[1]s, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}}}}`, ns.Name, expression)
	shell.Must(env.KubectlWithInput(ctx, "---\n"+manifests, "apply", "-f", "-"))
	DeferCleanup(func(ctx context.Context) {
		env.MustKubectl(ctx, "delete", "validatingadmissionpolicybindings,validatingadmissionpolicies", ns.Name)
	})
}

var _ = Describe("With rbac.requirements", Ordered, ContinueOnFailure, func() {
	const allowValue = "selfRestraint.allowWebhookChanges"
	var account client.Client
	var ns *Namespace
	beRestrained := MatchError(ContainSubstring("'sidecarguard.self-restraint' denied request"))
	beUnauthorised := MatchError(apierrors.IsForbidden, "forbidden")

	// awaitRestraint waits until the API server has loaded the restraint with, or without, its strict rule.
	awaitRestraint := func(ctx context.Context, strict bool) {
		GinkgoHelper()
		other := env.Namespace(ctx)
		other.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.Deployments, c.Skip = true, func(o *injector.Object) bool { return !strings.HasSuffix(o.User, cluster.ServiceAccount) }
		})
		Eventually(func() bool {
			deployment := other.AskingDeployment("", 0)
			deployment.Name, deployment.GenerateName = "", "try-"
			env.Create(ctx, deployment)
			return account.Patch(ctx, deployment, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {`+reinject+`}}`))) != nil
		}).Should(Equal(strict))
	}

	BeforeAll(func(ctx context.Context) {
		// Earlier specs leave policies and bindings that this account could not sweep up.
		Expect(env.Client.DeleteAllOf(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{}, client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy})).To(Succeed())
		Expect(env.Client.DeleteAllOf(ctx, &admissionv1.ValidatingAdmissionPolicy{}, client.MatchingLabels{v1alpha1.LabelManagedBy: v1alpha1.ManagedBy})).To(Succeed())
		restrictTo(ctx, story.Requirement)
		account = clientOf(ctx, cluster.Namespace, cluster.ServiceAccount)
		awaitRestraint(ctx, true)
	})
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

	DescribeTable("the controller does the main job, and needs no other right", func(ctx context.Context, probe v1alpha1.Probe) {
		requests := env.RequestsFromNow()
		env.Replica(ctx, cluster.ControllerOptions{})
		story.Outage(ctx, env, probe)
		Expect(requests().Writes().Where(func(r cluster.Request) bool { return r.Code == http.StatusForbidden })).To(BeEmpty())
	},
		Entry("on the evidence of a dry run", v1alpha1.ProbeDryRun),
		Entry("on the evidence of a canary", Slow, v1alpha1.ProbeCanary),
	)

	It("the account can change neither its restraint nor anyone else's policy, and can add none", func(ctx context.Context) {
		houseRule(ctx, ns, "true")
		for _, object := range []client.Object{&admissionv1.ValidatingAdmissionPolicy{}, &admissionv1.ValidatingAdmissionPolicyBinding{}} {
			kind := shell.Must(env.Client.GroupVersionKindFor(object)).Kind
			apply := func(name string) error {
				object.SetName(name)
				return account.Patch(ctx, object, client.RawPatch(types.ApplyPatchType, fmt.Appendf(nil,
					"{apiVersion: admissionregistration.k8s.io/v1, kind: %s, metadata: {name: %s}}", kind, name)), client.ForceOwnership)
			}
			for _, name := range []string{"sidecarguard.self-restraint", ns.Name} {
				Expect(env.Client.Get(ctx, client.ObjectKey{Name: name}, object)).To(Succeed())
				Expect(account.Update(ctx, object)).To(beUnauthorised)
				Expect(account.Delete(ctx, object)).To(beUnauthorised)
				Expect(apply(name)).To(beUnauthorised)
			}
			Expect(account.DeleteAllOf(ctx, object)).To(beUnauthorised)
			Expect(apply("sidecarguard-unlisted")).To(beUnauthorised)
			object.SetResourceVersion("")
			Expect(account.Create(ctx, object)).To(beUnauthorised)
		}
		Expect(rights(ctx, "default", writing)()).To(ConsistOf(slices.Concat(ownWrites, healingWrites)))
	})

	It("the account can run no pod: not by itself, through a workload or through a canary", func(ctx context.Context) {
		patch := func(object client.Object, body string) error {
			return account.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(body)))
		}
		own, deployment := ns.In(cluster.Namespace), ns.Deployment("web", 1)
		env.Create(ctx, deployment)
		Expect(account.Create(ctx, ns.Pod("mine"))).To(beRestrained)
		Expect(account.Create(ctx, ns.Deployment("mine", 1))).To(beUnauthorised)
		Expect(account.Create(ctx, own.Job("mine"))).To(beUnauthorised)
		Expect(patch(deployment, `{"metadata": {`+reinject+`}, "spec": {"template": {"spec": {"containers": [{"name": "app", "image": "mine"}]}}}}`)).To(beRestrained)

		gated := func(gate string) PodChange {
			return func(pod *corev1.PodTemplateSpec) { pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: gate}} }
		}
		Expect(account.Create(ctx, own.ReplicaSet("queued", 1, gated("example.com/removed-by-a-queue")))).To(beRestrained)
		Expect(account.Create(ctx, own.ReplicaSet("many", 1000, gated(v1alpha1.LabelCanary)))).To(beRestrained)
		canary := own.ReplicaSet("canary", 1, gated(v1alpha1.LabelCanary))
		Expect(account.Create(ctx, canary)).To(Succeed())
		DeferCleanup(func(ctx context.Context) { env.Delete(ctx, canary) })

		By("passing the removal of the gate off as a webhook's, by managedFields")
		Eventually(ctx, env.Live(canary)).Should(HaveField("Status.FullyLabeledReplicas", BeEquivalentTo(1)))
		Expect(patch(canary, `{"metadata": {"annotations": {"sidecarguard.io/retry-at": "first"}, "managedFields": [{"manager": "sidecarguard",
			"operation": "Update", "apiVersion": "apps/v1", "fieldsType": "FieldsV1", "fieldsV1": {"f:metadata": {"f:annotations": {}}}}]}}`)).To(Succeed())
		Expect(patch(canary, `{"metadata": {`+wake+`}, "spec": {"template": {"spec": {"schedulingGates": null}}}}`)).
			To(And(beRestrained, MatchError(ContainSubstring(allowValue))))
	})

	It("a report quotes the refusal of a wake-up, and does not say that all is well", func(ctx context.Context) {
		houseRule(ctx, ns, `!("sidecarguard.io/retry-at" in object.metadata.?annotations.orValue({}))`)
		webhook := ns.Injector(ctx, injector.Refusing)
		env.Replica(ctx, cluster.ControllerOptions{})
		env.Require(ctx, named(ns.Requirement()))
		env.Create(ctx, ns.Deployment("web", 1))
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld(v1alpha1.ReasonInjectorUnavailable))
		// Real pods are still skipped, so that Kubernetes' own retry does not end the matter.
		webhook.Update(func(c *injector.Config) { c.Skip = func(o *injector.Object) bool { return !o.DryRun } })
		Expect(webhook.SetMode(ctx, injector.Up)).To(Succeed())
		Eventually(ctx, ns.Report("deployment-web")).Should(HaveCondition(v1alpha1.ConditionHealing, False, v1alpha1.ReasonForbidden, "not in this house"))
	})

	It("a webhook's change to a workload waits for the value that allows it", func(ctx context.Context) {
		env.Create(ctx, ns.AskingDeployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Deployments = true })
		controller := env.Replica(ctx, cluster.ControllerOptions{})
		requirement := named(ns.Requirement(Mode(v1alpha1.ModeAuto), func(spec *v1alpha1.SidecarRequirementSpec) { spec.Target = v1alpha1.TargetDeployment }))
		env.Require(ctx, requirement)
		Eventually(ctx, ns.Report("deployment-web")).Should(BeHeld(v1alpha1.ReasonCannotRestart, allowValue))
		Expect(env.Live(requirement)(ctx)).To(HaveCondition(v1alpha1.ConditionInjectorAvailable, True))

		controller.Kill() // rather than wait for its next try
		restrictTo(ctx, story.Requirement, "--set", allowValue+"=true")
		awaitRestraint(ctx, false)
		env.Replica(ctx, cluster.ControllerOptions{})
		Eventually(ctx, ns.Pods("web")).Should(HavePods(1, BeReady(), HaveContainer(Sidecar)))
	})

	It("a requirement outside the list says which value to add, also once its name has left it", func(ctx context.Context) {
		controller, requirement := env.Replica(ctx, cluster.ControllerOptions{}), ns.Requirement()
		outside := func(detail string) OmegaMatcher {
			return HaveCondition(v1alpha1.ConditionReady, False, v1alpha1.ReasonPolicyRejected, "Add "+requirement.Name+" to the chart's value rbac.requirements", detail)
		}
		// What Helm does to the controller's pods, where the list changes.
		relist := func(name string) {
			GinkgoHelper()
			template := func() string {
				return env.MustKubectl(ctx, "get", "deployment", "-n", cluster.Namespace, "sidecarguard", "-o", "jsonpath={.spec.template}")
			}
			before := template()
			restrictTo(ctx, name)
			Expect(template()).NotTo(Equal(before))
			controller.Kill()
			controller = env.Replica(ctx, cluster.ControllerOptions{})
		}
		env.CreateForSpec(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(outside("Nothing is enforced"))

		relist(requirement.Name)
		env.AwaitReady(ctx, requirement)
		Expect(env.DryRun(ctx, ns.Pod("bare"))).To(BeRefusedBy(requirement))

		relist(story.Requirement)
		Eventually(ctx, env.Live(requirement)).Should(And(outside("cannot give way"), HaveField("Status.AdmissionAction", v1alpha1.ActionDeny)))
		Expect(env.DryRun(ctx, ns.Pod("bare"))).To(BeRefusedBy(requirement))

		By("deleting it all the same, which ends its refusals and leaves the controller quiet")
		env.Delete(ctx, requirement)
		Eventually(ctx, env.DryRun).WithArguments(ns.Pod("bare")).Should(Succeed())
		requests := env.RequestsFromNow()
		Consistently(func() cluster.Requests { return requests().On("validatingadmissionpolicybindings").Writes() }).Should(BeEmpty())
		env.Delete(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metav1.ObjectMeta{Name: "sidecarguard-" + requirement.Name}})
	})

	It("reports stay red, and claim no giving way, where the right to a policy goes in an outage", Slow, func(ctx context.Context) {
		restrictTo(ctx, story.Requirement)
		webhook := ns.Injector(ctx, injector.Up)
		env.Create(ctx, ns.Deployment("first", 1))
		env.Replica(ctx, cluster.ControllerOptions{})
		requirement := named(ns.Requirement(ByDefault, func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Admission.GiveWayAfter = &metav1.Duration{Duration: 5 * time.Second}
		}))
		env.Require(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(HaveField("Status.AdmissionAction", v1alpha1.ActionDeny))
		restrictTo(ctx, "other") // with no restart, as where the role is the user's own
		Expect(webhook.SetMode(ctx, injector.Refusing)).To(Succeed())
		env.Create(ctx, ns.Deployment("web", 1))

		stuck := And(HaveCondition(v1alpha1.ConditionCompliant, False, v1alpha1.ReasonCreationBlocked, "cannot give way"),
			HaveField("Status.Requirements", HaveEach(HaveField("LetThrough", BeNil()))))
		Eventually(ctx, ns.Report("deployment-web")).Should(stuck)
		env.Update(ctx, requirement, func() { requirement.Spec.Admission = v1alpha1.Admission{Action: v1alpha1.ActionWarn} })
		frozen := And(HaveCondition(v1alpha1.ConditionReady, False, v1alpha1.ReasonPolicyRejected), HaveField("Status.AdmissionAction", v1alpha1.ActionDeny))
		Eventually(ctx, env.Live(requirement)).Should(frozen)
		Consistently(ctx, ns.Report("deployment-web")).WithTimeout(20 * time.Second).Should(stuck)
		Expect(env.Live(requirement)(ctx)).To(frozen)

		restrictTo(ctx, story.Requirement)
		ns.AwaitPods(ctx, "web", 1)
		Eventually(ctx, env.Live(requirement)).Should(And(HaveCondition(v1alpha1.ConditionReady, True), HaveField("Status.PolicyFrozen", false)))
	})

	It("inject works, and follows an edit, for a listed name only", func(ctx context.Context) {
		if !env.Version.AtLeast(version.MajorMinor(1, 36)) {
			Skip("MutatingAdmissionPolicy needs K8S=1.37")
		}
		restrictTo(ctx, story.Requirement, "--set", "rbac.inject=true")
		env.Replica(ctx, cluster.ControllerOptions{})
		injecting := func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Inject = &v1alpha1.Injection{Container: corev1.Container{Name: Sidecar, Image: injector.DefaultImage}}
		}
		listed, unlisted := named(ns.Requirement(injecting)), env.Namespace(ctx).Requirement(injecting)
		env.Require(ctx, listed)
		env.Update(ctx, listed, func() { listed.Spec.Inject.Container.Name, listed.Spec.RequiredContainer.Name = "renamed", "renamed" })
		env.AwaitReady(ctx, listed)
		pod := ns.Pod("any")
		Expect(env.Client.Create(ctx, pod, client.DryRunAll)).To(Succeed())
		Expect(*pod).To(HaveContainer("renamed"))

		env.CreateForSpec(ctx, unlisted)
		Eventually(ctx, env.Live(unlisted)).Should(HaveCondition(v1alpha1.ConditionReady, False, v1alpha1.ReasonInjectionUnsupported, "it must list "+unlisted.Name))
	})

	It("an empty list allows no policy, not every one", func(ctx context.Context) {
		shell.InstallChart(ctx, env, "--set-json", "rbac.requirements=[]")
		Eventually(rights(ctx, "default", writing)).Should(And(ContainElement("pods create"), Not(ContainElement(ContainSubstring("admissionpolic")))))
	})
})
