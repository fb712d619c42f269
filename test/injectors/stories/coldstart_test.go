package stories_test

import (
	"context"
	"fmt"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// deployed is a shop whose injectors run only while their projects' own Deployments have a ready pod.
type deployed struct {
	*shop

	deployments []*appsv1.Deployment
}

func newDeployed(ctx context.Context, policy registrationv1.FailurePolicyType, projects ...*upstream.Project) *deployed {
	GinkgoHelper()
	d := &deployed{shop: newShop(ctx, projects...)}
	for _, injector := range d.injectors {
		Expect(injector.Start(ctx)).To(Succeed())
		deployment, undo, err := injector.Deploy(ctx)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(undo)
		d.deployments = append(d.deployments, deployment)
	}
	env.Create(ctx, d.Deployment("checkout", replicas, d.asking))
	Eventually(ctx, d.Pods("checkout")).Should(HavePods(replicas, d.beServed()))
	Eventually(ctx, d.withPods).Should(HaveLen(len(projects)))
	for _, injector := range d.injectors {
		injector.SetFailurePolicy(policy)
		Expect(injector.Register(ctx)).To(Succeed())
	}
	return d
}

// withPods lists the injectors that have a ready pod. It ends Kubernetes' back-offs, which would only make the spec slower.
func (d *deployed) withPods(ctx context.Context) (injectors []*upstream.Injector, err error) {
	env.MustKubectl(ctx, "annotate", "--overwrite", "--all", "--all-namespaces", "replicasets", fmt.Sprint("example.com/retry=", time.Now().UnixNano()))
	for i, deployment := range d.deployments {
		var pods corev1.PodList
		if err := env.Client.List(ctx, &pods, client.InNamespace(deployment.Namespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)); err != nil {
			return nil, err
		}
		if slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return recorder.Ready(&pod) }) {
			injectors = append(injectors, d.injectors[i])
		}
	}
	return injectors, nil
}

// night leaves no injector running, and every pod recreated as far as admission lets it.
func (d *deployed) night(ctx context.Context) {
	GinkgoHelper()
	for _, injector := range d.injectors {
		injector.Close()
	}
	env.MustKubectl(ctx, "delete", "pods", "--all", "--all-namespaces", "--force")
}

// morning starts each injector once it has its pod, until all run.
func (d *deployed) morning(ctx context.Context) {
	GinkgoHelper()
	Eventually(ctx, func(g Gomega, ctx context.Context) {
		ready, err := d.withPods(ctx)
		g.Expect(err).NotTo(HaveOccurred())
		for _, injector := range ready {
			if !injector.Running() {
				g.Expect(injector.Launch(ctx)).To(Succeed())
			}
		}
		g.Expect(ready).To(HaveLen(len(d.injectors)))
		g.Expect(d.Pods("checkout")(ctx)).To(HavePods(replicas, BeReady()))
	}).Should(Succeed())
}

func forecast(ctx context.Context, code int) (command.ColdStart, string) {
	GinkgoHelper()
	user := command.Runner{Env: env.Env()}
	text := user.Exits(ctx, code, "plan", "--cold-start")
	GinkgoWriter.Print(text)
	return command.ParseColdStart(user.Exits(ctx, code, "plan", "--cold-start", "-o", "json")), text
}

var _ = Describe("plan --cold-start is right about the webhooks that are shipped", func() {
	DescribeTable("where they fail open, the cluster wakes without its sidecars", func(ctx context.Context, project *upstream.Project) {
		d := newDeployed(ctx, registrationv1.Ignore, project)
		said, _ := forecast(ctx, 0)
		Expect(said.Uninjected.Names()).To(ConsistOf("checkout"))
		Expect(said.SinglePoints).To(ConsistOf(And(HaveField("Reason", "OnePod"), HaveField("Service", project.Service.String()))))

		d.night(ctx)
		Eventually(ctx, d.Pods("checkout")).Should(HavePods(replicas, BeReady(), Not(beServedBy(d.injectors[0]))))
		d.morning(ctx)
	}, Entry("Istio", upstream.Istio), Entry("OpenTelemetry", upstream.OpenTelemetry))

	It("where Istio fails closed, applications wait for istiod, which starts even in a namespace of the mesh", func(ctx context.Context) {
		d := newDeployed(ctx, registrationv1.Fail, upstream.Istio)
		Expect(d.injectors[0].Serve(ctx, upstream.Istio.Service.Namespace)).To(Succeed())
		DeferCleanup(env.MustKubectl, "label", "namespace", upstream.Istio.Service.Namespace, "istio-injection-")
		said, _ := forecast(ctx, 0)
		Expect(said.Order).To(ConsistOf(And(HaveField("Step", 1), HaveField("Service", "istio-system/istiod"))))
		Expect(slices.Concat(said.Uninjected, said.Controller)).To(BeEmpty())

		d.night(ctx)
		Eventually(ctx, d.withPods).Should(HaveLen(1))
		Consistently(ctx, d.Pods("checkout")).Should(BeEmpty())
		d.morning(ctx)
		Expect(d.Pods("checkout")(ctx)).To(HavePods(replicas, d.beServed()))
	})

	DescribeTable("where OpenTelemetry fails closed, nothing starts until the changes are made", func(ctx context.Context, changes int, projects ...*upstream.Project) {
		d := newDeployed(ctx, registrationv1.Fail, projects...)
		if len(projects) > 1 {
			// The operator's own pod then waits for istiod too, and istiod for the operator.
			env.MustKubectl(ctx, "label", "namespace", upstream.OpenTelemetry.Service.Namespace, "istio-injection=enabled")
			DeferCleanup(env.MustKubectl, "label", "namespace", upstream.OpenTelemetry.Service.Namespace, "istio-injection-")
		}
		said, text := forecast(ctx, 1)
		Expect(said.Cycles).To(HaveLen(changes))
		Expect(said.Blocked.Names()).To(ContainElements("checkout", "sidecarguard"))
		for _, deployment := range d.deployments {
			Expect(said.Blocked.Names()).To(ContainElement(deployment.Name))
		}
		Expect(said.Controller).To(ConsistOf(HaveField("Reason", "NeverStarts")))

		d.night(ctx)
		Consistently(ctx, d.withPods, 5*time.Second).Should(BeEmpty())
		Expect(d.Pods("checkout")(ctx)).To(BeEmpty())
		Expect(command.PastePatches(ctx, env.Env(), text)).To(Equal(changes))
		d.morning(ctx)
		Expect(d.Pods("checkout")(ctx)).To(HavePods(replicas, d.beServed()))
		forecast(ctx, 0)
	}, Entry("alone", 1, upstream.OpenTelemetry), Entry("and Istio too", 2, upstream.OpenTelemetry, upstream.Istio))
})
