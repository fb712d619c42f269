package cache

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/cache/trim"
)

// The API server's work for each page grows with the whole list, so pages that we need not hold grow with it too.
const smallestPage, largestPage = 2500, 10000

// forbiddenRetry keeps an optional right that is missing from filling the log.
const forbiddenRetry = 30 * time.Second

// Key names an object within its kind.
type Key = client.ObjectKey

// Handler receives a reflector's records, one call at a time.
type Handler[R any] interface {
	Put(key Key, record R)
	Remove(key Key)
	// Keys lists what the handler holds, so that a new list can remove what has gone.
	Keys() []Key
}

// Runner is a Reflector of any kind.
type Runner interface {
	// Run follows the API server until the context ends, through any outage.
	Run(ctx context.Context)
	// Synced tells whether the handler has had a whole list.
	Synced() bool
}

// Reflector streams objects of type T into a handler, as records of type R.
type Reflector[T client.Object, R any] struct {
	Client client.WithWatch
	// List is an empty list of T.
	List    client.ObjectList
	Options []client.ListOption
	Reduce  func(T) R
	Handler Handler[R]
	// ReduceList, if set, returns what stands in for Reduce during one list.
	ReduceList func() func(T) R
	// Reached, if set, is told each resource version before the handler gets its changes, and Applied after.
	Reached, Applied func(resourceVersion string)
	// Left, if set, gets each object that the watch removes, before the handler loses it.
	Left func(T)
	// Listed, if set, is called after each whole list.
	Listed func()
	// Failing, if set, is told of each list and watch whether it failed.
	Failing func(bool)
	// Optional lets the controller run without the right to list. Known then tells whether the handler can be believed.
	Optional bool

	synced, forbidden atomic.Bool
}

// Known tells whether the handler has had a whole list, and the right to it has not been lost since.
func (r *Reflector[T, R]) Known() bool { return r.synced.Load() && !r.forbidden.Load() }

// Synced implements Runner.
func (r *Reflector[T, R]) Synced() bool { return r.synced.Load() || r.forbidden.Load() }

// Run implements Runner.
func (r *Reflector[T, R]) Run(ctx context.Context) {
	zero := newItem(r.List)
	source := paged{&toolscache.ListWatch{ListWithContextFunc: r.list, WatchFuncWithContext: r.watch}}
	toolscache.NewReflectorWithOptions(source, zero, store[T, R]{r}, toolscache.ReflectorOptions{
		Name: fmt.Sprintf("%T", zero),
		// The default of up to a minute would leave us blind just when the cluster recovers.
		Backoff: &wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Jitter: 1, Cap: 2 * time.Second, Steps: math.MaxInt32},
	}).RunWithContext(ctx)
}

// paged declines streaming lists, which send each object as an event of its own and are slower than large pages.
type paged struct{ *toolscache.ListWatch }

func (paged) IsWatchListSemanticsUnSupported() bool { return true }

func (r *Reflector[T, R]) watch(ctx context.Context, raw metav1.ListOptions) (watch.Interface, error) {
	empty, _ := r.List.DeepCopyObject().(client.ObjectList) // a copy has the same type
	w, err := r.Client.Watch(ctx, empty, (&client.ListOptions{Raw: &raw}).ApplyOptions(r.Options))
	return w, r.noting(err)
}

func (r *Reflector[T, R]) noting(err error) error {
	if r.Failing != nil {
		r.Failing(err != nil)
	}
	return err
}

// list ignores the reflector's options: at resource version 0 the API server
// ignores the page size and sends everything at once.
func (r *Reflector[T, R]) list(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	if r.forbidden.Load() {
		select {
		case <-time.After(forbiddenRetry):
		case <-ctx.Done():
		}
	}
	all, reduce := &listed[R]{}, r.Reduce
	if r.ReduceList != nil {
		reduce = r.ReduceList()
	}
	version, err := r.each(ctx, func(object T) { all.add(client.ObjectKeyFromObject(object), reduce(object)) })
	if r.Optional && (err == nil || apierrors.IsForbidden(err)) {
		r.forbidden.Store(err != nil)
	}
	return &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: version}, Items: []runtime.Object{all}}, r.noting(err)
}

