package probe

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/metrics"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

const (
	// probeTimeout outlasts the 30 s that a webhook may take.
	probeTimeout = 40 * time.Second
	// A dry run that took this long has met a webhook that hangs. A canary then
	// ties up one of the few workers of Kubernetes' ReplicaSet controller, so
	// only one is made at a time. The webhook that hangs may not be the injector.
	hangingAfter = 3 * time.Second
)

var errSuperseded = errors.New("the owner changed while it was being probed")

// Runner makes probes.
type Runner struct {
	Client       client.Client
	Cache        *cache.Cache
	Requirements func() *model.Requirements
	// The rest come together or not at all. Without them, no canary is made and results have no causes.
	Canaries   *Canaries
	Webhooks   *cache.Webhooks
	Services   *cache.Services
	Handshakes *Handshakes

	slowCanary sync.Mutex
	makeCopies sync.Once
	copies     *lru.Cache
}

// run is one probe.
type run struct {
	*Runner
	requirements *model.Requirements
	request      model.ProbeRequest
	result       model.ProbeResult
	owner        cache.Live
	// pod is the owner's next pod before admission.
	pod *corev1.Pod
}

// Run makes one probe and waits for its result.
func (r *Runner) Run(ctx context.Context, request model.ProbeRequest) model.ProbeResult {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	p := &run{Runner: r, requirements: r.Requirements(), request: request, result: model.ProbeResult{
		Outcome: model.Admitted, Began: time.Now(), Present: model.CurrentImages{}, Lacking: map[string][]string{},
	}}
	err := p.dryRun(ctx)
	p.result.Ended = time.Now()
	p.fail(err)
	p.count(v1alpha1.ProbeDryRun, request.Requirements()...)
	took := p.result.Ended.Sub(p.result.Began)
	p.followUp(ctx, err, took)
	if request.Owner.Operator {
		p.doubtCopy(err)
	}
	if r.Webhooks != nil {
		p.findCauses(ctx, took)
	}
	return p.result
}

// followUp makes the canaries that a dry run calls for, which ended in err.
func (p *run) followUp(ctx context.Context, err error, took time.Duration) {
	canaries := p.canariesAfter(err)
	if len(canaries) == 0 {
		return
	}
	if took > hangingAfter {
		if !p.slowCanary.TryLock() {
			return
		}
		defer p.slowCanary.Unlock()
	}
	p.result.Canary = true
	p.useCanaries(ctx, canaries, err)
	p.count(v1alpha1.ProbeCanary, canaries...)
}

func (p *run) dryRun(ctx context.Context) error {
	if p.request.Owner.Operator {
		return p.dryRunCopy(ctx)
	}
	owner, err := p.readOwner(ctx)
	if p.owner = owner; err != nil {
		return err
	}
	// A StatefulSet's pod needs a name that is free, also of pods that have finished.
	const namesToTry = 3
	for skip := range int32(namesToTry) {
		p.pod = nextPod(owner, p.Cache.Workload(p.request.Workload), skip)
		if err = p.admit(ctx, p.pod); !apierrors.IsAlreadyExists(err) {
			break
		}
	}
	p.result.Carried = append(p.result.Carried, p.withOutcome(v1alpha1.TargetPod, view(p.pod), cel.Compliant)...)
	return err
}

// readOwner returns the owner as it is now or, where the request says so, as it would be after another injection.
func (p *run) readOwner(ctx context.Context) (cache.Live, error) {
	asked := p.request.Owner
	live, err := cache.Get(ctx, p.Client, asked.Ref)
	switch {
	case err != nil:
		return live, err
	case live.Owner == nil || live.Template == nil || live.Owner.UID != asked.UID || model.HashTemplate(live.Template) != asked.TemplateHash:
		return live, errSuperseded
	case !p.request.Reinject:
		return live, nil
	}
	p.result.Carried = p.withOutcome(v1alpha1.TargetDeployment, live.Owner.Self.Object, cel.Compliant)
	patch := apiclient.Annotate(live.Owner, v1alpha1.AnnotationReinjectAt, p.result.Began.UTC().Format(time.RFC3339Nano))
	if err := p.Client.Patch(ctx, live.Object, patch, client.DryRunAll); err != nil {
		return live, err
	}
	if live = cache.Describe(asked.GroupKind, live.Object); live.Owner == nil {
		return live, errSuperseded
	}
	p.judge(v1alpha1.TargetDeployment, live.Owner.Self.Object)
	return live, nil
}

