package inventory

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/cel"
)

// Namespace is what is kept of a namespace. It is immutable.
type Namespace struct {
	cel.Namespace
	// labelsSet and annotationsSet hold when each key was written, as far as managedFields tell.
	labelsSet, annotationsSet map[string]Instant
	lastSet                   Instant
}

// NewNamespace reduces a namespace. One that is being deleted gives nil: nothing can be created in it.
func NewNamespace(ns *corev1.Namespace) *Namespace {
	if ns.DeletionTimestamp != nil {
		return nil
	}
	n := &Namespace{Namespace: *cel.NewNamespace(&ns.ObjectMeta), labelsSet: map[string]Instant{}, annotationsSet: map[string]Instant{}}
	for _, entry := range ns.ManagedFields {
		var owned struct {
			Metadata struct {
				Labels      map[string]struct{} `json:"f:labels"`
				Annotations map[string]struct{} `json:"f:annotations"`
			} `json:"f:metadata"`
		}
		if entry.Time == nil || entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &owned) != nil {
			continue
		}
		at := Instant(entry.Time.Unix())
		noteKeys(n.labelsSet, owned.Metadata.Labels, at)
		noteKeys(n.annotationsSet, owned.Metadata.Annotations, at)
		n.lastSet = max(n.lastSet, at)
	}
	delete(n.labelsSet, corev1.LabelMetadataName)
	return n
}

// noteKeys keeps the earliest time, since managers that share a key agree on its value.
func noteKeys(times map[string]Instant, fields map[string]struct{}, at Instant) {
	for field := range fields {
		if key, ok := strings.CutPrefix(field, "f:"); ok {
			if known, seen := times[key]; !seen || at < known {
				times[key] = at
			}
		}
	}
}

// At returns the namespace without the keys written after a moment, or nil if there are none.
func (n *Namespace) At(moment Instant) *cel.Namespace {
	if n.lastSet <= moment {
		return nil
	}
	older := func(pairs cel.Pairs, times map[string]Instant) cel.Pairs {
		kept := maps.Collect(pairs.All())
		maps.DeleteFunc(kept, func(key, _ string) bool { return times[key] > moment })
		return cel.NewPairs(kept)
	}
	return &cel.Namespace{Name: n.Name, Labels: older(n.Labels, n.labelsSet), Annotations: older(n.Annotations, n.annotationsSet)}
}

// Budget is what is kept of a PodDisruptionBudget. It is immutable.
type Budget struct {
	Name     string
	Selector labels.Selector

	Allowed, Healthy, Desired int32
	// Observed tells whether the status is of this generation. Until then, every eviction is refused.
	Observed           bool
	AlwaysAllowUnready bool
}

// NewBudget reduces a PodDisruptionBudget.
func NewBudget(pdb *policyv1.PodDisruptionBudget) *Budget {
	selector, err := metav1.LabelSelectorAsSelector(pdb.Spec.Selector)
	if err != nil {
		selector = labels.Nothing() // as the Eviction API reads it
	}
	return &Budget{
		Name:               pdb.Name,
		Selector:           selector,
		Allowed:            pdb.Status.DisruptionsAllowed,
		Healthy:            pdb.Status.CurrentHealthy,
		Desired:            pdb.Status.DesiredHealthy,
		Observed:           pdb.Status.ObservedGeneration >= pdb.Generation,
		AlwaysAllowUnready: ptr.Deref(pdb.Spec.UnhealthyPodEvictionPolicy, "") == policyv1.AlwaysAllow,
	}
}

// Node is what is kept of a node that may keep a pod from being replaced. It is immutable.
type Node struct {
	Unreachable bool
	// Taints are those that keep a DaemonSet from creating a pod here, yet let its old one run.
	Taints []corev1.Taint
}

// toleratedByDaemons lists the taints that Kubernetes lets a DaemonSet's pods tolerate.
var toleratedByDaemons = []string{
	corev1.TaintNodeUnschedulable, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure,
}

// NewNode reduces a node. An ordinary one gives nil.
func NewNode(node *corev1.Node) *Node {
	var n Node
	for _, c := range node.Status.Conditions {
		n.Unreachable = n.Unreachable || c.Type == corev1.NodeReady && c.Status == corev1.ConditionUnknown
	}
	for _, t := range node.Spec.Taints {
		n.Unreachable = n.Unreachable || t.Key == corev1.TaintNodeUnreachable
		if t.Effect == corev1.TaintEffectNoSchedule && !slices.Contains(toleratedByDaemons, t.Key) {
			n.Taints = append(n.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
	}
	if !n.Unreachable && len(n.Taints) == 0 {
		return nil
	}
	return &n
}
