package cache

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Services watches the Services that requirements name, and only those. They
// say when a probe is worth making; they never justify a disruption.
type Services struct {
	Client       client.WithWatch
	Requirements *Requirements
	// Changed gets each requirement whose Service, or its ready endpoints, changed.
	Changed model.Topic[string]

	running sync.WaitGroup
	mu      sync.Mutex
	watches map[v1alpha1.ServiceReference]*serviceWatch
}

type serviceWatch struct {
	services  *Store[*corev1.Service]
	slices    *Store[*discoveryv1.EndpointSlice]
	stop      context.CancelFunc
	state     model.Service
	endpoints string
}

// Start watches until the context ends.
func (s *Services) Start(ctx context.Context) error {
	s.Requirements.Follow(ctx, func(rs *model.Requirements) { s.follow(ctx, rs) })
	s.running.Wait()
	return nil
}

// follow starts and stops watches to match the requirements.
func (s *Services) follow(ctx context.Context, rs *model.Requirements) {
	wanted := map[v1alpha1.ServiceReference]bool{}
	for _, r := range rs.Active {
		if ref := r.Spec().Injector.Service; ref != nil {
			wanted[*ref] = true
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.watches == nil {
		s.watches = map[v1alpha1.ServiceReference]*serviceWatch{}
	}
	for ref, w := range s.watches {
		if !wanted[ref] {
			w.stop()
			delete(s.watches, ref)
		}
	}
	for ref := range wanted {
		if s.watches[ref] == nil {
			s.watches[ref] = s.watch(ctx, ref)
		}
	}
}

// Get returns what is known of a requirement's Service.
func (s *Services) Get(r *model.Requirement) model.Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ref := r.Spec().Injector.Service; ref != nil && s.watches[*ref] != nil {
		return s.watches[*ref].state
	}
	return model.Service{}
}

// Selector is that of a Service that a requirement names. It is nil if there is none, or it selects no pod.
func (s *Services) Selector(ref v1alpha1.ServiceReference) labels.Selector {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.watches[ref]; w != nil {
		if service := w.services.Get(Key{Namespace: ref.Namespace, Name: ref.Name}); service != nil && len(service.Spec.Selector) > 0 {
			return labels.SelectorFromValidatedSet(service.Spec.Selector)
		}
	}
	return nil
}

func (s *Services) watch(ctx context.Context, ref v1alpha1.ServiceReference) *serviceWatch {
	w := &serviceWatch{
		services: NewStore[*corev1.Service](s.Client, &corev1.ServiceList{},
			client.InNamespace(ref.Namespace), client.MatchingFields{"metadata.name": ref.Name}),
		slices: NewStore[*discoveryv1.EndpointSlice](s.Client, &discoveryv1.EndpointSliceList{},
			client.InNamespace(ref.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: ref.Name}),
	}
	update := func() {
		if !s.update(w) {
			return
		}
		for _, r := range s.Requirements.Current().Active {
			if ptr.Equal(r.Spec().Injector.Service, &ref) {
				s.Changed.Publish(r.Name)
			}
		}
	}
	ctx, w.stop = context.WithCancel(ctx)
	w.services.Changed.Subscribe(ctx, func(*corev1.Service) { update() })
	w.slices.Changed.Subscribe(ctx, func(*discoveryv1.EndpointSlice) { update() })
	w.services.Listed, w.slices.Listed = update, update
	s.running.Go(func() { w.services.Run(ctx) })
	s.running.Go(func() { w.slices.Run(ctx) })
	return w
}

func (s *Services) update(w *serviceWatch) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !w.services.Synced() || !w.slices.Synced() {
		return false
	}
	state, endpoints := DescribeService(w.services.All(), w.slices.All())
	state.Since = w.state.Since
	if state == w.state && endpoints == w.endpoints && !state.Since.IsZero() {
		return false
	}
	state.Since = time.Now()
	w.state, w.endpoints = state, endpoints
	return true
}

// DescribeService takes a Service, or none, with its slices. endpoints changes when the ready ones do.
func DescribeService(services []*corev1.Service, endpointSlices []*discoveryv1.EndpointSlice) (state model.Service, endpoints string) {
	var ready []string
	for _, slice := range endpointSlices {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				ready = append(ready, endpoint.Addresses...)
				if endpoint.TargetRef != nil {
					ready = append(ready, string(endpoint.TargetRef.UID)) // a new pod may get an old address
				}
			}
		}
	}
	slices.Sort(ready)
	state.Missing = len(services) == 0
	state.NoEndpoints = !state.Missing && len(ready) == 0 && services[0].Spec.Type != corev1.ServiceTypeExternalName
	return state, strings.Join(ready, ",")
}
