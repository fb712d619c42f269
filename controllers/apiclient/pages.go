package apiclient

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// PageSize is how many objects a page has, unless a client.Limit says otherwise.
const PageSize = 500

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
		if err := reader.List(ctx, page, (&client.ListOptions{Limit: PageSize, Continue: token}).ApplyOptions(options)); err != nil {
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

// offeredToken is the continue token that the API server offers in place of one that has expired, if any.
func offeredToken(err error) string {
	if expired, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsResourceExpired(err) {
		return expired.ErrStatus.Continue
	}
	return ""
}
