// Package apiclient makes the clients, asks what the controller may do, and
// tells the API server's errors apart.
package apiclient

import (
	"errors"
	"fmt"
	"net/http"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// New returns a client without a cache. It knows its kinds without
// discovery, so that the controller can start while the API server is away.
func New(config *rest.Config) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	err := errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), batchv1.AddToScheme(scheme),
		policyv1.AddToScheme(scheme), discoveryv1.AddToScheme(scheme), admissionv1.AddToScheme(scheme), authorizationv1.AddToScheme(scheme))
	if err != nil {
		return nil, fmt.Errorf("registering kinds: %w", err)
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	add := func(scope meta.RESTScope, version schema.GroupVersion, kinds ...string) {
		for _, kind := range kinds {
			mapper.Add(version.WithKind(kind), scope)
		}
	}
	add(meta.RESTScopeNamespace, v1alpha1.GroupVersion, "SidecarReport")
	add(meta.RESTScopeNamespace, corev1.SchemeGroupVersion, "Pod", "Service")
	for _, kind := range model.Kinds {
		add(meta.RESTScopeNamespace, schema.GroupVersion{Group: kind.Group, Version: "v1"}, kind.Kind)
	}
	add(meta.RESTScopeNamespace, policyv1.SchemeGroupVersion, "PodDisruptionBudget")
	add(meta.RESTScopeNamespace, discoveryv1.SchemeGroupVersion, "EndpointSlice")
	add(meta.RESTScopeRoot, v1alpha1.GroupVersion, "SidecarRequirement")
	add(meta.RESTScopeRoot, corev1.SchemeGroupVersion, "Namespace", "Node")
	add(meta.RESTScopeRoot, authorizationv1.SchemeGroupVersion, "SelfSubjectAccessReview")
	add(meta.RESTScopeRoot, schema.GroupVersion{Group: "apiextensions.k8s.io", Version: "v1"}, "CustomResourceDefinition")
	add(meta.RESTScopeRoot, admissionv1.SchemeGroupVersion,
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding")

	config = rest.CopyConfig(config)
	// Warnings about a probe are about a tenant's template, and would fill our log.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	c, err := client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: mapper})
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
