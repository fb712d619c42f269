package kube

import (
	"context"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
)

// connection is a command's client. It uses discovery only where it must, since a cluster may forbid that.
type connection struct {
	client.WithWatch
	http      *http.Client
	mapper    *fixedFirst
	discovery discovery.DiscoveryInterface
	metadata  metadata.Interface
}

// newConnection makes no request. Its requests for discovery end with ctx.
func newConnection(ctx context.Context, config *rest.Config) (*connection, error) {
	discovering := rest.CopyConfig(config)
	if err := apiclient.BulkPages(config); err != nil {
		return nil, err
	}
	discovering.Wrap(func(next http.RoundTripper) http.RoundTripper { return interruptible{ctx, next} })
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return quietDryRuns{next} })
	httpClient, err := rest.HTTPClientFor(discovering)
	if err != nil {
		return nil, err
	}
	c := &connection{http: httpClient, mapper: &fixedFirst{RESTMapper: apiclient.Mapper()}}
	if c.mapper.discovered, err = apiutil.NewDynamicRESTMapper(discovering, httpClient); err != nil {
		return nil, err
	}
	if c.WithWatch, err = client.NewWithWatch(config, client.Options{Scheme: apiclient.Scheme(), Mapper: c.mapper}); err != nil {
		return nil, err
	}
	// These fail only for a config that the client has refused.
	c.discovery, c.metadata = discovery.NewDiscoveryClientForConfigOrDie(discovering), metadata.NewForConfigOrDie(config)
	return c, nil
}

// List lets IsNotInstalled tell a missing CRD even to a user who may not list requirements.
// The API server checks rights first, so it answers that user with Forbidden either way.
func (c *connection) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.WithWatch.List(ctx, list, options...)
	if _, isRequirements := list.(*v1alpha1.SidecarRequirementList); isRequirements && apierrors.IsForbidden(err) {
		if kind := v1alpha1.GroupVersion.WithKind("SidecarRequirement"); c.lacks(kind) {
			return &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}
		}
	}
	return err
}

// lacks is false where discovery cannot tell.
func (c *connection) lacks(kind schema.GroupVersionKind) bool {
	served, err := c.discovery.ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if err != nil {
		return apierrors.IsNotFound(err)
	}
	return !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Kind == kind.Kind })
}

// fixedFirst asks the cluster only about the kinds that its fixed mapper lacks.
type fixedFirst struct {
	meta.RESTMapper
	discovered meta.RESTMapper
}

// RESTMapping is all that a client asks of its mapper.
func (m *fixedFirst) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	if mapping, err := m.RESTMapper.RESTMapping(kind, versions...); err == nil {
		return mapping, nil
	}
	return m.discovered.RESTMapping(kind, versions...)
}

// interruptible ends requests with the command, since mappers and discovery take no context.
// It keeps a little of each until then, so it is only for those few.
type interruptible struct {
	command context.Context
	next    http.RoundTripper
}

func (t interruptible) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := t.command.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(request.Context())
	context.AfterFunc(t.command, cancel)
	return t.next.RoundTrip(request.WithContext(ctx))
}

// quietDryRuns drops the API server's warnings about a dry run. A command may make one for each workload.
type quietDryRuns struct{ next http.RoundTripper }

func (t quietDryRuns) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err == nil && request.URL.Query().Has("dryRun") {
		response.Header.Del("Warning")
	}
	return response, err
}
