package model

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The kinds that make workloads.
var (
	KindPod                   = schema.GroupKind{Kind: "Pod"}
	KindReplicationController = schema.GroupKind{Kind: "ReplicationController"}
	KindDeployment            = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	KindReplicaSet            = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	KindStatefulSet           = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	KindDaemonSet             = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	KindJob                   = schema.GroupKind{Group: "batch", Kind: "Job"}
	KindCronJob               = schema.GroupKind{Group: "batch", Kind: "CronJob"}
)

// Object is an object of the Kubernetes API.
type Object interface {
	metav1.Object
	runtime.Object
}

// List is a list of such objects.
type List interface {
	metav1.ListInterface
	runtime.Object
}

// Kind describes one kind of owner.
type Kind struct {
	Traits
	New     func() Object
	NewList func() List
	// Reduce gives nil for an owner that is being deleted.
	Reduce func(Object) *Owner
	// Pods returns the owner's pod template and selector. Either may be nil.
	Pods func(Object) (*corev1.PodTemplateSpec, *metav1.LabelSelector)
}

// Traits is how Kubernetes' controller of a kind behaves. All are false for a kind that is not in Kinds.
type Traits struct {
	schema.GroupKind
	// Child is the kind through which it makes pods. It is empty if it makes them itself.
	Child schema.GroupKind
	// Recreates tells that an evicted pod is replaced, and no work is lost.
	Recreates bool
	// Eager kinds replace a pod while it is still terminating, and show a refusal in their status.
	Eager bool
	// Numbered kinds give each pod an ordinal, and its replacement the same name.
	Numbered bool
	// PerNode kinds want a pod on each node.
	PerNode bool
	// Transient kinds come and go, and so have a report only while they violate.
	Transient bool
}

// Kinds has a row for each kind of owner that is watched.
var Kinds = []Kind{
	kind[appsv1.DeploymentList](Traits{GroupKind: KindDeployment, Child: KindReplicaSet, Recreates: true}, NewDeployment,
		func(d *appsv1.Deployment) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return &d.Spec.Template, d.Spec.Selector
		}),
	kind[appsv1.ReplicaSetList](Traits{GroupKind: KindReplicaSet, Recreates: true, Eager: true}, NewReplicaSet,
		func(s *appsv1.ReplicaSet) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return &s.Spec.Template, s.Spec.Selector
		}),
	kind[corev1.ReplicationControllerList](Traits{GroupKind: KindReplicationController, Recreates: true, Eager: true}, NewReplicationController,
		func(c *corev1.ReplicationController) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return c.Spec.Template, &metav1.LabelSelector{MatchLabels: c.Spec.Selector}
		}),
	kind[appsv1.StatefulSetList](Traits{GroupKind: KindStatefulSet, Recreates: true, Numbered: true}, NewStatefulSet,
		func(s *appsv1.StatefulSet) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return &s.Spec.Template, s.Spec.Selector
		}),
	kind[appsv1.DaemonSetList](Traits{GroupKind: KindDaemonSet, Recreates: true, PerNode: true}, NewDaemonSet,
		func(d *appsv1.DaemonSet) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return &d.Spec.Template, d.Spec.Selector
		}),
	kind[batchv1.JobList](Traits{GroupKind: KindJob, Transient: true}, NewJob,
		func(j *batchv1.Job) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return &j.Spec.Template, j.Spec.Selector
		}),
	kind[batchv1.CronJobList](Traits{GroupKind: KindCronJob, Child: KindJob}, NewCronJob,
		func(c *batchv1.CronJob) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
			return &c.Spec.JobTemplate.Spec.Template, nil
		}),
}

// kind makes a row from functions of the kind's own type, of which L is the list.
//
//nolint:forcetypeassert // a row is given only objects of its own kind
func kind[L, O any, PL interface {
	*L
	List
}, PO interface {
	*O
	Object
}](traits Traits, reduce func(PO) *Owner, pods func(PO) (*corev1.PodTemplateSpec, *metav1.LabelSelector)) Kind {
	return Kind{
		Traits:  traits,
		New:     func() Object { return PO(new(O)) },
		NewList: func() List { return PL(new(L)) },
		Reduce:  func(o Object) *Owner { return reduce(o.(PO)) },
		Pods:    func(o Object) (*corev1.PodTemplateSpec, *metav1.LabelSelector) { return pods(o.(PO)) },
	}
}

var foreignKind = &Kind{}

// KindOf returns a kind's row, which is empty for a kind that is not watched.
func KindOf(kind schema.GroupKind) *Kind {
	for i := range Kinds {
		if Kinds[i].GroupKind == kind {
			return &Kinds[i]
		}
	}
	return foreignKind
}

// EmptyOfKind returns an empty pod or owner of pods, or nil for any other kind.
func EmptyOfKind(kind string) Object {
	if kind == KindPod.Kind {
		return &corev1.Pod{}
	}
	for _, row := range Kinds {
		if row.Kind == kind {
			return row.New()
		}
	}
	return nil
}

// IsOwnerKind tells whether a kind is in Kinds.
func IsOwnerKind(kind schema.GroupKind) bool { return KindOf(kind) != foreignKind }

// MakesPods tells whether a kind is one of Kubernetes' own direct owners of pods.
func MakesPods(kind schema.GroupKind) bool { return IsOwnerKind(kind) && KindOf(kind).Child.Empty() }

// Traits returns those of the kind that the reference names.
func (r Ref) Traits() *Traits { return &KindOf(r.GroupKind).Traits }

// Transient tells whether the workload has a report only while it violates.
func (r Ref) Transient() bool { return r.GroupKind == KindPod || r.Traits().Transient }

// Empty returns an object of an owner's type with only its name set.
func (r Ref) Empty() Object {
	object := KindOf(r.GroupKind).New()
	object.SetNamespace(r.Namespace)
	object.SetName(r.Name)
	return object
}
