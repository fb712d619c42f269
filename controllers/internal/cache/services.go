package cache

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// Service is what is known of an injector's Service. The zero value is nothing.
type Service struct {
	Missing bool
	// NoEndpoints tells that it exists and has no ready endpoint, since when.
	NoEndpoints bool
	Since       time.Time

	endpoints string
}

// Services watches the Services that requirements name, and only those. They
// say when a probe is worth making; they are never evidence.
type Services struct {
	client  client.WithWatch
	changed func(v1alpha1.ServiceReference)
	running sync.WaitGroup

	mu      sync.Mutex
	watches map[v1alpha1.ServiceReference]*serviceWatch
}

type serviceWatch struct {
	services *Store[*corev1.Service]
	slices   *Store[*discoveryv1.EndpointSlice]
	stop     context.CancelFunc
	state    Service
}

// NewServices returns a watcher that calls changed when a Service or its ready endpoints change.
func NewServices(c client.WithWatch, changed func(v1alpha1.ServiceReference)) *Services {
	return &Services{client: c, changed: changed, watches: map[v1alpha1.ServiceReference]*serviceWatch{}}
}

// Follow starts and stops watches to match a catalog. They end with the context.
func (s *Services) Follow(ctx context.Context, c *model.Requirements) {
	wanted := map[v1alpha1.ServiceReference]bool{}
	for _, r := range c.Active {
		if ref := r.Spec().Injector.Service; ref != nil {
			wanted[*ref] = true
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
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

// Wait returns once every watch has ended.
func (s *Services) Wait() { s.running.Wait() }

// Get returns what is known of a Service, and whether it has been listed yet.
func (s *Services) Get(ref v1alpha1.ServiceReference) (Service, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.watches[ref]; w != nil {
		return w.state, !w.state.Since.IsZero()
	}
	return Service{}, false
}

// Down tells whether a requirement names a Service that has nothing to serve it.
func (s *Services) Down(r *model.Requirement) bool {
	if r == nil || r.Rule() == nil || r.Spec().Injector.Service == nil {
		return false
	}
	service, _ := s.Get(*r.Spec().Injector.Service)
	return service.Missing || service.NoEndpoints
}

func (s *Services) watch(ctx context.Context, ref v1alpha1.ServiceReference) *serviceWatch {
	w := &serviceWatch{}
	update := func() {
		if s.update(w) {
			s.changed(ref)
		}
	}
	w.services = NewStore(s.client, &corev1.ServiceList{}, func(*corev1.Service) { update() },
		client.InNamespace(ref.Namespace), client.MatchingFields{"metadata.name": ref.Name})
	w.slices = NewStore(s.client, &discoveryv1.EndpointSliceList{}, func(*discoveryv1.EndpointSlice) { update() },
		client.InNamespace(ref.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: ref.Name})
	w.services.Listed, w.slices.Listed = update, update
	ctx, w.stop = context.WithCancel(ctx)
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
	var ready []string
	for _, slice := range w.slices.All() {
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
	services := w.services.All()
	state := Service{Missing: len(services) == 0, Since: w.state.Since, endpoints: strings.Join(ready, ",")}
	state.NoEndpoints = !state.Missing && len(ready) == 0 && services[0].Spec.Type != corev1.ServiceTypeExternalName
	if state == w.state && !state.Since.IsZero() {
		return false
	}
	state.Since = time.Now()
	w.state = state
	return true
}
