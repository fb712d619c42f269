package cli

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set for a release, by
// -ldflags "-X github.com/sidecarguard/sidecarguard/cmd/sidecarguard/internal/cli.version=v1.2.3".
var version string

// currentVersion falls back to what `go install` or `go build` recorded, and then to "devel".
func currentVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// newVersionCommand prints what cobra's --version does. A template for that would keep the linker from dropping unused methods.
func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the version of this binary",
		Example:           "  sidecarguard version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "sidecarguard version", currentVersion())
			return err
		},
	}
}
