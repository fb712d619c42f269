// Package dryrun makes one probe, from start to end: it builds the pod that an owner would create next,
// has the API server admit it in a dry run, and says what the pod gained. Package probe decides when.
package dryrun

import (
	"context"
	"errors"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Timeout bounds a probe. It outlasts the 30 s that a webhook may take.
const Timeout = 40 * time.Second

var errSuperseded = errors.New("the owner changed while it was being probed")

// Runner makes probes.
type Runner struct {
	Client       client.Client
	Cache        *cache.Cache
	Requirements func() *model.Requirements
	// Only Run needs the rest.
	Canaries   *Canaries
	Webhooks   *cache.Webhooks
	Services   *cache.Services
	Handshakes *Handshakes

	slowCanary sync.Mutex
	makeCopies sync.Once
	copies     *lru.Cache
	makeSets   sync.Once
	sets       *lru.Cache
}

// Probe is one dry run, and what it showed.
type Probe struct {
	// Sent is the pod before admission, and Admitted the same after it. Each is nil if the probe did not get that far.
	Sent, Admitted *corev1.Pod
	Result         model.ProbeResult
	// Err is the error that ended the dry run, if one did.
	Err error

	runner       *Runner
	requirements *model.Requirements
	request      model.ProbeRequest
	// deployment is the owner, if that is a Deployment. After a reinjection it is as the injector left it.
	deployment *appsv1.Deployment
	// canaries has those that stood in for the pod, by requirement.
	canaries map[string]*canary
	// took is the time of the dry run, without that of any canary.
	took time.Duration
}

// Run makes the controller's probe: it reads the owner, tries its next pod, makes the canaries
// that this calls for, and looks for the cause of each missing sidecar.
func (r *Runner) Run(ctx context.Context, request model.ProbeRequest) model.ProbeResult {
	ctx, cancel := context.WithTimeout(ctx, Timeout) // for the dry run and the canaries together
	defer cancel()
	p := r.probe(ctx, request, func(ctx context.Context, p *Probe) error {
		if request.Owner.Operator {
			return p.admitCopy(ctx)
		}
		owner, err := r.recallOwner(ctx, request)
		if err != nil {
			return err
		}
		return p.tryOwner(ctx, owner)
	})
	p.count(v1alpha1.ProbeDryRun, request.Requirements()...)
	p.followWithCanaries(ctx)
	p.findCauses(ctx)
	if request.Owner.Operator {
		p.tryAnotherCopy(ctx)
		p.discountUnservedCopy()
	}
	return p.Result
}

// Try makes a dry run of an owner's next pod. The cluster need not have the owner, unless the request
// has it sent through its injector first. It makes no canary.
func (r *Runner) Try(ctx context.Context, request model.ProbeRequest, owner cache.Live) *Probe {
	return r.probe(ctx, request, func(ctx context.Context, p *Probe) error { return p.tryOwner(ctx, owner) })
}

// TryInjected is Try for a Deployment that the caller has sent through its injector, with that dry run's error.
func (r *Runner) TryInjected(ctx context.Context, request model.ProbeRequest, deployment *appsv1.Deployment, err error) *Probe {
	return r.probe(ctx, request, func(ctx context.Context, p *Probe) error {
		if err != nil {
			return err
		}
		return p.tryInjected(ctx, deployment)
	})
}

// TryPod is Try for a pod that no template describes. The pod keeps its name if that is free.
func (r *Runner) TryPod(ctx context.Context, request model.ProbeRequest, pod *corev1.Pod) *Probe {
	return r.probe(ctx, request, func(ctx context.Context, p *Probe) error {
		return p.admitUnderFreeName(ctx, func(taken int32) *corev1.Pod { return podAgain(pod, taken > 0) })
	})
}

// probe times a dry run, and turns its error into an outcome.
func (r *Runner) probe(ctx context.Context, request model.ProbeRequest, dryRun func(context.Context, *Probe) error) *Probe {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	p := &Probe{runner: r, requirements: r.Requirements(), request: request, Result: model.ProbeResult{
		Outcome: model.Admitted, Began: time.Now(), Present: model.CurrentImages{}, Lacking: map[string][]string{},
	}}
	p.Err = dryRun(ctx, p)
	p.Result.Ended = time.Now()
	p.took = p.Result.Ended.Sub(p.Result.Began)
	p.fail(p.Err)
	p.hashValues()
	return p
}

// recallOwner reads a ReplicaSet only once for all of its evictions. Its template is all that a probe uses, and the workload is read anew before each.
func (r *Runner) recallOwner(ctx context.Context, request model.ProbeRequest) (cache.Live, error) {
	const remembered = 256
	type template struct {
		uid  types.UID
		hash string
		// generation tells restarts apart, which the hash does not.
		generation int64
	}
	asked := request.Owner
	if request.Purpose != model.ToHeal || asked.GroupKind != model.KindReplicaSet {
		return r.readOwner(ctx, asked)
	}
	r.makeSets.Do(func() { r.sets = lru.New(remembered) })
	key := template{asked.UID, asked.TemplateHash, asked.Generation}
	stored, _ := r.sets.Get(key)
	if live, found := stored.(cache.Live); found {
		return live, nil
	}
	live, err := r.readOwner(ctx, asked)
	if err == nil {
		live.Object.SetManagedFields(nil)
		r.sets.Add(key, live)
	}
	return live, err
}

// readOwner reads an owner from the API server, and fails if it is not the one that the request is about.
func (r *Runner) readOwner(ctx context.Context, asked *model.Owner) (cache.Live, error) {
	live, err := cache.Get(ctx, r.Client, asked.Ref)
	if err == nil && (live.Owner == nil || live.Template == nil || live.Owner.UID != asked.UID || model.HashTemplate(live.Template) != asked.TemplateHash) {
		err = errSuperseded
	}
	return live, err
}

func (p *Probe) tryOwner(ctx context.Context, owner cache.Live) error {
	p.deployment, _ = owner.Object.(*appsv1.Deployment)
	if !p.request.Reinject {
		return p.admitNextPod(ctx, owner)
	}
	p.Result.Carried = p.withOutcome(v1alpha1.TargetDeployment, owner.Owner.Self.Object, cel.Compliant)
	injected := p.deployment.DeepCopy()
	patch := apiclient.Annotate(owner.Owner, v1alpha1.AnnotationReinjectAt, p.Result.Began.UTC().Format(time.RFC3339Nano))
	if err := p.runner.Client.Patch(ctx, injected, patch, client.DryRunAll); err != nil {
		return err
	}
	return p.tryInjected(ctx, injected)
}

func (p *Probe) tryInjected(ctx context.Context, deployment *appsv1.Deployment) error {
	p.deployment = deployment
	owner := cache.Describe(model.KindDeployment, deployment)
	if owner.Owner == nil {
		return errSuperseded
	}
	p.judge(v1alpha1.TargetDeployment, owner.Owner.Self.Object)
	return p.admitNextPod(ctx, owner)
}

func (p *Probe) admitNextPod(ctx context.Context, owner cache.Live) error {
	// Comparing probes differ in what tells replicas apart, so that a value which names the pod, its node or its ReplicaSet shows as one that changes.
	var other int32
	if p.request.Purpose == model.ToCompare && !p.requirements.Reads.Compared.Empty() {
		other = int32(rand.Intn(1000))
	}
	return p.admitUnderFreeName(ctx, func(taken int32) *corev1.Pod {
		return nextPod(owner, p.runner.Cache.Workload(p.request.Workload), other+taken)
	})
}

// admitUnderFreeName builds the pod again for each name that is taken, as a StatefulSet's may be by a pod that has finished.
func (p *Probe) admitUnderFreeName(ctx context.Context, build func(taken int32) *corev1.Pod) (err error) {
	const namesToTry = 3
	for taken := range int32(namesToTry) {
		p.Sent = build(taken)
		err = p.admit(ctx, p.Sent)
		if !apierrors.IsAlreadyExists(err) {
			break
		}
	}
	p.Result.Carried = append(p.Result.Carried, p.withOutcome(v1alpha1.TargetPod, view(p.Sent), cel.Compliant)...)
	return err
}

// admit judges a pod as a dry run returns it.
func (p *Probe) admit(ctx context.Context, pod *corev1.Pod) error {
	admitted, err := Create(ctx, p.runner.Client, pod)
	if err == nil {
		p.Admitted = admitted
		p.judgePod(admitted)
	}
	return err
}

// Create returns a pod as the API server would store it. Our policies let it through.
func Create(ctx context.Context, c client.Client, pod *corev1.Pod) (*corev1.Pod, error) {
	admitted := pod.DeepCopy()
	metav1.SetMetaDataAnnotation(&admitted.ObjectMeta, v1alpha1.AnnotationProbe, "true")
	if err := c.Create(ctx, admitted, client.DryRunAll); err != nil {
		return nil, withoutRandomName(err, pod.GenerateName)
	}
	delete(admitted.Annotations, v1alpha1.AnnotationProbe)
	return admitted, nil
}
