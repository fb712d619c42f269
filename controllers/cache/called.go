package cache

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers/apiclient"
	"github.com/sidecarguard/sidecarguard/controllers/model"
)

// Each change rewrites every policy, and whoever owns a webhook's Service can make any number.
// So after the first few, one is taken every 10 s.
const promptChanges, changesPerSecond = 10, 0.1

// callers are the kinds that have the API server call a Service. A CRD can take a megabyte, so their pages are small.
var callers = []struct {
	list    client.ObjectList
	options []client.ListOption
}{
	{list: &admissionv1.MutatingWebhookConfigurationList{}},
	{list: &admissionv1.ValidatingWebhookConfigurationList{}},
	{list: &model.APIServiceList{}},
	{list: &model.CRDList{}, options: []client.ListOption{client.Limit(20)}},
}

// ReadCalled lists the pods that the API server calls, in the namespaces that are wanted. After an error it has those that it could find.
func ReadCalled(ctx context.Context, reader client.Reader, wanted func(namespace string) bool) ([]cel.Exemption, error) {
	var services []Key
	var errs []error
	for _, kind := range callers {
		err := apiclient.Each(ctx, reader, kind.list, func(object model.Object) { services = append(services, model.Called(object)...) }, kind.options...)
		errs = append(errs, err)
	}
	pods := model.PodsBehind(services, func(key Key) map[string]string {
		var service corev1.Service
		if wanted(key.Namespace) {
			errs = append(errs, client.IgnoreNotFound(reader.Get(ctx, key, &service)))
		}
		return service.Spec.Selector
	})
	return pods, errors.Join(errs...)
}

// Called keeps the requirements informed of the pods that the API server calls.
type Called struct {
	requirements *Requirements
	reflectors   []Runner
	changed      chan struct{}
	synced       atomic.Bool

	mu sync.Mutex
	// services has what each caller calls, by kind.
	services  []map[Key][]Key
	selectors map[Key]map[string]string
}

// NewCalled returns a Runner.
func NewCalled(watcher client.WithWatch, requirements *Requirements) *Called {
	c := &Called{requirements: requirements, changed: make(chan struct{}, 1), selectors: map[Key]map[string]string{}}
	c.reflectors = append(c.reflectors, &Reflector[*corev1.Service, map[string]string]{
		Client: watcher, List: &corev1.ServiceList{}, Optional: true,
		Reduce: func(s *corev1.Service) map[string]string { return s.Spec.Selector }, Handler: records[map[string]string]{c, c.selectors},
	})
	for _, kind := range callers {
		called := map[Key][]Key{}
		c.services = append(c.services, called)
		c.reflectors = append(c.reflectors, &Reflector[model.Object, []Key]{
			Client: watcher, List: kind.list, Options: kind.options, Optional: true, Reduce: model.Called, Handler: records[[]Key]{c, called},
		})
	}
	return c
}

// Synced implements Runner. Nobody leads before it is true, so no policy is ever written without them.
func (c *Called) Synced() bool { return c.synced.Load() }

// Run implements Runner.
func (c *Called) Run(ctx context.Context) {
	var watching sync.WaitGroup
	defer watching.Wait()
	for _, reflector := range c.reflectors {
		watching.Go(func() { reflector.Run(ctx) })
	}
	AwaitSynced(ctx, c.reflectors...)
	pace := flowcontrol.NewTokenBucketRateLimiter(changesPerSecond, promptChanges)
	for ctx.Err() == nil {
		pods := c.pods()
		differed := c.requirements.change(func(current *model.Requirements) *model.Requirements { return current.WithCalled(pods) })
		c.synced.Store(true)
		if differed {
			_ = pace.Wait(ctx)
		}
		select {
		case <-c.changed:
		case <-ctx.Done():
		}
	}
}

func (c *Called) pods() []cel.Exemption {
	c.mu.Lock()
	defer c.mu.Unlock()
	var services []Key
	for _, kind := range c.services {
		for _, called := range kind {
			services = append(services, called...)
		}
	}
	return model.PodsBehind(services, func(key Key) map[string]string { return c.selectors[key] })
}

// records is the Handler of one of Called's maps.
type records[R any] struct {
	*Called
	byKey map[Key]R
}

func (r records[R]) Put(key Key, record R) { r.edit(func() { r.byKey[key] = record }) }
func (r records[R]) Remove(key Key)        { r.edit(func() { delete(r.byKey, key) }) }

func (r records[R]) Keys() []Key {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.byKey))
}

func (c *Called) edit(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
	select {
	case c.changed <- struct{}{}:
	default:
	}
}
