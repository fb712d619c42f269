package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/fleet"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/status"
)

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status [-n NS | -A]",
		Short: "Show the installed requirements and the workloads' reports, worst first",
		Long: `Show what the controller has found: every SidecarRequirement, and the
SidecarReports of the current namespace, worst first.

Exit status: 1 if anything violates (with -n, anything in that namespace);
otherwise 2 if no controller is running, a requirement is not ready, there is
none, or a cluster could not be read; otherwise 0.`,
		Example: `  # The whole cluster.
  sidecarguard status -A

  # Every cluster of the kubeconfig.
  sidecarguard status -A --all-contexts

  # One namespace, for a script.
  sidecarguard status -n shop -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cluster := kube.AddFleetFlags(cmd, "Show the reports of this namespace, instead of the current one")
	out := addOutputFlag(cmd)
	everywhere := cmd.Flags().BoolP("all-namespaces", "A", false, "Show the reports of all namespaces, even with -n")

	read := func(ctx context.Context, cluster *kube.Flags) (*status.Status, error) {
		c, err := cluster.Client(cmd.ErrOrStderr())
		if err != nil {
			return nil, err
		}
		var namespace string
		if !*everywhere {
			if namespace, err = cluster.Namespace(); err != nil {
				return nil, err
			}
		}
		return status.Read(ctx, c, namespace, *everywhere || !cmd.Flags().Changed("namespace"))
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		found, err := fleet.Read(cmd.Context(), cluster, read, status.Merge)
		if err != nil {
			return err
		}
		if err := out.write(cmd, cluster, found); err != nil {
			return err
		}
		return conclude(found.Violated(), found.Incomplete())
	}
	return cmd
}
