package controllers

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// NewWorkload returns an empty pod or owner of pods, or nil for any other kind.
func NewWorkload(kind string) client.Object {
	if kind == model.KindPod.Kind {
		return &corev1.Pod{}
	}
	for _, row := range model.Kinds {
		if row.Kind == kind {
			return row.New()
		}
	}
	return nil
}

// TemplateOf names an object of one of NewWorkload's types, and returns its pod template; a pod is its own.
// The template is nil where the object is only part of a workload, as a Deployment's ReplicaSet is.
func TemplateOf(object client.Object) (WorkloadRef, *corev1.PodTemplateSpec) {
	kind, _ := apiutil.GVKForObject(object, apiclient.Scheme()) // the scheme has all those types
	named := WorkloadRef{kind.GroupVersion().String(), kind.Kind, object.GetNamespace(), object.GetName()}
	parent := model.ControllerOf(object)
	if pod, isPod := object.(*corev1.Pod); isPod {
		if parent != nil && model.MakesPods(parent.GroupKind) {
			return named, nil
		}
		return named, &corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	}
	if model.WorkloadOf(named.ref(), parent) != named.ref() {
		return named, nil
	}
	template, _ := model.KindOf(kind.GroupKind()).Pods(object)
	return named, template
}

// RulesOf returns the rule in effect for each of a cluster's requirements that has one.
func RulesOf(requirements []*v1alpha1.SidecarRequirement, scope cel.Scope) []*cel.Rule {
	return rulesOf(model.CompileRequirements(requirements, scope, nil))
}

func rulesOf(c *model.Requirements) (rules []*cel.Rule) {
	for _, r := range c.Active {
		rules = append(rules, r.Rule())
	}
	return rules
}
