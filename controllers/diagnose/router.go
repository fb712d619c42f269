package diagnose

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Router evaluates the selectors of the webhooks that are called for new pods. It is quick enough for every workload of a cluster.
type Router struct{ hooks []selectors }

type selectors struct {
	name string
	// injector tells that the webhook may be the injector's.
	injector          bool
	namespace, object labels.Selector
}

// NewRouter returns nil for a requirement whose sidecar no webhook adds to pods.
func NewRouter(spec *v1alpha1.SidecarRequirementSpec, configurations []*admissionv1.MutatingWebhookConfiguration) *Router {
	if spec.Inject != nil || spec.Target == v1alpha1.TargetDeployment {
		return nil
	}
	r, creating, named := &Router{}, Creating(&corev1.Pod{}, nil), Webhooks(spec.Injector, configurations)
	for _, w := range AllWebhooks(configurations) {
		if creating.CoveredBy(w) {
			r.hooks = append(r.hooks, selectors{
				name: w.String(), injector: !identifies(spec.Injector) || slices.Contains(named, w),
				namespace: selectorOf(w.NamespaceSelector), object: selectorOf(w.ObjectSelector),
			})
		}
	}
	return r
}

func selectorOf(selector *metav1.LabelSelector) labels.Selector {
	if s, err := metav1.LabelSelectorAsSelector(selector); err == nil && selector != nil {
		return s
	}
	return labels.Everything()
}

// Equal tells whether both route alike. Either may be nil.
func (r *Router) Equal(other *Router) bool {
	if r == nil || other == nil {
		return r == other
	}
	return slices.EqualFunc(r.hooks, other.hooks, func(a, b selectors) bool {
		return a.name == b.name && a.injector == b.injector && a.namespace.String() == b.namespace.String() && a.object.String() == b.object.String()
	})
}

// LeftOut returns "" if a webhook of the injector may be called for a pod. Otherwise it returns a key that is
// the same for all pods that meet the same webhooks. admitted, which may be nil, has the labels that earlier webhooks add.
func (r *Router) LeftOut(namespace *model.Namespace, template, admitted *model.PodView) string {
	var buffer [32]byte
	key := append(buffer[:0], '/')
	for _, hook := range r.hooks {
		inNamespace := hook.namespace.Matches(&namespace.Labels)
		called := inNamespace && (hook.object.Matches(&template.Labels) || admitted != nil && hook.object.Matches(&admitted.Labels))
		switch {
		case called && hook.injector:
			return ""
		case called:
			key = append(key, 'c')
		case inNamespace && hook.injector: // which a diagnosis words in another way
			key = append(key, 'o')
		default:
			key = append(key, '-')
		}
	}
	return string(key)
}

// LeavesOutAllOf tells that no webhook of the injector is called for any pod of a namespace.
func (r *Router) LeavesOutAllOf(namespace *model.Namespace) bool {
	return !slices.ContainsFunc(r.hooks, func(hook selectors) bool { return hook.injector && hook.namespace.Matches(&namespace.Labels) })
}
