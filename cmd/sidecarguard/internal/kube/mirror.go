package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/cache"
)

// Mirror is a reader for one goroutine that reads again and again. It fetches each list once, and then
// follows it by a watch, through any outage. A Get goes to the API server.
type Mirror struct {
	client  client.WithWatch
	trim    func(client.Object)
	lists   map[string]*mirrored
	changed chan struct{}
}

// NewMirror returns a mirror that holds nothing yet. trim drops from an object what will not be read.
func NewMirror(c client.WithWatch, trim func(client.Object)) *Mirror {
	return &Mirror{client: c, trim: trim, lists: map[string]*mirrored{}, changed: make(chan struct{}, 1)}
}

// Changed receives once a list would give another answer.
func (m *Mirror) Changed() <-chan struct{} { return m.changed }

// Get implements client.Reader.
func (m *Mirror) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return m.client.Get(ctx, key, object, options...)
}

// List gives the whole list as one page, which must not be changed. It fails while the list cannot be
// followed, as without the right to watch. The watch lasts as long as the context of the first call.
func (m *Mirror) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	all := (&client.ListOptions{}).ApplyOptions(options)
	which := &client.ListOptions{Namespace: all.Namespace, LabelSelector: all.LabelSelector, FieldSelector: all.FieldSelector}
	key := fmt.Sprintf("%T %v %q %v %v", list, list.GetObjectKind().GroupVersionKind(), which.Namespace, which.LabelSelector, which.FieldSelector)
	if m.lists[key] == nil {
		m.lists[key] = m.follow(ctx, list, which)
	}
	select {
	case <-m.lists[key].answered:
		return m.lists[key].fill(list)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (m *Mirror) follow(ctx context.Context, list client.ObjectList, which *client.ListOptions) *mirrored {
	ctx, stop := context.WithCancel(ctx)
	l := &mirrored{WithWatch: m.client, changed: m.changed, stop: stop, answered: make(chan struct{}), objects: map[cache.Key]client.Object{}}
	empty, _ := list.DeepCopyObject().(client.ObjectList) // a copy has the same type
	reflector := &cache.Reflector[client.Object, client.Object]{
		Client: l, List: empty, Options: []client.ListOption{which}, Handler: l,
		Reduce: func(object client.Object) client.Object {
			object.SetManagedFields(nil)
			m.trim(object)
			return object
		},
	}
	go reflector.Run(ctx)
	return l
}

// mirrored is one list. It is both its reflector's handler and its client, by which it learns of failures.
type mirrored struct {
	client.WithWatch
	changed chan<- struct{}
	stop    func()
	// answered is closed once the first watch has begun, or failed to.
	answered chan struct{}

	mu      sync.Mutex
	objects map[cache.Key]client.Object
	err     error
	// tried tells that answered is closed, and worked that a watch has begun.
	tried, worked bool
}

func (l *mirrored) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := l.WithWatch.List(ctx, list, options...)
	if err != nil {
		l.note(err)
	}
	return err
}

func (l *mirrored) Watch(ctx context.Context, list client.ObjectList, options ...client.ListOption) (watch.Interface, error) {
	events, err := l.WithWatch.Watch(ctx, list, options...)
	l.note(err)
	return events, err
}

func (l *mirrored) note(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case apierrors.IsResourceExpired(err): // a new list follows at once
		return
	case err == nil:
		l.worked = true
	case l.worked:
		// An API server that is starting may refuse anything. That must not pass for a missing right or kind.
		err = errors.New(err.Error())
	case apierrors.IsForbidden(err), IsNotInstalled(err):
		l.stop()
	}
	if (err == nil) != (l.err == nil) {
		l.signal()
	}
	if l.err = err; !l.tried {
		l.tried = true
		close(l.answered)
	}
}

func (l *mirrored) signal() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func (l *mirrored) fill(list client.ObjectList) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return l.err
	}
	var items []runtime.Object
	for _, key := range slices.SortedFunc(maps.Keys(l.objects), func(a, b cache.Key) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	}) {
		items = append(items, l.objects[key])
	}
	return meta.SetList(list, items)
}

func (l *mirrored) Put(key cache.Key, object client.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !equality.Semantic.DeepEqual(l.objects[key], object) {
		l.objects[key] = object
		l.signal()
	}
}

func (l *mirrored) Remove(key cache.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.objects, key)
	l.signal()
}

func (l *mirrored) Keys() []cache.Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.objects))
}
