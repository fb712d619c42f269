package upstream

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Setting is something that an injector copies into each pod, and that changes without its restart.
type Setting struct {
	// Variable is where a pod has it.
	Variable string

	// set ignores the namespace where the setting is the whole cluster's.
	set func(ctx context.Context, i *Injector, namespace, value string) error
}

// In tells whether a pod was given that value.
func (s *Setting) In(pod *corev1.PodSpec, value string) bool {
	return slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), func(c corev1.Container) bool {
		return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == s.Variable && strings.Contains(v.Value, value) })
	})
}

// Set changes a setting of an injector that is at work. New pods of the namespace get the value on return.
// The value must be a DNS label.
func (i *Injector) Set(ctx context.Context, setting *Setting, namespace, value string) error {
	if err := setting.set(ctx, i, namespace, value); err != nil {
		return err
	}
	return await(ctx, func(ctx context.Context) error {
		pod, err := i.trySample(ctx, namespace)
		if err == nil && !setting.In(&pod.Spec, value) {
			return fmt.Errorf("a pod in %s does not get %s in %s; the log of %s ends:\n%s", namespace, value, setting.Variable, i.Name, i.Tail(20))
		}
		return err
	})
}

// patching merges YAML into an object of the namespace, with the value in place of VALUE.
func patching(object, patch string) func(context.Context, *Injector, string, string) error {
	return func(ctx context.Context, i *Injector, namespace, value string) error {
		_, err := i.cluster.Kubectl(ctx, "patch", object, "--namespace", namespace, "--type=merge", "--patch", strings.ReplaceAll(patch, "VALUE", value))
		return err
	}
}
