// Package watch_test checks that an injector's outage shows, with its cause, before any pod meets it.
package watch_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	"github.com/sidecarguard/sidecarguard/test/internal/command"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

func TestWatchingTheInjector(t *testing.T) { Run(t, "watching the injector") }

var env = NewSuite(cluster.Options{Install: true})

func cli() command.Runner { return command.Runner{Env: []string{"KUBECONFIG=" + env.Kubeconfig}} }

type specChange = func(*v1alpha1.SidecarRequirementSpec)

// checkedEvery an hour, whatever shows within a spec was set off by a watch.
func checkedEvery(interval time.Duration) specChange {
	return func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Injector.CheckInterval = &metav1.Duration{Duration: interval}
	}
}

// scene is a healthy injector on loopback, a Deployment that it has served, and a requirement under Deny.
type scene struct {
	*Namespace
	webhook     *injector.Injector
	requirement *v1alpha1.SidecarRequirement
}

func newScene(ctx context.Context, changes ...specChange) *scene {
	GinkgoHelper()
	s := &scene{Namespace: env.Namespace(ctx)}
	service := client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: s.Name}
	s.webhook = s.Injector(ctx, injector.Up, func(c *injector.Config) { c.Service = service })
	env.Create(ctx, s.Deployment("web", 1))
	s.AwaitPods(ctx, "web", 1)
	s.requirement = s.Requirement(append([]specChange{Action(v1alpha1.ActionDeny), func(spec *v1alpha1.SidecarRequirementSpec) {
		spec.Injector.Service = &v1alpha1.ServiceReference{Namespace: service.Namespace, Name: service.Name}
		spec.Injector.WebhookConfiguration = s.webhook.Config().Name
	}}, changes...)...)
	env.Require(ctx, s.requirement)
	s.shows(ctx, injecting())
	return s
}

func (s *scene) shows(ctx context.Context, matchers ...types.GomegaMatcher) {
	GinkgoHelper()
	Eventually(ctx, env.Live(s.requirement)).Should(And(matchers...))
}

func (s *scene) turn(ctx context.Context, mode injector.Mode) {
	GinkgoHelper()
	Expect(s.webhook.SetMode(ctx, mode)).To(Succeed())
}

// edit changes the injecting webhook, until undo is called.
func (s *scene) edit(ctx context.Context, change func(*registrationv1.MutatingWebhook)) (undo func()) {
	GinkgoHelper()
	configuration := &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: s.webhook.Config().Name}}
	var before *registrationv1.MutatingWebhook
	env.Update(ctx, configuration, func() {
		before = configuration.Webhooks[0].DeepCopy()
		change(&configuration.Webhooks[0])
	})
	return func() { env.Update(ctx, configuration, func() { configuration.Webhooks[0] = *before }) }
}

// inEmergency sets the emergency label until the spec ends. A namespace takes seconds
// to go, and its label's end would then be a write in the next spec's status.
func inEmergency(ctx context.Context, ns *Namespace) {
	GinkgoHelper()
	ns.Label(ctx, v1alpha1.LabelAdmission, v1alpha1.LabelAdmissionDisabled)
	DeferCleanup(func(ctx context.Context) {
		env.MustKubectl(ctx, "label", "namespace", ns.Name, v1alpha1.LabelAdmission+"-")
	})
}

func injecting() types.GomegaMatcher {
	return And(HaveCondition("InjectorAvailable", True, "Injecting"), HaveField("Status.Injector.Cause", BeEmpty()))
}

func failing(cause v1alpha1.Cause, message ...string) types.GomegaMatcher {
	return And(HaveCondition("InjectorAvailable", False, append([]string{"NotInjecting"}, message...)...), HaveField("Status.Injector.Cause", cause))
}
