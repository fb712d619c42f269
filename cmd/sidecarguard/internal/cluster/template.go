package cluster

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// TemplateOf names an object of one of model.EmptyOfKind's types, and returns its pod template; a pod is its own.
// The template is nil where the object is only part of a workload, as a Deployment's ReplicaSet is.
func TemplateOf(object client.Object) (model.Reference, *corev1.PodTemplateSpec) {
	kind, _ := apiutil.GVKForObject(object, apiclient.Scheme()) // the scheme has all those types
	named := model.Reference{Namespace: object.GetNamespace(), APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: object.GetName()}
	parent := model.ControllerOf(object)
	if pod, isPod := object.(*corev1.Pod); isPod {
		if parent != nil && model.MakesPods(parent.GroupKind) {
			return named, nil
		}
		return named, &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	}
	if model.WorkloadOf(named.Ref(), parent) != named.Ref() {
		return named, nil
	}
	template, _ := model.KindOf(kind.GroupKind()).Pods(object)
	return named, template
}
