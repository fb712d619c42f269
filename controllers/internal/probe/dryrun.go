// Package probe finds out what a workload's next pod would look like, at a
// cost that does not grow with the damage.
package probe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/internal/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/internal/cache"
	"github.com/sidecarguard/sidecarguard/controllers/internal/compliance"
	"github.com/sidecarguard/sidecarguard/controllers/internal/metrics"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

const (
	// probeTimeout outlasts the 30 s that a webhook may take.
	probeTimeout = 40 * time.Second
	// A bare dry run that took this long has met a webhook that hangs. A canary
	// then ties up one of the few workers of Kubernetes' ReplicaSet controller, so
	// only one is made at a time. The webhook that hangs may not be the injector.
	hangingAfter = 3 * time.Second
)

var errSuperseded = errors.New("the owner changed while it was being probed")

// Runner makes probes.
type Runner struct {
	Client       client.Client
	Requirements func() *model.Requirements
	Canaries     *Canaries
	Services     *cache.Services

	slowCanary sync.Mutex
}

// Run makes one probe and waits for its result.
func (r *Runner) Run(ctx context.Context, q model.ProbeRequest) model.ProbeResult {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	c := r.Requirements()
	e := model.ProbeResult{Outcome: model.Admitted, Began: time.Now(), Present: model.CurrentImages{}, Lacking: map[string][]string{}}
	template, err := r.dryRun(ctx, c, q, &e)
	e.Ended = time.Now()
	fail(&e, q, err)
	for _, name := range q.Requirements() {
		count(name, v1alpha1.ProbeDryRun, e)
		if e.Outcome == model.Forbidden && r.Services.Down(c.Get(name)) {
			e.Down = append(e.Down, name)
		}
	}
	if e.Outcome != model.Admitted {
		return e
	}
	if e.Ended.Sub(e.Began) > hangingAfter {
		if !r.slowCanary.TryLock() {
			return e
		}
		defer r.slowCanary.Unlock()
	}
	for _, name := range slices.Sorted(maps.Keys(e.Lacking)) {
		if requirement := c.Get(name); requirement.Spec().Injector.Probe == v1alpha1.ProbeCanary && e.Outcome == model.Admitted {
			r.canary(ctx, requirement, q, template, &e)
		}
	}
	return e
}

func (r *Runner) dryRun(ctx context.Context, c *model.Requirements, q model.ProbeRequest, e *model.ProbeResult) (*corev1.PodTemplateSpec, error) {
	live, err := cache.Get(ctx, r.Client, q.Owner.Ref)
	if err != nil {
		return nil, err
	}
	if live.Owner == nil || live.Template == nil || live.Owner.UID != q.Owner.UID || model.HashTemplate(live.Template) != q.Owner.TemplateHash {
		return nil, errSuperseded
	}
	if q.Reinject {
		if err := r.Client.Patch(ctx, live.Object, apiclient.Annotate(live.Owner, v1alpha1.AnnotationReinjectAt, e.Began.UTC().Format(time.RFC3339Nano)), client.DryRunAll); err != nil {
			return nil, err
		}
		if live = cache.Describe(q.Owner.GroupKind, live.Object); live.Owner == nil {
			return nil, errSuperseded
		}
		judge(e, c, v1alpha1.TargetDeployment, live.Owner.Self.Object, q.Namespace)
	}
	pod := nextPod(live)
	if err := r.Client.Create(ctx, pod, client.DryRunAll); err != nil {
		// The name is random, and would make every quote of this refusal a new message.
		return nil, renamed{err, pod.Name}
	}
	delete(pod.Annotations, v1alpha1.AnnotationProbe)
	result := cel.NewObject(&pod.ObjectMeta, &pod.Spec)
	e.Containers = maps.Collect(result.Images())
	judge(e, c, v1alpha1.TargetPod, result, q.Namespace)
	return live.Template, nil
}

