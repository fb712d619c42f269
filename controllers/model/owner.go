package model

import (
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// AnnotationRestartedAt is what `kubectl rollout restart` sets on a template.
const AnnotationRestartedAt = "kubectl.kubernetes.io/restartedAt"

// LabelTemplateGeneration is on a DaemonSet's pods; unlike their hash, it can be compared without a ControllerRevision.
const LabelTemplateGeneration = "pod-template-generation"

// Owner is what is kept of a Deployment, ReplicaSet, ReplicationController,
// StatefulSet, DaemonSet, Job or CronJob. It is immutable once stored.
type Owner struct {
	Ref
	UID             types.UID
	ResourceVersion string
	Generation      int64
	Created         Instant
	Parent          *Controller

	// Template is the pod before admission. It is nil for a Job, or a Deployment's ReplicaSet, that wants no pods.
	Template *PodView
	// TemplateHash is the same across restarts.
	TemplateHash string
	// semanticHash is the same for a Deployment and its current ReplicaSet. Other owners have none.
	semanticHash string
	Nodes        NodeChoice
	LocalVolumes []LocalVolume
	// Self is what requirements with target Deployment judge: a Deployment's own metadata, and its template's spec.
	Self *PodView
	// Refusal is why a ReplicaSet or ReplicationController last failed to create a pod.
	Refusal Refusal
	// Rollout is nil for kinds that do not roll.
	Rollout *Rollout
	Orders

	Replicas        int32
	MinReadySeconds int32
	// ParentWants is how many pods an Argo Rollout wants of all its ReplicaSets together, or zero.
	ParentWants int32
	// Observed tells whether its status.observedGeneration has reached this generation.
	Observed bool
	// Operator tells that the owner is known only through its pods. Its Template is its newest pod, sidecars and all.
	Operator bool
}

// Rollout is how a Deployment, StatefulSet or DaemonSet replaces its pods.
type Rollout struct {
	Paused, OnDelete bool

	// MinAvailable is how many pods a rollout keeps available.
	MinAvailable int32
	Deadline     time.Duration

	// Ordered StatefulSets create a pod only while all lower ones are ready.
	Ordered                 bool
	FirstOrdinal, Partition int32
	// OldBelow is the ordinal below which a StatefulSet recreates pods from its old revision.
	OldBelow int32
	// Revision is the label value of a StatefulSet's or DaemonSet's up-to-date pods.
	Revision string
	// Behind tells whether a StatefulSet or DaemonSet counts pods of another revision.
	Behind bool

	// Surges tells whether a DaemonSet starts a node's new pod beside the old one.
	Surges      bool
	Tolerations []corev1.Toleration
}

// RestartedAt is the template's restart annotation.
func (o *Owner) RestartedAt() string {
	if o.Template == nil {
		return ""
	}
	return o.Template.Annotations.Get(AnnotationRestartedAt)
}

// SameTemplate tells whether both make the same pods, restarts aside.
func (o *Owner) SameTemplate(other *Owner) bool {
	return o.TemplateHash == other.TemplateHash || o.semanticHash != "" && o.semanticHash == other.semanticHash
}

// OrdinalOf is the place of a StatefulSet's pod, counted from 0, or -1.
func (o *Owner) OrdinalOf(pod *Pod) int32 {
	n, err := strconv.ParseInt(strings.TrimPrefix(pod.Name, o.Name+"-"), 10, 32)
	if err != nil {
		return -1
	}
	return int32(n) - o.Rollout.FirstOrdinal
}

// APIVersion is the owner's apiVersion.
func (o *Owner) APIVersion() string { return o.WithVersion("v1").GroupVersion().String() }

// Workload names the workload that the owner belongs to.
func (o *Owner) Workload() Ref { return WorkloadOf(o.Ref, o.Parent) }

func (o *Owner) underDeployment() bool {
	return o.GroupKind == KindReplicaSet && o.Parent != nil && o.Parent.GroupKind == KindDeployment
}

// newOwner gives nil for an owner that is being deleted: it will create no more pods.
func newOwner(kind schema.GroupKind, meta *metav1.ObjectMeta, template *corev1.PodTemplateSpec, complete func(*Owner)) *Owner {
	if meta.DeletionTimestamp != nil {
		return nil
	}
	o := &Owner{
		Ref:             Ref{GroupKind: kind, Namespace: meta.Namespace, Name: meta.Name},
		UID:             meta.UID,
		ResourceVersion: meta.ResourceVersion,
		Generation:      meta.Generation,
		Created:         Instant(meta.CreationTimestamp.Unix()),
		Parent:          ControllerOf(meta),
		Observed:        true,
		Orders:          OrdersOn(meta),
	}
	complete(o)
	idle := o.Replicas == 0 && (kind == KindJob || o.underDeployment())
	if template != nil && !idle {
		o.Template = &PodView{Object: AtAdmission(&template.ObjectMeta, &template.Spec)}
		o.TemplateHash, o.Nodes, o.LocalVolumes = HashTemplate(template), nodeChoiceOf(&template.Spec), LocalVolumes(&template.Spec)
		if kind == KindDeployment || o.underDeployment() {
			o.semanticHash = semanticHashOf(template, o.TemplateHash)
		}
	}
	return o
}
