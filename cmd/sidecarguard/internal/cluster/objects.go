package cluster

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// TemplateOf names a pod, a Custom or an object of one of model.Kinds, and returns its pod template; a pod is its own.
// The template is nil where the object is only part of a workload, as a Deployment's ReplicaSet is.
func TemplateOf(object client.Object) (model.Reference, *corev1.PodTemplateSpec) {
	if custom, is := object.(*Custom); is {
		return custom.Workload(), &custom.Spec.Template
	}
	named, parent := referenceTo(object), model.ControllerOf(object)
	if pod, isPod := object.(*corev1.Pod); isPod {
		// This asks whether an owner has the template, not Pod.StandsAlone: an operator's pod has an owner, but only its own spec to show.
		if parent != nil && model.MakesPods(parent.GroupKind) {
			return named, nil
		}
		return named, &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	}
	ref := named.Ref()
	if model.WorkloadOf(ref, parent) != ref {
		return named, nil
	}
	template, _ := model.KindOf(ref.GroupKind).Pods(object)
	return named, template
}

// PodParts points into a pod, or into the template of an owner that has one.
func PodParts(object client.Object) (*metav1.ObjectMeta, *corev1.PodSpec) {
	if pod, isPod := object.(*corev1.Pod); isPod {
		return &pod.ObjectMeta, &pod.Spec
	}
	object = builtIn(object)
	template, _ := model.KindOf(referenceTo(object).Ref().GroupKind).Pods(object)
	return &template.ObjectMeta, &template.Spec
}

// Copy returns a deep copy.
func Copy(object client.Object) client.Object {
	return object.DeepCopyObject().(client.Object) //nolint:forcetypeassert // a copy has the same type
}

func referenceTo(object client.Object) model.Reference {
	kind, _ := apiutil.GVKForObject(builtIn(object), apiclient.Scheme()) // the scheme has pods and all of model.Kinds
	return model.Reference{Namespace: object.GetNamespace(), APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: object.GetName()}
}

// describe gives an owner as it is when it next creates a pod, which a suspended Job does once it is resumed.
func describe(object client.Object) cache.Live {
	object = builtIn(object)
	if job, isJob := object.(*batchv1.Job); isJob {
		resumed := *job
		resumed.Spec.Suspend = nil
		object = &resumed
	}
	return cache.Describe(referenceTo(object).Ref().GroupKind, object)
}
