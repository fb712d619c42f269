package cache

import (
	"context"
	"sync"
	"sync/atomic"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/flowcontrol"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sidecarguard/sidecarguard/controllers/internal/model"
)

// Each change rewrites every policy, and whoever owns a webhook's Service can make any number.
// So after the first few, one is taken every 10 s.
const promptChanges, changesPerSecond = 10, 0.1

// InjectorPods keeps the requirements informed of the pods behind the cluster's mutating webhooks.
type InjectorPods struct {
	webhooks     *Webhooks
	services     *Store[*corev1.Service]
	requirements *Requirements
	synced       atomic.Bool
}

// NewInjectorPods returns a Runner, beside which the webhooks must be run.
func NewInjectorPods(c client.WithWatch, webhooks *Webhooks, requirements *Requirements) *InjectorPods {
	services := NewStore[*corev1.Service](c, &corev1.ServiceList{})
	services.Optional = true
	services.Reduce = func(s *corev1.Service) *corev1.Service {
		return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name}, Spec: corev1.ServiceSpec{Selector: s.Spec.Selector}}
	}
	return &InjectorPods{webhooks: webhooks, services: services, requirements: requirements}
}

// Synced implements Runner. Nobody leads before it is true, so no policy is ever written without them.
func (p *InjectorPods) Synced() bool { return p.synced.Load() }

// Run implements Runner.
func (p *InjectorPods) Run(ctx context.Context) {
	changed := make(chan struct{}, 1)
	signal := func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	p.webhooks.Changed.Subscribe(ctx, func(*admissionv1.MutatingWebhookConfiguration) { signal() })
	p.services.Changed.Subscribe(ctx, func(*corev1.Service) { signal() })
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { p.services.Run(ctx) })

	AwaitSynced(ctx, p.webhooks, p.services)
	pace := flowcontrol.NewTokenBucketRateLimiter(changesPerSecond, promptChanges)
	for ctx.Err() == nil {
		pods := model.InjectorPodsOf(p.webhooks.All(), p.selectorOf)
		differed := p.requirements.change(func(c *model.Requirements) *model.Requirements { return c.WithInjectorPods(pods) })
		if p.synced.Store(true); differed {
			_ = pace.Wait(ctx)
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (p *InjectorPods) selectorOf(key Key) map[string]string {
	if service := p.services.Get(key); service != nil {
		return service.Spec.Selector
	}
	return nil
}
