package cli

import (
	"fmt"
	"io"
	"regexp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sidecarguard/sidecarguard/config"
)

var (
	imageField = regexp.MustCompile(`(?m)\bimage: "sidecarguard:[^"]+"$`)
	// [registry[:port]/]path[:tag][@digest]
	imageReference = regexp.MustCompile(`^([\w.:\[\]-]+/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?$`)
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

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		read := config.InstallManifests
		if *crds {
			read = config.CRDManifests
		}
		manifests, err := read()
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("image") {
			if !imageReference.MatchString(*image) {
				return fmt.Errorf("--image %q is no image reference: write one like registry.example.com/sidecarguard:0.1.0", *image)
			}
			manifests = imageField.ReplaceAllLiteralString(manifests, "image: "+strconv.Quote(*image))
		}
		_, err = io.WriteString(cmd.OutOrStdout(), manifests)
		return err
	}
	return cmd
}
