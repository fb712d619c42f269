package kubelet_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/util/cert"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/manual"
	"github.com/sidecarguard/sidecarguard/test/internal/shell"
	"github.com/sidecarguard/sidecarguard/test/release/internal/node"
)

// runWebhook runs a webhook as a pod behind a Service, and returns a registration for the pods of all other namespaces.
func runWebhook(ctx context.Context, ns *Namespace, name, annotation string, changes ...PodChange) admissionv1.ValidatingWebhook {
	GinkgoHelper()
	certificate, key, err := cert.GenerateSelfSignedCertKey(name+"."+ns.Name+".svc", nil, nil)
	Expect(err).NotTo(HaveOccurred())
	port := intstr.FromInt32(8443)
	deployment := ns.Deployment(name, 1, changes...)
	deployment.Spec.Template.Spec.Containers[0] = corev1.Container{
		Name: name, Image: node.WebhookImage,
		Env: []corev1.EnvVar{
			{Name: "CERTIFICATE", Value: string(certificate)}, {Name: "KEY", Value: string(key)}, {Name: "ANNOTATION", Value: annotation},
			{Name: "POD_IP", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "status.podIP"}}},
		},
		ReadinessProbe: &corev1.Probe{PeriodSeconds: 1, ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: port}}},
	}
	env.Create(ctx, deployment, &corev1.Service{ObjectMeta: ns.Meta(name), Spec: corev1.ServiceSpec{
		Selector: deployment.Spec.Selector.MatchLabels, Ports: []corev1.ServicePort{{Port: 443, TargetPort: port}},
	}})
	ns.AwaitPods(ctx, name, 1)
	return admissionv1.ValidatingWebhook{
		Name: name + ".example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
		ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: ns.Name, Name: name}, CABundle: certificate},
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{ns.Name}},
		}},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Create},
			Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
	}
}

// stopAndStart does what a platform does to a cluster overnight, and nothing else.
func stopAndStart(ctx context.Context) {
	GinkgoHelper()
	env.MustKubectl(ctx, "drain", node.Name, "--ignore-daemonsets", "--delete-emptydir-data", "--disable-eviction", "--timeout=2m")
	// DaemonSets' pods go with their node. Replacements that the last webhook admitted would spare the morning its race.
	env.MustKubectl(ctx, "delete", "pods", "--all", "--all-namespaces", "--timeout=2m")
	env.StopControlPlane()
	Expect(env.StartControlPlane(ctx)).To(Succeed())
	env.MustKubectl(ctx, "uncordon", node.Name)
}

var _ = DescribeTable("A cluster that is stopped and started wakes by itself, and every application has its sidecar", func(ctx context.Context, validated bool) {
	prepareInstall(ctx, "image")
	shell.InstallChart(ctx, env, "--wait", "--timeout=2m")
	shop, mesh := env.Namespace(ctx), env.Namespace(ctx)
	hook := runWebhook(ctx, mesh, "injector", shop.Key, NotAsking)
	env.CreateForSpec(ctx, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: mesh.Name}, Webhooks: []admissionv1.MutatingWebhook{{
		Name: hook.Name, AdmissionReviewVersions: hook.AdmissionReviewVersions, SideEffects: hook.SideEffects, FailurePolicy: new(admissionv1.Ignore),
		ClientConfig: hook.ClientConfig, NamespaceSelector: hook.NamespaceSelector, Rules: hook.Rules,
	}}})
	Eventually(ctx, func(ctx context.Context) (string, error) {
		return env.Kubectl(ctx, "run", "try", "-n", shop.Name, "--image=none", "--annotations="+shop.Key+"=true", "--dry-run=server", "-o", "jsonpath={.spec.containers[*].name}")
	}).Should(HaveSuffix(Sidecar))
	if validated {
		policies := shop.In(env.Namespace(ctx).Name)
		env.CreateForSpec(ctx, &admissionv1.ValidatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{Name: policies.Name}, Webhooks: []admissionv1.ValidatingWebhook{runWebhook(ctx, policies, "validator", "")},
		})
		Expect(policies.Pods("validator")(ctx)).To(HaveEach(HaveContainer(Sidecar)), "its pods ask")
	}
	db := shop.StatefulSet("db", 2)
	db.Spec.VolumeClaimTemplates, db.Spec.Template = nil, shop.Template("db")
	env.Create(ctx, shop.Deployment("web", 3), db, shop.DaemonSet("agent"))
	apps := map[string]int{"web": 3, "db": 2, "agent": 1}
	for app, pods := range apps {
		shop.AwaitPods(ctx, app, pods)
	}
	// The default mode replaces no pod, so one that started without its sidecar would still be there at the end.
	requirement := shop.Requirement(ByDefault, func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: mesh.Name, Name: "injector"}
	})
	env.CreateForSpec(ctx, requirement)
	Eventually(ctx, env.Live(requirement)).Should(HaveField("Status.AdmissionAction", v1alpha1.ActionDeny))

	stopAndStart(ctx)
	Expect(shop.Pods("web")(ctx)).To(BeEmpty())

	By("waiting as the manual has a pipeline wait")
	shell.Must(shell.Output(shell.Script(ctx, env, "REQUIREMENT="+requirement.Name+"\n"+shell.Must(manual.Script("docs/stop-and-start.md", "Wait in a pipeline")))))
	Expect(shop.Pods("web")(ctx)).To(HavePods(apps["web"], HaveContainer(Sidecar)))
	for app, pods := range apps {
		Expect(shop.AwaitPods(ctx, app, pods)).To(HaveEach(HaveContainer(Sidecar)), app)
	}
},
	Entry("with an injector that fails open", false, SpecTimeout(10*time.Minute)),
	Entry("and with a validator that fails closed, whose pods ask", true, SpecTimeout(10*time.Minute)),
)
