package model

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Operated tells whether a custom resource controls the pod directly, and the pod's restartPolicy is Always.
func (p *Pod) Operated() bool {
	// A mirror pod's controller is its Node.
	return p.Lasting && p.Controller != nil && p.Controller.Group != "" && !IsOwnerKind(p.Controller.GroupKind)
}

// OldestFirst orders pods by their creation, and then by name.
func OldestFirst(a, b *Pod) int {
	return cmp.Or(cmp.Compare(a.Created, b.Created), strings.Compare(a.Name, b.Name))
}

// OperatorSet returns the pods that an operator controls under one name. Those of a deleted owner of the same name are left out.
func OperatorSet(ref Ref, pods []*Pod) Set {
	newest := slices.MaxFunc(pods, OldestFirst)
	pods = slices.DeleteFunc(slices.Clone(pods), func(p *Pod) bool { return p.Controller.UID != newest.Controller.UID })
	return Set{Pods: pods, Owner: &Owner{Ref: ref, UID: newest.Controller.UID, Template: newest.View, Replicas: int32(len(pods)), Observed: true, Operator: true}}
}

// Emptied returns the operator's workload that a report is about, as it is with no pod left. It is nil for any other report.
func Emptied(report *v1alpha1.SidecarReport, namespace *Namespace, nodes map[string]*Node) *Workload {
	if report == nil || namespace == nil || !report.Status.Workload.Operator || len(report.OwnerReferences) == 0 {
		return nil
	}
	ref, uid := ReportedWorkload(report), report.OwnerReferences[0].UID
	return &Workload{
		Ref: ref, APIVersion: report.Status.Workload.APIVersion, UID: uid, Namespace: namespace, Nodes: nodes,
		Current: &Owner{Ref: ref, UID: uid, Observed: true, Operator: true},
	}
}

// IsOperator tells whether the workload's pods are an operator's own.
func (w *Workload) IsOperator() bool { return w.Current != nil && w.Current.Operator }

// Evicts tells whether the requirement lists a kind in evictOwners.
func (r *Requirement) Evicts(kind schema.GroupKind) bool {
	return slices.Contains(r.Spec().Remediation.EvictOwners, v1alpha1.OwnerKind{APIGroup: kind.Group, Kind: kind.Kind})
}
