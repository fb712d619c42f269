package model

import (
	"net/url"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/sidecarguard/sidecarguard/cel"
)

// CRD is a CustomResourceDefinition less its schemas, which take far longer to decode than all else that is watched.
type CRD = Partial[crdSpec]

type crdSpec struct {
	Conversion struct {
		Webhook struct {
			ClientConfig struct {
				URL     string  `json:"url"`
				Service service `json:"service"`
			} `json:"clientConfig"`
		} `json:"webhook"`
	} `json:"conversion"`
}

// APIService is what is read of an aggregated API.
type APIService = Partial[apiServiceSpec]

type apiServiceSpec struct {
	Service service `json:"service"`
}

type service struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Partial is an object of which only a part of the spec is decoded. That part must hold no pointer.
type Partial[S comparable] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              S `json:"spec"`
}

// DeepCopyObject implements runtime.Object.
func (p *Partial[S]) DeepCopyObject() runtime.Object { return p.deepCopy() }

func (p *Partial[S]) deepCopy() *Partial[S] { return &Partial[S]{p.TypeMeta, *p.DeepCopy(), p.Spec} }

// PartialList is a list of such objects.
type PartialList[S comparable] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Partial[S] `json:"items"`
}

// CRDList is a list of CRDs.
type CRDList = PartialList[crdSpec]

// APIServiceList is a list of APIServices.
type APIServiceList = PartialList[apiServiceSpec]

// DeepCopyObject implements runtime.Object.
func (l *PartialList[S]) DeepCopyObject() runtime.Object {
	list := &PartialList[S]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		list.Items = append(list.Items, *l.Items[i].deepCopy())
	}
	return list
}

// Called lists the Services that the API server calls on account of a webhook configuration, a CRD or an APIService.
func Called(object Object) (services []types.NamespacedName) {
	switch object := object.(type) {
	case *admissionv1.MutatingWebhookConfiguration:
		for _, w := range object.Webhooks {
			services = append(services, ServiceOf(w.ClientConfig))
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for _, w := range object.Webhooks {
			services = append(services, ServiceOf(w.ClientConfig))
		}
	case *CRD:
		c := object.Spec.Conversion.Webhook.ClientConfig
		services = append(services, types.NamespacedName(c.Service), serviceAt(c.URL))
	case *APIService:
		services = append(services, types.NamespacedName(object.Spec.Service))
	}
	return slices.DeleteFunc(services, func(s types.NamespacedName) bool { return s.Name == "" })
}

// ServiceOf names the Service of a webhook, or is zero.
func ServiceOf(c admissionv1.WebhookClientConfig) types.NamespacedName {
	if c.Service != nil {
		return types.NamespacedName{Namespace: c.Service.Namespace, Name: c.Service.Name}
	}
	return serviceAt(ptr.Deref(c.URL, ""))
}

// serviceAt names the Service of a URL such as https://NAME.NAMESPACE.svc/inject, or is zero.
func serviceAt(address string) types.NamespacedName {
	if u, err := url.Parse(address); err == nil {
		if parts := strings.Split(u.Hostname(), "."); len(parts) >= 3 && parts[2] == "svc" {
			return types.NamespacedName{Namespace: parts[1], Name: parts[0]}
		}
	}
	return types.NamespacedName{}
}

// PodsBehind lists, in order, the pods that the Services select. selectorOf gives nil for one that is missing or selects none.
func PodsBehind(services []types.NamespacedName, selectorOf func(types.NamespacedName) map[string]string) (pods []cel.Exemption) {
	seen := map[types.NamespacedName]bool{}
	for _, service := range services {
		if seen[service] {
			continue
		}
		seen[service] = true
		if selector := selectorOf(service); len(selector) > 0 {
			pods = append(pods, cel.ExemptionOf(service.Namespace, labels.SelectorFromValidatedSet(selector)))
		}
	}
	slices.Sort(pods)
	return slices.Compact(pods)
}
