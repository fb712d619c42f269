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
	flags.StringVar(&options.Kubeconfig, "kubeconfig", "", "Path to a kubeconfig; not needed in a pod")
	flags.StringVar(&options.Scope.ControllerNamespace, "namespace", "", "Its own namespace; no requirement touches it (default $POD_NAMESPACE, else its service account's)")
	flags.StringSliceVar(&options.Scope.ExcludedNamespaces, "exclude-namespaces", cel.DefaultExcludedNamespaces(), "Namespaces that no requirement touches")
	flags.BoolVar(&options.LeaderElect, "leader-elect", true, "Act only while holding the Lease")
	flags.IntVar(&options.MaxConcurrentWorkloads, "max-concurrent-workloads", 0, "Workloads healed at once in the cluster (default: the largest remediation.maxConcurrentWorkloads)")
	flags.StringVar(&options.CanaryImage, "canary-image", "", "Image of canary pods, never pulled (default: the probed workload's, else the controller's)")
	flags.BoolVar(&options.OpenReports, "openreports", false, "Also publish each SidecarReport as an OpenReports Report")
	flags.StringVar(&options.MetricsAddress, "metrics-bind-address", "0", "Address of /metrics, or 0 for none")
	flags.BoolVar(&options.MetricsSecure, "metrics-secure", true, "Serve metrics over HTTPS, to authorised callers")
	flags.BoolVar(&options.WorkloadMetrics, "workload-metrics", false, fmt.Sprintf("Export at most %d series naming workloads in trouble", metrics.MaxWorkloadSeries))
	flags.StringVar(&options.HealthAddress, "health-probe-bind-address", ":8081", "Address of /healthz and /readyz, or 0 for none")
	flags.StringVar(&options.LogLevel, "log-level", "info", "debug, info, warn or error")
	flags.StringVar(&options.LogFormat, "log-format", "json", "json or text")
	return cmd
}
