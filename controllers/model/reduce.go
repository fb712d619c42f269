package model

import (
	"cmp"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/cel"
)

// NewDeployment reduces a Deployment.
func NewDeployment(d *appsv1.Deployment) *Owner {
	o := newOwner(KindDeployment, &d.ObjectMeta, &d.Spec.Template, func(o *Owner) {
		o.Replicas, o.MinReadySeconds = ptr.Deref(d.Spec.Replicas, 1), d.Spec.MinReadySeconds
		o.Rollout = &Rollout{Paused: d.Spec.Paused, MinAvailable: rolloutMinAvailable(d.Spec.Strategy, o.Replicas)}
		// Kubernetes reads the largest value as no deadline.
		if seconds := ptr.Deref(d.Spec.ProgressDeadlineSeconds, 0); seconds != 1<<31-1 {
			o.Rollout.Deadline = time.Duration(seconds) * time.Second
		}
	})
	if o != nil {
		o.Self = &PodView{Object: cel.NewObject(&d.ObjectMeta, &d.Spec.Template.Spec).Sharing(o.Template.Object)}
	}
	return o
}

func rolloutMinAvailable(strategy appsv1.DeploymentStrategy, replicas int32) int32 {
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
		o.Replicas, o.MinReadySeconds = ptr.Deref(rs.Spec.Replicas, 1), rs.Spec.MinReadySeconds
		if wants, err := strconv.ParseInt(cmp.Or(rs.Annotations["rollout.argoproj.io/desired-replicas"], "0"), 10, 32); err == nil {
			o.ParentWants = int32(wants)
		}
		// A Deployment copies its annotations to its ReplicaSet, and never removes them there.
		if o.underDeployment() {
			o.Orders = Orders{}
		}
		for _, c := range rs.Status.Conditions {
			if c.Type == appsv1.ReplicaSetReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == reasonFailedCreate {
				o.Refusal = Refusal(c.Message)
			}
		}
	})
}

const reasonFailedCreate = "FailedCreate"

// NewReplicationController reduces a ReplicationController.
func NewReplicationController(rc *corev1.ReplicationController) *Owner {
	return newOwner(KindReplicationController, &rc.ObjectMeta, rc.Spec.Template, func(o *Owner) {
		o.Replicas, o.MinReadySeconds = ptr.Deref(rc.Spec.Replicas, 1), rc.Spec.MinReadySeconds
		for _, c := range rc.Status.Conditions {
			if c.Type == corev1.ReplicationControllerReplicaFailure && c.Status == corev1.ConditionTrue && c.Reason == reasonFailedCreate {
				o.Refusal = Refusal(c.Message)
			}
		}
	})
}

// NewStatefulSet reduces a StatefulSet.
func NewStatefulSet(s *appsv1.StatefulSet) *Owner {
	return newOwner(KindStatefulSet, &s.ObjectMeta, &s.Spec.Template, func(o *Owner) {
		o.Replicas, o.MinReadySeconds = ptr.Deref(s.Spec.Replicas, 1), s.Spec.MinReadySeconds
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
		unavailable := int32(1)
		if update := s.Spec.UpdateStrategy.RollingUpdate; update != nil {
			o.Rollout.Partition = ptr.Deref(update.Partition, 0)
			unavailable = max(1, scaled(update.MaxUnavailable, o.Replicas, false))
		}
		o.Rollout.MinAvailable = max(0, o.Replicas-unavailable)
		switch r := o.Rollout; {
		case r.OnDelete:
		case cmp.Or(s.Spec.UpdateStrategy.Type, appsv1.RollingUpdateStatefulSetStrategyType) != appsv1.RollingUpdateStatefulSetStrategyType:
			r.MinAvailable = 0 // as under Recreate, and nothing is known of a later strategy
		case !r.Behind:
		case s.Spec.UpdateStrategy.RollingUpdate == nil:
			// Kubernetes defaults rollingUpdate only where the type is left out too.
			r.OldBelow = s.Status.CurrentReplicas
		default:
			r.OldBelow = r.Partition
		}
	})
}

// NewDaemonSet reduces a DaemonSet.
func NewDaemonSet(d *appsv1.DaemonSet) *Owner {
	return newOwner(KindDaemonSet, &d.ObjectMeta, &d.Spec.Template, func(o *Owner) {
		o.Replicas, o.MinReadySeconds = d.Status.DesiredNumberScheduled, d.Spec.MinReadySeconds
		o.Observed = d.Status.ObservedGeneration >= d.Generation
		update := d.Spec.UpdateStrategy.RollingUpdate
		o.Rollout = &Rollout{
			OnDelete:    d.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType,
			Revision:    d.Annotations[appsv1.DeprecatedTemplateGeneration],
			Behind:      d.Status.UpdatedNumberScheduled < d.Status.CurrentNumberScheduled,
			Surges:      update != nil && scaled(update.MaxSurge, o.Replicas, true) > 0,
			Tolerations: d.Spec.Template.Spec.Tolerations,
		}
		if update != nil {
			o.Rollout.MinAvailable = max(0, o.Replicas-scaled(update.MaxUnavailable, o.Replicas, true))
		}
	})
}

// NewJob reduces a Job.
func NewJob(j *batchv1.Job) *Owner {
	return newOwner(KindJob, &j.ObjectMeta, &j.Spec.Template, func(o *Owner) { o.Replicas = jobWants(j) })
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
