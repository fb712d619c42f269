package cli_test

import (
	"context"
	"fmt"
	"net"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// podWebhook takes the new pods of some namespaces.
func podWebhook(name string, to registrationv1.WebhookClientConfig, namespaces ...string) registrationv1.MutatingWebhook {
	return registrationv1.MutatingWebhook{
		Name: name + ".example.com", ClientConfig: to, SideEffects: new(registrationv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
		NamespaceSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: namespaces},
		}},
	}
}

func coldStart(ctx context.Context, user command.Runner, code int, flags ...string) command.ColdStart {
	GinkgoHelper()
	return command.ParseColdStart(user.Exits(ctx, code, append([]string{"plan", "--cold-start", "-o", "json"}, flags...)...))
}

var _ = Describe("plan --cold-start", func() {
	It("finds a cycle, as doctor does, and its change can be pasted", func(ctx context.Context) {
		env.EnsureController(ctx)
		shop, mesh := env.Namespace(ctx), env.Namespace(ctx)
		env.Create(ctx, shop.Deployment("web", 1), mesh.Deployment("injector", 1, NotAsking), &corev1.Service{
			ObjectMeta: mesh.Meta("injector"), Spec: corev1.ServiceSpec{Selector: Selector("injector").MatchLabels, ClusterIP: corev1.ClusterIPNone},
		})
		shop.AwaitPods(ctx, "web", 1)
		mesh.AwaitPods(ctx, "injector", 1)
		// The Service has no cluster IP, so a call fails without a connection.
		to := registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: mesh.Name, Name: "injector"}}
		configuration := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: mesh.Name}, Webhooks: []registrationv1.MutatingWebhook{
			podWebhook("first", to, "none"), podWebhook("second", to, shop.Name, mesh.Name), podWebhook("third", to, "none"),
		}}
		env.CreateForSpec(ctx, configuration)
		Eventually(ctx, env.DryRun).WithArguments(mesh.Replica()).Should(MatchError(ContainSubstring("second.example.com")))

		By("answering one who may only read")
		reader := account(ctx, shop, true, mayList("pods", "namespaces", "serviceaccounts", "sidecarrequirements", "mutatingwebhookconfigurations", "validatingwebhookconfigurations",
			"deployments", "replicasets", "replicationcontrollers", "statefulsets", "daemonsets", "jobs", "cronjobs"),
			rbacv1.PolicyRule{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{"services"}})
		text := reader.Exits(ctx, 1, "plan", "--cold-start")
		GinkgoWriter.Print(text)
		Expect(text).To(And(MatchRegexp(`^The cluster would not wake: 2 of \d+ workloads would wait for ever.\n`), contain(
			"A cycle:", "needs the pods of Deployment "+mesh.Name+"/injector. Those wait for Service "+mesh.Name+"/injector, since webhook second.example.com",
			"Have second.example.com leave out namespace "+mesh.Name, "  namespaceSelector:\n    matchExpressions:\n", "They end every wait", "These waits never end:", "OnePod"),
			haveRow("never", mesh.Name+"/injector", "deployment/injector", mesh.Name+"/injector")))
		said := coldStart(ctx, reader, 1)
		Expect(said.Wakes).To(Equal("No"))
		Expect(said.Blocked.Names()).To(HaveExactElements("injector", "web"))
		Expect(said.Cycles).To(ConsistOf(HaveField("Changes", ConsistOf(And(HaveField("Name", "second.example.com"), HaveField("Field", "namespaceSelector"))))))
		Expect(admin.Exits(ctx, 1, "doctor")).To(And(haveRow("Problem", "webhooks", "(ColdStartCycle):"), contain("Deployment "+mesh.Name+"/injector", "sidecarguard plan --cold-start\n")))

		By("leaving doctor's answer for another injector alone")
		elsewhere := mesh.Requirement(Action(v1alpha1.ActionWarn), func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: "elsewhere", Name: "injector"}
		})
		env.Create(ctx, elsewhere)
		Expect(admin.Run(ctx, "doctor", elsewhere.Name).Stdout).To(And(ContainSubstring("controller ("), Not(ContainSubstring("webhooks ("))))
		env.Delete(ctx, elsewhere)

		By("saying what one may not read")
		other := account(ctx, mesh, true, mayList("sidecarrequirements", "namespaces", "pods"))
		Expect(other.Fails(ctx, "plan", "--cold-start")).To(contain("listing MutatingWebhookConfigurations", "forbidden"))
		Expect(other.Run(ctx, "doctor").Stdout).To(haveRow("Warning", "webhooks", "(CyclesHidden):"))

		By("making the change")
		Expect(command.PastePatches(ctx, env.Env(), text)).To(Equal(1))
		Expect(env.Live(configuration)(ctx)).To(HaveField("Webhooks", HaveExactElements(
			HaveField("Name", "first.example.com"), And(HaveField("Name", "second.example.com"), HaveField("Rules", HaveLen(1))), HaveField("Name", "third.example.com"))))
		Eventually(ctx, env.DryRun).WithArguments(mesh.Replica()).Should(Succeed())
		Expect(admin.Exits(ctx, 0, "plan", "--cold-start")).To(HavePrefix("The cluster would wake"))
		Expect(admin.Run(ctx, "doctor").Stdout).To(And(ContainSubstring("controller ("), Not(ContainSubstring("webhooks ("))))

		By("adding a proposed requirement")
		env.Update(ctx, configuration, func() { configuration.Webhooks[1].FailurePolicy = new(registrationv1.Ignore) })
		proposal := fileOf(shop.Requirement())
		Expect(coldStart(ctx, admin, 0, "-f", proposal, "--action", "Warn").Uninjected).To(ConsistOf(And(HaveField("Reason", "FailsOpen"), HaveField("Requirement", shop.Name))))
		Expect(coldStart(ctx, admin, 2, "-f", proposal).Unknown).To(ContainElement(And(HaveField("Reason", "MaySkip"), HaveField("Decisive", true))))
		env.Update(ctx, configuration, func() { configuration.Webhooks = configuration.Webhooks[:1] })
		Expect(coldStart(ctx, admin, 1, "-f", proposal).Blocked).To(ConsistOf(HaveField("Reason", "Refused")))
	})

	DescribeTable("refuses a flag that it would ignore", func(ctx context.Context, flags ...string) {
		Expect(offline.Fails(ctx, append([]string{"plan", "--cold-start"}, flags...)...)).To(ContainSubstring("cannot be used with " + flags[0]))
	}, Entry(nil, "--from", "-"), Entry(nil, "--offline"), Entry(nil, "--outdated"), Entry(nil, "--mode", "Auto"), Entry(nil, "--namespace", "shop"))

	It("names timeouts exactly where the API server gives up", Slow, func(ctx context.Context) {
		silent, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(silent.Close)
		quick, slow := env.Namespace(ctx), env.Namespace(ctx)
		configuration := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: slow.Name}}
		for i, namespaces := range [][]string{{quick.Name, slow.Name}, {quick.Name, slow.Name}, {quick.Name, slow.Name}, {quick.Name, slow.Name}, {slow.Name}} {
			webhook := podWebhook(fmt.Sprint("hook-", i), registrationv1.WebhookClientConfig{URL: new("https://" + silent.Addr().String())}, namespaces...)
			webhook.FailurePolicy, webhook.TimeoutSeconds = new(registrationv1.Ignore), new([]int32{7, 7, 7, 7, 6}[i])
			configuration.Webhooks = append(configuration.Webhooks, webhook)
		}
		env.Create(ctx, quick.Deployment("quick", 1), slow.Deployment("slow", 1))
		quick.AwaitPods(ctx, "quick", 1)
		slow.AwaitPods(ctx, "slow", 1)
		env.CreateForSpec(ctx, configuration)
		said := coldStart(ctx, admin, 2)
		Expect(said.Timeouts.Names()).To(ConsistOf("slow"))
		Eventually(ctx, env.DryRun, 2*time.Minute).WithArguments(slow.Replica()).Should(Satisfy(apierrors.IsTimeout))
		Expect(env.DryRun(ctx, quick.Replica())).To(Succeed())
	})
})
