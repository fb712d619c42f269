package model

import (
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/cel"
)

// InjectorPodsOf lists, in a stable order, the pods behind every mutating webhook on pods.
// selectorOf gives a Service's selector, or nil.
func InjectorPodsOf(configurations []*admissionv1.MutatingWebhookConfiguration, selectorOf func(types.NamespacedName) map[string]string) []cel.InjectorPods {
	found := map[string]cel.InjectorPods{}
	for _, configuration := range configurations {
		for _, webhook := range configuration.Webhooks {
			service := webhook.ClientConfig.Service
			if service == nil || !slices.ContainsFunc(webhook.Rules, coversPods) {
				continue
			}
			if pods, ok := cel.NewInjectorPods(service.Namespace, selectorOf(types.NamespacedName{Namespace: service.Namespace, Name: service.Name})); ok {
				found[pods.String()] = pods
			}
		}
	}
	var all []cel.InjectorPods
	for _, key := range slices.Sorted(maps.Keys(found)) {
		all = append(all, found[key])
	}
	return all
}

func coversPods(rule admissionv1.RuleWithOperations) bool {
	return (slices.Contains(rule.APIGroups, "") || slices.Contains(rule.APIGroups, "*")) &&
		slices.ContainsFunc(rule.Resources, func(r string) bool { return slices.Contains([]string{"pods", "pods/*", "*", "*/*"}, r) })
}

// WithInjectorPods returns the requirements as they are with these pods spared: c itself, if they are already.
func (c *Requirements) WithInjectorPods(pods []cel.InjectorPods) *Requirements {
	if slices.EqualFunc(c.InjectorPods, pods, func(a, b cel.InjectorPods) bool { return a.String() == b.String() }) {
		return c
	}
	next := *c
	next.InjectorPods, next.Version = pods, versions.Add(1)
	return &next
}

// Spares tells whether no policy refuses a pod with these labels, whatever it lacks.
func (c *Requirements) Spares(namespace *cel.Namespace, labels cel.Pairs) bool {
	return namespace.Labels.Get(v1alpha1.LabelAdmission) == v1alpha1.LabelAdmissionDisabled ||
		slices.Contains(c.InjectorNamespaces, namespace.Name) ||
		slices.ContainsFunc(c.InjectorPods, func(p cel.InjectorPods) bool { return p.Include(namespace.Name, labels) })
}
