package upstream

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/sidecarguard/sidecarguard/test/internal/cluster/binaries"
	"github.com/sidecarguard/sidecarguard/test/internal/cluster/kubelet"
)

// render gives the one object in a template of a chart in the project's module.
func render[T any](ctx context.Context, i *Injector, chart, template string, flags ...string) (*T, error) {
	helm, err := output(ctx, filepath.Join(binaries.Root(), ".ci", "tool"), "helm")
	if err != nil {
		return nil, err
	}
	text, err := output(ctx, strings.TrimSpace(helm), slices.Concat(
		[]string{"template", i.Name, i.built("module/" + chart), "--namespace", i.Service.Namespace, "--show-only", template}, flags)...)
	if err != nil {
		return nil, err
	}
	var object T
	return &object, yaml.Unmarshal([]byte(text), &object)
}

func output(ctx context.Context, program string, args ...string) (string, error) {
	var complaint bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Stderr = &complaint
	printed, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &complaint)
	}
	return string(printed), nil
}

func hasContainers(names ...string) func(*corev1.PodSpec) bool {
	return func(pod *corev1.PodSpec) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return !kubelet.HasContainer(pod, name) })
	}
}

func hasVolume(prefix string) func(*corev1.PodSpec) bool {
	return func(pod *corev1.PodSpec) bool {
		return slices.ContainsFunc(pod.Volumes, func(v corev1.Volume) bool { return strings.HasPrefix(v.Name, prefix) })
	}
}
