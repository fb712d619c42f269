package healing

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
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
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	. "github.com/sidecarguard/sidecarguard/test/internal/fixture"
)

// scene is one spec's namespace, with the fixture's helpers bound to it and to the spec's context.
type scene struct {
	*Namespace

	ctx   context.Context
	began time.Time
}

type (
	specChange     = func(*v1alpha1.SidecarRequirementSpec)
	injectorChange = func(*injector.Config)
)

func (s *scene) create(objects ...client.Object) {
	GinkgoHelper()
	env.Create(s.ctx, objects...)
}

func (s *scene) update(object client.Object, change func()) {
	GinkgoHelper()
	env.Update(s.ctx, object, change)
}

// run creates a workload, waits for its ready pods, and records what becomes of them.
func (s *scene) run(workload client.Object, pods int) (history func() recorder.History) {
	GinkgoHelper()
	s.create(workload)
	s.AwaitPods(s.ctx, workload.GetName(), pods)
	return s.record(workload.GetName())
}

func (s *scene) record(app string) func() recorder.History {
	GinkgoHelper()
	history := s.Record(s.ctx, app)
	return func() recorder.History {
		GinkgoHelper()
		return history(s.ctx)
	}
}

// inject starts an injector that sees no canary, since those of other specs would meet its outages.
func (s *scene) inject(mode injector.Mode, changes ...injectorChange) *injector.Injector {
	GinkgoHelper()
	return s.Injector(s.ctx, mode, append([]injectorChange{func(c *injector.Config) { c.Namespaces = []string{s.Name} }}, changes...)...)
}

func (s *scene) turn(webhook *injector.Injector, mode injector.Mode) {
	GinkgoHelper()
	Expect(webhook.SetMode(s.ctx, mode)).To(Succeed())
}

// declare creates a requirement without waiting for it.
func (s *scene) declare(changes ...specChange) *v1alpha1.SidecarRequirement {
	GinkgoHelper()
	requirement := s.Requirement(changes...)
	requirement.Name += "-" + cmp.Or(requirement.Spec.RequiredContainer.Name, "names")
	env.CreateForSpec(s.ctx, requirement)
	return requirement
}

func (s *scene) require(changes ...specChange) *v1alpha1.SidecarRequirement {
	GinkgoHelper()
	requirement := s.declare(changes...)
	env.AwaitReady(s.ctx, requirement)
	return requirement
}

// steer gives a behavior to the named pods, or with no names to all.
func (s *scene) steer(behavior kubelet.Behavior, pods ...string) (undo func()) {
	if len(pods) == 0 {
		return s.steerWhere(kubelet.InNamespace(s.Name), behavior)
	}
	return s.steerWhere(kubelet.Named(s.Name, pods...), behavior)
}

func (s *scene) steerWhere(match kubelet.Match, behavior kubelet.Behavior) (undo func()) {
	undo = env.Kubelet.Steer(match, behavior)
	DeferCleanup(undo)
	return undo
}

// eventually waits for a report.
func (s *scene) eventually(report string, matcher types.GomegaMatcher) {
	GinkgoHelper()
	Eventually(s.ctx, s.Report(report)).Should(matcher)
}

// stays waits for a report, and sees that it goes on saying so.
func (s *scene) stays(report string, matcher types.GomegaMatcher) {
	GinkgoHelper()
	s.eventually(report, matcher)
	Consistently(s.ctx, s.Report(report)).Should(matcher)
}

// holds is stays where nothing in the namespace may have been disrupted.
func (s *scene) holds(report string, matcher types.GomegaMatcher) {
	GinkgoHelper()
	s.stays(report, matcher)
	Expect(s.disruptions()).To(BeEmpty())
}

// healed waits until a workload has that many ready pods with the sidecar, and its report says so.
func (s *scene) healed(report string, pods int) {
	GinkgoHelper()
	_, app, _ := strings.Cut(report, "-")
	s.podsEventually(app, HavePods(pods, BeReady(), HaveContainer(Sidecar)))
	s.eventually(report, BeCompliant())
}

func (s *scene) podsEventually(app string, matcher types.GomegaMatcher) {
	GinkgoHelper()
	Eventually(s.ctx, s.Pods(app)).Should(matcher)
}

func (s *scene) pods(app string) []corev1.Pod {
	GinkgoHelper()
	pods, err := s.Pods(app)(s.ctx)
	Expect(err).NotTo(HaveOccurred())
	return pods
}

func (s *scene) healing(report string) v1alpha1.HealingRecord {
	GinkgoHelper()
	live, err := s.Report(report)(s.ctx)
	Expect(err).NotTo(HaveOccurred())
	return live.Status.Healing
}

func (s *scene) deleteReport(name string) {
	GinkgoHelper()
	env.Delete(s.ctx, &v1alpha1.SidecarReport{ObjectMeta: s.Meta(name)})
}

// requests lists what the controller has asked for in this namespace.
func (s *scene) requests() cluster.Requests {
	GinkgoHelper()
	requests, err := env.Requests(s.began)
	Expect(err).NotTo(HaveOccurred())
	return requests.In(s.Name)
}

// disruptions are the controller's accepted writes here, other than to reports and Events and those that wake.
func (s *scene) disruptions() cluster.Requests {
	GinkgoHelper()
	return s.requests().Writes().Succeeded().Where(func(r cluster.Request) bool {
		return r.Resource != "sidecarreports" && r.Resource != "events" && !strings.Contains(string(r.Body), v1alpha1.AnnotationRetryAt)
	})
}

// nextSecond waits until the API's timestamps, which are whole seconds, have moved on.
func (s *scene) nextSecond() {
	now := time.Now().Unix()
	Eventually(s.ctx, func() int64 { return time.Now().Unix() }).Should(BeNumerically(">", now))
}

func (s *scene) describe() string {
	const conditions = `jsonpath={range .items[*]}{.metadata.name}{"\n"}` +
		`{range .status.conditions[*]}  {.type}={.status} {.reason}: {.message}{"\n"}{end}` +
		`{range .status.healing.attempts[*]}  {.startedAt} {.action} {.outcome} {.pods[*].name} {.message}{"\n"}{end}{end}`
	var text strings.Builder
	for _, args := range [][]string{{"sidecarreports", "-o", conditions}, {"pods", "-o", "wide"}} {
		output, _ := env.Kubectl(s.ctx, slices.Concat([]string{"get", "-n", s.Name}, args)...) // An error is in the output too.
		fmt.Fprintf(&text, "\n--- %s\n%s", args[0], output)
	}
	requests, _ := env.Requests(s.began)
	writes := requests.In(s.Name).Writes().Where(func(r cluster.Request) bool { return r.Resource != "events" })
	fmt.Fprintf(&text, "\n--- the controller's last writes here, as of %s\n", time.Now().Format(time.TimeOnly))
	for _, write := range writes[max(0, len(writes)-20):] {
		fmt.Fprintln(&text, write)
	}
	if c := env.Controller; c != nil && !c.Running() {
		fmt.Fprintf(&text, "--- the controller has ended\n%s\n", c.Tail(30))
	}
	return text.String()
}

func annotate(object client.Object, key, value string) {
	meta := metav1.ObjectMeta{Annotations: object.GetAnnotations()}
	metav1.SetMetaDataAnnotation(&meta, key, value)
	object.SetAnnotations(meta.Annotations)
}
