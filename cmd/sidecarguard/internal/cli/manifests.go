package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/manifests"
	"github.com/sidecarguard/sidecarguard/config"
)

func newManifestsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "manifests",
		Short: "Print the install manifests of this version",
		Long: `Print the install manifests of this version: the Helm chart with its default
values, in the namespace sidecarguard-system.

No image is published. Name your own with --image, or load the one from
'make image' into the nodes.`,
		Example: `  # Install or upgrade.
  sidecarguard manifests --image registry.example.com/sidecarguard:0.1.0 | kubectl apply -f -

  # Only the CRDs, for a controller that runs outside the cluster.
  sidecarguard manifests --crds | kubectl apply -f -`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	crds := cmd.Flags().Bool("crds", false, "Print only the CustomResourceDefinitions")
	image := cmd.Flags().String("image", "", "The controller's image")
	cmd.MarkFlagsMutuallyExclusive("crds", "image")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		var documents string
		switch {
		case *crds:
			documents, err = config.CRDManifests()
		case cmd.Flags().Changed("image"):
			documents, err = manifests.WithImage(*image)
		default:
			documents, err = config.InstallManifests()
		}
		if err != nil {
			return err
		}
		_, err = io.WriteString(cmd.OutOrStdout(), documents)
		return err
	}
	return cmd
}
