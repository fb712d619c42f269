package cache

import (
	"maps"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Store holds whole objects of one kind, less their managed fields, and shows
// the controller its own writes at once. What it returns must not be changed.
type Store[T client.Object] struct {
	*Reflector[T, T]
	// Changed gets the old and the new form of each object that the API server reports.
	Changed model.Topic[T]

	mu      sync.RWMutex
	objects map[Key]T
	// ahead has the objects whose latest write the watch has yet to deliver.
	ahead map[Key]bool
	// reached is the resource version that the watch has delivered.
	reached string
}

// NewStore returns an empty store.
func NewStore[T client.Object](c client.WithWatch, list client.ObjectList, options ...client.ListOption) *Store[T] {
	s := &Store[T]{objects: map[Key]T{}, ahead: map[Key]bool{}}
	s.Reflector = &Reflector[T, T]{Client: c, List: list, Options: options, Handler: s,
		Reduce: func(object T) T {
			object.SetManagedFields(nil)
			return object
		},
		Reached: func(version string) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.reached = version
		},
	}
	return s
}

// Get returns an object, or nil.
func (s *Store[T]) Get(key Key) T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.objects[key]
}

// All returns every object, in no order.
func (s *Store[T]) All() []T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.objects))
}

// Wrote takes the API server's answer to a write, unless the watch is already past it.
func (s *Store[T]) Wrote(object T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if newer(object.GetResourceVersion(), s.reached) {
		key := client.ObjectKeyFromObject(object)
		s.objects[key], s.ahead[key] = s.Reduce(object), true
	}
}

// Deleted drops an object that the controller has deleted, unless another has taken its name.
func (s *Store[T]) Deleted(object T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := client.ObjectKeyFromObject(object)
	if held, ok := s.objects[key]; ok && held.GetUID() == object.GetUID() {
		delete(s.objects, key)
	}
}

// Put implements Handler.
func (s *Store[T]) Put(key Key, object T) {
	s.mu.Lock()
	old, had := s.objects[key]
	if !had || !s.ahead[key] || !newer(old.GetResourceVersion(), object.GetResourceVersion()) {
		s.objects[key] = object
		delete(s.ahead, key)
	}
	s.mu.Unlock()
	if had {
		s.Changed.Publish(old)
	}
	s.Changed.Publish(object)
}

// Remove implements Handler.
func (s *Store[T]) Remove(key Key) {
	s.mu.Lock()
	old, had := s.objects[key]
	delete(s.objects, key)
	delete(s.ahead, key)
	s.mu.Unlock()
	if had {
		s.Changed.Publish(old)
	}
}

// Keys implements Handler. It is called as a new list starts, which overrules our own
// writes too: resource versions go back when etcd is restored.
func (s *Store[T]) Keys() []Key {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.ahead)
	return slices.Collect(maps.Keys(s.objects))
}

func newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

// Webhooks holds the cluster's MutatingWebhookConfigurations. Without the right to read them it is not Known.
type Webhooks = Store[*admissionv1.MutatingWebhookConfiguration]

// NewWebhooks returns an empty store.
func NewWebhooks(c client.WithWatch) *Webhooks {
	s := NewStore[*admissionv1.MutatingWebhookConfiguration](c, &admissionv1.MutatingWebhookConfigurationList{})
	s.Optional = true
	return s
}
