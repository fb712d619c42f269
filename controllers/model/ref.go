package model

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Ref names a workload, an owner or a pod.
type Ref struct {
	schema.GroupKind
	Namespace, Name string
}

// String gives "Deployment web".
func (r Ref) String() string { return r.Kind + " " + r.Name }

// Path gives "shop/Deployment/web".
func (r Ref) Path() string { return r.Namespace + "/" + r.Kind + "/" + r.Name }

// Compare orders by namespace and name.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(strings.Compare(r.Namespace, other.Namespace), strings.Compare(r.Name, other.Name), strings.Compare(r.Kind, other.Kind), strings.Compare(r.Group, other.Group))
}

// ReportName is the name of the workload's SidecarReport. A hash is added
// wherever the plain form could be invalid or stand for two workloads.
func (r Ref) ReportName() string {
	plain := strings.ToLower(r.Kind) + "-" + r.Name
	if (IsOwnerKind(r.GroupKind) || r.GroupKind == KindPod) && len(validation.IsDNS1123Subdomain(plain)) == 0 {
		return plain
	}
	sum := sha256.Sum256([]byte(r.Group + "/" + r.Kind + "/" + r.Name))
	suffix := "-" + hex.EncodeToString(sum[:5])
	safe := strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' {
			return c
		}
		return '-'
	}, strings.ToLower(plain))
	return strings.TrimLeft(safe[:min(len(safe), validation.DNS1123SubdomainMaxLength-len(suffix))]+suffix, "-")
}

// Reference names a workload, an owner or a pod as the commands print it.
type Reference struct {
	Namespace  string `json:"namespace"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// Ref drops the version, which is no part of an object's identity.
func (r Reference) Ref() Ref {
	return Ref{GroupKind: schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind(), Namespace: r.Namespace, Name: r.Name}
}

// Controller is an object's controlling owner, in the object's namespace.
type Controller struct {
	APIVersion string
	schema.GroupKind
	Name string
	UID  types.UID
}

// ControllerOf returns an object's controller, or nil.
func ControllerOf(object metav1.Object) *Controller {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil {
		return nil
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
	return &Controller{APIVersion: ref.APIVersion, GroupKind: kind, Name: ref.Name, UID: ref.UID}
}

// In names the controller, given the namespace.
func (c *Controller) In(namespace string) Ref {
	return Ref{GroupKind: c.GroupKind, Namespace: namespace, Name: c.Name}
}

// WorkloadOf names the workload of an owner with this parent: the parent where
// that is a kind that we know, or stands over a ReplicaSet as an Argo Rollout does.
func WorkloadOf(owner Ref, parent *Controller) Ref {
	if parent != nil && MakesPods(owner.GroupKind) &&
		(!KindOf(parent.GroupKind).Child.Empty() ||
			owner.GroupKind == KindReplicaSet && !MakesPods(parent.GroupKind) && parent.GroupKind != KindPod) {
		return parent.In(owner.Namespace)
	}
	return owner
}
