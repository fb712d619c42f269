// Package apiclient makes the clients, asks what the controller may do, and
// tells the API server's errors apart.
package apiclient

import (
	"fmt"
	"net/http"
	"sync"

	openreports "github.com/openreports/reports-api/apis/openreports.io/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

var (
	extensions  = schema.GroupVersion{Group: "apiextensions.k8s.io", Version: "v1"}
	aggregation = schema.GroupVersion{Group: "apiregistration.k8s.io", Version: "v1"}
)

// Scheme has the kinds that the controller and the commands use.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(v1alpha1.AddToScheme, corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme,
		policyv1.AddToScheme, discoveryv1.AddToScheme, admissionv1.AddToScheme, authorizationv1.AddToScheme, coordinationv1.AddToScheme, openreports.Install)
	utilruntime.Must(kinds.AddToScheme(scheme))
	for kind, object := range map[schema.GroupVersionKind]runtime.Object{
		extensions.WithKind("CustomResourceDefinition"): &model.CRD{}, extensions.WithKind("CustomResourceDefinitionList"): &model.CRDList{},
		aggregation.WithKind("APIService"): &model.APIService{}, aggregation.WithKind("APIServiceList"): &model.APIServiceList{},
	} {
		scheme.AddKnownTypeWithName(kind, object)
	}
	metav1.AddToGroupVersion(scheme, extensions)
	metav1.AddToGroupVersion(scheme, aggregation)
	return scheme
})

// Mapper knows those kinds without discovery, so that the controller can start while the API server is away.
func Mapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	add := func(scope meta.RESTScope, version schema.GroupVersion, kinds ...string) {
		for _, kind := range kinds {
			mapper.Add(version.WithKind(kind), scope)
		}
	}
	add(meta.RESTScopeNamespace, v1alpha1.GroupVersion, "SidecarReport")
	add(meta.RESTScopeNamespace, schema.GroupVersion(openreports.GroupVersion), "Report")
	add(meta.RESTScopeNamespace, corev1.SchemeGroupVersion, "Pod", "PersistentVolumeClaim", "ResourceQuota", "Service", "ServiceAccount", "Event")
	for _, kind := range model.Kinds {
		add(meta.RESTScopeNamespace, schema.GroupVersion{Group: kind.Group, Version: "v1"}, kind.Kind)
	}
	add(meta.RESTScopeNamespace, policyv1.SchemeGroupVersion, "PodDisruptionBudget")
	add(meta.RESTScopeNamespace, discoveryv1.SchemeGroupVersion, "EndpointSlice")
	add(meta.RESTScopeNamespace, coordinationv1.SchemeGroupVersion, "Lease")
	add(meta.RESTScopeRoot, v1alpha1.GroupVersion, "SidecarRequirement")
	add(meta.RESTScopeRoot, corev1.SchemeGroupVersion, "Namespace", "Node", "PersistentVolume")
	add(meta.RESTScopeRoot, authorizationv1.SchemeGroupVersion, "SelfSubjectAccessReview")
	add(meta.RESTScopeRoot, extensions, "CustomResourceDefinition")
	add(meta.RESTScopeRoot, aggregation, "APIService")
	add(meta.RESTScopeRoot, admissionv1.SchemeGroupVersion, "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding")

	return mapper
}

// New returns a client without a cache.
func New(config *rest.Config) (client.WithWatch, error) {
	config = rest.CopyConfig(config)
	// Warnings about a probe are about a tenant's template, and would fill our log.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	c, err := client.NewWithWatch(config, client.Options{Scheme: Scheme(), Mapper: Mapper()})
	if err != nil {
		return nil, fmt.Errorf("making a client: %w", err)
	}
	return c, nil
}

// NarrowWindows lets the API server send 512 KiB ahead on a stream, not 4 MiB,
// which every list of a cold start would fill. It must come before any request.
func NarrowWindows(transport http.RoundTripper) http.RoundTripper {
	switch t := transport.(type) {
	case utilnet.RoundTripperWrapper:
		NarrowWindows(t.WrappedRoundTripper())
	case *http.Transport:
		if t.HTTP2 == nil {
			t.HTTP2 = &http.HTTP2Config{}
		}
		t.HTTP2.MaxReceiveBufferPerStream = 512 << 10
	}
	return transport
}
