package model

import (
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelper "k8s.io/component-helpers/scheduling/corev1"

	"github.com/sidecarguard/sidecarguard/cel"
)

// Node is what is kept of a node. It is immutable.
type Node struct {
	Labels cel.Pairs
	// Taints are those that keep a new pod away. A cordon is among them.
	Taints []corev1.Taint
	// NotReady tells that its kubelet says so, as during a shutdown.
	Ready, NotReady, Unreachable bool
	// Allocatable is zero where the node has not said.
	Allocatable Compute
	// Opened is when it was created or, as far as a cache has seen, last lost a taint.
	Created, Opened Instant
}

// toleratedByDaemons lists the taints that Kubernetes lets a DaemonSet's pods tolerate.
var toleratedByDaemons = []string{
	corev1.TaintNodeUnschedulable, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure,
}

// NewNode reduces a node.
func NewNode(node *corev1.Node) *Node {
	// Nodes have nearly all of their labels in common.
	labels := make(map[string]string, len(node.Labels))
	for key, value := range node.Labels {
		labels[unique.Make(key).Value()] = unique.Make(value).Value()
	}
	n := &Node{Labels: cel.NewPairs(labels), Allocatable: ComputeOf(node.Status.Allocatable), Created: Instant(node.CreationTimestamp.Unix())}
	n.Opened = n.Created
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			n.Ready, n.NotReady, n.Unreachable = c.Status == corev1.ConditionTrue, c.Status == corev1.ConditionFalse, c.Status == corev1.ConditionUnknown
		}
	}
	if node.Spec.Unschedulable { // the node controller adds the taint only later
		n.Taints = append(n.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	for _, t := range node.Spec.Taints {
		n.Unreachable = n.Unreachable || t.Key == corev1.TaintNodeUnreachable
		if t.Effect != corev1.TaintEffectPreferNoSchedule && t.Key != corev1.TaintNodeUnschedulable {
			n.Taints = append(n.Taints, corev1.Taint{Key: t.Key, Value: t.Value, Effect: t.Effect})
		}
	}
	return n
}

// Following returns the node as the next state of an earlier one. Either may be nil.
func (n *Node) Following(earlier *Node, now time.Time) *Node {
	if n == nil || earlier == nil {
		return n
	}
	next := *n
	next.Opened = max(n.Opened, earlier.Opened)
	if slices.ContainsFunc(earlier.Taints, func(t corev1.Taint) bool { return !slices.Contains(n.Taints, t) }) {
		next.Opened = Instant(now.Unix())
	}
	return &next
}

// Object is the node as selectors read it.
func (n *Node) Object(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Collect(n.Labels.All())}}
}

// Twin is the node as an autoscaler would add another like it, which differs in its name and in the labels that have that name.
func (n *Node) Twin(name string) *corev1.Node {
	twin, hostname := n.Object(name+"-twin"), n.Labels.Get(corev1.LabelHostname)
	for key, value := range twin.Labels {
		if value == name || value == hostname && value != "" {
			twin.Labels[key] = twin.Name
		}
	}
	return twin
}

// Cordoned tells whether the node is unschedulable.
func (n *Node) Cordoned() bool {
	return slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
}

// Untolerated returns a taint that keeps a pod with these tolerations off the node.
func (n *Node) Untolerated(tolerations []corev1.Toleration) (corev1.Taint, bool) {
	return schedulinghelper.FindMatchingUntoleratedTaint(logr.Discard(), n.Taints, tolerations, nil, true)
}

// StrandsDaemon tells that a DaemonSet would create no pod here, yet lets its old one run.
func (n *Node) StrandsDaemon(tolerations []corev1.Toleration) bool {
	_, found := schedulinghelper.FindMatchingUntoleratedTaint(logr.Discard(), n.Taints, tolerations, func(t *corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectNoSchedule && !slices.Contains(toleratedByDaemons, t.Key)
	}, true)
	return found
}

// DaemonTolerations returns a template's tolerations with those that Kubernetes adds for a DaemonSet.
func DaemonTolerations(spec *corev1.PodSpec) []corev1.Toleration {
	tolerations := slices.Clone(spec.Tolerations)
	add := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			tolerations = append(tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect})
		}
	}
	add(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	add(corev1.TaintEffectNoSchedule, toleratedByDaemons...)
	if spec.HostNetwork {
		add(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return tolerations
}
