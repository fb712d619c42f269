package apiclient

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"golang.org/x/sync/singleflight"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Pooling returns a reader on which those who get the same object at once share a request.
// No answer is older than its question: who comes while a request is under way shares the next.
func Pooling(reader client.Reader) client.Reader { return &pooling{Reader: reader} }

type pooling struct {
	client.Reader
	gets singleflight.Group
}

// poolTimeout bounds a request, which must not end with the first of those who wait for it.
const poolTimeout = 30 * time.Second

type answer struct {
	asked  time.Time
	object client.Object
}

func (p *pooling) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if len(options) > 0 {
		return p.Reader.Get(ctx, key, into, options...)
	}
	name, asked := fmt.Sprintf("%T %s %s", into, into.GetObjectKind().GroupVersionKind(), key), time.Now()
	empty, _ := into.DeepCopyObject().(client.Object) // a copy has the same type
	get := func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), poolTimeout)
		defer cancel()
		return answer{time.Now(), empty}, p.Reader.Get(ctx, key, empty)
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case result := <-p.gets.DoChan(name, get):
			if got, _ := result.Val.(answer); !got.asked.Before(asked) {
				reflect.ValueOf(into).Elem().Set(reflect.ValueOf(got.object.DeepCopyObject()).Elem())
				return result.Err
			}
		}
	}
}
