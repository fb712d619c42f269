package cli_test

import (
	"context"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

const chart = "manifests/chart.yaml"

func manifests(objects ...client.Object) string {
	GinkgoHelper()
	var documents []string
	for _, object := range objects {
		kind, err := env.Client.GroupVersionKindFor(object)
		Expect(err).NotTo(HaveOccurred())
		object.GetObjectKind().SetGroupVersionKind(kind)
		data, err := yaml.Marshal(object)
		Expect(err).NotTo(HaveOccurred())
		documents = append(documents, string(data))
	}
	return strings.Join(documents, "---\n")
}

var _ = Describe("plan --from", func() {
	It("tries manifests against the cluster, with what they would create themselves", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		relabelled, fresh := ns.In(env.Namespace(ctx).Name), ns.In("not-yet")
		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Skip = func(o *injector.Object) bool { return o.Labels["skip"] != "" } })
		env.Create(ctx, ns.StatefulSet("db", 4), ns.Pod("hook"))
		ns.AwaitPods(ctx, "db", 4)
		// The webhook is never called: it only makes the pods of its Service an injector's.
		env.Create(ctx, &corev1.Service{ObjectMeta: ns.Meta("injector"), Spec: corev1.ServiceSpec{Selector: Selector("injector").MatchLabels, Ports: []corev1.ServicePort{{Port: 443}}}})
		env.CreateForSpec(ctx, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}, Webhooks: []admissionv1.MutatingWebhook{{
			Name: "idle.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone), ObjectSelector: Selector("no-such-pod"),
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: ns.Name, Name: "injector"}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create}, Rule: admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
		}}})
		as := func(name string) PodChange {
			return func(pod *corev1.PodTemplateSpec) { pod.Spec.ServiceAccountName = name }
		}
		unplaced, labelled := ns.Deployment("web", 1, as("own")), relabelled.Object()
		unplaced.Namespace, labelled.Labels = "", map[string]string{"mesh": "on"}
		plan := []string{"plan", "--from", "-", "-n", ns.Name, "-f", fileOf(ns.Requirement()), "--action", "Deny"}

		Expect(parsePlan(admin.Reading(manifests(
			unplaced, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "own"}}, ns.Deployment("accountless", 1, as("absent")),
			ns.StatefulSet("db", 1), ns.CronJob("nightly"), ns.DaemonSet("agent"), ns.Pod("hook"), ns.Job("skipped", Labelled("skip", "me")),
			ns.Deployment("injector", 1, Labelled("skip", "me")), fresh.Object(), fresh.Deployment("fresh", 1), labelled, relabelled.Deployment("relabelled", 1),
		)).Exits(ctx, 1, append(plan, "-o", "json")...)).nextPods()).To(Equal(map[string]string{
			"web": "Injected", "accountless": "Refused", "db": "Injected", "nightly": "Injected", "agent": "Injected", "hook": "Injected",
			"skipped": "Blocked", "injector": "Uninjected", "fresh": "Unknown", "relabelled": "Unknown",
		}))
		Expect(admin.Reading(manifests(unplaced, &corev1.ServiceAccount{ObjectMeta: ns.Meta("own")})).Exits(ctx, 0, plan...)).To(ContainSubstring("since own does not exist yet"))
		Expect(env.Exists(ns.Deployment("web", 1))(ctx)).To(BeFalse())
	})

	It("sends a Deployment through an injector that rewrites Deployments", Slow, func(ctx context.Context) {
		ns := env.Namespace(ctx)
		env.Create(ctx, ns.AskingDeployment("old", 0))
		requirement := fileOf(ns.Requirement(Action(v1alpha1.ActionDeny), func(spec *v1alpha1.SidecarRequirementSpec) { spec.Target = v1alpha1.TargetDeployment }))
		plan := func(code int) map[string]string {
			piped := admin.Reading(manifests(ns.AskingDeployment("old", 1), ns.AskingDeployment("new", 1)))
			return parsePlan(piped.Exits(ctx, code, "plan", "--from", "-", "-f", requirement, "-o", "json")).nextPods()
		}
		Expect(plan(1)).To(Equal(map[string]string{"old": "Uninjected", "new": "Blocked"}))
		ns.Injector(ctx, injector.Up, func(c *injector.Config) { c.Deployments = true })
		Expect(plan(0)).To(Equal(map[string]string{"old": "Injected", "new": "Injected"}))
		Expect(admin.Exits(ctx, 1, "plan", "-n", ns.Name, "-f", requirement, "--mode", "Auto")).To(And(
			haveRow(ns.Name, "deployment/old", ns.Name, "Uninjected"), ContainSubstring("What healing would do")))
	})

	It("lists what asks, and what was meant to, without a cluster", func(ctx context.Context) {
		plan := parsePlan(offline.Exits(ctx, 1, "plan", "--from", chart, "--offline", "-o", "json"))
		Expect(plan.nextPods()).To(Equal(map[string]string{"web": "Unknown"}))
		Expect(plan.Hints).To(ConsistOf(And(HaveField("Name", "orders"), HaveField("Requirement", "dapr"), HaveField("Mistake", "MisplacedOptIn"))))
		Expect(offline.Exits(ctx, 0, "plan", "--from", chart, "--offline", "--preset", "vault")).To(haveRow("shop", "deployment/web", "vault"))
	})

	It("is what scan points to, with the same hints", func(ctx context.Context) {
		Expect(offline.Exits(ctx, 2, "scan", "--from", chart, "--preset", "vault,dapr")).To(And(
			contain("is on the Deployment, where the injector does not read it", "manifests ask for a sidecar", "deployment/web"), Not(ContainSubstring("Nothing asks")),
			HaveSuffix("sidecarguard plan --from "+chart+" --preset vault --preset dapr\n")))
	})

	It("never calls nothing fine, and names what is wrong with a file", func(ctx context.Context) {
		web := manifests((&Namespace{Name: "shop", Key: "a"}).Deployment("web", 1))
		withoutPodSpec, _, _ := strings.Cut(web, "    spec:")
		for text, fault := range map[string]string{
			"":                                       "no workload found",
			withoutPodSpec:                           "containers: missing",
			strings.Replace(web, "shop", "Shop!", 1): "metadata.namespace",
			"{apiVersion: v1, kind: Namespace, metadata: {name: Shop}}":           "cannot be a namespace",
			web + "---\n" + strings.Replace(web, "replicas: 1", "replicas: 2", 1): "already taken",
		} {
			Expect(offline.Reading(text).Fails(ctx, "plan", "--from", "-", "--offline", "--preset", "dapr")).To(ContainSubstring(fault))
		}
		Expect(offline.Fails(ctx, "plan", "--offline")).To(ContainSubstring("name the manifests with --from"))
	})
})
