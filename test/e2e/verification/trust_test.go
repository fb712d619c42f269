package verification_test

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = Describe("Verification", func() {
	var ns *Namespace
	var webhook *injector.Injector
	var requirement *v1alpha1.SidecarRequirement
	var configuration *admissionv1.MutatingWebhookConfiguration
	missed := Labelled("missed", "true")
	BeforeEach(func(ctx context.Context) {
		ns = env.Namespace(ctx)
		webhook = ns.Injector(ctx, injector.Up, func(c *injector.Config) {
			c.Skip = func(o *injector.Object) bool { return o.Labels["missed"] != "" }
		})
		configuration = &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: webhook.Config().Name}}
		requirement = ns.Requirement(ByDefault, func(s *spec) { s.Injector.WebhookConfiguration = configuration.Name })
		env.Create(ctx, ns.Deployment("web", 1))
		ns.AwaitPods(ctx, "web", 1)
	})
	heldUpBy := func(ctx context.Context, action string, in *Namespace, name string) {
		GinkgoHelper()
		Eventually(ctx, env.Live(requirement)).Should(beVerifying(action, "would block 1 workload: Deployment "+in.Name+"/"+name+"."))
	}

	It("does not go by a probe from before the webhook changed", func(ctx context.Context) {
		env.Create(ctx, ns.Deployment("other", 0), ns.Deployment("holdout", 0, missed))
		env.Require(ctx, requirement)
		heldUpBy(ctx, "Warn", ns, "holdout")
		env.Update(ctx, configuration, func() { configuration.Webhooks[0].ObjectSelector = Selector("other") })
		env.Delete(ctx, ns.Deployment("holdout", 0))
		heldUpBy(ctx, "Warn", ns, "web")
		Expect(admitting(ns)(ctx)).To(Succeed())
	})

	It("goes by the ReplicaSet of a paused Deployment", func(ctx context.Context) {
		paused := ns.Deployment("paused", 1, missed)
		env.Create(ctx, paused)
		ns.AwaitPods(ctx, "paused", 1)
		env.Update(ctx, paused, func() { paused.Spec.Paused, paused.Spec.Template = true, ns.Template("paused") })
		env.Require(ctx, requirement)
		heldUpBy(ctx, "Warn", ns, "paused")
		env.Update(ctx, paused, func() { paused.Spec.Paused = false })
		Eventually(ctx, env.Live(requirement)).Should(beDenying())
	})

	DescribeTable("keeps an exemption that has ended until its pods get the sidecar", func(ctx context.Context, ofAnother bool) {
		old := ns.In(env.Namespace(ctx).Name) // the injector does not serve it
		env.Create(ctx, old.Deployment("neighbour", 1))
		naming := requirement
		if ofAnother {
			naming = ns.Requirement(Action(v1alpha1.ActionDisabled))
			naming.Name += "-other"
		}
		naming.Spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: old.Name, Name: "injector"}
		if ofAnother {
			env.Require(ctx, naming)
		}
		env.Require(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(beDenying())

		env.Update(ctx, naming, func() { naming.Spec.Injector.Service.Namespace = "default" })
		admitsOnlyThose := func(ctx context.Context) (client.Object, error) {
			Expect(admitting(old)(ctx)).To(Succeed())
			Expect(admitting(ns, missed)(ctx)).To(BeRefusedBy(requirement))
			return env.Live(requirement)(ctx)
		}
		held := beVerifying("Deny", "An exemption has ended", "Deployment "+old.Name+"/neighbour")
		Eventually(ctx, admitsOnlyThose).Should(held)
		env.KillController()
		env.EnsureController(ctx)
		Consistently(ctx, admitsOnlyThose, 3*time.Second).Should(HaveCondition("Ready", True, "Verifying"))

		env.Update(ctx, configuration, func() { configuration.Webhooks[0].NamespaceSelector = nil })
		Eventually(ctx, admitting(old, missed)).Should(BeRefusedBy(requirement))
		Eventually(ctx, env.Live(requirement)).Should(And(beDenying(), HaveField("Status.NeverRefused", Not(ContainElement(old.Name)))))
	},
		Entry("by an edit of its injector.service", false),
		Entry("by an edit of another requirement's", Slow, true),
	)

	DescribeTable("ends while something unrelated keeps changing", func(ctx context.Context, field string, ofWebhook bool) {
		// Each probe outlasts a change.
		webhook.Update(func(c *injector.Config) {
			c.Skip = func(*injector.Object) bool {
				time.Sleep(300 * time.Millisecond)
				return false
			}
		})
		var changing client.Object = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}}
		if ofWebhook {
			changing = configuration
		}
		go wait.UntilWithContext(ctx, func(ctx context.Context) {
			patch := fmt.Appendf(nil, `{"metadata": {%q: {"beat": "%d"}}}`, field, time.Now().UnixNano())
			_ = env.Client.Patch(ctx, changing, client.RawPatch("application/merge-patch+json", patch)) // It fails as the spec ends.
		}, 100*time.Millisecond)
		env.Require(ctx, requirement)
		Eventually(ctx, env.Live(requirement)).Should(beDenying())
	},
		Entry("an annotation of the namespace", "annotations", false),
		Entry("a label of it", Slow, "labels", false),
		Entry("an annotation of the webhook's configuration", Slow, "annotations", true),
	)
})
