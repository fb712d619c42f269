package upstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/sidecarguard/sidecarguard/api/v1alpha1"
)

// Configuration names the webhook configuration, so that a spec can break its CA or change its selectors.
func (i *Injector) Configuration() *registrationv1.MutatingWebhookConfiguration {
	return &registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: i.configuration.Name}}
}

// FailsClosed tells whether the API server refuses the injector's pods while it is down.
func (i *Injector) FailsClosed() bool {
	return slices.ContainsFunc(i.configuration.Webhooks, func(w registrationv1.MutatingWebhook) bool {
		return w.FailurePolicy == nil || *w.FailurePolicy == registrationv1.Fail
	})
}

// SetFailurePolicy changes the project's webhooks, from the next Register on.
func (i *Injector) SetFailurePolicy(policy registrationv1.FailurePolicyType) {
	for n := range i.configuration.Webhooks {
		i.configuration.Webhooks[n].FailurePolicy = &policy
	}
}

// Register puts the project's webhook configuration in force, and undoes any change to it.
func (i *Injector) Register(ctx context.Context) error {
	live := i.Configuration()
	_, err := controllerutil.CreateOrUpdate(ctx, i.cluster.Client, live, func() error {
		live.Labels, live.Webhooks = i.configuration.Labels, i.configuration.DeepCopy().Webhooks
		return nil
	})
	if err != nil {
		return err
	}
	i.registered = true
	return i.awaitAPIServer(ctx)
}

// Unregister deletes the webhook configuration.
func (i *Injector) Unregister(ctx context.Context) error {
	if err := i.cluster.Client.Delete(ctx, i.Configuration()); client.IgnoreNotFound(err) != nil {
		return err
	}
	i.registered = false
	return i.awaitAPIServer(ctx)
}

// Serve readies a namespace for pods that Ask. If the injector is at work, they are served on return.
func (i *Injector) Serve(ctx context.Context, namespace string) error {
	if i.serve != nil {
		if err := i.serve(ctx, i, namespace); err != nil {
			return err
		}
	}
	if !i.registered || !i.Running() {
		return nil
	}
	return i.awaitSample(ctx, namespace)
}

// Sample is a pod that asks, in a namespace of the injector's own. It is for dry runs.
func (i *Injector) Sample() *corev1.Pod {
	template := corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Namespace: i.Name + "-sample", Name: "sample", Labels: map[string]string{"app": "sample"}},
		Spec:       corev1.PodSpec{ServiceAccountName: "default", Containers: []corev1.Container{{Name: "app", Image: "example.com/app:1"}}},
	}
	i.Ask(&template)
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
}

func (i *Injector) createSampleNamespace(ctx context.Context) error {
	name := i.Sample().Namespace
	return errors.Join(
		i.create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}),
		i.create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "default"}}),
		i.Serve(ctx, name))
}

func (i *Injector) awaitAPIServer(ctx context.Context) error {
	return i.awaitSample(ctx, i.Sample().Namespace)
}

// awaitSample waits until a dry run meets what the injector's state should give.
func (i *Injector) awaitSample(ctx context.Context, namespace string) error {
	wantServed, wantRefused := i.registered && i.Running(), i.registered && !i.Running() && i.FailsClosed()
	return await(ctx, func(ctx context.Context) error {
		pod, refusal := i.trySample(ctx, namespace)
		if (refusal != nil) == wantRefused && i.Served(&pod.Spec) == wantServed {
			return nil
		}
		return errors.Join(refusal, fmt.Errorf("a pod in %s should be served=%t, refused=%t; the log of %s ends:\n%s",
			namespace, wantServed, wantRefused, i.Name, i.Tail(20)))
	})
}

func (i *Injector) trySample(ctx context.Context, namespace string) (*corev1.Pod, error) {
	pod := i.Sample()
	pod.Namespace = namespace
	// So that no requirement refuses it.
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AnnotationProbe, "true")
	return pod, i.cluster.Client.Create(ctx, pod, client.DryRunAll)
}

// await polls until check passes, and otherwise fails with its last complaint.
func await(ctx context.Context, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		last = check(ctx)
		return last == nil, nil
	})
	return errors.Join(err, last)
}
