package inventory

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// AnnotationRestartedAt is what `kubectl rollout restart` sets on a template.
const AnnotationRestartedAt = "kubectl.kubernetes.io/restartedAt"

// Owner is what is kept of a Deployment, ReplicaSet, ReplicationController,
// StatefulSet, DaemonSet, Job or CronJob. It is immutable once stored.
type Owner struct {
	Ref
	UID             types.UID
	ResourceVersion string
	Generation      int64
	Created         Instant
	Parent          *Controller

	// Template is the pod before admission. It is nil for owners that are only history.
	Template *Shape
	// TemplateHash is the same for a Deployment and its current ReplicaSet, and across restarts.
	TemplateHash string
	// Self is a Deployment as target Deployment judges it.
	Self *Shape
	// Refusal is why a ReplicaSet or ReplicationController last failed to create a pod.
	Refusal string
	// Rollout is nil for kinds that do not roll.
	Rollout *Rollout

	Wanted          int32
	MinReadySeconds int32
	// Observed tells whether its controller has seen this generation.
	Observed  bool
	Protected bool
}

// Rollout is how a Deployment, StatefulSet or DaemonSet replaces its pods.
type Rollout struct {
	Paused, OnDelete bool

	// Floor is how many pods a Deployment's rollout keeps available.
	Floor    int32
	Deadline time.Duration

	// Ordered StatefulSets create a pod only while all lower ones are ready.
	Ordered                 bool
	FirstOrdinal, Partition int32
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

// APIVersion is the owner's apiVersion.
func (o *Owner) APIVersion() string { return o.WithVersion("v1").GroupVersion().String() }

// Workload names the workload that the owner belongs to.
func (o *Owner) Workload() Ref { return WorkloadOf(o.Ref, o.Parent) }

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
		Protected:       meta.Annotations[v1alpha1.AnnotationDoNotHeal] == "true" || meta.Labels[v1alpha1.AnnotationDoNotHeal] == "true",
	}
	complete(o)
	history := o.Wanted == 0 && (kind == KindJob || o.Workload().GroupKind == KindDeployment && kind == KindReplicaSet)
	if template != nil && !history {
		spec := template.Spec
		// Admission fills this in before any policy sees the pod.
		spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, "default")
		o.Template = &Shape{Object: cel.NewObject(&template.ObjectMeta, &spec)}
		o.TemplateHash = HashTemplate(template)
	}
	return o
}

