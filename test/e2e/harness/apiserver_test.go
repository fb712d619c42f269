package harness_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
)

var _ = Describe("The API server", func() {
	It("logs the writes and dry runs of the product's account, on a second server too", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		second, err := env.AddAPIServer(ctx)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(second.Stop)
		kubeconfig, err := second.KubeconfigFor(ctx, cluster.Namespace, cluster.ServiceAccount)
		Expect(err).NotTo(HaveOccurred())
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		Expect(err).NotTo(HaveOccurred())
		pods := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(ns.Name)
		requests := env.RequestsFromNow()

		_, err = pods.Create(ctx, ns.Pod("tried"), metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		Expect(err).NotTo(HaveOccurred())
		Expect(pods.Delete(ctx, "kept", metav1.DeleteOptions{})).To(MatchError(ContainSubstring("forbidden")))

		Eventually(requests).Should(HaveLen(2))
		Expect(requests().DryRuns()).To(ConsistOf(HaveField("Name", "tried")))
		Expect(requests().Writes()).To(ConsistOf(And(HaveField("Verb", "delete"), HaveField("Resource", "pods"), HaveField("Code", 403))))
	})

	It("comes back at the same address, and pods run again", func(ctx context.Context) {
		ns := env.Namespace(ctx)
		env.APIServer.Stop()
		Expect(env.DryRun(ctx, ns.Pod("a"))).NotTo(Succeed())
		Expect(env.APIServer.Start(ctx)).To(Succeed())
		env.Create(ctx, ns.Pod("a"))
		ns.AwaitPods(ctx, "a", 1)
	})
})
