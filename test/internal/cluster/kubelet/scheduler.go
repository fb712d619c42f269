package kubelet

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

var errNoNode = errors.New("no node fits the pod")

// SetScheduling says whether the Kubelet binds pods itself, as it does at first.
func (k *Kubelet) SetScheduling(on bool) {
	k.notScheduling.Store(!on)
	k.Requeue(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
}

// schedule binds pods to the nodes in turn. It honours scheduling gates,
// cordons, nodeSelector and the node affinity by which a DaemonSet names a node.
func (k *Kubelet) schedule(ctx context.Context, pod *corev1.Pod) error {
	if k.notScheduling.Load() || len(pod.Spec.SchedulingGates) > 0 || pod.DeletionTimestamp != nil || finished(pod) {
		return nil
	}
	name := pinnedNode(pod)
	if name == "" {
		nodes, err := k.nodes.List(labels.SelectorFromSet(pod.Spec.NodeSelector))
		if err != nil {
			return err
		}
		var fitting []string
		for _, node := range nodes {
			if reachable, _ := k.nodeState(node.Name); reachable && !node.Spec.Unschedulable {
				fitting = append(fitting, node.Name)
			}
		}
		if len(fitting) == 0 {
			return errNoNode
		}
		slices.Sort(fitting)
		name = fitting[k.turn.Add(1)%uint64(len(fitting))]
	} else if reachable, _ := k.nodeState(name); !reachable {
		return errNoNode
	}
	return k.client.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: name},
	}, metav1.CreateOptions{})
}

func pinnedNode(pod *corev1.Pod) string {
	affinity := pod.Spec.Affinity
	if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return ""
	}
	for _, term := range affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn {
				return field.Values[0]
			}
		}
	}
	return ""
}
