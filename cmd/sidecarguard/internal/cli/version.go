package cli

import (
	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/kube"
	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/version"
)

func newVersionCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print the version and commit of this command, and of the cluster's controller",
		Long: `Print the version and commit of this command, and of the cluster's controller.

It waits at most 5 seconds for the cluster. Where the controller's version is
not known, it says why, and still exits with 0.`,
		Example: `  # Both versions.
  sidecarguard version

  # Only this command's, for a script.
  sidecarguard version --client -o json`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	flags := kube.AddFlags(cmd, "Has no effect, since a cluster has one controller")
	alone := cmd.Flags().Bool("client", false, "Do not ask the cluster")
	cmd.RunE = run(flags, addOutputFlag(cmd), func(cmd *cobra.Command, _ []string) (*version.Result, error) {
		if *alone {
			return &version.Result{Command: version.Own()}, nil
		}
		return version.Read(cmd.Context(), flags), nil
	})
	return cmd
}