// HashTemplate identifies a template, apart from what Kubernetes or a restart adds to it.
func HashTemplate(template *corev1.PodTemplateSpec) string {
	t := *template
	t.Labels, t.Annotations = maps.Clone(t.Labels), maps.Clone(t.Annotations)
	delete(t.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	delete(t.Annotations, AnnotationRestartedAt)
	encoded, _ := t.Marshal() // generated code, which fails only for types that a template does not hold
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// NewDeployment reduces a Deployment.
func NewDeployment(d *appsv1.Deployment) *Owner {
	o := newOwner(KindDeployment, &d.ObjectMeta, &d.Spec.Template, func(o *Owner) {
		o.Wanted, o.MinReadySeconds = ptr.Deref(d.Spec.Replicas, 1), d.Spec.MinReadySeconds
		o.Rollout = &Rollout{Paused: d.Spec.Paused, Floor: rolloutFloor(d.Spec.Strategy, o.Wanted)}
		// Kubernetes reads the largest value as no deadline.
		if seconds := ptr.Deref(d.Spec.ProgressDeadlineSeconds, 0); seconds != 1<<31-1 {
			o.Rollout.Deadline = time.Duration(seconds) * time.Second
		}
	})
	if o != nil {
		o.Self = &Shape{Object: cel.NewObject(&d.ObjectMeta, &d.Spec.Template.Spec).Sharing(o.Template.Object)}
	}
	return o
}

func rolloutFloor(strategy appsv1.DeploymentStrategy, replicas int32) int32 {
	if strategy.Type == appsv1.RecreateDeploymentStrategyType || strategy.RollingUpdate == nil {
		return 0
	}
	unavailable := scaled(strategy.RollingUpdate.MaxUnavailable, replicas, false)
	// Where both round to zero, Kubernetes takes one pod, so that the rollout can move.
	if unavailable == 0 && scaled(strategy.RollingUpdate.MaxSurge, replicas, true) == 0 {
		unavailable = 1
	}
	return max(0, replicas-unavailable)
}

func scaled(value *intstr.IntOrString, total int32, roundUp bool) int32 {
	n, err := intstr.GetScaledValueFromIntOrPercent(value, int(total), roundUp)
	if err != nil {
		return 0
	}
	return int32(n)
}

// NewReplicaSet reduces a ReplicaSet.
func NewReplicaSet(rs *appsv1.ReplicaSet) *Owner {
	return newOwner(KindReplicaSet, &rs.ObjectMeta, &rs.Spec.Template, func(o *Owner) {
		o.Wanted, o.MinReadySeconds = ptr.Deref(rs.Spec.Replicas, 1), rs.Spec.MinReadySeconds
		// A Deployment copies its annotations down and never takes them back.
		o.Protected = o.Protected && o.Workload().GroupKind != KindDeployment
		for _, c := range rs.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == reasonFailedCreate {
				o.Refusal = c.Message
			}
		}
	})
}

const reasonFailedCreate = "FailedCreate"

// NewReplicationController reduces a ReplicationController.
func NewReplicationController(rc *corev1.ReplicationController) *Owner {
	return newOwner(KindReplicationController, &rc.ObjectMeta, rc.Spec.Template, func(o *Owner) {
		o.Wanted, o.MinReadySeconds = ptr.Deref(rc.Spec.Replicas, 1), rc.Spec.MinReadySeconds
		for _, c := range rc.Status.Conditions {
			if c.Type == corev1.ReplicationControllerReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == reasonFailedCreate {
				o.Refusal = c.Message
			}
		}
	})
}

// NewStatefulSet reduces a StatefulSet.
func NewStatefulSet(s *appsv1.StatefulSet) *Owner {
	return newOwner(KindStatefulSet, &s.ObjectMeta, &s.Spec.Template, func(o *Owner) {
		o.Wanted, o.MinReadySeconds = ptr.Deref(s.Spec.Replicas, 1), s.Spec.MinReadySeconds
		o.Observed = s.Status.ObservedGeneration >= s.Generation
		o.Rollout = &Rollout{
			OnDelete: s.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType,
			Ordered:  s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
			Revision: s.Status.UpdateRevision,
			Behind:   s.Status.CurrentRevision != s.Status.UpdateRevision,
		}
		if s.Spec.Ordinals != nil {
			o.Rollout.FirstOrdinal = s.Spec.Ordinals.Start
		}
		if update := s.Spec.UpdateStrategy.RollingUpdate; update != nil {
			o.Rollout.Partition = ptr.Deref(update.Partition, 0)
		}
	})
}

// NewDaemonSet reduces a DaemonSet.
func NewDaemonSet(d *appsv1.DaemonSet) *Owner {
	return newOwner(KindDaemonSet, &d.ObjectMeta, &d.Spec.Template, func(o *Owner) {
		o.Wanted, o.MinReadySeconds = d.Status.DesiredNumberScheduled, d.Spec.MinReadySeconds
		o.Observed = d.Status.ObservedGeneration >= d.Generation
		update := d.Spec.UpdateStrategy.RollingUpdate
		o.Rollout = &Rollout{
			OnDelete:    d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType,
			Revision:    d.Annotations[appsv1.DeprecatedTemplateGeneration],
			Behind:      d.Status.UpdatedNumberScheduled < d.Status.CurrentNumberScheduled,
			Surges:      update != nil && scaled(update.MaxSurge, o.Wanted, true) > 0,
			Tolerations: d.Spec.Template.Spec.Tolerations,
		}
	})
}

// NewJob reduces a Job.
func NewJob(j *batchv1.Job) *Owner {
	return newOwner(KindJob, &j.ObjectMeta, &j.Spec.Template, func(o *Owner) { o.Wanted = jobWants(j) })
}

func jobWants(j *batchv1.Job) int32 {
	for _, c := range j.Status.Conditions {
		if c.Status == corev1.ConditionTrue && c.Type != batchv1.JobSuspended {
			return 0 // finished, or about to
		}
	}
	parallelism := ptr.Deref(j.Spec.Parallelism, 1)
	switch {
	case ptr.Deref(j.Spec.Suspend, false), ptr.Deref(j.Spec.ManagedBy, batchv1.JobControllerName) != batchv1.JobControllerName,
		j.Spec.Completions == nil && j.Status.Succeeded > 0:
		return 0
	case j.Spec.Completions == nil:
		return parallelism
	}
	return max(0, min(parallelism, *j.Spec.Completions-j.Status.Succeeded))
}

// NewCronJob reduces a CronJob.
func NewCronJob(c *batchv1.CronJob) *Owner {
	return newOwner(KindCronJob, &c.ObjectMeta, &c.Spec.JobTemplate.Spec.Template, func(*Owner) {})
}