// admit judges a pod as a dry run returns it.
func (p *run) admit(ctx context.Context, pod *corev1.Pod) error {
	admitted, err := dryRun(ctx, p.Client, pod)
	if err == nil {
		p.judgePod(admitted)
	}
	return err
}

// dryRun returns a pod as the API server would store it.
func dryRun(ctx context.Context, c client.Client, pod *corev1.Pod) (*corev1.Pod, error) {
	admitted := pod.DeepCopy()
	metav1.SetMetaDataAnnotation(&admitted.ObjectMeta, v1alpha1.AnnotationProbe, "true")
	if err := c.Create(ctx, admitted, client.DryRunAll); err != nil {
		return nil, withoutRandomName(err, pod.GenerateName)
	}
	delete(admitted.Annotations, v1alpha1.AnnotationProbe)
	return admitted, nil
}

func view(pod *corev1.Pod) cel.Object {
	spec := pod.Spec
	// Admission fills this in before any policy sees the pod.
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, "default")
	return cel.NewObject(&pod.ObjectMeta, &spec)
}

func (p *run) judgePod(pod *corev1.Pod) {
	object := view(pod)
	p.result.Containers, p.result.Placement = maps.Collect(object.Images()), model.PlacementOf(&pod.Spec)
	p.judge(v1alpha1.TargetPod, object)
}

func (p *run) judge(target v1alpha1.Target, object cel.Object) {
	for _, v := range compliance.Judge(p.requirements, target, object, &p.request.Namespace.Namespace) {
		delete(p.result.Present, v.Requirement)
		delete(p.result.Lacking, v.Requirement)
		p.result.Tolerated = slices.DeleteFunc(p.result.Tolerated, func(name string) bool { return name == v.Requirement })
		switch v.Outcome {
		case cel.Compliant:
			p.result.Present[v.Requirement] = model.ImagesOf(object, v.Required)
		case cel.Violation:
			p.result.Lacking[v.Requirement] = v.Missing
			if p.requirements.Tolerates(p.requirements.Get(v.Requirement), object, object.Labels, &p.request.Namespace.Namespace) {
				p.result.Tolerated = append(p.result.Tolerated, v.Requirement)
			}
		default:
		}
	}
}

// withOutcome names the requirements under which an object has that outcome.
func (p *run) withOutcome(target v1alpha1.Target, object cel.Object, outcome cel.Outcome) (names []string) {
	for _, v := range compliance.Judge(p.requirements, target, object, &p.request.Namespace.Namespace) {
		if v.Outcome == outcome {
			names = append(names, v.Requirement)
		}
	}
	return names
}

// fail turns an error into an outcome.
func (p *run) fail(err error) {
	if err == nil {
		return
	}
	r := &p.result
	r.Detail, r.ByRule = err.Error(), apiclient.RefusedByRule(err)
	switch {
	case apiclient.Denied(err):
		r.Outcome = model.Forbidden
	case apiclient.WebhookUnreachable(err):
		r.Outcome = model.Outage
	case apiclient.Refused(err), errors.As(err, new(canaryRefusedError)):
		r.Outcome = model.Refused
	default:
		r.Outcome = model.Failed
	}
	if !r.ByRule { // else what a reinjection showed stands, and canaries add to it
		clear(r.Present)
		clear(r.Lacking)
	}
	if r.Outcome == model.Outage { // there is no telling whose webhook it is
		for _, name := range p.request.Requirements() {
			r.Lacking[name] = nil
		}
	}
}

func (p *run) count(kind v1alpha1.Probe, requirements ...string) {
	for _, name := range requirements {
		result := "error"
		switch outcome := p.result.Outcome; {
		case outcome == model.Refused:
			result = "refused"
		case p.result.Has(name):
			result = "injected"
		case outcome == model.Admitted || outcome == model.Outage:
			result = "bare"
		case outcome == model.Forbidden:
			result = "forbidden"
		}
		metrics.Probes.WithLabelValues(name, string(kind), result).Inc()
	}
}
