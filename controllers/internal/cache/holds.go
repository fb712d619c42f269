package cache

import "github.com/sidecarguard/sidecarguard/controllers/internal/model"

// holdOf is zero for a namespace that is not known.
func holdOf(namespace *model.Namespace) model.Hold {
	if namespace == nil {
		return 0
	}
	return model.HoldIn(namespace.Labels, namespace.Annotations)
}

// NamespaceHold returns the do-not-heal mark of a namespace.
func (inv *Cache) NamespaceHold(name string) model.Hold { return holdOf(inv.Namespace(name)) }

// ControllerNamespace is the namespace whose mark pauses all healing.
func (r *Requirements) ControllerNamespace() string { return r.scope.ControllerNamespace }
