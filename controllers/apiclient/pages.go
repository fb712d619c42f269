package apiclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PageSize is how many objects a page has, unless a client.Limit says otherwise.
const PageSize = 500

// laterPageTimeout is twice what the API server gives a request by default. Nothing else notices that a connection of BulkPages has gone silent.
const laterPageTimeout = 2 * time.Minute

// BulkPages has each page of a list but the first sent over a connection of its own, by HTTP/1.1. With HTTP/2's frames,
// a long list takes half as long again. It must come before any wrapper that reads responses.
func BulkPages(config *rest.Config) error {
	plain := rest.CopyConfig(config)
	plain.NextProtos, plain.WrapTransport = []string{"http/1.1"}, nil
	bulk, err := rest.TransportFor(plain)
	if err != nil {
		return fmt.Errorf("making a client: %w", err)
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return bulkPages{next, bulk} })
	return nil
}

type bulkPages struct{ next, bulk http.RoundTripper }

// WrappedRoundTripper lets client-go reach the connections below.
func (t bulkPages) WrappedRoundTripper() http.RoundTripper { return t.next }

func (t bulkPages) RoundTrip(request *http.Request) (*http.Response, error) {
	if !request.URL.Query().Has("continue") {
		return t.next.RoundTrip(request)
	}
	once := *request
	once.Close = true
	return t.bulk.RoundTrip(&once)
}

// Each visits the objects of an empty list's kind, and holds one page at a time.
// A long list can outlive its resource version. It then goes on from the same key in a newer one.
func Each[T client.Object](ctx context.Context, reader client.Reader, empty client.ObjectList, visit func(T), options ...client.ListOption) error {
	for token := ""; ; {
		_, failed, err := pages(ctx, reader, empty, token, visit, options)
		token = offeredToken(err)
		if token == "" || token == failed {
			return err
		}
	}
}

// EachConsistent is Each at one resource version, which it returns. It fails if that expires,
// since a watch would miss what changed in the earlier pages meanwhile.
func EachConsistent[T client.Object](ctx context.Context, reader client.Reader, empty client.ObjectList, visit func(T), options ...client.ListOption) (string, error) {
	version, _, err := pages(ctx, reader, empty, "", visit, options)
	return version, err
}

// EachMetadata is Each for only the metadata of any kind's objects.
func EachMetadata(ctx context.Context, reader client.Reader, kind schema.GroupVersionKind, visit func(*metav1.PartialObjectMetadata), options ...client.ListOption) error {
	empty := &metav1.PartialObjectMetadataList{}
	empty.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	return Each(ctx, reader, empty, func(object *metav1.PartialObjectMetadata) {
		object.SetGroupVersionKind(kind)
		visit(object)
	}, options...)
}

// pages lists from a continue token to the end. After an error, it returns the token of the page that failed.
func pages[T client.Object](ctx context.Context, reader client.Reader, empty client.ObjectList, token string, visit func(T), options []client.ListOption) (version, failed string, err error) {
	for {
		page, _ := empty.DeepCopyObject().(client.ObjectList) // a copy has the same type
		if err := listPage(ctx, reader, page, (&client.ListOptions{Limit: PageSize, Continue: token}).ApplyOptions(options)); err != nil {
			return "", token, err
		}
		// With its own allocation, an object that is kept does not keep its whole page alive.
		err := meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			object, ok := item.(T)
			if !ok {
				return fmt.Errorf("%T holds an unexpected %T", page, item)
			}
			visit(object)
			return nil
		})
		if err != nil || page.GetContinue() == "" {
			return page.GetResourceVersion(), token, err
		}
		token = page.GetContinue()
	}
}

func listPage(ctx context.Context, reader client.Reader, page client.ObjectList, options *client.ListOptions) error {
	if options.Continue != "" {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, laterPageTimeout)
		defer cancel()
	}
	return reader.List(ctx, page, options)
}

// offeredToken is the continue token that the API server offers in place of one that has expired, if any.
func offeredToken(err error) string {
	if expired, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsResourceExpired(err) {
		return expired.ErrStatus.Continue
	}
	return ""
}
