package kubelet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationapply "k8s.io/client-go/applyconfigurations/coordination/v1"
	"k8s.io/client-go/util/retry"
)

const heartbeatInterval = 5 * time.Second

// Nodes lists the simulated nodes by name.
func (k *Kubelet) Nodes() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Sorted(maps.Keys(k.reachable))
}

// AddNode registers a ready node.
func (k *Kubelet) AddNode(ctx context.Context, name string, changes ...func(*corev1.Node)) error {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU:    resource.MustParse("64"),
		corev1.ResourceMemory: resource.MustParse("256Gi"),
		corev1.ResourcePods:   resource.MustParse("1M"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Status: corev1.NodeStatus{
			Capacity:    capacity,
			Allocatable: capacity,
			Conditions:  readyCondition(corev1.ConditionTrue),
			NodeInfo:    corev1.NodeSystemInfo{KubeletVersion: "simulated"},
		},
	}
	for _, change := range changes {
		change(node)
	}
	if _, err := k.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("registering node %s: %w", name, err)
	}
	k.setReachable(name, true)
	return nil
}

// LoseNode makes a node unreachable, without Kubernetes' grace period: its Ready
// condition is Unknown, its pods turn unready, and their deletions never finish.
func (k *Kubelet) LoseNode(ctx context.Context, name string) error {
	k.setReachable(name, false)
	return k.setReady(ctx, name, corev1.ConditionUnknown)
}

// RecoverNode undoes LoseNode.
func (k *Kubelet) RecoverNode(ctx context.Context, name string) error {
	k.setReachable(name, true)
	return k.setReady(ctx, name, corev1.ConditionTrue)
}

// RemoveNode makes a node vanish. Its pods stay as they were until Kubernetes
// collects them, about a minute later.
func (k *Kubelet) RemoveNode(ctx context.Context, name string) error {
	k.mu.Lock()
	delete(k.reachable, name)
	k.mu.Unlock()
	return k.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
}

func (k *Kubelet) nodeState(name string) (reachable, ours bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	reachable, ours = k.reachable[name]
	return reachable, ours
}

func (k *Kubelet) setReachable(name string, reachable bool) {
	k.mu.Lock()
	k.reachable[name] = reachable
	k.mu.Unlock()
	k.Requeue(func(pod *corev1.Pod) bool { return pod.Spec.NodeName == name })
}

func (k *Kubelet) setReady(ctx context.Context, name string, status corev1.ConditionStatus) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		node, err := k.client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		node.Status.Conditions = readyCondition(status)
		_, err = k.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
		return err
	})
}

func readyCondition(status corev1.ConditionStatus) []corev1.NodeCondition {
	now := metav1.Now()
	return []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastHeartbeatTime: now, LastTransitionTime: now}}
}

// heartbeat ignores errors: the API server may be away on purpose, and the next beat tries again.
func (k *Kubelet) heartbeat(ctx context.Context) {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, name := range k.Nodes() {
			if reachable, _ := k.nodeState(name); !reachable {
				continue
			}
			lease := coordinationapply.Lease(name, corev1.NamespaceNodeLease).WithSpec(coordinationapply.LeaseSpec().
				WithHolderIdentity(name).WithLeaseDurationSeconds(40).WithRenewTime(metav1.NowMicro()))
			_, _ = k.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "kubelet"})

			// Kubernetes may have declared the node lost while the API server was away.
			if node, err := k.nodes.Get(name); err == nil && !nodeReady(node) {
				_ = k.setReady(ctx, name, corev1.ConditionTrue)
			}
		}
	}, heartbeatInterval)
}

func nodeReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
