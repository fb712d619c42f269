package injector_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/diagnose"
	"github.com/sidecarguard/sidecarguard/controllers/injector"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	guard    = "guard"
	interval = time.Minute
	tick     = 100 * time.Millisecond
)

// answer is what a probe meets.
type answer int

const (
	served answer = iota
	bare
	notMatched
	failed
	forbidden
)

// world is a Health with workloads, an injector that the test steers, and the part of the prober that makes what is due.
type world struct {
	*injector.Health
	Gomega
	now         time.Time
	requirement *model.Requirement
	sightings   map[string]injector.Sighting
	// answer decides each probe as it begins, and takes how long it lasts.
	answer func(workload string) answer
	takes  func(answer) time.Duration
	// probed has the workload of each probe so far.
	probed  []string
	flights []flight
	// observed, if set, is called after each result, and with none after each tick.
	observed func(flight)
}

type flight struct {
	request model.ProbeRequest
	result  model.ProbeResult
	hung    bool
}

func always(a answer) func(string) answer { return func(string) answer { return a } }

// allBut serves every workload except these.
func allBut(names ...string) func(string) answer {
	return func(name string) answer { return map[bool]answer{true: bare}[slices.Contains(names, name)] }
}

// only serves just this workload.
func only(one string, others answer) func(string) answer {
	return func(name string) answer { return map[bool]answer{false: others}[name == one] }
}

func byChance(share float64, random *rand.Rand) func(string) answer {
	return func(string) answer { return map[bool]answer{true: bare}[random.Float64() < share] }
}

// inTurn gives the answers one after the other, and then the last for ever. + is served and - is bare.
func inTurn(signs string) func(string) answer {
	return func(string) answer {
		a := map[byte]answer{'-': bare}[signs[0]]
		if len(signs) > 1 {
			signs = signs[1:]
		}
		return a
	}
}

// newWorld has workloads named 0 to n-1, each in a namespace of that name, whose pods got the sidecar an hour ago. No check has begun.
func newWorld(t *testing.T, kind v1alpha1.Probe, n int) *world {
	t.Helper()
	all := model.CompileRequirements([]*v1alpha1.SidecarRequirement{{ObjectMeta: metav1.ObjectMeta{Name: guard, Generation: 1}, Spec: v1alpha1.SidecarRequirementSpec{
		Annotation: &v1alpha1.AnnotationOptIn{Key: "inject"}, RequiredContainer: v1alpha1.RequiredContainer{Name: "sidecar"},
		Injector: v1alpha1.Injector{Probe: kind, WebhookConfiguration: "injector"},
	}}}, cel.Scope{}, nil)
	w := &world{
		Health: injector.NewHealth(guard), Gomega: NewWithT(t), requirement: all.Get(guard), now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC),
		sightings: map[string]injector.Sighting{}, answer: always(served), takes: func(answer) time.Duration { return 10 * time.Millisecond },
	}
	for i := range n {
		w.add(fmt.Sprint(i), func(s *injector.Sighting) { s.Served = w.pod(-time.Hour) })
	}
	return w
}

// atRest is a world whose checks have run for a while. Its probes count from now.
func atRest(t *testing.T, n int) *world {
	t.Helper()
	w := newWorld(t, v1alpha1.ProbeDryRun, n)
	w.webhooks(selecting("injector", nil))
	w.Watch(w.requirement, w.now)
	w.pass(interval + 10*time.Second)
	w.probed = nil
	return w
}

func ref(name string) model.Ref { return model.Ref{Namespace: name, Name: name} }

func namespace(name string, labels ...string) *model.Namespace {
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelMetadataName: name}}
	for _, key := range labels {
		meta.Labels[key] = "true"
	}
	return model.NewNamespace(&corev1.Namespace{ObjectMeta: meta})
}

func (w *world) pod(age time.Duration) *model.Pod {
	return &model.Pod{Created: model.Instant(w.now.Add(age).Unix()), View: &model.PodView{}}
}

func (w *world) add(name string, change func(*injector.Sighting)) {
	owner := &model.Owner{UID: types.UID(name), Template: &model.PodView{}, TemplateHash: "1"}
	w.sightings[name] = injector.Sighting{Requirement: guard, Next: model.ProbeRequest{Workload: ref(name), Owner: owner, Namespace: namespace(name), Wants: []string{guard}}}
	w.change(name, change)
}

func (w *world) change(name string, change func(*injector.Sighting)) {
	s := w.sightings[name]
	change(&s)
	w.sightings[name] = s
	w.See(ref(name), s, w.now)
}

