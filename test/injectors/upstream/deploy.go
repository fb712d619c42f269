package upstream

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Deploy puts the project's own Deployment behind its Service, until undo. Those pods are simulated: Start still runs the injector.
func (i *Injector) Deploy(ctx context.Context) (_ *appsv1.Deployment, undo func(context.Context) error, err error) {
	deployment, shipped, err := i.shipped(ctx, i)
	if err != nil {
		return nil, nil, err
	}
	selectPods := func(ctx context.Context, selector map[string]string) error {
		var service corev1.Service
		if err := i.cluster.Client.Get(ctx, i.Service, &service); err != nil {
			return err
		}
		service.Spec.Selector = selector
		return i.cluster.Client.Update(ctx, &service)
	}
	undo = func(ctx context.Context) error {
		return errors.Join(i.cluster.Client.Delete(ctx, deployment, client.PropagationPolicy(metav1.DeletePropagationForeground)), selectPods(ctx, nil), await(ctx, func(ctx context.Context) error {
			if err := i.cluster.Client.Get(ctx, client.ObjectKeyFromObject(deployment), &appsv1.Deployment{}); err != nil {
				return client.IgnoreNotFound(err)
			}
			return errors.New("the Deployment is still there")
		}))
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: deployment.Spec.Template.Spec.ServiceAccountName}}
	return deployment, undo, errors.Join(i.create(ctx, account), i.create(ctx, deployment), selectPods(ctx, shipped.Spec.Selector))
}
