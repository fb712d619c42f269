package cli

import (
	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/scan"
)

func newScanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "scan",
		Short: "List the workloads that lack their sidecar; only reads, and needs nothing installed",
		Long: `List the workloads whose pods asked for a sidecar and lack it, in a cluster or
in a saved "kubectl get -o yaml", and those that ask and lack pods. This only
lists objects, and needs nothing installed. It covers all namespaces and uses
all presets, unless told otherwise. For manifests that have yet to be applied,
use plan.

Exit status: 1 if a workload lacks a sidecar, or asks and lacks pods; otherwise
2 if something could not be judged; otherwise 0.`,
		Example: `  # The whole cluster, against every preset.
  sidecarguard scan

  # One namespace, against one preset and your own requirements.
  sidecarguard scan -n shop --preset istio -f requirements/

  # Also the Jobs and one-shot pods that ran without their sidecar.
  sidecarguard scan --finished

  # Two clusters, in one table.
  sidecarguard scan --context east --context west

  # A cluster that you cannot reach from here.
  kubectl get namespaces,serviceaccounts,pods,replicasets,deployments,jobs -A -o yaml > dump.yaml
  sidecarguard scan --from dump.yaml -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	options := scan.Options{Requirements: addSourceFlags(cmd), Clusters: kube.AddFleetFlags(cmd, "Only this namespace; with --from, also that of objects that name none")}
	out := addOutputFlag(cmd)
	cmd.Flags().StringArrayVar(&options.From, "from", nil, "Saved objects: a file, a folder or - for standard input; may be repeated")
	cmd.Flags().BoolVar(&options.Installed, "installed", false, "Use the cluster's requirements and exclusions, instead of all presets")
	cmd.Flags().BoolVar(&options.Finished, "finished", false, "Also judge pods that have succeeded or failed")
	cmd.Flags().BoolVarP(&options.AllNamespaces, "all-namespaces", "A", false, "All namespaces, even with -n; without -n, that is the default")
	cobra.CheckErr(cmd.MarkFlagFilename("from", "yaml", "yml", "json"))

	cmd.RunE = run(options.Clusters, out, func(cmd *cobra.Command, _ []string) (*scan.Result, error) {
		warnOfUnreadInput(cmd, options.From, options.Requirements.Paths)
		options.Stdin, options.Stderr = cmd.InOrStdin(), cmd.ErrOrStderr()
		return scan.Run(cmd.Context(), options)
	})
	return cmd
}
