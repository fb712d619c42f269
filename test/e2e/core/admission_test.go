package core_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("Admission", func() {
	var ns *Namespace
	BeforeEach(env.EnsureController)
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

	It("refuses a violator right after kubectl wait, 20 times of 20", func(ctx context.Context) {
		const lanes, turns = 5, 4
		var running sync.WaitGroup
		for lane := range lanes {
			running.Go(func() {
				defer GinkgoRecover()
				for turn := range turns {
					id := fmt.Sprintf("try-%d-%d", lane, turn)
					requirement := named(id, ns.Requirement(func(s *spec) { s.Annotation.Values = []string{id} }))
					env.CreateForSpec(ctx, requirement)
					env.MustKubectl(ctx, "wait", "--for=condition=Ready", "--timeout=60s", "sreq/"+requirement.Name)
					Expect(env.Client.Create(ctx, ns.Pod(id, Annotated(ns.Key, id)))).To(BeRefusedBy(requirement))
				}
			})
		}
		running.Wait()
	})

	It("tells the tenant what is missing, who wants it, what asked and what to do", func(ctx context.Context) {
		requirement := ns.Requirement(func(s *spec) {
			s.Annotation.InheritFromNamespace = true
			s.Injector.Service = &v1alpha1.ServiceReference{Namespace: "mesh", Name: "injector"}
		})
		env.Require(ctx, requirement)
		inheriting := ns.In(env.Namespace(ctx, func(n *corev1.Namespace) { n.Annotations = map[string]string{ns.Key: "true"} }).Name)

		Expect(env.DryRun(ctx, ns.Pod("a"))).To(MatchError(And(
			ContainSubstring(`container "sidecar"`),
			ContainSubstring("SidecarRequirement %q", requirement.Name),
			ContainSubstring("its annotation %q", ns.Key),
			ContainSubstring("mesh/injector"),
			ContainSubstring("try again"))))
		Expect(env.DryRun(ctx, inheriting.Pod("a", NotAsking))).To(MatchError(ContainSubstring("its namespace's annotation %q", ns.Key)))
	})

	It("admits what complies, what the injector mends and what did not ask", func(ctx context.Context) {
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		Expect(env.DryRun(ctx, ns.Pod("bare"))).To(BeRefusedBy(requirement))
		env.Create(ctx,
			ns.Pod("regular", WithSidecar),
			ns.Pod("native", WithNativeSidecar),
			ns.Pod("silent", NotAsking),
			ns.Pod("empty", Annotated(ns.Key, "")),
			ns.Pod("declining", Annotated(ns.Key, "FALSE")))
		Expect(env.DryRun(ctx, ns.Pod("any-value", Annotated(ns.Key, "team/collector")))).To(BeRefusedBy(requirement))

		ns.Injector(ctx, injector.Up)
		env.Create(ctx, ns.Pod("bare"))
	})

	It("narrows by values, selectors and when, and takes names from an expression", func(ctx context.Context) {
		byValue := named("values", ns.Requirement(func(s *spec) { s.Annotation.Values, s.Annotation.IgnoreCase = []string{`"Ja"`}, true }))
		byLabel := named("labels", ns.Requirement(when("!object.spec.?hostNetwork.orValue(false)"), func(s *spec) {
			s.Annotation = nil
			s.Selector = &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{"tier": "web"}}
			s.NamespaceSelector = &v1alpha1.LabelSelector{MatchLabels: map[string]v1alpha1.LabelValue{ns.Key: "on"}}
		}))
		byNames := named("names", ns.Requirement(func(s *spec) {
			s.Annotation = nil
			s.RequiredContainer = v1alpha1.RequiredContainer{
				NamesExpression: fmt.Sprintf(`object.metadata.?annotations[?"%s-names"].orValue("").split(",").filter(n, n != "")`, ns.Key),
			}
		}))
		ns.Label(ctx, ns.Key, "on")
		unlabelled := ns.In(env.Namespace(ctx).Name)
		env.Require(ctx, byValue, byLabel, byNames)

		Expect(env.DryRun(ctx, ns.Pod("a", Annotated(ns.Key, `"JA"`)))).To(BeRefusedBy(byValue))
		Expect(env.DryRun(ctx, ns.Pod("a", Annotated(ns.Key, "true")))).To(Succeed())

		web := Labelled("tier", "web")
		Expect(env.DryRun(ctx, ns.Pod("a", web))).To(BeRefusedBy(byLabel))
		Expect(env.DryRun(ctx, unlabelled.Pod("a", web))).To(Succeed())
		Expect(env.DryRun(ctx, ns.Pod("a", web, func(p *corev1.PodTemplateSpec) { p.Spec.HostNetwork = true }))).To(Succeed())

		Expect(env.DryRun(ctx, ns.Pod("a", WithSidecar, Annotated(ns.Key+"-names", "sidecar,app")))).To(Succeed())
		Expect(env.DryRun(ctx, ns.Pod("a", WithSidecar, Annotated(ns.Key+"-names", "sidecar,logs")))).To(
			And(BeRefusedBy(byNames), MatchError(ContainSubstring(`lacks container "logs",`))))
	})

	It("denies, warns, audits or does nothing, as soon as each change is Ready", func(ctx context.Context) {
		env.Create(ctx, &rbacv1.RoleBinding{
			ObjectMeta: ns.Meta("edit"),
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
			Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: ns.Name, Name: "default"}},
		})
		tenant, err := env.APIServer.KubeconfigFor(ctx, ns.Name, "default")
		Expect(err).NotTo(HaveOccurred())
		requirement := ns.Requirement()
		env.Require(ctx, requirement)

		// try returns what the tenant is told, and what the audit log says of policies.
		try := func(action v1alpha1.AdmissionAction, reason string) (told, audited string) {
			GinkgoHelper()
			env.Update(ctx, requirement, func() { requirement.Spec.Admission.Action = action })
			Eventually(ctx, env.Live(requirement)).Should(HaveCondition("Ready", True, reason))
			began := time.Now()
			told, _ = env.Kubectl(ctx, "--kubeconfig", tenant, "-n", ns.Name, "run", strings.ToLower(string(action)), "--image=example.com/app", "--annotations", ns.Key+"=true")
			var creates cluster.Requests
			Eventually(ctx, func() (cluster.Requests, error) {
				requests, err := env.RequestsBy(ns.Name, "default", began)
				creates = requests.Writes().On("pods")
				return creates, err
			}).Should(HaveLen(1))
			return told, creates[0].Annotations["validation.policy.admission.k8s.io/validation_failure"]
		}

		told, _ := try("Warn", "Enforcing")
		Expect(told).To(And(HavePrefix("Warning:"), ContainSubstring(`container "sidecar"`), HaveSuffix("pod/warn created\n")))
		told, audited := try("Audit", "Enforcing")
		Expect(told).To(Equal("pod/audit created\n"))
		Expect(audited).To(ContainSubstring("sidecarguard-" + requirement.Name))
		told, audited = try("Disabled", "AdmissionDisabled")
		Expect(told).To(Equal("pod/disabled created\n"))
		Expect(audited).To(BeEmpty())
		Eventually(ctx, ns.ReportNames).Should(ConsistOf("pod-warn", "pod-audit", "pod-disabled"), "reports do not depend on the action")
		told, _ = try("Deny", "Enforcing")
		Expect(told).To(And(ContainSubstring("Forbidden"), ContainSubstring(`container "sidecar"`)))
	})

	It("lets a probe through only as a dry run", func(ctx context.Context) {
		requirement := ns.Requirement()
		env.Require(ctx, requirement)
		probe := ns.Pod("probe", Annotated("sidecarguard.io/probe", "true"))
		Expect(env.DryRun(ctx, probe)).To(Succeed())
		Expect(env.Client.Create(ctx, probe)).To(BeRefusedBy(requirement))
	})

	It("leaves a running violator writable, so that its finalizer can go", func(ctx context.Context) {
		pod := ns.Pod("old")
		pod.Finalizers = []string{"example.com/hold"}
		env.Create(ctx, pod)
		env.Require(ctx, ns.Requirement())
		env.Delete(ctx, pod)
		env.Update(ctx, pod, func() { pod.Finalizers = nil })
		Eventually(ctx, env.Exists(pod)).Should(BeFalse())
	})

	It("refuses a Deployment that is created violating or newly violates, and no other", func(ctx context.Context) {
		old := ns.AskingDeployment("old", 1)
		env.Create(ctx, old)
		requirement := ns.Requirement(func(s *spec) { s.Target = "Deployment" })
		env.Require(ctx, requirement)

		Expect(env.DryRun(ctx, ns.AskingDeployment("new", 1))).To(BeRefusedBy(requirement))
		compliant, silent := ns.AskingDeployment("compliant", 0, WithSidecar), ns.Deployment("silent", 0)
		env.Create(ctx, compliant, silent, ns.Pod("pods-are-not-judged"))

		Expect(env.TryUpdate(ctx, compliant, func() {
			compliant.Spec.Template.Spec.Containers = compliant.Spec.Template.Spec.Containers[:1]
		})).To(BeRefusedBy(requirement))
		Expect(env.TryUpdate(ctx, silent, func() {
			metav1.SetMetaDataAnnotation(&silent.ObjectMeta, ns.Key, "true")
		})).To(BeRefusedBy(requirement))

		env.Update(ctx, old, func() { old.Spec.Replicas = new(int32(2)) })
		ns.AwaitPods(ctx, "old", 2)
		Eventually(ctx, ns.Report("deployment-old")).Should(HaveCondition("Compliant", False, "SidecarMissing"))
		Eventually(ctx, ns.ReportNames).Should(ConsistOf("deployment-old", "deployment-compliant"))
	})

	// Older API servers look the namespace up in a cache alone, and admit the pod or fail if it is not there yet.
	It("refuses a violator in a namespace made a moment before, or else reports it", func(ctx context.Context) {
		requirement := ns.Requirement(func(s *spec) { s.Annotation.InheritFromNamespace = true })
		env.Require(ctx, requirement)
		const tries = 10
		refused := 0
		for range tries {
			fresh := env.Namespace(ctx, func(n *corev1.Namespace) { n.Annotations = map[string]string{ns.Key: "true"} })
			pod := fresh.Pod("first", NotAsking)
			err := retry.OnError(retry.DefaultBackoff, apierrors.IsNotFound, func() error { return env.Client.Create(ctx, pod) })
			if err != nil {
				Expect(err).To(BeRefusedBy(requirement))
				refused++
				continue
			}
			Eventually(ctx, fresh.Report("pod-first")).Should(HaveCondition("Compliant", False, "SidecarMissing"))
			Expect(env.Client.Delete(ctx, pod, client.GracePeriodSeconds(0))).To(Succeed())
		}
		AddReportEntry("refused", fmt.Sprintf("%d of %d", refused, tries))
		Expect(refused).NotTo(BeZero())
	})
})