func (r *Runner) canary(ctx context.Context, requirement *model.Requirement, q model.ProbeRequest, template *corev1.PodTemplateSpec, e *model.ProbeResult) {
	name := requirement.Name
	containers, seen, err := r.Canaries.ask(ctx, requirement, q, template)
	if err != nil {
		fail(e, q, err)
		count(name, v1alpha1.ProbeCanary, *e)
		return
	}
	sidecars := model.Images{}
	for _, container := range e.Lacking[name] {
		if image, ok := containers[container]; ok {
			sidecars[container] = image
		}
	}
	if len(sidecars) == len(e.Lacking[name]) {
		e.Present[name], e.Ended = sidecars, seen
		delete(e.Lacking, name)
		// The injector may add more than the required names, and a replacement would get those too.
		for container, image := range containers {
			if _, known := e.Containers[container]; !known && container != canaryContainer {
				e.Containers[container] = image
			}
		}
	}
	count(name, v1alpha1.ProbeCanary, *e)
}

// nextPod is the pod that the owner would create. It has a short name of its
// own, which Dapr needs, and no owner reference, for which Linkerd would record Events.
func nextPod(live cache.Live) *corev1.Pod {
	template := live.Template.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: live.Owner.Namespace, Name: probeName + "-" + rand.String(5),
			Labels: template.Labels, Annotations: template.Annotations, Finalizers: template.Finalizers,
		},
		Spec: template.Spec,
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationProbe, "true")
	if set, ok := live.Object.(*appsv1.StatefulSet); ok {
		for _, claim := range set.Spec.VolumeClaimTemplates {
			pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name }), corev1.Volume{
				Name: claim.Name,
				VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{
					ClaimName: fmt.Sprintf("%s-%s-%d", claim.Name, set.Name, live.Owner.Rollout.FirstOrdinal),
				}},
			})
		}
	}
	return pod
}

const probeName = "sidecarguard-probe"

type renamed struct {
	error
	name string
}

func (r renamed) Error() string { return strings.ReplaceAll(r.error.Error(), r.name, probeName) }
func (r renamed) Unwrap() error { return r.error }

func judge(e *model.ProbeResult, c *model.Requirements, target v1alpha1.Target, object cel.Object, space *model.Namespace) {
	for _, v := range compliance.Judge(c, target, object, &space.Namespace) {
		switch v.Outcome {
		case cel.Compliant:
			e.Present[v.Requirement] = model.ImagesOf(object, v.Required)
		case cel.Violation:
			e.Lacking[v.Requirement] = v.Missing
		default:
		}
	}
}

// fail turns an error into an answer.
func fail(e *model.ProbeResult, q model.ProbeRequest, err error) {
	if err == nil {
		return
	}
	e.Detail, e.Present = err.Error(), nil
	switch {
	case apiclient.Denied(err):
		e.Outcome = model.Forbidden
	case strings.Contains(e.Detail, "failed calling webhook"):
		// A webhook that fails closed. There is no telling whose it is.
		e.Outcome, e.Lacking = model.Outage, map[string][]string{}
		for _, name := range q.Requirements() {
			e.Lacking[name] = nil
		}
		return
	case errors.As(err, new(canaryRefusedError)), apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err),
		strings.Contains(e.Detail, "denied the request"):
		e.Outcome = model.Refused
	default:
		e.Outcome = model.Failed
	}
	e.Lacking = nil
}

func count(requirement string, kind v1alpha1.Probe, e model.ProbeResult) {
	result := "error"
	switch {
	case e.Has(requirement):
		result = "injected"
	case e.Outcome == model.Admitted || e.Outcome == model.Outage:
		result = "bare"
	case e.Outcome == model.Refused:
		result = "refused"
	case e.Outcome == model.Forbidden:
		result = "forbidden"
	}
	metrics.Probes.WithLabelValues(requirement, string(kind), result).Inc()
}
