package objects

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

var _ = It("has a checker that notices a controller's harm and neglect", func(ctx context.Context) {
	t := s.Broken(ctx)
	s.Settle(ctx, v1alpha1.ReasonInjectorUnavailable)
	Expect(s.Checker.Settled(ctx)).To(MatchError(ContainSubstring("neither healed nor rightly held")))
	replica.Kill()

	By("evicting with the controller's account, as it must not")
	config, err := clientcmd.BuildConfigFromFlags("", s.Account(ctx))
	Expect(err).NotTo(HaveOccurred())
	pods := t.AwaitPods(ctx, "web", 3)
	Eventually(ctx, func() error {
		return kubernetes.NewForConfigOrDie(config).CoreV1().Pods(t.Name).EvictV1(ctx, &policyv1.Eviction{
			ObjectMeta:    t.Meta(pods[0].Name),
			DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pods[0].UID))},
		})
	}).Should(Succeed())
	s.Delete(ctx, &pods[1])

	Eventually(ctx, s.Checker.Conduct).Should(MatchError(And(ContainSubstring("not in the report beforehand"), ContainSubstring("broke budget"))))
	Expect(s.Checker.Settled(ctx, v1alpha1.ReasonInjectorUnavailable)).To(MatchError(ContainSubstring("counts 3 violators, but there are 1")))
})
