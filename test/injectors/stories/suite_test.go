// Package stories_test plays outages of the injectors' own code against the controller and the presets.
package stories_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/injectors/upstream"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
	"github.com/sidecarguard/sidecarguard/test/internal/sandbox"
)

var env = NewSuite(cluster.Options{Install: true, APIServerFlags: []string{upstream.APIServerFlag}})

var _ = BeforeEach(env.EnsureController)

func TestStories(t *testing.T) {
	sandbox.Enter(t)
	Run(t, "stories")
}

type specChange = func(*v1alpha1.SidecarRequirementSpec)

// shop is a namespace that injectors serve, and the presets that guard it.
type shop struct {
	*Namespace

	injectors    []*upstream.Injector
	requirements []*v1alpha1.SidecarRequirement
}

// newShop registers the injectors for the rest of the spec, and does not start them.
func newShop(ctx context.Context, projects ...*upstream.Project) *shop {
	GinkgoHelper()
	s := &shop{Namespace: env.Namespace(ctx)}
	for _, project := range projects {
		injector, err := upstream.Install(ctx, env.Cluster, project)
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(func(ctx context.Context) {
			if CurrentSpecReport().Failed() {
				GinkgoWriter.Printf("--- %s\n%s\n", injector.Name, injector.Tail(15))
			}
			Expect(injector.Stop(ctx)).To(Succeed())
			Expect(injector.Unregister(ctx)).To(Succeed())
		})
		Expect(injector.Serve(ctx, s.Name)).To(Succeed())
		s.injectors = append(s.injectors, injector)
	}
	// The API server unloads the last spec's policies only a moment after their requirements are deleted.
	Eventually(ctx, env.DryRun).WithArguments(s.Pod("bare", s.asking)).Should(Succeed())
	for _, injector := range s.injectors {
		Expect(injector.Register(ctx)).To(Succeed())
	}
	DeferCleanup(s.clear)
	return s
}

// branch is a further namespace that the shop's injectors serve.
func (s *shop) branch(ctx context.Context) *shop {
	GinkgoHelper()
	branch := &shop{Namespace: env.Namespace(ctx), injectors: s.injectors}
	for _, injector := range s.injectors {
		Expect(injector.Serve(ctx, branch.Name)).To(Succeed())
	}
	DeferCleanup(branch.clear)
	return branch
}

// clear keeps the next spec's requirements from counting these pods.
func (s *shop) clear(ctx context.Context) {
	env.MustKubectl(ctx, "delete", "deployments,replicasets,statefulsets,daemonsets,jobs,pods", "--all", "--namespace", s.Name)
}

// guard applies each injector's presets, as the command line prints them.
func (s *shop) guard(ctx context.Context, changes ...specChange) {
	GinkgoHelper()
	for _, injector := range s.injectors {
		for _, preset := range injector.Presets {
			requirement := &v1alpha1.SidecarRequirement{}
			Expect(yaml.UnmarshalStrict([]byte(command.Runner{}.Exits(ctx, 0, "preset", preset)), requirement)).To(Succeed())
			// A short soak, or each outage would take half a minute longer.
			requirement.Spec.Remediation.SoakSeconds = new(int32(2))
			for _, change := range changes {
				apply(change, requirement)
			}
			s.requirements = append(s.requirements, requirement)
		}
	}
	env.Require(ctx, s.requirements...)
}

func (s *shop) edit(ctx context.Context, change specChange) {
	GinkgoHelper()
	for _, requirement := range s.requirements {
		env.Update(ctx, requirement, func() { apply(change, requirement) })
	}
	for _, requirement := range s.requirements {
		env.AwaitReady(ctx, requirement)
	}
}

// apply leaves the action as it is where the schema allows no other.
func apply(change specChange, requirement *v1alpha1.SidecarRequirement) {
	change(&requirement.Spec)
	if requirement.Spec.ServiceAccountAnnotation != nil {
		requirement.Spec.Admission.Action = v1alpha1.ActionDisabled
	}
}

// asking makes a pod ask every injector of the shop.
func (s *shop) asking(pod *corev1.PodTemplateSpec) {
	NotAsking(pod)
	for _, injector := range s.injectors {
		injector.Ask(pod)
	}
}

func (s *shop) beServed() types.GomegaMatcher {
	all := []types.GomegaMatcher{BeReady()}
	for _, injector := range s.injectors {
		all = append(all, beServedBy(injector))
	}
	return And(all...)
}

func beServedBy(injector *upstream.Injector) types.GomegaMatcher {
	return Satisfy(func(pod corev1.Pod) bool { return injector.Served(&pod.Spec) })
}

// recycle replaces the pods of the workload checkout, as a drained node would, and waits until they lack what the injector adds.
func (s *shop) recycle(ctx context.Context, down *upstream.Injector) {
	const app = "checkout"
	GinkgoHelper()
	Expect(env.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(s.Name), client.MatchingLabels{AppLabel: app})).To(Succeed())
	Eventually(ctx, s.Pods(app)).Should(HavePods(replicas, BeReady(), Not(beServedBy(down))))
}

// record returns a function for Eventually that tells what has happened to a workload's pods since this call.
func (s *shop) record(ctx context.Context, app string) func(context.Context) (recorder.History, error) {
	GinkgoHelper()
	pods, err := recorder.Start(ctx, env.Clientset, s.Name, labels.Set{AppLabel: app})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(pods.Stop)
	return pods.History
}

func beUntouched() types.GomegaMatcher { return HaveField("Removed", BeEmpty()) }

// beReplacedWithinBudget matches a history in which each of checkout's pods was evicted once.
func beReplacedWithinBudget() types.GomegaMatcher {
	return And(HaveField("Evicted", HaveLen(replicas)), HaveField("Removed", HaveLen(replicas)), HaveField("LeastReady", BeNumerically(">=", budget)))
}
