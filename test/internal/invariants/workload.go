package invariants

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/recorder"
	"github.com/sidecarguard/sidecarguard/test/internal/world"
)

// workload is what a report should be about.
type workload struct {
	kind world.Kind
	metav1.ObjectMeta
	annotations map[string]string
	wanted      int32
	// pods leaves out the finished and the terminating.
	pods []*corev1.Pod
	// editions has, by container, those up to the one that its pods are compared with.
	editions map[string]renewals
}

func (w *workload) String() string { return string(w.kind) + " " + w.Namespace + "/" + w.Name }

func (w *workload) asks(r *v1alpha1.SidecarRequirement) bool { return asks(w.annotations, r) }

func asks(annotations map[string]string, r *v1alpha1.SidecarRequirement) bool {
	if r.Spec.Annotation != nil {
		return annotations[r.Spec.Annotation.Key] == "true"
	}
	return annotations[world.NeedsPrefix+r.Spec.RequiredContainer.Name] == "true"
}

func (w *workload) violates(pod *corev1.Pod, requirements ...*v1alpha1.SidecarRequirement) bool {
	return slices.ContainsFunc(requirements, func(r *v1alpha1.SidecarRequirement) bool {
		name := r.Spec.RequiredContainer.Name
		edition, has := editionsOf(pod)[name]
		return asks(pod.Annotations, r) && (!has || compares(r.Spec.Remediation) && !w.ofOldRevision(pod) && w.editions[name].outdate(edition))
	})
}

// noLongerAsks has the requirements that mind outdated sidecars, that its template does not ask for, and whose sidecar only some of its pods have.
func (w *workload) noLongerAsks(among []v1alpha1.SidecarRequirement) []v1alpha1.SidecarRequirement {
	return slices.DeleteFunc(slices.Clone(among), func(r v1alpha1.SidecarRequirement) bool {
		have := w.count(func(pod *corev1.Pod) bool { return kubelet.HasContainer(&pod.Spec, r.Spec.RequiredContainer.Name) })
		return !compares(r.Spec.Remediation) || w.asks(&r) || have == 0 || int(have) == len(w.pods)
	})
}

func (w *workload) ofOldRevision(pod *corev1.Pod) bool {
	const restartedAt = "kubectl.kubernetes.io/restartedAt"
	// A restart gives a Deployment a new ReplicaSet, but no new template.
	return pod.Annotations[world.Stamp] != w.annotations[world.Stamp] || w.kind != world.Deployment && pod.Annotations[restartedAt] != w.annotations[restartedAt]
}

func (w *workload) count(match func(*corev1.Pod) bool) (n int32) {
	for _, pod := range w.pods {
		if match(pod) {
			n++
		}
	}
	return n
}

func (w *workload) violators(requirements ...*v1alpha1.SidecarRequirement) int32 {
	return w.count(func(pod *corev1.Pod) bool { return w.violates(pod, requirements...) })
}

func (w *workload) short() bool { return len(w.pods) < int(w.wanted) }

// whole tells that it has just the pods that it wants, and that they are ready.
func (w *workload) whole() bool {
	return len(w.pods) == int(w.wanted) && w.count(recorder.Ready) == w.wanted
}

// fleeting tells that it has a report only while it violates.
func (w *workload) fleeting() bool { return w.kind == world.Pod || w.kind == world.Job }

func (s *snapshot) workloads() (all []*workload) {
	pods := map[app][]*corev1.Pod{}
	for i := range s.pods.Items {
		if pod := &s.pods.Items[i]; pod.DeletionTimestamp == nil && !finished(pod) {
			pods[appOf(pod)] = append(pods[appOf(pod)], pod)
		}
	}
	// Whatever has no number of its own wants the pods that it has.
	const asItHas = -1
	add := func(kind world.Kind, object metav1.ObjectMeta, template metav1.ObjectMeta, wanted int32) {
		own := app{object.Namespace, App(object.Name)}
		if wanted == asItHas {
			wanted = int32(len(pods[own]))
		}
		all = append(all, &workload{kind, object, template.Annotations, wanted, pods[own], nil})
		delete(pods, own)
	}
	for _, o := range s.deployments.Items {
		add(world.Deployment, o.ObjectMeta, o.Spec.Template.ObjectMeta, *o.Spec.Replicas)
	}
	for _, o := range s.statefulSets.Items {
		add(world.StatefulSet, o.ObjectMeta, o.Spec.Template.ObjectMeta, *o.Spec.Replicas)
	}
	for _, o := range s.daemonSets.Items {
		add(world.DaemonSet, o.ObjectMeta, o.Spec.Template.ObjectMeta, o.Status.DesiredNumberScheduled)
	}
	for _, o := range s.controllers.Items {
		add(world.ReplicationController, o.ObjectMeta, o.Spec.Template.ObjectMeta, *o.Spec.Replicas)
	}
	for _, o := range s.replicaSets.Items {
		if kind, top := topOf(world.ReplicaSet, o.ObjectMeta); kind != world.Deployment {
			add(kind, top, o.Spec.Template.ObjectMeta, *o.Spec.Replicas)
		}
	}
	for _, o := range s.cronJobs.Items {
		add(world.CronJob, o.ObjectMeta, o.Spec.JobTemplate.Spec.Template.ObjectMeta, asItHas)
	}
	for _, o := range s.jobs.Items {
		if kind, _ := topOf(world.Job, o.ObjectMeta); kind == world.Job {
			add(kind, o.ObjectMeta, o.Spec.Template.ObjectMeta, asItHas)
		}
	}
	for _, rest := range pods {
		if kind, top := topOf(world.Pod, rest[0].ObjectMeta); kind == world.PodSet {
			add(kind, top, rest[0].ObjectMeta, asItHas)
			continue
		}
		for _, pod := range rest {
			if metav1.GetControllerOf(pod) == nil || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways {
				all = append(all, &workload{world.Pod, pod.ObjectMeta, pod.Annotations, 1, []*corev1.Pod{pod}, nil})
			}
		}
	}
	if s.editionsOf != nil {
		for _, w := range all {
			w.editions = s.editionsOf(w)
		}
	}
	return slices.DeleteFunc(all, func(w *workload) bool { return !s.guarded(w.Namespace) })
}

// topOf returns an object's controller, or else the object.
func topOf(kind world.Kind, object metav1.ObjectMeta) (world.Kind, metav1.ObjectMeta) {
	if owner := metav1.GetControllerOfNoCopy(&object); owner != nil {
		return world.Kind(owner.Kind), metav1.ObjectMeta{Namespace: object.Namespace, Name: owner.Name, UID: owner.UID}
	}
	return kind, object
}
