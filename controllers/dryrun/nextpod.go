package dryrun

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// nextPod is the pod that an owner's controller would create: named, owned and
// labelled alike, since injectors and admission rules read all of that. The
// workload, which may be nil, supplies what only its ReplicaSets and pods show.
// A StatefulSet's pod takes the first unused ordinal, plus skip. Otherwise skip picks a DaemonSet's node, or one of a restart's ReplicaSets.
func nextPod(owner cache.Live, w *model.Workload, skip int32) *corev1.Pod {
	direct := owner.Owner
	if w == nil {
		w = &model.Workload{}
	}
	pod := podOf(owner.Template, direct.Namespace)
	own(pod, direct.GroupKind, direct.Name, direct.UID)
	switch object := owner.Object.(type) {
	case *appsv1.Deployment:
		asOfDeployment(pod, direct, w, skip)
	case *appsv1.StatefulSet:
		asOfStatefulSet(pod, object, unusedOrdinal(direct, w)+skip)
	case *appsv1.DaemonSet:
		asOfDaemonSet(pod, direct, w, skip)
	case *batchv1.Job:
		asOfJob(pod, object.Name, &object.Spec)
	case *batchv1.CronJob:
		// Its Jobs are named by the minute for which they are scheduled.
		job := fmt.Sprintf("%s-%d", object.Name, object.CreationTimestamp.Unix()/60)
		own(pod, model.KindJob, job, direct.UID)
		for _, prefix := range []string{"", "batch.kubernetes.io/"} {
			pod.Labels[prefix+"job-name"], pod.Labels[prefix+"controller-uid"] = job, string(direct.UID)
		}
		asOfJob(pod, job, &object.Spec.JobTemplate.Spec)
	}
	return pod
}

// FirstPod is the pod that an owner's controller would create if the workload had none.
func FirstPod(owner cache.Live, w *model.Workload) *corev1.Pod {
	var skip int32
	if set := owner.Owner; set.Traits().Numbered {
		skip = set.Rollout.FirstOrdinal - unusedOrdinal(set, w)
	}
	return nextPod(owner, w, skip)
}

func podOf(template *corev1.PodTemplateSpec, namespace string) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: map[string]string{}, Annotations: template.Annotations, Finalizers: template.Finalizers},
		Spec:       template.Spec,
	}
	maps.Copy(pod.Labels, template.Labels)
	return pod
}

// podAgain is a pod as it would be sent again: under its own name or, if that is taken, under a generated one.
func podAgain(earlier *corev1.Pod, nameTaken bool) *corev1.Pod {
	pod := podOf(&corev1.PodTemplateSpec{ObjectMeta: earlier.ObjectMeta, Spec: earlier.Spec}, earlier.Namespace)
	pod.GenerateName, pod.OwnerReferences = earlier.Name+"-", earlier.OwnerReferences
	if !nameTaken {
		pod.Name = earlier.Name
	}
	return pod
}

// own leaves out blockOwnerDeletion, which takes a right to the owner's finalizers on some clusters.
func own(pod *corev1.Pod, kind schema.GroupKind, name string, uid types.UID) {
	pod.GenerateName = name + "-"
	pod.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: kind.WithVersion("v1").GroupVersion().String(), Kind: kind.Kind, Name: name, UID: uid, Controller: new(true),
	}}
}

// asOfDeployment takes the current ReplicaSet for the owner, or makes one up while none wants pods.
func asOfDeployment(pod *corev1.Pod, deployment *model.Owner, w *model.Workload, skip int32) {
	hash := deployment.TemplateHash[:10]
	own(pod, model.KindReplicaSet, deployment.Name+"-"+hash, deployment.UID)
	var current []*model.Owner
	for _, set := range w.Sets {
		if set.Owner.Template != nil && set.Owner.SameTemplate(deployment) {
			current = append(current, set.Owner)
		}
	}
	if len(current) > 0 {
		set := current[int(skip)%len(current)]
		hash = set.Template.Labels.Get(appsv1.DefaultDeploymentUniqueLabelKey)
		own(pod, model.KindReplicaSet, set.Name, set.UID)
	}
	pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = hash
}

// unusedOrdinal is above all that are or will be taken, since even a dry run conflicts with a live pod's name.
func unusedOrdinal(set *model.Owner, w *model.Workload) int32 {
	unused := set.Replicas
	for _, members := range w.Sets {
		for _, pod := range members.Pods {
			unused = max(unused, set.OrdinalOf(pod)+1)
		}
	}
	return set.Rollout.FirstOrdinal + unused
}

func asOfStatefulSet(pod *corev1.Pod, set *appsv1.StatefulSet, ordinal int32) {
	pod.Name = fmt.Sprintf("%s-%d", set.Name, ordinal)
	pod.Spec.Hostname, pod.Spec.Subdomain = pod.Name, set.Spec.ServiceName
	pod.Labels[appsv1.StatefulSetPodNameLabel] = pod.Name
	pod.Labels[appsv1.PodIndexLabel] = strconv.Itoa(int(ordinal))
	pod.Labels[appsv1.StatefulSetRevisionLabel] = set.Status.UpdateRevision
	// A replacement finds its claims there, so these are the first pod's.
	first := ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
	for _, claim := range set.Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim.Name }), corev1.Volume{
			Name: claim.Name,
			VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{
				ClaimName: fmt.Sprintf("%s-%s-%d", claim.Name, set.Name, first),
			}},
		})
	}
}

func asOfDaemonSet(pod *corev1.Pod, set *model.Owner, w *model.Workload, skip int32) {
	pod.Labels[model.LabelTemplateGeneration] = set.Rollout.Revision
	pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] = set.TemplateHash[:10]
	pod.Spec.Tolerations = model.DaemonTolerations(&pod.Spec)
	if len(w.Sets) == 0 || len(w.Sets[0].Pods) == 0 {
		return
	}
	sibling := w.Sets[0].Pods[int(skip)%len(w.Sets[0].Pods)]
	if sibling.View.Labels.Get(model.LabelTemplateGeneration) == set.Rollout.Revision {
		pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] = sibling.View.Labels.Get(appsv1.DefaultDaemonSetUniqueLabelKey)
	}
	if sibling.Node != "" {
		pod.Spec.Affinity = cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
		pod.Spec.Affinity.NodeAffinity = cmp.Or(pod.Spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
		pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{sibling.Node}}},
		}}}
	}
}

func asOfJob(pod *corev1.Pod, job string, spec *batchv1.JobSpec) {
	pod.Finalizers = append(pod.Finalizers, batchv1.JobTrackingFinalizer)
	if ptr.Deref(spec.CompletionMode, "") == batchv1.IndexedCompletion {
		pod.GenerateName, pod.Spec.Hostname = job+"-0-", job+"-0"
		pod.Labels[batchv1.JobCompletionIndexAnnotation] = "0"
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, batchv1.JobCompletionIndexAnnotation, "0")
	}
}
