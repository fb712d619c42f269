package install_test

import (
	"context"
	"fmt"
	"strconv"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
)

// Parts of a strategic merge patch.
const (
	wake     = `"annotations": {"sidecarguard.io/retry-at": "now"}`
	reinject = `"annotations": {"sidecarguard.io/reinject-at": "now"}`
	restart  = `"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}`
)

var _ = Describe("The self-restraint policy", Ordered, ContinueOnFailure, func() {
	var account client.Client
	var ns *Namespace
	beRestrained := MatchError(ContainSubstring("'sidecarguard.self-restraint' denied request: sidecarguard's account may"))

	patch := func(ctx context.Context, object client.Object, metadata, spec string, options ...client.PatchOption) error {
		body := fmt.Appendf(nil, `{"metadata": {%s}, "spec": {%s}}`, metadata, spec)
		return account.Patch(ctx, object, client.RawPatch(types.StrategicMergePatchType, body), options...)
	}

	BeforeAll(func(ctx context.Context) {
		shell.InstallChart(ctx, env)
		account = clientOf(ctx, cluster.Namespace, cluster.ServiceAccount)
		waiting := env.Namespace(ctx)
		Eventually(func() error {
			pod := waiting.Pod("")
			pod.GenerateName = "early-"
			return account.Create(ctx, pod)
		}).Should(beRestrained)
	})
	BeforeEach(func(ctx context.Context) { ns = env.Namespace(ctx) })

	It("has no type-checking warnings", func(ctx context.Context) {
		policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: "sidecarguard.self-restraint"}}
		Eventually(ctx, env.Live(policy)).Should(HaveField("Status.TypeChecking", HaveValue(HaveField("ExpressionWarnings", BeEmpty()))))
	})

	It("allows dry runs and evictions, and holds nobody else", func(ctx context.Context) {
		Expect(account.Create(ctx, ns.Pod("probe"), client.DryRunAll)).To(Succeed())
		Expect(account.Create(ctx, ns.Pod("real"))).To(beRestrained)
		pod := ns.Pod("tenant")
		env.Create(ctx, pod)
		Expect(account.SubResource("eviction").Create(ctx, pod, &policyv1.Eviction{})).To(Succeed())
	})

	It("allows each kind its own annotations", func(ctx context.Context) {
		deployment, set, daemons := ns.Deployment("a", 1), ns.StatefulSet("b", 1), ns.DaemonSet("c", NotAsking)
		replicas, controller, job := ns.ReplicaSet("d", 1), ns.ReplicationController("e", 1), ns.Job("f")
		env.Create(ctx, deployment, set, daemons, replicas, controller, job)
		for _, owner := range []client.Object{set, daemons, replicas, controller, job} {
			Expect(patch(ctx, owner, wake, "")).To(Succeed())
			Expect(patch(ctx, owner, reinject, "")).To(beRestrained)
		}
		for _, workload := range []client.Object{deployment, set, daemons} {
			Expect(patch(ctx, workload, "", restart)).To(Succeed())
		}
		Expect(patch(ctx, deployment, reinject, "")).To(Succeed())
		Expect(patch(ctx, replicas, "", restart)).To(beRestrained)
	})

	It("refuses every other change, alone or beside its annotations", func(ctx context.Context) {
		deployment := ns.Deployment("web", 1)
		deployment.Labels = map[string]string{"team": "a"}
		env.Create(ctx, deployment)
		refused := func(metadata, spec string) {
			GinkgoHelper()
			Expect(patch(ctx, deployment, metadata, spec)).To(beRestrained, "metadata {%s}, spec {%s}", metadata, spec)
		}
		for _, spec := range []string{
			`"replicas": 0`,
			`"paused": true`,
			`"template": {"spec": {"containers": [{"name": "app", "image": "other"}]}}`,
			`"template": {"spec": {"containers": [{"name": "extra", "image": "other"}]}}`,
			`"template": {"spec": {"serviceAccountName": "other"}}`,
			`"template": {"metadata": {"labels": {"extra": "x"}}}`,
			`"template": {"metadata": {"annotations": {"extra": "x"}}}`,
			`"template": {"metadata": {"annotations": null}}`,
		} {
			refused("", spec)
			refused(reinject, spec)
			refused(reinject+`, "managedFields": [{}]`, spec)
		}
		for _, metadata := range []string{
			`"labels": {"team": "b"}`,
			`"labels": null`,
			`"annotations": {"extra": "x"}`,
			`"finalizers": ["example.com/hold"]`,
			`"ownerReferences": [{"apiVersion": "v1", "kind": "Pod", "name": "gone", "uid": "gone"}]`,
		} {
			refused(metadata, "")
			refused(metadata, restart)
		}
	})

	It("refuses a write on which an expression fails, and still holds nobody else", Slow, func(ctx context.Context) {
		deployment := ns.Deployment("web", 1)
		deployment.Spec.Paused, deployment.Annotations = true, map[string]string{v1alpha1.AnnotationReinjectAt: "before"}
		env.Create(ctx, deployment)
		manage := func(manager, fields string) {
			deployment.ManagedFields = append(deployment.ManagedFields, metav1.ManagedFieldsEntry{
				Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: "apps/v1", FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(fields),
			})
		}
		// Each former holder of the annotation is compared with each. That reaches CEL's cost limit long before the API server's deadline.
		env.Update(ctx, deployment, func() {
			manage("annotator", `{"f:metadata": {"f:annotations": {".": {}}}}`)
			for i := range 600 {
				manage(strconv.Itoa(i), `{"f:metadata": {"f:annotations": {"f:sidecarguard.io/reinject-at": {}}}, "f:spec": {"f:paused": {}}}`)
			}
		})
		Expect(patch(ctx, deployment, reinject, `"template": {"metadata": {"annotations": {"extra": "x"}}}`)).
			To(MatchError(And(ContainSubstring("sidecarguard.self-restraint"), ContainSubstring("cost limit"))))
		env.MustKubectl(ctx, "-n", ns.Name, "set", "image", "deployment/web", "app=other")
	})

	DescribeTable("lets an injector answer its write by changing a Deployment",
		func(ctx context.Context, metadata, spec string, restartedBefore bool) {
			deployment := ns.AskingDeployment("web", 1)
			env.Create(ctx, deployment)
			if restartedBefore {
				env.MustKubectl(ctx, "-n", ns.Name, "rollout", "restart", "deployment/web")
			}
			ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Deployments = true })
			Expect(patch(ctx, ns.AskingDeployment("web", 1), metadata, spec, client.DryRunAll)).To(Succeed())

			Expect(patch(ctx, deployment, metadata, spec)).To(Succeed())
			Expect(deployment.Spec.Template.Spec.Containers).To(ContainElement(HaveField("Name", Sidecar)))
		},
		Entry("of reinject-at", reinject, "", false),
		Entry("of a restart", "", restart, false),
		Entry("of a restart after kubectl's", "", restart, true),
	)

	It("allows only canaries among its own ReplicaSets", func(ctx context.Context) {
		own := ns.In(cluster.Namespace)
		Expect(account.Create(ctx, own.ReplicaSet("runs", 1))).To(beRestrained)
		canary := own.ReplicaSet("canary", 1, func(pod *corev1.PodTemplateSpec) {
			pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: v1alpha1.LabelCanary}}
		})
		canary.Labels = map[string]string{v1alpha1.LabelCanary: "true"}
		Expect(account.Create(ctx, canary)).To(Succeed())
		Expect(account.Delete(ctx, canary)).To(Succeed())

		var others appsv1.ReplicaSetList
		Eventually(func() ([]appsv1.ReplicaSet, error) {
			err := env.Client.List(ctx, &others, client.InNamespace(cluster.Namespace), client.HasLabels{"pod-template-hash"})
			return others.Items, err
		}).ShouldNot(BeEmpty())
		Expect(account.Delete(ctx, &others.Items[0])).To(beRestrained)
	})
})
