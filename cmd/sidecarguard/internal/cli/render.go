package cli

import (
	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/render"
)

func newRenderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "render -f FILE --namespace NS",
		Short: "Print the admission policies and bindings that requirements become",
		Long: `Print the admission policies and bindings that requirements become, as the
controller would apply them but without owner references. This needs no cluster,
and checks the requirements as the API server and the controller would.

Give all of a cluster's requirements at once: each policy spares the namespace
of every requirement's injector, and what that injector depends on. The controller
also spares the pods behind every webhook and aggregated API, and workloads that
it gives way to. Those cannot be known without a cluster.
DenyOnceVerified is printed as it starts, with the action Warn.`,
		Example: `  # Review what a requirement becomes.
  sidecarguard render -f vault.yaml --namespace sidecarguard-system

  # Check a folder of requirements in CI.
  sidecarguard render -f requirements/ --namespace sidecarguard-system > /dev/null`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	source := addSourceFlags(cmd)
	format := addChoice(cmd, "output", "o", "Output format", formatYAML, formatYAML, formatJSON)
	cmd.Flags().StringVarP(&source.ControllerNamespace, "namespace", "n", "", "The controller's namespace, which every policy leaves out (required)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		policies, err := render.New(cmd.Context(), source)
		if err != nil {
			return err
		}
		for _, note := range policies.Notes {
			cmd.PrintErrln("note:", note)
		}
		if format.value == formatJSON {
			return policies.WriteJSON(cmd.OutOrStdout())
		}
		return policies.WriteYAML(cmd.OutOrStdout())
	}
	return cmd
}
