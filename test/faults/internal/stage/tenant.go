package stage

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// Population is the number of pods that Populate makes.
const Population = 6

// Tenant is a namespace with an injector and a requirement of its own.
type Tenant struct {
	*fixture.Namespace

	Webhook *injector.Injector
	// Rule heals in the mode Auto, and is not created until Guard.
	Rule *v1alpha1.SidecarRequirement

	stage *Stage
}

// Canary is for a tenant whose injector serves only Kubernetes' own controllers.
func Canary(spec *v1alpha1.SidecarRequirementSpec) { spec.Injector.Probe = v1alpha1.ProbeCanary }

// Tenant makes an empty tenant whose injector is down.
func (s *Stage) Tenant(ctx context.Context, changes ...func(*v1alpha1.SidecarRequirementSpec)) *Tenant {
	GinkgoHelper()
	t := &Tenant{Namespace: s.Namespace(ctx), stage: s}
	t.Rule = t.Requirement(append([]func(*v1alpha1.SidecarRequirementSpec){fixture.Mode(v1alpha1.ModeAuto)}, changes...)...)
	t.Webhook = t.Injector(ctx, injector.Refusing, s.Checker.Listen, func(c *injector.Config) {
		c.OnlyControllers = t.Rule.Spec.Injector.Probe == v1alpha1.ProbeCanary
		if service := t.Rule.Spec.Injector.Service; service != nil {
			c.Service.Namespace, c.Service.Name = service.Namespace, service.Name
		}
	})
	// Where a pod is back under its name before a budget has seen it go, Kubernetes counts it as disrupted for two minutes.
	DeferCleanup(s.Kubelet.Steer(kubelet.Labelled(t.Name, fixture.AppLabel, "db"), kubelet.Behavior{StopDelay: 2 * time.Second}))
	return t
}

// Broken makes a guarded tenant whose pods all came up bare. A replica must be running.
func (s *Stage) Broken(ctx context.Context, changes ...func(*v1alpha1.SidecarRequirementSpec)) *Tenant {
	GinkgoHelper()
	t := s.Tenant(ctx, changes...)
	t.Populate(ctx)
	t.Guard(ctx)
	return t
}

// Workloads builds the Deployments web and solo and the StatefulSet db, each with a budget.
func (t *Tenant) Workloads() []client.Object {
	return []client.Object{
		t.Deployment("web", 3), t.Budget("web", 2),
		t.Deployment("solo", 1), t.Budget("solo", 1),
		t.StatefulSet("db", 2), t.Budget("db", 1),
	}
}

// Populate creates the Workloads and waits for their pods.
func (t *Tenant) Populate(ctx context.Context) {
	GinkgoHelper()
	t.stage.Create(ctx, t.Workloads()...)
	t.AwaitPods(ctx, "web", 3)
	t.AwaitPods(ctx, "solo", 1)
	t.AwaitPods(ctx, "db", 2)
}

// Guard creates the requirement and waits until it is Ready.
func (t *Tenant) Guard(ctx context.Context) {
	GinkgoHelper()
	t.stage.Require(ctx, t.Rule)
}

// ExpectReplaced fails unless exactly so many pods have gone. Whether Auto
// evicted or restarted them depends on how soon a budget's status caught up.
func (t *Tenant) ExpectReplaced(ctx context.Context, pods int) {
	GinkgoHelper()
	Eventually(ctx, t.stage.Checker.Removed).WithArguments(t.Name).Should(BeNumerically(">=", pods))
	Expect(t.stage.Checker.Removed(t.Name)).To(Equal(pods), "pods replaced")
}

// Switch puts the injector into a mode.
func (t *Tenant) Switch(ctx context.Context, mode injector.Mode) {
	GinkgoHelper()
	Expect(t.Webhook.SetMode(ctx, mode)).To(Succeed())
}

// Flap switches the injector on and off every second, until stop leaves it on.
func (t *Tenant) Flap(ctx context.Context) (stop func()) {
	end := Repeat(ctx, time.Second, func(_ context.Context, turn int) {
		t.Webhook.Update(func(c *injector.Config) {
			c.Mode = []injector.Mode{injector.Up, injector.Erroring, injector.Up, injector.Skipping}[turn%4]
		})
	})
	return func() {
		end()
		t.Webhook.Update(func(c *injector.Config) { c.Mode = injector.Up })
	}
}

// FailByChance has the injector skip half of all calls, until stop is called.
func (t *Tenant) FailByChance(seed int64) (stop func()) {
	t.Webhook.Update(func(c *injector.Config) { c.Skip = injector.ByChance(0.5, seed) })
	return func() { t.Webhook.Update(func(c *injector.Config) { c.Skip = nil }) }
}

// SoakPeriod is long enough to show what BreakSidecar does.
const SoakPeriod = 10 * time.Second

// BreakSidecar upgrades the injector to a sidecar that is ready at first and then crashes, until mend is called.
func (t *Tenant) BreakSidecar() (mend func()) {
	image := "example.com/sidecar:broken-" + rand.String(5)
	undo := t.stage.Kubelet.Steer(func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Image == image })
	}, kubelet.Behavior{CrashWith: fixture.Sidecar, CrashAfter: SoakPeriod / 2, StopDelay: 2 * time.Second})
	t.Webhook.SetImage(image)
	return func() {
		t.Webhook.SetImage(injector.DefaultImage)
		undo()
	}
}

// Policy names the requirement's policy.
func (t *Tenant) Policy() *admissionv1.ValidatingAdmissionPolicy {
	return &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metav1.ObjectMeta{Name: "sidecarguard-" + t.Rule.Name}}
}

// OverwriteSelectors plays a platform that puts its own namespace selector on the policy after each of our writes.
func (t *Tenant) OverwriteSelectors(ctx context.Context) (stop func()) {
	return Repeat(ctx, 100*time.Millisecond, func(ctx context.Context, _ int) { OverwriteSelector(ctx, t.stage.Client, t.Rule.Name) })
}

// OverwriteSelector is one turn of that. Whatever fails is tried again in the next.
func OverwriteSelector(ctx context.Context, c client.Client, requirement string) {
	const key = "platform.example.com/managed"
	var policy admissionv1.ValidatingAdmissionPolicy
	if c.Get(ctx, client.ObjectKey{Name: "sidecarguard-" + requirement}, &policy) != nil {
		return
	}
	if match := policy.Spec.MatchConstraints; !strings.Contains(match.NamespaceSelector.String(), key) {
		match.NamespaceSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpDoesNotExist}}}
		_ = c.Update(ctx, &policy)
	}
}

// Giant gives a pod 200 KB of annotations and 100 containers.
func Giant(pod *corev1.PodTemplateSpec) {
	for i := range 200 {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, fmt.Sprintf("example.com/note-%d", i), strings.Repeat("x", 1024))
	}
	for i := len(pod.Spec.Containers); i < 100; i++ {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: fmt.Sprintf("worker-%d", i), Image: "example.com/worker:1"})
	}
}

// LongName pads a name to a length.
func LongName(name string, length int) string { return name + strings.Repeat("x", length-len(name)) }
