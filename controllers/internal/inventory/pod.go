package inventory

import (
	"sync/atomic"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/cel"
)

// Shape is what a verdict reads of a pod, a template or a Deployment. Replicas
// that look alike share one, and so are evaluated once.
type Shape struct {
	cel.Object
	// Memo belongs to package assess.
	Memo atomic.Pointer[Memo]
}

// Memo holds the verdicts on a shape, and what they were made under.
type Memo struct {
	Catalog   uint64
	Namespace *Namespace
	// Verdicts leaves out the requirements that are not requested.
	Verdicts []NamedVerdict
}

// NamedVerdict is a verdict with its requirement's name.
type NamedVerdict struct {
	Requirement string
	cel.Verdict
}

// sharing returns like where that says the same, else s with as much of like's memory as can serve.
func (s *Shape) sharing(like *Shape) *Shape {
	switch {
	case s == nil || like == nil:
		return s
	case s == like || s.Equal(like.Object):
		return like
	}
	return &Shape{Object: s.Sharing(like.Object)}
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
	Shape      *Shape

	Created Instant
	// Started is zero until a kubelet has taken the pod.
	Started    Instant
	ReadySince Instant

	Ready, Pending, Terminating bool
}

// NewPod reduces a pod. A finished one gives nil: it is neither judged nor healed.
func NewPod(pod *corev1.Pod) *Pod {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return nil
	}
	p := &Pod{
		Name:        pod.Name,
		UID:         pod.UID,
		Node:        unique.Make(pod.Spec.NodeName).Value(),
		Controller:  ControllerOf(pod),
		Shape:       &Shape{Object: cel.NewObject(&pod.ObjectMeta, &pod.Spec)},
		Created:     Instant(pod.CreationTimestamp.Unix()),
		Pending:     pod.Status.Phase == corev1.PodPending,
		Terminating: pod.DeletionTimestamp != nil,
	}
	if pod.Status.StartTime != nil {
		p.Started = Instant(pod.Status.StartTime.Unix())
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue {
			p.Ready, p.ReadySince = true, Instant(c.LastTransitionTime.Unix())
		}
	}
	return p
}

// share makes a pod that is not yet stored use the memory of a sibling, or of its own former self.
func (p *Pod) share(like *Pod) {
	p.Shape = p.Shape.sharing(like.Shape)
	if p.Controller != nil && like.Controller != nil && *p.Controller == *like.Controller {
		p.Controller = like.Controller
	}
}

// podReducer shares memory among siblings while a list is still arriving, which is when memory peaks.
// It serves one list, or it would keep pods that are long gone.
type podReducer struct{ recent map[types.UID]*Pod }

func (r *podReducer) reduce(pod *corev1.Pod) *Pod {
	// Lists come in name order, so siblings are close together.
	const remembered = 1024
	p := NewPod(pod)
	if p == nil || p.Controller == nil {
		return p
	}
	if like := r.recent[p.Controller.UID]; like != nil {
		p.share(like)
		return p
	}
	if r.recent == nil || len(r.recent) >= remembered {
		r.recent = map[types.UID]*Pod{}
	}
	r.recent[p.Controller.UID] = new(*p)
	return p
}
