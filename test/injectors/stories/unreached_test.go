package stories_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// The endpoint stays ready throughout, so only a probe can tell that the injector is out, or back.
var _ = DescribeTable("An injector that runs but is not reached is an outage",
	func(ctx context.Context, project *upstream.Project, damage func(*registrationv1.MutatingWebhook)) {
		s := newShop(ctx, project)
		injector := s.injectors[0]
		Expect(injector.Start(ctx)).To(Succeed())
		s.guard(ctx, Action("Deny"), Mode("Auto"))
		s.openCheckout(ctx)

		configuration := injector.Configuration()
		env.Update(ctx, configuration, func() {
			for n := range configuration.Webhooks {
				damage(&configuration.Webhooks[n])
			}
		})
		Eventually(ctx, env.DryRun).WithArguments(s.Pod("late", s.asking)).Should(s.beRefused())
		s.edit(ctx, Action("Warn"))
		s.recycle(ctx, injector)
		history := s.record(ctx, "checkout")
		Eventually(ctx, s.Report(checkout)).Should(BeHeld("InjectorUnavailable"))
		Consistently(ctx, history).Should(beUntouched())

		Expect(injector.Register(ctx)).To(Succeed())
		s.awaitCheckout(ctx)
		Expect(history(ctx)).To(beReplacedWithinBudget())
	},
	Entry("where Dapr's CA is another's", upstream.Dapr, func(webhook *registrationv1.MutatingWebhook) {
		var err error
		webhook.ClientConfig.CABundle, _, err = cert.GenerateSelfSignedCertKey("example.com", nil, nil)
		Expect(err).NotTo(HaveOccurred())
	}),
	Entry("where Istio's selector leaves the namespace out", upstream.Istio, func(webhook *registrationv1.MutatingWebhook) {
		webhook.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"example.com/mesh": "true"}}
	}),
)