func (w *world) remove(name string) {
	delete(w.sightings, name)
	w.See(ref(name), injector.Sighting{}, w.now)
}

// getsPod gives a workload a new pod with the sidecar.
func (w *world) getsPod(name string) {
	w.change(name, func(s *injector.Sighting) {
		s.Served = w.pod(0)
		s.Injected = s.Served.Created
	})
}

func selecting(name string, namespaces *metav1.LabelSelector) *registrationv1.MutatingWebhookConfiguration {
	return &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: []registrationv1.MutatingWebhook{{
		Name: name, NamespaceSelector: namespaces, Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create},
			Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}},
	}}}
}

func labelled(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
}

func (w *world) webhooks(all ...*registrationv1.MutatingWebhookConfiguration) {
	w.Route(diagnose.NewRouter(w.requirement.Spec(), all), w.now)
}

// narrow leaves the injector's webhook with just workload 0, and has it checked.
func (w *world) narrow(others ...*registrationv1.MutatingWebhookConfiguration) {
	w.webhooks(append(others, selecting("injector", labelled(corev1.LabelMetadataName, "0")))...)
	w.Changed(w.now)
	w.answer = only("0", notMatched)
}

// own begins a probe that a workload has asked for.
func (w *world) own(name string) { w.launch(w.sightings[name].Next) }

func (w *world) launch(request model.ProbeRequest) {
	a := w.answer(request.Workload.Name)
	r := model.ProbeResult{Outcome: model.Admitted, Began: w.now, Ended: w.now.Add(w.takes(a)), Canary: w.requirement.Spec().Injector.Probe == v1alpha1.ProbeCanary}
	switch a {
	case served:
		r.Present = model.CurrentImages{guard: nil}
	case bare, notMatched:
		r.Lacking = map[string][]string{guard: nil}
		cause := map[answer]v1alpha1.Cause{bare: v1alpha1.CauseSkipped, notMatched: v1alpha1.CauseNotMatched}[a]
		r.Causes = map[string]model.Diagnosis{guard: {Cause: cause, Message: request.Workload.Name}}
	case failed:
		r.Outcome = model.Failed
	case forbidden:
		r.Outcome = model.Forbidden
	}
	w.probed, w.flights = append(w.probed, request.Workload.Name), append(w.flights, flight{request: request, result: r})
	slices.SortStableFunc(w.flights, func(a, b flight) int { return a.result.Ended.Compare(b.result.Ended) })
}

func (w *world) launchDue() {
	for _, request := range w.Due(false, w.now) {
		w.launch(request)
	}
}

// until lets time pass, and returns how long it took for a test to hold. That is just over the limit if it never did.
func (w *world) until(limit time.Duration, holds func(model.Injector) bool) time.Duration {
	start := w.now
	for next := start; !next.After(start.Add(limit)); next = next.Add(tick) {
		for len(w.flights) > 0 && !w.flights[0].result.Ended.After(next) {
			f := w.flights[0]
			w.now, w.flights = f.result.Ended, w.flights[1:]
			w.Observe(f.request, f.result, w.now)
			w.launchDue()
			if w.observed != nil {
				w.observed(f)
			}
		}
		w.now = next
		for i := range w.flights {
			if f := &w.flights[i]; !f.hung && w.now.Sub(f.result.Began) > w.Patience() {
				f.hung = true
				w.Hangs(f.request, f.result.Began, w.now)
			}
		}
		if w.launchDue(); w.observed != nil {
			w.observed(flight{})
		}
		if holds(w.status()) {
			return w.now.Sub(start)
		}
	}
	return limit + tick
}

func (w *world) pass(d time.Duration) model.Injector {
	w.until(d, func(model.Injector) bool { return false })
	return w.status()
}

func (w *world) status() model.Injector { return w.Status(w.now) }

func (w *world) skipped() (names []string) {
	for workload := range w.Skipped() {
		names = append(names, workload.Name)
	}
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	return names
}

func isGreen(i model.Injector) bool {
	return i.Injecting && !i.Intermittent && !i.Unexplained && i.Skipped == 0
}

func isDown(i model.Injector) bool         { return i.NotInjecting }
func isIntermittent(i model.Injector) bool { return i.Intermittent }
func skipping(n int) func(model.Injector) bool {
	return func(i model.Injector) bool { return i.Injecting && !i.Intermittent && i.Skipped == n }
}
