package kubelet

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// GuestPrefix begins the names of the namespaces that the cluster's own Kubelet leaves to others.
const GuestPrefix = "guest-"

// Join starts a Kubelet for the nodes that another has registered. It has no pods until Serve is called.
func Join(ctx context.Context, client kubernetes.Interface) (*Kubelet, error) {
	nodes, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing nodes: %w", err)
	}
	k, _, err := start(ctx, client, 0)
	if err != nil {
		return nil, err
	}
	for _, node := range nodes.Items {
		k.setReachable(node.Name, true)
	}
	return k, nil
}
