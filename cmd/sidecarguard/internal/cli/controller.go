package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cel"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/controller"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/version"
	"github.com/sidecarguard/sidecarguard/controllers/metrics"
)

func newControllerCommand() *cobra.Command {
	var options controller.Options
	cmd := &cobra.Command{
		Use:   "controller",
		Short: "Run the controller",
		Long: `Run the controller, which turns requirements into admission policies,
reports on workloads, and heals them. The install manifests do this for you.`,
		Example: `  # Run it from a workstation, against a cluster that has the CRDs.
  sidecarguard controller --namespace sidecarguard-system --leader-elect=false`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			options.Build = version.Own()
			return controller.Run(cmd.Context(), cmd.ErrOrStderr(), options)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&options.Kubeconfig, "kubeconfig", "", "Path to a kubeconfig; inside a cluster none is needed")
	flags.StringVar(&options.Scope.ControllerNamespace, "namespace", "", "The controller's own namespace, which no requirement touches (default $POD_NAMESPACE, else that of its service account)")
	flags.StringSliceVar(&options.Scope.ExcludedNamespaces, "exclude-namespaces", cel.DefaultExcludedNamespaces(), "Namespaces that no requirement touches")
	flags.BoolVar(&options.LeaderElect, "leader-elect", true, "Act only while holding the lease, so that several replicas can run")
	flags.IntVar(&options.MaxConcurrentWorkloads, "max-concurrent-workloads", 0, "Workloads that all requirements together may heal at once (default: the largest remediation.maxConcurrentWorkloads)")
	flags.StringVar(&options.CanaryImage, "canary-image", "", "Image of canary pods, which is never pulled (default: the probed workload's, else the controller's)")
	flags.BoolVar(&options.OpenReports, "openreports", false, "Also publish each SidecarReport as an OpenReports Report, for tools such as Policy Reporter")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", "0", "Address of the metrics endpoint, or 0 for none")
	flags.BoolVar(&options.MetricsSecure, "metrics-secure", true, "Serve metrics over HTTPS, to callers that the API server authorises")
	flags.BoolVar(&options.WorkloadMetrics, "workload-metrics", false, fmt.Sprintf("Name the workloads in trouble in the metrics, in at most %d series", metrics.MaxWorkloadSeries))
	flags.StringVar(&options.HealthAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz, or 0 for none")
	flags.StringVar(&options.LogLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&options.LogFormat, "log-format", "json", "json or text")
	return cmd
}
