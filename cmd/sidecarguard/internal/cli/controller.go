package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/controllers"
)

const accountNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

func newControllerCommand() *cobra.Command {
	var options controllers.Options
	var logLevel, logFormat string
	kubeconfig := clientcmd.NewDefaultClientConfigLoadingRules()
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Run the controller",
		Long: `Run the controller, which turns requirements into admission policies,
reports on workloads, and heals them. The install manifests do this for you.`,
		Example: `  # Run it from a workstation, against a cluster that has the CRDs.
  sidecarguard controller --namespace sidecarguard-system --leader-elect=false`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := completeScope(&options.Scope); err != nil {
				return err
			}
			if options.MaxConcurrentWorkloads < 0 {
				return fmt.Errorf("--max-concurrent-workloads: %d is negative; write 1 or more, or leave it out", options.MaxConcurrentWorkloads)
			}
			logger, err := newLogger(cmd.ErrOrStderr(), logLevel, logFormat)
			if err != nil {
				return err
			}
			config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(kubeconfig, nil).ClientConfig()
			if err != nil {
				return fmt.Errorf("finding the cluster: %w", err)
			}
			config.UserAgent = "sidecarguard/" + currentVersion()
			log.SetLogger(logger)
			klog.SetLogger(logger)
			spareMemory()
			logger.Info("Starting", "version", currentVersion(), "namespace", options.Scope.ControllerNamespace)
			return controllers.Run(log.IntoContext(cmd.Context(), logger), config, options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&kubeconfig.ExplicitPath, "kubeconfig", "", "Path to a kubeconfig; inside a cluster none is needed")
	flags.StringVar(&options.Scope.ControllerNamespace, "namespace", "", "The controller's own namespace, which no requirement touches (default $POD_NAMESPACE, else that of its service account)")
	flags.StringSliceVar(&options.Scope.ExcludedNamespaces, "exclude-namespaces", cel.DefaultExcludedNamespaces(), "Namespaces that no requirement touches")
	flags.BoolVar(&options.LeaderElect, "leader-elect", true, "Act only while holding the lease, so that several replicas can run")
	flags.IntVar(&options.MaxConcurrentWorkloads, "max-concurrent-workloads", 0, "Workloads that all requirements together may heal at once (default: the largest remediation.maxConcurrentWorkloads)")
	flags.StringVar(&options.CanaryImage, "canary-image", "", "Image of canary pods, which is never pulled (default: the probed workload's, else the controller's)")
	flags.BoolVar(&options.OpenReports, "openreports", false, "Also publish each SidecarReport as an OpenReports Report, for tools such as Policy Reporter")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", "0", "Address of the metrics endpoint, or 0 for none")
	flags.BoolVar(&options.MetricsSecure, "metrics-secure", true, "Serve metrics over HTTPS, to callers that the API server authorises")
	flags.StringVar(&options.HealthAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz, or 0 for none")
	flags.StringVar(&logLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&logFormat, "log-format", "json", "json or text")
	return cmd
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
