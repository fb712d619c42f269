package cel

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// maxSelectorLabels keeps one Service from making every policy too large. Fewer labels select more, but in its own namespace only.
const maxSelectorLabels = 10

// InjectorPods are the pods behind a webhook's Service, which no policy refuses.
type InjectorPods struct {
	namespace string
	selector  []pair
}

// NewInjectorPods takes a Service's namespace and selector. An empty selector selects no pod, and gives false.
func NewInjectorPods(namespace string, selector map[string]string) (InjectorPods, bool) {
	keys := slices.Sorted(maps.Keys(selector))
	pairs := mapped(keys[:min(len(keys), maxSelectorLabels)], func(key string) pair { return pair{key, selector[key]} })
	return InjectorPods{namespace, pairs}, len(pairs) > 0
}

// Include tells whether a pod with these labels is one of them.
func (p InjectorPods) Include(namespace string, labels Pairs) bool {
	return namespace == p.namespace && !slices.ContainsFunc(p.selector, func(want pair) bool {
		value, found := labels.Lookup(want.key)
		return !found || value != want.value
	})
}

// String is the same for two that select alike.
func (p InjectorPods) String() string { return p.test(v1alpha1.TargetPod) }

func (p InjectorPods) test(target v1alpha1.Target) string {
	of := ofObject
	if target == v1alpha1.TargetDeployment {
		of = "object.spec.template"
	}
	terms := mapped(p.selector, func(l pair) string {
		return fmt.Sprintf(`%s.orValue("/") == %s`, entry(of, "labels", l.key), quote(l.value))
	})
	return "request.namespace == " + quote(p.namespace) + " && " + strings.Join(terms, " && ")
}
