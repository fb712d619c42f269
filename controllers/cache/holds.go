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

// NamespaceHold returns the do-not-heal mark of a namespace.
func (inv *Cache) NamespaceHold(name string) model.Hold { return holdOf(inv.Namespace(name)) }

// CountHolds counts the marks in force by scope: cluster, namespace, workload and pod.
func (inv *Cache) CountHolds(controllerNamespace string, now time.Time) map[string]int {
	counts := map[string]int{"cluster": 0, "namespace": 0, "workload": 0, "pod": 0}
	count := func(scope string, hold model.Hold) {
		if hold.InForce(now) {
			counts[scope]++
		}
	}
	inv.mu.RLock()
	defer inv.mu.RUnlock()
	for name, s := range inv.namespaces {
		if name == controllerNamespace {
			count("cluster", holdOf(s.namespace))
			continue
		}
		count("namespace", holdOf(s.namespace))
		for _, owner := range s.owners {
			count("workload", owner.Hold)
		}
		for _, pod := range s.pods {
			count("pod", model.HoldIn(pod.View.Labels, pod.View.Annotations))
		}
	}
	return counts
}

// ControllerNamespace is the namespace whose mark pauses all healing.
func (r *Requirements) ControllerNamespace() string { return r.scope.ControllerNamespace }
