package model

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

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
