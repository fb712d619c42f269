// Package giveway_test shows that the default action only delays: it refuses
// only pods that will be tried again, and keeps no workload down for long.
package giveway_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

var env = NewSuite(cluster.Options{Install: true})

func TestGivingWay(t *testing.T) { Run(t, "giving way") }

var _ = BeforeEach(env.EnsureController)

type spec = v1alpha1.SidecarRequirementSpec

const (
	// soon is the shortest wait that the schema takes.
	soon = 5 * time.Second
	// longPast outlasts it, with the time that it takes to notice a refusal and to lift it.
	longPast = 3 * soon
)

func cli() command.Runner { return command.Runner{Env: []string{"KUBECONFIG=" + env.Kubeconfig}} }

func givingWayAfter(wait time.Duration) func(*spec) {
	return func(s *spec) { s.Admission.GiveWayAfter = &metav1.Duration{Duration: wait} }
}

// scene is a namespace with a Deployment web of two pods, whose injector has its Service in another.
type scene struct {
	*Namespace
	mesh        *Namespace
	webhook     *injector.Injector
	requirement *v1alpha1.SidecarRequirement
}

func newScene(ctx context.Context) *scene {
	GinkgoHelper()
	s := &scene{Namespace: env.Namespace(ctx), mesh: env.Namespace(ctx)}
	s.webhook = s.Injector(ctx, injector.Up, func(c *injector.Config) { c.Service = client.ObjectKey{Namespace: s.mesh.Name, Name: "injector"} })
	env.Create(ctx, s.Deployment("web", 2))
	s.AwaitPods(ctx, "web", 2)
	return s
}

// guard makes a requirement with the default action, and waits until it refuses.
func (s *scene) guard(ctx context.Context, changes ...func(*spec)) {
	GinkgoHelper()
	s.requirement = s.Requirement(append([]func(*spec){ByDefault, func(spec *spec) {
		spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: s.mesh.Name, Name: "injector"}
		spec.Injector.WebhookConfiguration = s.webhook.Config().Name
	}}, changes...)...)
	env.CreateForSpec(ctx, s.requirement)
	Eventually(ctx, env.Live(s.requirement)).Should(And(HaveCondition("Ready", True, "Enforcing"), HaveField("Status.AdmissionAction", v1alpha1.ActionDeny)))
}

func (s *scene) turn(ctx context.Context, mode injector.Mode) {
	GinkgoHelper()
	Expect(s.webhook.SetMode(ctx, mode)).To(Succeed())
}

// drain deletes every pod of the namespace.
func (s *scene) drain(ctx context.Context) {
	GinkgoHelper()
	Expect(env.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(s.Name), client.GracePeriodSeconds(0))).To(Succeed())
}

// refusesAgain waits until a pod of the same owner as one that runs would be refused.
func (s *scene) refusesAgain(ctx context.Context, running corev1.Pod) {
	GinkgoHelper()
	next := s.Replica()
	next.OwnerReferences = running.OwnerReferences
	Eventually(ctx, env.DryRun).WithArguments(next).Should(BeRefusedBy(s.requirement))
}

func beBlocked(message ...string) types.GomegaMatcher {
	return HaveCondition("Compliant", False, append([]string{"CreationBlocked"}, message...)...)
}

func runBare(pods int) types.GomegaMatcher {
	return HavePods(pods, BeReady(), Not(HaveContainer(Sidecar)))
}
