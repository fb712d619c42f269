package stories_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var _ = DescribeTable("An outage shows with its cause before any pod meets it",
	func(ctx context.Context, project *upstream.Project) {
		s := newShop(ctx, project)
		injector := s.injectors[0]
		Expect(injector.Start(ctx)).To(Succeed())
		// So only the watches can set off a check.
		s.guard(ctx, Action("Deny"), func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Injector.CheckInterval = &metav1.Duration{Duration: time.Hour}
		})
		s.openCheckout(ctx)
		history, live := s.record(ctx, "checkout"), env.Live(s.requirements[0])
		shows := func(cause v1alpha1.Cause, message string, mend func(context.Context) error) {
			GinkgoHelper()
			Eventually(ctx, live).Should(And(HaveCondition("InjectorAvailable", False, "NotInjecting", message), HaveField("Status.Injector.Cause", cause)))
			Expect(mend(ctx)).To(Succeed())
			Eventually(ctx, live).Should(HaveCondition("InjectorAvailable", True, "Injecting"))
		}
		damage := func(change func(*registrationv1.MutatingWebhook)) {
			configuration := injector.Configuration()
			env.Update(ctx, configuration, func() {
				for n := range configuration.Webhooks {
					change(&configuration.Webhooks[n])
				}
			})
		}
		Eventually(ctx, live).Should(HaveCondition("InjectorAvailable", True, "Injecting"))

		Expect(injector.Unregister(ctx)).To(Succeed())
		shows("WebhookMissing", "No MutatingWebhookConfiguration", injector.Register)

		damage(func(w *registrationv1.MutatingWebhook) { w.NamespaceSelector = Selector("other") })
		shows("NotMatched", "namespaceSelector", injector.Register)

		Expect(injector.Stop(ctx)).To(Succeed())
		shows("NoEndpoints", "no ready endpoints", injector.Start)

		// These certificates are valid from an hour ago.
		expired, _, err := cert.GenerateSelfSignedCertKeyWithOptions(cert.SelfSignedCertKeyOptions{Host: "example.com", MaxAge: time.Minute})
		Expect(err).NotTo(HaveOccurred())
		damage(func(w *registrationv1.MutatingWebhook) { w.ClientConfig.CABundle = expired })
		shows("CertificateInvalid", "expired", injector.Register)
		Expect(history(ctx)).To(beUntouched())
	},
	Entry("for Istio, which fails closed", upstream.Istio),
	Entry("for Dapr, which takes a canary", upstream.Dapr),
)
