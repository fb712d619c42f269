package consul

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
)

// cluster is what Kubernetes says of pods and nodes. Terminating pods count: they keep their entries while they drain.
type cluster struct {
	pods map[podName]pod
	uids map[string]bool
	// overriding names the pods whose annotations replace the metadata that leads from an entry to its pod.
	overriding    []string
	nodeAddresses map[string][]string
}

type podName struct{ namespace, name string }

type pod struct {
	node string
	ips  []string
	// meshed is set on an injected pod that runs. Its init container has waited for its entry.
	meshed bool
}

func newCluster() *cluster {
	return &cluster{pods: map[podName]pod{}, uids: map[string]bool{}, nodeAddresses: map[string][]string{}}
}

func (c *cluster) addPod(p *corev1.Pod) {
	kept := pod{node: p.Spec.NodeName}
	for _, ip := range p.Status.PodIPs {
		kept.ips = append(kept.ips, ip.IP)
	}
	overrides := slices.ContainsFunc([]string{metaPodName, metaNamespace, metaPodUID, "managed-by", "external-source"}, func(key string) bool {
		return metav1.HasAnnotation(p.ObjectMeta, metaAnnotation+key)
	})
	if overrides {
		c.overriding = append(c.overriding, p.Name)
	} else if p.Annotations[injectStatus] == "injected" {
		kept.meshed = p.Status.Phase == corev1.PodRunning && p.DeletionTimestamp == nil
	}
	c.pods[podName{p.Namespace, p.Name}] = kept
	if p.UID != "" {
		c.uids[string(p.UID)] = true
	}
}

func (c *cluster) addNode(n *corev1.Node) {
	for _, address := range n.Status.Addresses {
		c.nodeAddresses[n.Name] = append(c.nodeAddresses[n.Name], address.Address)
	}
}

func readPods(ctx context.Context, kubernetes client.Reader, options ...client.ListOption) (*cluster, error) {
	c := newCluster()
	if err := apiclient.Each(ctx, kubernetes, &corev1.PodList{}, c.addPod, options...); err != nil {
		return nil, fmt.Errorf("listing pods: %w", err)
	}
	return c, nil
}

// unregistered lists the meshed pods that have none of the entries, as namespace/name.
func (c *cluster) unregistered(entries []entry) []string {
	registered := map[podName]bool{}
	for _, e := range entries {
		registered[e.podName()] = true
	}
	var names []string
	for name, p := range c.pods {
		if p.meshed && !registered[name] {
			names = append(names, name.namespace+"/"+name.name)
		}
	}
	slices.Sort(names)
	return names
}
