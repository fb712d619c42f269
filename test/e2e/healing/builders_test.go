package healing

import (
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/injector"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

const (
	web = "deployment-web"
	// proxy is the sidecar of a second injector.
	proxy       = "proxy"
	restartedAt = "kubectl.kubernetes.io/restartedAt"
)

var (
	auto     = Mode(v1alpha1.ModeAuto)
	evicting = Mode(v1alpha1.ModeEvict)
	warn     = Action(v1alpha1.ActionWarn)
)

func canary(spec *v1alpha1.SidecarRequirementSpec) { spec.Injector.Probe = v1alpha1.ProbeCanary }

func oneAtATime(spec *v1alpha1.SidecarRequirementSpec) { spec.Remediation.MaxConcurrentWorkloads = 1 }

func servingCanaries(c *injector.Config) { c.Namespaces = append(c.Namespaces, cluster.Namespace) }

func likeDapr(c *injector.Config) {
	servingCanaries(c)
	c.OnlyControllers = true
}

// onlyDryRuns makes an injector whose evidence is wrong.
func onlyDryRuns(c *injector.Config) { c.Skip = func(o *injector.Object) bool { return !o.DryRun } }

func skipNothing(c *injector.Config) { c.Skip = nil }

// second is how pods ask for proxy, how it is required, and how it is injected.
func (s *scene) second() (PodChange, specChange, injectorChange) {
	key := s.Name + ".example.org/proxy"
	return Annotated(key, "true"),
		func(spec *v1alpha1.SidecarRequirementSpec) {
			spec.Annotation.Key, spec.RequiredContainer.Name = key, proxy
		},
		func(c *injector.Config) { c.Annotation, c.Container = key, proxy }
}

// stall makes an injector keep the calls that match waiting. It returns once one is.
func (s *scene) stall(webhook *injector.Injector, match func(*injector.Object) bool, provoke func()) (release func()) {
	GinkgoHelper()
	reached, released := make(chan struct{}), make(chan struct{})
	reach, release := sync.OnceFunc(func() { close(reached) }), sync.OnceFunc(func() { close(released) })
	DeferCleanup(release)
	webhook.Update(func(c *injector.Config) {
		c.Skip = func(o *injector.Object) bool {
			if match(o) {
				reach()
				<-released
			}
			return false
		}
	})
	provoke()
	Eventually(s.ctx, reached).Should(BeClosed())
	return release
}

// budget creates a budget, and waits until Kubernetes has counted its pods.
func (s *scene) budget(name, app string, minAvailable int32) *policyv1.PodDisruptionBudget {
	GinkgoHelper()
	budget := s.Budget(app, minAvailable)
	budget.Name = name
	s.create(budget)
	Eventually(s.ctx, env.Live(budget)).Should(HaveField("Status.ExpectedPods", BeNumerically(">", 0)))
	return budget
}

func memory(amount string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceMemory: resource.MustParse(amount)}
}

func recreate(d *appsv1.Deployment) *appsv1.Deployment {
	d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	return d
}

func maxUnavailable(d *appsv1.Deployment, pods int32) *appsv1.Deployment {
	d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(pods))}
	return d
}

// impatient shortens the wait for a replacement that will never be ready.
func impatient(d *appsv1.Deployment) *appsv1.Deployment {
	d.Spec.ProgressDeadlineSeconds = new(int32(3))
	return d
}

// underRollout puts objects under an Argo Rollout. Kubernetes' garbage collector leaves owners of unknown kinds alone.
func underRollout[T client.Object](object T) T {
	object.SetOwnerReferences([]metav1.OwnerReference{{
		APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: "shop", UID: "0b0e7c1e-0000-4000-8000-000000000001", Controller: new(true),
	}})
	return object
}

// rolloutReport finds the report of that Rollout, whose name has a hash.
func (s *scene) rolloutReport() (name string) {
	GinkgoHelper()
	Eventually(s.ctx, s.ReportNames).Should(ContainElement(HavePrefix("rollout-shop-"), &name))
	return name
}

func haveAttempts(each ...types.GomegaMatcher) types.GomegaMatcher {
	return HaveField("Status.Healing.Attempts", HaveExactElements(each))
}

func attempt(action v1alpha1.HealingAction, outcome v1alpha1.HealingOutcome) types.GomegaMatcher {
	return And(HaveField("Action", action), HaveField("Outcome", outcome))
}

func beUnhealthy(message ...string) types.GomegaMatcher {
	return HaveCondition("Compliant", False, append([]string{"ReplacementUnhealthy"}, message...)...)
}

func haveReady(count int) types.GomegaMatcher { return haveSome(count, BeReady()) }

// haveSome matches pods of which exactly that many satisfy a matcher.
func haveSome(count int, matcher types.GomegaMatcher) types.GomegaMatcher {
	return WithTransform(func(pods []corev1.Pod) (matching []corev1.Pod, err error) {
		for _, pod := range pods {
			if ok, err := matcher.Match(pod); err != nil {
				return nil, err
			} else if ok {
				matching = append(matching, pod)
			}
		}
		return matching, nil
	}, HaveLen(count))
}