// each visits every object of a consistent list, and returns the list's resource version.
// Where the client trims, the object is used again, and so are a pod's maps and slices: visit must not keep them.
func (r *Reflector[T, R]) each(ctx context.Context, visit func(T)) (string, error) {
	limit, seen, decode := client.Limit(apiclient.PageSize), client.Limit(0), decoderOf(r.List)
	// Where the client trims, not even a page is held: a decoded one takes megabytes.
	ctx = trim.Divert(ctx, func(item []byte) error {
		object, err := decode(item)
		if err != nil {
			return fmt.Errorf("decoding an item of %T: %w", r.List, err)
		}
		seen++
		limit = min(max(seen, smallestPage), largestPage)
		visit(object.(T)) //nolint:forcetypeassert // it is an item of a list of T
		return nil
	})
	// Through the pointer, each page gets the limit as it is by then.
	return apiclient.EachConsistent(ctx, r.Client, r.List, visit, append([]client.ListOption{&limit}, r.Options...)...)
}

// decoderOf decodes each of a list's items into the same object.
func decoderOf(list client.ObjectList) func(item []byte) (runtime.Object, error) {
	switch object := newItem(list).(type) {
	case *corev1.Pod:
		var pods trim.Pods
		return func(item []byte) (runtime.Object, error) { return pods.Decode(item) }
	case interface {
		runtime.Object
		Reset()
		Unmarshal(encoded []byte) error
	}:
		return func(item []byte) (runtime.Object, error) {
			object.Reset()
			return object, object.Unmarshal(item)
		}
	}
	return func([]byte) (runtime.Object, error) {
		return nil, errors.New("it came as protobuf, which its type cannot read")
	}
}

// listed carries a whole list through the reflector, which wants API objects. Memory peaks as a list ends, so it adds little to the records.
type listed[R any] struct{ runs []run[R] }

// run holds consecutive objects of one namespace, so that the namespace is stored once.
type run[R any] struct {
	namespace string
	names     []string
	records   []R
}

func (l *listed[R]) add(key Key, record R) {
	if len(l.runs) == 0 || l.runs[len(l.runs)-1].namespace != key.Namespace {
		l.runs = append(l.runs, run[R]{namespace: key.Namespace})
	}
	last := &l.runs[len(l.runs)-1]
	last.names, last.records = append(last.names, key.Name), append(last.records, record)
}

func (l *listed[R]) drain(take func(Key, R)) {
	for i, r := range l.runs {
		for j, name := range r.names {
			take(Key{Namespace: r.namespace, Name: name}, r.records[j])
		}
		l.runs[i] = run[R]{}
	}
}

func (*listed[R]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (l *listed[R]) DeepCopyObject() runtime.Object { return l }
func (*listed[R]) GetObjectMeta() metav1.Object     { return &metav1.ObjectMeta{} }

// store adapts a Reflector to the untyped interface of client-go's.
type store[T client.Object, R any] struct{ *Reflector[T, R] }

func (s store[T, R]) Add(item any) error { return s.Update(item) }
func (store[T, R]) Resync() error        { return nil }

func (s store[T, R]) Update(item any) error {
	return s.event(item, func(object T) { s.Handler.Put(client.ObjectKeyFromObject(object), s.Reduce(object)) })
}

func (s store[T, R]) Delete(item any) error {
	return s.event(item, func(object T) {
		if s.Left != nil {
			s.Left(object)
		}
		s.Handler.Remove(client.ObjectKeyFromObject(object))
	})
}

// UpdateResourceVersion is called after each event, and for bookmarks.
func (s store[T, R]) UpdateResourceVersion(version string) {
	if s.Applied != nil {
		s.Applied(version)
	}
}

func (s store[T, R]) event(item any, apply func(T)) error {
	object, ok := item.(T)
	if !ok {
		return fmt.Errorf("unexpected %T in a watch", item)
	}
	if s.Reached != nil {
		s.Reached(object.GetResourceVersion())
	}
	apply(object)
	return nil
}

func (s store[T, R]) Replace(items []any, resourceVersion string) error {
	if s.Reached != nil {
		s.Reached(resourceVersion)
	}
	gone := map[Key]struct{}{}
	for _, key := range s.Handler.Keys() {
		gone[key] = struct{}{}
	}
	for _, item := range items {
		all, ok := item.(*listed[R])
		if !ok {
			return fmt.Errorf("unexpected %T in a list", item)
		}
		all.drain(func(key Key, record R) {
			delete(gone, key)
			s.Handler.Put(key, record)
		})
	}
	for key := range gone {
		s.Handler.Remove(key)
	}
	s.UpdateResourceVersion(resourceVersion)
	s.synced.Store(true)
	if s.Listed != nil {
		s.Listed()
	}
	return nil
}

// newItem returns an empty object of the type that a list holds.
func newItem(list client.ObjectList) runtime.Object {
	items, _ := reflect.TypeOf(list).Elem().FieldByName("Items")
	return reflect.New(items.Type.Elem()).Interface().(runtime.Object) //nolint:forcetypeassert // lists hold objects
}
