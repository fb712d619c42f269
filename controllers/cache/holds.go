package cache

import (
	"time"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// holdOf is zero for a namespace that is not known.
func holdOf(namespace *model.Namespace) model.Hold {
	if namespace == nil {
		return 0
	}
	return model.HoldIn(namespace.Labels, namespace.Annotations)
}

// NamespaceHold returns a namespace's do-not-heal hold.
func (c *Cache) NamespaceHold(name string) model.Hold { return holdOf(c.Namespace(name)) }

// CountHolds counts the holds in force by scope: cluster, namespace, workload and pod.
func (c *Cache) CountHolds(controllerNamespace string, now time.Time) map[string]int {
	counts := map[string]int{"cluster": 0, "namespace": 0, "workload": 0, "pod": 0}
	count := func(scope string, hold model.Hold) {
		if hold.InForce(now) {
			counts[scope]++
		}
	}
	c.mu.RLock()
	defer c.mu.RUnlock()
	for name, n := range c.namespaces {
		if name == controllerNamespace {
			count("cluster", holdOf(n.namespace))
			continue
		}
		count("namespace", holdOf(n.namespace))
		for _, owner := range n.owners {
			count("workload", owner.Hold)
		}
		for _, pod := range n.pods {
			count("pod", model.HoldIn(pod.View.Labels, pod.View.Annotations))
		}
	}
	return counts
}

// ControllerNamespace is the namespace whose hold pauses all healing.
func (r *Requirements) ControllerNamespace() string { return r.scope.ControllerNamespace }
