package model

import (
	"cmp"
	"sync/atomic"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// PodView is what a verdict reads of a pod, a template or a Deployment. Replicas
// that look alike share one, and so are evaluated once.
type PodView struct {
	cel.Object
	// Hashes is set on pods, and on a Deployment itself.
	Hashes Hashes
	// Cached belongs to package compliance.
	Cached atomic.Pointer[VerdictCache]
}

// VerdictCache holds the verdicts on a view, and what they were made under.
type VerdictCache struct {
	Requirements uint64
	Namespace    *Namespace
	// Verdicts leaves out the requirements that are not requested.
	Verdicts []NamedVerdict
}

// NamedVerdict is a verdict with its requirement's name.
type NamedVerdict struct {
	Requirement string
	cel.Verdict
}

// Sharing returns like if the two are equal, and otherwise a copy of v that shares what memory it can with like.
func (v *PodView) Sharing(like *PodView) *PodView {
	switch {
	case v == nil || like == nil:
		return v
	case v == like || v.Hashes == like.Hashes && v.Equal(like.Object):
		return like
	}
	return &PodView{Object: v.Object.Sharing(like.Object), Hashes: v.Hashes}
}

// Instant is a time in whole seconds, as the API keeps it, in a third of time.Time's space.
type Instant int64

// Time converts the instant.
func (i Instant) Time() time.Time { return time.Unix(int64(i), 0) }

// Pod is what is kept of a pod that has not finished. It is immutable once stored.
type Pod struct {
	Name       string
	UID        types.UID
	Node       string
	Controller *Controller
	View       *PodView

	Created Instant
	// Started is zero until a kubelet has taken the pod.
	Started    Instant
	ReadySince Instant
	// SeenReady is when the cache saw it become ready, by the controller's clock. It is zero if it was so from the start.
	SeenReady Instant
	// EndsBy is when the grace period of a terminating pod is over.
	EndsBy Instant

	// Restarts counts those of all its containers.
	Restarts int32

	Ready, Pending, Terminating bool
	// Lasting tells that it is not meant to finish.
	Lasting bool
	// Halted tells that a container is down although the pod is ready, as can be without a readiness probe.
	Halted bool
	// Runs tells that its application does, ready or not.
	Runs bool

	startup unique.Handle[Startup]
}

// Reference names this incarnation of the pod.
func (p *Pod) Reference() v1alpha1.PodReference {
	return v1alpha1.PodReference{Name: p.Name, UID: p.UID}
}

// CreatedBy is when the pod had surely been created: the API keeps whole seconds.
func (p *Pod) CreatedBy() time.Time { return (p.Created + 1).Time() }

// IsFromRestart tells whether the pod is of the template that an attempt's restart made.
func (p *Pod) IsFromRestart(attempt *v1alpha1.HealingAttempt) bool {
	return p.View.Annotations.Get(AnnotationRestartedAt) == Stamp(attempt)
}

// StandsAlone tells whether no controller would create the pod again. Such a pod is a workload of its own.
func (p *Pod) StandsAlone() bool {
	return p.Controller == nil || !MakesPods(p.Controller.GroupKind) && !p.Operated()
}

// HasFinished tells whether a pod has ended for good.
func HasFinished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// IsLasting tells that a pod is not meant to finish.
func IsLasting(pod *corev1.Pod) bool {
	return cmp.Or(pod.Spec.RestartPolicy, corev1.RestartPolicyAlways) == corev1.RestartPolicyAlways
}

// NewPod reduces a pod. A finished one gives nil: it is neither judged nor healed.
func NewPod(pod *corev1.Pod) *Pod {
	if HasFinished(pod) {
		return nil
	}
	p := &Pod{
		Name:        pod.Name,
		UID:         pod.UID,
		Node:        unique.Make(pod.Spec.NodeName).Value(),
		Controller:  ControllerOf(pod),
		View:        &PodView{Object: cel.NewObject(&pod.ObjectMeta, &pod.Spec)},
		Created:     Instant(pod.CreationTimestamp.Unix()),
		Pending:     pod.Status.Phase == corev1.PodPending,
		Terminating: pod.DeletionTimestamp != nil,
		Lasting:     IsLasting(pod),
	}
	if p.Terminating {
		p.EndsBy = Instant(pod.DeletionTimestamp.Unix())
	}
	if pod.Status.StartTime != nil {
		p.Started = Instant(pod.Status.StartTime.Unix())
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			p.Ready, p.ReadySince = true, Instant(c.LastTransitionTime.Unix())
		}
	}
	p.readContainers(pod)
	return p
}

// Steady tells that the pod is ready, and that all its containers are up.
func (p *Pod) Steady() bool { return p.Ready && !p.Halted }

// Follow makes a pod that is not yet stored the next version of an old one.
func (p *Pod) Follow(old *Pod, now time.Time) {
	p.Share(old)
	if p.SeenReady = old.SeenReady; p.ReadySince != old.ReadySince {
		p.SeenReady = Instant(now.Unix())
	}
}

// Share makes a pod that is not yet stored use the memory of another replica, or of its own earlier version.
func (p *Pod) Share(like *Pod) {
	p.View = p.View.Sharing(like.View)
	if p.Controller != nil && like.Controller != nil && *p.Controller == *like.Controller {
		p.Controller = like.Controller
	}
}
