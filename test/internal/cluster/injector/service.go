package injector

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	discoveryapply "k8s.io/client-go/applyconfigurations/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Endpoints may not be on loopback. This address is reserved for documentation,
// and nothing dials it: the webhook is registered by URL.
const endpointAddress = "192.0.2.1"

func (i *Injector) createService(ctx context.Context) error {
	service := i.Config().Service
	if service.Name == "" {
		return nil
	}
	_, err := i.host.Client.CoreV1().Services(service.Namespace).Create(ctx, &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: service.Name},
		Spec:       corev1.ServiceSpec{Ports: []corev1.ServicePort{{Name: "https", Port: 443}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("creating the injector's Service %s: %w", service, err)
	}
	return nil
}

// SetEndpointReady overrides the endpoint's readiness until the next switch of mode.
func (i *Injector) SetEndpointReady(ctx context.Context, ready bool) error {
	service := i.Config().Service
	if service.Name == "" {
		return nil
	}
	slice := discoveryapply.EndpointSlice(service.Name, service.Namespace).
		WithLabels(map[string]string{discoveryv1.LabelServiceName: service.Name, discoveryv1.LabelManagedBy: "injector.test"}).
		WithAddressType(discoveryv1.AddressTypeIPv4).
		WithPorts(discoveryapply.EndpointPort().WithName("https").WithPort(443)).
		WithEndpoints(discoveryapply.Endpoint().WithAddresses(endpointAddress).
			WithConditions(discoveryapply.EndpointConditions().WithReady(ready).WithServing(ready)))
	_, err := i.host.Client.DiscoveryV1().EndpointSlices(service.Namespace).Apply(ctx, slice, metav1.ApplyOptions{FieldManager: "injector", Force: true})
	return err
}

func (i *Injector) deleteService(ctx context.Context) error {
	service := i.Config().Service
	if service.Name == "" {
		return nil
	}
	err := i.host.Client.DiscoveryV1().EndpointSlices(service.Namespace).Delete(ctx, service.Name, metav1.DeleteOptions{})
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	return client.IgnoreNotFound(i.host.Client.CoreV1().Services(service.Namespace).Delete(ctx, service.Name, metav1.DeleteOptions{}))
}
