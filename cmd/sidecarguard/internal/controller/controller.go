// Package controller is the command controller. It sets the process up, and runs package controllers.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	klog "k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers"
)

const accountNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// Options are the command's flags.
type Options struct {
	controllers.Options
	Kubeconfig, LogLevel, LogFormat string
}

// Run logs to stderr, and runs the controller until the context ends.
func Run(ctx context.Context, stderr io.Writer, options Options) error {
	if err := completeScope(&options.Scope); err != nil {
		return err
	}
	if options.MaxConcurrentWorkloads < 0 {
		return fmt.Errorf("--max-concurrent-workloads: %d is negative; write 1 or more, or leave it out", options.MaxConcurrentWorkloads)
	}
	logger, err := newLogger(stderr, options.LogLevel, options.LogFormat)
	if err != nil {
		return err
	}
	kubeconfig := clientcmd.NewDefaultClientConfigLoadingRules()
	kubeconfig.ExplicitPath = options.Kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(kubeconfig, nil).ClientConfig()
	if err != nil {
		return fmt.Errorf("finding the cluster: %w", err)
	}
	config.UserAgent = "sidecarguard/" + options.Build.Version
	log.SetLogger(logger)
	klog.SetLogger(logger)
	spareMemory()
	logger.Info("Starting", "version", options.Build.Version, "commit", options.Build.Commit, "namespace", options.Scope.ControllerNamespace)
	return controllers.Run(log.IntoContext(ctx, logger), config, options.Options)
}

// completeScope never takes the kubeconfig's namespace: a wrong guess would let a policy block the controller.
func completeScope(scope *cel.Scope) error {
	const mostExcluded = 512 // with a requirement's own, what its status can list
	mounted, _ := os.ReadFile(accountNamespaceFile)
	scope.ControllerNamespace = cmp.Or(scope.ControllerNamespace, os.Getenv("POD_NAMESPACE"), strings.TrimSpace(string(mounted)))
	switch {
	case scope.ControllerNamespace == "":
		return errors.New("the controller must know its own namespace, so that no policy can block it: pass --namespace or set POD_NAMESPACE")
	case len(validation.IsDNS1123Label(scope.ControllerNamespace)) > 0:
		return fmt.Errorf("--namespace: %q is not the name of a namespace", scope.ControllerNamespace)
	case len(scope.ExcludedNamespaces) > mostExcluded:
		return fmt.Errorf("--exclude-namespaces: at most %d names fit; use a namespaceSelector for more", mostExcluded)
	}
	for _, name := range scope.ExcludedNamespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("--exclude-namespaces: %q is not the name of a namespace", name)
		}
	}
	return nil
}

func newLogger(out io.Writer, level, format string) (logr.Logger, error) {
	var threshold slog.Level
	if err := threshold.UnmarshalText([]byte(level)); err != nil {
		return logr.Logger{}, fmt.Errorf("--log-level: %q is none of debug, info, warn and error", level)
	}
	options := &slog.HandlerOptions{Level: threshold}
	switch format {
	case "json":
		return logr.FromSlogHandler(slog.NewJSONHandler(out, options)), nil
	case "text":
		return logr.FromSlogHandler(slog.NewTextHandler(out, options)), nil
	}
	return logr.Logger{}, fmt.Errorf("--log-format: %q is neither json nor text", format)
}
